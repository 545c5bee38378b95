//! Cases with no expected call, and the labels that the user gives them.

use serde_json::{Value, json};

use super::{Bench, QUOTED_ADD};
use crate::rig::{Backend, GOOD_ADD, Reply, Upstream};

const LABELS: &str = "tooljig-labels.json";
const FLAGS: [&str; 2] = ["--cases", "cases"];

/// Cases of which only the first `labelled` expect a call, and a server on which the proxy repairs every reply.
fn cases(labelled: usize, unlabelled: usize) -> (Bench, Upstream) {
    let bench = Bench::with_cases(labelled + unlabelled);
    let mut cases: Vec<Value> = bench.file("cases").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    cases[labelled..].iter_mut().for_each(|case| drop(case.as_object_mut().unwrap().shift_remove("expect")));
    bench.write("cases", &json!(cases).to_string());
    (bench, Upstream::start(Backend::LlamaCpp, [Reply::call("add", QUOTED_ADD)]))
}

fn labels(bench: &Bench) -> Vec<Value> {
    serde_json::from_str(&bench.file(LABELS)).unwrap()
}

#[cfg(unix)]
fn answers(bench: &Bench) -> Value {
    labels(bench).iter().map(|label| label["right"].clone()).collect()
}

/// How many cases were scored and how many were not, and how many the proxy won and lost.
fn counts(bench: &Bench) -> Value {
    let summary = bench.results()["summary"].take();
    json!([summary["cases"], summary["unlabelled"]["count"], summary["arms"][1]["won"], summary["arms"][1]["lost"]])
}

#[test]
fn only_labelled_cases_are_scored_and_the_others_are_shown() {
    let (bench, upstream) = cases(1, 7);
    let (status, printed) = bench.run(&upstream.url(), &FLAGS);
    assert_eq!((status, counts(&bench)), (0, json!([1, 7, 1, 0])), "{printed}");
    assert_eq!(bench.results()["summary"]["verdict"]["kind"], "too_few_labels");
    assert!(printed.contains("7 cases") && printed.contains(LABELS), "{printed}");
    let shown = |printed: &str| printed.lines().filter(|it| it.contains(r#"a: "31""#) && it.ends_with("a: 31")).count();
    assert_eq!((shown(&printed), labels(&bench).len()), (7, 7), "{printed}");

    let (_, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--show"]);
    assert_eq!((shown(&printed), labels(&bench).len()), (8, 7), "{printed}");
}

#[test]
fn a_verdict_and_a_threshold_wait_for_the_labels_that_could_overturn_them() {
    for (unlabelled, verdict) in [(1, "keep_it_on"), (14, "too_few_labels")] {
        let (bench, upstream) = cases(10, unlabelled);
        let (status, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--min-right", "95"]);
        assert_eq!((status, &bench.results()["summary"]["verdict"]["kind"]), (1, &json!(verdict)), "{printed}");
    }
}

#[test]
fn a_misspelt_expect_is_named() {
    let (bench, upstream) = cases(2, 0);
    bench.write("cases", &bench.file("cases").replacen(r#""expect""#, r#""expected""#, 1));
    let (status, printed) = bench.run(&upstream.url(), &FLAGS);
    assert!(status == 2 && printed.contains("`expected`"), "{printed}");
}

#[test]
fn routes_that_agree_need_no_label_and_meet_no_threshold() {
    let (bench, upstream) = (cases(0, 2).0, Upstream::start(Backend::LlamaCpp, [Reply::call("add", GOOD_ADD)]));
    let (status, printed) = bench.run(&upstream.url(), &["--cases", "cases", "--min-gain", "-100"]);
    let summary = bench.results()["summary"].take();
    assert_eq!((status, &summary["verdict"]), (1, &Value::Null), "{printed}");
    assert_eq!(summary["unlabelled"], json!({"count": 2, "differing": []}));
    assert!(!bench.0.path().join(LABELS).exists());
}

#[test]
fn labels_from_the_file_score_every_later_run_until_the_case_changes() {
    let (bench, upstream) = cases(0, 5);
    bench.run(&upstream.url(), &FLAGS);
    let mut filled = labels(&bench);
    for (label, right) in filled.iter_mut().zip(["tooljig", "direct", "no call", "neither"]) {
        label["right"] = right.into();
    }
    bench.write(LABELS, &format!("\u{feff}{:#}", json!(filled)).replace('\n', "\r\n"));
    assert_eq!((bench.run(&upstream.url(), &FLAGS).0, counts(&bench)), (0, json!([4, 1, 1, 1])));
    assert_eq!(labels(&bench), filled);

    // Another model makes no call. That is right in the third case, and the fourth's label cannot say.
    let silent = Upstream::start(Backend::LlamaCpp, [Reply::text("No.")]);
    assert_eq!((bench.run(&silent.url(), &FLAGS).0, counts(&bench)), (0, json!([3, 2, 0, 0])));
    assert_eq!(bench.results()["summary"]["arms"][0]["right"]["count"], 1);

    bench.write("cases", &bench.file("cases").replace("31 + 11?", "11 + 31?"));
    assert_eq!((bench.run(&upstream.url(), &FLAGS).0, counts(&bench)), (0, json!([0, 5, 0, 0])));
    assert_eq!(labels(&bench)[..5], filled);
}

#[test]
fn a_bad_labels_file_is_named_and_left_as_it_is() {
    let (bench, upstream) = cases(0, 1);
    bench.run(&upstream.url(), &FLAGS);
    let (good, asked) = (bench.file(LABELS), upstream.generations().len());
    for (text, named) in [
        (good.replace("null", r#""diretc""#), "diretc"),
        (good.replace("null", "direct"), "line"),
        (good.replace(r#""right""#, r#""rihgt""#), "rihgt"),
    ] {
        bench.write(LABELS, &text);
        let (status, printed) = bench.run(&upstream.url(), &FLAGS);
        assert!(status == 2 && printed.contains(LABELS) && printed.contains(named), "{printed}");
        assert_eq!((bench.file(LABELS), upstream.generations().len()), (text, asked));
    }
}

#[test]
#[cfg(unix)]
fn answers_at_a_terminal_are_kept_however_the_user_leaves() {
    let (ctrl_c, end_of_input) = ("\u{3}", "\u{4}");
    for (leave, status) in [(ctrl_c, 130), (end_of_input, 0), ("q\n", 0)] {
        let (bench, upstream) = cases(0, 5);
        let keys = ["2\n", "what?\n", " N \n", "\n", leave];
        let (exited, shown) = bench.run_at_terminal(&upstream.url(), &FLAGS, &keys);
        assert_eq!((exited, answers(&bench)), (status, json!(["tooljig", "no call", null, null, null])), "{shown}");
        assert_eq!(counts(&bench), json!([2, 3, 1, 0]));

        let (exited, shown) = bench.run_at_terminal(&upstream.url(), &FLAGS, &["1\n", "x\n", "direct\n"]);
        let all = json!(["tooljig", "no call", "direct", "neither", "direct"]);
        assert_eq!((exited, answers(&bench), counts(&bench)), (0, all, json!([5, 0, 1, 2])), "{shown}");
    }
}
