//! A unit for the user's own systemd, which keeps the log in its journal.

use std::path::Path;

use super::{MARK, ServiceFile, ServiceSpec};

pub(super) fn define(service: &ServiceSpec, config_folder: &Path) -> ServiceFile {
    let ServiceSpec { program, arguments, directory, variables, stop_timeout, .. } = service;
    // systemd refuses a program whose path has a quote or a backslash, and treats `$` there in two ways.
    let shell =
        if program.contains(['"', '\'', '\\', '$']) { &["/bin/sh", "-c", r#"exec "$0" "$@""#][..] } else { &[] };
    let words = shell.iter().copied().chain([program].into_iter().chain(arguments).map(String::as_str));
    let command = words.map(|word| quote(&word.replace('$', "$$"))).collect::<Vec<_>>().join(" ");
    let environment = variables.iter().map(|(name, value)| quote(&format!("{name}={value}")));
    let environment = environment.collect::<Vec<_>>().join(" ");
    // This setting takes no quotes. The slash keeps a last space or backslash.
    let directory = format!("{}/", directory.trim_end_matches('/').replace('%', "%%"));
    let stop_seconds = stop_timeout.as_secs();
    let text = format!(
        "# {MARK}

[Unit]
Description=tooljig, a proxy that checks a local model's tool calls

[Service]
Type=exec
ExecStart={command}
ExecReload=/bin/sh -c 'kill -s HUP $$MAINPID'
WorkingDirectory={directory}
Environment={environment}
Restart=on-failure
RestartSec=2
# A bad setting will not get better.
RestartPreventExitStatus=2
# Only tooljig gets SIGTERM: running turns still need its MCP servers.
KillMode=mixed
TimeoutStopSec={stop_seconds}

[Install]
WantedBy=default.target
"
    );
    ServiceFile {
        path: config_folder.join("systemd/user/tooljig.service"),
        text,
        start: "systemctl --user enable tooljig && systemctl --user restart tooljig".to_owned(),
        log: "journalctl --user --unit tooljig".to_owned(),
    }
}

/// One word, as systemd.syntax(7) has it. `%` would start a specifier.
fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
