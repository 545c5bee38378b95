//! Chat requests with tools attached.

use serde_json::{Value, json};

use super::{Calculator, awkward, run};
use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Reply, Say, Socket, ask_add, scripted, tool};

fn ask() -> Ask {
    Ask::new("What is 31 plus 11?")
}

fn ask_with_own_tool() -> Ask {
    ask().tool(tool("save", "Save a note.", &json!({"type": "object", "properties": {"note": {"type": "string"}}})))
}

fn added_once() -> Value {
    json!([["add", {"a": 31, "b": 11}]])
}

fn offered(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn last_message(request: &Value) -> &str {
    request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

fn ways() -> impl Iterator<Item = (Api, bool)> {
    Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)])
}

#[test]
fn a_client_with_no_tools_gets_the_final_answer_on_every_protocol() {
    for backend in Backend::ALL {
        let say = |reasoning: &str, say| Reply::Say(Say { reasoning: reasoning.to_owned(), ..say });
        let turn = [say("Hm.", Say::text("Adding.").and_call("add", GOOD_ADD)), say("So.", Say::text("It is 42."))];
        let calculator = Calculator::new();
        let (proxy, upstream) = scripted(backend, &calculator.flags(&[]), ways().flat_map(|_| turn.clone()));
        for (api, stream) in ways() {
            let answer = ask().via(api, stream).send(&proxy);
            let case = format!("{backend:?} {api:?}: {answer:?}");
            assert_eq!((&*answer.text, &*answer.reasoning), ("Adding.\n\nIt is 42.", "Hm.So."), "{case}");
            assert_eq!((answer.calls.len(), &*answer.finish, answer.tokens), (0, "stop", (10, 10)), "{case}");

            let second = upstream.generations().pop().unwrap();
            let (call, result) = (&second["messages"][1]["tool_calls"][0], &second["messages"][2]);
            assert_eq!((&call["function"]["name"], &result["content"]), (&json!("add"), &json!("42")), "{case}");
            assert!(call["id"].is_string() && call["id"] == result["tool_call_id"], "{second}");
        }
        assert_eq!(calculator.saw(), Value::from(vec![added_once()[0].clone(); ways().count()]));
    }
}

#[test]
fn a_retry_runs_no_call_twice_and_no_faulty_one_at_all() {
    let calculator = Calculator::new();
    let draft = Say::text("").and_call("multiply", GOOD_ADD).and_call("add", BAD_ADD);
    let replies = [Reply::Say(draft), Reply::envelope(&[("add", GOOD_ADD)]), Reply::text("341 and 42.")];
    let (proxy, _) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), replies);
    let answer = ask().send(&proxy);
    assert_eq!((&*answer.text, &answer.field("tooljig")["attempts"]), ("341 and 42.", &json!(3)));
    assert!(answer.edits()[0].starts_with("regenerated"));
    let ran = json!([{"tool": "multiply", "outcome": "ok"}, {"tool": "add", "outcome": "ok"}]);
    assert_eq!(answer.field("tooljig")["attached_calls"], ran);
    assert_eq!(calculator.saw(), json!([["multiply", {"a": 31, "b": 11}], ["add", {"a": 31, "b": 11}]]));
}

