//! The routes around chat: what editors ask about models, token counts, and plain completion on Ollama.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, Backend, Proxy, Reply, ask_add, http, scripted};

fn fetch(proxy: &Proxy, path: &str, body: Option<&Value>) -> (u16, Value) {
    let mut response = http(&format!("{}{path}", proxy.url), &[], body);
    (response.status().as_u16(), serde_json::from_reader(response.body_mut().as_reader()).unwrap())
}

#[test]
fn ollamas_discovery_routes_are_answered_for_other_servers() {
    for backend in [Backend::LlamaCpp, Backend::Generic] {
        let (proxy, upstream) = scripted(backend, &[], []);
        upstream.become_(backend, "plain");
        assert_eq!(fetch(&proxy, "/api/version", None).1, json!({"version": "0.33.0"}));
        for path in ["/api/tags", "/api/ps"] {
            assert_eq!(fetch(&proxy, path, None).1["models"][0]["name"], "plain");
        }
        let show = fetch(&proxy, "/api/show", Some(&json!({"name": "plain:latest"}))).1;
        assert_eq!(show["capabilities"], json!(["completion", "tools"]));
        let context = &show["model_info"]
            [format!("{}.context_length", show["model_info"]["general.architecture"].as_str().unwrap())];
        assert_eq!(context.as_u64(), (backend == Backend::LlamaCpp).then_some(8192));
        assert_eq!(fetch(&proxy, "/api/show", Some(&json!({"model": "other"}))).0, 404);

        let loaded = Ask::new("").via(Api::Ollama, false).with("messages", json!([])).send(&proxy);
        assert_eq!((loaded.field("done_reason"), upstream.generations().len()), (&json!("load"), 0));
    }
}

#[test]
fn a_model_with_no_tools_is_advertised_with_them_unless_we_may_not_prompt() {
    for (flags, advertised) in [(&[][..], true), (&["--tool-mode", "native"], false)] {
        let (proxy, upstream) = scripted(Backend::Ollama, flags, []);
        upstream.become_(Backend::Ollama, "plain");
        let show = fetch(&proxy, "/api/show", Some(&json!({"model": "plain"}))).1;
        assert_eq!(show["capabilities"].as_array().unwrap().contains(&json!("tools")), advertised);
        assert_eq!(show["model_info"]["llama.context_length"], 32_768);

        let (proxy, upstream) = scripted(Backend::LlamaCpp, flags, []);
        upstream.become_(Backend::LlamaCpp, "plain");
        assert_eq!(fetch(&proxy, "/props", None).1["chat_template_caps"]["supports_tool_calls"], advertised);
    }
}

#[test]
fn without_a_tokenizer_the_count_is_an_estimate_that_follows_the_prompt() {
    let (proxy, upstream) = scripted(Backend::Ollama, &[], []);
    let count = |ask: Ask| {
        fetch(&proxy, "/v1/messages/count_tokens", Some(&ask.via(Api::Anthropic, false).body())).1["input_tokens"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(count(Ask::new(&"four".repeat(100))), 104);
    assert!(count(ask_add()) > count(Ask::new("What is 31 plus 11?")) + 30);
    assert!(upstream.generations().is_empty());
}

#[test]
fn plain_completion_on_ollama_carries_the_context_that_chat_raised() {
    let lines =
        "{\"response\": \"4\", \"done\": false}\n{\"response\": \"2\", \"done\": true, \"done_reason\": \"stop\"}\n";
    let overflow = Reply::Error(400, "the input length exceeds the context length".into());
    let (proxy, upstream) = scripted(
        Backend::Ollama,
        &[],
        [Reply::text("Hi"), overflow, Reply::text("Hi"), Reply::Raw("application/x-ndjson", lines.into())],
    );
    let request = json!({"model": "m", "prompt": "6 * 7 =", "suffix": ";", "max_tokens": 2, "stream": true});
    let complete =
        |path: &str| http(&format!("{}{path}", proxy.url), &[], Some(&request)).body_mut().read_to_string().unwrap();

    complete("/v1/completions");
    Ask::new(&"word ".repeat(6000)).send(&proxy);
    assert_eq!(complete("/api/generate"), lines);
    let events = complete("/v1/completions");

    let sent = upstream.generations();
    assert_eq!((&sent[0], &sent[3]["options"]), (&request, &json!({"num_ctx": 16_384})));
    assert_eq!((&sent[4]["options"], &sent[4]["suffix"]), (&json!({"num_predict": 2, "num_ctx": 16_384}), &json!(";")));
    let choices: Vec<Value> =
        Ask::new("").streamed(true).read(200, &events).frames.iter().map(|frame| frame["choices"][0].clone()).collect();
    let choice = |text: &str, finish: Option<&str>| json!({"text": text, "index": 0, "finish_reason": finish});
    assert_eq!(choices, [choice("4", None), choice("2", Some("stop"))]);
    assert!(events.ends_with("data: [DONE]\n\n"));
}

#[test]
fn the_first_requests_of_coding_agents_are_accepted() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/requests")).unwrap();
    let bodies: Vec<Value> =
        files.map(|file| serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap()).collect();
    for backend in Backend::ALL {
        let (proxy, _upstream) = scripted(backend, &[], [Reply::text("Hi")]);
        for body in &bodies {
            let ask = Ask::new("")
                .via(if body["input"].is_null() { Api::Chat } else { Api::Responses }, body["stream"] == true);
            let mut response = http(&format!("{}{}", proxy.url, ask.path()), &[], Some(body));
            let answer = ask.read(response.status().as_u16(), &response.body_mut().read_to_string().unwrap());
            assert_eq!(
                (answer.text.as_str(), answer.field("tooljig")),
                ("Hi", &Value::Null),
                "{backend:?}: {:?}",
                answer.error
            );
        }
    }
}

#[test]
fn check_has_the_server_count_the_tools_and_tell_its_context() {
    let (_proxy, upstream) = scripted(Backend::LlamaCpp, &[], []);
    let check = || {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tooljig"));
        command.args(["check", "--json", "--upstream", &upstream.url(), "tests/samples/requests/chat-plain.json"]);
        serde_json::from_slice::<Value>(&command.output().unwrap().stdout).unwrap()
    };
    assert_eq!(check()["counted_by"], "estimate");
    upstream.serve("/tokenize", json!({"tokens": [1, 2, 3]}));
    let report = check();
    assert_eq!(
        json!([report["counted_by"], report["context"], report["tools"][0]["tokens"]["as_written"]]),
        json!(["server", 8192, 3])
    );
}
