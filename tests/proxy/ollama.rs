//! Ollama 0.30 and later, scripted after the source of v0.33.0-rc2. No real server of these versions runs here.
//!
//! What is marked "after 0.33" follows Ollama's pull requests and users' reports.

use serde_json::{Value, json};

use crate::rig::{
    Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, eventually, one_add, tool,
};

const READ: &str = "0.33.0-rc2";

/// The answer of `/api/show` for a model with no built-in parser.
fn plain() -> Value {
    let info = json!({"general.architecture": "x", "x.context_length": 262_144});
    json!({"capabilities": ["completion", "tools"], "details": {"format": "gguf"}, "model_info": info})
}

fn with(mut show: Value, key: &str, value: impl Into<Value>) -> Value {
    show[key] = value.into();
    show
}

fn thinker(parser: &str) -> Value {
    let show = with(plain(), "capabilities", json!(["completion", "tools", "thinking"]));
    with(show, "modelfile", format!("FROM x\nRENDERER {parser}\nPARSER {parser}\n"))
}

fn ollama(version: &str, show: Value, replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let upstream = Upstream::start(Backend::Ollama, replies);
    upstream.serve("/api/version", json!({"version": version}));
    upstream.serve("/api/show", show);
    (Proxy::start(&upstream.url(), &[]), upstream)
}

/// Each generation's value at `pointer`.
fn sent(upstream: &Upstream, pointer: &str) -> Value {
    upstream.generations().iter().map(|request| request.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// Ollama's `error` string is the whole body of llama-server's error.
fn passed_on(error: &Value) -> Reply {
    Reply::Error(400, json!({"error": error}).to_string())
}

fn overflow(prompt: u64, context: u64) -> Reply {
    let message = format!("request ({prompt} tokens) exceeds the available context size ({context} tokens)");
    let kind = "exceed_context_size_error";
    passed_on(&json!({"code": 400, "message": message, "type": kind, "n_prompt_tokens": prompt, "n_ctx": context}))
}

/// A stream that ends in an error line.
fn broken_stream(message: &Value, error: &str) -> Reply {
    let lines = [json!({"message": message, "done": false}), json!({"error": error})];
    Reply::Raw("application/x-ndjson", format!("{}\n{}\n", lines[0], lines[1]))
}

fn words(count: usize) -> Ask {
    Ask::new(&"word ".repeat(count))
}

fn forced_add() -> Ask {
    ask_add().with("tool_choice", "required")
}

#[test]
fn a_long_prompt_leaves_the_context_to_the_server() {
    for version in ["0.24.0", READ] {
        let (proxy, upstream) = ollama(version, plain(), [Reply::text("Hi")]);
        // Another client has loaded the model with less than the server's own size.
        upstream.serve("/api/ps", json!({"models": [{"name": "m:latest", "context_length": 8192}]}));
        for count in [4500, 100_000] {
            assert_eq!(words(count).send(&proxy).text, "Hi");
        }
        assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null, null]));
    }
}

#[test]
fn a_refused_prompt_is_sized_in_one_step_from_the_servers_count() {
    let (proxy, upstream) = ollama(READ, plain(), [overflow(20_000, 4096), Reply::text("Hi")]);
    for _ in 0..2 {
        assert_eq!(words(100).send(&proxy).text, "Hi");
    }
    assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null, 32_768, 32_768]));
}

#[test]
fn a_prompt_that_fits_no_size_leaves_the_context_as_it_was() {
    let (proxy, upstream) = ollama(READ, plain(), [overflow(140_000, 131_072), Reply::text("Hi")]);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.status, &answer.field("error")["code"]), (400, &json!("context_length_exceeded")));
    assert!(answer.error.unwrap().starts_with("request (140000 tokens)"));
    ask_add().send(&proxy);
    assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null, null]));

    // The error of 0.24 has no counts, so the largest size allowed is tried.
    let refusal = Reply::Error(400, "the input length exceeds the context length".into());
    let (proxy, upstream) = ollama("0.24.0", plain(), [refusal.clone(), refusal, Reply::text("Hi")]);
    assert_eq!([words(140_000), words(1)].map(|ask| ask.send(&proxy).status), [400, 200]);
    assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null, 65_536, null]));
}

