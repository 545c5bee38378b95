//! A request body: which arguments make it up, and how they are written.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use http::HeaderValue;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::{OperationError, flag, items, members};
use super::media::Media;
use super::operation::{Argument, describe};
use super::request::Destination;
use super::standalone_schema::{Bundler, MAX_LAYERS, SchemaCost};
use super::style::{self, Location, Style};
use crate::json::Node;
use crate::schema::listing;

/// What an object's schema cannot have if its keys are to stand among other arguments.
const WHOLE_OBJECT_KEYWORDS: [&str; 14] = [
    "anyOf",
    "const",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "enum",
    "if",
    "maxProperties",
    "minProperties",
    "not",
    "oneOf",
    "patternProperties",
    "propertyNames",
    "items",
];

#[derive(Debug)]
pub(super) struct Body {
    media: Media,
    content_type: HeaderValue,
    pub(super) is_required: bool,
    /// Of a form or a multipart body, by name.
    fields: HashMap<String, Field>,
}

#[derive(Debug)]
struct Field {
    style: Style,
    content_type: Option<String>,
    is_file: bool,
}

impl Body {
    /// Reads a Request Body object. `None` if the operation can do without a body, and a model cannot write it.
    pub(super) fn read<'a>(
        fields: &'a Value,
        bundler: &mut Bundler<'a>,
        cost: &mut SchemaCost<'a>,
    ) -> Result<Option<(Self, Vec<Argument>)>, OperationError> {
        let is_required = flag(&fields["required"]) == Some(true);
        let Some((media, media_type, content)) = Media::best(fields) else {
            let offered = listing(members(&fields["content"]).map(|(name, _)| name));
            return if is_required && !offered.is_empty() { Err(OperationError::Media(offered)) } else { Ok(None) };
        };
        let schema = &content["schema"];
        let layers = bundler.layers(schema);
        let whole = |schema, cost: &mut SchemaCost<'a>| {
            let schema = describe(schema, fields, cost)?;
            Ok::<_, OperationError>(vec![Argument {
                name: "body".to_owned(),
                schema,
                is_required,
                destination: Destination::Body,
            }])
        };
        let is_text = matches!(media, Media::Text | Media::Bytes);
        let is_scalar = |it: &&Value| matches!(it["type"].as_str(), Some("string" | "number" | "integer" | "boolean"));
        let arguments = if is_text && !layers.iter().any(is_scalar) {
            whole(json!({"type": "string", "description": format!("The request body, as {media_type}")}), cost)?
        } else if !is_text && is_flat(&layers) {
            keys(&layers, bundler, cost)?
        } else {
            whole(bundler.copy(schema, cost)?, cost)?
        };

        let mut body = Self { media, content_type: concrete(media, media_type)?, is_required, fields: HashMap::new() };
        if matches!(media, Media::Form | Media::Multipart) {
            for (name, property) in layers.iter().flat_map(|member| members(&member["properties"])) {
                cost.spend(name.len() + 4)?;
                body.fields.insert(name.to_owned(), Field::read(&content["encoding"][name], property, bundler));
            }
        }
        Ok(Some((body, arguments)))
    }

    /// The content type and the bytes.
    pub(super) fn write(&self, value: &Node) -> (HeaderValue, Vec<u8>) {
        let text = match (self.media, value) {
            (Media::Json, _) => value.to_string(),
            (Media::Form, Node::Object(members)) => {
                let style = |name| self.fields.get(name).map_or_else(Style::field, |field| field.style);
                let pairs: Vec<_> = members.iter().flat_map(|(name, it)| style(name).pairs(name, it)).collect();
                style::join(&pairs, "&")
            }
            (Media::Multipart, Node::Object(members)) => return self.multipart(members),
            _ => style::plain(value).into_owned(),
        };
        (self.content_type.clone(), text.into_bytes())
    }

    fn multipart(&self, members: &[(String, Node)]) -> (HeaderValue, Vec<u8>) {
        let values = members.iter().flat_map(|(name, member)| style::each(member).iter().map(move |it| (name, it)));
        let parts: Vec<_> = values.filter(|(_, it)| **it != Node::Null).map(|(name, it)| self.part(name, it)).collect();
        let mut hasher = DefaultHasher::new();
        let boundary = loop {
            parts.hash(&mut hasher);
            let boundary = format!("tooljig-{:016x}", hasher.finish());
            if !parts.iter().any(|part| part.contains(&boundary)) {
                break boundary;
            }
        };
        let mut text: String = parts.iter().flat_map(|part| ["--", &boundary, "\r\n", part, "\r\n"]).collect();
        text.extend(["--", &boundary, "--\r\n"]);
        let content_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
        (content_type.unwrap_or_else(|_| self.content_type.clone()), text.into_bytes())
    }

    fn part(&self, name: &str, value: &Node) -> String {
        let field = self.fields.get(name);
        let is_file = field.is_some_and(|field| field.is_file);
        let name = name.replace('\\', "%5C").replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let filename = if is_file { format!("; filename=\"{name}\"") } else { String::new() };
        let content_type = field.and_then(|field| field.content_type.as_deref()).or(match value {
            Node::Object(_) | Node::Array(_) => Some("application/json"),
            _ => is_file.then_some("application/octet-stream"),
        });
        let is_json = !is_file && content_type.and_then(Media::of) == Some(Media::Json);
        let content = if is_json { value.to_string().into() } else { style::plain(value) };
        let content_type = content_type.map(|it| format!("Content-Type: {it}\r\n")).unwrap_or_default();
        format!("Content-Disposition: form-data; name=\"{name}\"{filename}\r\n{content_type}\r\n{content}")
    }
}

