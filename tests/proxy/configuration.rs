//! Flags, variables and the file, and the file's tables.

use std::io::Write;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::rig::{BAD_ADD, Backend, Proxy, Reply, Say, Upstream, add, ask_add, tool};

const INVENTED_KEY: &str = r#"{"a": 31, "b": 11, "colour": "red"}"#;

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

fn configured(text: &str, replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let (upstream, file) = (Upstream::start(Backend::Generic, replies), file(text));
    (Proxy::start(&upstream.url(), &["--config", file.path().to_str().unwrap()]), upstream)
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let generations = |flags: &[&str], variable: &str| {
        let upstream = Upstream::start(Backend::Generic, [Reply::call("add", BAD_ADD)]);
        let file = file(format!("\u{feff}upstream = '{}'\r\nmax-retries = 3\r\n", upstream.url()));
        let variables = [("TOOLJIG_CONFIG", file.path().to_str().unwrap()), ("TOOLJIG_MAX_RETRIES", variable)];
        // If the file were ignored, this would still keep the proxy from looking elsewhere.
        let url = upstream.url();
        ask_add().send(&Proxy::with_variables(&[flags, &["--candidates", &url]].concat(), &variables));
        upstream.generations().len()
    };
    assert_eq!([generations(&[], ""), generations(&[], "1"), generations(&["--max-retries", "0"], "1")], [4, 2, 1]);
}

#[test]
fn a_switch_takes_the_usual_spellings_and_can_be_undone() {
    let (upstream, file) =
        (Upstream::start(Backend::Generic, [Reply::call("add", r#"{"a": "1", "b": 2}"#)]), file("no_repair = true"));
    let (url, path) = (upstream.url(), file.path().to_str().unwrap());
    for (flags, variable, repairs) in [
        (&[][..], "1", false),
        (&[], "Yes", false),
        (&["--config", path], "", false),
        (&["--config", path], "off", true),
        (&["--no-repair=false"], "on", true),
        (&["--no-repair"], "0", false),
    ] {
        let proxy = Proxy::with_variables(&[flags, &["--upstream", &url]].concat(), &[("TOOLJIG_NO_REPAIR", variable)]);
        assert_eq!(ask_add().send(&proxy).status == 200, repairs, "{flags:?} {variable}");
    }
}

#[test]
fn a_misspelt_key_stops_the_start_and_a_misspelt_variable_is_pointed_out() {
    let (url, file) = (Upstream::start(Backend::Generic, []).url(), file("# ours\napikey = 'k'"));
    let refusal = Proxy::refusal(&["--upstream", &url, "--config", file.path().to_str().unwrap()]);
    assert!(["line 2", "`apikey`", "`api-key`"].iter().all(|part| refusal.contains(part)), "{refusal}");
    Proxy::with_variables(&["--upstream", &url], &[("TOOLJIG_APIKEY", "k")]).log_with("TOOLJIG_API_KEY");
}

#[test]
fn a_models_table_applies_to_that_model_alone() {
    let text = "max-retries = 0\n[model.'loose*']\nunknown-keys = 'allow'\n[model.'loose-not']\nunknown-keys = 'reject'\n\
                [model.tiny]\ntool-mode = 'prompt'\non-failure = 'text'";
    let (proxy, upstream) = configured(text, [Reply::call("add", INVENTED_KEY)]);
    let keeps_key = |model: &str| {
        let answer = ask_add().with("model", model).send(&proxy);
        answer.calls.iter().any(|(_, arguments)| arguments.contains("colour"))
    };
    // One schema under two readings, which the cache must keep apart.
    assert_eq!(["m", "loose:7b", "loose-not", "m"].map(keeps_key), [false, true, false, false]);

    assert_eq!(ask_add().with("model", "tiny:latest").send(&proxy).status, 200);
    let has_tools: Vec<bool> = upstream.generations().iter().map(|request| request.get("tools").is_some()).collect();
    assert_eq!(has_tools, [true, true, true, true, false]);
}

#[test]
fn a_tools_table_beats_its_models_and_passes_only_its_own_faults() {
    let text =
        "max-retries = 0\n[tool.add]\nunknown-keys = 'allow'\non-failure = 'pass'\n[model.m]\non-failure = 'error'";
    let both = Reply::Say(Say::text("").and_call("add", BAD_ADD).and_call("sum", BAD_ADD));
    let replies = [Reply::call("add", INVENTED_KEY), Reply::call("add", BAD_ADD), Reply::call("sum", BAD_ADD), both];
    let (proxy, _upstream) = configured(text, replies);
    let ask = ask_add().tool(tool("sum", "", &add()["parameters"])).streamed(true);

    let invented = ask.send(&proxy);
    assert_eq!((invented.called(), invented.edits()), (json!([["add", {"a": 31, "b": 11, "colour": "red"}]]), vec![]));
    assert_eq!(ask.send(&proxy).calls, [("add".to_owned(), BAD_ADD.to_owned())]);
    for _ in 0..2 {
        let answer = ask.send(&proxy);
        assert_eq!((answer.status, answer.calls.len()), (400, 0));
    }
}

#[test]
#[cfg(all(unix, feature = "mcp"))]
fn tables_narrow_the_attached_tools() {
    let text = "mcp = ['python3 examples/calculator.py']\n[model.small]\nallow-tool = ['add', 'd*']\n\
                [model.none]\nallow-tool = []\n[tool.divide]\nattached = false\n[tool.add]\nunknown-keys = 'allow'";
    let (proxy, upstream) = configured(text, [Reply::text("Hi")]);
    for (model, names) in [("m", "add multiply subtract"), ("small", "add"), ("none", "")] {
        crate::rig::Ask::new("Hi").with("model", model).send(&proxy);
        let request = upstream.generations().pop().unwrap();
        let tools = request["tools"].as_array().into_iter().flatten();
        assert_eq!(tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect::<Vec<_>>().join(" "), names);
    }
    let status = |name: &str| {
        let call = json!({"name": name, "arguments": {"a": 1, "b": 2, "colour": "red"}});
        crate::rig::http(&format!("{}/tools/call", proxy.url), &[], Some(&call)).status().as_u16()
    };
    assert_eq!(["add", "multiply", "divide"].map(status), [200, 400, 404]);
}
