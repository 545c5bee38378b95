use super::*;
use crate::cli::serve::Tables;

fn file(text: &str) -> File {
    File::new("t.toml".to_owned(), text)
}

fn words(text: &str) -> Vec<String> {
    file(text).settings(&command()).unwrap().into_iter().flat_map(|setting| setting.words).collect()
}

fn complaint(text: &str) -> String {
    let file = file(text);
    let top = file.settings(&command()).err();
    top.or_else(|| Tables::read(&file).err().map(|error| error.to_string())).expect(text)
}

#[test]
fn every_flag_of_serve_has_its_variable_and_its_help() {
    command().debug_assert();
    for flag in Cli::command().get_arguments() {
        let name = flag.get_long().unwrap();
        let variable = format!("{VARIABLE_PREFIX}{}", name.to_uppercase().replace('-', "_"));
        assert_eq!(flag.get_env().and_then(|name| name.to_str()), Some(&*variable));
        assert!(flag.get_help().is_some(), "--{name} has no help");
    }
}

#[test]
fn keys_become_flags() {
    let text =
        "max_tools = 1_000\r\nNo-Repair = true\rkeep-alive = 0.5\nallow-host = ['a.test', 'b.test']\napi-key = '-k'";
    let flags =
        "--max-tools=1000 --no-repair=true --keep-alive=0.5 --allow-host=a.test --allow-host=b.test --api-key=-k";
    assert_eq!(words(text).join(" "), flags);
}

#[test]
fn a_complaint_names_the_line_and_the_remedy() {
    for (text, said) in [
        ("\n\nmax-retrys = 1", "line 3: unknown key `max-retrys`; the nearest is `max-retries`"),
        ("retries = 1", "the nearest is `max-retries`"),
        ("config = 'other.toml'", "unknown key `config`"),
        ("[models.a]", "the nearest table is `model`"),
        ("model = 'qwen'", "such as [model.\"NAME\"]"),
        ("[tool]\non-failure = 'text'", "line 2: `on-failure` belongs in a table"),
        ("[model.a]\ntool-mod = 'prompt'", "line 2: unknown key `tool-mod`; the nearest is `tool-mode`"),
        ("[tool.a]\nlisten = '1'", "above the first table"),
        ("[model.qwen2.5]", "needs quotes"),
        ("[model.'a[']", "line 1: error parsing glob"),
        (
            "[tool.a]\n\non-failure = 'shrug'",
            "line 3: bad value for `on-failure`: expected one of auto, error, text, pass",
        ),
        ("max-retries = 99", "99 is not in"),
        ("max-body-size = 'big'", "such as 16MiB"),
        ("no-repair = 'perhaps'", "expected true or false"),
        ("api-key = false", "it takes no boolean"),
        ("listen = ['a:1', 'b:1']", "it takes no array"),
        ("listen = 'localhost'", "HOST:PORT"),
        ("max-tools = 1\nmax_tools = 2", "line 2: `max-tools` is set twice"),
        ("\napi-key = secret", "line 2: not valid TOML"),
    ] {
        let complaint = complaint(text);
        assert!(complaint.contains(said) && !complaint.contains("secret"), "{text}: {complaint}");
    }
}