impl Field {
    fn read<'a>(encoding: &Value, property: &'a Value, bundler: &Bundler<'a>) -> Self {
        let first_type = encoding["contentType"].as_str().and_then(|list| list.split(',').next()).map(str::trim);
        let content_type = first_type.filter(|it| !it.contains(|c: char| c == '*' || c.is_control()));
        // Through `anyOf` for an optional file, and `items` for several.
        let inside =
            |it: &'a Value| items(&it["anyOf"]).iter().take(MAX_LAYERS).chain([it]).flat_map(|it| [it, &it["items"]]);
        let mut schemas = bundler.layers(property).into_iter().flat_map(inside);
        let is_file = schemas.any(|it| it["format"] == "binary" || it.get("contentMediaType").is_some());

        let style = Style::of(encoding, Location::Query).unwrap_or_else(Style::field);
        let has_style = ["style", "explode", "allowReserved"].iter().any(|key| encoding.get(key).is_some());
        let is_object = bundler.layers(property).iter().any(|it| it["type"] == "object");
        let is_json = content_type.map_or(is_object, |it| Media::of(it) == Some(Media::Json));
        let style = if is_json && !has_style { style.into_json() } else { style };
        Self { style, content_type: content_type.map(str::to_owned), is_file }
    }
}

/// Whether the schema says no more than which keys there are, what each holds, and which are required.
fn is_flat(layers: &[&Value]) -> bool {
    let is_plain = |member: &&Value| {
        let is_closed = |keyword| member.get(keyword).is_none_or(|others| *others == false);
        member.get("type").is_none_or(|it| *it == "object" || items(it).contains(&json!("object")))
            && is_closed("additionalProperties")
            && is_closed("unevaluatedProperties")
            && !WHOLE_OBJECT_KEYWORDS.iter().any(|keyword| member.get(keyword).is_some())
    };
    // A reference that leads nowhere is not among the layers. Copying the whole reports it.
    let links: usize = layers.iter().map(|it| usize::from(it["$ref"].is_string()) + items(&it["allOf"]).len()).sum();
    layers.len() == links + 1
        && layers.iter().all(is_plain)
        && layers.iter().any(|member| members(&member["properties"]).next().is_some())
}

/// One argument for each key.
fn keys<'a>(
    layers: &[&'a Value],
    bundler: &mut Bundler<'a>,
    cost: &mut SchemaCost<'a>,
) -> Result<Vec<Argument>, OperationError> {
    let mut schemas: IndexMap<&str, Vec<Value>> = IndexMap::new();
    let mut required = HashSet::new();
    for (name, property) in layers.iter().flat_map(|member| members(&member["properties"])) {
        cost.spend(name.len() + 4)?;
        if !bundler.omits(layers, name) {
            schemas.entry(name).or_default().push(bundler.copy(property, cost)?);
            required.extend((property["required"] == true).then_some(name));
        }
    }
    for name in layers.iter().flat_map(|member| items(&member["required"])).filter_map(Value::as_str) {
        cost.spend(name.len() + 4)?;
        if !bundler.omits(layers, name) {
            schemas.entry(name).or_default();
            required.insert(name);
        }
    }
    let argument = |(name, mut all): (&str, Vec<Value>)| Argument {
        name: name.to_owned(),
        schema: if all.len() > 1 { json!({"allOf": all}) } else { all.pop().unwrap_or(json!({})) },
        is_required: required.contains(name),
        destination: Destination::BodyKey(name.to_owned()),
    };
    Ok(schemas.into_iter().map(argument).collect())
}

/// The `Content-Type` to send, where the document may give a range.
fn concrete(media: Media, media_type: &str) -> Result<HeaderValue, OperationError> {
    let text = match media {
        Media::Json if media_type.contains('*') => "application/json".to_owned(),
        Media::Text if media_type.contains('*') => "text/plain; charset=utf-8".to_owned(),
        Media::Text if media_type.starts_with("text/") && !media_type.contains(';') => {
            format!("{media_type}; charset=utf-8")
        }
        _ => media_type.to_owned(),
    };
    text.try_into().map_err(|_| OperationError::Malformed("the media type of its body cannot stand in a header"))
}
