//! What the page says of the server, of the proxy, and of turns as a whole.

use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::Browser;
use crate::monitoring::{always, endless_call, unused_address};
use crate::rig::{Ask, BAD_ADD, Backend, End, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, file_tool, scripted};

#[test]
#[ignore = "needs chromedriver"]
fn the_page_tells_how_the_server_and_the_proxy_are() {
    let browser = Browser::start();
    a_server_that_is_down_and_then_up(&browser);
    servers_in_trouble(&browser);
    a_restart_with_as_many_turns(&browser);
    a_key_in_the_url_and_then_another_key(&browser);
    #[cfg(unix)]
    a_frozen_proxy(&browser);
    #[cfg(unix)]
    a_proxy_that_stops_during_a_turn(&browser);
}

#[test]
#[ignore = "needs chromedriver"]
fn the_page_tells_how_turns_go() {
    let browser = Browser::start();
    a_running_turn(&browser);
    errors_and_real_durations(&browser);
    a_prompt_that_is_being_read(&browser);
    what_a_failed_turn_cost_and_said(&browser);
    one_failure_among_many_turns(&browser);
    a_failure_before_many_large_turns(&browser);
    #[cfg(all(unix, feature = "mcp"))]
    an_attached_tool_that_runs_and_fails(&browser);
}

fn a_server_that_is_down_and_then_up(browser: &Browser) {
    let address = unused_address();
    let proxy = Proxy::start(&address, &[]);
    browser.open(&proxy);
    browser.expect_in("#server", &["Down", "cannot reach the model server"]);
    browser.expect("#editor code", &[&format!("{}/v1", proxy.url), &proxy.url]);

    let _upstream = Upstream::on(TcpListener::bind(&address).unwrap(), Backend::Ollama, []);
    browser.expect_in("#server", &["Up: Ollama 0.24.0", &address]);
    browser.expect("#server .models li", &["m"]);
}

fn servers_in_trouble(browser: &Browser) {
    let loading = r#"{"error": {"message": "Loading model"}}"#;
    for (answer, parts) in [
        (Some((503, loading)), ["Loading", ""]),
        (Some((401, "{}")), ["Wants a key", "--upstream-api-key"]),
        (Some((500, "{}")), ["Failing", "500"]),
        (Some((404, "{}")), ["Failing", "404"]),
        (Some((200, "<html>")), ["Failing", "not those of a model server"]),
        (None, ["Not answering", ""]),
    ] {
        let proxy = Proxy::start(&always(answer), &[]);
        browser.open(&proxy);
        assert_eq!(browser.texts("#editor code").len(), 2, "the editor's URLs do not wait for the server");
        browser.expect_in("#server", &parts);
        browser.expect("#server .good", &[]);
    }

    let (proxy, upstream) = scripted(Backend::Generic, &[], []);
    browser.open(&proxy);
    for (delay, state) in [(0, "Up"), (60, "Not answering"), (0, "Up")] {
        upstream.delay("/", Duration::from_secs(delay));
        browser.expect_in("#server", &[state]);
    }
}

fn a_restart_with_as_many_turns(browser: &Browser) {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::call("add", GOOD_ADD)]);
    browser.open(&proxy);
    ask_add().with("model", "before").send(&proxy);
    browser.expect("#turns .summary > b", &["before"]);
    browser.click("a[href='#eventful']");

    let proxy = restart(proxy, &upstream, &[]);
    ask_add().with("model", "after").send(&proxy);
    browser.expect_in("#notice", &["restarted"]);
    browser.expect("#turns .summary > b", &["after"]);
    browser.expect(".total[aria-current]", &["1 turn"]);
    browser.click("#notice button");
    browser.expect("#notice", &[]);
}

fn restart(proxy: Proxy, upstream: &Upstream, flags: &[&str]) -> Proxy {
    let address = proxy.url.replace("http://", "");
    drop(proxy);
    Proxy::start(&upstream.url(), &[&["--listen", &address], flags].concat())
}

fn a_key_in_the_url_and_then_another_key(browser: &Browser) {
    let (proxy, upstream) = scripted(Backend::Generic, &["--api-key", "first"], []);
    browser.go(&format!("{}/tooljig/", proxy.url.replace("//", "//me:first@")));
    browser.expect("#state", &["live"]);
    browser.expect_in("#editor", &[&proxy.url, "--api-key"]);
    assert!(!browser.texts("body")[0].contains("first"));

    let proxy = restart(proxy, &upstream, &["--api-key", "second"]);
    browser.expect("#state", &["wrong key"]);
    browser.expect_in("#trouble", &["as the password"]);
    drop(proxy);
    browser.expect("#state", &["offline"]);
}

