//! Model names that the server does not have: `--alias`, and the error that lists the real ones.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, Backend, GOOD_ADD, Proxy, Reply, Upstream, ask_add, http, one_add, scripted};

pub(crate) fn list(upstream: &Upstream, owner: &str, models: &[&str]) {
    let entries: Vec<Value> = models.iter().map(|name| json!({"id": name, "owned_by": owner})).collect();
    upstream.serve("/v1/models", json!({"object": "list", "data": entries}));
}

fn ollama_with(models: &[&str], flags: &[&str], reply: Reply) -> (Proxy, Upstream) {
    let upstream = Upstream::start(Backend::Ollama, [reply]);
    list(&upstream, "library", models);
    (Proxy::start(&upstream.url(), flags), upstream)
}

fn last_model(upstream: &Upstream) -> Value {
    upstream.generations().pop().unwrap()["model"].take()
}

#[test]
fn an_alias_reaches_its_model_on_every_protocol() {
    for backend in [Backend::LlamaCpp, Backend::Ollama] {
        let (proxy, upstream) = scripted(backend, &["--alias", "claude-*=m"], [Reply::call("add", GOOD_ADD)]);
        for api in Api::ALL {
            let answer = ask_add().via(api, true).with("model", "claude-haiku-5-5").send(&proxy);
            assert_eq!((answer.called(), last_model(&upstream)), (one_add(), json!("m")), "{api:?}");
            // A chat without tools may be relayed.
            Ask::new("Hi").via(api, false).with("model", "claude-opus").send(&proxy);
            assert_eq!(last_model(&upstream), "m", "{api:?}");
        }
        let mut shown = http(&format!("{}/api/show", proxy.url), &[], Some(&json!({"name": "claude-opus"})));
        assert!(shown.body_mut().read_to_string().unwrap().contains("tools"));
        let count = ask_add().via(Api::Anthropic, false).with("model", "claude-opus").body();
        assert_eq!(http(&format!("{}/v1/messages/count_tokens", proxy.url), &[], Some(&count)).status(), 200);
        let keeps_alias = |body: &Value| body["model"].as_str().is_some_and(|name| name.starts_with("claude"));
        assert!(!upstream.seen_with_probes().iter().any(|seen| keeps_alias(&seen.body)), "{backend:?}");
    }
}

#[test]
fn the_first_alias_counts_and_only_an_exact_one_takes_a_listed_model() {
    let flags = ["--alias", "gpt-*-mini = small,gpt-*=big", "--alias", "*=small", "--alias", "old=big"];
    let models = ["big:latest", "small:latest", "old:latest", "gpt-oss:20b"];
    let (proxy, upstream) = ollama_with(&models, &flags, Reply::text("Hello"));
    for (asked, used) in [
        ("gpt-5-mini", "small"),
        ("gpt-5", "big"),
        ("vendor/anything", "small"),
        ("gpt-oss:20b", "gpt-oss:20b"),
        ("Big", "Big"),
        ("old", "big"),
    ] {
        Ask::new("Hi").with("model", asked).send(&proxy);
        assert_eq!(last_model(&upstream), used, "{asked}");
    }
}

#[test]
fn the_table_of_the_real_model_applies() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "alias = ['claude-*=m']\n[model.m]\ntool-mode = 'prompt'").unwrap();
    let (proxy, upstream) = ollama_with(&["m"], &["--config", config.path().to_str().unwrap()], Reply::text("42"));
    ask_add().with("model", "claude-opus").send(&proxy);
    let draft = &upstream.generations()[0];
    assert_eq!((&draft["model"], draft.get("tools")), (&json!("m"), None));
}

#[test]
fn a_bad_alias_stops_the_start() {
    for (alias, said) in [("qwen3", "expected PATTERN=MODEL"), ("a=", "expected PATTERN=MODEL"), ("a[=m", "unclosed")] {
        let log = Proxy::refusal(&["--upstream", "127.0.0.1:1", "--alias", alias]);
        assert!(log.contains(said), "{log}");
    }
}

#[test]
fn the_refusal_of_an_unknown_model_lists_the_real_ones() {
    // The 400 is that of llama.cpp's router.
    for status in [404, 400] {
        let refusal = Reply::Error(status, "model 'opus' not found".to_owned());
        let (proxy, _upstream) = ollama_with(&["qwen3:latest", "granite:4"], &[], refusal);
        for (api, ask) in Api::ALL.into_iter().flat_map(|api| [(api, ask_add()), (api, Ask::new("Hi"))]) {
            let answer = ask.via(api, true).with("model", "opus").send(&proxy);
            let message = answer.error.unwrap();
            assert_eq!(answer.status, status);
            assert!(
                ["model 'opus' not found", "qwen3:latest, granite:4"].iter().all(|it| message.contains(it)),
                "{message}"
            );
        }
        let listed = Ask::new("Hi").with("model", "qwen3").send(&proxy);
        assert!(!listed.error.unwrap().contains("The server has"));
    }
    let (proxy, _upstream) = ollama_with(&["qwen3:latest"], &[], Reply::Error(400, "bad temperature".to_owned()));
    assert!(!Ask::new("Hi").send(&proxy).error.unwrap().contains("The server has"));
}
