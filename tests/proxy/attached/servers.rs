//! MCP servers that change, fail and refuse to stop.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{AWKWARD, awkward, call, fetch, list, run};
use crate::rig::{Ask, Backend, Proxy, Reply, Upstream, eventually, scripted};

const TOOLS: [&str; 6] = ["about", "crash", "echo", "flood", "hang", "spend"];

struct HttpServer {
    process: Child,
    port: String,
}

impl HttpServer {
    fn start(port: &str, options: &[&str]) -> Self {
        let mut command = Command::new("python3");
        let mut process = command
            .args([AWKWARD, "--http", port])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, port }
    }

    fn config(&self) -> NamedTempFile {
        let url = format!("http://127.0.0.1:{}/mcp?token=sesame", self.port);
        config_file(&json!({"remote": {"url": url, "headers": {"Authorization": "Bearer sesame"}}}))
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn config_file(servers: &Value) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("// Servers.\n{}", json!({"mcpServers": servers}))).unwrap();
    file
}

fn about(proxy: &Proxy) -> Value {
    serde_json::from_str(&run(proxy, "about", &json!({})).unwrap()).unwrap()
}

fn assert_works(proxy: &Proxy) {
    assert_eq!(run(proxy, "echo", &json!({"text": "a"})).unwrap(), r#"{"text": "a"}"#);
}

#[test]
fn every_page_is_listed_and_the_next_request_has_the_new_schema() {
    for options in ["", "--announce", "--modern"] {
        let (proxy, upstream) = scripted(Backend::Generic, &["--mcp", &awkward(options)], [Reply::text("Hi.")]);
        assert_eq!(list(&proxy, &[]), TOOLS, "{options}");
        assert_eq!(call(&proxy, "echo", &json!({"text": "four"})).0, 200);
        run(&proxy, "spend", &json!({})).unwrap();
        assert_eq!(call(&proxy, "echo", &json!({"text": "four"})).1["error"]["pointer"], "/text", "{options}");
        Ask::new("Hello").send(&proxy);
        assert_eq!(
            upstream.generations()[0]["tools"][2]["function"]["parameters"]["properties"]["text"]["maxLength"],
            3
        );
    }
}

#[test]
fn tools_of_the_same_name_each_reach_their_own_server() {
    let (one, two) = (format!("one={}", awkward("")), format!("two={}", awkward("")));
    let (proxy, _) = scripted(Backend::Generic, &["--mcp", &one, "--mcp", &two, "--allow-tool", "echo,spend"], []);
    assert_eq!(list(&proxy, &[]), ["one__echo", "one__spend", "two__echo", "two__spend"]);
    run(&proxy, "two__spend", &json!({})).unwrap();
    let statuses = ["one__echo", "two__echo", "echo"].map(|name| call(&proxy, name, &json!({"text": "four"})).0);
    assert_eq!(statuses, [200, 400, 404]);
}

#[test]
fn a_server_that_cannot_start_is_reported_and_tried_again() {
    let blocker = NamedTempFile::new().unwrap();
    let server = awkward(&format!("--unless '{}'", blocker.path().display()));
    let flags = ["--mcp", &server, "--mcp", "./no-such-program", "--mcp", "python3 examples/calculator.py"];
    let (proxy, upstream) = scripted(Backend::Generic, &flags, [Reply::text("Hi.")]);
    proxy.log_with("the database is locked");
    proxy.log_with("its command cannot be run");
    assert_eq!(run(&proxy, "add", &json!({"a": 1, "b": 2})).unwrap(), "3");
    assert_eq!(
        fetch(&proxy, "/tools/list", &[], None).1["tooljig"]["unavailable"],
        json!(["awkward", "no-such-program"])
    );

    let answer = Ask::new("Hello").send(&proxy);
    assert_eq!(answer.field("tooljig")["warnings"][0], "the tool server `awkward` is not running");
    assert!(
        upstream.generations()[0]["messages"][0]["content"].as_str().unwrap().contains("missing: awkward, no-such")
    );

    drop(blocker);
    eventually("it starts", || list(&proxy, &[]).len() == TOOLS.len() + 4);
}

#[test]
fn a_hang_or_a_crash_costs_only_that_call() {
    let (proxy, _) = scripted(Backend::Generic, &["--mcp", &awkward(""), "--timeout-argument", "60"], []);
    assert!(run(&proxy, "hang", &json!({"timeout": 0.2})).unwrap_err().contains("no result within"));
    assert_works(&proxy);
    for _ in 0..2 {
        assert!(run(&proxy, "crash", &json!({})).unwrap_err().contains("the tool server `awkward` failed"));
        assert_works(&proxy);
    }
    proxy.log_with("exit status: 3");
}

#[test]
fn a_result_of_50_megabytes_costs_only_that_call() {
    let server = HttpServer::start("0", &[]);
    let config = server.config();
    for flags in [["--mcp", &awkward("")], ["--mcp-config", config.path().to_str().unwrap()]] {
        let (proxy, _) = scripted(Backend::Generic, &flags, []);
        let (processes, before) = (about(&proxy), proxy.peak_bytes());
        assert!(run(&proxy, "flood", &json!({"count": 25_000_000})).unwrap_err().contains("8388608 bytes"));
        assert_eq!(about(&proxy), processes, "the server was restarted");
        if let Some((before, after)) = before.zip(proxy.peak_bytes()) {
            // Linux counts pages loosely, so the peak can seem to fall.
            assert!(after < before + (30 << 20), "the peak went from {before} to {after} bytes");
        }
        assert!(run(&proxy, "flood", &json!({"count": 1_000_000})).unwrap().ends_with("longer than 32768 bytes]"));
    }
}

#[test]
fn a_server_over_http_is_found_again_and_its_secrets_stay_out_of_the_log() {
    let server = HttpServer::start("0", &[]);
    let (config, port) = (server.config(), server.port.clone());
    let flags = ["--mcp-config", config.path().to_str().unwrap(), "--timeout-argument", "60"];
    let (proxy, _) = scripted(Backend::Generic, &flags, []);
    assert_eq!(list(&proxy, &[]), TOOLS);
    assert!(run(&proxy, "hang", &json!({"timeout": 0.2})).is_err());
    assert_works(&proxy);

    assert!(!run(&proxy, "crash", &json!({})).unwrap_err().contains("sesame"));
    drop(server);
    assert!(run(&proxy, "echo", &json!({})).unwrap_err().contains("`remote` is not running"));
    let _server = HttpServer::start(&port, &[]);
    eventually("it is back", || list(&proxy, &[]) == TOOLS);
    assert_works(&proxy);
    assert!(!proxy.log_with("failed to start").contains("sesame"));
}

#[test]
fn a_server_gets_its_own_variables_and_none_of_ours() {
    let entry = json!({"command": "python3", "args": [AWKWARD], "env": {"TEST_OWN": "${TEST_SHARED}!"}});
    let (config, upstream) = (config_file(&json!({"local": entry})), Upstream::start(Backend::Generic, []));
    let flags = ["--upstream", &upstream.url(), "--mcp-config", config.path().to_str().unwrap()];
    let proxy = Proxy::with_variables(&flags, &[("TOOLJIG_UPSTREAM_API_KEY", "sesame"), ("TEST_SHARED", "x")]);
    let variables = about(&proxy)["variables"].take();
    assert_eq!((&variables["TEST_OWN"], &variables["TEST_SHARED"]), (&json!("x!"), &json!("x")));
    assert!(!variables.to_string().contains("TOOLJIG_"), "{variables}");
}

#[test]
fn no_process_outlives_the_proxy() {
    let is_running = |id: &Value| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", &id.to_string()]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    for signal in ["TERM", "KILL"] {
        let (mut proxy, _) = scripted(Backend::Generic, &["--mcp", &awkward("--stubborn")], []);
        let processes = about(&proxy)["processes"].as_array().unwrap().clone();
        assert_eq!(processes.iter().filter(|id| is_running(id)).count(), 2);
        proxy.signal(signal);
        proxy.exit_status();
        eventually("the server and its own child are gone", || !processes.iter().any(is_running));
    }
}

