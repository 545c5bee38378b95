use super::super::OpenApiService;
use super::*;

/// The input schema of each tool that `api/main.yaml` gives, or the error.
async fn tools(main: &str, files: &[(&str, &str)]) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    let main = format!(
        "openapi: 3.0.2\ncomponents: {{schemas: {{Label: {{maxLength: 3}}}}}}\npaths:\n  /jars: {{$ref: '{main}'}}"
    );
    for (name, text) in [("api/main.yaml", main.as_str())].iter().chain(files) {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.yaml", folder.path().join("api/link.yaml")).unwrap();
    let main = folder.path().join("api/main.yaml");
    let service =
        OpenApiService::load("test", main.to_str().unwrap(), Some("http://api.test"), HeaderMap::new()).await?;
    Ok(service.list(&|_| true)?.definitions.iter().map(|tool| parsed(&tool.input_schema)).collect())
}

#[tokio::test]
async fn references_lead_from_file_to_file_and_back() {
    let jars = "jars: {post: {requestBody: {content: {application/json: {schema: {$ref: '#/Jar'}}}}}}\n\
                Jar: {properties: {label: {$ref: '../main.yaml#/components/schemas/Label'}, lid: {$ref: 'the%20lid.json'}}}";
    let lid = r##"{"type": "object", "properties": {"size": {"type": "integer"}, "spare": {"$ref": "#"}}}"##;
    let files = [("api/paths/jars.yaml", jars), ("api/paths/the lid.json", lid)];
    let schemas = tools("paths/jars.yaml#/jars", &files);
    let schema = Schema::new(schemas.await.unwrap().remove(0), UnknownKeys::Reject).unwrap();
    assert!(schema.check(&json!({"label": "jam", "lid": {"spare": {"size": 1}}})).is_empty());
    assert_eq!(schema.check(&json!({"label": "honey", "lid": {"spare": {"size": "x"}}})).len(), 2);
}

#[tokio::test]
async fn no_reference_leaves_the_documents_folder() {
    let links = cfg!(unix).then_some("link.yaml");
    for reference in ["../outside.yaml", "%2e%2e/outside.yaml", "http://api.invalid/jars.yaml"].into_iter().chain(links)
    {
        let error = tools(reference, &[("outside.yaml", "get: {}")]).await.unwrap_err();
        assert!(error.contains("lies outside"), "{reference}: {error}");
    }
    assert!(tools("none.yaml", &[]).await.unwrap_err().contains("the file none.yaml"));
    assert!(!tools("key.txt", &[("api/key.txt", "sesame")]).await.unwrap_err().contains("sesame"));
}
