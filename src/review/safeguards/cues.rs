//! What the words of a call say about the harm that it can do, and about its safeguards.

use crate::json::Node;
use crate::text::lexicon::safeguards::Safeguard;
use crate::text::lexicon::{fold, is_command_key, keys, safeguards, tools, values, words};

/// How bad a call is if it reaches further than was meant.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Harm {
    Disrupts,
    Erases,
}

/// The harm that words such as `rm` or `DROP` announce in a command line, a statement or a name.
pub(super) fn harm_in(text: &str) -> Option<Harm> {
    [(tools::REMOVES, Harm::Erases), (tools::ERASES, Harm::Erases), (tools::DISRUPTS, Harm::Disrupts)]
        .into_iter()
        .find(|(verbs, _)| verbs.occurs_in(text))
        .map(|(_, harm)| harm)
}

/// Whether a tool's name, like `preview_delete`, promises that nothing real happens.
pub(super) fn only_rehearses(tool: &str) -> bool {
    Safeguard::named(tool) == Some(Safeguard::Rehearsal)
}

/// The safeguard that one argument sets, if any.
pub(super) fn of(key: &str, value: &Node) -> Option<Safeguard> {
    let text = match value {
        Node::Null => return None,
        Node::Bool(on) => on.to_string(),
        Node::Number(text) | Node::String(text) => text.clone(),
        Node::Array(items) => return items.iter().filter(|it| it.as_str().is_some()).find_map(|item| of(key, item)),
        Node::Object(_) => return Safeguard::named(key),
    };
    let off = values::OFF.has(&text.to_ascii_lowercase());
    let negated = words(key).first().is_some_and(|word| safeguards::NEGATIONS.has(word));
    let by_name = if off {
        Safeguard::find(safeguards::WHEN_OFF, key)
            .filter(|_| !negated)
            .or_else(|| Safeguard::named(key).filter(|_| negated && !is_listed_whole(key)))
    } else {
        let is_switch = values::ON.has(&text.to_ascii_lowercase());
        let whole = (is_switch && safeguards::WHOLE_NAME_REHEARSALS.has(&fold(key))).then_some(Safeguard::Rehearsal);
        Safeguard::named(key).filter(|_| !negated || is_listed_whole(key)).or(whole)
    };
    by_name.or_else(|| in_value(key, &text))
}

fn in_value(key: &str, text: &str) -> Option<Safeguard> {
    if safeguards::IF_IT_EXISTS.occurs_in(key) && safeguards::LEAVE_IT.has(text) {
        return Some(Safeguard::NoClobber);
    }
    if keys::MODES.occurs_in(key) {
        let whole = safeguards::WHOLE_NAME_REHEARSALS.has(&fold(text)).then_some(Safeguard::Rehearsal);
        return Safeguard::named(text).or(whole);
    }
    let flags = text.split_whitespace().filter(|word| word.starts_with("--") && is_command_key(key));
    flags.filter(|flag| is_listed_whole(flag)).find_map(Safeguard::named)
}

fn is_listed_whole(name: &str) -> bool {
    safeguards::WHEN_ON.has(&fold(name))
}
