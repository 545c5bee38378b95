//! The parameters of an operation, as arguments.

use http::HeaderName;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::{Document, OperationError, flag, items, text_of};
use super::media::Media;
use super::operation::{Argument, RawOperation, describe};
use super::path::Template;
use super::request::Destination;
use super::secrets::Configured;
use super::standalone_schema::{Bundler, SchemaCost};
use super::style::{Location, Style};

/// OpenAPI has the first three ignored as parameters. The others steer the request itself.
const RESERVED_HEADERS: [&str; 19] = [
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// Stands for a parameter that is only a placeholder in the path.
static UNDECLARED: Value = Value::Null;

/// Those of the path come first, so that they keep their names in a clash.
pub(super) fn arguments<'a>(
    source: &RawOperation<'a>,
    template: &Template,
    (document, configured): (&'a Document, &Configured),
    bundler: &mut Bundler<'a>,
    cost: &mut SchemaCost<'a>,
) -> Result<Vec<Argument>, OperationError> {
    let mut declared: IndexMap<_, _> = template
        .placeholders()
        .map(|name| ((Location::Path, name.to_owned()), (name.to_owned(), &UNDECLARED)))
        .collect();
    // An operation's parameter replaces the path's of the same name.
    for entry in items(&source.item["parameters"]).iter().chain(items(&source.fields["parameters"])) {
        let fields = document.follow(entry)?;
        let name = text_of(&fields["name"]).ok_or(OperationError::Malformed("one of its parameters has no name"))?;
        cost.spend(name.len() + 4)?;
        let location: Option<Location> = fields["in"].as_str().and_then(|written| written.parse().ok());
        let location = location.ok_or_else(|| undefined(&name, fields, "in"))?;
        let key = (location, if location == Location::Header { name.to_ascii_lowercase() } else { name.clone() });
        let is_offered = match location {
            Location::Path => declared.contains_key(&key),
            Location::Header if name.parse::<HeaderName>().is_err() => return Err(undefined(&name, fields, "name")),
            Location::Header if RESERVED_HEADERS.contains(&key.1.as_str()) => false,
            _ => !configured.supplies(location, &key.1),
        };
        if is_offered {
            declared.insert(key, (name, fields));
        }
    }

    let mut arguments = Vec::new();
    for ((location, _), (name, fields)) in declared {
        let style = Style::of(fields, location).ok_or_else(|| undefined(&name, fields, "style"))?;
        let (style, schema) = match Media::best(fields) {
            Some((Media::Json, _, content)) => (style.into_json(), bundler.copy(&content["schema"], cost)?),
            None if fields.get("schema").is_some() => (style, bundler.copy(&fields["schema"], cost)?),
            _ => (style, json!({"type": "string"})),
        };
        arguments.push(Argument {
            name: name.clone(),
            schema: describe(schema, fields, cost)?,
            is_required: location == Location::Path || flag(&fields["required"]) == Some(true),
            destination: Destination::Parameter { name, location, style },
        });
    }
    Ok(arguments)
}

fn undefined(name: &str, fields: &Value, field: &'static str) -> OperationError {
    OperationError::Parameter {
        name: name.to_owned(),
        field,
        value: text_of(&fields[field]).unwrap_or("unset".to_owned()),
    }
}
