//! An agent for launchd. launchd never trims a log, so the proxy keeps its own.

use std::path::Path;

use super::{MARK, ServiceFile, ServiceSpec, text};
use crate::cli::Failure;

const LABEL: &str = "local.tooljig";

pub(super) fn define(service: &ServiceSpec, home: &Path) -> Result<ServiceFile, Failure> {
    let ServiceSpec { program, arguments, directory, variables, stop_timeout, has_log_file } = service;
    let log = text(&home.join("Library/Logs/tooljig.log"))?;
    let errors = text(&home.join("Library/Logs/tooljig.stderr.log"))?;
    let log_flag = (!has_log_file).then(|| format!("--log-file={log}"));
    let words = [program].into_iter().chain(arguments).chain(&log_flag);
    let words = words.map(|word| format!("    {}\n", string(word))).collect::<Vec<_>>().concat();
    let variables = variables.iter().map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value)));
    let variables = variables.collect::<Vec<_>>().concat();
    let (directory, stderr, stop_seconds) = (string(directory), string(&errors), stop_timeout.as_secs());
    let plist = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  <key>WorkingDirectory</key>{directory}
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>30</integer>
  <key>ProcessType</key><string>Interactive</string>
  <key>ExitTimeOut</key><integer>{stop_seconds}</integer>
  <key>StandardErrorPath</key>{stderr}
</dict>
</plist>
"#
    );
    let path = home.join(format!("Library/LaunchAgents/{LABEL}.plist"));
    let quoted = shlex::try_quote(&text(&path)?)?.into_owned();
    Ok(ServiceFile {
        path,
        text: plist,
        // `bootout` returns while the old proxy still drains, and until that has gone `bootstrap` fails.
        start: format!(
            "launchctl bootout gui/$(id -u)/{LABEL} 2>/dev/null; \
             while launchctl print gui/$(id -u)/{LABEL} >/dev/null 2>&1; do sleep 1; done; \
             launchctl bootstrap gui/$(id -u) {quoted}"
        ),
        log: if *has_log_file { format!("--log-file, and {errors}") } else { log },
    })
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}
