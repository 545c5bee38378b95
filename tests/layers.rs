//! Holds the source to the rules in `docs/architecture.md`.

#![cfg(test)]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The modules in the table of layers, in its order.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.split("## Layers").nth(1).unwrap().split("\n## ").next().unwrap();
    table.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0.to_owned())).collect()
}

/// The product code of a module: each file's path, and its text without comments and tests.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    let mut due = vec![root().join("src").join(module), root().join(format!("src/{module}.rs"))];
    let mut sources = Vec::new();
    while let Some(path) = due.pop() {
        let is_test = ["tests", "testing", "properties"].iter().any(|name| path.file_stem().unwrap() == *name);
        if path.is_dir() && !is_test {
            due.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") && !is_test {
            let text = fs::read_to_string(&path).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.push((path, code.join("\n")));
        }
    }
    sources
}

#[track_caller]
fn assert_none(modules: &[impl AsRef<str>], pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    for (path, code) in modules.iter().flat_map(|module| sources(module.as_ref())) {
        assert_eq!(pattern.find(&code).map(|found| found.as_str()), None, "in {}", path.display());
    }
}

#[test]
fn the_table_lists_every_module() {
    let library = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    let declared =
        library.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let mut listed = [layers(), vec!["fuzzing".into(), "workloads".into()]].concat();
    listed.sort();
    assert_eq!(declared.collect::<Vec<_>>(), listed);
}

#[test]
fn a_module_imports_only_those_before_it() {
    let layers = layers();
    for (index, module) in layers.iter().enumerate().rev().skip(1) {
        assert_none(&[module], &format!(r"crate::(\{{|({})\b)", layers[index + 1..].join("|")));
    }
}

#[test]
fn the_core_does_no_io() {
    let layers = layers();
    let core = &layers[..layers.iter().position(|module| module == "upstream").unwrap()];
    assert_none(
        core,
        r"std::(fs|net|process|env)\b|Instant::now|Timestamp::now|hyper::|tokio::(net|fs|time|spawn|task)",
    );
}

#[test]
fn the_middle_names_no_server_and_no_wire_format() {
    assert_none(
        &["turn", "review", "format", "generation"],
        r"Kind::(LlamaCpp|LlamaSwap|Ollama|Vllm|Sglang|LmStudio|MlxLm|Generic)|Target::|Wire::|\.settings\.",
    );

    // Beside Ollama's own files, only these may name it: the lists of adapters and routes, the compiler's dialects, and
    // the modules that speak to users.
    let exempt = "backend.rs backend/kind.rs backend/probe.rs protocol.rs server.rs server/route.rs compile compile.rs \
                  bench bench.rs cli cli.rs config config.rs";
    let of_ollama = Regex::new(r#"(?i)ollama|num_ctx|keep_alive"|whole_tools|"/api/"#).unwrap();
    for (path, code) in layers().iter().flat_map(|module| sources(module)) {
        let path = path.strip_prefix(root().join("src")).unwrap();
        if !path.to_string_lossy().contains("ollama") && !exempt.split(' ').any(|it| path.starts_with(it)) {
            assert_eq!(of_ollama.find(&code).map(|found| found.as_str()), None, "in {}", path.display());
        }
    }
}

#[test]
fn only_the_commands_know_clap() {
    let others: Vec<_> = layers().into_iter().filter(|module| module != "cli").collect();
    assert_none(&others, r"\bclap\b");
}

#[test]
fn only_the_settings_and_the_commands_know_clap() {
    let mut others = layers();
    others.retain(|module| module != "config" && module != "cli");
    assert_none(&others, r"\bclap\b");
}

#[test]
fn no_two_types_share_a_name() {
    let definition =
        Regex::new(r"(?m)^(?: *(?:pub\S*(?: crate\S*)? )?(?:struct|enum|trait)|(?:pub\S* )?type) (\w+)").unwrap();
    let mut files = HashMap::new();
    for (path, code) in layers().iter().flat_map(|module| sources(module)) {
        for name in definition.captures_iter(&code).map(|found| found[1].to_owned()) {
            // One file may define a type once for each platform.
            let first = files.entry(name.clone()).or_insert_with(|| path.clone());
            assert_eq!(*first, path, "two types are named {name}");
        }
    }
    assert!(files.contains_key("Turn"));
}

#[test]
fn each_file_and_folder_that_the_page_names_exists() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let paths: Vec<PathBuf> = layers().iter().flat_map(|module| sources(module)).map(|(path, _)| path).collect();
    for found in Regex::new(r"`([a-z_/]+(?:\.rs|/))`").unwrap().captures_iter(&page) {
        let named = Path::new(&found[1]);
        let is_in_a_module = paths.iter().flat_map(|path| path.ancestors()).any(|path| {
            path.ends_with(named) || path.with_extension("").join(named).exists() || path.join(named).exists()
        });
        assert!(is_in_a_module, "{}", named.display());
    }
}
