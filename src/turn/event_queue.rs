//! The events of one choice on their way to the client, and a record of its text and reasoning so far.

use crate::chat::{ApiError, Event, ReplyLimits};

#[derive(Debug)]
pub(super) struct EventQueue {
    pub(super) limits: ReplyLimits,
    /// A retry shows the model this reasoning and text again, and the client must not get them twice.
    pub(super) reasoning: String,
    pub(super) text: String,
    /// Those that the driver has not taken yet.
    events: Vec<Event>,
    /// The first of `events` that must wait for the end of the generation.
    held_from: Option<usize>,
}

impl EventQueue {
    pub(super) fn new(limits: ReplyLimits) -> Self {
        Self { limits, reasoning: String::new(), text: String::new(), events: Vec::new(), held_from: None }
    }

    pub(super) fn send(&mut self, event: Event) -> Result<(), ApiError> {
        match &event {
            Event::Text(text) | Event::Reasoning(text) if text.is_empty() => return Ok(()),
            Event::Text(text) => append(&mut self.text, text, self.limits)?,
            Event::Reasoning(text) => append(&mut self.reasoning, text, self.limits)?,
            Event::Call(_) | Event::CallPart(_) | Event::Finish(_) | Event::Extra(..) => {}
        }
        self.events.push(event);
        Ok(())
    }

    /// Sends what `text` adds to the text so far: a model that is asked again often starts from the top.
    pub(super) fn send_rest(&mut self, text: &str) -> Result<(), ApiError> {
        self.send(Event::Text(after_repeat(&self.text, text).map_or_else(|| format!("\n\n{text}"), str::to_owned)))
    }

    /// Takes back the text that has not reached the client.
    pub(super) fn take_back_text(&mut self) {
        let mut length = self.text.len();
        self.events.retain(|event| {
            let Event::Text(text) = event else { return true };
            length = length.saturating_sub(text.len());
            false
        });
        self.text.truncate(self.text.floor_char_boundary(length));
    }

    /// Later events wait for [`release`](Self::release).
    pub(super) fn hold(&mut self) {
        self.held_from.get_or_insert(self.events.len());
    }

    pub(super) fn release(&mut self) {
        self.held_from = None;
    }

    pub(super) fn take_events(&mut self) -> impl Iterator<Item = Event> {
        let ready = self.held_from.as_mut().map_or(self.events.len(), std::mem::take);
        self.events.drain(..ready)
    }
}

pub(super) fn append(buffer: &mut String, text: &str, limits: ReplyLimits) -> Result<(), ApiError> {
    limits.text.check(buffer.len() + text.len(), "the model's text")?;
    buffer.push_str(text);
    Ok(())
}

/// What `text` has beyond `seen`, if it starts by saying the same. Case and punctuation may differ.
fn after_repeat<'a>(seen: &str, text: &'a str) -> Option<&'a str> {
    if let Some(rest) = text.strip_prefix(seen) {
        return Some(rest);
    }
    let mut letters = text.char_indices().filter(|(_, letter)| letter.is_alphanumeric());
    let mut end = 0;
    for old in seen.chars().filter(|letter| letter.is_alphanumeric()) {
        let Some((index, new)) = letters.next() else { return Some("") };
        if !old.to_lowercase().eq(new.to_lowercase()) {
            return None;
        }
        end = index + new.len_utf8();
    }
    let rest = text.get(end..)?;
    let tail = seen.rsplit(char::is_alphanumeric).next().unwrap_or_default();
    Some(rest.strip_prefix(tail).unwrap_or(rest))
}
