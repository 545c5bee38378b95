//! Coding tasks of several steps.

use serde_json::{Value, json};

use super::Bench;
use crate::rig::{Backend, Reply, Upstream};

const TASK: &str = r#"
[[task]]
id = "port"
agent = "goose"
ask = "Set the port to 81."
max_replies = 4
changes = [{ path = "app.py", old = "80", new = "81" }]
files."app.py" = "port = 80\nhost = 'a'\n"
"#;

fn bench() -> Bench {
    let bench = Bench::new();
    bench.write("tasks.toml", TASK);
    bench
}

fn edit(before: &str, after: &str) -> Reply {
    Reply::call("edit", &json!({"path": "app.py", "before": before, "after": after}).to_string())
}

fn read() -> Reply {
    Reply::call("read", r#"{"path": "app.py"}"#)
}

#[test]
fn the_agents_errors_go_back_to_the_model_and_the_files_decide() {
    let direct = [read(), edit("port=80", "port=81"), edit("port = 80\nhost = 'a'", "port = 81"), Reply::text("Done.")];
    let proxied = [read(), edit("port = 80", "port = 81"), Reply::text("Done.")];
    let upstream = Upstream::start(Backend::LlamaCpp, [Reply::text("Hi")].into_iter().chain(direct).chain(proxied));
    let bench = bench();
    let flags = ["--tasks", "tasks.toml", "--min-right", "100", "--baseline", "feedback", "--resume"];
    let (status, printed) = bench.run(&upstream.url(), &flags);
    let summary = bench.results()["summary"].take();
    assert_eq!((status, &summary["tasks"]["arms"][2]["ids"]["won"]), (0, &json!(["port"])), "{printed}");
    assert!(printed.trim_end().ends_with(summary["verdict"]["sentence"].as_str().unwrap()), "{printed}");
    assert!(!printed.contains("Right") && bench.file("tooljig-bench.svg").contains(", 1 damaged"), "{printed}");

    let messages = upstream.generations()[3]["messages"].take();
    assert_eq!(messages[3]["content"], "port = 80\nhost = 'a'\n");
    assert!(messages[5]["content"].as_str().unwrap().starts_with("Error: before was not found"), "{messages}");
    assert_eq!(messages[5]["tool_call_id"], messages[4]["tool_calls"][0]["id"]);

    let results = bench.results();
    let direct = &results["tasks"][0]["trials"]["direct"];
    let facts = ["outcome", "replies", "failed_calls", "changed", "prompt_tokens"].map(|key| &direct[key]);
    assert_eq!(json!(facts), json!(["damaged", 4, 1, {"app.py": "port = 81\n"}, 40]));
    let counts = |route: &Value| json!([route["finished"]["count"], route["damaged"]["count"]]);
    let routes: Vec<Value> = results["summary"]["tasks"]["arms"].as_array().unwrap().iter().map(counts).collect();
    assert_eq!(json!(routes), json!([[0, 1], [0, 1], [1, 0]]));

    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    assert_eq!((upstream.generations().len(), bench.results()), (9, results), "resuming only loads the model");
}

#[test]
fn a_model_that_never_stops_is_stopped() {
    let (upstream, bench) = (Upstream::start(Backend::Ollama, [read()]), bench());
    let flags = ["--tasks", "tasks.toml", "--baseline", "no-penalty", "--min-right", "1"];
    let (status, printed) = bench.run(&upstream.url(), &flags);
    assert!(status == 1 && printed.contains("--with='--careful'"), "{printed}");
    for route in ["direct", "direct, penalty off", "tooljig"] {
        let trial = bench.results()["tasks"][0]["trials"][route].take();
        assert_eq!((&trial["outcome"], &trial["replies"]), (&json!("unfinished"), &json!(4)), "{route}");
    }
}

#[test]
fn the_flags_choose_cases_tasks_or_both() {
    let upstream = Upstream::start(Backend::LlamaCpp, [Reply::text("No.")]);
    for (flags, cases, tasks) in [
        (&["--tasks", "--limit", "3"][..], 0, 3),
        (&["--category", "question"], 0, 4),
        (&["--category", "agent,question", "--limit", "7"], 6, 1),
        (&["--cases", "--category", "agent,", "--tasks", "tasks.toml"], 6, 1),
    ] {
        let bench = bench();
        let (status, printed) = bench.run(&upstream.url(), flags);
        assert_eq!(status, 0, "{printed}");
        let summary = bench.results()["summary"].take();
        assert_eq!((&summary["cases"], &summary["tasks"]["count"]), (&json!(cases), &json!(tasks)), "{flags:?}");
    }
}
