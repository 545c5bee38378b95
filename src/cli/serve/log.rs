//! Starts the log, on standard error or in a file.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use tracing::Level;
use tracing_appender::non_blocking::WorkerGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::log_file::LogFile;
use super::log_queue::LogQueue;
use super::progress::Board;
use crate::cli::{Failure, terminal};
use crate::config::{LogFormat, MonitoringSettings};

#[derive(Clone)]
pub(in crate::cli) struct Log {
    /// Where running turns are shown, beneath the log.
    pub(super) board: Board,
    queue: LogQueue,
    format: LogFormat,
    is_file: bool,
}

impl Log {
    /// Dropping the guard writes the last lines out.
    pub(in crate::cli) fn start(settings: &MonitoringSettings) -> Result<(Self, WorkerGuard), Failure> {
        let open =
            |path: &PathBuf| LogFile::open(path).map_err(|error| format!("--log-file {}: {error}", path.display()));
        let file = settings.log_file.as_ref().map(open).transpose()?;
        let is_terminal = std::io::stderr().is_terminal();
        let board = Board::new(is_terminal && matches!(settings.log_format, LogFormat::Text));
        let level = match settings.verbose {
            0 => Level::INFO,
            1 => Level::DEBUG,
            _ => Level::TRACE,
        };
        let (queue, guard) = file.map_or_else(|| LogQueue::start(board.clone()), LogQueue::start);
        let writer = queue.clone();
        // The logger would report a failed write with `eprintln!`, which panics once the terminal is closed.
        let log = tracing_subscriber::fmt().with_writer(move || writer.clone()).log_internal_errors(false);
        let log = log.with_max_level(level).with_target(false);
        let colours = settings.log_file.is_none() && is_terminal && std::env::var_os("NO_COLOR").is_none();
        // The MCP SDK logs URLs, which can hold secrets. The registry reports the same events in its own words.
        let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        // Setting the logger fails only if a program that embeds us has set its own, which then gets our events.
        let _ = match settings.log_format {
            LogFormat::Text => log.with_ansi(colours).finish().with(own_events).try_init(),
            LogFormat::Json => log.json().flatten_event(true).finish().with(own_events).try_init(),
        };
        Ok((Self { board, queue, format: settings.log_format, is_file: settings.log_file.is_some() }, guard))
    }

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
