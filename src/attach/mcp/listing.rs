//! One entry of a server's list of tools. Only its name and its schema must be in order.

use serde_json::{Value, json};

use crate::attach::tool::ToolDeclaration;
use crate::json::to_raw;

pub(super) fn definition(tool: &Value) -> Result<ToolDeclaration, &'static str> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Ok(ToolDeclaration {
        name: text(&tool["name"]).filter(|name| !name.is_empty()).ok_or("it has no name")?,
        title: text(&tool["title"]).or_else(|| text(&tool["annotations"]["title"])),
        description: text(&tool["description"]),
        input_schema: match &tool["inputSchema"] {
            Value::Null => to_raw(&json!({"type": "object", "properties": {}})),
            schema @ Value::Object(_) => to_raw(schema),
            _ => return Err("its `inputSchema` is no object"),
        },
        output_schema: Some(&tool["outputSchema"]).filter(|schema| schema.is_object()).map(to_raw),
        annotations: Some(tool["annotations"].clone()).filter(Value::is_object),
    })
}
