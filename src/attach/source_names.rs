//! Names for sources of tools. They reach the log and the model, so none is taken from where a secret may stand.

use std::collections::HashSet;
use std::path::Path;

/// Leaves room for a tool's name within the 64 characters that the hosted APIs allow.
const MAX_CHARS: usize = 32;

/// Programs whose name says nothing of the server that they start.
const LAUNCHERS: [&str; 15] =
    ["bash", "bun", "bunx", "cmd", "deno", "node", "npx", "pipx", "py", "python", "python3", "run", "sh", "uv", "uvx"];
/// The options of launchers that are known to take no value.
const SWITCHES: [&str; 7] = ["--yes", "-I", "-m", "-q", "-u", "-y", "/c"];

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

/// Takes `NAME=` off the front of a flag's value.
pub(super) fn split(text: &str) -> (Option<&str>, &str) {
    match text.split_once('=') {
        Some((name, rest)) if !name.is_empty() && name.chars().all(is_plain) => (Some(name), rest),
        _ => (None, text),
    }
}

/// A URL's host and port, or a file's stem.
pub(super) fn of_place(place: &str) -> String {
    let url = place.parse::<http::Uri>().ok().filter(|url| url.scheme().is_some());
    match url.as_ref().and_then(http::Uri::authority) {
        Some(authority) => tidy(authority.as_str().rsplit('@').next().unwrap_or_default()),
        None if place.contains("://") => tidy(""),
        None => tidy(stem(place)),
    }
}

/// `server-memory` for `npx -y @modelcontextprotocol/server-memory@1`.
pub(super) fn of_command(words: &[String]) -> String {
    let mut name = "";
    for word in words.iter().filter(|word| !SWITCHES.contains(&word.as_str())) {
        if word.starts_with('-') || word.contains("://") {
            break;
        }
        name = stem(word);
        if !LAUNCHERS.contains(&name) {
            break;
        }
    }
    tidy(name)
}

fn stem(path: &str) -> &str {
    let stem = Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    stem.split('@').next().unwrap_or_default()
}

pub(super) fn tidy(name: &str) -> String {
    let name: String = name.chars().map(|it| if is_plain(it) { it } else { '-' }).take(MAX_CHARS).collect();
    if name.is_empty() { "tools".to_owned() } else { name }
}

/// Numbers the later of equal names.
pub(super) fn make_unique<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut taken = HashSet::new();
    for name in names {
        let (given, mut number) = (name.clone(), 1);
        while !taken.insert(name.clone()) {
            number += 1;
            *name = format!("{given}-{number}");
        }
    }
}
