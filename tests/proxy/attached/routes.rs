//! `/tools/list` and `/tools/call`.

use serde_json::json;

use super::{Calculator, awkward, call, fetch, list, run};
use crate::rig::{Backend, Upstream, eventually, scripted};

#[test]
fn the_list_comes_in_three_shapes() {
    let (proxy, _) = scripted(Backend::Generic, &["--mcp", "python3 examples/calculator.py"], []);
    assert_eq!(list(&proxy, &[]), ["add", "divide", "multiply", "subtract"]);
    let tools = |query: &str| fetch(&proxy, &format!("/tools/list{query}"), &[], None).1["tools"].take();
    let (schema, description) = (&crate::rig::add()["parameters"], "Add two numbers: a + b.");
    assert_eq!(tools("")[0], json!({"name": "add", "title": "add", "description": description, "inputSchema": schema}));
    let function = json!({"name": "add", "description": description, "parameters": schema});
    assert_eq!(tools("?format=openai")[0], json!({"type": "function", "function": function}));
    let anthropic = tools("?format=anthropic");
    assert_eq!(anthropic[0], json!({"name": "add", "description": description, "input_schema": schema}));
    assert_eq!(anthropic[3]["cache_control"], json!({"type": "ephemeral"}));
    assert_eq!(fetch(&proxy, "/tools/list?format=xml", &[], None).0, 400);
}

