//! JSON as it was written: raw fields that are only forwarded, and a tree that keeps each number's text.

pub(crate) mod framing;
mod layout;
pub(crate) mod lenient;
mod node;
mod parser;
mod partial;
mod raw;
mod surrogates;
pub(crate) mod yaml;

pub(crate) use jsonptr::PointerBuf as Pointer;
pub(crate) use layout::spaced;
pub(crate) use node::{Difference, Node};
pub(crate) use parser::SyntaxError;
pub(crate) use partial::Partial;
pub(crate) use raw::{FieldError, Fields, Quoted, Raw, to_raw};
pub(crate) use surrogates::{SplitPair, repair_surrogates};
