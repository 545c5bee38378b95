//! Makes every tool call of a local model fit the tool's schema.

mod backend;
mod bench;
mod chat;
pub mod cli;
mod compile;
mod encoding;
mod engine;
mod excerpt;
mod format;
mod framing;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod generation;
mod grammar;
mod json;
mod lexicon;
mod monitor;
mod policy;
mod prompt;
mod protocol;
mod recording;
mod registry;
mod repair;
mod review;
mod schema;
mod server;
mod text_grammar;
mod tokenizer;
mod turn;
mod upstream;
#[cfg(feature = "__workloads")]
#[doc(hidden)]
pub mod workloads;
mod workspace;

pub use compile::{Compiled, Loosening, Target, to_gbnf, to_schema};
pub use grammar::Grammar;
pub use schema::{Schema, SchemaError, UnknownKeys};
