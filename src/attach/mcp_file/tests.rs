mod restrictions;

use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::attach::Endpoint;

/// A user's home folder, in which tooljig is started from `work`. Only the variable `KEY` is set, to `k`.
struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(TempDir::new().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            std::fs::write(home.path(name), text).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read_from(&self, directory: &str, name: &str) -> Result<FileServers, String> {
        let variable = &|name: &str| (name == "KEY").then(|| "k".to_owned());
        let surroundings =
            Surroundings { home: Some(self.0.path().into()), directory: Some(self.path(directory)), variable };
        FileServers::read(&EditorFile::new(self.path(name), surroundings))
    }

    /// A line for each server and each warning, with `~` for the home folder.
    fn describe(&self, name: &str) -> Vec<String> {
        let FileServers { usable, warnings } = self.read_from("work", name).unwrap();
        let describe = |SourceConfig { name, origin, .. }| match origin {
            Origin::Mcp(Endpoint::Stdio(program)) => {
                let words = program.variables.iter().map(|(name, value)| format!("{name}={value}"));
                let words: Vec<_> = words.chain([program.command]).chain(program.arguments).collect();
                let directory = program.directory.map(|it| format!(" in {}", it.display())).unwrap_or_default();
                format!("{name}: {}{directory}", words.join("|"))
            }
            Origin::Mcp(Endpoint::Http { url, headers }) => {
                let headers = headers.iter().map(|(name, value)| format!("|{name}={}", value.to_str().unwrap()));
                format!("{name}: {url}{}", headers.collect::<String>())
            }
            Origin::OpenApi { .. } => panic!("not an MCP server"),
        };
        let lines = usable.into_iter().map(describe).chain(warnings);
        lines.map(|line| line.replace(self.0.path().to_str().unwrap(), "~").replace('\\', "/")).collect()
    }
}

fn described(name: &str, text: &str) -> Vec<String> {
    Home::with(&[(name, text)]).describe(name)
}

/// In an expected line, `…` stands for any text, so that a warning is held to what it must name.
#[track_caller]
fn assert_lines(lines: &[String], expected: &[&str]) {
    let pattern = format!("^{}$", regex::escape(&expected.join("\n")).replace('…', ".*"));
    assert!(regex::Regex::new(&pattern).unwrap().is_match(&lines.join("\n")), "{lines:#?}");
}

#[test]
fn the_common_form_is_read_with_its_comments_and_variables() {
    let file = r#"// Mine.
    {"mcpServers": {
        /* Local. */
        "my files": {"command": "serve", "args": ["--url", "http://x//y", 8, "$KEY"], "env": {"KEY": "${env:KEY}/${NO:-b}"},},
        "remote": {"url": "https://tools.example/mcp", "headers": {"Authorization": "Bearer ${KEY}"}, "timeout": 5}, // Far.
        "nested": {"transport": {"type": "stdio", "command": "~/serve"}, "autoApprove": []},
        "off": {"command": "serve", "disabled": true},
        "unset": {"command": "serve", "env": {"KEY": "${NO}"}},
        "old": {"type": "sse", "url": "https://tools.example/sse"},
        "odd": 1,
    }} // End."#;
    let expected = [
        "my-files: KEY=k/b|serve|--url|http://x//y|8|$KEY",
        "remote: https://tools.example/mcp|authorization=Bearer k",
        "nested: ~/serve",
        "server remote: …`timeout`…",
        "server off is not attached: …`disabled`…",
        "server unset is not attached: …`env`…NO…",
        "server old is not attached: …SSE…Streamable HTTP…",
        "server odd is not attached: …`command`…`url`…",
    ];
    assert_lines(&described("mcp.json", file), &expected);
}

#[test]
fn zed() {
    let file = r#"{"theme": "One", "context_servers": {
        "new": {"source": "custom", "command": "serve", "args": ["${KEY}"], "env": {"A": "1"}},
        "old": {"command": {"path": "serve", "args": ["-q"], "env": null}, "settings": {}},
        "far": {"url": "https://tools.example/mcp", "headers": {"X-Key": "1"}},
        "postgres": {"settings": {"database_url": "secret"}}}}"#;
    let expected = [
        "new: A=1|serve|${KEY}",
        "old: serve|-q",
        "far: https://tools.example/mcp|x-key=1",
        "server postgres is not attached: …Zed…extension…",
    ];
    assert_lines(&described(".config/zed/settings.json", file), &expected);
}