#[test]
fn a_prompt_that_nearly_fills_the_size_that_the_server_chose_gets_room_for_its_reply() {
    let (proxy, upstream) = ollama(READ, plain(), [Reply::text("Hi")]);
    words(1).send(&proxy);
    upstream.serve("/api/ps", json!({"models": [{"name": "m:latest", "context_length": 4096}]}));
    eventually("the context is raised", || {
        words(2200).send(&proxy);
        upstream.generations().pop().unwrap()["options"]["num_ctx"] == 8192
    });
}

#[test]
fn the_overflow_of_a_model_that_cannot_shift_its_context_raises_the_context() {
    let message = "the prompt is longer than the context length currently available to the model; shorten the prompt";
    let (proxy, upstream) = ollama(READ, plain(), [Reply::Error(400, message.into()), Reply::text("Hi")]);
    assert_eq!(ask_add().with("truncate", true).send(&proxy).text, "Hi");
    assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null, 8192]));
}

#[test]
fn cloud_and_mlx_models_get_no_context_size() {
    let refusal = "input length (9000 tokens) exceeds the model's maximum context length (8192 tokens)";
    for (key, value) in [("remote_host", json!("cloud.example")), ("details", json!({"format": "safetensors"}))] {
        let show = with(with(plain(), key, value), "parameters", "num_ctx 4096");
        let (proxy, upstream) = ollama(READ, show, [Reply::Error(400, refusal.into())]);
        assert_eq!(words(6000).send(&proxy).field("error")["code"], "context_length_exceeded");
        assert_eq!(sent(&upstream, "/options/num_ctx"), json!([null]));
    }
}

fn think_of_a_retry(version: &str, parser: &str, ask: &Ask) -> Value {
    let replies = [Reply::call("add", BAD_ADD), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, upstream) = ollama(version, thinker(parser), replies);
    assert_eq!(ask.send(&proxy).called(), one_add());
    let mut retry = upstream.generations().remove(1);
    assert!(retry["format"].is_object());
    retry["think"].take()
}

#[test]
fn a_retry_switches_thinking_off_where_that_makes_the_format_hold() {
    for (version, think) in [("0.24.0", None), ("0.31.1", None), ("0.31.2", Some(false)), (READ, Some(false))] {
        assert_eq!(think_of_a_retry(version, "qwen3.5", &ask_add()), json!(think), "{version}");
    }
}

#[test]
fn gpt_oss_keeps_thinking_under_a_format() {
    assert_eq!(think_of_a_retry(READ, "harmony", &ask_add()), Value::Null);
    assert_eq!(think_of_a_retry(READ, "harmony", &ask_add().with("reasoning_effort", "high")), "high");
    assert_eq!(think_of_a_retry(READ, "harmony", &ask_add().with("reasoning_effort", "none")), "low");
}

