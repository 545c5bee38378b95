//! One slow thing delays nothing else, and a stream has a sign of life whatever it waits for.

use std::time::Duration;

use super::assert_serves;
use crate::rig::{Api, Ask, Backend, GOOD_ADD, Proxy, Reply, Say, Socket, Upstream, ask_add, one_add, scripted};

const EAGER: [&str; 2] = ["--keep-alive", "50ms"];

#[test]
fn a_log_that_nobody_reads() {
    let upstream = Upstream::start(Backend::Generic, [Reply::call("add", GOOD_ADD)]);
    let proxy = Proxy::unheard(&upstream.url(), &["-vv"]);
    // Its body alone fills the pipe.
    assert_eq!(Ask::new(&"word ".repeat(50_000)).tool(crate::rig::add()).send(&proxy).called(), one_add());
    assert_serves(&proxy);
    #[cfg(unix)]
    {
        let mut proxy = proxy;
        proxy.signal("TERM");
        assert!(proxy.exit_status().success());
    }
}

#[test]
fn a_stream_is_kept_alive_while_its_model_loads() {
    for (api, ask) in Api::ALL.into_iter().map(|api| (api, ask_add())).chain([(Api::Chat, Ask::new("Relayed"))]) {
        let (proxy, upstream) = scripted(Backend::LlamaCpp, &EAGER, [Reply::text("Hi")]);
        upstream.delay("/props", Duration::from_millis(400));
        let ask = ask.via(api, true);
        let mut response = ask.open(&proxy);
        assert!(upstream.generations().is_empty(), "{api:?}");
        assert_eq!(ask.read(200, &response.body_mut().read_to_string().unwrap()).text, "Hi");
    }
}

#[test]
fn a_relayed_stream_is_kept_alive_between_the_servers_frames() {
    for (backend, api, sign) in
        [(Backend::Generic, Api::Chat, r#""delta":{}"#), (Backend::Ollama, Api::Ollama, r#""content":"""#)]
    {
        let (proxy, upstream) = scripted(backend, &EAGER, [Reply::Pause(Say::text("Hi"))]);
        let mut socket = Socket::asking(&proxy, &Ask::new("Relayed").via(api, true));
        for text in ["Hi", sign, sign] {
            socket.read_until(text);
        }
        upstream.resume();
        assert!(socket.read_to_end().contains("stop"));
    }
}

#[test]
fn an_ollama_that_is_slow_to_list_its_models_is_still_known_and_asked_only_once() {
    let upstream = Upstream::start(Backend::Ollama, [Reply::call("add", GOOD_ADD)]);
    upstream.delay("/v1/models", Duration::from_secs(6));
    let proxy = Proxy::start(&upstream.url(), &[]);
    assert_serves(&proxy);
    let listings = upstream.seen_with_probes().into_iter().filter(|seen| seen.path == "/v1/models");
    assert_eq!((listings.count(), upstream.last_seen().path.as_str()), (1, "/api/chat"));
}
