//! One operation of a document as a tool.

use http::Method;
use serde_json::{Map, Value, json};

use super::body::Body;
use super::document::{Document, OperationError, flag, members};
use super::media::Media;
use super::path::Template;
use super::request::{Destination, Route};
use super::secrets::Configured;
use super::standalone_schema::{Bundler, Direction, SchemaCost, Unchecked};
use super::{names, parameter};
use crate::attach::tool::ToolDeclaration;
use crate::json::to_raw;

/// Of a title or a description.
const MAX_PROSE_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) struct Operation {
    /// Its name is unique in the service. Its schemas are of objects, in JSON Schema 2020-12, and each stands alone.
    pub(super) definition: ToolDeclaration,
    pub(super) route: Route,
    /// MCP's structured results are objects, so any other response stands under `result`.
    pub(super) wraps_result: bool,
    /// Of the input schema.
    pub(super) unchecked: Unchecked,
}

/// An operation as the document has it.
pub(super) struct RawOperation<'a> {
    pub(super) method: Method,
    pub(super) path: &'a str,
    /// The Path Item object.
    pub(super) item: &'a Value,
    /// The Operation object.
    pub(super) fields: &'a Value,
}

pub(super) struct Argument {
    /// As the service knows it.
    pub(super) name: String,
    pub(super) schema: Value,
    pub(super) is_required: bool,
    pub(super) destination: Destination,
}

pub(super) struct Converter<'a> {
    document: &'a Document,
    configured: &'a Configured,
    requests: Bundler<'a>,
    responses: Bundler<'a>,
}

impl<'a> Converter<'a> {
    pub(super) fn new(document: &'a Document, configured: &'a Configured) -> Self {
        let bundler = |direction| Bundler::new(document, direction);
        Self { document, configured, requests: bundler(Direction::REQUEST), responses: bundler(Direction::RESPONSE) }
    }

    /// `stub` has the tool's name and annotations. `root` is the URL that the operation's path is appended to.
    pub(super) fn convert(
        &mut self,
        source: &RawOperation<'a>,
        stub: ToolDeclaration,
        root: String,
    ) -> Result<Operation, OperationError> {
        let fields = self.document.follow(source.fields)?;
        if !fields.is_object() {
            return Err(OperationError::Malformed("it is not an object"));
        }
        let source = &RawOperation { method: source.method.clone(), fields, ..*source };
        let template = Template::parse(source.path)?;
        let mut cost = SchemaCost::default();
        let context = (self.document, self.configured);
        let mut arguments = parameter::arguments(source, &template, context, &mut self.requests, &mut cost)?;
        let body = Body::read(self.document.follow(&fields["requestBody"])?, &mut self.requests, &mut cost)?;
        let body = body.map(|(body, keys)| {
            arguments.extend(keys);
            body
        });
        let (input_schema, destinations) = merge(arguments);
        let (input_schema, unchecked) = self.requests.finish(input_schema, cost)?;
        let output = self.output(fields);

        let field = |name: &str| prose(&fields[name]).or_else(|| prose(&source.item[name]));
        let description = field("description").or_else(|| field("summary"));
        let description = description.unwrap_or_else(|| format!("{} {}", source.method, source.path));
        let notice = if flag(&fields["deprecated"]) == Some(true) { "Deprecated. " } else { "" };
        let wraps_result = output.as_ref().is_some_and(|(_, wraps)| *wraps);
        let definition = ToolDeclaration {
            title: field("summary"),
            description: Some(format!("{notice}{description}")),
            input_schema: to_raw(&input_schema),
            output_schema: output.map(|(schema, _)| to_raw(&schema)),
            ..stub
        };
        let route = Route { method: source.method.clone(), root, template, destinations, body };
        Ok(Operation { definition, route, wraps_result, unchecked })
    }

    /// The schema of the first success that is JSON, and whether it had to be wrapped. A tool works without one, so a
    /// fault here skips nothing.
    fn output(&mut self, fields: &'a Value) -> Option<(Value, bool)> {
        let successes = members(&fields["responses"]).filter(|(status, _)| status.starts_with('2'));
        let mut contents = successes.filter_map(|(_, response)| Media::best(self.document.follow(response).ok()?));
        let (.., content) = contents.find(|(media, ..)| *media == Media::Json)?;
        let schema = self.document.follow(&content["schema"]).ok()?;
        members(schema).next()?;

        let layers = self.responses.layers(schema);
        let is_object = |it: &&Value| it["type"] == "object" || (it["type"].is_null() && it["properties"].is_object());
        let wraps = !layers.iter().any(is_object) || flag(&schema["nullable"]) == Some(true);
        let mut cost = SchemaCost::default();
        let mut root = self.responses.copy(schema, &mut cost).ok()?;
        if wraps {
            root = json!({"properties": {"result": root}, "required": ["result"]});
        }
        root.as_object_mut()?.insert("type".to_owned(), "object".into());
        Some((self.responses.finish(root, cost).ok()?.0, wraps))
    }
}

/// One schema for all `arguments`, and where each of its keys goes.
fn merge(arguments: Vec<Argument>) -> (Value, Vec<(String, Destination)>) {
    let wish = |argument: &Argument| {
        let name = names::argument(&argument.name);
        let second = format!("{}_{name}", argument.destination.place());
        (name, second)
    };
    let keys = names::distinct(&arguments.iter().map(wish).collect::<Vec<_>>());
    let (mut properties, mut required, mut destinations) = (Map::new(), Vec::new(), Vec::new());
    for (key, argument) in keys.into_iter().zip(arguments) {
        required.extend(argument.is_required.then(|| key.clone()));
        properties.insert(key.clone(), argument.schema);
        destinations.push((key, argument.destination));
    }
    // The schema is closed, since an unlisted key has no place in the request.
    let mut schema = json!({"type": "object", "properties": null, "additionalProperties": false});
    schema["properties"] = properties.into();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    (schema, destinations)
}

/// Gives `schema` the description of the parameter or body that holds it.
pub(super) fn describe(mut schema: Value, holder: &Value, cost: &mut SchemaCost) -> Result<Value, OperationError> {
    if let (Some(keywords), Some(description)) = (schema.as_object_mut(), prose(&holder["description"])) {
        cost.spend(description.len())?;
        keywords.insert("description".to_owned(), description.into());
    }
    Ok(schema)
}

fn prose(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim_start();
    let text = text[..text.floor_char_boundary(MAX_PROSE_BYTES)].trim_end();
    (!text.is_empty()).then(|| text.to_owned())
}
