//! `tooljig service`: the file with which the system runs `serve` for one user, from login on.

mod launchd;
mod systemd;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use clap::ValueEnum;

use super::{Failure, flags, terminal};
use crate::config::folders;

/// Marks a file as ours, so that no other is overwritten.
const MARK: &str = "Written by `tooljig service`, which replaces it at each install.";
/// For MCP servers to stop, after the last turn has.
const STOP_MARGIN: Duration = Duration::from_secs(10);
const AFTER_HELP: &str = "\
With systemd:
  File    ~/.config/systemd/user/tooljig.service
  Log     journalctl --user --unit tooljig
  Reload  systemctl --user reload tooljig
  Stop    systemctl --user disable --now tooljig
With launchd:
  File    ~/Library/LaunchAgents/local.tooljig.plist
  Log     ~/Library/Logs/tooljig.log
  Reload  launchctl kill HUP gui/$(id -u)/local.tooljig
  Stop    launchctl bootout gui/$(id -u)/local.tooljig";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct ServiceArgs {
    /// Write the file to its place, and print the command that starts the service
    #[arg(long)]
    install: bool,

    /// The system's service manager [default: launchd on macOS, and else systemd]
    #[arg(long, value_enum)]
    manager: Option<Manager>,

    /// Flags of `serve`. The service also reads the user's configuration file
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Manager {
    Systemd,
    Launchd,
}

/// What is to run, whatever the manager.
struct ServiceSpec {
    program: String,
    arguments: Vec<String>,
    directory: String,
    variables: Vec<(&'static str, String)>,
    stop_timeout: Duration,
    has_log_file: bool,
}

/// A service in one manager's terms.
struct ServiceFile {
    path: PathBuf,
    text: String,
    /// Starts the service, or restarts it with the new file.
    start: String,
    log: String,
}

pub(super) fn run(args: &ServiceArgs) -> Result<ExitCode, Failure> {
    let manager = match args.manager {
        Some(manager) => manager,
        None if cfg!(windows) => {
            return Err("on Windows, have Task Scheduler start `tooljig --log-file FILE` at logon; \
                        docs/running.md has the command"
                .into());
        }
        None if cfg!(target_os = "macos") => Manager::Launchd,
        None => Manager::Systemd,
    };
    let home = folders::home().ok_or("there is no home folder")?;
    let service = ServiceSpec::new(&args.flags, &home)?;
    let definition = match manager {
        Manager::Systemd => systemd::define(&service, &folders::config().ok_or("there is no config folder")?),
        Manager::Launchd => launchd::define(&service, &home)?,
    };
    if args.install {
        let ServiceFile { path, text, start, log } = &definition;
        install(path, text).map_err(|error| format!("{}: {error}", path.display()))?;
        let lines = [
            format!("Wrote {}", path.display()),
            "Start the service, now and at each login, with:".to_owned(),
            format!("  {start}"),
            format!("Its log: {log}"),
        ];
        terminal::print(&lines.map(|line| terminal::line(line) + "\n").concat())?;
    } else {
        terminal::print(&definition.text)?;
        terminal::note(format_args!("With --install, this is written to {}", definition.path.display()));
    }
    Ok(ExitCode::SUCCESS)
}

impl ServiceSpec {
    fn new(flags: &[String], home: &Path) -> Result<Self, Failure> {
        // A bad flag or file is better reported now than in the log of a service that has not started.
        let settings = flags::sources(flags::parse(flags), true)?.read()?;
        // A line break would end a setting of the unit, and XML cannot hold most other control characters.
        if flags.iter().any(|flag| flag.contains(char::is_control)) {
            return Err("a service's flags cannot hold a control character".into());
        }
        settings.attached()?;
        let program = program()?;
        warn_of_pitfalls(flags, &program);

        // A manager's own PATH lacks the folders in which `npx` and `uvx` usually are.
        let mut variables = vec![("PATH", text(env::join_paths(search_path())?.as_ref())?)];
        variables.retain(|(_, path)| !path.is_empty());
        if let Some(folder) = folders::config().filter(|folder| *folder != home.join(".config")) {
            variables.push(("XDG_CONFIG_HOME", text(&folder)?));
        }
        Ok(Self {
            program: text(&program)?,
            arguments: [&["serve".to_owned()], flags].concat(),
            // Flags may hold relative paths.
            directory: if flags.is_empty() { text(home)? } else { text(&env::current_dir()?)? },
            variables,
            stop_timeout: settings.connections.shutdown_timeout + STOP_MARGIN,
            has_log_file: settings.monitoring.log_file.is_some(),
        })
    }
}

/// This program, by its link on PATH if it has one: an upgrade keeps the link, and moves what it leads to.
fn program() -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    let real = own.canonicalize()?;
    let mut links = search_path().into_iter().map(|folder| folder.join("tooljig"));
    Ok(links.find(|link| link.canonicalize().is_ok_and(|target| target == real)).unwrap_or(own))
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

fn text(path: &Path) -> Result<String, String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control)).map(str::to_owned);
    text.ok_or_else(|| format!("a service cannot name {}: it is not plain UTF-8 text", path.display()))
}

fn warn_of_pitfalls(flags: &[String], program: &Path) {
    let warn = |text: &str| terminal::note(format_args!("warning: {text}"));
    for name in crate::attach::own_variables() {
        warn(&format!("the service does not get {}; put the setting in the configuration file", name.display()));
    }
    if flags.iter().any(|flag| flag.starts_with("--api-key") || flag.starts_with("--upstream-api-key")) {
        warn("other users can read a key on a command line; put it in the configuration file");
    }
    if program.iter().any(|folder| folder.to_string_lossy().starts_with("archive-v")) {
        warn("this tooljig lies in uvx's cache, which may be cleared; install it with `uv tool install` first");
    }
}

fn install(path: &Path, text: &str) -> io::Result<()> {
    if path.exists() && !fs::read_to_string(path)?.contains(MARK) {
        return Err(io::Error::other("tooljig did not write this file, so move it away first"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut options = fs::OpenOptions::new();
    // A flag may hold a key.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)?.write_all(text.as_bytes())
}
