//! JSON as models write it when they slip into Python or JavaScript.
//!
//! Beyond JSON this reads single, triple and curly quotes, raw strings, bare keys, `True`, `False` and `None`, tuples,
//! comments, trailing commas, a comma left out between two keys, raw line breaks, and backslashes that can only be meant
//! literally. Strict JSON always reads as itself. Text that has two readings, or ends too soon, is an error.

use super::Node;
use super::parser::{JsonParser, SyntaxError};

/// One value at the start of `text`, with the bytes that it took, leading whitespace included.
pub(crate) fn read_prefix(text: &str) -> Result<(Node, usize), SyntaxError> {
    JsonParser::lenient(text).prefix()
}

/// Text that is exactly one value.
pub(crate) fn read(text: &str) -> Result<Node, SyntaxError> {
    JsonParser::lenient(text).whole()
}
