//! A value that is almost one string of the conversation is usually that string, badly copied.
//!
//! Damage that a tokenizer, a JSON reader or a server does is undone. For any other the model is shown the source.

use std::sync::LazyLock;

use regex::Regex;

use super::argument::CallValue;
use super::doubt::{Check, Doubt, Review, UnseenValue};
use super::evidence::Conversation;
use super::{Setup, explanation};
use crate::json::Node;
use crate::policy::CheckName;
use crate::repair::only;
use crate::text::lexicon::{is_unspaced, local_name, regex, tools, unaccented};

const NAME: CheckName = CheckName::Copy;
const RESTORED: &str = "the conversation has this value without the damage";
const NEAR: &str = "the conversation has almost this value";
/// Shorter names differ by one letter on purpose.
const MIN_TOKEN_BYTES: usize = 10;
const MAX_TOKEN_BYTES: usize = 300;
/// The digits of a number that a 64-bit float is sure to keep.
const FLOAT_DIGITS: usize = 15;
/// The length at which git shortens a hash.
const SHORT_HASH: usize = 7;
/// What JSON makes of a backslash that was not doubled, and the letter after it.
const ESCAPES: [(char, &str); 5] = [('\u{8}', r"\b"), ('\u{C}', r"\f"), ('\n', r"\n"), ('\r', r"\r"), ('\t', r"\t")];

static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"'([^'\n]+)'|"([^"\n]+)"|“([^”\n]+)”|「([^」\n]+)」"#));

pub(super) struct CopiesAreExact;

impl Check for CopiesAreExact {
    fn examine(&self, review: &mut Review) {
        let (setup, mut found) = (review.setup, Vec::new());
        for UnseenValue { position, argument, .. } in review.unseen_values(NAME, true) {
            let restored = restored(&argument, setup);
            let shown = restored.clone().or_else(|| near_source(&argument, setup).map(Node::String));
            if let Some(source) = shown {
                let [value, source] = [argument.value, &source].map(explanation::quoted);
                let note = format!(
                    "Your call was not run, since {value} as `{}` looks like a slip. It is written {source}. Make the \
                     call again with that, unless you meant something else.",
                    argument.key
                );
                found.push((position, restored, Doubt::new(NAME, Some(position), NEAR, note).about(&argument)));
            }
        }
        for (position, restored, doubt) in found {
            if !restored
                .is_some_and(|value| review.replace(NAME, position, RESTORED, vec![(doubt.pointer.clone(), value)]))
            {
                review.doubts.push(doubt);
            }
        }
    }
}

/// Whether a text of the model's own writing, such as a command, shows any sign of a damaged copy.
pub(super) fn may_hold_damage(text: &str) -> bool {
    text.len() <= MAX_TOKEN_BYTES
        && (!text.is_ascii()
            || text.contains(['\u{8}', '\u{C}', '\t'])
            || is_windows_path(text)
            || hashes(text).next().is_some())
}

/// The source of a value whose damage is mechanical, if there is one source.
fn restored(argument: &CallValue, setup: &Setup) -> Option<Node> {
    let everything = || setup.conversation().everything.text();
    let Some(text) = argument.value.as_str() else {
        // Ollama passes numbers through a 64-bit float.
        let rounded = argument.number().filter(|number| number.abs() >= 1e15)?;
        let runs = everything().split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() > FLOAT_DIGITS);
        let alike =
            runs.filter(|run| !run.starts_with('0') && run.parse().is_ok_and(|it| rounded.total_cmp(&it).is_eq()));
        return one_of(alike).map(|digits| Node::Number(digits.to_owned())).filter(|it| it != argument.value);
    };
    let is_name = is_path(text) && !argument.is_authored();
    let source = if is_windows_path(text) || text.contains(['\u{8}', '\u{C}']) {
        with_backslashes(text).filter(|it| everything().contains(it))
    } else if is_name {
        let with_accents =
            || one_of(tokens(everything()).filter(|it| !it.is_ascii() && unaccented(it) == unaccented(text)));
        without_spacing(text).filter(|it| everything().contains(it)).or_else(|| with_accents().map(str::to_owned))
    } else {
        None
    };
    source.filter(|_| !everything().contains(text)).map(Node::String)
}

/// What the model may have meant to copy, where only the model can tell.
fn near_source(argument: &CallValue, setup: &Setup) -> Option<String> {
    let (text, conversation) = (argument.value.as_str()?, setup.conversation());
    let everything = conversation.everything.text();
    if everything.contains(text) || text.len() > MAX_TOKEN_BYTES {
        return None;
    }
    // Nobody means a backspace, but a tab may be meant.
    let unescaped = with_backslashes(text).filter(|it| text.contains('\u{8}') || conversation.user.text().contains(it));
    unescaped.or_else(|| quoted_source(text, conversation)).or_else(|| {
        if argument.is_authored() {
            return (!text.contains('\n')).then(|| in_command(text, everything))?;
        }
        // A new name may rightly be one letter from an old one.
        let is_new = tools::CREATES.occurs_in(local_name(argument.signature.name));
        let is_given = |source: &&str| argument.parent.members().iter().any(|(_, it)| it.as_str() == Some(source));
        let source =
            (!is_new).then(|| misspelt_source(text, everything).or_else(|| misplaced_source(text, everything)))?;
        source.filter(|source| !is_given(source)).map(str::to_owned)
    })
}

/// Whether `copy` is `source` with a slip or two. The next number in a series is no slip.
pub(super) fn is_slip_of(copy: &str, source: &str) -> bool {
    let slips = if copy.len() >= 2 * MIN_TOKEN_BYTES { 2 } else { 1 };
    if copy.len() < MIN_TOKEN_BYTES || copy.len().abs_diff(source.len()) > slips {
        return false;
    }
    let pairs = || copy.bytes().zip(source.bytes());
    let same_ends = pairs().take_while(|(a, b)| a == b).count()
        + copy.bytes().rev().zip(source.bytes().rev()).take_while(|(a, b)| a == b).count();
    let is_random = copy.bytes().filter(u8::is_ascii_hexdigit).count() >= 30 && !copy.contains('/');
    let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let longest_number = source.split(|c: char| !c.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let is_series = || {
        without_digits(copy) == without_digits(source) && (copy.len() == source.len() || longest_number < SHORT_HASH)
    };
    3 * same_ends >= copy.len()
        && (is_random || !is_series())
        && (1..=slips).contains(&strsim::osa_distance(copy, source))
}

/// An id, a path or an address that `text` misspells. Plain words are left out, since their endings change.
fn misspelt_source<'a>(text: &str, everything: &'a str) -> Option<&'a str> {
    let is_token = !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit() || "/\\@".contains(c));
    one_of(tokens(everything).filter(|source| is_token && is_slip_of(text, source)))
}

