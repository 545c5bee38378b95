//! The three parties of a test, and the tools that most tests offer.

mod client;
mod proxy;
mod script;
mod socket;
mod upstream;

use serde_json::{Value, json};

pub(crate) use client::{Answer, Api, Ask, http};
pub(crate) use proxy::Proxy;
pub(crate) use script::{Backend, End, Reply, Say};
pub(crate) use socket::Socket;
pub(crate) use upstream::Upstream;

pub(crate) const GOOD_ADD: &str = r#"{"a": 31, "b": 11}"#;
/// No edit can repair this: which value is `a`?
pub(crate) const BAD_ADD: &str = r#"{"value1": 31, "value2": 11}"#;

pub(crate) fn tool(name: &str, description: &str, parameters: &Value) -> Value {
    json!({"name": name, "description": description, "parameters": parameters})
}

pub(crate) fn add() -> Value {
    let parameters = json!({"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}, "required": ["a", "b"]});
    tool("add", "Add two numbers.", &parameters)
}

/// What a client should get for [`GOOD_ADD`].
pub(crate) fn one_add() -> Value {
    json!([["add", {"a": 31, "b": 11}]])
}

pub(crate) fn clock() -> Value {
    tool("clock", "The time.", &json!({"type": "object", "properties": {}}))
}

pub(crate) fn file_tool(name: &str) -> Value {
    let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}});
    tool(name, "Works on a file.", &json!({"type": "object", "properties": properties, "required": ["path"]}))
}

pub(crate) fn ask_add() -> Ask {
    Ask::new("What is 31 plus 11?").tool(add())
}

/// A proxy in front of a server that gives `replies` in turn, and then the last one again.
pub(crate) fn scripted(
    backend: Backend,
    flags: &[&str],
    replies: impl IntoIterator<Item = Reply>,
) -> (Proxy, Upstream) {
    let upstream = Upstream::start(backend, replies);
    (Proxy::start(&upstream.url(), flags), upstream)
}

/// Waits for something that another thread or process is about to do.
pub(crate) fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
    while !happened() {
        assert!(std::time::Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