#[test]
fn a_call_is_repaired_or_refused_before_the_tool_sees_it() {
    let calculator = Calculator::new();
    let (proxy, _) = scripted(Backend::Generic, &calculator.flags(&[]), []);

    let (_, repaired) = call(&proxy, "add", &json!({"a": "31", "b": 11}));
    assert_eq!(
        (&repaired["content"][0]["text"], &repaired["tooljig"]["edits"][0]["pointer"]),
        (&json!("42"), &json!("/a"))
    );
    assert_eq!(run(&proxy, "divide", &json!(r#"{"a": 1, "b": 0}"#)), Err("cannot divide: division by zero".into()));

    let (status, refused) = call(&proxy, "add", &json!({"a": 1, "b": "many"}));
    assert_eq!((status, &refused["error"]["pointer"]), (400, &json!("/b")));
    assert_eq!(call(&proxy, "add", &json!({"value1": 31, "value2": 11})).0, 400);
    assert_eq!(call(&proxy, "add", &json!([31, 11, 5])).0, 400);
    let (status, unknown) = call(&proxy, "power", &json!({}));
    assert_eq!((status, &unknown["error"]["tool"]), (404, &json!("power")));
    assert_eq!(call(&proxy, "add", &json!(r#"{"a": "many", "a": 1, "b": 1}"#)).0, 400);
    assert_eq!(calculator.saw(), json!([["add", {"a": 31, "b": 11}], ["divide", {"a": 1, "b": 0}]]));
}

#[test]
fn a_tool_that_is_not_granted_is_neither_shown_nor_run() {
    let calculator = Calculator::new();
    let grants = ["--allow-tool", "add,d*", "--deny-tool", "divide", "--always-tool", "subtract"];
    let (proxy, _) = scripted(Backend::Generic, &calculator.flags(&grants), []);
    for (wanted, granted) in [("*", &["add", "subtract"][..]), ("multiply, divide", &["subtract"]), ("", &["subtract"])]
    {
        let headers = [("x-tooljig-tools", wanted)];
        assert_eq!(list(&proxy, &headers), granted);
        for name in ["add", "divide", "multiply"].into_iter().filter(|name| !granted.contains(name)) {
            let body = json!({"name": name, "arguments": {"a": 1, "b": 1}});
            assert_eq!(fetch(&proxy, "/tools/call", &headers, Some(&body)).0, 404);
        }
    }
    assert_eq!(fetch(&proxy, "/tools/list", &[("x-tooljig-tools", "[a")], None).0, 400);
    assert_eq!(calculator.saw(), json!([]));
}

#[test]
fn a_long_result_is_cut_unless_its_tool_is_exempt() {
    let flags = ["--mcp", &awkward(""), "--max-tool-result", "5", "--max-tool-result", "ech?=none"];
    let (proxy, _) = scripted(Backend::Generic, &flags, []);
    assert_eq!(run(&proxy, "flood", &json!({"count": 9})).unwrap(), "éé[cut: the result is longer than 5 bytes]");
    assert_eq!(run(&proxy, "echo", &json!({"text": "all of it"})).unwrap(), r#"{"text": "all of it"}"#);
}

#[test]
fn the_timeout_argument_sets_the_limit_and_never_reaches_the_tool() {
    let (proxy, _) = scripted(Backend::Generic, &["--mcp", &awkward(""), "--timeout-argument", "90"], []);
    let (_, listed) = fetch(&proxy, "/tools/list", &[], None);
    assert_eq!(listed["tools"][0]["inputSchema"]["properties"]["timeout"]["type"], "number");
    assert_eq!(run(&proxy, "echo", &json!({"text": "a", "timeout": 1000})).unwrap(), r#"{"text": "a"}"#);
    assert!(run(&proxy, "hang", &json!({"timeout": 0.1})).unwrap_err().contains("within 0.1 s"));
}

#[test]
fn an_openapi_operation_stands_beside_the_mcp_tools() {
    let owner = json!({"name": "owner", "in": "query", "schema": {"type": "string"}});
    let operation = json!({"operationId": "models", "summary": "List models", "parameters": [owner]});
    let document = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&document, json!({"openapi": "3.1.0", "paths": {"/models": {"get": operation}}}).to_string())
        .unwrap();
    let service = Upstream::start(Backend::Generic, []);
    let (path, base_url) = (document.path().to_str().unwrap(), service.url() + "/v1");
    let flags = ["--openapi", path, "--openapi-base-url", &base_url, "--openapi-header", "X-Key: sesame"];
    let calculator = Calculator::new();
    let (proxy, _) = scripted(Backend::Generic, &calculator.flags(&flags), []);

    assert_eq!(list(&proxy, &[]), ["add", "divide", "multiply", "subtract", "models"]);
    assert!(run(&proxy, "models", &json!({})).unwrap().contains("owned_by"));
    assert_eq!(call(&proxy, "models", &json!({"colour": "red"})).0, 400);
    let keys: Vec<String> = service.seen_with_probes().iter().map(|seen| seen.headers["x-key"].clone()).collect();
    assert_eq!(keys, ["sesame"]);
}

#[test]
fn a_destructive_tool_is_withheld_until_a_flag_names_it() {
    let server = awkward("--more");
    let (proxy, _) = scripted(Backend::Generic, &["--mcp", &server], []);
    assert_eq!(list(&proxy, &[("x-tooljig-tools", "*")]), ["echo", "rows"]);
    assert_eq!(call(&proxy, "wipe", &json!({})).0, 404);
    assert!(proxy.log_with("--always-tool").contains(r#"tools=["wipe"]"#));

    for flag in ["--always-tool=wipe", "--allow-tool=*"] {
        let (proxy, _) = scripted(Backend::Generic, &["--mcp", &server, flag], []);
        let tools = fetch(&proxy, "/tools/list", &[], None).1["tools"].take();
        assert_eq!(tools[2]["annotations"], json!({"destructiveHint": true, "title": "Wipe"}));
        assert!(run(&proxy, "wipe", &json!({})).is_ok());
    }
}

#[test]
fn a_delete_is_withheld_until_a_reload_grants_it_and_a_union_may_be_written_flat() {
    let kind = |name: &str, key: &str| json!({"properties": {"kind": {"const": name}, key: {"type": "integer"}}});
    let body = json!({"content": {"application/json": {"schema": {"oneOf": [kind("jar", "grams"), kind("bottle", "litres")]}}}});
    let paths = json!({"/items": {"delete": {}, "post": {"requestBody": body}}});
    let [document, config] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&document, json!({"openapi": "3.1.0", "paths": paths}).to_string()).unwrap();
    let service = Upstream::start(Backend::Generic, []);
    let [document_path, config_path] = [&document, &config].map(|file| file.path().to_str().unwrap());
    let flags = ["--openapi", document_path, "--openapi-base-url", &service.url(), "--config", config_path];
    let (proxy, _) = scripted(Backend::Generic, &flags, []);
    assert_eq!(list(&proxy, &[]), ["post_items"]);
    proxy.log_with(r#"tools=["delete_items"]"#);

    assert_eq!(call(&proxy, "post_items", &json!(r#"{"kind": "jar", "grams": 300.0}"#)).0, 200);
    assert_eq!(call(&proxy, "post_items", &json!({"kind": "jar", "colour": "red"})).0, 400);
    assert_eq!(
        service.seen_with_probes().iter().map(|seen| seen.body.to_string()).collect::<Vec<_>>(),
        [r#"{"kind":"jar","grams":300}"#]
    );

    std::fs::write(&config, "always-tool = 'delete_*'").unwrap();
    proxy.signal("HUP");
    eventually("it is granted", || list(&proxy, &[]) == ["delete_items", "post_items"]);
}
