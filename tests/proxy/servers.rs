//! Servers with ways of their own. Each mock answers as the version that its adapter names.

use serde_json::{Value, json};

use crate::rig::{
    Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, clock, file_tool, http, one_add, tool,
};

const STRICT_SERVERS: [&str; 2] = ["vllm", "sglang"];
const HERMES: &str = "<tool_call> arguments";

fn listing(owner: &str) -> Value {
    json!({"object": "list", "data": [{"id": "m", "object": "model", "owned_by": owner}]})
}

fn owned_by(owner: &str, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let upstream = Upstream::start(Backend::Generic, replies);
    upstream.serve("/v1/models", listing(owner));
    (Proxy::start(&upstream.url(), flags), upstream)
}

fn llama(props: Value, replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let upstream = Upstream::start(Backend::LlamaCpp, replies);
    upstream.serve("/props", props);
    (Proxy::start(&upstream.url(), &[]), upstream)
}

fn named(name: &str) -> Value {
    json!({"type": "function", "function": {"name": name}})
}

fn pay(request: &str) -> Ask {
    let properties = json!({"amount": {"type": "integer", "maximum": 1000}, "via": {"enum": ["card", "bank"]}});
    Ask::new(request).tool(tool("pay", "Pays.", &json!({"type": "object", "properties": properties})))
}

fn first_schema(request: &Value) -> &Value {
    &request["tools"][0]["function"]["parameters"]
}

fn count(proxy: &Proxy) -> Value {
    let question = ask_add().via(Api::Anthropic, false).body();
    let mut response = http(&format!("{}/v1/messages/count_tokens", proxy.url), &[], Some(&question));
    serde_json::from_str::<Value>(&response.body_mut().read_to_string().unwrap()).unwrap()["input_tokens"].take()
}

#[test]
fn a_forced_call_is_held_by_the_servers_own_grammar_and_its_limits_are_words() {
    for (owner, choice) in STRICT_SERVERS.into_iter().flat_map(|it| [(it, json!("required")), (it, named("pay"))]) {
        let call = r#"{"amount": 5}"#;
        let (proxy, upstream) =
            owned_by(owner, &[], [Reply::Say(Say::text("").and_call("pay", call).and_call("pay", call))]);
        let answer = pay("Pay 5.").tool(clock()).with("tool_choice", choice.clone()).send(&proxy);
        assert_eq!(answer.called(), json!([["pay", {"amount": 5}]]));

        let [request] = &upstream.generations()[..] else { panic!("one generation is enough") };
        assert_eq!((&request["tool_choice"], &request["response_format"]), (&choice, &Value::Null));
        assert_eq!(request["tools"][0]["function"]["strict"], true);
        assert_eq!(request["tools"][1]["function"]["name"], "clock");
        let schema = first_schema(request);
        let (amount, via) = (&schema["properties"]["amount"], &schema["properties"]["via"]);
        assert!(amount["type"] == "number" && amount["maximum"].is_null() && via["enum"].is_null(), "{schema}");
        assert!(amount["description"].to_string().contains("1000") && via["description"].to_string().contains("bank"));
        assert_eq!(schema["additionalProperties"], true);
    }
}

