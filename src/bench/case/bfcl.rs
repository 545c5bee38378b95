//! Reads the single-turn files of the Berkeley Function Calling Leaderboard, as they are published.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{Case, Expect, ExpectedCall, take_id};
use crate::bench::files::{for_each_object, read_text};
use crate::json::{FieldError, Fields, Raw};

/// The file of the same name in `possible_answer`, read when it is first needed.
pub(super) struct Answers {
    path: PathBuf,
    by_id: Option<HashMap<String, Fields>>,
}

impl Answers {
    pub(super) fn beside(questions: &Path) -> Self {
        let path = questions.with_file_name("possible_answer").join(questions.file_name().unwrap_or_default());
        Self { path, by_id: None }
    }

    fn of(&mut self, id: &str) -> Result<Vec<ExpectedCall>, String> {
        if self.by_id.is_none() {
            let by_id = self.by_id.insert(HashMap::new());
            for_each_object(&read_text(&self.path)?, |mut answer| {
                by_id.insert(take_id(&mut answer)?, answer);
                Ok(())
            })?;
        }
        let answer = self.by_id.as_ref().and_then(|by_id| by_id.get(id)).ok_or("it has none with this id")?;
        let calls: Vec<IndexMap<String, Map<String, Value>>> =
            answer.clone().require("ground_truth").map_err(|error| error.to_string())?;
        Ok(calls
            .into_iter()
            .flatten()
            .map(|(name, arguments)| ExpectedCall { name: tool_name(&name), arguments })
            .collect())
    }
}

pub(super) fn case(mut fields: Fields, answers: &mut Answers) -> Result<Case, FieldError> {
    let id = take_id(&mut fields)?;
    let (Ok([messages]), true) =
        (<[Raw; 1]>::try_from(fields.require::<Vec<Raw>>("question")?), fields.has("function"))
    else {
        return Err(FieldError::new("question", "only BFCL's single-turn cases, which list a `function`, can be run"));
    };
    let tools: Vec<Value> = fields.require::<Vec<Map<String, Value>>>("function")?.into_iter().map(tool).collect();
    let category = id.rsplit_once('_').map_or("", |(category, _)| category);
    let expect = if category.ends_with("irrelevance") {
        Expect::Calls(Vec::new())
    } else if category.ends_with("relevance") {
        Expect::AnyCall
    } else {
        let calls = answers.of(&id);
        Expect::Calls(calls.map_err(|cause| {
            FieldError::new("id", format!("no answer for `{id}` in {}: {cause}", answers.path.display()))
        })?)
    };
    Case::new(fields.with("category", category).with("messages", &messages).with("tools", &tools), Some(expect))
}

/// OpenAI's API allows no dot in a name, so BFCL itself replaces them.
fn tool_name(name: &str) -> String {
    name.replace('.', "_")
}

fn tool(mut function: Map<String, Value>) -> Value {
    function.retain(|key, _| matches!(key.as_str(), "name" | "description" | "parameters"));
    if let Some(Value::String(name)) = function.get_mut("name") {
        *name = tool_name(name);
    }
    function.get_mut("parameters").into_iter().for_each(translate_types);
    json!({"type": "function", "function": function})
}

/// BFCL names types as Python, Java and JavaScript do.
fn translate_types(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(name) = schema.get("type").and_then(Value::as_str).map(str::to_ascii_lowercase) {
        let translated = match name.as_str() {
            "dict" | "hashmap" | "hashtable" => "object",
            "tuple" | "list" | "arraylist" | "queue" | "stack" => "array",
            "float" | "double" => "number",
            "long" | "short" | "byte" | "bigint" => "integer",
            "char" => "string",
            "bool" => "boolean",
            "any" => "",
            other => other,
        };
        if translated.is_empty() {
            schema.shift_remove("type");
        } else {
            schema.insert("type".to_owned(), translated.into());
        }
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(translate_types),
            ("items" | "additionalProperties", inner) => translate_types(inner),
            _ => {}
        }
    }
}
