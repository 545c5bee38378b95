//! Makes every tool call of a local model fit the tool's schema.

mod attach;
mod backend;
mod bench;
mod chat;
pub mod cli;
mod compile;
mod config;
mod custom_tool_grammar;
mod engine;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gbnf;
mod generation;
mod json;
mod monitor;
mod policy;
mod prompt;
mod protocol;
mod record;
mod recording;
mod repair;
mod review;
mod schema;
mod server;
mod text;
mod turn;
mod upstream;
#[cfg(feature = "__workloads")]
#[doc(hidden)]
pub mod workloads;
mod workspace;

pub use compile::{Compiled, Loosening, Target, to_gbnf, to_schema};
pub use gbnf::Grammar;
pub use schema::{Schema, SchemaError, UnknownKeys};
