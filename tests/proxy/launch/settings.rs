//! The user's own settings beside ours, and `--print`.

use std::path::Path;

use serde_json::{Value, json};

use super::fake::{AGENTS, Home, read_json};
use super::ollama;

#[test]
fn a_file_that_ours_stands_in_for_stays_in_force_and_unchanged() {
    let (upstream, home) = (ollama([]), Home::new());
    let text =
        "\u{feff}{\r\n  // The administrator's.\r\n  \"model\": {\"name\": \"cloud\", \"maxSessionTurns\": 9},\r\n}";
    let system = home.write("etc/settings.json", text);
    let home = home.with("QWEN_CODE_SYSTEM_SETTINGS_PATH", &system);
    let agent = home.launch(&["qwen", "--upstream", &upstream.url()]);
    let model = &read_json(&agent.variables["QWEN_CODE_SYSTEM_SETTINGS_PATH"])["model"];
    assert_eq!((&model["name"], &model["maxSessionTurns"]), (&json!("m"), &json!(9)));
    assert_eq!(Path::new(&agent.variables["QWEN_CODE_SYSTEM_DEFAULTS_PATH"]), home.path("etc/system-defaults.json"));
    agent.exit_with(0);
    assert_eq!(std::fs::read_to_string(&system).unwrap(), text);

    home.write("etc/settings.json", "{\"model\": ");
    assert!(home.run(&["qwen", "--upstream", &upstream.url()]).stderr.contains(&format!("error: {system}: ")));
}

#[test]
fn a_variable_that_we_need_keeps_what_it_held() {
    let home = Home::new().with("OPENCODE_CONFIG_CONTENT", r#"{"share": "disabled", "model": "cloud/big"}"#);
    let home = home.with("NO_PROXY", "intranet.test");
    let agent = home.launch(&["opencode", "--upstream", &ollama([]).url()]);
    let config: Value = serde_json::from_str(&agent.variables["OPENCODE_CONFIG_CONTENT"]).unwrap();
    assert_eq!((&config["share"], &config["model"]), (&json!("disabled"), &json!("tooljig/m")));
    assert_eq!(agent.variables["NO_PROXY"], "intranet.test,127.0.0.1");
    agent.exit_with(0);
}

#[test]
fn a_project_that_would_beat_our_provider_stops_the_start() {
    let (upstream, home) = (ollama([]), Home::new());
    home.write("project/crush.json", r#"{"options": {"debug": true}}"#);
    home.write(if cfg!(windows) { "crush/crush.json" } else { ".local/share/crush/crush.json" }, r#"{"mcp": {}}"#);
    let agent = home.launch(&["crush", "--upstream", &upstream.url()]);
    let folder = Path::new(&agent.variables["CRUSH_GLOBAL_DATA"]);
    assert_eq!(read_json(folder.join("crush.json"))["mcp"], json!({}));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o077, 0);
    agent.exit_with(0);

    home.write("project/crush.json", r#"{"models": {"small": {"provider": "cloud", "model": "x"}}}"#);
    let ended = home.run(&["crush", "--upstream", &upstream.url()]);
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(2), ""));
    assert!(
        ["crush.json", "/models/small/provider"].iter().all(|part| ended.stderr.contains(part)),
        "{}",
        ended.stderr
    );
}

#[test]
fn print_shows_the_lasting_address_the_model_and_its_context_and_no_key() {
    let (upstream, home) = (ollama([]), Home::new());
    std::fs::remove_dir_all(home.path("bin")).unwrap();
    let flags = ["--print", "--upstream", &upstream.url(), "--listen", "0.0.0.0:9", "--api-key", "secret"];
    for client in AGENTS.into_iter().chain(["zed", "continue", "cline", "vscode"]) {
        let ended = home.run(&[&[client, "--model", "m:latest", "--max-context", "32000"], &flags[..]].concat());
        let context = if client == "vscode" { "24000" } else { "32000" };
        for part in ["http://127.0.0.1:9", "m:latest", context, "YOUR_KEY"] {
            assert!(ended.stdout.contains(part), "{client} lacks {part}: {}{}", ended.stdout, ended.stderr);
        }
        assert!(ended.code == Some(0) && !ended.stdout.contains("secret"), "{client}");
    }
    assert!(!home.path("config").exists());
}

#[test]
fn print_needs_no_server_and_quotes_the_name() {
    let print = |client| Home::new().run(&[client, "--print", "--upstream", "127.0.0.1:1", "--model", "it's: \"#1\""]);
    let yaml = print("continue").stdout;
    let config: Value = serde_saphyr::from_str(yaml.split_once("\n\n").unwrap().1).unwrap();
    assert_eq!(config["models"][0]["model"], "it's: \"#1\"");
    assert_eq!(config["models"][0]["defaultCompletionOptions"]["contextLength"], 32_768);
    #[cfg(unix)]
    {
        let words = shlex::split(print("pi").stdout.lines().last().unwrap()).unwrap();
        assert_eq!(words[3..], ["--provider", "tooljig", "--model", "it's: \"#1\""]);
    }
}
