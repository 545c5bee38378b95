//! `tooljig service`, in a home folder of its own. No service is started.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Outcome;

const BINARY: &str = env!("CARGO_BIN_EXE_tooljig");
const AWKWARD: &str = r#"serve "a b" 'c' \d 100% $HOME <é&> ;"#;

struct Home {
    _root: TempDir,
    path: PathBuf,
}

impl Home {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let path = root.path().canonicalize().unwrap().join("R&D 100%");
        fs::create_dir_all(path.join("bin")).unwrap();
        fs::create_dir_all(path.join("work")).unwrap();
        Self { _root: root, path }
    }

    fn service(&self, args: &[&str]) -> Outcome {
        let mut command = Command::new(BINARY);
        command.env_clear().env("HOME", &self.path).env("PATH", format!("{}/bin:.:/usr/bin", self.path.display()));
        let output = command.current_dir(self.path.join("work")).arg("service").args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[test]
fn a_unit_quotes_its_words_and_names_the_link_on_the_path() {
    let home = Home::new();
    std::os::unix::fs::symlink(BINARY, home.path.join("bin/tooljig")).unwrap();
    let unit = home.service(&["--manager", "systemd", "--", "--mcp", AWKWARD, "--shutdown-timeout=5m"]).stdout;
    let escaped = home.path.to_str().unwrap().replace('%', "%%");
    let word = r#""serve \"a b\" 'c' \\d 100%% $$HOME <é&> ;""#;
    for line in [
        format!(r#"ExecStart="{escaped}/bin/tooljig" "serve" "--mcp" {word} "--shutdown-timeout=5m""#),
        format!("WorkingDirectory={escaped}/work/"),
        format!(r#"Environment="PATH={escaped}/bin:/usr/bin""#),
        "TimeoutStopSec=310".to_owned(),
    ] {
        assert!(unit.lines().any(|it| it == line), "{line} is not in {unit}");
    }
    assert!(!home.path.join(".config").exists());
}

#[test]
fn an_agent_reads_back_as_it_was_given() {
    let home = Home::new();
    let installed = home.service(&["--install", "--manager", "launchd", "--", "--mcp", AWKWARD]);
    assert!(installed.stdout.contains("launchctl bootstrap gui/$(id -u) '"), "{}", installed.stderr);
    let read = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let path = home.path.join("Library/LaunchAgents/local.tooljig.plist");
    let output = Command::new("python3").args(["-c", read]).arg(path).output().unwrap();
    let agent: Value = serde_json::from_slice(&output.stdout).unwrap();
    let log = format!("--log-file={}/Library/Logs/tooljig.log", home.path.display());
    assert_eq!(agent["ProgramArguments"].as_array().unwrap()[1..], ["serve", "--mcp", AWKWARD, &log]);
    assert_eq!(agent["WorkingDirectory"], json!(home.path.join("work")));
    assert_eq!(agent["KeepAlive"], json!({"SuccessfulExit": false}));
}

#[test]
fn an_install_replaces_only_its_own_file() {
    let home = Home::new();
    let path = home.path.join(".config/systemd/user/tooljig.service");
    for flag in ["--careful", "--no-page"] {
        assert_eq!(home.service(&["--install", "--manager", "systemd", "--", flag]).status, 0);
        assert_eq!(fs::read_to_string(&path).unwrap(), home.service(&["--manager", "systemd", "--", flag]).stdout);
    }
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(&path, "# Mine.").unwrap();
    let refused = home.service(&["--install", "--manager", "systemd"]);
    assert!(refused.status == 2 && refused.stderr.contains("did not write this file"), "{}", refused.stderr);
    assert_eq!(fs::read_to_string(&path).unwrap(), "# Mine.");
}

#[test]
fn what_would_stop_the_service_is_refused_at_once() {
    let home = Home::new();
    let refusal = |flags: &[&str]| {
        let outcome = home.service(&[&["--"], flags].concat());
        assert_eq!((outcome.status, outcome.stdout.as_str()), (2, ""));
        outcome.stderr
    };
    assert!(refusal(&["--shrug"]).contains("--shrug"));
    assert!(refusal(&["--record-all"]).contains("needs --record"));
    assert!(refusal(&["--mcp", "a\nb"]).contains("control character"));
    fs::create_dir_all(home.path.join(".config/tooljig")).unwrap();
    fs::write(home.path.join(".config/tooljig/config.toml"), "shrug = 1").unwrap();
    assert!(refusal(&[]).contains("config.toml, line 1:") && refusal(&[]).contains("`shrug`"));
}
