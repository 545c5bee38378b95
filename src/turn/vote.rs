//! `--careful`: a valid call with a guessed or omitted value is compared with what else the model might have written.
//!
//! A small model cannot tell whether its call is right, but its samples show where it wavered. Whatever is delivered
//! is the model's own: a value from another sample, or another sample's answer in words.

use indexmap::IndexMap;
use serde_json::Value;

use super::Context;
use super::collector::{Generated, Manner, Reading, TextPolicy};
use super::grounding::{Conversation, Guess};
use super::omission::Omission;
use super::report::{Action, Change};
use crate::backend::{Job, Sampling, UncheckedCall};
use crate::chat::{Finish, Message, Request, Role};
use crate::compile::Strictness;
use crate::json::{Node, Pointer};
use crate::repair::changes_things;

const SAMPLES: u32 = 6;
/// Calls longer than this are too slow to write again.
const MAX_ARGUMENT_BYTES: usize = 1024;

pub(super) enum Verdict {
    /// The draft's held words, and its calls.
    Call(String, Vec<UncheckedCall>),
    Answer(String, Finish),
}

struct Doubt {
    /// The position of its call.
    call: usize,
    guess: Guess,
    /// The values from the conversation that samples had in its place, and how often.
    rivals: IndexMap<String, u32>,
    /// How often the guess itself was written, the draft included.
    votes: u32,
}

pub(super) struct Vote {
    words: String,
    calls: Vec<UncheckedCall>,
    conversation: Conversation,
    doubts: Vec<Doubt>,
    /// Until the model has been asked about it, which comes first.
    omission: Option<Omission>,
    changes: Vec<Change>,
    /// Whether words may take the place of the calls.
    may_withdraw: bool,
    /// The first sample that made no call.
    answer: Option<(String, Finish)>,
    samples: u32,
}

impl Vote {
    /// Gives the calls back if no sample could change them. `has_spoken` is whether the client has seen any words.
    pub(super) fn open(
        calls: Vec<UncheckedCall>,
        words: &str,
        has_spoken: bool,
        context: &Context,
    ) -> Result<Self, Vec<UncheckedCall>> {
        let bytes: usize = calls.iter().map(|draft| draft.call.arguments.len()).sum();
        let applies = context.policy.careful && bytes <= MAX_ARGUMENT_BYTES;
        let Request { messages, wire, .. } = &*context.request;
        let Some(Ok(messages)) = applies.then(|| Message::read_all(messages, *wire)) else { return Err(calls) };
        let conversation = Conversation::of(&messages);
        let omission = match (&calls[..], messages.last_chunk::<1>()) {
            ([only], Some(last)) if context.starts_task => {
                Omission::of(&only.call, &Conversation::of(last), &context.offer)
            }
            _ => None,
        };
        let mut doubts = Vec::new();
        for (position, UncheckedCall { call, .. }) in calls.iter().enumerate() {
            if let (Some(tool), Ok(arguments)) = (context.offer.toolset.get(&call.name), Node::parse(&call.arguments)) {
                let guesses = conversation.guesses(&arguments, &tool.schema.root()).into_iter();
                doubts.extend(guesses.map(|guess| Doubt { call: position, guess, rivals: IndexMap::new(), votes: 1 }));
            }
        }
        // In the middle of a task, or once a call has been announced, words in its place would strand an agent.
        let is_free = !context.offer.is_forced() && context.offer.output.is_none();
        let may_withdraw = is_free && !has_spoken && context.starts_task && rests_on_guesses(&calls, &doubts);
        let (words, changes) = (words.to_owned(), Vec::new());
        let poll =
            Self { words, calls, conversation, doubts, omission, changes, may_withdraw, answer: None, samples: 0 };
        if poll.is_over() { Err(poll.calls) } else { Ok(poll) }
    }

    /// The seeds are fixed, so that the same request gets the same reply.
    pub(super) fn next_job(&self, context: &Context) -> (Job, Manner) {
        if let (Some(omission), [only]) = (&self.omission, &self.calls[..]) {
            let tool = (only.call.name.as_str(), omission.insistent.constraint(Strictness::Full));
            let constraint = Some(context.envelope().or_words(false).at_most(1).around(&[tool]));
            let job = Job { constraint, single_choice: true, ..context.draft() };
            return (job, Manner { reading: Reading::Envelope, words: TextPolicy::Buffer });
        }
        let (job, manner) = context.first();
        let job = Job { sampling: Sampling::Seeded(self.samples + 1), single_choice: true, ..job };
        (job, Manner { words: TextPolicy::Buffer, ..manner })
    }

    /// `is_lost` is whether the server may have thrown a call of this sample away.
    pub(super) fn count(&mut self, sample: Generated, is_lost: bool, context: &Context) {
        if let Some(omission) = self.omission.take() {
            if let ([own], [other]) = (&mut self.calls[..], &sample.calls[..]) {
                self.changes.extend(omission.fill(&mut own.call, &other.call, &context.offer).into_iter().flatten());
            }
            return;
        }
        self.samples += 1;
        if sample.calls.is_empty() && sample.spoke && !sample.has_cut_call && !is_lost {
            self.answer.get_or_insert((sample.held_text, sample.finish));
        } else if sample.calls.iter().map(|it| &it.call.name).eq(self.calls.iter().map(|it| &it.call.name)) {
            for (position, other) in sample.calls.iter().enumerate() {
                self.compare(position, &other.call.arguments);
            }
        }
    }

