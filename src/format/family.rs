//! The model families, each with its own syntax for a call.
//!
//! Every family is read wherever its calls leak. One that has a [`CallSyntax`] is also detected and constrained.

mod deepseek;
mod gemma;
mod glm;
pub(super) mod harmony;
pub(super) mod hermes;
mod invoke;
mod kimi;
mod llama;
pub(super) mod mistral;
mod pythonic;
mod qwen_xml;

use super::call_syntax::CallSyntax;
use super::cursor::{ReplyCursor, ScanResult};
use crate::chat::Call;

/// One family's call syntax.
pub(super) struct Family {
    /// Tags that announce a call.
    pub(super) openers: &'static [&'static str],
    /// Tags that may trail a call. None is required: servers strip some, and models forget others.
    pub(super) closers: &'static [&'static str],
    /// Reads one call, or one list of calls.
    pub(super) read: fn(&mut ReplyCursor<'_>) -> ScanResult<Vec<Call>>,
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

/// The families that we detect and constrain. The first that fits a template counts.
pub(super) const CALL_SYNTAXES: &[&CallSyntax] = &[
    &hermes::SYNTAX,
    &qwen_xml::SYNTAX,
    &glm::SYNTAX_4_5,
    &glm::SYNTAX,
    &gemma::SYNTAX,
    &mistral::SYNTAX,
    &llama::SYNTAX,
    &pythonic::SYNTAX,
];
