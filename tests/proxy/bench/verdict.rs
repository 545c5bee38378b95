//! Whether a run is fair, and what it tells the user at its end.

use serde_json::{Value, json};

use super::{Bench, QUOTED_ADD};
use crate::rig::{BAD_ADD, Backend, GOOD_ADD, Reply, Say, Upstream};

#[test]
fn each_route_goes_first_equally_often_in_a_short_run() {
    let upstream = Upstream::start(Backend::LlamaCpp, [Reply::text("No.")]);
    for (flags, routes) in
        [(&["--limit", "10"][..], 2), (&["--limit", "30"], 2), (&["--limit", "9", "--with=--careful"], 3)]
    {
        let bench = Bench::new();
        assert_eq!(bench.run(&upstream.url(), flags).0, 0);
        let results = bench.results();
        // A case's trials are listed in the order in which they ran.
        let first = |case: &Value| case["trials"].as_object().unwrap().keys().next().unwrap().clone();
        let firsts: Vec<String> = results["cases"].as_array().unwrap().iter().map(first).collect();
        for route in ["direct", "tooljig"] {
            assert_eq!(firsts.iter().filter(|first| *first == route).count() * routes, firsts.len(), "{firsts:?}");
        }
        assert_eq!(results["tasks"], json!([]));
    }
}

#[test]
fn it_ends_with_the_ids_and_a_verdict() {
    let add = |arguments| Reply::call("add", arguments);
    let other = r#"{"a": 1, "b": 1}"#;
    let replies = [Reply::text("Hi"), add(QUOTED_ADD), add(QUOTED_ADD), add(other), add(other), add(GOOD_ADD)];
    let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, replies), Bench::with_cases(3));
    let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases"]);
    let summary = bench.results()["summary"].take();
    let verdict = &summary["verdict"];
    let (sentence, needed) = (verdict["sentence"].as_str().unwrap(), verdict["cases_needed"].as_u64().unwrap());
    assert!(printed.trim_end().ends_with(sentence) && sentence.contains(&needed.to_string()), "{printed}");
    assert!(
        needed > 3 && ["case0", "case1", "case2"].map(|id| printed.contains(id)) == [true, true, false],
        "{printed}"
    );
    assert_eq!(summary["arms"][1]["ids"], json!({"won": ["case0"], "lost": [], "still_wrong": ["case1"]}));
    assert_eq!(summary["verdict"]["kind"], "too_few_cases");
}

#[test]
fn enough_cases_give_a_verdict_either_way() {
    for (arguments, verdict) in [(QUOTED_ADD, "keep_it_on"), (GOOD_ADD, "no_gain")] {
        let upstream = Upstream::start(Backend::LlamaCpp, [Reply::call("add", arguments)]);
        let bench = Bench::with_cases(20);
        let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases"]);
        let given = bench.results()["summary"]["verdict"].take();
        assert_eq!((&given["kind"], &given["cases_needed"]), (&json!(verdict), &Value::Null));
        assert!(!printed.contains("--"), "no flag is suggested: {printed}");
    }
}

#[test]
fn a_flag_is_suggested_for_the_fault_that_it_aims_at() {
    for (reply, flags) in [(Reply::text("No."), "--tool-mode prompt"), (Reply::call("add", BAD_ADD), "--max-retries 4")]
    {
        let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, [reply]), Bench::with_cases(2));
        let suggestion = format!("--with='{flags}'");
        let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases"]);
        assert!(printed.contains(&suggestion) && bench.results()["summary"]["errors"] == json!([]), "{printed}");
        let (status, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--with", flags]);
        assert!(status == 0 && !printed.contains(&suggestion), "{printed}");
    }
}

#[test]
fn flags_that_did_better_than_the_default_are_named() {
    let (bad, good) = (|| Reply::call("add", BAD_ADD), Reply::call("add", GOOD_ADD));
    // The load, direct, the default proxy's three generations, and then the other's.
    let replies = [Reply::text("Hi"), bad(), bad(), bad(), bad(), good];
    let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, replies), Bench::with_cases(1));
    let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--with", "--max-retries 5"]);
    assert!(printed.contains("  tooljig --max-retries 5: "), "{printed}");
}

#[test]
fn a_reply_that_was_cut_off_is_no_right_refusal() {
    let cut = Reply::Say(Say { cut_off: true, ..Say::text("Let me see") });
    let (upstream, bench) = (Upstream::start(Backend::LlamaCpp, [cut]), Bench::new());
    let flags = ["--category", "no_call", "--min-right", "100", "--resume"];
    let (status, printed) = bench.run(&upstream.url(), &flags);
    assert!(status == 1 && printed.contains("--max-tokens 4096"), "{printed}");
    let mut results = bench.results();
    for route in results["summary"]["arms"].as_array().unwrap() {
        assert_eq!((&route["right"]["count"], &route["faults"]), (&json!(0), &json!({"cut_off": 12})));
    }

    // The first release stored such replies as right.
    for case in results["cases"].as_array_mut().unwrap() {
        case["trials"]["tooljig"]["right"] = true.into();
    }
    bench.write("tooljig-bench.json", &results.to_string());
    assert_eq!(bench.run(&upstream.url(), &flags).0, 1);
}

#[test]
fn a_servers_error_is_shown_once_and_has_no_cost() {
    let message = "the template cannot render tools";
    // Each error is followed by a request without tools, which shows that the server is still there.
    let replies = std::iter::repeat_n([Reply::text("Hi"), Reply::Error(400, message.into())], 4).flatten();
    let (upstream, bench) =
        (Upstream::start(Backend::LlamaCpp, replies.chain([Reply::text("Hi")])), Bench::with_cases(2));
    let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases"]);
    assert!(printed.contains(&format!("  400 {message} (direct: 2 times; tooljig: 2 times)\n")), "{printed}");
    assert_eq!(printed.matches(message).count(), 1);
    let seconds = printed.lines().find(|line| line.starts_with("  seconds")).unwrap();
    assert_eq!(seconds.split_whitespace().collect::<Vec<_>>(), ["seconds", "-", "-"]);
    assert!(!bench.file("tooljig-bench.json").contains("-0.0"));
}
