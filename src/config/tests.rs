use super::*;
use crate::policy::PolicyTables;

/// The settings that these flags give, with no variable and no file.
pub(crate) fn of_flags(flags: &[&str]) -> Result<Settings, String> {
    Settings::new(layer(flags))
}

fn layer(flags: &[&str]) -> Layer {
    let (mut layer, mut words) = (Layer::default(), flags.iter().peekable());
    while let Some(word) = words.next() {
        let word = word.strip_prefix("--").unwrap();
        let (name, text) = word
            .split_once('=')
            .unwrap_or_else(|| (word, words.next_if(|next| !next.starts_with("--")).map_or("true", |next| next)));
        assert!(layer::find(&groups::all_keys(), name).is_some(), "{name}");
        layer.values.entry(name.to_owned()).or_default().push(text.into());
    }
    layer
}

fn of_file(text: &str) -> Settings {
    Settings::new(file::parse(text).unwrap()).unwrap()
}

#[test]
fn every_key_has_its_help_and_a_name_of_its_own() {
    let mut names = std::collections::HashSet::new();
    for Key { usage, .. } in groups::all_keys() {
        assert!(!usage.help.is_empty() && names.insert(usage.name.clone()), "{}", usage.name);
    }
}

#[test]
fn a_files_values_reach_their_fields() {
    let settings = of_file(
        "max_tools = 1_000\r\nNo-Repair = true\rkeep-alive = 0.5\nallow-host = ['a.test', 'b.test,c.test']\n\
         api-key = '-k'\nbackend = 'llamacpp'\nskip-check = ['aim', 'loop']\nverbose = 2\nmax-call-size = '2k'",
    );
    assert_eq!((settings.requests.tools, settings.policy.repair), (1000, crate::repair::Mode::CheckOnly));
    assert_eq!((settings.server.keep_alive.as_millis(), settings.access.allow_host.len()), (500, 3));
    assert_eq!(settings.access.api_key.as_deref(), Some("-k"));
    assert_eq!(settings.server.backend, Some(crate::backend::ServerKind::LlamaCpp));
    assert_eq!(settings.policy.skip_check, [crate::policy::CheckName::Loop]);
    assert_eq!((settings.monitoring.verbose, settings.policy.limits.calls.bytes), (2, 2048));
}

#[test]
fn a_models_table_changes_only_what_it_names() {
    let policy = |flags: &str, text: &str, model: &str| {
        let flags = layer(&flags.split_whitespace().collect::<Vec<_>>());
        let settings = Settings::new(file::parse(text).unwrap().overlaid(flags)).unwrap();
        format!("{:?}", Policy { rules: PolicyTables::default(), ..settings.policy.for_model(model) })
    };
    let flags = "--max-retries=5 --on-failure=text --on-conflict=force --unknown-keys=allow --no-repair \
                 --constrain=retry --careful --tool-mode=prompt --max-call-size=9";
    let file = "[model.'a*']\nmax-retries = 5\non-failure = 'text'\non-conflict = 'force'\nunknown-keys = 'allow'\n\
                no-repair = true\nconstrain = 'retry'\ncareful = 'yes'\ntool-mode = 'prompt'\n\
                [model.ab]\nno-repair = false\n[model.c]\ndeny-tool = 'x'";
    assert_eq!(policy("--max-call-size=9", file, "a"), policy(flags, "", "a"));
    assert_eq!(policy("--max-call-size=9", file, "ab"), policy(&flags.replace("--no-repair", ""), "", "a"));
    assert_eq!(policy(flags, file, "c"), policy(flags, "", "c"));
    assert_eq!(policy("", file, "d"), policy("", "", "d"));
}

#[test]
fn a_recording_keeps_what_shapes_a_turn_and_a_flag_of_replay_beats_its_tables() {
    let recorded = of_file("api-key = 'k'\nmax-retries = 1\n[model.m]\nmax-retries = 5\ncareful = true").recorded();
    assert_eq!(recorded.flags, ["--max-retries=1"]);
    let replayed = |flags| Settings::of_recording(&recorded, layer(flags)).unwrap().policy.for_model("m");
    assert_eq!((replayed(&[]).max_retries, replayed(&["--max-retries=0"]).max_retries), (5, 0));
    assert!(replayed(&["--max-retries=0"]).careful);

    let foreign = RecordedSettings { flags: vec!["--mcp=server".to_owned()], ..recorded.clone() };
    assert!(Settings::of_recording(&foreign, Layer::default()).is_err_and(|cause| cause.contains("--mcp")));
}

#[test]
fn a_complaint_names_the_line_the_key_and_the_remedy() {
    let cases: [(&str, usize, &[&str]); 21] = [
        ("\n\nmax-retrys = 1", 3, &["`max-retrys`", "`max-retries`"]),
        ("retries = 1", 1, &["`retries`", "`max-retries`"]),
        ("config = 'other.toml'", 1, &["`config`"]),
        ("[models.a]", 1, &["`models`", "`model`"]),
        ("model = 'qwen'", 1, &["[model.\"NAME\"]"]),
        ("[tool]\non-failure = 'text'", 2, &["`on-failure`", "[tool.\"NAME\"]"]),
        ("[model.a]\ntool-mod = 'prompt'", 2, &["`tool-mod`", "`tool-mode`"]),
        ("[tool.a]\nlisten = '1'", 2, &["`listen`", "table"]),
        ("[model.qwen2.5]", 1, &["[model.\"qwen2.5\"]"]),
        ("[model.'a[']", 1, &["a["]),
        ("[tool.a]\n\non-failure = 'shrug'", 3, &["`on-failure`", "auto, error, text, pass"]),
        ("max-retries = 99", 1, &["`max-retries`", "16"]),
        ("max-body-size = 'big'", 1, &["`max-body-size`", "MiB"]),
        ("no-repair = 'perhaps'", 1, &["`no-repair`", "true", "false"]),
        ("api-key = false", 1, &["`api-key`", "boolean"]),
        ("listen = ['a:1', 'b:1']", 1, &["`listen`", "array"]),
        ("listen = 'localhost'", 1, &["`listen`", "HOST:PORT"]),
        ("max-tools = 1\nmax_tools = 2", 2, &["`max-tools`"]),
        ("```toml\ncareful = true\n```", 1, &["Markdown"]),
        ("\ncareful\u{A0}= true", 2, &["no-break"]),
        ("\napi-key = secret", 2, &["TOML"]),
    ];
    for (text, line, named) in cases {
        let complaint = file::parse(text).err().unwrap();
        assert!(complaint.starts_with(&format!("line {line}:")) && !complaint.contains("secret"), "{complaint}");
        assert!(named.iter().all(|part| complaint.contains(part)), "{text}: {complaint}");
    }
}
