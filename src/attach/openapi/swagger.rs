//! A Swagger 2.0 document, said again in OpenAPI 3. Its `definitions` stay where they are, since references find them.

use serde_json::{Map, Value, json};

use super::document::{Document, DocumentError, flag, items, members, text_of};

/// A parameter is copied into each operation that refers to it.
const MAX_COPIED_BYTES: usize = 64 << 20;
/// The keys of a parameter that are not those of its schema.
const PARAMETER_KEYS: [&str; 6] = ["allowEmptyValue", "collectionFormat", "description", "in", "name", "required"];
const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// The fields that OpenAPI 3 has in the place of those of `document`.
pub(super) fn upgraded(document: &Document) -> Result<[(&'static str, Value); 3], DocumentError> {
    let (root, mut upgrade, mut paths) = (document.root(), Upgrade { document, room: MAX_COPIED_BYTES }, Map::new());
    for (path, item) in document.paths() {
        // What cannot be followed stays as it is, and is reported when the tools are made.
        let item = document.follow(item).unwrap_or(item);
        let mut new = Map::new();
        for (key, value) in members(item).filter(|(key, _)| *key != "parameters") {
            let value = document.follow(value).unwrap_or(value);
            new.insert(key.to_owned(), if value.is_object() { upgrade.operation(item, value)? } else { value.clone() });
        }
        paths.insert(path.to_owned(), new.into());
    }
    let components = json!({"securitySchemes": root["securityDefinitions"]});
    Ok([("paths", paths.into()), ("servers", json!([{"url": server(root)}])), ("components", components)])
}

/// Without a host or a scheme, those of the document's own URL count.
fn server(root: &Value) -> String {
    let base_path = format!("/{}", root["basePath"].as_str().unwrap_or_default().trim_start_matches('/'));
    let scheme = ["https", "http"].into_iter().find(|scheme| items(&root["schemes"]).iter().any(|it| it == scheme));
    match (root["host"].as_str().filter(|host| !host.is_empty()), scheme) {
        (Some(host), Some(scheme)) => format!("{scheme}://{host}{base_path}"),
        (Some(host), None) => format!("//{host}{base_path}"),
        (None, _) => base_path,
    }
}

struct Upgrade<'a> {
    document: &'a Document,
    room: usize,
}

impl Upgrade<'_> {
    fn copy(&mut self, value: &Value) -> Result<Value, DocumentError> {
        let value = self.document.follow(value).unwrap_or(value);
        self.room = self.room.checked_sub(value.to_string().len()).ok_or(DocumentError::TooManyCopies)?;
        Ok(value.clone())
    }

    fn operation(&mut self, item: &Value, fields: &Value) -> Result<Value, DocumentError> {
        let root = self.document.root();
        let media_types = |key: &str| -> Vec<&str> {
            items(fields.get(key).unwrap_or(&root[key])).iter().filter_map(Value::as_str).collect()
        };
        let (mut operation, mut parameters, mut form) = (self.copy(fields)?, Vec::new(), Vec::new());
        for parameter in items(&item["parameters"]).iter().chain(items(&fields["parameters"])) {
            let parameter = self.copy(parameter)?;
            match parameter["in"].as_str() {
                Some("body") => operation["requestBody"] = body(&parameter, &media_types("consumes")),
                Some("formData") => form.push(with_schema(parameter)),
                _ => parameters.push(with_schema(parameter)),
            }
        }
        operation["parameters"] = parameters.into();
        if !form.is_empty() {
            operation["requestBody"] = form_body(&form, &media_types("consumes"));
        }
        let produces = media_types("produces");
        let is_json = produces.is_empty() || produces.iter().any(|it| it.contains("json") || *it == "*/*");
        let mut responses = Map::new();
        for (status, response) in members(&fields["responses"]).filter(|(status, _)| is_json && status.starts_with('2'))
        {
            let response = self.copy(response)?;
            responses.extend(
                response.get("schema").map(|it| (status.to_owned(), json!({"content": {JSON: {"schema": it}}}))),
            );
        }
        operation["responses"] = responses.into();
        Ok(operation)
    }
}

/// A parameter with its schema under `schema`, and its `collectionFormat` as a style.
fn with_schema(parameter: Value) -> Value {
    let Value::Object(fields) = parameter else { return parameter };
    if fields.contains_key("schema") || fields.contains_key("$ref") {
        return fields.into();
    }
    let (own, schema): (Map<_, _>, Map<_, _>) =
        fields.into_iter().partition(|(key, _)| PARAMETER_KEYS.contains(&&**key));
    let (mut parameter, mut schema) = (Value::from(own), Value::from(schema));
    if schema["type"] == "file" {
        schema = json!({"type": "string", "format": "binary"});
    } else if schema["type"] == "array" {
        let style = match parameter["collectionFormat"].as_str() {
            Some("ssv") => Some("spaceDelimited"),
            Some("tsv") => Some("tabDelimited"),
            Some("pipes") => Some("pipeDelimited"),
            _ => None,
        };
        parameter["explode"] = (parameter["collectionFormat"] == "multi").into();
        parameter["style"] = style.into();
    }
    parameter["schema"] = schema;
    parameter
}

fn body(parameter: &Value, consumes: &[&str]) -> Value {
    // Generators list the forms here too, but only `formData` can fill one.
    let mut types = consumes.iter().copied().filter(|it| !it.starts_with(FORM) && !it.starts_with(MULTIPART));
    let media_type = types.clone().find(|it| it.contains("json")).or_else(|| types.next()).unwrap_or(JSON);
    let content = json!({media_type: {"schema": parameter["schema"]}});
    json!({"description": parameter["description"], "required": parameter["required"], "content": content})
}

fn form_body(fields: &[Value], consumes: &[&str]) -> Value {
    let (mut properties, mut encoding, mut required) = (Map::new(), Map::new(), Vec::new());
    for field in fields {
        let (name, mut schema) = (text_of(&field["name"]).unwrap_or_default(), field["schema"].clone());
        if let Some((keywords, description)) = schema.as_object_mut().zip(field.get("description")) {
            keywords.insert("description".to_owned(), description.clone());
        }
        required.extend((flag(&field["required"]) == Some(true)).then(|| name.clone()));
        encoding.insert(name.clone(), json!({"style": field["style"], "explode": field["explode"]}));
        properties.insert(name, schema);
    }
    let has_file = properties.values().any(|schema| schema["format"] == "binary");
    let media_type =
        if has_file || (consumes.contains(&MULTIPART) && !consumes.contains(&FORM)) { MULTIPART } else { FORM };
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"required": !required.is_empty(), "content": {media_type: {"schema": schema, "encoding": encoding}}})
}
