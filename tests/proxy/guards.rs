//! Who gets in: hosts, origins and keys.

use serde_json::json;

use crate::rig::{Api, Backend, Proxy, Reply, Socket, Upstream, ask_add, http, scripted};

const KEY: &str = "our-secret";
const ROUTES: [&str; 5] = ["/v1/models", "/api/tags", "/tooljig/", "/tooljig/health", "/tools/list"];

fn status(proxy: &Proxy, path: &str, headers: &[(&str, &str)]) -> u16 {
    http(&format!("{}{path}", proxy.url), headers, None).status().as_u16()
}

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_route_with_the_flag_to_allow_it() {
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::text("Hi")]);
    for (header, flag) in
        [(("host", "foreign.test"), "--allow-host"), (("origin", "https://foreign.test"), "--allow-origin")]
    {
        for path in ROUTES {
            assert_eq!(status(&proxy, path, &[header]), 403, "{path}");
        }
        for api in Api::ALL {
            let answer = ask_add().via(api, true).send_with(&proxy, &[header]);
            assert_eq!((answer.status, answer.error.unwrap().contains(flag)), (403, true));
        }
    }
    assert_eq!(upstream.seen().len(), 0);
}

#[test]
fn containers_editors_and_named_sites_get_in_and_the_server_sees_no_origin() {
    let flags = ["--allow-host", "llm.test", "--allow-origin", "https://*.team.test"];
    let (proxy, upstream) = scripted(Backend::Ollama, &flags, [Reply::text("Hi")]);
    for host in ["host.docker.internal:11480", "LLM.test:443"] {
        assert_eq!(ask_add().send_with(&proxy, &[("host", host)]).text, "Hi");
    }
    for origin in ["vscode-webview://1a2b", "https://chat.team.test"] {
        let response = http(&format!("{}/v1/models", proxy.url), &[("origin", origin)], None);
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["access-control-allow-origin"], origin);
        assert_eq!(ask_add().send_with(&proxy, &[("origin", origin)]).text, "Hi");
    }
    assert!(upstream.seen_with_probes().iter().all(|seen| !seen.headers.contains_key("origin")));
}

#[test]
fn a_preflight_needs_an_allowed_origin_and_no_key() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--api-key", KEY], []);
    let preflight = |origin: &str| {
        let asks = "access-control-request-method: POST\r\naccess-control-request-headers: x-api-key";
        let head = format!("OPTIONS /v1/messages HTTP/1.1\r\nconnection: close\r\norigin: {origin}\r\n{asks}\r\n\r\n");
        Socket::sending(&proxy, &head).read_to_end()
    };
    let granted = preflight("http://localhost:5173");
    for part in ["204", "allow-origin: http://localhost:5173", "allow-methods: POST", "allow-headers: x-api-key"] {
        assert!(granted.contains(part), "{granted}");
    }
    let refused = preflight("https://foreign.test");
    assert!(refused.starts_with("HTTP/1.1 403") && !refused.contains("access-control"), "{refused}");
}

#[test]
fn the_key_is_needed_everywhere_but_on_the_health_route() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--api-key", KEY], [Reply::text("Hi")]);
    for path in ROUTES {
        assert_eq!(status(&proxy, path, &[]) == 401, path != "/tooljig/health", "{path}");
    }
    assert_eq!(status(&proxy, "/tooljig/health/../../v1/models", &[]), 401);
    for wrong in ["Bearer our-secre", "Bearer our-secrets", "Bearer ", KEY, "Basic !"] {
        assert_eq!(status(&proxy, "/v1/models", &[("authorization", wrong)]), 401, "{wrong}");
    }
    let refused = ask_add().via(Api::Anthropic, false).send(&proxy);
    assert_eq!(refused.field("error")["type"], "authentication_error");
    let page = http(&format!("{}/tooljig/", proxy.url), &[], None);
    assert_eq!(page.headers()["www-authenticate"], "Basic realm=\"tooljig\"");
}

#[test]
fn our_key_comes_in_three_ways_and_is_neither_forwarded_nor_logged() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &["--api-key", KEY], [Reply::text("Hi")]);
    // The last is `me:our-secret`.
    for shown in
        [("authorization", "bearer our-secret"), ("x-api-key", KEY), ("authorization", "Basic bWU6b3VyLXNlY3JldA==")]
    {
        assert_eq!(ask_add().send_with(&proxy, &[shown]).text, "Hi");
        assert_eq!(status(&proxy, "/props", &[shown]), 200);
    }
    let seen = upstream.seen_with_probes();
    assert!(
        seen.iter().all(|seen| !seen.headers.contains_key("authorization") && !seen.headers.contains_key("x-api-key"))
    );
    assert_eq!(status(&proxy, "/props", &[("x-api-key", "our-secret-mistyped")]), 401);
    assert!(!proxy.log_with("refused a request").contains(KEY));
}

