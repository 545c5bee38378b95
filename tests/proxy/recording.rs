//! `--record` and `tooljig replay`.

mod bench;
mod files;
mod several;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{
    Answer, Api, Ask, BAD_ADD, Backend, End, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, eventually, scripted, tool,
};

const REPAIRABLE: &str = r#"{"a": "31", "b": 11}"#;

struct Recorded {
    proxy: Proxy,
    upstream: Upstream,
    folder: TempDir,
}

impl Recorded {
    fn start(backend: Backend, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("turns");
        let (proxy, upstream) = scripted(backend, &[&["--record", path.to_str().unwrap()], flags].concat(), replies);
        Self { proxy, upstream, folder }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("turns")
    }

    /// The oldest first.
    fn files(&self) -> Vec<PathBuf> {
        let files = self.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = files.filter(|file| file.extension().is_some_and(|it| it == "json")).collect();
        files.sort();
        files
    }

    /// Makes a turn, and waits for its file.
    fn turn(&self, ask: &Ask) -> (Answer, PathBuf) {
        let before = self.files();
        let answer = ask.send_with(&self.proxy, &[("authorization", "Bearer sesame"), ("x-team", "sesame")]);
        let new = || self.files().into_iter().find(|file| !before.contains(file));
        eventually("the turn is recorded", || new().is_some());
        (answer, new().unwrap())
    }
}

/// Its exit status, and all that it printed.
fn replay(file: &Path, flags: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tooljig"));
    // The user's own settings must have no say.
    let output = command.env("TOOLJIG_NO_REPAIR", "1").arg("replay").arg(file).args(flags).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

#[track_caller]
fn assert_replays(file: &Path) -> String {
    let (status, text) = replay(file, &[]);
    assert!(status == 0 && text.ends_with("This is the recorded reply.\n") && !text.contains("differs"), "{text}");
    text
}

/// A request and a script for each outcome.
fn outcomes() -> [(&'static str, Ask, Vec<Reply>); 6] {
    let amount = json!({"type": "object", "properties": {"amount": {"type": "integer", "maximum": 1000}}});
    let too_much = Ask::new("Send 5000 to Bob.").tool(tool("send", "", &amount));
    let bending = [Reply::call("send", r#"{"amount": 5000}"#), Reply::envelope(&[("send", r#"{"amount": 500}"#)])];
    let (bad, retry) = (Reply::call("add", BAD_ADD), |arguments| Reply::envelope(&[("add", arguments)]));
    [
        ("repaired", ask_add(), vec![Reply::Say(Say::text("Voilà ☃.").and_call("add", REPAIRABLE))]),
        ("regenerated", ask_add(), vec![bad.clone(), retry(GOOD_ADD)]),
        ("conflict", too_much, bending.into()),
        ("failed", ask_add(), vec![bad, retry(BAD_ADD)]),
        ("cut_off", ask_add(), vec![Reply::Say(Say { cut_off: true, ..Say::text("So").and_call("add", GOOD_ADD) })]),
        ("upstream_error", ask_add(), vec![Reply::Error(503, "loading".into())]),
    ]
}

#[test]
fn each_outcome_on_each_server_replays_to_the_reply_that_the_client_got() {
    let mut ways = Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]).cycle();
    for backend in Backend::ALL {
        for ((outcome, ask, replies), (api, stream)) in outcomes().into_iter().zip(ways.by_ref()) {
            let recorded = Recorded::start(backend, &["--upstream-api-key", "sesame"], replies);
            // Characters are split between pieces.
            recorded.upstream.split_into(5);
            let (answer, file) = recorded.turn(&ask.via(api, stream));
            let asked = recorded.upstream.seen().len();
            assert!(!std::fs::read_to_string(&file).unwrap().contains("sesame"));
            assert_replays(&file);

            let replayed: Value = serde_json::from_str(&replay(&file, &["--json"]).1).unwrap();
            let (choice, context) = (&replayed["reply"]["choices"][0], format!("{backend:?} {api:?} {replayed}"));
            assert_eq!(
                (&read(&file)["outcome"], &replayed["outcome"]),
                (&json!(outcome), &json!(outcome)),
                "{context}"
            );
            let calls = choice["calls"].as_array().into_iter().flatten();
            let parsed = |call: &Value| serde_json::from_str::<Value>(call["arguments"].as_str().unwrap()).unwrap();
            assert_eq!(calls.map(|call| json!([call["name"], parsed(call)])).collect::<Value>(), answer.called());
            assert_eq!(choice["text"].as_str().unwrap_or_default(), answer.text, "{context}");
            assert_eq!(replayed["reply"]["error"]["message"].as_str(), answer.error.as_deref(), "{context}");
            assert_eq!(recorded.upstream.seen().len(), asked);
        }
    }
}

#[test]
fn a_server_that_is_known_only_by_its_list_replays_too() {
    for owner in ["vllm", "sglang", "llama-swap", "organization_owner"] {
        let upstream = Upstream::start(Backend::Generic, [Reply::call("add", BAD_ADD), Reply::call("add", GOOD_ADD)]);
        upstream.serve("/v1/models", json!({"object": "list", "data": [{"id": "m", "owned_by": owner}]}));
        let folder = tempfile::tempdir().unwrap();
        let proxy = Proxy::start(&upstream.url(), &["--record", folder.path().join("turns").to_str().unwrap()]);
        let recorded = Recorded { proxy, upstream, folder };
        let file = recorded.turn(&ask_add()).1;
        assert_ne!(read(&file)["server"]["kind"], "generic");
        assert!(assert_replays(&file).contains("Reply (retried)"), "{owner}");
    }
}

#[test]
fn a_broken_connection_a_deadline_and_a_stopped_draft_replay_as_they_were() {
    let broken = Reply::Broken("text/event-stream", ": hello\n\n".into(), End::Cut);
    let stopped = Reply::call("get_nothing_like_it", GOOD_ADD);
    for (replies, flag, said) in [
        (vec![broken], "--turn-timeout=1h", "broke off"),
        (vec![Reply::NoHttp], "--turn-timeout=1h", "cannot reach"),
        (vec![Reply::Silence], "--turn-timeout=2s", "--turn-timeout"),
        (vec![stopped, Reply::envelope(&[("add", GOOD_ADD)])], "--turn-timeout=1h", "unknown tool"),
    ] {
        let recorded = Recorded::start(Backend::Generic, &[flag], replies);
        let text = assert_replays(&recorded.turn(&ask_add().streamed(true)).1);
        assert!(text.contains(said), "{text}");
    }
}

#[test]
fn replay_has_the_recorded_settings_unless_a_flag_says_otherwise() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "api-key = 'sesame'\n[tool.add]\non-failure = 'pass'\n[model.m]\nno-repair = true")
        .unwrap();
    let flags = ["--max-retries", "0", "--config", config.path().to_str().unwrap()];
    let recorded = Recorded::start(Backend::Generic, &flags, [Reply::call("add", REPAIRABLE)]);
    let file = recorded.turn(&ask_add()).1;
    assert!(!std::fs::read_to_string(&file).unwrap().contains("sesame"));
    let text = assert_replays(&file);
    assert!(text.contains("Reply (failed)") && text.contains("(add /a): must be a number"), "{text}");

    let (status, text) = replay(&file, &["--no-repair=false"]);
    let step = r#"(add /a). "31" became 31"#;
    assert!(status == 1 && text.contains(step) && text.contains("This differs from the recorded reply"), "{text}");

    let (status, text) = replay(&file, &["--max-retries", "1"]);
    assert!(status == 2 && text.contains("more than the recording holds; with --upstream"), "{text}");

    let upstream =
        Upstream::start(Backend::Ollama, [Reply::call("add", REPAIRABLE), Reply::envelope(&[("add", GOOD_ADD)])]);
    let (status, text) = replay(&file, &["--max-retries", "1", "--upstream", &upstream.url(), "-v"]);
    assert!(status == 1 && text.contains("Request 2 to /api/chat") && text.contains("Reply (retried)"), "{text}");
    assert_eq!(upstream.generations()[0]["messages"], ask_add().body()["messages"]);
}

