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
    Api::new(bytes, location, None, HeaderMap::new()).map(|(api, _)| api).map_err(|error| error.to_string())
}

#[test]
fn yaml_is_read_alike_in_every_encoding() {
    let windows = format!("\u{FEFF}{}", YAML.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [YAML.as_bytes(), windows.as_bytes(), &utf16] {
        let api = load(bytes, None).unwrap();
        let tool = &api.operations()[0].definition;
        assert_eq!(tool.description.as_deref(), Some("Più\nlines"));
        assert_eq!(tool.input_schema["properties"]["country"]["enum"], json!(["NO", "on", "007", "2024-01-02", 1]));
        assert_eq!(tool.input_schema["required"], json!(["country"]));
        assert_eq!(tool.output_schema, Some(json!({"type": "object"})));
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
        (r#"{"swagger": "2.0", "paths": {}}"#, "is Swagger 2.0"),
        ("openapi: 4.0.0", "is OpenAPI 4.0.0"),
        ("```yaml\nopenapi: 3.1.0\n```", "code fence"),
        ("// Ours\n{}", "not valid JSON"),
        ("openapi:\u{A0}3.1.0\npaths: {}", "line 1 has a no-break space"),
        ("name: x", "no `openapi` field"),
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