    /// Counts the values that a sample has in place of the guesses in one call.
    fn compare(&mut self, position: usize, other: &str) {
        let read = |arguments: &str| serde_json::from_str::<Value>(arguments).unwrap_or_default();
        let (own, other) = (self.calls.get(position).map_or(Value::Null, |it| read(&it.call.arguments)), read(other));
        let doubted: Vec<_> = self.doubts.iter().filter(|it| it.call == position).map(|it| &it.guess.pointer).collect();
        if contradict(&own, &other, &Pointer::root(), &doubted) {
            return;
        }
        for doubt in self.doubts.iter_mut().filter(|doubt| doubt.call == position && doubt.guess.is_text) {
            let pointer = doubt.guess.pointer.as_str();
            let Some(value @ Value::String(rival)) = other.pointer(pointer) else { continue };
            // A value that the draft has elsewhere is that other argument's.
            let is_taken = self.calls.iter().any(|draft| draft.call.arguments.contains(&value.to_string()));
            let guess = own.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let [before, after] = [guess, rival].map(|text| self.conversation.copied_into(text));
            if guess == rival {
                doubt.votes += 1;
            } else if self.conversation.gives(rival) && !is_taken && before.iter().all(|word| after.contains(word)) {
                *doubt.rivals.entry(rival.clone()).or_default() += 1;
            }
        }
    }

    pub(super) fn is_over(&self) -> bool {
        let wants_rivals = self.doubts.iter().any(|doubt| doubt.guess.is_text);
        let wants_answer = self.may_withdraw && self.answer.is_none();
        self.omission.is_none() && (self.samples >= SAMPLES || !(wants_rivals || wants_answer))
    }

    pub(super) fn close(mut self, context: &mut Context) -> Verdict {
        let (mut calls, mut changes) = (self.calls.clone(), self.changes);
        self.doubts.retain(|doubt| {
            let change = calls.get_mut(doubt.call).and_then(|draft| reconsider(draft, doubt, context));
            let remains = change.is_none();
            changes.extend(change);
            remains
        });
        if let Some((words, finish)) = self.answer
            && self.may_withdraw
            && rests_on_guesses(&calls, &self.doubts)
        {
            let reason = "the conversation does not give a value that it needs, and another sample made no call";
            context.report.add(self.calls.iter().map(|draft| Change::dropped(&draft.call, reason)));
            return Verdict::Answer(words, finish);
        }
        context.report.add(changes);
        Verdict::Call(self.words, calls)
    }
}

fn rests_on_guesses(calls: &[UncheckedCall], doubts: &[Doubt]) -> bool {
    (0..calls.len()).all(|call| doubts.iter().any(|doubt| doubt.call == call && doubt.guess.is_baseless))
}

/// Whether two calls differ in a value that is not in doubt. Then they are about different things.
fn contradict(own: &Value, other: &Value, at: &Pointer, doubted: &[&Pointer]) -> bool {
    match (own, other) {
        (Value::Object(own), Value::Object(other)) => own
            .iter()
            .any(|(key, own)| other.get(key).is_some_and(|other| contradict(own, other, &at.key(key), doubted))),
        (Value::Array(own), Value::Array(other)) => own
            .iter()
            .zip(other)
            .enumerate()
            .any(|(index, (own, other))| contradict(own, other, &at.index(index), doubted)),
        _ => own != other && !doubted.contains(&at),
    }
}

/// Whether the user has spoken last, with no tool's result since the model did.
pub(super) fn starts_task(request: &Request) -> bool {
    let latest = request.messages.iter().rev().filter_map(Role::of).take_while(|role| *role != Role::Assistant);
    let latest: Vec<Role> = latest.collect();
    latest.first() == Some(&Role::User) && !latest.contains(&Role::Tool)
}

/// Puts the most frequent rival in the place of the guess, if the call stays valid.
fn reconsider(UncheckedCall { call, .. }: &mut UncheckedCall, doubt: &Doubt, context: &Context) -> Option<Change> {
    let (rival, votes) = doubt.rivals.iter().rev().max_by_key(|(_, votes)| **votes)?;
    // One stray sample must not turn a write to a new file into a write to one that was mentioned.
    if changes_things(&call.name) && *votes <= doubt.votes {
        return None;
    }
    let mut arguments = Node::parse(&call.arguments).ok()?;
    let guess = std::mem::replace(arguments.at_mut(&doubt.guess.pointer)?, Node::String(rival.clone()));
    context.offer.toolset.get(&call.name)?.schema.check(&arguments.to_value()).is_empty().then(|| {
        call.arguments = arguments.to_string();
        Change::new(Action::ValueReconsidered, Some(&call.name))
            .at(doubt.guess.pointer.clone())
            .with_values(Some(&guess), arguments.at(&doubt.guess.pointer))
    })
}
