//! The flags and the files of an earlier release, from `tests/released`.

use std::process::Command;

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::rig::{Ask, BAD_ADD, Backend, Proxy, Reply, Upstream, ask_add, clock, file_tool, tool};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// `--help` ends the command once the flags before it have been read.
fn is_accepted(line: &str) -> bool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tooljig"));
    command.current_dir(FOLDER).args(line.split(' ')).arg("--help").output().unwrap().status.success()
}

#[test]
fn each_flag_and_value_is_still_accepted() {
    assert!(!is_accepted("serve --on-failure shrug") && !is_accepted("serve --shrug"));
    for line in include_str!("../released/flags.txt").lines() {
        assert!(is_accepted(line), "{line}");
        assert!(line.strip_prefix("serve ").is_none_or(is_accepted), "{line}, with no command");
    }
}

#[test]
fn each_flag_of_serve_still_has_its_variable() {
    let help = Command::new(env!("CARGO_BIN_EXE_tooljig")).args(["serve", "--help"]).output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    for flag in include_str!("../released/flags.txt").lines().filter_map(|line| line.strip_prefix("serve --")) {
        let name = flag.split([' ', '=']).next().unwrap().to_uppercase().replace('-', "_");
        assert!(["=", "]"].iter().any(|end| help.contains(&format!("TOOLJIG_{name}{end}"))), "{name}");
    }
}

#[test]
fn the_configuration_file_still_means_the_same() {
    let start = |reply| {
        let upstream = Upstream::start(Backend::Generic, [reply]);
        (Proxy::start(&upstream.url(), &["--config", &format!("{FOLDER}/tooljig.toml")]), upstream)
    };
    let (proxy, upstream) = start(Reply::call("add", BAD_ADD));
    assert_eq!((ask_add().streamed(true).send(&proxy).status, upstream.generations().len()), (400, 2));
    assert_eq!(upstream.last_seen().headers["authorization"], "Bearer upstream-key");
    assert_eq!((ask_add().with("model", "smollm2").send(&proxy).status, upstream.generations().len()), (200, 6));
    assert!(ask_add().tool(clock()).tool(file_tool("read")).send(&proxy).error.unwrap().contains("--max-tools"));

    let (proxy, _upstream) = start(Reply::call("clock", r#"{"zone": "UTC"}"#));
    assert_eq!(Ask::new("Time?").tool(clock()).send(&proxy).called(), json!([["clock", {"zone": "UTC"}]]));
}

#[test]
fn the_keys_for_agents_still_mean_the_same() {
    let schema = json!({"properties": {"amount": {"maximum": 1000}}, "required": ["amount"]});
    for (name, delivered) in [("pay", 0), ("tip", 1)] {
        let replies = [Reply::call(name, r#"{"amount": 5000}"#), Reply::envelope(&[(name, r#"{"amount": 500}"#)])];
        let upstream = Upstream::start(Backend::Generic, replies);
        let proxy = Proxy::start(&upstream.url(), &["--config", &format!("{FOLDER}/agents.toml")]);
        let answer = Ask::new("Send 5000.").tool(tool(name, "", &schema)).with("model", "claude-3").send(&proxy);
        assert_eq!((answer.calls.len(), &upstream.generations()[0]["model"]), (delivered, &json!("m")), "{name}");
    }
}

/// Today's checks may end a turn otherwise, but each starts from the draft that was recorded.
#[test]
fn each_recording_still_opens_and_replays_its_draft() {
    let files: Vec<_> =
        std::fs::read_dir(format!("{FOLDER}/recordings")).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(files.len(), 4);
    for file in files {
        let output = Command::new(env!("CARGO_BIN_EXE_tooljig")).arg("replay").arg(&file).output().unwrap();
        let (text, name) = (String::from_utf8(output.stdout).unwrap(), file.file_stem().unwrap().to_str().unwrap());
        let outcome = name.rsplit('-').next().unwrap();
        assert!(
            text.contains(&format!("recorded as {outcome}")) && text.contains(&format!("Reply ({outcome})")),
            "{text}"
        );
        assert!(output.status.success(), "{text}");
    }
}

#[test]
fn the_results_file_resumes_with_nothing_lost() {
    let (upstream, bench) = (Upstream::start(Backend::Generic, [Reply::text("Hi")]), Bench::new());
    let stored = include_str!("../released/bench.json");
    bench.write("tooljig-bench.json", stored);
    let flags = ["--resume", "--model", "scripted", "--category", "enums", "--limit", "2", "--baseline", "feedback"];
    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    assert_eq!(upstream.generations().len(), 1, "only the request that loads the model");

    let (stored, saved): (Value, Value) = (serde_json::from_str(stored).unwrap(), bench.results());
    assert_eq!(saved["cases"], stored["cases"]);
    for (index, arm) in stored["summary"]["arms"].as_array().unwrap().iter().enumerate() {
        for key in ["name", "right", "valid", "won", "lost", "faults"] {
            assert_eq!(saved["summary"]["arms"][index][key], arm[key], "{key}");
        }
    }
}