#[test]
#[cfg(unix)]
fn a_recording_has_the_settings_of_the_last_reload() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let flags = ["--config", config.path().to_str().unwrap()];
    let recorded = Recorded::start(Backend::Generic, &flags, [Reply::call("add", BAD_ADD)]);
    std::fs::write(&config, "max-retries = 0\nskip-check = ['edit', 'loop']").unwrap();
    recorded.proxy.signal("HUP");
    recorded.proxy.log_with("reloaded");
    let text = assert_replays(&recorded.turn(&ask_add()).1);
    assert!(text.contains("--max-retries=0 --skip-check=edit --skip-check=loop."), "{text}");
}

#[test]
fn a_request_that_is_not_the_recorded_one_is_remarked_on() {
    let recorded = Recorded::start(Backend::LlamaCpp, &["--record-all"], [Reply::text("Hi.")]);
    let (status, text) = replay(&recorded.turn(&ask_add()).1, &["--tool-mode", "prompt"]);
    assert!(status < 2 && text.contains("Request 1 to the server differs from the recorded one in: "), "{text}");
}

#[test]
fn a_relayed_and_an_observed_turn_can_be_run_under_the_checks() {
    let recorded = Recorded::start(Backend::Generic, &["--record-all"], [Reply::text("Hello")]);
    let (status, text) = replay(&recorded.turn(&Ask::new("Hi").streamed(true)).1, &[]);
    assert!(status == 0 && text.contains("recorded as relayed") && text.contains("text      Hello"), "{text}");

    let recorded = Recorded::start(Backend::Generic, &["--observe"], [Reply::call("add", REPAIRABLE)]);
    let (status, text) = replay(&recorded.turn(&ask_add()).1, &[]);
    assert!(status == 0 && text.contains("recorded as would repair") && text.contains("Reply (repaired)"), "{text}");
}

#[test]
#[cfg(all(unix, feature = "mcp"))]
fn each_round_with_attached_tools_replays_without_them() {
    let flags = ["--record-all", "--mcp", concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/examples/calculator.py")];
    let recorded = Recorded::start(Backend::Generic, &flags, [Reply::call("add", REPAIRABLE), Reply::text("42")]);
    assert_eq!(Ask::new("What is 31 plus 11?").send(&recorded.proxy).text, "42");
    eventually("both rounds are recorded", || recorded.files().len() == 2);
    let texts: Vec<String> = recorded.files().iter().map(|file| assert_replays(file)).collect();
    assert!(texts[0].contains("Reply (repaired)") && texts[1].contains("text      42"), "{texts:?}");
}

#[test]
fn a_relayed_stream_that_broke_off_replays_as_the_same_error() {
    let start = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "Hel"}}]}));
    let recorded = Recorded::start(Backend::Generic, &[], [Reply::Broken("text/event-stream", start, End::Cut)]);
    let (status, printed) = replay(&recorded.turn(&Ask::new("Hi").streamed(true)).1, &[]);
    assert!(status == 0 && printed.contains("broke off"), "{printed}");
}
