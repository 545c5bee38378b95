//! The model families, each with its own syntax for a call.

mod deepseek;
mod gemma;
mod glm;
mod harmony;
pub(super) mod hermes;
mod invoke;
mod kimi;
mod llama;
pub(super) mod mistral;
mod pythonic;
mod qwen_xml;

use super::cursor::{Cursor, Read};
use crate::chat::Call;

/// One family's call syntax.
pub(super) struct Family {
    /// Tags that announce a call.
    pub(super) openers: &'static [&'static str],
    /// Tags that may trail a call. None is required: servers strip some, and models forget others.
    pub(super) closers: &'static [&'static str],
    /// Reads one call, or one list of calls.
    pub(super) read: fn(&mut Cursor<'_>) -> Read<Vec<Call>>,
}

/// Where two could read the same text, the one with more markup to go by comes first.
pub(super) const FAMILIES: &[Family] = &[
    harmony::FAMILY,
    deepseek::FAMILY,
    kimi::FAMILY,
    llama::FAMILY,
    qwen_xml::FAMILY,
    invoke::FAMILY,
    gemma::FAMILY,
    glm::FAMILY,
    mistral::FAMILY,
    hermes::FAMILY,
    pythonic::FAMILY,
];