#[test]
fn a_malformed_tool_or_a_flood_of_lines_costs_only_itself() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--mcp", &awkward("--sloppy")], []);
    assert_eq!(list(&proxy, &[]), ["about", "bare", "crash", "echo", "flood", "hang", "spend"]);
    assert_eq!(call(&proxy, "bare", &json!({})).0, 200);
    let log = proxy.log_with("a tool was left out");
    assert!(log.contains("the rest are left out") && log.lines().count() < 300, "{}", log.len());
}

#[test]
fn numbers_keep_their_digits_both_ways_on_every_transport() {
    const ARGUMENTS: &str = r#"{"id":123456789012345678901234,"price":0.10000000000000000001,"sum":1.50}"#;
    let check = |flags: &[&str]| {
        let (proxy, _) = scripted(Backend::Generic, flags, []);
        let body = json!({"name": "rows", "arguments": ARGUMENTS});
        let mut response = crate::rig::http(&format!("{}/tools/call", proxy.url), &[], Some(&body));
        let result = response.body_mut().read_to_string().unwrap().replace(' ', "");
        assert!(result.contains(&format!(r#""structuredContent":{ARGUMENTS}"#)), "{flags:?}: {result}");
        assert!(result.contains(&json!(ARGUMENTS).to_string()), "the text lacks the values: {result}");
    };
    check(&["--mcp", &awkward("--more")]);
    // This one also asks to be called again with a state.
    check(&["--mcp", &awkward("--more --modern")]);
    for options in [&["--more"][..], &["--more", "--sse"]] {
        let server = HttpServer::start("0", options);
        check(&["--mcp-config", server.config().path().to_str().unwrap()]);
    }
}
