//! `tooljig launch`, with a fake agent. `scripts/checks/clients` runs the real ones.

mod fake;
mod settings;

use serde_json::json;

use crate::aliases::list;
use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Upstream, ask_add, http, one_add, tool};
use fake::Home;

const SLOPPY_ADD: &str = r#"{"a": "31", "b": 11}"#;

fn ollama(replies: impl IntoIterator<Item = Reply>) -> Upstream {
    Upstream::start(Backend::Ollama, replies)
}

#[test]
fn the_agent_works_through_the_proxy_and_the_screen_gets_two_lines() {
    let calls = [GOOD_ADD, SLOPPY_ADD, SLOPPY_ADD, BAD_ADD].map(|arguments| Reply::call("add", arguments));
    let retry = Reply::text(&format!(r#"{{"tool_calls": [{{"name": "add", "arguments": {GOOD_ADD}}}]}}"#));
    let upstream = ollama(calls.into_iter().chain([retry, Reply::call("pay", r#"{"sum": 5000}"#)]));
    let home = Home::new();
    let agent = home.launch(&["claude", "--upstream", &upstream.url()]);
    for _ in 0..4 {
        assert_eq!(agent.send(&ask_add().via(Api::Anthropic, true)).called(), one_add());
    }
    let sum =
        json!({"type": "object", "properties": {"sum": {"type": "integer", "maximum": 1000}}, "required": ["sum"]});
    assert_eq!(agent.send(&Ask::new("Pay 5000.").tool(tool("pay", "Pay.", &sum))).called(), json!([]));

    let url = agent.variables["ANTHROPIC_BASE_URL"].clone();
    let ended = agent.exit_with(7);
    let start = format!("tooljig: starting Claude Code with `m` on Ollama (32768 tokens), through {url}");
    let start = format!("{start}. Watch it at {url}/tooljig/");
    assert_eq!(ended.stderr.lines().collect::<Vec<_>>(), [&start, "tooljig: 4 calls, 2 repairs, 1 retry, 1 conflict"]);
    assert_eq!((ended.code, home.temporary_files()), (Some(7), 0));
}

#[test]
fn the_agent_gets_none_of_our_keys() {
    let upstream = ollama([Reply::text("Hi")]);
    let home = Home::new().with("TOOLJIG_API_KEY", "our-secret").with("TOOLJIG_UPSTREAM_API_KEY", "their-secret");
    let agent = home.launch(&["claude", "--upstream", &upstream.url()]);
    assert!(agent.variables.values().all(|value| !value.contains("-secret")), "{:?}", agent.variables);
    assert_eq!(agent.send(&ask_add()).text, "Hi");
    let url = format!("{}/tooljig/", agent.variables["ANTHROPIC_BASE_URL"]);
    assert_eq!(
        ["our-secret", "unused"].map(|key| http(&url, &[("x-api-key", key)], None).status().as_u16()),
        [200, 401]
    );
    agent.exit_with(0);
}

#[test]
fn an_agent_waits_as_long_as_a_turn_may_take_and_claude_does_not_search() {
    let (upstream, home) = (ollama([]), Home::new());
    let agent = home.launch(&["claude", "--upstream", &upstream.url(), "--turn-timeout", "2h"]);
    assert_eq!(agent.variables["CLAUDE_STREAM_IDLE_TIMEOUT_MS"], "7200000");
    #[cfg(unix)]
    assert_eq!(fake::read_json(&agent.arguments[1])["permissions"]["deny"], json!(["WebSearch"]));
    agent.exit_with(0);
    let agent = home.launch(&["qwen", "--upstream", &upstream.url()]);
    assert_eq!(agent.variables["QWEN_STREAM_MAX_LIFETIME_MS"], "0");
    agent.exit_with(0);
}

#[test]
fn pi_compacts_within_a_small_context_and_is_warned_of_a_tiny_one() {
    let print = |context| Home::new().run(&["pi", "--print", "--upstream", &ollama([]).url(), "--context", context]);
    let small = print("16384");
    assert!(small.stdout.contains(r#""reserveTokens": 8192"#) && small.stdout.contains(r#""keepRecentTokens": 3276"#));
    assert!(!small.stderr.contains("warning") && print("8192").stderr.contains("warning"));
}

#[test]
fn the_log_is_kept_after_a_failure() {
    let (upstream, home) = (ollama([Reply::Error(503, "busy".to_owned())]), Home::new());
    let agent = home.launch(&["claude", "--upstream", &upstream.url()]);
    assert_eq!(agent.send(&ask_add()).status, 503);
    let stderr = agent.exit_with(0).stderr;
    let (_, log) = stderr.split_once("0 conflicts, 1 failure. The log is in ").expect(&stderr);
    assert!(std::fs::read_to_string(log.trim()).unwrap().contains("outcome=upstream_error"));
}

#[test]
fn the_log_is_kept_when_it_was_asked_for_and_observing_is_announced() {
    let (upstream, home) = (ollama([Reply::text("Hi")]), Home::new());
    let stderr = home.launch(&["claude", "--upstream", &upstream.url(), "-v", "--observe"]).exit_with(0).stderr;
    assert!(stderr.contains("nothing is fixed") && stderr.contains("The log is in "), "{stderr}");
}

#[test]
fn a_running_proxy_is_used_unless_a_setting_or_its_key_differs() {
    let upstream = ollama([Reply::call("add", SLOPPY_ADD)]);
    let proxy = Proxy::start(&upstream.url(), &["--api-key", "k", "--max-context", "30000"]);
    ask_add().send_with(&proxy, &[("x-api-key", "k")]);
    let (home, listen) = (Home::new().with("TOOLJIG_API_KEY", "k"), proxy.url.trim_start_matches("http://"));
    home.write("config/tooljig/config.toml", &format!("upstream = '{}'", upstream.url()));

    let agent = home.launch(&["claude", "--listen", listen]);
    assert_eq!(agent.variables["ANTHROPIC_BASE_URL"], proxy.url);
    assert_eq!(agent.variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"], "30000");
    assert_eq!(agent.send(&ask_add()).called(), one_add());
    assert!(agent.exit_with(0).stderr.contains("tooljig: 1 call, 1 repair, 0 retries, 0 conflicts, for all"));

    for flags in [["--max-retries", "1"], ["--api-key", "other"]] {
        let agent = home.launch(&[&["claude", "--listen", listen], &flags[..]].concat());
        assert_ne!(agent.variables["ANTHROPIC_BASE_URL"], proxy.url, "{flags:?}");
        assert_eq!(agent.send(&ask_add()).called(), one_add());
        agent.exit_with(0);
    }
}

#[test]
fn the_users_config_file_counts_and_the_agent_gets_only_its_own_arguments() {
    let (upstream, home) = (ollama([Reply::text("Hello")]), Home::new());
    home.write("config/tooljig/config.toml", "alias = 'opus=m'\n[model.m]\ntool-mode = 'prompt'");
    let words = ["claude", "--upstream", &upstream.url(), "--model", "opus"];
    let agent = home.launch(&[&words[..], &["--", "--help", "a 'b' & c"]].concat());
    assert_eq!(agent.variables["ANTHROPIC_MODEL"], "m");
    if cfg!(unix) {
        assert_eq!(agent.arguments[2..], ["--help", "a 'b' & c"]);
    } else {
        assert!(agent.arguments[0].ends_with(r#" --help "a 'b' & c""#), "{:?}", agent.arguments);
    }
    agent.send(&ask_add());
    assert_eq!(upstream.generations()[0].get("tools"), None);
    assert!(agent.exit_with(0).stderr.contains("config.toml"));

    let agent = home.launch(&[&words[..], &["--no-config"]].concat());
    assert_eq!(agent.variables["ANTHROPIC_MODEL"], "opus");
    agent.exit_with(0);
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_agent_and_its_end_is_ours() {
    let (upstream, home) = (ollama([]), Home::new());
    for (signal, code) in [("INT", 41), ("HUP", 42), ("TERM", 128 + 15)] {
        let agent = home.launch(&["pi", "--upstream", &upstream.url()]);
        let kill = format!("kill -{signal} {}", agent.launch.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let ended = agent.end();
        assert_eq!((ended.code, home.temporary_files()), (Some(code), 0), "{signal}");
        assert!(ended.stderr.ends_with("tooljig: 0 calls, 0 repairs, 0 retries, 0 conflicts\n"), "{}", ended.stderr);
    }
}

#[cfg(windows)]
#[test]
fn an_exit_code_keeps_all_its_bits() {
    let home = Home::new();
    assert_eq!(home.launch(&["pi", "--upstream", &ollama([]).url()]).exit_with(70_000).code, Some(70_000));
}

#[test]
fn the_model_and_its_context_come_from_the_server() {
    let told = |upstream: &Upstream, flags: &[&str]| {
        let home = Home::new();
        let agent = home.launch(&[&["claude", "--upstream", &upstream.url()], flags].concat());
        let names = ["ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL", "CLAUDE_CODE_MAX_CONTEXT_TOKENS"];
        (names.map(|name| agent.variables[name].clone()).join(" "), agent.exit_with(0).stderr)
    };
    let several = ollama([]);
    list(&several, "library", &["nomic-embed-text:latest", "big:latest", "small:latest"]);
    let (settings, stderr) = told(&several, &[]);
    assert_eq!(settings, "big:latest big:latest 32768");
    assert!(stderr.contains("2 models") && !stderr.contains("warning"), "{stderr}");
    assert_eq!(
        told(&several, &["--model", "big", "--small-model", "small", "--max-context", "25000"]).0,
        "big small 25000"
    );

    // llama.cpp answers to any name.
    let (settings, stderr) = told(&Upstream::start(Backend::LlamaCpp, []), &["--model", "mine"]);
    assert_eq!(settings, "mine mine 8192");
    assert!(["warning: `mine`", "8192", "Claude Code"].iter().all(|part| stderr.contains(part)), "{stderr}");

    let generic = Upstream::start(Backend::Generic, []);
    let (settings, stderr) = told(&generic, &[]);
    assert!(
        settings == "m m 32768" && ["warning", "`m`", "--context"].iter().all(|part| stderr.contains(part)),
        "{stderr}"
    );
    assert_eq!(told(&generic, &["--context", "50000"]).0, "m m 50000");
    generic.serve("/v1/models", json!({"data": [{"id": "m", "owned_by": "vllm", "max_model_len": 40_960}]}));
    assert_eq!(told(&generic, &[]).0, "m m 40960");
}

#[test]
fn what_cannot_work_is_refused_with_the_cure() {
    let (upstream, home) = (Upstream::start(Backend::Generic, []), Home::new());
    let refusal = |words: &[&str]| {
        let ended = home.run(&[words, &["--upstream", &upstream.url()]].concat());
        assert_eq!((ended.code, ended.stdout.as_str(), home.temporary_files()), (Some(2), "", 0), "{words:?}");
        ended.stderr
    };
    let unknown = refusal(&["pi", "--model", "opus"]);
    assert!(
        unknown.contains("`opus`") && unknown.split(|c: char| !c.is_alphanumeric()).any(|word| word == "m"),
        "{unknown}"
    );
    assert!(refusal(&["zed"]).contains("`tooljig launch zed --print`"));
    assert!(refusal(&["claud"]).contains("claude, codex, opencode, pi, qwen, crush"));
    for name in ["{file:~/.ssh/id_rsa}", "$HOME", "--yolo", "a\u{1b}[2J"] {
        list(&upstream, "library", &[name]);
        let stderr = refusal(&["opencode"]);
        assert!(stderr.contains("model name") && !stderr.contains('\u{1b}'), "{stderr}");
    }
    list(&upstream, "library", &[]);
    assert!(refusal(&["pi"]).contains("no chat model"));
    assert!(home.run(&["pi", "--upstream", "127.0.0.1:1"]).stderr.contains("cannot reach the model server"));

    std::fs::remove_dir_all(home.path("bin")).unwrap();
    let missing = refusal(&["codex"]);
    assert!(
        ["`codex`", "PATH", "npm install --global @openai/codex"].iter().all(|part| missing.contains(part)),
        "{missing}"
    );
}
