//! The request, event and call types that every client protocol and every backend share.

mod authorship;
mod card;
mod error;
mod event;
mod history;
mod limits;
mod message;
mod reply;
mod request;
mod tool;
mod tool_kind;

pub(crate) use authorship::{is_reminder, own_words};
pub(crate) use card::ModelCard;
pub(crate) use error::{ApiError, ErrorKind};
pub(crate) use event::{CallPart, Delivery, Event, Extra, Finish, Input, Spent, Usage};
pub(crate) use history::{Entry, History};
pub(crate) use limits::{Limit, ReplyLimits, RequestLimits};
pub(crate) use message::{Attachment, Message, PastCall, Role};
pub(crate) use reply::{Choice, Reply, Summary};
pub(crate) use request::{OutputSpec, Request, ToolChoice, Wire};
pub(crate) use tool::{Call, GrammarSpec, InputKind, Tool, ToolSpec, Toolset};
pub(crate) use tool_kind::ToolKind;
