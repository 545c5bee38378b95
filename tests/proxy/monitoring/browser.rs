//! The live page in headless Chromium, driven through `chromedriver`.
//!
//! Chromium is slow to start, so each test takes one browser through several pages.

mod calls;
mod state;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::rig::{Proxy, http};

struct Browser {
    driver: Child,
    url: String,
    session: String,
}

fn start_driver() -> Option<(Child, u16)> {
    let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
    let mut driver = driver.expect("chromedriver is on PATH");
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port = lines.find_map(|line| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok());
    std::thread::spawn(move || lines.count());
    if port.is_none() {
        driver.wait().unwrap();
    }
    Some((driver, port?))
}

impl Browser {
    fn start() -> Self {
        // chromedriver takes a free port on IPv6, and gives up if another test has that port on IPv4.
        let (driver, port) = (0..5).find_map(|_| start_driver()).expect("chromedriver starts");
        let mut browser = Self { driver, url: format!("http://127.0.0.1:{port}"), session: "/session".into() };

        let mut flags = vec!["--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking"];
        flags.extend(["--disable-component-update", "--disable-sync", "--no-first-run"]);
        // Chromium does not start as root otherwise.
        if Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n") {
            flags.push("--no-sandbox");
        }
        let created =
            browser.post("", &json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}));
        browser.session = format!("/session/{}", created["sessionId"].as_str().unwrap_or_else(|| panic!("{created}")));
        browser.resize(1200);
        browser
    }

    fn go(&self, url: &str) {
        self.post("/url", &json!({"url": url}));
    }

    fn open(&self, proxy: &Proxy) {
        self.go(&format!("{}/tooljig", proxy.url));
        self.expect("#state", &["live"]);
    }

    fn resize(&self, width: u32) {
        let params = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.post("/goog/cdp/execute", &json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}));
    }

    fn go_dark(&self) {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
        self.post("/goog/cdp/execute", &json!({"cmd": "Emulation.setEmulatedMedia", "params": params}));
    }

    /// Whether the top of the first match is within the window.
    fn is_on_screen(&self, selector: &str) -> bool {
        let top = format!("document.querySelector({}).getBoundingClientRect().top", json!(selector));
        self.run(&format!("return {top} >= 0 && {top} < innerHeight - 40")) == true
    }

    fn post(&self, command: &str, body: &Value) -> Value {
        let mut response = http(&format!("{}{}{command}", self.url, self.session), &[], Some(body));
        serde_json::from_reader::<_, Value>(response.body_mut().as_reader()).unwrap()["value"].take()
    }

    fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", &json!({"script": script, "args": []}))
    }

    /// The text of each visible element that `selector` matches.
    fn texts(&self, selector: &str) -> Vec<String> {
        let nodes = format!("[...document.querySelectorAll({})]", json!(selector));
        let script = format!("return {nodes}.filter((it) => it.checkVisibility()).map((it) => it.textContent)");
        serde_json::from_value(self.run(&script)).unwrap()
    }

    fn click(&self, selector: &str) {
        assert_eq!(self.run(&format!("document.querySelector({}).click()", json!(selector))), Value::Null);
    }

    #[track_caller]
    fn wait(&self, selector: &str, is_right: impl Fn(&[String]) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !is_right(&self.texts(selector)) {
            assert!(Instant::now() < deadline, "{selector} is {:?} in {:?}", self.texts(selector), self.texts("body"));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn expect(&self, selector: &str, texts: &[&str]) {
        self.wait(selector, |shown| shown == texts);
    }

    /// Waits until the first match has all of `parts` in its text.
    #[track_caller]
    fn expect_in(&self, selector: &str, parts: &[&str]) {
        self.wait(selector, |shown| shown.first().is_some_and(|text| parts.iter().all(|part| text.contains(part))));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This also closes Chromium.
        http(&format!("{}/shutdown", self.url), &[], None);
        let _ = self.driver.wait();
    }
}
