use super::*;

fn keys(api: &Api) -> Vec<String> {
    input_schema(api)["properties"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn parameters_and_body_keys_make_one_schema() {
    let paths = json!({"/pets/{id}": {
        "parameters": [{"$ref": "#/components/parameters/Id"}, {"name": "dry", "in": "query", "required": true}],
        "put": {
            "operationId": "updatePet", "summary": "Update a pet", "description": "Replaces it.\n",
            "parameters": [{"name": "dry", "in": "query", "schema": {"type": "boolean"}}],
            "requestBody": {"$ref": "#/components/requestBodies/Pet"},
            "responses": {"404": {}, "200": {"$ref": "#/components/responses/Pet"}},
        },
    }});
    let components = json!({
        "parameters": {"Id": {"name": "id", "in": "path", "description": "Which", "schema": {"type": "integer"}}},
        "requestBodies": {"Pet": json_body(reference("Pet"))},
        "responses": {"Pet": json_body(reference("Pet"))},
        "schemas": {"Pet": {"type": "object", "required": ["born", "name"], "xml": {"name": "pet"}, "properties": {
            "born": {"type": "string", "readOnly": true},
            "name": {"type": "string", "nullable": true, "x-order": 1},
            "pin": {"type": "integer", "writeOnly": true, "minimum": 0, "exclusiveMinimum": true},
        }}},
    });
    let (api, _) = configured(&document(paths, components), None, &[]);
    let tool = &api.operations()[0].definition;
    assert_eq!(tool.name, "updatePet");
    assert_eq!((tool.title.as_deref(), tool.description.as_deref()), (Some("Update a pet"), Some("Replaces it.")));
    let name = json!({"type": ["string", "null"]});
    let input = json!({"type": "object", "additionalProperties": false, "required": ["id", "name"], "properties": {
        "id": {"type": "integer", "description": "Which"},
        "dry": {"type": "boolean"},
        "name": name,
        "pin": {"type": "integer", "exclusiveMinimum": 0},
    }});
    assert_eq!(input_schema(&api), input);
    let properties = json!({"born": {"type": "string"}, "name": name});
    assert_eq!(
        tool.output_schema.as_ref().map(parsed),
        Some(json!({"type": "object", "required": ["born", "name"], "properties": properties}))
    );
}

#[test]
fn clashing_names_are_told_apart_and_sent_under_their_own() {
    let parameters = json!([{"name": "id", "in": "query"}, {"name": "filter[a]", "in": "query"}]);
    let body = json_body(json!({"properties": {"id": {}, "body_id": {}}}));
    let api = single("/x/{id}", json!({"parameters": parameters, "requestBody": body}), json!({}));
    assert_eq!(keys(&api), ["id", "query_id", "filter_a", "body_id_2", "body_id"]);
    let sent = request(&api, r#"{"id":"1","query_id":"2","filter_a":"3","body_id_2":4,"body_id":5}"#);
    assert_eq!(sent.uri(), "http://api.test/v1/x/1?id=2&filter%5Ba%5D=3");
    assert_eq!(sent.body(), br#"{"id":4,"body_id":5}"#);
}

#[test]
fn tool_names_are_plain_short_and_unique() {
    let long = "n".repeat(70);
    let ids = ["pets/list all", "a", "a", "a_2", "2fa.start", "列表", &long, &long];
    let mut paths: Value =
        ids.iter().enumerate().map(|(i, id)| (format!("/p{i}"), json!({"get": {"operationId": id}}))).collect();
    paths["/users/{user-id}/keys"] = json!({"delete": {}, "summary": "Keys", "x-note": {}});
    let (api, _) = configured(&document(paths, json!({})), None, &[]);
    let names: Vec<_> = api.operations().iter().map(|it| it.definition.name.as_str()).collect();
    let numbered = format!("{}_2", &long[..62]);
    assert_eq!(
        names,
        [
            "pets_list_all",
            "a",
            "a_3",
            "a_2",
            "_2fa_start",
            "get_p5",
            &long[..64],
            &numbered,
            "delete_users_user-id_keys"
        ]
    );
}

#[test]
fn a_body_that_is_more_than_its_keys_stays_whole() {
    for schema in [
        json!({"type": "array", "items": {"type": "integer"}}),
        json!({"type": "object"}),
        json!({"properties": {"a": {}}, "additionalProperties": {"type": "string"}}),
        json!({"properties": {"a": {}}, "minProperties": 1}),
        json!({"oneOf": [{"properties": {"a": {}}}, {"type": "null"}]}),
    ] {
        assert_eq!(keys(&single("/x", json!({"requestBody": json_body(schema)}), json!({}))), ["body"]);
    }
}

#[test]
fn read_only_keys_are_left_out_through_references_and_all_of() {
    let schemas = json!({
        "Id": {"type": "integer", "readOnly": true},
        "Base": {"properties": {"id": reference("Id"), "size": {"minimum": 1}}},
        "Child": {"allOf": [reference("Base"), {"required": ["id", "size"], "properties": {"size": {"maximum": 5}}}]},
    });
    let body = json!({"allOf": [reference("Child")], "properties": {"twin": reference("Child")}});
    let api = single("/x", json!({"requestBody": json_body(body)}), json!({"schemas": schemas}));
    assert_eq!(keys(&api), ["twin", "size"]);
    assert!(accepts(&api, &json!({"size": 5, "twin": {"size": 1}})));
    for wrong in [json!({}), json!({"size": 0}), json!({"size": 6}), json!({"size": 1, "twin": {"size": 1, "id": 1}})] {
        assert!(!accepts(&api, &wrong), "{wrong}");
    }
}

#[test]
fn a_circular_schema_is_checked_at_every_depth() {
    let node = json!({"type": "object", "properties": {"n": {"type": "integer"}, "next": reference("Node")}});
    let api = single("/x", json!({"requestBody": json_body(reference("Node"))}), json!({"schemas": {"Node": node}}));
    assert!(accepts(&api, &json!({"next": {"next": {"next": {"n": 1}}}})));
    assert!(!accepts(&api, &json!({"next": {"next": {"next": {"n": "1"}}}})));
}

#[test]
fn branches_under_a_discriminator_may_overlap() {
    let branch = json!({"properties": {"kind": {"type": "string"}}});
    let pet = json!({"oneOf": [branch, branch], "discriminator": {"propertyName": "kind"}});
    assert!(accepts(
        &single("/x", json!({"requestBody": json_body(pet)}), json!({})),
        &json!({"body": {"kind": "cat"}})
    ));
}

#[test]
fn a_tool_takes_only_the_nearest_schemas_and_refuses_nothing_valid() {
    let link = |i: usize| {
        let next =
            json!({"oneOf": [reference(&format!("S{}", (i + 1) % 500)), reference(&format!("S{}", (i + 2) % 500))]});
        let properties = json!({"tag": {"const": i, "description": "x".repeat(1000)}, "next": next});
        (format!("S{i}"), json!({"type": "object", "required": ["tag"], "properties": properties}))
    };
    let paths = json!({"/x": {"post": {"operationId": "chain", "requestBody": json_body(reference("S0"))}}});
    let (api, warnings) =
        configured(&document(paths, json!({"schemas": (0..500).map(link).collect::<Value>()})), None, &[]);
    assert_eq!(warnings, ["these tools refer to more schemas than fit, and the rest go unchecked: chain"]);
    assert!(api.operations()[0].definition.input_schema.to_string().len() < 20_000);
    let chain = (0..20).rev().fold(json!({"tag": 20}), |next, tag| json!({"tag": tag, "next": next}));
    assert!(accepts(&api, &chain));
    assert!(!accepts(&api, &json!({"tag": 0, "next": {"tag": 7}})));
}

#[test]
fn a_keyword_that_cannot_be_read_is_named() {
    let paths = json!({"/x": {"get": {"parameters": [{"name": "n", "in": "query", "schema": {"maximum": "n/a"}}]}}});
    let (_, warnings) = configured(&document(paths, json!({})), None, &[]);
    assert_eq!(warnings, ["these schema keywords cannot be read, and go unchecked: get_x#/properties/n/maximum"]);
}

#[test]
fn a_response_that_is_no_object_is_wrapped() {
    let output = |schema| {
        single("/x", json!({"responses": {"201": json_body(schema)}}), json!({})).operations()[0]
            .definition
            .output_schema
            .as_ref()
            .map(parsed)
    };
    let wrapped = json!({"type": "object", "properties": {"result": {"type": "array"}}, "required": ["result"]});
    assert_eq!(output(json!({"type": "array"})), Some(wrapped));
    assert_eq!(output(json!({})), None);
    assert_eq!(output(reference("Missing")), None);
}

#[test]
fn what_cannot_be_converted_is_skipped_with_the_reason() {
    let parameter = |it: Value| json!({"parameters": [it]});
    let beside_keys = json!({"allOf": [reference("Gone")], "properties": {"a": {}}});
    let huge = json!({"enum": (0..100_000).collect::<Vec<_>>()});
    for (operation, reason) in [
        (json!({"requestBody": json_body(json!({"$ref": "pet.yaml#/Pet"}))}), "pet.yaml#/Pet leads to nothing"),
        (json!({"requestBody": json_body(beside_keys)}), "#/components/schemas/Gone leads to nothing"),
        (json!({"requestBody": {"required": true, "content": {"image/png": {}}}}), "body of type image/png"),
        (json!({"requestBody": json_body(huge)}), "too large"),
        (parameter(json!({"$ref": "#/components/parameters/Loop"})), "in a circle"),
        (parameter(json!({"name": "a", "in": "body"})), "`in: body`"),
        (parameter(json!({"name": "a", "in": "query", "style": "matrix"})), "`style: matrix`"),
        (parameter(json!({"name": "a b", "in": "header"})), "`name: a b`"),
        (parameter(json!({"in": "query"})), "has no name"),
        (json!(5), "not an object"),
    ] {
        let components = json!({"parameters": {"Loop": {"$ref": "#/components/parameters/Loop"}}});
        let (api, warnings) =
            configured(&document(json!({"/x": {"post": operation, "get": {}}}), components), None, &[]);
        assert_eq!((api.operations().len(), warnings.len()), (1, 1), "{reason}");
        assert!(warnings[0].starts_with("POST /x is skipped: ") && warnings[0].contains(reason), "{warnings:?}");
    }
}

#[test]
fn a_parent_with_a_discriminator_stands_for_its_subtypes() {
    let mapping = json!({"cat": "#/components/schemas/Cat", "dog": "Dog"});
    let subtype = |parent, key: &str| json!({"allOf": [reference(parent), {"properties": {key: {"type": "integer"}}}]});
    let schemas = json!({
        "Pet": {"properties": {"kind": {"type": "string"}}, "discriminator": {"propertyName": "kind", "mapping": mapping}},
        "Cat": subtype("Pet", "lives"), "Dog": subtype("Pet", "tricks"), "Fish": subtype("Pet", "fins"), "Shark": subtype("Fish", "teeth"),
    });
    let api = single("/pets", json!({"requestBody": json_body(reference("Pet"))}), json!({"schemas": schemas}));
    for pet in
        [json!({"kind": "any"}), json!({"kind": "cat", "lives": 9}), json!({"kind": "Shark", "fins": 2, "teeth": 9})]
    {
        assert!(accepts(&api, &json!({"body": pet})), "{pet}");
    }
    for pet in [
        json!({"kind": "cat", "wings": 2}),
        json!({"kind": "cat", "lives": "nine"}),
        json!({"kind": "dog", "lives": 9}),
    ] {
        assert!(!accepts(&api, &json!({"body": pet})), "{pet}");
    }
}