/// The one file that `path` names, if it puts that file under a root which the conversation has never seen.
fn misplaced_source<'a>(path: &str, everything: &'a str) -> Option<&'a str> {
    let (root, name) = path.strip_prefix('/')?.split_once('/').map(|(root, rest)| (root, rest.rsplit('/').next()))?;
    let is_made_up = name.is_some_and(|name| name.contains('.')) && !everything.contains(&format!("/{root}"));
    one_of(tokens(everything).filter(|source| is_made_up && source.rsplit('/').next() == name))
}

/// A phrase that the user put in quotes, and that `text` has with one other letter of a script beyond ASCII.
fn quoted_source(text: &str, conversation: &Conversation) -> Option<String> {
    let has_one_other_letter = |source: &&str| {
        let mut differing = source.chars().zip(text.chars()).filter(|(a, b)| a != b);
        let is_inside = source.chars().last() == text.chars().last() && source.chars().count() == text.chars().count();
        is_inside && only(&mut differing).is_some_and(|(a, b)| is_unspaced(a) && is_unspaced(b))
    };
    let is_long = !text.is_ascii() && text.chars().count() > 4;
    one_of(quoted(conversation.user.text()).filter(|_| is_long).filter(has_one_other_letter)).map(str::to_owned)
}

/// `command` with the source of a quoted name that has gained spaces, or of a hash that has gained a tail.
fn in_command(command: &str, everything: &str) -> Option<String> {
    let names = quoted(command).filter_map(|name| Some((name, without_spacing(name)?)));
    let hashes = hashes(command).map(|hash| (hash, hash[..SHORT_HASH].to_owned()));
    let is_source =
        |(copy, source): &(&str, String)| !everything.contains(copy) && tokens(everything).any(|it| it == source);
    names.chain(hashes).find(is_source).map(|(copy, source)| command.replace(copy, &source))
}

fn hashes(text: &str) -> impl Iterator<Item = &str> {
    text.split(' ').filter(|word| word.len() >= 2 * SHORT_HASH && word.bytes().all(|it| it.is_ascii_hexdigit()))
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    QUOTED.captures_iter(text).filter_map(|quote| quote.iter().skip(1).flatten().next().map(|it| it.as_str()))
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| c.is_whitespace() || "\"'`,;()[]{}<>".contains(c));
    tokens.map(|token| token.trim_end_matches(['.', ':', '!', '?']))
}

/// The one text, however often it comes.
fn one_of<'a>(mut texts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    texts.next().filter(|first| texts.all(|other| other == *first))
}

fn is_path(text: &str) -> bool {
    text.contains(['/', '\\'])
        || text.rsplit_once('.').is_some_and(|(_, it)| (2..=4).contains(&it.len()) && !it.contains(' '))
}

fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', next, ..] if *next == b'\\' || next.is_ascii_control())
}

/// `None` if `text` has no control character.
fn with_backslashes(text: &str) -> Option<String> {
    let written = ESCAPES.iter().fold(text.to_owned(), |text, (control, escape)| text.replace(*control, escape));
    (written != text).then_some(written)
}

/// `text` without the spaces that models put between Chinese letters and others. `None` if it has none.
fn without_spacing(text: &str) -> Option<String> {
    let mut joined = String::new();
    for (index, piece) in text.split(' ').enumerate() {
        let is_spacing = joined.ends_with(is_unspaced) || piece.starts_with(is_unspaced);
        joined.extend([if index == 0 || is_spacing { "" } else { " " }, piece]);
    }
    (joined != text).then_some(joined)
}