#[cfg(unix)]
fn a_frozen_proxy(browser: &Browser) {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], []);
    browser.open(&proxy);
    proxy.signal("STOP");
    browser.expect("#state", &["not answering"]);
    browser.expect_in("#server", &["Unknown"]);
    proxy.signal("CONT");
    browser.expect("#state", &["live"]);
    browser.expect("#trouble", &[]);
}

#[cfg(unix)]
fn a_proxy_that_stops_during_a_turn(browser: &Browser) {
    let (mut proxy, upstream) = scripted(Backend::Generic, &[], [Reply::Pause(Say::text("Hello"))]);
    browser.open(&proxy);
    let mut response = Ask::new("Hi").streamed(true).open(&proxy);
    browser.expect_in("#running article", &["running"]);
    proxy.signal("TERM");
    browser.expect("#state", &["stopping"]);
    for _ in 0..4 {
        let before = browser.texts("#running .progress");
        browser.wait("#running .progress", |later| later.len() == 1 && later != before);
    }
    upstream.resume();
    response.body_mut().read_to_string().unwrap();
    assert!(proxy.exit_status().success());
    browser.expect_in("#trouble", &["has stopped"]);
}

fn a_prompt_that_is_being_read(browser: &Browser) {
    let event = |more: &str| format!("data: {{\"choices\": [{{\"delta\": {{}}}}]{more}}}\n\n");
    let progress = event(r#", "prompt_progress": {"total": 2000, "cache": 500, "processed": 1000}"#);
    let reading = Reply::Broken("text/event-stream", progress, End::Trickle(event("")));
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &["--keep-alive", "50ms"], [reading]);
    browser.open(&proxy);
    let _response = ask_add().streamed(true).open(&proxy);
    browser.expect_in("#running article", &["has read 50%", "prompt of 2,000 tokens (tools ", "cached 25%"]);
    assert_eq!(upstream.generations()[0]["return_progress"], true);
}

