//! The live page in headless Chromium, driven through `chromedriver`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::rig::{Ask, Backend, Reply, eventually, http, scripted, tool};

struct Browser {
    driver: Child,
    url: String,
    session: String,
}

impl Browser {
    fn open(page: &str) -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver is on PATH");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines
            .find_map(|line| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse::<u16>().ok());
        std::thread::spawn(move || lines.count());
        let mut browser =
            Self { driver, url: format!("http://127.0.0.1:{}", port.unwrap()), session: "/session".into() };

        let mut flags = vec!["--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking"];
        flags.extend(["--disable-component-update", "--disable-sync", "--no-first-run"]);
        // Chromium does not start as root otherwise.
        if Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n") {
            flags.push("--no-sandbox");
        }
        let created =
            browser.post("", &json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}));
        browser.session = format!("/session/{}", created["sessionId"].as_str().unwrap_or_else(|| panic!("{created}")));
        browser.post("/url", &json!({"url": page}));
        browser
    }

    fn post(&self, command: &str, body: &Value) -> Value {
        let mut response = http(&format!("{}{}{command}", self.url, self.session), &[], Some(body));
        serde_json::from_reader::<_, Value>(response.body_mut().as_reader()).unwrap()["value"].take()
    }

    /// The text of each element that `selector` matches.
    fn texts(&self, selector: &str) -> Value {
        let script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)";
        self.post("/execute/sync", &json!({"script": script, "args": [selector]}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This also closes Chromium.
        http(&format!("{}/shutdown", self.url), &[], None);
        let _ = self.driver.wait();
    }
}

#[test]
#[ignore = "needs chromedriver"]
fn a_repaired_call_appears_on_the_open_page_and_its_markup_stays_text() {
    let markup = "<script>document.title='run'</script><img src=x>";
    let (proxy, _upstream) =
        scripted(Backend::Generic, &[], [Reply::call("note", &json!({"Text": markup}).to_string())]);
    let browser = Browser::open(&format!("{}/tooljig", proxy.url));
    eventually("the page connects", || browser.texts("#state") == json!(["live"]));
    assert_eq!(browser.texts("article"), json!([]));

    let note = tool("note", "", &json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    Ask::new("Note it.").tool(note).with("model", "<b>m</b>").send(&proxy);
    eventually("the turn appears", || browser.texts("article .outcome") == json!(["repaired"]));
    assert_eq!(browser.texts("article pre")[1], format!("note {}", json!({"text": markup})));
    assert_eq!((&browser.texts("del")[0], &browser.texts("ins")[0]), (&json!("\"Text\""), &json!("\"text\"")));
    assert_eq!(browser.texts("article .summary > b"), json!(["<b>m</b>"]));
    assert_eq!((browser.texts("main script, main img"), browser.texts("title")), (json!([]), json!(["tooljig"])));
}
