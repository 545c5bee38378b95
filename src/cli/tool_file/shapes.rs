//! Finds the tools in a JSON value. The parser's nesting limit bounds the recursion.

use serde_json::{Map, Value, json};

use super::{ListedTool, Skipped, ToolFile, ToolFileError};
use crate::chat::ToolSpec;
use crate::json::Pointer;

/// Where OpenAI, Anthropic and MCP keep a tool's schema.
const SCHEMA_FIELDS: [&str; 3] = ["parameters", "input_schema", "inputSchema"];

/// No tool or request has one of these, while a schema may well have a `name` or `tools` of its own.
const ONLY_IN_SCHEMAS: [&str; 9] =
    ["$schema", "$ref", "$defs", "definitions", "properties", "allOf", "anyOf", "oneOf", "enum"];

/// Keywords that make a schema of an object that is nothing else.
const ALSO_IN_SCHEMAS: &str = "$id additionalProperties const contains dependencies dependentRequired \
    dependentSchemas exclusiveMaximum exclusiveMinimum format if items maxItems maxLength maxProperties maximum \
    minItems minLength minProperties minimum multipleOf not pattern patternProperties prefixItems propertyNames \
    required uniqueItems";

const ANNOTATIONS: [&str; 5] = ["$comment", "default", "description", "examples", "title"];

/// What a tool without arguments may have, beside strings.
const ALSO_IN_TOOLS: [&str; 7] =
    ["_meta", "annotations", "cache_control", "execution", "icons", "outputSchema", "tags"];

/// The key under which `schema` has its arguments or other data, if it says nothing of them in keywords.
pub(super) fn unread_key(schema: &Value) -> Option<String> {
    let fields = schema.as_object()?;
    let has_structure =
        ["$ref", "allOf", "anyOf", "const", "enum", "items", "oneOf", "patternProperties", "properties"];
    let is_keyword = |key: &str| {
        key.starts_with('$')
            || key.starts_with("x-")
            || ["else", "then", "type", "unevaluatedItems", "unevaluatedProperties"].contains(&key)
            || ANNOTATIONS.into_iter().chain(ONLY_IN_SCHEMAS).chain(ALSO_IN_SCHEMAS.split(' ')).any(|it| it == key)
    };
    nested_key(fields, is_keyword).filter(|_| !has_structure.iter().any(|key| fields.contains_key(*key)))
}

/// The first unknown key that holds a list or an object with something in it.
fn nested_key(fields: &Map<String, Value>, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let is_filled = |value: &Value| value.get(0).is_some() || value.as_object().is_some_and(|it| !it.is_empty());
    fields.iter().find(|(key, value)| is_filled(value) && !is_known(key)).map(|(key, _)| key.clone())
}

pub(super) fn collect(root: &Value) -> Result<ToolFile, ToolFileError> {
    let mut file = ToolFile::default();
    match root {
        _ if ["openapi", "swagger"].iter().any(|key| root[key].is_string()) => return Err(ToolFileError::OpenApi),
        Value::Object(fields) if is_schema(fields) => file.add_schema(root),
        Value::Bool(_) => file.add_schema(root),
        // By the specification any object is a schema, but this takes only one that was plainly meant as a schema.
        Value::Object(fields) if !is_tool(fields) && !is_container(fields) => {
            if let Some((key, _)) = fields.iter().find(|(_, it)| it.as_object().is_some_and(names_a_json_type)) {
                file.warnings
                    .push(format!("\"{key}\" is no keyword, so the schema under it is not read and any value fits"));
                file.add_schema(root);
            }
        }
        Value::Object(_) | Value::Array(_) => file.add(root, None, &Pointer::root())?,
        _ => {}
    }
    file.warn_of_equal_names();
    if file.tools.is_empty() && file.skipped.is_empty() { Err(ToolFileError::NoTools) } else { Ok(file) }
}

fn is_schema(fields: &Map<String, Value>) -> bool {
    let has = |key: &str| fields.contains_key(key);
    names_a_json_type(fields)
        || ONLY_IN_SCHEMAS.into_iter().any(has)
        || (!is_tool(fields)
            && !is_container(fields)
            && (has("type")
                || ALSO_IN_SCHEMAS.split(' ').any(has)
                || fields.keys().all(|key| ANNOTATIONS.contains(&key.as_str()))))
}

