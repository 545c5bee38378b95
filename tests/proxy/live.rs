//! Against real servers and real models, which `scripts/test` starts and names in `TOOLJIG_LIVE_*`.

mod slow;

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::rig::{Api, Ask, Proxy, Upstream, ask_add, http, tool};

fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run scripts/test"))
}

/// llama.cpp and Ollama, each serving a model that was trained for tools.
pub(crate) fn granite() -> [String; 2] {
    [server("TOOLJIG_LIVE_LLAMA"), server("TOOLJIG_LIVE_OLLAMA")]
}

pub(crate) fn greedy(ask: Ask, model: &str) -> Ask {
    ask.with("model", model).with("temperature", 0).with("max_tokens", 200)
}

fn object(properties: &Value) -> Value {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Each of these, alone, fails a request to one of the servers or switches its grammar off.
fn awkward_tools() -> Vec<Value> {
    let with_item = |item: Value| {
        let mut schema = object(&json!({"item": {"$ref": "#/$defs/Item"}}));
        schema["$defs"] = json!({"Item": item});
        schema
    };
    let schemas = [
        ("by_zip", object(&json!({"zip": {"type": "string", "pattern": "^\\d{5}$"}}))),
        ("by_prefix", object(&json!({"code": {"type": "string", "pattern": "^(AB|CD)", "maxLength": 6}}))),
        ("note", object(&json!({"text": {"type": "string", "maxLength": 70_000}}))),
        ("store", object(&json!({"value": true}))),
        ("count", with_item(object(&json!({"total": {"type": "integer", "minimum": 3, "maximum": 9}})))),
        ("paint", with_item(json!({"type": "string", "enum": ["red", "teal"]}))),
    ];
    schemas.iter().map(|(name, schema)| tool(name, "", schema)).collect()
}

#[test]
#[ignore = "needs real servers"]
fn hello_with_a_named_awkward_tool_gives_a_valid_call_to_it() {
    for url in granite() {
        // The model must make its numbers up, and only this flag lets a retry change a required one.
        let proxy = Proxy::start(&url, &[FORCE]);
        let ask = awkward_tools().into_iter().fold(greedy(Ask::new("Hello"), "granite"), Ask::tool);
        assert_eq!(ask.send(&proxy).status, 200, "the draft request fails on {url}");
        for tool in awkward_tools() {
            let answer = ask
                .clone()
                .with("tool_choice", json!({"type": "function", "function": {"name": tool["name"]}}))
                .send(&proxy);
            let call = &answer.called()[0];
            assert!(
                call[0] == tool["name"] && jsonschema::is_valid(&tool["parameters"], &call[1]),
                "{url}: {answer:?}"
            );
            // A draft's constraint holds only the shape, and the retry's holds the rest.
            let attempts = answer.field("tooljig")["attempts"].as_u64().unwrap_or(1);
            assert!(attempts <= 2, "{url} did not follow the constraint: {:?}", answer.edits());
        }
    }
}

/// The model copies the 25. Ollama's `format` bounds only an `integer`, so with a `number` a forced retry would depend
/// on luck.
fn ask_beyond_the_bound(level_type: &str) -> Ask {
    let level = object(&json!({"level": {"type": level_type, "minimum": 0, "maximum": 10}}));
    greedy(Ask::new("Set the volume to 25."), "granite").tool(tool("set_volume", "Set the speaker's volume.", &level))
}

const FORCE: &str = "--on-conflict=force";

fn assert_retried(answer: &crate::rig::Answer) {
    assert_eq!(answer.edits(), ["regenerated /level", "value_forced /level"], "{answer:?}");
    assert!(answer.called()[0][1]["level"].as_f64().is_some_and(|level| (0.0..=10.0).contains(&level)), "{answer:?}");
}

#[test]
#[ignore = "needs real servers"]
fn llama_cpp_retries_a_bad_draft_from_its_cache() {
    let url = server("TOOLJIG_LIVE_LLAMA");
    let tap = Upstream::tap(&url);
    let answer = ask_beyond_the_bound("number").send(&Proxy::start(&tap.url(), &[FORCE, "--constrain", "retry"]));
    assert_retried(&answer);
    assert_eq!(tap.generations().pop().unwrap()["continue_final_message"], true);

    let post = |path: &str, body: &Value| -> Value {
        serde_json::from_reader(http(&format!("{url}{path}"), &[], Some(body)).body_mut().as_reader()).unwrap()
    };
    let prompt = post("/apply-template", &tap.generations()[0])["prompt"].take();
    let draft_tokens = post("/tokenize", &json!({"content": prompt}))["tokens"].as_array().unwrap().len() as u64;
    assert!(
        answer.field("timings")["cache_n"].as_u64().unwrap() + 1 >= draft_tokens,
        "{draft_tokens} tokens: {answer:?}"
    );
}

#[test]
#[ignore = "needs real servers"]
fn ollama_retries_a_bad_draft_with_the_same_prefix() {
    let url = server("TOOLJIG_LIVE_OLLAMA");
    let tap = Upstream::tap(&url);
    assert_retried(&ask_beyond_the_bound("integer").send(&Proxy::start(&tap.url(), &[FORCE])));

    let requests = tap.generations();
    let prompts: Vec<&str> = requests.iter().filter_map(|request| request["prompt"].as_str()).collect();
    let whole = r#"{"level": {"type": "integer", "minimum": 0, "maximum": 10}}"#;
    assert!(prompts[0].contains(whole) && prompts[1].starts_with(prompts[0]), "{prompts:?}");
}

#[test]
#[ignore = "needs real servers"]
fn ollama_retries_on_its_chat_route_too() {
    let proxy = Proxy::start(&server("TOOLJIG_LIVE_OLLAMA"), &[FORCE, "--no-whole-tools"]);
    assert_retried(&ask_beyond_the_bound("integer").send(&proxy));
}

#[test]
#[ignore = "needs real servers"]
fn the_users_value_is_not_bent() {
    for (url, level_type) in granite().into_iter().flat_map(|url| [(url.clone(), "integer"), (url, "number")]) {
        let answer = ask_beyond_the_bound(level_type).streamed(true).send(&Proxy::start(&url, &[]));
        assert!(answer.calls.is_empty() && answer.text.contains("cannot take 25"), "{url}: {answer:?}");
    }
}

#[test]
#[ignore = "needs real servers"]
fn a_constrained_draft_is_valid_at_once_and_may_still_be_words() {
    let proxy = Proxy::start(&server("TOOLJIG_LIVE_LLAMA"), &["--constrain", "always"]);
    let answer = greedy(ask_add(), "granite").streamed(true).send(&proxy);
    assert_eq!((answer.called(), answer.edits()), (json!([["add", {"a": 31, "b": 11}]]), vec![]));
    let answer = greedy(ask_add(), "granite").after("add", json!({"a": 31, "b": 11}), "42").send(&proxy);
    assert!(answer.text.contains("42"), "{answer:?}");
}

#[test]
#[ignore = "needs real servers"]
fn bench_measures_a_real_model() {
    for url in granite() {
        let bench = Bench::new();
        let flags = ["--model", "granite", "--category", "parallel", "--limit", "2", "--min-right", "50"];
        let (status, printed) = bench.run(&url, &flags);
        assert_eq!((status, &bench.results()["summary"]["cases"]), (0, &json!(2)), "{printed}");

        let (status, printed) = bench.run(&url, &["--model", "granite", "--tasks", "--limit", "1"]);
        let tasks = bench.results()["summary"]["tasks"].take();
        assert!(status == 0 && tasks["count"] == 1 && !printed.contains("Error replies"), "{printed}");
    }
}

#[test]
#[ignore = "needs real servers"]
fn every_protocol_finishes_a_round_trip() {
    for url in granite() {
        let proxy = Proxy::start(&url, &[]);
        for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
            let ask = greedy(ask_add(), "granite").with("options", json!({"temperature": 0})).via(api, stream);
            assert_eq!(ask.send(&proxy).called(), json!([["add", {"a": 31, "b": 11}]]), "{api:?} on {url}");
            let answer = ask.after("add", json!({"a": 31, "b": 11}), "42").send(&proxy);
            assert!(answer.text.contains("42") && answer.tokens.1 > 0, "{api:?} on {url}: {answer:?}");
        }
    }
}

