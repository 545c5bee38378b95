//! Names for tools and arguments that chat templates and the model APIs accept.

use std::collections::{HashMap, HashSet};

use http::Method;

/// OpenAI's and Anthropic's limit.
const MAX_CHARS: usize = 64;

/// The `operationId`, or else the method and the path, in ASCII letters, digits, `_` and `-`.
pub(super) fn tool(id: Option<&str>, method: &Method, path: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let name = id
        .and_then(|id| cleaned(id, is_plain))
        .or_else(|| cleaned(&format!("{} {path}", method.as_str().to_ascii_lowercase()), is_plain))
        .unwrap_or_default();
    // Some models write a call as Python does, where a name cannot start with a digit.
    if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') { shortened(&format!("_{name}"), 0) } else { name }
}

/// `filter[owner]` gives `filter_owner`, and `$top` gives `top`.
pub(super) fn argument(name: &str) -> String {
    cleaned(name, |c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.')).unwrap_or_else(|| "value".to_owned())
}

fn cleaned(text: &str, keep: impl Fn(char) -> bool) -> Option<String> {
    let words: Vec<_> = text.split(|c| !keep(c)).filter(|word| !word.is_empty()).collect();
    Some(shortened(&words.join("_"), 0)).filter(|name| name.contains(char::is_alphanumeric))
}

fn shortened(name: &str, spare: usize) -> String {
    name.chars().take(MAX_CHARS - spare).collect()
}

/// One name for each pair of a wish and a second choice. The first to wish for a name gets it, and a second choice is
/// numbered if it is taken.
pub(super) fn distinct(wishes: &[(String, String)]) -> Vec<String> {
    let mut taken = HashSet::new();
    let granted: Vec<bool> = wishes.iter().map(|(wish, _)| taken.insert(wish.clone())).collect();
    let mut numbers: HashMap<&str, usize> = HashMap::new();
    let mut names = Vec::new();
    for ((wish, second), is_granted) in wishes.iter().zip(granted) {
        let mut name = if is_granted { wish.clone() } else { shortened(second, 0) };
        while !is_granted && !taken.insert(name.clone()) {
            let number = numbers.entry(second).or_insert(1);
            *number += 1;
            let suffix = format!("_{number}");
            name = shortened(second, suffix.len()) + &suffix;
        }
        names.push(name);
    }
    names
}