fn what_a_failed_turn_cost_and_said(browser: &Browser) {
    let replies = [Reply::call("add", BAD_ADD), Reply::envelope(&[("add", BAD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &["--max-retries", "1"], replies);
    browser.open(&proxy);
    assert_eq!(ask_add().send(&proxy).status, 400);
    browser.expect_in("#turns .facts", &["2 generations · 30 tokens"]);
    let told = ask_add().streamed(true).send(&proxy).text;
    browser.expect_in("#turns .explanation", &[told.trim()]);

    let proxy = Proxy::start(&unused_address(), &[]);
    browser.open(&proxy);
    ask_add().with("model", "qwen3").send(&proxy);
    browser.expect_in("#turns .summary", &["refused", "qwen3"]);
}

fn a_failure_before_many_large_turns(browser: &Browser) {
    let large = Reply::call("write", &json!({"path": "a", "content": "x".repeat(32_000)}).to_string());
    let (proxy, _upstream) = scripted(Backend::Generic, &["--max-retries", "0"], [Reply::call("add", BAD_ADD), large]);
    let ask = ask_add().tool(file_tool("write"));
    (0..151).for_each(|_| drop(ask.send(&proxy)));
    browser.go(&format!("{}/tooljig/#failed", proxy.url));
    browser.expect_in("#gone", &["no longer kept"]);
    browser.expect("#turns .outcome", &["failed"]);
}

#[cfg(all(unix, feature = "mcp"))]
fn an_attached_tool_that_runs_and_fails(browser: &Browser) {
    let flags = ["--mcp", "python3 tests/proxy/attached/awkward.py", "--tool-timeout", "5"];
    let (proxy, _upstream) = scripted(Backend::Generic, &flags, [Reply::call("hang", "{}"), Reply::text("It hung.")]);
    browser.open(&proxy);
    std::thread::scope(|scope| {
        scope.spawn(|| Ask::new("Hang.").send(&proxy));
        browser.expect_in("#running .progress", &["running hang"]);
    });
    browser.expect("#turns .outcome", &["unchanged", "tool failed"]);
    browser.expect_in("#turns article", &["round 2"]);
    browser.expect_in("#turns article.bad", &["round 1", "hang failed in 5.", "no result within 5 s"]);
}

fn a_running_turn(browser: &Browser) {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--keep-alive", "50ms"], [endless_call()]);
    browser.open(&proxy);
    let response = Ask::new("Write it.").tool(file_tool("write")).streamed(true).open(&proxy);
    browser.expect_in("#running article", &["running", "writing a call to write", " tokens · ", " s"]);
    let first = browser.texts("#running .progress");
    browser.wait("#running .progress", |later| later != first);
    drop(response);
    browser.expect("article .outcome", &["cancelled"]);
}

fn errors_and_real_durations(browser: &Browser) {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--turn-timeout", "200ms"], [Reply::Silence]);
    browser.open(&proxy);
    for ask in [ask_add(), ask_add().streamed(true), Ask::new("Hi")] {
        ask.send(&proxy);
    }
    browser.expect("#turns .error", &["504 the turn took longer than 200ms, the limit of --turn-timeout"; 3]);

    let (proxy, _upstream) = scripted(Backend::Generic, &["--observe"], [Reply::Error(500, "out of memory".into())]);
    browser.open(&proxy);
    ask_add().send(&proxy);
    browser.expect("#turns .error", &["500 out of memory"]);

    let proxy = Proxy::start(&unused_address(), &["--observe"]);
    browser.open(&proxy);
    ask_add().send(&proxy);
    browser.expect_in("#turns .error", &["502 cannot reach the model server"]);

    let broken = Reply::Broken("text/event-stream", "data: {}\n\n".into(), End::Cut);
    let (proxy, upstream) = scripted(Backend::Generic, &[], [broken, Reply::Pause(Say::text("Hello"))]);
    browser.open(&proxy);
    Ask::new("Hi").streamed(true).send(&proxy);
    browser.expect_in("#turns .error", &["broke off"]);
    let mut response = Ask::new("Hi").streamed(true).open(&proxy);
    browser.expect_in("#running .facts", &[" s"]);
    upstream.resume();
    response.body_mut().read_to_string().unwrap();
    browser.expect_in("#turns .summary", &["relayed", " s"]);
}

fn one_failure_among_many_turns(browser: &Browser) {
    let written = Reply::call("write", r#"{"Path": "a"}"#);
    let replies = [Reply::call("add", BAD_ADD)].into_iter().chain(vec![written; 50]).chain([Reply::text("Hi")]);
    let (proxy, _upstream) = scripted(Backend::Generic, &["--max-retries", "0"], replies);
    let ask = ask_add().tool(file_tool("write"));
    (0..151).for_each(|_| drop(ask.send(&proxy)));
    browser.open(&proxy);
    browser.expect(".total", &["151 turns", "51 changed or failed", "1 failed", "50 repaired", "100 unchanged"]);
    browser.expect("#tools tbody td", &["add", "1", "0", "0", "write", "0", "0", "50"]);

    browser.click("a[href='#failed']");
    browser.expect("#turns .outcome", &["failed"]);
    browser.post("/refresh", &json!({}));
    browser.expect("#turns .outcome", &["failed"]);

    browser.expect_in("#server", &["Up"]);
    browser.run("getSelection().selectAllChildren(document.querySelector('#tools code'))");
    // Time for several polls.
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(browser.run("return getSelection().toString()"), "add");

    browser.click("a[href='#']");
    browser.resize(390);
    assert!(["#outcomes", "#server-light", "#turns article"].into_iter().all(|part| browser.is_on_screen(part)));
    assert_eq!(browser.run("return document.documentElement.scrollWidth <= 390"), true);

    browser.run("document.querySelector('a[href=\"#failed\"]').focus()");
    browser.expect("#gone", &[]);
    (0..52).for_each(|_| drop(ask.send(&proxy)));
    browser.expect_in("#gone", &["3 older turns no longer kept"]);
    assert_eq!(browser.texts("#turns .outcome").len(), 200);
    assert_eq!(browser.run("return document.activeElement.hash"), "#failed");

    browser.run("scrollTo(0, 3000)");
    drop(proxy);
    browser.expect("#state", &["offline"]);
    assert!(browser.is_on_screen("#trouble") && !browser.is_on_screen("h1"));
    browser.resize(1200);
}
