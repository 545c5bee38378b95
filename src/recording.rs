//! The file of one recorded turn. It holds all that is needed to run the turn again, and no key or header.

mod folder;
mod playback;
mod reply;
mod tool_loop_request;
mod traffic;

use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use folder::Folder;
pub(crate) use playback::Playback;
pub(crate) use reply::{RecordedError, RecordedReply};
pub(crate) use tool_loop_request::RecordedRound;
pub(crate) use traffic::Traffic;

use crate::backend::{ProbeAnswer, ServerKind};
use crate::chat::Request;
use crate::json::{Fields, Raw};
use crate::protocol::{self, Stamp};
use crate::record::TurnOutcome;
use crate::text::encoding;

/// The version of the file's form. A new field that older versions can ignore does not raise it.
pub(crate) const FORMAT: u32 = 1;
/// The key of that version, by which a recording is recognised.
pub(crate) const FORMAT_KEY: &str = "tooljig_recording";
const MAX_FILE_MIB: u64 = 1024;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Recording {
    #[serde(rename = "tooljig_recording")]
    pub(crate) format: u32,
    /// The version of tooljig that wrote it.
    pub(crate) version: String,
    pub(crate) id: String,
    pub(crate) time: String,
    pub(crate) outcome: TurnOutcome,
    pub(crate) protocol: String,
    /// As the server was asked for it.
    pub(crate) model: String,
    pub(crate) settings: RecordedSettings,
    /// The turn's steps, as the lines of `-v`.
    pub(crate) steps: Vec<String>,
    /// As in the reply's `tooljig` field.
    pub(crate) edits: Vec<Fields>,
    /// `None` if the reply went out unread, or the client left.
    pub(crate) reply: Option<RecordedReply>,
    /// The client's body.
    pub(crate) request: Raw,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) round: Option<RecordedRound>,
    pub(crate) server: RecordedServer,
    pub(crate) generations: Vec<RecordedExchange>,
}

/// Those of the proxy's settings that shape a turn and are not at their defaults, as words of a command line.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct RecordedSettings {
    pub(crate) flags: Vec<String>,
    /// The configuration file's tables, each with its pattern.
    pub(crate) models: Vec<(String, Vec<String>)>,
    pub(crate) tools: Vec<(String, Vec<String>)>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct RecordedServer {
    pub(crate) kind: ServerKind,
    /// What the server had said about the model.
    pub(crate) answers: Vec<ProbeAnswer>,
}

/// One request to the server, and its response.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct RecordedExchange {
    pub(crate) path: String,
    /// Whether this request only had the server render the prompt, which the next request generates from.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) prepares: bool,
    pub(crate) sent: Raw,
    /// `None` if no response came.
    pub(crate) status: Option<u16>,
    pub(crate) content_type: String,
    /// The body, in the pieces that it arrived in.
    pub(crate) received: Vec<String>,
    pub(crate) end: ResponseEnd,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResponseEnd {
    Whole,
    /// tooljig closed the connection, since it had no use for the rest.
    Closed,
    Broken(RecordedError),
}

impl Recording {
    /// Whether both turns were stopped for the same arguments and values. A later release may word its explanation anew.
    pub(crate) fn stops_like(&self, other: &Self) -> bool {
        let stop = |recording: &Self| {
            let kind: &str = recording.outcome.into();
            let causes = recording.edits.iter().filter(|edit| edit.peek("kind") == Some(kind));
            let status = recording.reply.as_ref().and_then(|reply| Some(reply.error.as_ref()?.status));
            (
                kind,
                status,
                causes.map(|edit| ["tool", "pointer", "old"].map(|key| edit.peek::<Value>(key))).collect::<Vec<_>>(),
            )
        };
        matches!(self.outcome, TurnOutcome::Failed | TurnOutcome::Conflict) && stop(self) == stop(other)
    }

    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let text = File::open(path).and_then(|file| encoding::read(file, MAX_FILE_MIB));
        Self::parse(&text.map_err(|error| error.to_string())?)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        const FOREIGN: &str = "is no recording; `tooljig --record DIR` writes those";
        let damaged = |error: serde_json::Error| match error {
            _ if !text.contains(FORMAT_KEY) => FOREIGN.to_owned(),
            error if error.is_eof() => format!("the recording is cut short: it ends at line {}", error.line()),
            error => format!("the recording is damaged: {error}"),
        };
        // A later form may fail to read in any way, so its number is looked at first.
        match Fields::parse(text.as_bytes()).map_err(damaged)?.peek::<Value>(FORMAT_KEY) {
            None => Err(FOREIGN.to_owned()),
            Some(format) if format.as_u64().is_some_and(|format| format > FORMAT.into()) => {
                Err(format!("the recording has format {format}, and this tooljig reads format {FORMAT}; update it"))
            }
            Some(_) => serde_json::from_str(text).map_err(damaged),
        }
    }

    /// The request as the turn had it.
    pub(crate) fn request(&self) -> Result<Request, String> {
        let damaged = |cause: &dyn std::fmt::Display| format!("the recording's request cannot be read: {cause}");
        let protocol = protocol::named(&self.protocol)
            .ok_or_else(|| damaged(&format_args!("there is no protocol `{}`", self.protocol)))?;
        let stamp = Stamp { id: self.id.clone(), time: jiff::Timestamp::UNIX_EPOCH };
        let exchange = protocol.read(self.request.get().as_bytes(), stamp).map_err(|error| damaged(&error))?;
        let mut request = Request { model: self.model.clone(), ..exchange.request };
        if let Some(round) = &self.round {
            round.apply(&mut request);
        }
        Ok(request)
    }
}