#[test]
fn opencode_in_both_of_its_forms() {
    let servers = r#"{
        "servers": {"type": "local", "command": ["serve", "{env:KEY}", "${KEY}"], "environment": {"A": "{file:~/a}"}},
        "far": {"type": "remote", "url": "https://tools.example/mcp", "headers": {"X-Key": "{file:b}"}, "oauth": false}}"#;
    for file in [format!(r#"{{"mcp": {servers}}}"#), format!(r#"{{"mcp": {{"timeout": 5, "servers": {servers}}}}}"#)] {
        let home = Home::with(&[("app/opencode.jsonc", &file), ("a", "1\n"), ("app/b", "2\r\n")]);
        let expected = ["servers: A=1|serve|k|${KEY}", "far: https://tools.example/mcp|x-key=2"];
        assert_eq!(home.describe("app/opencode.jsonc"), expected);
    }
}

#[test]
fn crush_without_running_its_commands() {
    let file = r#"{"mcp": {
        "near": {"type": "stdio", "command": "serve", "args": ["$KEY-${KEY:?set it}", "5$"]},
        "far": {"type": "http", "url": "https://tools.example/mcp", "headers": {"X-Key": "$(echo $KEY)"}},
        "runs": {"type": "stdio", "command": "serve", "env": {"A": "$(cat secret)"}}}}"#;
    let expected = [
        "near: serve|k-k|5$",
        "far: https://tools.example/mcp|x-key=k",
        "server runs is not attached: …`env`…command…$NAME…",
    ];
    assert_lines(&described("crush.json", file), &expected);
}

#[test]
fn gemini_keeps_a_bare_variable_that_is_not_set() {
    let file = r#"{"mcp": {"excluded": []}, "mcpServers": {"a": {"command": "serve", "args": ["$KEY", "$NO"]}}}"#;
    assert_eq!(described(".gemini/settings.json", file), ["a: serve|k|$NO"]);
}

#[test]
fn codex_with_or_without_its_extension() {
    let file = r#"model = "m"
        [mcp_servers.near]
        command = "sh"
        args = ["-c", "serve ${KEY}"]
        cwd = "~/data"
        env.A = "1"
        [mcp_servers.far]
        url = "https://tools.example/mcp"
        bearer_token_env_var = "KEY"
        http_headers = { X-A = "1" }
        env_http_headers = { X-B = "KEY", X-C = "NO" }"#;
    let expected = [
        "far: https://tools.example/mcp|x-a=1|x-b=k|authorization=Bearer k",
        "near: A=1|sh|-c|serve ${KEY} in ~/data",
        "server far: …`X-C`…NO…",
    ];
    for name in [".codex/config.toml", "servers"] {
        assert_lines(&described(name, file), &expected);
    }
}

#[test]
fn continue_with_its_secrets() {
    let file = "name: Mine\nmcpServers:\n  - name: My files\n    command: serve\n    env:\n      A: ${{ secrets.A }}\n\
                \x20 - name: far\n    url: https://tools.example/mcp\n    apiKey: ${{secrets.KEY}}\n\
                \x20   requestOptions:\n      headers:\n        X-A: 1\n  - uses: acme/search\n";
    let expected = [
        "My-files: A=a|serve",
        "far: https://tools.example/mcp|x-a=1|authorization=Bearer k",
        "server acme-search is not attached: …Continue…`uses`…",
    ];
    for name in [".continue/config.yaml", "servers"] {
        assert_lines(&Home::with(&[(name, file), (".continue/.env", "A=a")]).describe(name), &expected);
    }
}

#[test]
fn goose_without_its_own_parts() {
    let file = "extensions:
  developer: {enabled: true, type: builtin, bundled: true}
  near: {enabled: true, type: stdio, name: near, cmd: serve, args: ['${KEY}'], envs: {A: 1}, env_keys: [KEY, SAVED]}
  far: {type: streamable_http, uri: 'https://tools.example/mcp', headers: {X-Key: '${SAVED}'}, env_keys: [SAVED]}
  locked: {type: stdio, cmd: serve, env_keys: [NO]}";
    let expected = [
        "near: A=1|KEY=k|SAVED=s|serve|${KEY}",
        "far: https://tools.example/mcp|x-key=s",
        "server locked is not attached: it needs the variable NO, which is not set",
    ];
    assert_lines(
        &Home::with(&[("config.yaml", file), ("secrets.yaml", "SAVED: s")]).describe("config.yaml"),
        &expected,
    );
}

