mod recorded;

use std::sync::Arc;

use serde_json::Value;

use super::*;
use crate::schema::UnknownKeys;

fn toolset<'a>(tools: impl IntoIterator<Item = (&'a str, Value)>) -> Toolset {
    let schema = |document| Arc::new(Schema::new(document, UnknownKeys::Reject).unwrap());
    tools.into_iter().map(|(name, document)| Tool { name: name.to_owned(), schema: schema(document) }).collect()
}
