use super::*;
use crate::attach::AttachConfig;

fn config(flags: &[&str]) -> Result<AttachConfig, String> {
    crate::config::tests::of_flags(flags)?.attached()
}

#[test]
fn a_source_is_named_for_what_it_is_and_never_for_a_secret() {
    let cases = [
        ("npx -y @modelcontextprotocol/server-memory@2026.8.31 /tmp", "server-memory"),
        ("/usr/bin/python3 -u 'my tools/calculator.py'", "calculator"),
        ("python3 examples/calculator.py", "calculator-2"),
        ("cmd /c npx -y tickets", "tickets"),
        ("uvx --token secret server", "uvx"),
        ("https://user:secret@tools.example:8443/secret?key=secret", "tools-example-8443"),
        ("files=serve --root=/", "files"),
    ];
    let flags: Vec<&str> = cases.iter().flat_map(|(flag, _)| ["--mcp", flag]).collect();
    let names: Vec<String> = config(&flags).unwrap().sources.into_iter().map(|source| source.name).collect();
    assert_eq!(names, cases.map(|(_, name)| name));
}

#[test]
fn a_header_goes_to_one_service_only() {
    let services = ["--openapi", "a=https://a.example/doc", "--openapi", "b=https://b.example/doc", "--openapi-header"];
    let refusal = config(&[&services[..], &["X-Key: k=secret"]].concat()).err().unwrap();
    assert!(refusal.ends_with("a, b") && !refusal.contains("secret"), "{refusal}");

    let sources = config(&[&services[..], &["b=X-Key: k=secret"]].concat()).unwrap().sources;
    let keys = sources.iter().map(|source| match &source.origin {
        Origin::OpenApi { headers, .. } => headers.get("x-key").map(HeaderValue::as_bytes),
        Origin::Mcp(_) => panic!("not a service"),
    });
    assert_eq!(keys.collect::<Vec<_>>(), [None, Some(&b"k=secret"[..])]);
}

#[test]
fn an_editors_file_is_read_in_every_encoding() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in crate::text::encoding::tests::in_every_encoding(r#"{"mcpServers": {"files": {"command": "più"}}}"#) {
        std::fs::write(&file, bytes).unwrap();
        let sources = config(&["--mcp-config", file.path().to_str().unwrap()]).unwrap().sources;
        assert!(matches!(&sources[0].origin, Origin::Mcp(Endpoint::Stdio(program)) if program.command == "più"));
    }
}

#[test]
fn a_bad_flag_is_named() {
    for flags in [["--mcp", "serve 'a"], ["--deny-tool", "[a"], ["--max-tool-result", "a=b"], ["--openapi", "no.json"]]
    {
        assert!(config(&flags).err().unwrap().contains(&flags[0][2..]), "{flags:?}");
    }
}
