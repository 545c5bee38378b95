//! A key stays with the server, and a request stays under the server's prefix.

use serde_json::json;

use crate::rig::{Ask, Backend, Proxy, Reply, Socket, Upstream, ask_add, eventually, http, scripted};

const KEY: &str = "sk-not/for-show";

#[test]
fn a_key_that_the_server_quotes_is_shown_nowhere() {
    let (refusal, folder) = (format!("Incorrect key {KEY}"), tempfile::tempdir().unwrap());
    let in_stream = format!("data: {}\n\n", json!({"error": {"message": refusal}})).replace('/', "\\/");
    let bearer = format!("Bearer {KEY}");
    for (flags, headers) in [(&["--upstream-api-key", KEY][..], &[][..]), (&[], &[("authorization", &*bearer)])] {
        for reply in [Reply::Error(401, refusal.clone()), Reply::Raw("text/event-stream", in_stream.clone())] {
            let flags = [flags, &["-vv", "--record", folder.path().to_str().unwrap()]].concat();
            let (proxy, _upstream) = scripted(Backend::Generic, &flags, [reply]);
            let mut shown = [ask_add(), Ask::new("Relayed")]
                .map(|it| it.streamed(true).send_with(&proxy, headers).error.unwrap())
                .to_vec();
            let mut passed = http(&format!("{}/v1/completions", proxy.url), headers, Some(&json!({})));
            shown.push(passed.body_mut().read_to_string().unwrap());
            shown.push(proxy.log_with("outcome="));
            shown.push(http(&format!("{}/tooljig/turns", proxy.url), &[], None).body_mut().read_to_string().unwrap());
            assert!(
                shown.iter().all(|text| text.contains("Incorrect key ***") && !text.contains("for-show")),
                "{shown:#?}"
            );
            eventually("the turn is recorded", || folder.path().read_dir().unwrap().count() > 0);
        }
    }
    for file in folder.path().read_dir().unwrap() {
        assert!(!std::fs::read_to_string(file.unwrap().path()).unwrap().contains("for-show"));
    }
}

#[test]
fn no_path_leaves_the_servers_prefix() {
    let upstream = Upstream::start(Backend::Generic, []);
    let proxy = Proxy::start(&format!("{}/team", upstream.url()), &[]);
    for path in [
        "/../other",
        "/a/%2e%2E/%2e./other",
        "/..%2fother",
        "/%252e%252e/other",
        "/..;/other",
        "/..%5cother",
        "/../other/chat/completions",
    ] {
        let reply = Socket::posting(&proxy, path, &ask_add().body().to_string()).read_to_end();
        super::assert_says(&reply, 400, "`..`");
    }
    assert!(upstream.seen_with_probes().iter().all(|seen| !seen.path.contains("other")));
}
