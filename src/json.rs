//! JSON as it was written: raw fields that are only forwarded, and a tree that keeps each number's text.

mod raw;

pub(crate) use raw::{FieldError, Fields, Raw, to_raw};
