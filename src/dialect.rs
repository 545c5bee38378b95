//! Each model family's call syntax, and the scanner that finds such calls in a reply's text.
//!
//! `scanner` streams the text and asks `prose` where a call could start. From there `run` reads calls with one module
//! for each family, and `wording` decides whether they are made or only shown.

mod deepseek;
mod elements;
mod envelope;
mod extent;
mod gemma;
mod glm;
mod harmony;
mod hermes;
mod invoke;
mod kimi;
mod literal;
mod llama;
mod mistral;
pub(crate) mod prompted;
mod prose;
mod pythonic;
mod qwen_xml;
mod reader;
mod run;
mod scanner;
mod syntax;
#[cfg(test)]
mod tests;
mod wording;

pub(crate) use envelope::{Envelope, EnvelopeReader};
pub(crate) use scanner::{Piece, Scanner, calls_ending_reasoning};
pub(crate) use syntax::{CLOSE_TAG, OPEN_TAG, Syntax, after_empty_thought};
