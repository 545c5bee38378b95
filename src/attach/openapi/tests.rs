mod conversion;
mod files;
mod loading;
mod requests;
mod service;
mod swagger;

use http::{HeaderMap, Request};
use serde_json::{Value, json};

use super::api::{Api, ServiceOptions};
use super::document::{Document, tree};
use super::{LoadError, urls};
use crate::json::Raw;
use crate::schema::{Schema, UnknownKeys};

fn document(paths: Value, components: Value) -> Value {
    let mut document = json!({"openapi": "3.0.3", "servers": [{"url": "http://api.test/v1"}]});
    (document["paths"], document["components"]) = (paths, components);
    document
}

fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn configured(document: &Value, base: Option<&str>, pairs: &[(&str, &str)]) -> (Api, Vec<String>) {
    let options =
        ServiceOptions { location: None, base: base.map(|it| urls::parse(it).unwrap()), headers: headers(pairs) };
    convert(document.to_string().as_bytes(), &options).unwrap()
}

fn convert(bytes: &[u8], options: &ServiceOptions) -> Result<(Api, Vec<String>), LoadError> {
    Api::new(&Document::new(tree(bytes)?)?, options, &|_| true)
}

fn parsed(schema: &Raw) -> Value {
    serde_json::from_str(schema.get()).unwrap()
}

fn input_schema(api: &Api) -> Value {
    parsed(&api.operations()[0].definition.input_schema)
}

/// One operation, which must convert without a warning.
fn single(path: &str, operation: Value, components: Value) -> Api {
    let mut paths = json!({});
    paths[path]["post"] = operation;
    let (api, warnings) = configured(&document(paths, components), None, &[]);
    assert_eq!(warnings, [""; 0]);
    api
}

fn json_body(schema: Value) -> Value {
    let mut body = json!({"required": true});
    body["content"]["application/json"]["schema"] = schema;
    body
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn request(api: &Api, arguments: &str) -> Request<Vec<u8>> {
    api.request(&api.operations()[0], arguments).unwrap()
}

fn accepts(api: &Api, arguments: &Value) -> bool {
    Schema::new(input_schema(api), UnknownKeys::Reject).unwrap().check(arguments).is_empty()
}
