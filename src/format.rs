//! Each model family's call syntax, and the scanner that finds such calls in a reply's text.
//!
//! `scanner` streams the text and asks `prose` where a call could start. From there `run` reads calls with one module
//! for each family, and `wording` decides whether they are made or only shown.

mod arguments;
mod cursor;
mod envelope;
mod family;
pub(crate) mod prompted;
mod prose;
mod run;
mod scanner;
mod template;
#[cfg(test)]
mod tests;
mod wording;

pub(crate) use envelope::{Envelope, EnvelopeReader};
pub(crate) use scanner::{Piece, Scanner, calls_ending_reasoning};
pub(crate) use template::{CLOSE_TAG, OPEN_TAG, Template, after_empty_thought};
