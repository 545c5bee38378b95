//! Human text: bytes to text, text that is safe to show, and words.

pub(crate) mod encoding;
mod excerpt;
pub(crate) mod lexicon;
pub(crate) mod shell;

pub(crate) use excerpt::{escape, excerpt};
