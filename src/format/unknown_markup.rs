//! Markup that no family reads, and that plainly tries to call an offered tool.
//!
//! Its arguments are never guessed: each call comes out unfinished, so the model is asked for it again.

use std::fmt::Write;

use super::arguments::extent::UNFINISHED;
use super::call_or_example::{THINK_END, ends_sentence};
use super::call_syntax::Tags;
use super::cursor::{CallStyle, ReplyCursor, ScanResult, Stop, require, without_namespace};
use super::sequence::{self, CallSequence};
use crate::chat::{Call, Tool, Toolset};
use crate::text::lexicon::markup::Topic;

/// MiniMax M3 puts this token before every tag.
const SEPARATOR: &str = "]<]minimax[>[";
/// Words that open a call in place of a tag: that of the `ReAct` prompt, and Phi-4's.
const UNTAGGED: [&str; 2] = ["Action:", "functools["];
const MAX_WORD_CHARS: usize = 128;
/// The tool's name must come within so many bytes of the first tag.
const MAX_HEAD_BYTES: usize = 320;
/// So many bytes before a tool's name show whether it starts one more call.
const LEAD_BYTES: usize = 6;

/// Markup up to the name of its tool.
pub(super) struct MarkupHead<'a> {
    tool: &'a Tool,
    name_start: usize,
    /// The end tag that matches the first tag.
    closer: String,
    /// Whether its words say that the tool is called, and do not merely name it.
    says_call: bool,
}

/// Reads a tag such as a call would start with, and further markup up to the name of an offered tool.
pub(super) fn head<'a>(cursor: &mut ReplyCursor<'a>, own_tags: Option<&Tags>) -> ScanResult<MarkupHead<'a>> {
    cursor.eat(SEPARATOR)?;
    let start = cursor.position();
    let (mut closer, mut is_token) = (String::new(), false);
    if cursor.eat_any(&UNTAGGED)?.is_none() {
        let bracket = cursor.eat_any(&["<<", "<", "["])?.unwrap_or_default();
        require(!bracket.is_empty())?;
        let label = bounded(cursor, |c| is_word_char(c) || matches!(c, '|' | '｜' | '▁' | ':'))?;
        is_token = label.starts_with(['|', '｜']);
        let is_element = bracket == "<" && (label == "name" || cursor.tools.get(label).is_some());
        require(is_token || is_element || matches!(Topic::of(label), Some(Topic::Call | Topic::Tool)))?;
        closer = format!("{}/{label}", &bracket[..1]);
        cursor.rewind(start + bracket.len());
    }
    let mut topics = Vec::new();
    while cursor.position() < MAX_HEAD_BYTES && !is_boundary(cursor, own_tags)? {
        let (before, name_start) = (cursor.since(0), cursor.position());
        let word = bounded(cursor, is_word_char)?;
        if word.is_empty() {
            cursor.advance()?;
        } else if let Some(tool) = named(word, cursor.tools) {
            let says_call = topics.contains(&Topic::Call) || (is_token && topics.contains(&Topic::Tool));
            // A control token alone may as well open an answer.
            require(!is_token || topics.iter().any(|topic| topic.is_of_a_call()))?;
            if says_call {
                cursor.commit(CallStyle::Marked);
            }
            return Ok(MarkupHead { tool, name_start, closer, says_call });
        } else {
            let topic = Topic::of(word);
            let follows_word = before.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphanumeric));
            let is_prose = follows_word && topic.is_none() && !matches!(cursor.peek()?, Some('=' | ':'));
            require(!is_prose && topic != Some(Topic::NoCall))?;
            topics.extend(topic);
        }
    }
    Err(Stop::Mismatch)
}

