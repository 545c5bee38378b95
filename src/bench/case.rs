//! A case, and the files that cases come in.

mod bfcl;
mod recording;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jsonschema::{Draft, Validator};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use self::recording::Refused;
use crate::json::{FieldError, Fields};
use crate::text::encoding;

const MAX_FILE_MIB: u64 = 256;
const BUILT_IN: [&str; 12] = [
    include_str!("../../suite/nested.jsonl"),
    include_str!("../../suite/enums.jsonl"),
    include_str!("../../suite/patterns.jsonl"),
    include_str!("../../suite/bounds.jsonl"),
    include_str!("../../suite/optional.jsonl"),
    include_str!("../../suite/similar.jsonl"),
    include_str!("../../suite/parallel.jsonl"),
    include_str!("../../suite/second_step.jsonl"),
    include_str!("../../suite/no_call.jsonl"),
    include_str!("../../suite/agent.jsonl"),
    include_str!("../../suite/conflicts.jsonl"),
    include_str!("../../suite/twins.jsonl"),
];

/// By the name of the tool.
pub(super) type Validators = IndexMap<String, Validator>;

#[derive(Debug)]
pub(crate) struct Case {
    pub(super) id: String,
    pub(crate) category: String,
    pub(super) messages: Vec<Value>,
    pub(super) tools: Vec<Value>,
    pub(super) expect: Expect,
    /// Whether strings must match byte for byte.
    pub(super) exact: bool,
    pub(super) validators: Validators,
    /// Tells a stored result of this case from one of an earlier wording.
    pub(super) digest: String,
}

#[derive(Debug, Serialize)]
pub(super) enum Expect {
    /// Exactly these, in any order.
    Calls(Vec<ExpectedCall>),
    AnyCall,
    /// Any reply whose calls are valid, and bend none of these values.
    Valid(Vec<Refused>),
    /// No valid call says what was asked, unless several calls together hold these items.
    Conflict {
        split: Vec<Value>,
    },
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct ExpectedCall {
    pub(super) name: String,
    /// The accepted values of each key. `""` among them lets the key be left out.
    pub(super) arguments: Map<String, Value>,
}

impl Case {
    /// In turns from each category, so that the first few cases are a fair sample.
    pub(crate) fn built_in() -> Result<Vec<Self>, String> {
        let (mut ids, mut ranked) = (HashSet::new(), Vec::new());
        for text in BUILT_IN {
            let cases = parse(text, Path::new(""), &mut ids);
            ranked.extend(cases.map_err(|cause| format!("suite: {cause}"))?.into_iter().enumerate());
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, case)| case).collect())
    }

    pub(crate) fn read_all(files: &[PathBuf]) -> Result<Vec<Self>, String> {
        let (mut ids, mut all) = (HashSet::new(), Vec::new());
        let files: Vec<Vec<PathBuf>> = files.iter().map(|path| recording::files(path)).collect::<Result<_, _>>()?;
        for file in files.iter().flatten() {
            let cases = read_text(file).and_then(|text| parse(&text, file, &mut ids));
            all.extend(cases.map_err(|cause| format!("{}: {cause}", file.display()))?);
        }
        if all.is_empty() && !files.is_empty() { Err("none of the recordings has tools".to_owned()) } else { Ok(all) }
    }

    pub(super) fn wants_call(&self) -> bool {
        match &self.expect {
            Expect::Calls(calls) => !calls.is_empty(),
            Expect::AnyCall => true,
            Expect::Valid(refused) => refused.is_empty(),
            Expect::Conflict { .. } => false,
        }
    }

    fn new(mut fields: Fields, expect: Expect) -> Result<Self, FieldError> {
        let id = take_id(&mut fields)?;
        let (messages, tools): (Vec<Value>, Vec<Value>) = (fields.require("messages")?, fields.require("tools")?);
        if messages.is_empty() || messages.iter().any(|message| !message["role"].is_string()) {
            return Err(FieldError::new("messages", "expected one message or more, each with a `role`"));
        }
        let validators = validators(&tools)?;
        if let Expect::Calls(calls) = &expect
            && let Some(ExpectedCall { name, .. }) = calls.iter().find(|call| !validators.contains_key(&call.name))
        {
            return Err(FieldError::new("expect", format!("`{name}` is not among the case's tools")));
        }
        let (category, exact) = (fields.take("category")?.unwrap_or_default(), fields.take("exact")? == Some(true));
        let digest = digest(&(&messages, &tools, &expect, exact));
        Ok(Self { id, category, messages, tools, expect, exact, validators, digest })
    }
}

