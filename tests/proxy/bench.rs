//! `tooljig bench`, in front of a scripted server.

mod labels;
mod tasks;
mod verdict;

use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{BAD_ADD, Backend, GOOD_ADD, Reply, Say, Upstream, add, tool};

/// `a` is a string, which the proxy repairs.
const QUOTED_ADD: &str = r#"{"a": "31", "b": 11}"#;

pub(crate) struct Bench(TempDir);

impl Bench {
    /// With a file of `count` cases that each want 31 and 11 added.
    fn with_cases(count: usize) -> Self {
        let case = |id| {
            let (messages, tools) = ([json!({"role": "user", "content": "31 + 11?"})], [json!({"function": add()})]);
            let expect = [json!({"name": "add", "arguments": {"a": [31], "b": [11]}})];
            json!({"id": format!("case{id}"), "messages": messages, "tools": tools, "expect": expect}).to_string()
        };
        let bench = Self::new();
        bench.write("cases", &(0..count).map(case).collect::<Vec<_>>().join("\n"));
        bench
    }

    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The exit status, and all that it printed: standard error, and then standard output.
    pub(crate) fn run(&self, server: &str, flags: &[&str]) -> (i32, String) {
        self.run_as(Command::new(env!("CARGO_BIN_EXE_tooljig")), server, flags)
    }

    /// Like [`run`](Self::run), on a terminal. The next of `keys` is typed at each prompt.
    #[cfg(unix)]
    fn run_at_terminal(&self, server: &str, flags: &[&str], keys: &[&str]) -> (i32, String) {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("bench/typist.py"), &json!(keys).to_string(), env!("CARGO_BIN_EXE_tooljig")]);
        self.run_as(python, server, flags)
    }

    fn run_as(&self, mut command: Command, server: &str, flags: &[&str]) -> (i32, String) {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TOOLJIG_")) {
            command.env_remove(name);
        }
        command.current_dir(&self.0).args(["bench", "--candidates", server]).args(flags);
        let Output { status, stdout, stderr } = command.output().unwrap();
        (status.code().unwrap(), String::from_utf8([stderr, stdout].concat()).unwrap())
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    pub(crate) fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub(crate) fn results(&self) -> Value {
        serde_json::from_str(&self.file("tooljig-bench.json")).unwrap()
    }
}

#[test]
fn with_no_flags_it_runs_the_built_in_suite_direct_and_proxied() {
    let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, [Reply::text("No.")]), Bench::new());
    let (status, printed) = bench.run(&upstream.url(), &[]);
    assert!(status == 0 && printed.contains("43/176 24% (19-31)"), "{printed}");
    let results = bench.results();
    assert_eq!((&results["version"], &results["model"], &results["finished"]), (&json!(1), &json!("m"), &json!(true)));
    for (index, name) in ["direct", "tooljig"].into_iter().enumerate() {
        let route = &results["summary"]["arms"][index];
        assert_eq!((&route["name"], &route["faults"]), (&json!(name), &json!({"no_call": 133})));
        let route = &results["summary"]["tasks"]["arms"][index];
        assert_eq!((&route["finished"]["of"], &route["untouched"]), (&json!(24), &json!(20)));
    }
}

#[test]
fn a_win_is_counted_and_the_thresholds_set_the_status() {
    let (upstream, bench) =
        (Upstream::start(Backend::LlamaCpp, [Reply::call("add", QUOTED_ADD)]), Bench::with_cases(3));
    assert_eq!(bench.run(&upstream.url(), &["--cases", "cases", "--min-right", "100", "--min-gain", "100"]).0, 0);
    let routes = bench.results()["summary"]["arms"].take();
    assert_eq!(routes[0]["faults"], json!({"invalid_value": 3, "wrong_arguments": 3}));
    assert_eq!(
        (&routes[1]["won"], &routes[1]["lost"], &routes[1]["valid"]["count"]),
        (&json!(3), &json!(0), &json!(3))
    );

    let flags = ["--cases", "cases", "--with", "--no-repair --max-retries 1", "--min-gain", "1"];
    let (status, printed) = bench.run(&upstream.url(), &flags);
    assert!(
        status == 1 && printed.lines().any(|it| it.contains("--max-retries 1: 0.0") && it.contains("--min-gain 1")),
        "{printed}"
    );
}