#[test]
fn a_retry_of_the_models_own_value_is_held_to_the_whole_schema_and_may_be_text() {
    for owner in STRICT_SERVERS {
        let apology = Reply::Say(Say::text("Sorry.").and_call("pay", r#"{"amount": 70}"#));
        let (proxy, upstream) = owned_by(owner, &[], [Reply::call("pay", r#"{"amount": 7000}"#), apology]);
        let answer = pay("Leave a tip.").streamed(true).send(&proxy);
        assert_eq!((answer.called(), &*answer.text), (json!([["pay", {"amount": 70}]]), ""));

        let [draft, retry] = &upstream.generations()[..] else { panic!("one retry is enough") };
        assert!(draft["tools"][0]["function"]["strict"].is_null());
        assert!(retry["tool_choice"] == "auto" && retry["tools"][0]["function"]["strict"] == true);
        assert_eq!(first_schema(retry)["properties"]["amount"]["maximum"], 1000);
        assert!(retry["response_format"].is_null() && !retry["messages"].to_string().contains("tool_calls"));
    }
}

#[test]
fn a_retry_leaves_the_users_value_free() {
    let replies = [Reply::call("pay", r#"{"amount": 5000}"#), Reply::text("That is too much.")];
    let (proxy, upstream) = owned_by("vllm", &[], replies);
    let answer = pay("Pay 5000.").send(&proxy);
    assert!(answer.calls.is_empty() && answer.error.unwrap().contains("5000"));
    let retry = &upstream.generations()[1];
    assert!(retry["tool_choice"] == "auto" && first_schema(retry)["properties"]["amount"]["maximum"].is_null());
    assert_eq!(first_schema(retry)["additionalProperties"], false);
}

#[test]
fn a_strict_tool_leaves_out_an_argument_that_is_carried_over() {
    let content = "x".repeat(600);
    let replies =
        [Reply::call("write", &json!({"content": content}).to_string()), Reply::call("write", r#"{"path": "a"}"#)];
    let (proxy, upstream) = owned_by("vllm", &[], replies);
    let answer = Ask::new("Write a.").tool(file_tool("write")).send(&proxy);
    assert_eq!(answer.called(), json!([["write", {"path": "a", "content": content}]]));
    let retry = &upstream.generations()[1];
    assert!(first_schema(retry)["properties"]["content"].is_null() && retry["parallel_tool_calls"] == false);
}

#[test]
fn the_envelope_follows_strict_tools_that_fail_and_the_tools_stay_in_the_prompt() {
    for failure in [Reply::text("It is 42."), Reply::Error(400, "Invalid structural tag specification.".into())] {
        let (proxy, upstream) = owned_by("sglang", &[], [failure, Reply::envelope(&[("add", GOOD_ADD)])]);
        assert_eq!(ask_add().with("tool_choice", "required").send(&proxy).called(), one_add());
        let second = &upstream.generations()[1];
        assert!(second["response_format"].is_object() && second["tools"].is_array() && second["tool_choice"].is_null());
    }
}

#[test]
fn sglang_keeps_the_tools_in_a_count_and_in_a_retry_of_structured_output() {
    let replies = [Reply::text("Forty-two."), Reply::text(r#"{"sum": 42}"#)];
    let (proxy, upstream) = owned_by("sglang", &["--backend", "openai"], replies);
    upstream.serve("/tokenize", json!({"tokens": [1, 2, 3]}));
    let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
    let format = json!({"type": "json_schema", "json_schema": {"name": "sum", "schema": schema}});
    assert_eq!(ask_add().with("response_format", format).send(&proxy).text, r#"{"sum": 42}"#);
    assert_eq!(count(&proxy), 3);
    let bodies: Vec<Value> = upstream.seen().into_iter().map(|seen| seen.body).filter(Value::is_object).collect();
    assert_eq!(bodies.len(), 3);
    assert!(bodies.iter().all(|body| body["tools"].is_array() && body["tool_choice"].is_null()));
}

#[test]
fn a_vllm_with_no_call_parser_gets_prompted_tools() {
    let refusal = Reply::Error(400, r#"tool_choice="required" requires --tool-call-parser to be set"#.into());
    let (proxy, upstream) = owned_by("vllm", &[], [refusal, Reply::envelope(&[("add", GOOD_ADD)])]);
    assert_eq!(ask_add().with("tool_choice", "required").send(&proxy).called(), one_add());
    let second = &upstream.generations()[1];
    assert!(second["tools"].is_null() && second["response_format"].is_object());
}

#[test]
fn lm_studio_is_offered_only_the_named_tool() {
    let (proxy, upstream) = owned_by("organization_owner", &[], [Reply::call("clock", "{}")]);
    let answer = ask_add().tool(clock()).with("tool_choice", named("clock")).send(&proxy);
    assert_eq!(answer.called(), json!([["clock", {}]]));
    let request = &upstream.generations()[0];
    assert!(request["tool_choice"] == "required" && request["tools"][1].is_null());
    assert_eq!(request["tools"][0]["function"]["name"], "clock");
}

#[test]
fn mlx_lm_is_asked_again_in_the_models_own_syntax_for_a_call_that_it_dropped() {
    let dropped = json!({"choices": [{"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant"}}]});
    let replies = [Reply::Raw("application/json", dropped.to_string()), Reply::call("add", GOOD_ADD)];
    let upstream = Upstream::start(Backend::Generic, replies);
    upstream.serve("/v1/models", json!({"object": "list", "data": [{"id": "m", "object": "model", "created": 1}]}));
    upstream.send_headers("server: BaseHTTP/0.6 Python/3.12.9\r\naccess-control-allow-methods: *\r\n");
    let proxy = Proxy::start(&upstream.url(), &[]);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    ask_add().with("max_tokens", 99).send(&proxy);
    Ask::new("Hi").send(&proxy);

    let requests = upstream.generations();
    assert!(requests[1]["response_format"].is_null() && !requests[1]["messages"].to_string().contains("tool_calls"));
    let limits: Vec<_> = requests.iter().map(|request| request["max_tokens"].as_u64()).collect();
    assert_eq!(limits, [Some(32_768), Some(32_768), Some(99), None]);
}

#[test]
fn llama_swap_is_asked_about_each_model_and_only_on_demand() {
    let tagged = Reply::text(&format!("<tool_call>\n{{\"name\": \"add\", \"arguments\": {GOOD_ADD}}}\n</tool_call>"));
    for flags in [&[][..], &["--backend", "llama.cpp"]] {
        let (proxy, upstream) = owned_by("llama-swap", flags, [tagged.clone(), Reply::call("add", GOOD_ADD)]);
        upstream.serve("/props?model=m", json!({"chat_template": HERMES}));
        upstream.serve("/upstream/m/v1/chat/completions/input_tokens", json!({"input_tokens": 77}));
        upstream.serve("/upstream/org%2Fbig/v1/models", listing("vllm"));
        proxy.log_with("llama-swap at");
        assert!(upstream.seen_with_probes().iter().all(|seen| seen.path == "/v1/models"));

        for model in ["m", "org/big"] {
            let ask = ask_add().with("model", model).with("tool_choice", "required");
            assert_eq!(ask.send(&proxy).called(), one_add());
        }
        let requests = upstream.generations();
        assert!(requests[0]["grammar"].as_str().unwrap().contains("<tool_call>"));
        assert!(requests[1]["grammar"].is_null() && requests[1]["tool_choice"] == "required");
        assert_eq!(count(&proxy), 77);
    }
}

#[test]
fn llama_swaps_loading_notice_is_no_part_of_a_reply() {
    let notice = ["━━━", "━━\n", "llama-swap loading model: m\n", "━━━━━\n"]
        .map(|text| json!({"choices": [{"delta": {"reasoning_content": text}}]}));
    let reply = json!({"id": "c1", "choices": [{"delta": {"content": "{}"}, "finish_reason": "stop"}]});
    let events: Vec<_> = notice.iter().chain([&reply]).map(|frame| format!("data: {frame}\n\n")).collect();
    let (proxy, upstream) = owned_by("llama-swap", &[], [Reply::Raw("text/event-stream", events.concat())]);
    upstream.serve("/props?model=m", json!({"chat_template": HERMES}));
    let format = json!({"type": "json_schema", "json_schema": {"name": "any", "schema": {"type": "object"}}});
    let answer = Ask::new("Hi").streamed(true).with("response_format", format).send(&proxy);
    assert_eq!((&*answer.reasoning, &*answer.text, upstream.generations().len()), ("", "{}", 1));
}

#[test]
fn lfm2_has_its_own_tools_until_its_template_would_hide_a_call() {
    let caps = json!({"supports_tools": true, "supports_tool_calls": false});
    for (template, is_native) in [("<|tool_list_start|><|tool_list_end|>", true), ("{{ tools }}", false)] {
        let (proxy, upstream) =
            llama(json!({"chat_template": template, "chat_template_caps": caps}), [Reply::text("Hi")]);
        ask_add().send(&proxy);
        ask_add().after("add", json!({"a": 31, "b": 11}), "42").send(&proxy);
        let sent: Vec<_> = upstream.generations().iter().map(|request| request["tools"].is_array()).collect();
        assert_eq!(sent, [is_native, false]);
    }
}

#[test]
fn logprobs_become_n_probs_only_where_llama_cpp_would_refuse_them() {
    let (proxy, upstream) = llama(json!({"chat_template": "<think></think>"}), [Reply::call("add", GOOD_ADD)]);
    let ask = || ask_add().with("logprobs", true).with("top_logprobs", 3);
    ask().with("tool_choice", "required").send(&proxy);
    ask().send(&proxy);
    let keys = |request: &Value| json!(["stream", "logprobs", "top_logprobs", "n_probs"].map(|key| &request[key]));
    let sent: Vec<_> = upstream.generations().iter().map(keys).collect();
    assert_eq!(sent, [json!([true, null, null, 3]), json!([false, true, 3, null])]);
}

#[test]
fn an_anthropic_client_gets_only_what_follows_its_prefill() {
    let messages = json!([{"role": "user", "content": "Count."}, {"role": "assistant", "content": "1,"}]);
    let ask = |api| ask_add().via(api, false).with("messages", messages.clone());
    let (proxy, _upstream) = llama(json!({}), [Reply::text("1, 2")]);
    assert_eq!((&*ask(Api::Anthropic).send(&proxy).text, &*ask(Api::Chat).send(&proxy).text), (" 2", "1, 2"));
    let (proxy, _upstream) = owned_by("other", &[], [Reply::text("1, 2")]);
    assert_eq!(ask(Api::Anthropic).send(&proxy).text, "1, 2");
}

#[test]
fn an_effort_that_the_template_rejects_becomes_the_nearest_that_it_takes() {
    let caps = json!({"reasoning_effort_rejected": ["minimal", "medium", "xhigh", "max"]});
    let (proxy, upstream) = llama(json!({"chat_template_caps": caps}), [Reply::text("Hi")]);
    Ask::new("Hi").via(Api::Responses, false).with("reasoning", json!({"effort": "medium"})).send(&proxy);
    for effort in ["max", "high", "none"] {
        Ask::new("Hi").with("reasoning_effort", effort).send(&proxy);
    }
    let sent: Vec<_> = upstream.generations().iter().map(|request| request["reasoning_effort"].clone()).collect();
    assert_eq!(sent, ["low", "high", "high", "none"]);
}

#[test]
fn llama_cpp_counts_in_one_call_where_it_can() {
    let (proxy, upstream) = llama(json!({}), []);
    upstream.serve("/apply-template", json!({"prompt": "Hi"}));
    upstream.serve("/tokenize", json!({"tokens": [1, 2]}));
    assert_eq!(count(&proxy), 2);
    upstream.serve("/v1/chat/completions/input_tokens", json!({"input_tokens": 300}));
    assert_eq!(count(&proxy), 300);
}

#[test]
fn an_llguidance_grammar_reaches_only_a_llama_cpp_that_survives_it() {
    for (caps, status, generations) in [(json!({}), 400, 0), (json!({"reasoning_effort_rejected": []}), 200, 1)] {
        let (proxy, upstream) = llama(json!({"chat_template_caps": caps}), [Reply::text("Hi")]);
        let answer = Ask::new("Hi").with("grammar", "%llguidance {}\nstart: \"Hi\"").send(&proxy);
        assert_eq!((answer.status, upstream.generations().len()), (status, generations));
    }
}

#[test]
fn an_admitted_page_may_use_the_model_and_meets_the_servers_own_guard_elsewhere() {
    let (proxy, upstream) = llama(json!({}), [Reply::call("add", GOOD_ADD)]);
    let site_of = |path: &str, headers: &[(&str, &str)], body: Option<&Value>| {
        http(&format!("{}{path}", proxy.url), headers, body);
        upstream.last_seen().headers.remove("sec-fetch-site")
    };
    let (origin, chat) = (("origin", "http://localhost:3000"), ask_add().body());
    let page = [origin, ("sec-fetch-site", "same-site")];
    assert_eq!(site_of("/v1/chat/completions", &page, Some(&chat)), None);
    assert_eq!(site_of("/v1/models", &page, None), None);
    assert!(upstream.seen_with_probes().iter().all(|seen| !seen.headers.contains_key("sec-fetch-site")));

    for path in ["/tools", "/%74ools", "/models/../tools", "/upstream/m/tools", "/cors-proxy", "/models", "/props"] {
        for headers in [&page[..], &[origin], &[origin, ("sec-fetch-site", "none")]] {
            assert_eq!(site_of(path, headers, Some(&json!({}))).as_deref(), Some("cross-site"), "{path}");
        }
    }
    // A request with no `Origin` was never admitted as a page, and our own pages are the server's own.
    assert_eq!(site_of("/v1/models", &[("sec-fetch-site", "cross-site")], None).as_deref(), Some("cross-site"));
    let own = [("origin", &*proxy.url), ("sec-fetch-site", "same-origin")];
    assert_eq!(site_of("/tools", &own, Some(&json!({}))).as_deref(), Some("same-origin"));
    assert_eq!(site_of("/tools", &[], None), None);
}

#[test]
fn only_an_unchecked_stream_can_be_replayed() {
    let (proxy, upstream) = llama(json!({}), [Reply::call("add", BAD_ADD)]);
    for ask in [Ask::new("Hi"), ask_add()] {
        ask.streamed(true).send_with(&proxy, &[("X-Conversation-Id", "c1")]);
    }
    let generations = upstream.seen().into_iter().filter(|seen| seen.body.is_object());
    let resumable: Vec<_> = generations.map(|seen| seen.headers.contains_key("x-conversation-id")).collect();
    assert!(resumable.len() > 2 && resumable[0] && !resumable[1..].contains(&true), "{resumable:?}");
}