#[test]
#[ignore = "needs real servers"]
fn structured_output_fits_a_schema_that_the_servers_alone_cannot_follow() {
    let schema = object(&json!({"city": {"type": "string"}, "zip": {"type": "string", "pattern": "^\\d{5}$"}}));
    let format = json!({"type": "json_schema", "json_schema": {"name": "place", "schema": schema}});
    for url in granite() {
        let answer = greedy(Ask::new("Name a US city."), "granite")
            .with("response_format", format.clone())
            .send(&Proxy::start(&url, &[]));
        assert!(jsonschema::is_valid(&schema, &serde_json::from_str(&answer.text).unwrap()), "{url}: {answer:?}");
    }
}

#[test]
#[ignore = "needs real servers"]
fn discovery_token_counts_and_plain_completion_work_on_real_servers() {
    let post = |proxy: &Proxy, path: &str, body: Value| -> Value {
        serde_json::from_reader(http(&format!("{}{path}", proxy.url), &[], Some(&body)).body_mut().as_reader()).unwrap()
    };
    let [llama, ollama] =
        [server("TOOLJIG_LIVE_LLAMA_SMOL"), server("TOOLJIG_LIVE_OLLAMA")].map(|url| Proxy::start(&url, &[]));
    for proxy in [&llama, &ollama] {
        assert_eq!(post(proxy, "/api/show", json!({"model": "smol"}))["capabilities"], json!(["completion", "tools"]));
    }
    let ask = greedy(ask_add(), "smol").with("max_tokens", 1);
    let counted = post(&llama, "/v1/messages/count_tokens", ask.clone().via(Api::Anthropic, false).body());
    assert_eq!(counted["input_tokens"], ask.send(&llama).tokens.0);

    // Only a completion that needs a context size is translated. This prompt is short in tokens, but by its bytes it
    // fills the rig's 8,192. The proxy sees that size after a chat, once its last probe has expired.
    assert_eq!(ask.with("model", "granite").send(&ollama).status, 200);
    std::thread::sleep(std::time::Duration::from_secs(4));
    let prompt = format!("{}Say hello.", " ".repeat(24_000));
    let completion = post(&ollama, "/v1/completions", json!({"model": "granite", "prompt": prompt, "max_tokens": 2}));
    assert!(
        completion["choices"][0]["text"].is_string() && completion["usage"]["completion_tokens"].as_u64() > Some(0),
        "{completion}"
    );
    let running = format!("{}/api/ps", server("TOOLJIG_LIVE_OLLAMA"));
    let running: Value = serde_json::from_reader(http(&running, &[], None).body_mut().as_reader()).unwrap();
    let is_raised = |model: &Value| model["name"] == "granite:latest" && model["context_length"] == 16_384;
    assert!(running["models"].as_array().unwrap().iter().any(is_raised), "{running}");
}

#[test]
#[ignore = "needs real servers"]
fn a_model_with_no_tool_support_calls_and_then_answers_in_words() {
    let weather =
        tool("get_weather", "Get the current weather in a city.", &object(&json!({"city": {"type": "string"}})));
    for url in [server("TOOLJIG_LIVE_LLAMA_SMOL"), server("TOOLJIG_LIVE_OLLAMA")] {
        let proxy = Proxy::start(&url, &[]);
        let ask = greedy(Ask::new("Get the current weather in Oslo."), "smol").tool(weather.clone());
        assert_eq!(ask.send(&proxy).called(), json!([["get_weather", {"city": "Oslo"}]]), "{url}");
        let answer =
            ask.after("get_weather", json!({"city": "Oslo"}), "17 degrees and sunny").streamed(true).send(&proxy);
        assert!(answer.text.contains("17") && answer.calls.is_empty(), "{url}: {answer:?}");
    }
}