impl MarkupHead<'_> {
    /// Reads the rest of the markup, from after the tool's name.
    pub(super) fn read_sequence(
        &self,
        cursor: &mut ReplyCursor<'_>,
        own_tags: Option<&Tags>,
    ) -> ScanResult<CallSequence> {
        let end = self.find_end(cursor, own_tags)?;
        let searched = cursor.furthest();
        cursor.rewind(end);
        let markup = cursor.since(0);
        require(self.is_call(markup))?;
        let is_tagged = words(markup)
            .any(|(before, word, _)| before.ends_with(['<', '/']) && Topic::of(word).is_some_and(Topic::is_of_a_call));
        cursor.commit(if is_tagged { CallStyle::Marked } else { CallStyle::Bare });
        let calls = self.calls(markup, cursor.tools);
        sequence::finish(cursor, calls, searched)
    }

    /// The markup ends with the last line that ends in a bracket, or with its closer if text comes after that.
    fn find_end(&self, cursor: &mut ReplyCursor<'_>, own_tags: Option<&Tags>) -> ScanResult<usize> {
        let mut end = None;
        loop {
            let is_over = is_boundary(cursor, own_tags)?;
            if is_over || cursor.sees("\n")? {
                let line = cursor.since(0).trim_end_matches([' ', '\r']);
                end = line.ends_with(['>', ']', '}', ')']).then_some(line.len()).or(end);
            }
            if is_over {
                let text = cursor.since(0).trim_end();
                let is_unclosed = self.says_call && cursor.at_end()? && !text.ends_with(ends_sentence);
                return end.or(is_unclosed.then_some(text.len())).ok_or(Stop::Mismatch);
            }
            if self.closer.is_empty() || !cursor.eat(&self.closer)? {
                cursor.advance()?;
            } else if cursor.eat_any(&[">", "]"])?.is_some() && !cursor.is_followed_by(&["<", ">", "[", SEPARATOR])? {
                return Ok(cursor.position());
            }
        }
    }

    /// Whether the markup gives the tool an argument, or says in another way that it calls the tool.
    fn is_call(&self, markup: &str) -> bool {
        let (root, rest) = (self.tool.schema.root(), &markup[self.name_start..]);
        let labels = || words(rest).filter(|(before, _, after)| is_label(before, after)).map(|(_, word, _)| word);
        let describes = labels().any(|label| label == "description" && !root.knows(label));
        let is_link = markup.starts_with('[') && rest.contains("](");
        let is_empty_element = self.name_start == 1 && words(rest).all(|(_, word, _)| word == self.tool.name);
        let says_call = self.says_call && words(rest).next().is_some_and(|(_, _, after)| is_label("", after));
        let is_bare_call = is_empty_element && markup.contains('/') && root.known_keys().is_empty();
        // As in "<invoke name=f> starts a call".
        let after_tag = rest.find(['>', '{', '(', '\n']).and_then(|end| rest[end..].strip_prefix("> "));
        let is_subject = after_tag.and_then(|it| words(it).next()).is_some_and(|(_, _, after)| !is_label("", after));
        !is_link
            && !is_subject
            && (says_call || is_bare_call || (!describes && labels().skip(1).any(|label| root.knows(label))))
    }

    /// One call for each name of a tool that has the same markup before it as the first.
    fn calls(&self, markup: &str, tools: &Toolset) -> Vec<Call> {
        let lead = &markup[markup.ceil_char_boundary(self.name_start.saturating_sub(LEAD_BYTES))..self.name_start];
        let lead = &lead[lead.rfind('<').unwrap_or(0)..];
        let (mut calls, mut key) = (Vec::<Call>::new(), "");
        for (before, word, _) in words(markup) {
            if let Some(tool) = named(word, tools).filter(|_| before.ends_with(lead)) {
                calls.push(Call::new(&tool.name, UNFINISHED));
            } else if ["true", "false"].iter().any(|switch| word.eq_ignore_ascii_case(switch)) {
                // A switch such as `dry_run` is noted, so that the retry cannot lose it unseen.
                calls.last_mut().into_iter().for_each(|call| _ = write!(call.arguments, "{key}: {word}, "));
            } else if Topic::of(word).is_none() && !before.ends_with(':') {
                key = word;
            }
        }
        calls
    }
}

/// Whether the reply or its thought ends here, or the model's own tag starts a call.
fn is_boundary(cursor: &ReplyCursor<'_>, own_tags: Option<&Tags>) -> ScanResult<bool> {
    Ok(cursor.at_end()? || cursor.sees(THINK_END)? || own_tags.map_or(Ok(false), |tags| cursor.sees(tags.open))?)
}

fn bounded<'a>(cursor: &mut ReplyCursor<'a>, wanted: impl Fn(char) -> bool) -> ScanResult<&'a str> {
    let mut chars = 0..MAX_WORD_CHARS;
    cursor.take_while(|c| wanted(c) && chars.next().is_some())
}

fn named<'a>(word: &str, tools: &'a Toolset) -> Option<&'a Tool> {
    tools.get(word).or_else(|| tools.get(without_namespace(word)))
}

/// Whether a word with this text around it stands as a name or a key does, and not as a word of a sentence.
fn is_label(before: &str, after: &str) -> bool {
    let goes_on = after.strip_prefix(' ').is_some_and(|next| {
        let following = next.trim_start_matches(is_word_char);
        following.len() < next.len() && !following.starts_with('=')
    });
    after.starts_with(['=', ':']) || after.starts_with(" =") || !(goes_on || before.ends_with(' '))
}

/// Each word, with all the text before it and after it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(is_word_char)?;
        at = text[start..].find(|c| !is_word_char(c)).map_or(text.len(), |length| start + length);
        Some((&text[..start], &text[start..at], &text[at..]))
    })
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}
