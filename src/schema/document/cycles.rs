//! Cuts the references that would let a validator go on without moving through the value.
//!
//! `{"allOf": [{"$ref": "#"}]}` never ends, and forty definitions that each name the next twice take 2^40 steps. Cutting
//! such a reference allows more, and bounds the work of everything that expands references in place.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{DEFS_PREFIX, Ignored, ResolvedSchema};
use crate::schema::subschemas::{IN_PLACE, children_mut};

/// Subschemas inside one another that all apply to the same value.
const MAX_HEIGHT: usize = 32;
/// Subschemas that one definition may expand to, through references, for the same value.
const MAX_SIZE: usize = 20_000;

#[derive(Clone, Copy, Default)]
struct Extent {
    height: usize,
    size: usize,
}

pub(super) fn cut(document: &mut ResolvedSchema) {
    let ResolvedSchema { root, origins, ignored, .. } = document;
    let Some(top) = root.as_object_mut() else { return };
    let defs = if let Some(Value::Object(defs)) = top.shift_remove("$defs") { defs } else { Map::new() };
    let mut walk = Walk { defs, extents: HashMap::from([("#".to_owned(), None)]), cuts: Vec::new() };
    let extent = walk.schema(root, "#", 0);
    walk.extents.insert("#".to_owned(), Some(extent));
    for reference in walk.defs.keys().map(|name| format!("{DEFS_PREFIX}{name}")).collect::<Vec<_>>() {
        walk.target(&reference, 0);
    }
    ignored.extend(walk.cuts.iter().map(|holder| Ignored {
        keyword: "$ref".to_owned(),
        pointer: origins.get(holder).cloned().unwrap_or_default(),
        reason: "the reference leads back to itself, or too far, without entering a property or an item",
    }));
    ignored.dedup();
    if let Some(top) = root.as_object_mut().filter(|_| !walk.defs.is_empty()) {
        top.insert("$defs".to_owned(), walk.defs.into());
    }
}

struct Walk {
    defs: Map<String, Value>,
    /// By reference. `None` while that definition is being walked.
    extents: HashMap<String, Option<Extent>>,
    /// The definition that held each cut reference.
    cuts: Vec<String>,
}

impl Walk {
    fn target(&mut self, reference: &str, depth: usize) -> Option<Extent> {
        if let Some(known) = self.extents.get(reference) {
            return *known;
        }
        let name = reference.strip_prefix(DEFS_PREFIX).filter(|_| depth < MAX_HEIGHT)?;
        let mut schema = self.defs.get_mut(name)?.take();
        self.extents.insert(reference.to_owned(), None);
        let extent = self.schema(&mut schema, reference, depth);
        self.extents.insert(reference.to_owned(), Some(extent));
        self.defs.insert(name.to_owned(), schema);
        Some(extent)
    }

    fn schema(&mut self, schema: &mut Value, holder: &str, depth: usize) -> Extent {
        let mut extent = Extent { height: 1, size: 1 };
        let Some(schema) = schema.as_object_mut() else { return extent };
        let mut add = |part: Extent| {
            extent = Extent { height: extent.height.max(part.height + 1), size: extent.size + part.size };
        };
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            let target = self.target(reference, depth + 1);
            if let Some(target) = target.filter(|it| depth + it.height < MAX_HEIGHT && it.size <= MAX_SIZE) {
                add(target);
            } else {
                schema.shift_remove("$ref");
                self.cuts.push(holder.to_owned());
            }
        }
        for (keyword, value) in schema.iter_mut().filter(|(it, _)| *it == "not" || IN_PLACE.contains(&it.as_str())) {
            for part in children_mut(keyword, value) {
                add(self.schema(part, holder, depth + 1));
            }
        }
        extent
    }
}
