//! Makes every tool call of a local model fit the tool's schema.

mod chat;
mod dialect;
mod framing;
mod grammar;
mod json;
mod protocol;
mod schema;

pub use grammar::Grammar;
pub use schema::{Schema, SchemaError, UnknownKeys};