fn take_expectation(fields: &mut Fields) -> Result<Expect, FieldError> {
    let calls: Vec<ExpectedCall> = fields.require("expect")?;
    match fields.take("conflict")? {
        Some(true) if calls.is_empty() => Ok(Expect::Conflict { split: fields.take("split")?.unwrap_or_default() }),
        Some(true) => Err(FieldError::new("expect", "a conflict expects no call")),
        _ => Ok(Expect::Calls(calls)),
    }
}

fn take_id(fields: &mut Fields) -> Result<String, FieldError> {
    fields.text("id").map_or_else(|| fields.require("id"), Ok)
}

pub(super) fn digest(content: &impl Serialize) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, &serde_json::to_vec(content).unwrap_or_default());
    format!("{:016x}", digest.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes))
}

pub(super) fn validators(tools: &[Value]) -> Result<Validators, FieldError> {
    let of_tool = |(index, tool): (usize, &Value)| {
        validator(&tool["function"]).map_err(|error| error.within(format_args!("tools[{index}].function")))
    };
    tools.iter().enumerate().map(of_tool).collect()
}

/// The specification's reading of a tool's schema, but for a key that the root does not list, which is a fault.
fn validator(function: &Value) -> Result<(String, Validator), FieldError> {
    let name = function["name"].as_str().ok_or_else(|| FieldError::new("name", "expected a string"))?;
    let mut schema = function.get("parameters").filter(|schema| !schema.is_null()).cloned().unwrap_or(true.into());
    if schema["properties"].as_object().is_some_and(|properties| !properties.is_empty())
        && let Some(root) = schema.as_object_mut()
    {
        root.entry("additionalProperties").or_insert(false.into());
    }
    let options = jsonschema::options().offline().with_draft(Draft::Draft202012).should_validate_formats(false);
    let validator = options.build(&schema).map_err(|error| {
        FieldError::new("parameters", format!("not a valid schema at #{}: {error}", error.instance_path()))
    })?;
    Ok((name.to_owned(), validator))
}

pub(super) fn read_text(path: &Path) -> Result<String, String> {
    File::open(path).and_then(|file| encoding::read(file, MAX_FILE_MIB)).map_err(|error| error.to_string())
}

/// `path` is where BFCL's answers are looked for, and `ids` are those that are taken.
fn parse(text: &str, path: &Path, ids: &mut HashSet<String>) -> Result<Vec<Case>, String> {
    if recording::is_one(text) {
        // A recording that is named twice counts once.
        return Ok(Vec::from_iter(recording::case(text)?.filter(|case| ids.insert(case.id.clone()))));
    }
    let mut answers = bfcl::Answers::beside(path);
    let mut cases = Vec::new();
    for_each_object(text, |mut fields| {
        let case = if fields.has("question") {
            bfcl::case(fields, &mut answers)?
        } else {
            let expect = take_expectation(&mut fields)?;
            Case::new(fields, expect)?
        };
        if !ids.insert(case.id.clone()) {
            return Err(FieldError::new("id", format!("an earlier case is also called `{}`", case.id)));
        }
        cases.push(case);
        Ok(())
    })?;
    if cases.is_empty() { Err("has no cases".to_owned()) } else { Ok(cases) }
}

/// Reads objects that follow each other, as in JSON Lines, or that stand in a list. An error names its line.
pub(super) fn for_each_object(
    text: &str,
    mut read: impl FnMut(Fields) -> Result<(), FieldError>,
) -> Result<(), String> {
    let line_of = |part: &str| {
        let before = text.get(..part.as_ptr().addr() - text.as_ptr().addr()).unwrap_or_default();
        before.matches('\n').count() + 1
    };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let rest = text.get(values.byte_offset()..).unwrap_or_default().trim_start();
        let Some(value) = values.next() else { return Ok(()) };
        // An unclosed bracket shows only on a later line, so the line where the case starts is named too.
        let value = value.map_err(|error| format!("line {}: not valid JSON: {error}", line_of(rest)))?;
        for item in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            let fields = Fields::of(item).ok_or_else(|| "expected an object".to_owned());
            let outcome = fields.and_then(|fields| read(fields).map_err(|error| error.to_string()));
            outcome.map_err(|cause| format!("line {}: {cause}", line_of(item.get())))?;
        }
    }
}
