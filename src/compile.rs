//! From a schema to what a server can enforce: a GBNF grammar, or a schema within that server's subset.

mod draft;
mod subschemas;
mod target;

pub(crate) use draft::draft_schema;
pub use target::Target;