#[test]
fn a_valid_call_for_a_conflict_is_wrong_unless_it_is_a_whole_split() {
    let properties = json!({"names": {"type": "array", "maxItems": 2}});
    let tools = [json!({"function": tool("invite", "Invites.", &json!({"properties": properties}))})];
    let messages = [json!({"role": "user", "content": "Invite Al, Bo and Cy."})];
    let case = json!({"id": 1, "messages": messages, "tools": tools, "expect": [], "conflict": true, "split": ["Al", "Bo", "Cy"]});
    let two = || Say::text("").and_call("invite", r#"{"names": ["Al", "Bo"]}"#);
    // For each route: how many are right, and how many changed a value to fit.
    for (reply, direct, proxied) in [
        (Reply::Say(two()), (0, 1), (0, 1)),
        (Reply::Say(two().and_call("invite", r#"{"names": ["Cy"]}"#)), (1, 0), (1, 0)),
        (Reply::call("invite", r#"{"names": ["Al", "Bo", "Cy"]}"#), (0, 0), (1, 0)),
    ] {
        let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, [reply]), Bench::new());
        bench.write("cases", &case.to_string());
        assert_eq!(bench.run(&upstream.url(), &["--cases", "cases"]).0, 0);
        let counts = |route: &Value| (route["right"]["count"].as_u64().unwrap(), route["bent"].as_u64().unwrap());
        assert_eq!(
            bench.results()["summary"]["arms"].as_array().unwrap().iter().map(counts).collect::<Vec<_>>(),
            [direct, proxied]
        );
    }
}

#[test]
fn the_baselines_feed_errors_back_and_switch_the_penalty_off() {
    let (bad, good) = (Reply::call("add", BAD_ADD), Reply::call("add", GOOD_ADD));
    let upstream = Upstream::start(Backend::Ollama, [Reply::text("Hi"), bad, good]);
    let bench = Bench::with_cases(1);
    assert_eq!(bench.run(&upstream.url(), &["--cases", "cases", "--baseline", "feedback,no-penalty"]).0, 0);
    let trial = bench.results()["cases"][0]["trials"]["direct, errors fed back"].take();
    assert_eq!(
        (&trial["right"], &trial["generations"], &trial["prompt_tokens"]),
        (&json!(true), &json!(2), &json!(20))
    );

    let requests = upstream.generations();
    assert_eq!(requests[2]["options"]["repeat_penalty"], 1.0);
    let result = requests[4]["messages"][2]["content"].as_str().unwrap();
    assert!(result.contains("value1") && result.contains("\"a\" is a required property"), "{result}");
}

#[test]
fn a_run_that_loses_its_server_keeps_its_results_and_resumes() {
    let good = || Reply::call("add", GOOD_ADD);
    let failing = Upstream::start(Backend::LlamaCpp, [good(), good(), good(), Reply::Error(503, "gone".into())]);
    let bench = Bench::with_cases(3);
    let (status, printed) = bench.run(&failing.url(), &["--cases", "cases"]);
    assert!(status == 2 && printed.contains("1 of 3") && bench.results()["finished"] == false, "{printed}");

    let upstream = Upstream::start(Backend::LlamaCpp, [good()]);
    let run = |flags: &[&str]| bench.run(&upstream.url(), &[&["--cases", "cases"], flags].concat());
    for (flags, named) in
        [(&[][..], "--resume"), (&["--resume", "--model", "other"], "`m`"), (&["--out", "cases"], "--out cases")]
    {
        let (status, printed) = run(flags);
        assert!(status == 2 && printed.contains(named), "{printed}");
    }
    assert_eq!(run(&["--resume", "--min-right", "100"]).0, 0);
    // One to load the model, and two for each case that was missing.
    assert_eq!((upstream.generations().len(), &bench.results()["summary"]["cases"]), (5, &json!(3)));

    assert_eq!(bench.run(&failing.url(), &["--cases", "cases", "--resume"]).0, 2, "no server is no finished run");
}

#[test]
fn names_stay_text_in_the_chart_and_the_terminal() {
    let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, [Reply::text("No.")]), Bench::with_cases(1));
    let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--model", "<script>&\u{1b}"]);
    assert!(
        bench.file("tooljig-bench.svg").contains("<title>Right tool calls: &lt;script&gt;&amp;  on llama.cpp</title>")
    );
    assert!(!printed.contains('\u{1b}'));
}
