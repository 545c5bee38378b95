//! Makes every tool call of a local model fit the tool's schema.

mod chat;
mod framing;
mod json;
mod protocol;
mod schema;

pub use schema::{Schema, UnknownKeys};
