//! Restates a schema's keywords as short sentences, for a description.

use std::collections::HashSet;

use serde_json::Value;

use super::accessors::{SHORT_BYTES, describe, short_json};
use crate::schema::subschemas::{Keywords, listed_values, required};

const MAX_CHOICE_BYTES: usize = 4000;
/// Bounds from here on come from a number type's range, and tell a model nothing.
const HUGE: f64 = 2_147_483_647.0;

/// Takes `keyword` out of `node` and says it in the description instead.
pub(super) fn move_to_description(node: &mut Keywords, keyword: &str) {
    if let Some(sentence) = node.shift_remove(keyword).and_then(|value| sentence(keyword, &value)) {
        describe(node, &sentence);
    }
}

/// What `keyword` asks for, or `None` if that is nothing worth a model's attention.
pub(super) fn sentence(keyword: &str, value: &Value) -> Option<String> {
    let text = || value.as_str().filter(|text| text.len() <= SHORT_BYTES);
    let bound = |words: &str| value.as_f64().filter(|n| n.abs() < HUGE).map(|_| format!("{words} {value}."));
    let count = |words: &str, unit: &str| {
        let plural = if *value == 1 { "" } else { "s" };
        value.as_f64().filter(|n| *n < HUGE).map(|_| format!("{words} {value} {unit}{plural}."))
    };
    match keyword {
        "minimum" => bound("At least"),
        "maximum" => bound("At most"),
        "exclusiveMinimum" => bound("Greater than"),
        "exclusiveMaximum" => bound("Less than"),
        "multipleOf" => bound("A multiple of"),
        "minLength" | "minItems" | "minProperties" if *value == 0 => None,
        "minLength" | "minItems" | "minProperties" if *value == 1 => Some("Not empty.".to_owned()),
        "minLength" => count("At least", "character"),
        "maxLength" => count("At most", "character"),
        "minItems" => count("At least", "item"),
        "maxItems" => count("At most", "item"),
        "minProperties" => count("At least", "key"),
        "maxProperties" => count("At most", "key"),
        "uniqueItems" if *value == true => Some("No duplicates.".to_owned()),
        "deprecated" if *value == true => Some("Deprecated.".to_owned()),
        "pattern" => text().map(|pattern| format!("Must match /{pattern}/.")),
        "format" => text()
            .filter(|name| !matches!(*name, "float" | "double") && !name.trim_start_matches('u').starts_with("int"))
            .map(|name| format!("Format: {name}.")),
        "default" if !value.is_null() => short_json(value).map(|json| format!("Default: {json}.")),
        "examples" => short_json(value.get(0)?).map(|json| format!("Example: {json}.")),
        "example" => short_json(value).map(|json| format!("Example: {json}.")),
        "const" => short_json(value).map(|json| format!("Must be {json}.")),
        "enum" if value.get(0).is_some() => short_json(value).map(|json| format!("One of {json}.")),
        "additionalProperties" | "unevaluatedProperties" => match value {
            Value::Object(schema) if !schema.is_empty() => {
                short_json(value).map(|json| format!("Other keys take {json}."))
            }
            _ => None,
        },
        "propertyNames" if value.as_object().is_some_and(|it| it.keys().all(|key| key == "type")) => None,
        "allOf" | "not" | "if" | "then" | "else" | "contains" | "minContains" | "maxContains" | "prefixItems"
        | "propertyNames" | "patternProperties" | "dependentRequired" | "dependentSchemas" => {
            short_json(value).map(|json| format!("Schema \"{keyword}\": {json}."))
        }
        _ => None,
    }
}

/// The branches of a union that refines the object `parent`, as the sets of keys to choose from.
pub(super) fn choice(keyword: &str, branches: &[Keywords], parent: &Keywords) -> String {
    let mut text = format!("Give {} of:", if keyword == "oneOf" { "exactly one" } else { "one" });
    for (index, branch) in branches.iter().enumerate() {
        if text.len() > MAX_CHOICE_BYTES {
            text += " or others";
            break;
        }
        text += if index == 0 { " " } else { " or " };
        text += &branch_summary(branch, parent);
    }
    text + "."
}

fn branch_summary(branch: &Keywords, parent: &Keywords) -> String {
    let needed: HashSet<&str> = required(branch).collect();
    let empty = Keywords::new();
    let properties = branch.get("properties").and_then(Value::as_object).unwrap_or(&empty);
    let listed = properties.iter().map(|(name, schema)| {
        let optional = if needed.contains(name.as_str()) { "" } else { "optional " };
        let refines = parent.get("properties").is_some_and(|own| own.get(name).is_some_and(|own| own != schema));
        match (schema.as_object().and_then(listed_values), short_json(schema)) {
            (Some([only]), _) => format!("{name} = {only}"),
            (_, Some(json)) if refines => format!("{optional}{name}: {json}"),
            _ => format!("{optional}{name}"),
        }
    });
    let unlisted = required(branch).filter(|name| !properties.contains_key(*name)).map(str::to_owned);
    let keys: Vec<String> = listed.chain(unlisted).collect();
    if keys.is_empty() {
        return short_json(&Value::Object(branch.clone())).unwrap_or_else(|| "another form".to_owned());
    }
    match branch.get("description").and_then(Value::as_str) {
        Some(purpose) => format!("{{{}}} ({})", keys.join(", "), purpose.trim_end_matches('.')),
        None => format!("{{{}}}", keys.join(", ")),
    }
}
