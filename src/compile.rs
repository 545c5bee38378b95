//! From a schema to what a server can enforce: a GBNF grammar, or a schema within that server's subset.

mod gbnf;
pub(crate) mod lint;
mod prepared;
mod prompt_schema;
mod subset;
mod syntax;
mod target;

pub use gbnf::to_gbnf;
pub(crate) use prepared::{Cache, Constraint, Prepared, SchemaRole, Strictness};
pub(crate) use prompt_schema::{prompt_schema, restate_choices, without_silent_keywords};
pub(crate) use subset::embed;
pub use subset::to_schema;
pub(crate) use syntax::{Start, Syntax, Values};
pub use target::Target;

pub use crate::schema::normal::Loosening;

/// A compiled schema, with the places where it allows more than the schema does.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled<T> {
    /// What the server is given.
    pub output: T,
    /// Empty if `output` is exact.
    pub loosenings: Vec<Loosening>,
}
