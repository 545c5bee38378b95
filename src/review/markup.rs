//! A string must not hold the markup of its own call. A parser that misses where a value ends gives such a string.

use super::{Setup, ValidCall};
use crate::chat::Role;
use crate::json::Pointer;
use crate::schema::Violation;
use crate::text::lexicon::markup::Topic;

/// Gemma 4's and FunctionGemma's string delimiters.
const DELIMITERS: [&str; 2] = ["<|\"|>", "<escape>"];
const MAX_TAG_BYTES: usize = 64;
/// The key of a swallowed argument comes within so many bytes of the first tag.
const KEY_REACH: usize = 120;
const RULE: &str = "holds the markup of a call; give only the value, and each other argument under its own key";

pub(super) fn violation(ValidCall { call, arguments, .. }: &ValidCall, setup: &Setup) -> Option<Violation> {
    // Go writes `<` as an escape.
    if !call.arguments.contains('<') && !call.arguments.contains("u003") {
        return None;
    }
    let keys = setup.offer.toolset.get(&call.name)?.schema.root().known_keys();
    let keys: Vec<_> = keys.into_iter().map(|key| (key, arguments.get(key).is_some())).collect();
    let (pointer, tag) = arguments.leaves(&Pointer::root()).into_iter().find_map(|(pointer, value)| {
        let tag = swallowed(value.as_str()?, &pointer.first()?.decoded(), &keys)?;
        Some((pointer, tag))
    })?;
    // A tag that the user or a file has shown is what the work is about.
    let mut shown = setup.request.history.messages().iter().filter(|it| matches!(it.role, Role::User | Role::Tool));
    (!shown.any(|it| it.text.contains(tag))).then(|| Violation::new(pointer, Violation::SYNTAX, RULE))
}

/// The tag at which the value of `own_key` should have ended. `keys` are the tool's, each with whether the call has it.
///
/// Only the first tag of a call counts. Text about markup opens what it closes, or sets a tag off by a space or a
/// quote.
fn swallowed<'a>(text: &'a str, own_key: &str, keys: &[(&str, bool)]) -> Option<&'a str> {
    let (start, tag) = text.match_indices('<').find_map(|(at, _)| Some((at, call_tag(&text[at..], own_key)?)))?;
    let (before, rest, after) = (&text[..start], &text[start..], text[start + tag.len()..].trim());
    if before.ends_with([' ', '`', '"', '\'']) || before.matches("```").count() % 2 == 1 {
        return None;
    }
    let near = &rest[..rest.floor_char_boundary(KEY_REACH)];
    let mut next_keys = keys.iter().filter(|(key, _)| *key != own_key && is_labelled(near, key));
    let is_swallowed = if DELIMITERS.contains(&tag) {
        let wraps = before.is_empty() && after.strip_suffix(tag).is_some_and(|inner| !inner.contains(tag));
        let stands_at_one_end = !text.contains('\n') && before.is_empty() != after.is_empty() && !after.contains(tag);
        wraps || stands_at_one_end || next_keys.next().is_some()
    } else if tag.starts_with("</") || (tag.ends_with("|>") && !before.is_empty()) {
        let is_only_markup = after.is_empty() || (call_tag(after, own_key).is_some() && after.ends_with('>'));
        !before.is_empty() && (is_only_markup || next_keys.next().is_some())
    } else {
        Topic::of(label(tag)) == Some(Topic::Argument) && next_keys.any(|(_, is_given)| !is_given)
    };
    is_swallowed.then_some(tag)
}

/// The tag at the start of `text`, if a call could have it. Some models close a value by the name of its key.
fn call_tag<'a>(text: &'a str, own_key: &str) -> Option<&'a str> {
    let window = &text[..text.floor_char_boundary(MAX_TAG_BYTES)];
    let tag = window.find('>').map_or(window, |end| &window[..=end]);
    let label = label(tag);
    let is_markup = DELIMITERS.contains(&tag) || label == own_key || Topic::of(label).is_some_and(Topic::is_of_a_call);
    (tag.starts_with('<') && is_markup).then_some(tag)
}

fn label(tag: &str) -> &str {
    let inner = tag.strip_prefix('<').unwrap_or(tag).trim_start_matches('/');
    inner.split([' ', '\n', '=', '<', '>']).next().unwrap_or(inner)
}

/// Whether `markup` has `key` where a call has its keys.
fn is_labelled(markup: &str, key: &str) -> bool {
    markup.match_indices(key).any(|(at, _)| {
        markup[..at].ends_with(['<', '>', '=', '"', ',']) && markup[at + key.len()..].starts_with(['<', '>', '"', ':'])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Option<&str> {
        swallowed(text, "content", &[("content", true), ("path", true), ("mode", false)])
    }

    #[test]
    fn finds_where_a_value_should_have_ended() {
        for (text, tag) in [
            ("soup</arg_value><arg_key>mode</arg_key>\n<arg_value>3", "</arg_value>"),
            ("make<arg_key>mode</arg_key><arg_value>x", "<arg_key>"),
            ("<p>hi</p>\n<parameter=mode>\nappend", "<parameter=mode>"),
            ("hi</x:parameter>\n<x:parameter name=\"path\">a", "</x:parameter>"),
            ("print(1)\n</content>", "</content>"),
            ("print(1)\n</function>\n</tool_call>", "</function>"),
            ("a.txt<tool_call|>", "<tool_call|>"),
            ("<|\"|>a.csv<|\"|>", "<|\"|>"),
            ("a.csv<|\"|>,mode:3", "<|\"|>"),
        ] {
            assert_eq!(found(text), Some(tag), "{text}");
        }
    }

    #[test]
    fn text_about_markup_is_left_alone() {
        for text in [
            "GLM writes `<arg_key>mode</arg_key><arg_value>x</arg_value>`.",
            "<tool_call>\n<function=write>\n<parameter=mode>\nx\n</parameter>\n</function>\n</tool_call>\n",
            "A value ends with </parameter>",
            "if text.endswith(\"</arg_value>\"):",
            "```\nx\n</parameter>\n<parameter=mode>",
            "<entry><content>hi</content>",
            "/// <param name=\"mode\">How.</param>",
            "<parameter name=\"path\">a</parameter>",
            "</tool_call>",
            "<|\"|>",
            "a < b and List<Arg>",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