#[test]
fn errors_go_back_to_the_model_and_a_passed_fault_never_reaches_the_tool() {
    let calculator = Calculator::new();
    let calls = [("divide", r#"{"a": 1, "b": 0}"#), ("add", BAD_ADD), ("add", "{\"a\": 1, "), ("frobnicate", "{}")];
    let replies = calls.map(|(name, arguments)| Reply::call(name, arguments)).into_iter().chain([Reply::text("No.")]);
    let flags = calculator.flags(&["--on-failure", "pass", "--max-retries", "0"]);
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &flags, replies);
    let answer = ask().via(Api::Ollama, false).send(&proxy);
    assert_eq!((&*answer.text, answer.calls.len()), ("No.", 0));
    let told = ["division by zero", "/value1", "do not fit", "no tool `frobnicate`"];
    for (request, told) in upstream.generations()[1..].iter().zip(told) {
        assert!(last_message(request).starts_with("Error: ") && last_message(request).contains(told), "{request}");
    }
    assert_eq!(calculator.saw(), json!([["divide", {"a": 1, "b": 0}]]));
}

#[test]
fn the_last_round_keeps_the_prompt_and_runs_no_call_and_each_call_has_its_own_id() {
    let calculator = Calculator::new();
    let flags = calculator.flags(&["--max-tool-rounds", "2"]);
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &flags, [Reply::call("add", GOOD_ADD)]);
    let answer = ask().send(&proxy);
    assert_eq!((answer.calls.len(), &*answer.finish, calculator.saw().as_array().unwrap().len()), (0, "stop", 2));
    assert!(answer.text.ends_with("and gave: 42]") && answer.field("tooljig")["warnings"].is_array(), "{answer:?}");
    let last = &upstream.generations()[2];
    assert_eq!(offered(last), offered(&upstream.generations()[0]));
    assert!(last_message(last).contains("the last call"), "{last}");
    assert_ne!(last["messages"][2]["tool_call_id"], last["messages"][4]["tool_call_id"]);
}

#[test]
fn the_proxy_runs_attached_calls_and_delivers_the_clients_with_their_results() {
    let calculator = Calculator::new();
    let mixed = Reply::Say(Say::text("").and_call("add", GOOD_ADD).and_call("save", r#"{"note": "sum"}"#));
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &calculator.flags(&["--allow-tool", "add"]), [mixed]);
    for (api, stream) in ways() {
        let answer = ask_with_own_tool().via(api, stream).send(&proxy);
        assert_eq!((answer.called(), &*answer.finish), (json!([["save", {"note": "sum"}]]), "tool_calls"), "{api:?}");
        assert_eq!(answer.text, format!("[add has run with {GOOD_ADD} and gave: 42]"), "{api:?}");
    }
    assert_eq!(offered(&upstream.generations()[0]), ["save", "add"]);
    assert_eq!((upstream.generations().len(), calculator.saw().as_array().unwrap().len()), (8, 8));
}

#[test]
fn a_streamed_call_of_the_clients_ends_the_loop() {
    let (calculator, note) = (Calculator::new(), json!({"note": "sum ".repeat(100)}));
    let mixed = Reply::Say(Say::text("").and_call("save", &note.to_string()).and_call("add", GOOD_ADD));
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &calculator.flags(&["--stream-arguments"]), [mixed]);
    let answer = ask_with_own_tool().streamed(true).send(&proxy);
    assert!(answer.frames.len() > 30, "{answer:?}");
    assert_eq!((answer.called(), &*answer.finish), (json!([["save", note]]), "tool_calls"));
    assert_eq!(answer.text, format!("[add has run with {GOOD_ADD} and gave: 42]"));
    assert_eq!((upstream.generations().len(), calculator.saw()), (1, added_once()));
}

#[test]
fn the_clients_tool_wins_a_clash() {
    let calculator = Calculator::new();
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), [Reply::call("add", GOOD_ADD)]);
    assert_eq!((ask_add().send(&proxy).called(), calculator.saw()), (added_once(), json!([])));
    assert_eq!(offered(&upstream.generations()[0]), ["add", "divide", "multiply", "subtract"]);
    assert_eq!(upstream.generations()[0]["tools"][0]["function"]["description"], "Add two numbers.");
}