#[test]
fn the_servers_key_replaces_the_clients_on_every_request() {
    let (proxy, upstream) = scripted(Backend::Ollama, &["--upstream-api-key", "theirs"], [Reply::text("Hi")]);
    ask_add().send_with(&proxy, &[("authorization", "Bearer dummy"), ("x-api-key", "dummy")]);
    http(&format!("{}/api/pull", proxy.url), &[], Some(&json!({})));
    for seen in upstream.seen_with_probes() {
        assert_eq!((&*seen.headers["authorization"], seen.headers.get("x-api-key")), ("Bearer theirs", None));
    }
}

#[test]
fn a_key_that_cannot_work_stops_the_start_and_is_not_printed() {
    let url = Upstream::start(Backend::Generic, []).url();
    assert!(Proxy::refusal(&["--upstream", &url, "--api-key", " "]).contains("--api-key is empty"));
    let refusal = Proxy::refusal(&["--upstream", &url, "--upstream-api-key", "geheim\u{e4}"]);
    assert!(refusal.contains("ASCII") && !refusal.contains("geheim"), "{refusal}");
}

#[test]
fn beyond_loopback_a_missing_key_is_a_warning_and_with_attached_tools_a_refusal() {
    let url = Upstream::start(Backend::Generic, []).url();
    let flags = ["--upstream", &url, "--listen", "0.0.0.0:0"];
    Proxy::with_flags(&flags).log_with("beyond loopback with no --api-key");
    assert!(Proxy::refusal(&[&flags[..], &["--mcp", "true"]].concat()).contains("needs --api-key"));
}

#[test]
fn every_reply_has_the_id_of_its_log_line() {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::text("Hi")]);
    let url = format!("{}/v1/models", proxy.url);
    let replies = [ask_add().open(&proxy), http(&url, &[("host", "foreign.test")], None), http(&url, &[], None)];
    let [turn, refused, passed] = replies.map(|reply| reply.headers()["x-request-id"].to_str().unwrap().to_owned());
    assert!(turn != refused && refused != passed);
    proxy.log_with(&turn);
    proxy.log_with(&refused);
}

#[test]
fn no_key_goes_to_a_guessed_address_until_a_model_server_has_answered_there() {
    let (stranger, server) =
        (Upstream::start(Backend::Generic, []), Upstream::start(Backend::LlamaCpp, [Reply::text("Hi")]));
    let candidates = format!("{}/something-else,{}", stranger.url(), server.url());
    for (flags, key) in [(&["--upstream-api-key", "theirs"][..], "Bearer theirs"), (&[], "Bearer the-clients")] {
        server.serve("/v1/models", json!({}));
        server.serve("/api/version", json!({}));
        let proxy = Proxy::with_flags(&[&["--candidates", &candidates], flags].concat());
        let ask = || ask_add().send_with(&proxy, &[("authorization", "Bearer the-clients")]);
        assert_eq!(ask().status, 502);
        server.serve("/v1/models", json!({"data": [{"id": "m", "owned_by": "llamacpp"}]}));
        assert_eq!(ask().text, "Hi");
        assert!(
            server
                .seen()
                .iter()
                .any(|seen| seen.path.ends_with("/completions") && seen.headers["authorization"] == key)
        );
    }
    assert!(
        stranger.seen_with_probes().len() > 2
            && stranger.seen_with_probes().iter().all(|seen| !seen.headers.contains_key("authorization"))
    );
}

#[test]
fn beyond_loopback_without_a_key_a_foreign_name_gets_no_page() {
    let upstream = Upstream::start(Backend::Generic, []);
    let mut proxy = Proxy::start(&upstream.url(), &["--listen", "0.0.0.0:0"]);
    proxy.url = proxy.url.replace("0.0.0.0", "127.0.0.1");
    for path in ["/tooljig/", "/tooljig/turns", "/tooljig/server", "/tooljig/recordings/a.json"] {
        assert_eq!(status(&proxy, path, &[("host", "foreign.test")]), 403, "{path}");
    }
    assert_eq!(status(&proxy, "/tooljig/turns", &[]), 200);
    assert_eq!(status(&proxy, "/tooljig/health", &[("host", "foreign.test")]), 200);
}
