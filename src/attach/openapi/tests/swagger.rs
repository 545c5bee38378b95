use super::*;

fn swagger(operation: &Value) -> Api {
    let document = json!({
        "swagger": "2.0", "host": "api.test", "basePath": "/v1", "schemes": ["http", "https"],
        "paths": {"/jars/{id}": {"parameters": [{"$ref": "#/parameters/id"}], "post": operation}},
        "parameters": {"id": {"name": "id", "in": "path", "required": true, "type": "integer", "minimum": 1}},
        "definitions": {"Jar": {"required": ["label"], "properties": {"label": {"type": "string", "x-nullable": true}}}},
    });
    let (api, warnings) = configured(&document, None, &[]);
    assert_eq!(warnings, [""; 0]);
    api
}

#[test]
fn a_body_and_its_parameters_are_checked_and_sent() {
    let jar = json!({"$ref": "#/definitions/Jar"});
    let list = |name: &str, format: Value| json!({"name": name, "in": "query", "type": "array", "items": {"type": "integer"}, "collectionFormat": format});
    let body = json!({"name": "jar", "in": "body", "required": true, "schema": jar});
    let parameters = [body, list("a", Value::Null), list("b", "multi".into()), list("c", "tsv".into())];
    let api = swagger(&json!({"parameters": parameters, "responses": {"200": {"schema": jar}}}));

    assert!(accepts(&api, &json!({"id": 1, "label": null})));
    for wrong in [json!({"id": 0, "label": "a"}), json!({"id": 1}), json!({"id": 1, "label": "a", "a": ["x"]})] {
        assert!(!accepts(&api, &wrong), "{wrong}");
    }
    let sent = request(&api, r#"{"id": 7, "label": "x", "a": [1, 2], "b": [1, 2], "c": [1, 2]}"#);
    assert_eq!(sent.uri(), "https://api.test/v1/jars/7?a=1,2&b=1&b=2&c=1%092");
    assert_eq!(sent.body(), br#"{"label":"x"}"#);
    assert_eq!(parsed(api.operations()[0].definition.output_schema.as_ref().unwrap())["required"], json!(["label"]));
}

#[test]
fn form_data_is_a_form_unless_it_has_a_file() {
    let field = |name: &str, kind: &str| json!({"name": name, "in": "formData", "type": kind, "required": true});
    let form = swagger(&json!({"parameters": [field("note", "string")]}));
    assert_eq!(request(&form, r#"{"id": 1, "note": "a b"}"#).body(), b"note=a%20b");
    assert!(!accepts(&form, &json!({"id": 1})));
    let upload = request(&swagger(&json!({"parameters": [field("photo", "file")]})), r#"{"id": 1, "photo": "x"}"#);
    assert!(String::from_utf8_lossy(upload.body()).contains(r#"name="photo"; filename="photo""#));
}
