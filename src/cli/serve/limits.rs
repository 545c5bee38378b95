//! The flags that bound sizes, counts and times.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::units::{Size, seconds};
use crate::chat::{Limit, ReplyLimits, RequestLimits};
use crate::server::Limits;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct LimitFlags {
    /// The longest request that tooljig reads. Those that it passes through have no limit
    #[arg(long, env = "TOOLJIG_MAX_BODY_SIZE", value_name = "SIZE", default_value_t = Size(RequestLimits::default().body.bytes))]
    max_body_size: Size,

    /// How deeply a request's JSON may nest
    #[arg(long, env = "TOOLJIG_MAX_DEPTH", value_name = "N", default_value_t = RequestLimits::default().depth)]
    max_depth: usize,

    /// The most tools in one request
    #[arg(long, env = "TOOLJIG_MAX_TOOLS", value_name = "N", default_value_t = RequestLimits::default().tools)]
    max_tools: usize,

    /// The longest schema of one tool, or of an answer
    #[arg(long, env = "TOOLJIG_MAX_SCHEMA_SIZE", value_name = "SIZE", default_value_t = Size(RequestLimits::default().schema.bytes))]
    max_schema_size: Size,

    /// The most that is held of the calls of one generation
    #[arg(long, env = "TOOLJIG_MAX_CALL_SIZE", value_name = "SIZE", default_value_t = Size(ReplyLimits::default().calls.bytes))]
    max_call_size: Size,

    /// The longest text, and the longest reasoning, of a reply that is checked
    #[arg(long, env = "TOOLJIG_MAX_TEXT_SIZE", value_name = "SIZE", default_value_t = Size(ReplyLimits::default().text.bytes))]
    max_text_size: Size,

    /// The longest line of the server's stream, or reply that is not streamed
    #[arg(long, env = "TOOLJIG_MAX_LINE_SIZE", value_name = "SIZE", default_value_t = Size(ReplyLimits::default().line.bytes))]
    max_line_size: Size,

    /// The most that the server may send for one generation, framing included
    #[arg(long, env = "TOOLJIG_MAX_REPLY_SIZE", value_name = "SIZE", default_value_t = Size(ReplyLimits::default().total.bytes))]
    max_reply_size: Size,

    /// The most connections from clients at once
    #[arg(long, env = "TOOLJIG_MAX_CONNECTIONS", value_name = "N", default_value = "4096")]
    max_connections: NonZeroUsize,

    /// How long a client may take over a request, or leave a reply unread
    #[arg(long, env = "TOOLJIG_CLIENT_TIMEOUT", value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    client_timeout: Duration,

    /// How long the server may be silent, as it is on a long prompt or a reply that is not streamed
    #[arg(long, env = "TOOLJIG_UPSTREAM_TIMEOUT", value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    pub(super) upstream_timeout: Duration,

    /// How long one turn may take, with all its generations
    #[arg(long, env = "TOOLJIG_TURN_TIMEOUT", value_name = "SECONDS", default_value = "21600", value_parser = seconds)]
    turn_timeout: Duration,

    /// How long running turns may go on after a signal to stop
    #[arg(long, env = "TOOLJIG_SHUTDOWN_TIMEOUT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub(super) shutdown_timeout: Duration,
}

impl LimitFlags {
    pub(super) fn of_replies(&self) -> ReplyLimits {
        let ReplyLimits { line, calls, text, total } = ReplyLimits::default();
        ReplyLimits {
            line: Limit { bytes: self.max_line_size.0, ..line },
            calls: Limit { bytes: self.max_call_size.0, ..calls },
            text: Limit { bytes: self.max_text_size.0, ..text },
            total: Limit { bytes: self.max_reply_size.0, ..total },
        }
    }

    pub(super) fn of_clients(&self) -> Limits {
        let RequestLimits { body, schema, .. } = RequestLimits::default();
        Limits {
            request: RequestLimits {
                body: Limit { bytes: self.max_body_size.0, ..body },
                schema: Limit { bytes: self.max_schema_size.0, ..schema },
                depth: self.max_depth,
                tools: self.max_tools,
            },
            relayed: self.of_replies().total,
            connections: self.max_connections.get(),
            client_timeout: self.client_timeout,
            turn_timeout: self.turn_timeout,
        }
    }

    /// Raises the limit on open files. A turn takes two sockets, and the default is 256 on macOS and 1,024 on Linux.
    #[cfg(unix)]
    pub(super) fn make_room_for_sockets(&self) {
        const OTHER_FILES: u64 = 512;
        let wanted = (self.max_connections.get() as u64).saturating_mul(2).saturating_add(OTHER_FILES);
        if let Some(granted) = rlimit::increase_nofile_limit(wanted).ok().filter(|granted| *granted < wanted) {
            tracing::warn!(granted, wanted, "the system allows too few open files for --max-connections");
        }
    }
}
