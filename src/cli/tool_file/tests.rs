use serde_json::{Value, json};

use super::ToolFile;
use crate::text::encoding::tests::in_every_encoding;

fn read(bytes: impl AsRef<[u8]>) -> Result<ToolFile, String> {
    ToolFile::from_reader(bytes.as_ref()).map_err(|cause| cause.to_string())
}

fn names(text: impl AsRef<[u8]>) -> Vec<String> {
    read(text).unwrap().tools.iter().map(|tool| tool.label().to_owned()).collect()
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"città": {"type": "string"}}})
}

#[test]
fn reads_a_tool_in_every_wrapping() {
    let chat = json!({"type": "function", "function": {"name": "go", "parameters": schema()}});
    let flat = json!({"type": "function", "name": "go", "parameters": schema()});
    let anthropic = json!({"name": "go", "input_schema": schema()});
    let mcp = json!({"name": "go", "title": "Go", "inputSchema": schema(), "outputSchema": {"type": "string"}});
    let rpc = json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp], "nextCursor": null}});
    for text in [
        chat.to_string(),
        flat.to_string(),
        anthropic.to_string(),
        json!({"type": "custom", "name": "go", "input_schema": schema()}).to_string(),
        json!([chat]).to_string(),
        json!({"tools": [mcp]}).to_string(),
        rpc.to_string(),
        format!("```json\n{chat:#}\n```\n"),
        format!("event: message\r\ndata: {rpc}\r\n\r\n"),
        format!("{}\n{rpc}\n", json!({"jsonrpc": "2.0", "id": 0, "result": {"capabilities": {"tools": {}}}})),
        json!({"model": "m", "messages": [], "format": "json", "tools": [chat]}).to_string(),
        json!({"messages": [], "tools": null, "functions": [chat["function"]]}).to_string(),
        json!({"input": [{"role": "user"}, {"type": "additional_tools", "tools": [flat]}]}).to_string(),
    ] {
        let file = read(&text).unwrap();
        let tools: Vec<_> = file.tools.iter().map(|tool| (tool.label(), &tool.schema)).collect();
        assert_eq!(tools, [("go", &schema())], "{text}");
    }
}

#[test]
fn a_schema_is_not_mistaken_for_a_tool() {
    for schema in [
        json!(true),
        json!({}),
        json!({"minimum": 1}),
        json!({"description": "anything"}),
        json!({"type": "dict"}),
        json!({"Car": {"type": "object"}}),
        json!({"name": "Car", "type": "object"}),
        json!({"name": "Car", "parameters": {}, "tools": [], "properties": {}}),
    ] {
        let file = read(schema.to_string()).unwrap();
        assert_eq!((&file.tools[0].name, &file.tools[0].schema), (&None, &schema));
    }
}

#[test]
fn flattens_namespaces_and_lists_what_it_skips() {
    let tools = json!([
        {"type": "namespace", "name": "mcp__time", "tools": [
            {"type": "function", "name": "now"},
            {"type": "custom", "name": "patch", "format": {"type": "grammar"}},
        ]},
        {"type": "tool_search", "parameters": schema()},
        {"type": "web_search"},
    ]);
    assert_eq!(names(tools.to_string()), ["mcp__time__now", "tool_search"]);
    let file = read(tools.to_string()).unwrap();
    assert_eq!(file.tools[0].schema, json!({"type": "object", "properties": {}}));
    assert_eq!(file.skipped.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["mcp__time__patch", "web_search"]);
}

#[test]
fn reads_values_in_a_row_as_a_list() {
    assert_eq!(names("{\"name\": \"a\"}\n{\"name\": \"b\"}\n"), ["a", "b"]);
}

#[test]
fn reads_every_encoding_alike() {
    for bytes in in_every_encoding("{\r\n\"name\": \"più 🎉\"\r\n}\r\n") {
        assert_eq!(names(bytes), ["più 🎉"]);
    }
}

#[test]
fn says_what_is_wrong_and_where() {
    let cases: [(&[u8], &str); 12] = [
        (b"// tools\n{}", "line 1 column 1; JSON has no comments"),
        (b"{\"maximum\": -Infinity}", "JSON has no NaN or Infinity"),
        (b"{'name': 'a'}", "JSON strings take straight double quotes"),
        (b" \n", "is empty"),
        (b"{\n\"name\": \"caf\xE9\"}", "line 2: not valid UTF-8"),
        (b"\xFF\xFE{\0\n\0}", "line 2: not valid UTF-16"),
        (b"{\n\"name\": \"a\",\n}", "trailing comma at line 3 column 1"),
        (br#"{"tools": [{"name": "a"}, {"parameters": {}}]}"#, "at /tools/1: expected a tool, with a \"name\""),
        (br#"[{"type": "object"}]"#, "at /0: expected a tool"),
        (br#"{"jsonrpc": "2.0", "error": {"message": "no session"}}"#, "not a list of tools: no session"),
        (br#"{"model": "m", "messages": []}"#, "holds no JSON Schema"),
        (br#"{"name": "app", "version": "1.0.0"}"#, "holds no JSON Schema"),
    ];
    for (bytes, expected) in cases {
        let message = read(bytes).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