fn names_a_json_type(fields: &Map<String, Value>) -> bool {
    fields.get("type").is_some_and(Value::is_array)
        || matches!(kind(fields), Some("array" | "boolean" | "integer" | "null" | "number" | "object" | "string"))
}

fn is_container(fields: &Map<String, Value>) -> bool {
    ["tools", "functions", "result", "jsonrpc", "messages", "input"].into_iter().any(|key| fields.contains_key(key))
}

fn is_tool(fields: &Map<String, Value>) -> bool {
    let has = |key: &str| fields.contains_key(key);
    has("function")
        || SCHEMA_FIELDS.into_iter().any(has)
        || matches!(kind(fields), Some("function" | "custom"))
        || (has("name") && fields.keys().all(|key| ["name", "description", "type"].contains(&key.as_str())))
}

fn kind(fields: &Map<String, Value>) -> Option<&str> {
    fields.get("type").and_then(Value::as_str)
}

fn present<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    fields.get(key).filter(|value| !value.is_null())
}

impl ToolFile {
    fn add_schema(&mut self, schema: &Value) {
        self.tools.push(ListedTool::new(None, None, schema.clone()));
    }

    fn add(&mut self, value: &Value, namespace: Option<&str>, at: &Pointer) -> Result<(), ToolFileError> {
        match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| self.add(item, namespace, &at.with_trailing_token(index))),
            Value::Object(fields) if is_container(fields) && !is_tool(fields) => self.add_container(fields, at),
            Value::Object(fields) => self.add_tool(fields, namespace, at),
            _ => Err(ToolFileError::Shape { pointer: at.clone(), problem: "expected a tool or a list of tools" }),
        }
    }

    fn add_container(&mut self, fields: &Map<String, Value>, at: &Pointer) -> Result<(), ToolFileError> {
        if let Some(error) = present(fields, "error").filter(|_| fields.contains_key("jsonrpc")) {
            return Err(ToolFileError::Rpc(error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned)));
        }
        if let Some(Value::Object(result)) = fields.get("result") {
            self.add_container(result, &at.with_trailing_token("result"))?;
        }
        let namespace = fields.get("name").and_then(Value::as_str).filter(|_| kind(fields) == Some("namespace"));
        for key in ["tools", "functions"] {
            if let Some(list) = present(fields, key) {
                self.add(list, namespace, &at.with_trailing_token(key))?;
            }
        }
        // The Responses API also takes tools as an item of the conversation.
        for (index, item) in fields.get("input").and_then(Value::as_array).into_iter().flatten().enumerate() {
            if let Some(item) = item.as_object().filter(|item| kind(item) == Some("additional_tools")) {
                self.add_container(item, &at.with_trailing_token("input").with_trailing_token(index))?;
            }
        }
        Ok(())
    }

    fn add_tool(
        &mut self,
        outer: &Map<String, Value>,
        namespace: Option<&str>,
        at: &Pointer,
    ) -> Result<(), ToolFileError> {
        let fields = ["function", "custom"].into_iter().find_map(|key| outer.get(key)?.as_object()).unwrap_or(outer);
        let special = kind(outer).filter(|kind| *kind != "function");
        // Built-in tools go by their type, but a schema that strayed into a list is no tool called "object".
        let unnamed = special.filter(|_| !names_a_json_type(outer));
        let Some(name) = fields.get("name").and_then(Value::as_str).or(unnamed) else {
            return Err(ToolFileError::Shape { pointer: at.clone(), problem: "expected a tool, with a \"name\"" });
        };
        let name = ToolSpec::flat_name(namespace, name);
        let schema = match (SCHEMA_FIELDS.into_iter().find_map(|key| present(fields, key)), special) {
            (Some(schema), _) => schema.clone(),
            (None, None) => json!({"type": "object", "properties": {}}),
            (None, Some(kind)) => {
                let reason = if kind == "custom" { "takes plain text" } else { "is built into the provider" };
                self.skipped.push(Skipped { name, reason });
                return Ok(());
            }
        };
        let description = fields.get("description").and_then(Value::as_str).map(str::to_owned);
        let mut entry = ListedTool::new(Some(name), description, schema);
        if SCHEMA_FIELDS.into_iter().all(|key| present(fields, key).is_none()) {
            entry.unread_key = nested_key(fields, |key| ALSO_IN_TOOLS.contains(&key));
        }
        self.tools.push(entry);
        Ok(())
    }
}