#[test]
fn a_client_can_drive_the_loop_itself() {
    let calculator = Calculator::new();
    let flags = calculator.flags(&["--attached-calls", "client"]);
    let (proxy, _) = scripted(Backend::LlamaCpp, &flags, [Reply::call("add", GOOD_ADD)]);
    for (api, stream) in ways() {
        assert_eq!(ask_with_own_tool().via(api, stream).send(&proxy).called(), added_once(), "{api:?}");
        let with_history = ask().after("save", json!({}), "done").via(api, stream);
        assert_eq!(with_history.send(&proxy).called(), added_once(), "{api:?}");
    }
    assert_eq!(ask().send_with(&proxy, &[("x-tooljig-attached-calls", "client")]).called(), added_once());
    assert_eq!(calculator.saw(), json!([]));
    assert_eq!(run(&proxy, "add", &json!(GOOD_ADD)).unwrap(), "42");

    assert!(ask().send(&proxy).calls.is_empty(), "a client with no tools cannot run a call");
    assert!(ask_with_own_tool().send_with(&proxy, &[("x-tooljig-attached-calls", "proxy")]).calls.is_empty());
}

#[test]
fn a_forced_choice_forces_only_one_attached_call() {
    let add = Reply::envelope(&[("add", GOOD_ADD)]);
    for choice in [json!("required"), json!({"type": "function", "function": {"name": "add"}})] {
        let calculator = Calculator::new();
        let (proxy, upstream) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), [add.clone(), Reply::text("42.")]);
        assert_eq!(ask().with("tool_choice", choice).send(&proxy).text, "42.");
        let constrained: Vec<bool> = upstream.generations().iter().map(|it| it["grammar"].is_string()).collect();
        assert_eq!((constrained, calculator.saw()), (vec![true, false], added_once()));
    }

    let calculator = Calculator::new();
    let (proxy, upstream) =
        scripted(Backend::LlamaCpp, &calculator.flags(&[]), [add, Reply::envelope(&[("save", "{}")])]);
    assert_eq!(ask_with_own_tool().with("tool_choice", "required").send(&proxy).called(), json!([["save", {}]]));
    let grammar = upstream.generations()[1]["grammar"].to_string();
    assert!(grammar.contains("save") && !grammar.contains("add"), "{grammar}");
}

#[test]
fn a_request_with_no_room_for_a_call_goes_on_as_it_came() {
    let calculator = Calculator::new();
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), [Reply::text("{}")]);
    let fields = [("tool_choice", json!("none")), ("n", json!(2)), ("response_format", json!({"type": "json_object"}))];
    for (key, value) in fields {
        assert_eq!(ask().with(key, value).send(&proxy).text, "{}");
    }
    assert_eq!(ask().send_with(&proxy, &[("x-tooljig-tools", "")]).text, "{}");
    assert!(upstream.generations().iter().all(|request| offered(request).is_empty()));
    assert!(upstream.seen_with_probes().iter().all(|seen| !seen.headers.contains_key("x-tooljig-tools")));
}

