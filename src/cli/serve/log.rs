//! The flags for seeing what the proxy does.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::{ArgAction, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::log_file::LogFile;
use super::log_queue::{Flush, LogQueue};
use super::progress::Board;
use super::units::Size;
use crate::cli::{Failure, terminal};
use crate::monitor::{Monitor, Recorder};
use crate::recording::{Folder, Settings};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub(super) struct WatchFlags {
    /// Report faults, and change nothing
    #[arg(long, env = "TOOLJIG_OBSERVE")]
    pub(super) observe: bool,

    /// Log each step of a turn, with its values. -vv also logs the bodies, prompts included
    #[arg(short, long, env = "TOOLJIG_VERBOSE", value_name = "LEVEL", action = ArgAction::Append, num_args = 0..=1, require_equals = true, default_missing_value = "1", value_parser = level)]
    pub(super) verbose: Vec<u8>,

    /// Write each turn that was changed or failed to a file in this folder, prompts included, for `tooljig replay`
    #[arg(long, env = "TOOLJIG_RECORD", value_name = "DIR")]
    pub(super) record: Option<PathBuf>,

    /// With --record, write every turn
    #[arg(long, env = "TOOLJIG_RECORD_ALL")]
    pub(super) record_all: bool,

    /// The most that the recordings in that folder may take. The oldest go first
    #[arg(long, env = "TOOLJIG_MAX_RECORD_SIZE", value_name = "SIZE", default_value_t = Size(256 << 20))]
    max_record_size: Size,

    /// Serve no live page, and keep no history for it
    #[arg(long, env = "TOOLJIG_NO_PAGE")]
    pub(super) no_page: bool,

    /// How the log is written
    #[arg(long, env = "TOOLJIG_LOG_FORMAT", value_enum, default_value_t)]
    pub(super) log_format: LogFormat,

    /// Write the log to this file, in place of standard error. At 10 MiB it becomes FILE.1
    #[arg(long, env = "TOOLJIG_LOG_FILE", value_name = "FILE")]
    pub(super) log_file: Option<PathBuf>,
}

fn level(text: &str) -> Result<u8, &'static str> {
    match text.trim() {
        "0" | "false" => Ok(0),
        "1" | "true" => Ok(1),
        "2" => Ok(2),
        _ => Err("expected 0, 1 or 2"),
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

impl WatchFlags {
    pub(super) fn validate(&self) -> Result<(), Failure> {
        if self.record_all && self.record.is_none() { Err("--record-all needs --record DIR".into()) } else { Ok(()) }
    }

    /// `settings` go into each recording.
    pub(super) fn monitor(&self, settings: Settings) -> Result<Monitor, Failure> {
        self.validate()?;
        let recorder = self.record.as_deref().map(|path| {
            let folder = Folder::open(path, self.max_record_size.0);
            let recorder = folder.and_then(|folder| Recorder::to_folder(folder, settings, self.record_all));
            recorder.map_err(|error| format!("--record {}: {error}", path.display()))
        });
        Ok(Monitor::new(!self.no_page).with_recorder(recorder.transpose()?))
    }

    pub(super) fn start_logging(&self) -> Result<(Log, Flush), Failure> {
        let open =
            |path: &PathBuf| LogFile::open(path).map_err(|error| format!("--log-file {}: {error}", path.display()));
        let file = self.log_file.as_ref().map(open).transpose()?;
        let is_terminal = std::io::stderr().is_terminal();
        let board = Board::new(is_terminal && matches!(self.log_format, LogFormat::Text));
        let level = match self.verbose.iter().copied().fold(0, u8::saturating_add) {
            0 => Level::INFO,
            1 => Level::DEBUG,
            _ => Level::TRACE,
        };
        let (queue, flush) = file.map_or_else(|| LogQueue::start(board.clone()), LogQueue::start)?;
        let writer = queue.clone();
        // The logger would report a failed write with `eprintln!`, which panics once the terminal is closed.
        let log = tracing_subscriber::fmt().with_writer(move || writer.clone()).log_internal_errors(false);
        let log = log.with_max_level(level).with_target(false);
        let colours = self.log_file.is_none() && is_terminal && std::env::var_os("NO_COLOR").is_none();
        // The MCP SDK logs URLs, which can hold secrets. The registry reports the same events in its own words.
        let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        // Setting the logger fails only if a program that embeds us has set its own, which then gets our events.
        let _ = match self.log_format {
            LogFormat::Text => log.with_ansi(colours).finish().with(own_events).try_init(),
            LogFormat::Json => log.json().flatten_event(true).finish().with(own_events).try_init(),
        };
        Ok((Log { board, queue, format: self.log_format, is_file: self.log_file.is_some() }, flush))
    }
}

#[derive(Clone)]
pub(super) struct Log {
    /// Where running turns are shown, beneath the log.
    pub(super) board: Board,
    queue: LogQueue,
    format: LogFormat,
    is_file: bool,
}

impl Log {
    /// A line of the banner.
    pub(super) fn announce(&mut self, line: &str) {
        let is_text = matches!(self.format, LogFormat::Text);
        if is_text && !self.is_file {
            let _ = self.queue.write_all((terminal::line(line) + "\n").as_bytes());
            return;
        }
        if is_text {
            terminal::note(line);
        }
        tracing::info!("{}", terminal::line(line.trim_start()));
    }
}
