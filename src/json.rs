//! JSON as it was written: raw fields that are only forwarded, and a tree that keeps each number's text.

pub(crate) mod framing;
pub(crate) mod lenient;
mod node;
mod parser;
mod partial;
mod quoted;
mod raw;
mod scanner;
mod string_decoder;
mod surrogates;
pub(crate) mod yaml;

pub(crate) use jsonptr::PointerBuf as Pointer;
pub(crate) use node::{Difference, Node};
pub(crate) use parser::SyntaxError;
pub(crate) use partial::Partial;
pub(crate) use quoted::Quoted;
pub(crate) use raw::{FieldError, Fields, Raw, is_string, read_field, text_of, to_raw};
pub(crate) use scanner::{has_more_objects, nests_deeper, spaced, string_end};
pub(crate) use string_decoder::StringDecoder;
pub(crate) use surrogates::{SplitPair, repair_surrogates};
