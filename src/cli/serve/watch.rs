//! The flags for seeing what the proxy does.

use std::io::IsTerminal;

use clap::ValueEnum;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub(super) struct WatchFlags {
    /// Report faults, and change nothing
    #[arg(long, env = "TOOLJIG_OBSERVE")]
    pub(super) observe: bool,

    /// Serve no live page, and keep no history for it
    #[arg(long, env = "TOOLJIG_NO_PAGE")]
    pub(super) no_page: bool,

    /// How the log on standard error is written
    #[arg(long, env = "TOOLJIG_LOG_FORMAT", value_enum, default_value_t)]
    pub(super) log_format: LogFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

impl LogFormat {
    pub(super) fn start_logging(self) {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        let colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        // The MCP SDK logs URLs, which can hold secrets. The registry reports the same events in its own words.
        let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
        // Setting the logger fails only if a program that embeds us has set its own, which then gets our events.
        let _ = match self {
            Self::Text => log.with_ansi(colours).finish().with(own_events).try_init(),
            Self::Json => log.json().flatten_event(true).finish().with(own_events).try_init(),
        };
    }

    /// A line of the banner.
    pub(super) fn announce(self, line: &str) {
        match self {
            Self::Text => crate::cli::terminal::note(line),
            Self::Json => tracing::info!("{}", line.trim_start()),
        }
    }
}
