//! JSON as it was written: raw fields that are only forwarded, and a tree that keeps each number's text.

mod difference;
pub(crate) mod framing;
mod layout;
pub(crate) mod lenient;
mod node;
mod parser;
mod partial;
mod quoted;
mod raw;
mod surrogates;
pub(crate) mod yaml;

pub(crate) use difference::Difference;
pub(crate) use jsonptr::PointerBuf as Pointer;
pub(crate) use layout::spaced;
pub(crate) use node::Node;
pub(crate) use parser::SyntaxError;
pub(crate) use partial::Partial;
pub(crate) use quoted::Quoted;
pub(crate) use raw::{FieldError, Fields, Raw, to_raw};
pub(crate) use surrogates::{SplitPair, repair_surrogates};