#[test]
fn structured_output_is_the_last_turns_text_alone() {
    let calculator = Calculator::new();
    let replies = [Reply::Say(Say::text("Adding.").and_call("add", GOOD_ADD)), Reply::text(r#"{"sum": 42}"#)];
    let (proxy, _) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), replies);
    let schema = json!({"type": "object", "properties": {"sum": {"type": "number"}}});
    let format = json!({"type": "json_schema", "json_schema": {"name": "sum", "schema": schema}});
    assert_eq!(ask().with("response_format", format).streamed(true).send(&proxy).text, r#"{"sum": 42}"#);
    assert_eq!(calculator.saw(), added_once());
}

#[test]
fn a_failed_round_says_which_tools_have_run_and_never_that_no_call_was_made() {
    for stream in [false, true] {
        let calculator = Calculator::new();
        let replies = [Reply::call("add", GOOD_ADD), Reply::call("add", BAD_ADD)];
        let (proxy, _) = scripted(Backend::Generic, &calculator.flags(&[]), replies);
        let answer = ask().streamed(stream).send(&proxy);
        let told = answer.error.unwrap_or(answer.text);
        assert!(told.contains("have already run: add") && !told.contains("no call was made"), "{told}");
    }
}

#[test]
fn a_result_is_cut_to_the_context_that_is_left() {
    let replies = [Reply::call("flood", r#"{"count": 9000}"#), Reply::text("Long.")];
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &["--mcp", &awkward(""), "--max-tool-result", "none"], replies);
    let answer = Ask::new("Flood 9000.").send(&proxy);
    assert_eq!(answer.field("tooljig")["attached_calls"][0]["outcome"], "cut");
    let kept = last_message(&upstream.generations()[1]).matches('é').count();
    assert!((6000..8192 - 1000).contains(&kept), "{kept}");
}

#[test]
fn a_failure_after_a_tool_has_run_does_not_invite_a_retry() {
    let calculator = Calculator::new();
    let replies = [Reply::call("add", GOOD_ADD), Reply::Error(503, "Loading model".into())];
    let (proxy, _) = scripted(Backend::LlamaCpp, &calculator.flags(&[]), replies);
    let answer = ask().send(&proxy);
    assert_eq!(answer.status, 424);
    assert!(answer.error.unwrap().ends_with("have already run: add)"));
    assert_eq!(ask().send(&proxy).status, 503);
}

#[test]
fn a_deadline_after_or_during_a_call_does_not_invite_a_retry() {
    for tool in ["echo", "hang"] {
        let flags = ["--mcp", &awkward(""), "--turn-timeout", "3"];
        let (proxy, _) = scripted(Backend::Generic, &flags, [Reply::call(tool, "{}"), Reply::Silence]);
        // This waits for the tool server to start, which the turn's time would otherwise have to cover.
        assert!(super::list(&proxy, &[]).iter().any(|name| name == tool));
        let answer = ask().send(&proxy);
        assert_eq!(answer.status, 424);
        assert!(answer.error.is_some_and(|error| error.contains("--turn-timeout") && error.contains(tool)));
    }
}

#[test]
fn a_deadline_during_the_retry_for_a_doubt_delivers_the_clients_call_and_runs_none_of_ours() {
    let address = json!({"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]});
    let invented = [Reply::call("mail", r#"{"to": "ana@example.com"}"#), Reply::call("add", r#"{"a": 58, "b": 93}"#)];
    let calculator = Calculator::new();
    let replies = invented.into_iter().flat_map(|draft| [draft, Reply::Silence]);
    let (proxy, upstream) = scripted(Backend::Generic, &calculator.flags(&["--turn-timeout", "3"]), replies);
    assert!(super::list(&proxy, &[]).iter().any(|name| name == "add"));

    let answer = ask().tool(tool("mail", "Mail the result.", &address)).send(&proxy);
    assert_eq!(answer.called(), json!([["mail", {"to": "ana@example.com"}]]));
    assert_eq!((ask().send(&proxy).status, calculator.saw()), (504, json!([])));
    assert_eq!(upstream.generations().len(), 4);
}

#[test]
fn a_stream_is_kept_alive_during_a_call_and_a_client_that_leaves_ends_the_loop() {
    let flags = ["--mcp", &awkward(""), "--keep-alive", "0.02", "--tool-timeout", "2"];
    let calls = Reply::Say(Say::text("Wait.").and_call("hang", "{}").and_call("crash", "{}"));
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &flags, [calls]);
    let mut client = Socket::asking(&proxy, &ask().via(Api::Anthropic, true));
    client.read_until("text_delta");
    proxy.log_with("hanging");
    for _ in 0..5 {
        client.read_until("event: ping");
    }
    drop(client);
    let log = proxy.log_with("stuck in a call");
    assert!(!log.contains("tool call") && upstream.generations().len() == 1, "{log}");
}

#[test]
fn an_attached_tool_never_runs_with_a_bent_value() {
    let calculator = Calculator::new();
    let turn = [Reply::call("add", r#"{"a": "5,000", "b": 11}"#), Reply::envelope(&[("add", r#"{"a": 5, "b": 11}"#)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &calculator.flags(&[]), ways().flat_map(|_| turn.clone()));
    for (api, stream) in ways() {
        let answer = Ask::new("What is 5,000 plus 11?").via(api, stream).send(&proxy);
        assert!(answer.error.as_ref().unwrap_or(&answer.text).contains("cannot take \"5,000\""), "{answer:?}");
    }
    assert_eq!(calculator.saw(), json!([]));
}
