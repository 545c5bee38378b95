//! The `tooljig serve` under test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::eventually;

pub(crate) struct Proxy {
    child: Child,
    log: Arc<Mutex<String>>,
    pub(crate) url: String,
}

impl Proxy {
    pub(crate) fn start(upstream: &str, flags: &[&str]) -> Self {
        Self::with_flags(&[&["--upstream", upstream], flags].concat())
    }

    /// The flags must name an upstream or candidates: tests talk only to servers that they started.
    pub(crate) fn with_flags(flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tooljig"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TOOLJIG_")) {
            command.env_remove(name);
        }
        let mut child =
            command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags).stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (stderr, written) = (BufReader::new(child.stderr.take().unwrap()), log.clone());
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                written.lock().unwrap().push_str(&(line + "\n"));
            }
        });

        let mut proxy = Self { child, log, url: String::new() };
        let banner = proxy.log_with("Give your editor");
        proxy.url = banner.split_once("listening on ").unwrap().1.lines().next().unwrap().to_owned();
        proxy
    }

    /// All that it has written to standard error, once that includes `text`.
    pub(crate) fn log_with(&self, text: &str) -> String {
        eventually(&format!("the proxy logs {text:?}"), || self.log.lock().unwrap().contains(text));
        self.log.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the proxy's log:\n{}", self.log.lock().map(|log| log.clone()).unwrap_or_default());
        }
    }
}
