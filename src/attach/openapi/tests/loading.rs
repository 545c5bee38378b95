use super::*;

const YAML: &str = "\
openapi: 3.1
servers:
  - url: http://{host}:{port}/v1/
    variables: {host: {default: api.test}, port: {default: 81}}
x-shared: &shared {in: query, required: yes}
paths:
  /café:
    get:
      description: |
        Più
        lines
      parameters:
        - <<: *shared
          name: country
          schema: {enum: [NO, on, 007, 2024-01-02, 1]}
        - {name: n, in: query, schema: {maximum: 18446744073709552000}}
      responses:
        200:
          content: {application/json: {schema: {type: object}}}
";

fn load(bytes: &[u8], location: Option<&str>) -> Result<Api, String> {
    let location = location.map(|it| urls::parse(it).unwrap());
    convert(bytes, &ServiceOptions { location, ..ServiceOptions::default() })
        .map(|(api, _)| api)
        .map_err(|error| error.to_string())
}

#[test]
fn yaml_is_read_alike_in_every_encoding() {
    let windows = format!("\u{FEFF}{}", YAML.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [YAML.as_bytes(), windows.as_bytes(), &utf16] {
        let api = load(bytes, None).unwrap();
        let tool = &api.operations()[0].definition;
        assert_eq!(tool.description.as_deref(), Some("Più\nlines"));
        assert_eq!(input_schema(&api)["properties"]["country"]["enum"], json!(["NO", "on", "007", "2024-01-02", 1]));
        assert_eq!(input_schema(&api)["required"], json!(["country"]));
        assert_eq!(tool.output_schema.as_ref().map(parsed), Some(json!({"type": "object"})));
        assert_eq!(request(&api, r#"{"country":"NO"}"#).uri(), "http://api.test:81/v1/caf%C3%A9?country=NO");
    }
}

#[test]
fn a_relative_server_starts_from_the_document() {
    for (servers, url) in [
        (json!([]), "https://api.test/x"),
        (json!([{"url": "/v2"}]), "https://api.test/v2/x"),
        (json!([{"url": "."}]), "https://api.test/docs/x"),
        (json!([{"url": "../v3/"}]), "https://api.test/v3/x"),
        (json!([{"url": "//other.test"}]), "https://other.test/x"),
        (json!([{"url": "http://{unset}"}, {"url": "http://second.test"}]), "http://second.test/x"),
    ] {
        let text = json!({"openapi": "3.1.0", "servers": servers, "paths": {"/x": {"get": {}}}}).to_string();
        let api = load(text.as_bytes(), Some("https://api.test/docs/openapi.json?key=1")).unwrap();
        assert_eq!(request(&api, "{}").uri(), url);
    }
}

#[test]
fn a_base_url_beats_the_server_of_an_operation_which_beats_the_documents() {
    let document = document(json!({"x": {"get": {"servers": [{"url": "http://own.test"}]}}}), json!({}));
    assert_eq!(request(&configured(&document, None, &[]).0, "{}").uri(), "http://own.test/x");
    assert_eq!(request(&configured(&document, Some("base.test:1/a/"), &[]).0, "{}").uri(), "http://base.test:1/a/x");
}

#[test]
fn says_why_a_document_is_refused() {
    let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, i| {
        text + &format!("a{i}: &a{i} [{}]\n", vec![format!("*a{}", i - 1); 9].join(","))
    });
    for (text, message) in [
        ("\n", "is empty"),
        ("<!doctype html>", "is a web page"),
        (r#"{"swagger": "1.2", "paths": {}}"#, "has the version 1.2"),
        ("openapi: 4.0.0", "has the version 4.0.0"),
        ("```yaml\nopenapi: 3.1.0\n```", "code fence"),
        ("// Ours\n{}", "not valid JSON"),
        ("openapi:\u{A0}3.1.0\npaths: {}", "line 1 has a no-break space"),
        ("name: x", "no `openapi` or `swagger` field"),
        ("openapi: 3.1.0\nwebhooks: {}", "has no `paths`"),
        ("{\n\"openapi\" 3}", "line 2"),
        ("a: 1\nb: [\n", "not valid YAML"),
        (&laughs, "not valid YAML"),
        ("openapi: 3.1.0\npaths: {/x: {get: {}}}", "which host the service is on; set a base URL"),
    ] {
        let error = load(text.as_bytes(), None).err().unwrap();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_document_from_elsewhere_does_not_choose_who_gets_the_headers() {
    let converts = |server: &str, location: Option<&str>, pairs: &[(&str, &str)]| {
        let text = json!({"openapi": "3.1.0", "paths": {"/x": {"get": {"servers": [{"url": server}]}}}}).to_string();
        let options = ServiceOptions {
            location: location.map(|it| urls::parse(it).unwrap()),
            base: None,
            headers: headers(pairs),
        };
        convert(text.as_bytes(), &options).is_ok()
    };
    let (key, remote) = ([("x-key", "sesame")], Some("https://api.test/openapi.json"));
    assert!(!converts("https://other.test", remote, &key) && !converts("http://api.test", remote, &key));
    assert!(converts("https://api.test/v2", remote, &key) && converts("https://other.test", remote, &[]));
    assert!(converts("https://other.test", None, &key));
}

#[test]
fn an_operation_that_is_not_granted_is_not_converted() {
    let broken = json!({"requestBody": json_body(reference("Missing"))});
    let document = Document::new(document(json!({"/x": {"get": {}, "delete": broken}}), json!({}))).unwrap();
    let (api, warnings) = Api::new(&document, &ServiceOptions::default(), &|tool| !tool.is_destructive()).unwrap();
    assert_eq!((api.operations().len(), api.unread[0].name.as_str(), warnings.len()), (1, "delete_x", 0));
    assert!(api.operations()[0].definition.is_read_only());
}
