//! The request, event and call types that every client protocol and every backend share.

mod authorship;
mod error;
mod history;
mod limits;
mod message;
mod past_call;
mod reply;
mod request;
mod tool;
mod tool_kind;
mod wire;

pub(crate) use authorship::{is_reminder, own_words};
pub(crate) use error::{ApiError, ErrorKind};
pub(crate) use history::{Entry, History};
pub(crate) use limits::{Limit, ReplyLimits, RequestLimits};
pub(crate) use message::{Attachment, Message, Role};
pub(crate) use past_call::{PastCall, SHORT_ID_BYTES, is_short_call_id, short_call_id};
pub(crate) use reply::{CallPart, Choice, Delivery, Event, Extra, Finish, Input, Reply, Spent, Summary, Usage};
pub(crate) use request::{OutputSpec, Request, ToolChoice};
pub(crate) use tool::{Call, GrammarSpec, InputKind, Tool, ToolSpec, Toolset};
pub(crate) use tool_kind::ToolKind;
pub(crate) use wire::{Wire, WireFormat};