#[test]
fn a_constrained_reply_that_the_parser_takes_for_a_thought_is_read() {
    let reasoning = format!(r#"{{"tool_calls": [{{"name": "add", "arguments": {GOOD_ADD}}}]}}"#);
    for stream in [false, true] {
        let thought = Reply::Say(Say { reasoning: reasoning.clone(), ..Say::text("") });
        let (proxy, _) = ollama(READ, thinker("qwen3-vl-thinking"), [Reply::call("add", BAD_ADD), thought]);
        let answer = ask_add().streamed(stream).send(&proxy);
        assert_eq!((answer.called(), answer.reasoning.as_str()), (one_add(), ""));
    }
}

#[test]
fn a_jinja_template_that_thinks_without_think_tags_is_only_ever_switched_off() {
    let show = with(plain(), "template", "{% if enable_thinking %}[THINK][/THINK]{% endif %}");
    let (proxy, upstream) = ollama(READ, show, [Reply::text("Well,"), Reply::envelope(&[("add", GOOD_ADD)])]);
    assert_eq!(forced_add().with("reasoning_effort", "high").send(&proxy).called(), one_add());
    assert_eq!(sent(&upstream, "/think"), json!([null, false]));
}

#[test]
fn the_name_comes_before_the_arguments_where_the_format_is_sorted() {
    for (version, key) in [("0.24.0", "arguments"), (READ, "parameters")] {
        let call = Reply::text(&format!(r#"{{"tool_calls": [{{"name": "add", "{key}": {GOOD_ADD}}}]}}"#));
        let (proxy, upstream) = ollama(version, plain(), [Reply::call("add", BAD_ADD), call]);
        assert_eq!(ask_add().send(&proxy).called(), one_add());
        let retry = upstream.generations().remove(1);
        let keys = retry["format"].to_string();
        assert!(keys.contains(&format!(r#""required":["name","{key}"]"#)), "{keys}");
        let feedback = retry["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        assert!(feedback.contains(&format!(r#"{{"name": ..., "{key}": "#)), "{feedback}");
    }
}

#[test]
fn each_parsers_error_is_retried() {
    let errors = [
        "tool 'plus' not found",
        "json: cannot unmarshal array into Go value of type api.ToolCallFunctionArguments",
        r#"incomplete GLM tool call: required argument "a" is missing for tool "add""#,
        "mismatched arg_key and arg_value counts: 2 keys, 1 values",
        "EOF",
        "expected element type <function> but have <parameter>",
        r#"undeclared Glimmer function "plus""#,
        "parse Glimmer call to add: malformed ATEM parameter",
        "empty Laguna tool call name",
    ];
    let call = || Reply::envelope(&[("add", GOOD_ADD)]);
    let thought = json!({"thinking": "Hm."});
    let replies = |error: &&str| [Reply::Error(500, (*error).into()), call(), broken_stream(&thought, error), call()];
    let (proxy, _) = ollama(READ, thinker("x"), errors.iter().flat_map(replies));
    for (error, stream) in errors.into_iter().flat_map(|error| [(error, false), (error, true)]) {
        assert_eq!(ask_add().streamed(stream).send(&proxy).called(), one_add(), "{error}");
    }
}

#[test]
fn a_crash_of_the_runner_is_no_parsers_error() {
    let crash = "an error was encountered while running the model: unexpected EOF";
    let (proxy, upstream) = ollama(READ, plain(), [Reply::Error(500, crash.into())]);
    assert_eq!((forced_add().send(&proxy).status, upstream.generations().len()), (500, 1));
}

/// After 0.33.
#[test]
fn a_run_of_equal_tokens_is_retried_or_ends_the_text_that_was_sent() {
    let error = "prediction aborted, token repeat limit reached";
    let call = Reply::envelope(&[("add", GOOD_ADD)]);
    let replies = [Reply::Error(500, error.into()), call, broken_stream(&json!({"content": "aaa"}), error)];
    let (proxy, _) = ollama("0.34.1", plain(), replies);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    let answer = ask_add().streamed(true).send(&proxy);
    assert_eq!((answer.text.as_str(), answer.finish.as_str(), answer.error), ("aaa", "length", None));
}

#[test]
fn a_call_that_the_token_limit_cut_off_is_generated_once() {
    let error = r#"llama-server returned invalid tool call arguments for "add": unexpected end of JSON input"#;
    for (reply, stream) in [(Reply::Error(500, error.into()), false), (broken_stream(&json!({}), error), true)] {
        let (proxy, upstream) = ollama(READ, plain(), [reply]);
        let answer = ask_add().streamed(stream).send(&proxy);
        assert_eq!((answer.finish.as_str(), answer.calls.len(), upstream.generations().len()), ("length", 0, 1));
    }
}

#[test]
fn a_refused_format_is_dropped() {
    let error = json!({"code": 400, "message": "Failed to initialize samplers: failed to parse grammar"});
    let refusals = [
        (passed_on(&error), false),
        // Under a thinking model, the refusal comes when the thought has ended.
        (broken_stream(&json!({"thinking": "Hm."}), &json!({"error": error}).to_string()), true),
        // An MLX build without its grammar library, after 0.33.
        (Reply::Error(501, "structured output is unavailable".into()), false),
    ];
    for (refusal, stream) in refusals {
        let replies = [Reply::call("add", BAD_ADD), refusal, Reply::call("add", GOOD_ADD)];
        let (proxy, upstream) = ollama(READ, thinker("harmony"), replies);
        assert_eq!(ask_add().streamed(stream).send(&proxy).called(), one_add());
        let has_format: Vec<bool> =
            upstream.generations().iter().map(|request| request["format"].is_object()).collect();
        assert_eq!(has_format, [false, true, false]);
    }
}

#[test]
fn an_error_of_llama_server_reaches_the_client_in_words() {
    let (proxy, _) = ollama(READ, plain(), [passed_on(&json!({"code": 400, "message": "Invalid image"}))]);
    for api in Api::ALL {
        let answer = ask_add().via(api, false).send(&proxy);
        assert_eq!((answer.status, answer.error.as_deref()), (400, Some("Invalid image")), "{api:?}");
    }
}

fn parameters_sent(version: &str, show: Value, parameters: &Value) -> Value {
    let (proxy, upstream) = ollama(version, show, [Reply::text("Hi")]);
    Ask::new("Hi").tool(tool("set", "Sets it.", parameters)).send(&proxy);
    sent(&upstream, "/tools/0/function/parameters")[0].take()
}

#[test]
fn a_tool_always_has_properties() {
    let bare = json!({"type": "object"});
    assert_eq!(parameters_sent(READ, plain(), &bare)["properties"], json!({}));
    assert_eq!(parameters_sent("0.24.0", plain(), &bare), bare);
}

#[test]
fn the_choices_that_a_renderer_hides_are_restated() {
    let parameters = json!({"type": "object", "properties": {
        "mode": {"type": "string", "enum": ["r", "w"]},
        "level": {"type": "integer", "enum": [1, 2]},
        "unit": {"anyOf": [{"type": "string", "enum": ["c"]}, {"type": "null"}]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }});
    let described = |version: &str, parser: &str| -> Value {
        let copy = parameters_sent(version, thinker(parser), &parameters);
        ["mode", "level", "unit", "note"].iter().map(|key| copy["properties"][key]["description"].clone()).collect()
    };
    let (level, unit) = ("One of [1,2].", r#"One of ["c",null]."#);
    assert_eq!(described(READ, "gemma4"), json!([null, level, unit, null]));
    assert_eq!(described(READ, "harmony"), json!([r#"One of ["r","w"]."#, level, unit, null]));
    assert_eq!(described(READ, "qwen3.5"), json!([null, null, null, null]));
}

#[test]
fn the_highest_efforts_keep_their_level() {
    let (proxy, upstream) = ollama(READ, thinker("qwen3.5"), [Reply::text("Hi")]);
    for effort in ["xhigh", "max"] {
        Ask::new("Hi").with("reasoning_effort", effort).send(&proxy);
    }
    assert_eq!(sent(&upstream, "/think"), json!(["max", "max"]));
}

/// After 0.33.
#[test]
fn cached_prompt_tokens_are_reported_in_each_protocol() {
    let reply =
        json!({"message": {"content": "Hi"}, "done": true, "prompt_eval_count": 10, "prompt_eval_cached_count": 8});
    let (proxy, _) = ollama("0.34.1", plain(), [Reply::Raw("application/json", reply.to_string())]);
    let pointers = [
        "/usage/prompt_tokens_details/cached_tokens",
        "/prompt_eval_cached_count",
        "/usage/cache_read_input_tokens",
        "/usage/input_tokens_details/cached_tokens",
    ];
    for (api, pointer) in Api::ALL.into_iter().zip(pointers) {
        assert_eq!(ask_add().via(api, false).send(&proxy).frames[0].pointer(pointer), Some(&json!(8)), "{api:?}");
    }
}

/// After 0.33.
#[test]
fn a_refused_typical_p_is_left_out() {
    let replies = [Reply::Error(400, "typical_p is no longer supported".into()), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, upstream) = ollama("0.34.1", plain(), replies);
    assert_eq!(forced_add().with("typical_p", 0.5).send(&proxy).called(), one_add());
    assert_eq!(sent(&upstream, "/options/typical_p"), json!([0.5, null]));
    assert!(upstream.generations()[1]["format"].is_object());
}