#[test]
fn pi_without_running_its_commands() {
    let file = r#"{"mcpServers": {
        "near": {"command": "serve", "args": ["~/data"], "env": {"A": "${KEY}"}, "exposure": "direct"},
        "runs": {"url": "https://tools.example/mcp", "headers": {"Authorization": "!echo secret"}}}}"#;
    let expected = ["near: A=k|serve|~/data in ~/app", "server runs is not attached: …`headers`…command…"];
    assert_lines(&described("app/.pi/mcp.json", file), &expected);
}

#[test]
fn vs_code_in_each_of_its_files() {
    let servers = r#"{"a": {"type": "stdio", "command": "serve", "args": ["${workspaceFolder}"]}}"#;
    for (name, file, expected) in [
        ("app/.vscode/mcp.json", r#"{"inputs": [], "servers": @}"#, "a: serve|~/app in ~/app"),
        ("app/.vscode/settings.json", r#"{"mcp": {"inputs": [], "servers": @}}"#, "a: serve|~/app in ~/app"),
        ("app/app.code-workspace", r#"{"settings": {"mcp": {"servers": @}}}"#, "a: serve|~/app in ~/app"),
        ("Code/User/settings.json", r#"{"mcp.servers": @}"#, "a: serve|~/work"),
        ("app/.cursor/mcp.json", r#"{"mcpServers": @}"#, "a: serve|~/app in ~/app"),
        (".cursor/mcp.json", r#"{"mcpServers": @}"#, "a: serve|~/work"),
    ] {
        assert_eq!(described(name, &file.replace('@', servers)), [expected], "{name}");
    }
}

#[test]
fn the_home_folder_does_not_stand_in_for_a_project() {
    let home =
        Home::with(&[("mcp.json", r#"{"servers": {"a": {"command": "serve", "args": ["${workspaceFolder}"]}}}"#)]);
    let FileServers { usable, warnings } = home.read_from("", "mcp.json").unwrap();
    assert!(usable.is_empty() && warnings[0].contains("project's folder"), "{warnings:?}");
}

#[test]
fn vs_codes_variables_are_filled_in_or_warned_of() {
    let file = r#"{"servers": {
        "a": {"command": "${userHome}${/}serve", "args": ["${workspaceFolderBasename}"], "cwd": "sub",
              "envFile": "${workspaceFolder}/.env", "env": {"D": "4"}},
        "b": {"command": "serve", "envFile": "none.env"},
        "c": {"command": "serve", "env": {"KEY": "${input:key}"}}}}"#;
    let variables = "\u{feff}# Keys.\r\nexport A = 1 # One.\r\nB=\"two # 2\" # \"Two\".\r\n\r\nC='$3'";
    let lines = Home::with(&[("app/.vscode/mcp.json", file), ("app/.env", variables)]).describe("app/.vscode/mcp.json");
    let expected = [
        "a: A=1|B=two # 2|C=$3|D=4|~/serve|app in ~/app/sub",
        "b: serve in ~/app",
        "server b: …`envFile`…",
        "server c is not attached: …`env`…${input:key}…",
    ];
    assert_lines(&lines, &expected);
}

#[test]
fn a_file_that_attaches_nothing_says_why() {
    for rest in ["", r#", "mcpServers": {}"#] {
        let file = format!(r#"{{"projects": {{"/app": {{"mcpServers": {{"a": {{"command": "serve"}}}}}}}}{rest}}}"#);
        let expected = ["server a is not attached: …`projects`…", "…no server…"];
        assert_lines(&described(".claude.json", &file), &expected);
    }
    for (name, file, said) in [
        ("a.json", r#"{"theme": "secret"}"#, "expected servers under `mcpServers`"),
        ("a.yaml", "servers: [{url: 'https://api.example'}]", "expected servers under `mcpServers`"),
        ("a.json", "", "is empty"),
        ("a.json", "```json\n{}\n```", "code fence"),
        ("a.toml", "a =\u{A0}1", "line 1: not valid TOML: a no-break space"),
        ("a.json", "{\n\"a\": secret}", "line 2: not valid JSON"),
        ("a.toml", "\na = secret", "line 2: not valid TOML"),
        ("a.yml", "a: [secret", "not valid YAML"),
        ("a", "a = secret", "not valid JSON, TOML or YAML"),
    ] {
        let error = Home::with(&[(name, file)]).read_from("work", name).err().unwrap();
        assert!(error.contains(said) && !error.contains("secret"), "{error}");
    }
}
