//! Recordings as the cases of `tooljig bench`.

use std::fs;

use serde_json::{Value, json};

use super::{REPAIRABLE, Recorded, read};
use crate::bench::Bench;
use crate::rig::{Api, Ask, Backend, GOOD_ADD, Proxy, Reply, Upstream, ask_add, tool};

fn server(replies: impl IntoIterator<Item = Reply>) -> Upstream {
    Upstream::start(Backend::Generic, [Reply::text("Hello")].into_iter().chain(replies))
}

#[test]
fn a_recording_is_scored_only_if_it_says_what_it_expects() {
    let recorded = Recorded::start(Backend::Generic, &["--record-all"], [Reply::call("add", GOOD_ADD)]);
    let file = recorded.turn(&ask_add().via(Api::Anthropic, true)).1;
    recorded.turn(&Ask::new("A turn with no tools"));
    let (upstream, bench, folder) = (server([Reply::call("add", REPAIRABLE)]), Bench::new(), recorded.path());
    let flags = ["--cases", folder.to_str().unwrap(), "--resume"];
    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    let mut results = bench.results();
    assert_eq!((&results["summary"]["cases"], &results["summary"]["unlabelled"]["count"]), (&json!(0), &json!(1)));
    let asked = &upstream.generations()[1];
    assert_eq!((&asked["messages"], &asked["tools"]), (&ask_add().body()["messages"], &ask_add().body()["tools"]));

    // Earlier releases stored such a case under another digest, with scores by the proxy's own decisions.
    let row = results["cases"][0].as_object_mut().unwrap();
    row.extend([("digest".into(), json!("0123456789abcdef")), ("wants_call".into(), json!(true))]);
    for (route, trial) in row["trials"].as_object_mut().unwrap() {
        (trial["right"], trial["valid"], trial["faults"]) = (json!(route == "tooljig"), json!(true), json!([]));
    }
    results["summary"]["verdict"] = json!({"kind": "keep_it_on", "sentence": ""});
    bench.write("tooljig-bench.json", &results.to_string());
    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    let saved = bench.results();
    let (trial, stored) = (&saved["cases"][0]["trials"]["tooljig"], &results["cases"][0]["trials"]["tooljig"]);
    assert_eq!((&saved["summary"]["verdict"], &trial["right"]), (&Value::Null, &Value::Null));
    assert_eq!(trial["calls"], stored["calls"]);

    let mut labelled = read(&file);
    labelled["expect"] = json!([{"name": "add", "arguments": {"a": [1], "b": [2]}}]);
    fs::write(&file, labelled.to_string()).unwrap();
    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    assert_eq!(bench.results()["summary"]["arms"][1]["faults"], json!({"wrong_arguments": 1}));
}

#[test]
fn recordings_in_which_the_proxy_changed_a_payment_do_not_speak_for_it() {
    const PAYMENTS: usize = 8;
    let amount = json!({"type": "object", "properties": {"amount": {"type": "integer", "maximum": 1000}}});
    let ask = Ask::new("Send 5000 to Bob.").tool(tool("send", "", &amount));
    let draft = || Reply::call("send", r#"{"amount": 5000}"#);
    let changed = || vec![draft(), Reply::envelope(&[("send", r#"{"amount": 500}"#)])];
    let forcing = ["--on-conflict", "force"];
    let recorded = Recorded::start(Backend::Generic, &forcing, (0..PAYMENTS).flat_map(|_| changed()));
    for _ in 0..PAYMENTS {
        assert_eq!(recorded.turn(&ask).0.called(), json!([["send", {"amount": 500}]]));
    }

    // The routes take turns to go first.
    let two_cases = || [vec![draft()], changed(), changed(), vec![draft()]].concat();
    let upstream = server((0..PAYMENTS / 2).flat_map(|_| two_cases()));
    let (proxy, bench, folder) = (Proxy::start(&upstream.url(), &forcing), Bench::new(), recorded.path());
    let flags = ["--cases", folder.to_str().unwrap(), "--proxy", &proxy.url, "--resume"];
    let (status, printed) = bench.run(&upstream.url(), &flags);
    let summary = bench.results()["summary"].take();
    assert_eq!((status, &summary["cases"], &summary["verdict"]), (0, &json!(0), &Value::Null), "{printed}");
    let beside = printed.lines().filter(|line| line.contains("amount: 5000 ") && line.ends_with("amount: 500"));
    assert!(beside.count() == PAYMENTS && !printed.contains("keep it on") && !printed.contains('%'), "{printed}");

    let labels = bench.file("tooljig-labels.json").replace(r#""right": null"#, r#""right": "direct""#);
    bench.write("tooljig-labels.json", &labels);
    assert_eq!(bench.run(&upstream.url(), &flags).0, 0);
    let summary = bench.results()["summary"].take();
    assert_eq!((&summary["arms"][1]["lost"], &summary["verdict"]["kind"]), (&json!(PAYMENTS), &json!("no_gain")));
}
