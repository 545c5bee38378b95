//! `--careful`: a valid call with a guessed or omitted value is compared with what else the model might have written.
//!
//! A small model cannot tell whether its call is right, but its samples show where it wavered. Whatever is delivered
//! is the model's own: a value from another sample, or another sample's answer.

mod requested_but_omitted;

use indexmap::IndexMap;
use serde_json::Value;

use self::requested_but_omitted::OmittedKeys;
use super::check::{Check, Conversation, Finding, Guess};
use super::choice::Step;
use super::collector::Generated;
use super::report::{Action, Change};
use super::{Report, Setup};
use crate::chat::Finish;
use crate::compile::Strictness;
use crate::format::Callable;
use crate::generation::{Plan, Planner, UncheckedCall, Wanted};
use crate::json::{Node, Pointer};
use crate::repair::changes_things;

const SAMPLES: u32 = 6;
/// Calls longer than this are too slow to write again.
const MAX_ARGUMENT_BYTES: usize = 1024;

struct UngroundedValue {
    /// The position of its call.
    call: usize,
    guess: Guess,
    /// The values from the conversation that samples had in its place, and how often.
    candidates: IndexMap<String, u32>,
    /// How often the guess itself was written, the draft included.
    votes: u32,
}

pub(super) struct Vote {
    text: String,
    calls: Vec<UncheckedCall>,
    conversation: Conversation,
    ungrounded: Vec<UngroundedValue>,
    /// The model is asked about these before any sample is drawn.
    omitted: Option<OmittedKeys>,
    changes: Vec<Change>,
    /// Whether text may take the place of the calls.
    may_withdraw: bool,
    /// The first sample that made no call.
    answer: Option<(String, Finish)>,
    samples: u32,
}

impl Vote {
    /// Delivers the calls at once if no sample could change them. `has_spoken` is whether the client has had any text.
    pub(super) fn open(text: String, calls: Vec<UncheckedCall>, has_spoken: bool, setup: &Setup) -> Step {
        let bytes: usize = calls.iter().map(|draft| draft.call.arguments.len()).sum();
        if !setup.policy.careful || bytes > MAX_ARGUMENT_BYTES {
            return Step::Deliver(text, calls);
        }
        let (messages, starts_task) = (setup.request.history.messages(), setup.request.history.starts_task());
        let conversation = Conversation::of(messages);
        let omitted = match (&calls[..], messages.last_chunk::<1>()) {
            ([only], Some(last)) if starts_task => OmittedKeys::of(&only.call, &Conversation::of(last), setup),
            _ => None,
        };
        let mut ungrounded = Vec::new();
        for (position, UncheckedCall { call, .. }) in calls.iter().enumerate() {
            if let Some(Finding::Advice(guesses)) = conversation.check(call, setup) {
                ungrounded.extend(guesses.into_iter().map(|guess| UngroundedValue {
                    call: position,
                    guess,
                    candidates: IndexMap::new(),
                    votes: 1,
                }));
            }
        }
        // In the middle of a task, or once a call has been announced, text in its place would strand an agent.
        let is_free = !setup.offer.is_forced() && setup.offer.output.is_none();
        let may_withdraw = is_free && !has_spoken && starts_task && rests_on_guesses(&calls, &ungrounded);
        let vote = Self {
            text,
            calls,
            conversation,
            ungrounded,
            omitted,
            changes: Vec::new(),
            may_withdraw,
            answer: None,
            samples: 0,
        };
        if vote.is_over() { Step::Deliver(vote.text, vote.calls) } else { Step::Sample(Box::new(vote)) }
    }

    pub(super) fn plan(&self, planner: &Planner) -> Plan {
        if let (Some(omitted), [only]) = (&self.omitted, &self.calls[..]) {
            let tools = Callable::only(&only.call.name, &omitted.insistent, Strictness::Full);
            return planner.constrained(&Wanted::Calls { tools, at_most: 1, or_text: false });
        }
        // The seeds are fixed, so that the same request gets the same reply.
        planner.sample(self.samples + 1)
    }

    pub(super) fn count(&mut self, sample: Generated, setup: &Setup) {
        if let Some(omitted) = self.omitted.take() {
            if let ([own], [other]) = (&mut self.calls[..], &sample.calls[..]) {
                self.changes.extend(omitted.fill(&mut own.call, &other.call, &setup.offer).into_iter().flatten());
            }
            return;
        }
        self.samples += 1;
        if sample.calls.is_empty() && sample.has_text && !sample.has_cut_call && sample.lost.is_none() {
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
        let doubted: Vec<_> =
            self.ungrounded.iter().filter(|it| it.call == position).map(|it| &it.guess.pointer).collect();
        if contradict(&own, &other, &Pointer::root(), &doubted) {
            return;
        }
        for value in self.ungrounded.iter_mut().filter(|value| value.call == position && value.guess.is_text) {
            let pointer = value.guess.pointer.as_str();
            let Some(json @ Value::String(candidate)) = other.pointer(pointer) else { continue };
            // A value that the draft has elsewhere is that other argument's.
            let is_taken = self.calls.iter().any(|draft| draft.call.arguments.contains(&json.to_string()));
            let guess = own.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let [before, after] = [guess, candidate].map(|text| self.conversation.copied_into(text));
            if guess == candidate {
                value.votes += 1;
            } else if self.conversation.gives(candidate) && !is_taken && before.iter().all(|word| after.contains(word))
            {
                *value.candidates.entry(candidate.clone()).or_default() += 1;
            }
        }
    }

    pub(super) fn is_over(&self) -> bool {
        let wants_candidates = self.ungrounded.iter().any(|value| value.guess.is_text);
        let wants_answer = self.may_withdraw && self.answer.is_none();
        self.omitted.is_none() && (self.samples >= SAMPLES || !(wants_candidates || wants_answer))
    }

    pub(super) fn close(mut self, setup: &Setup, report: &mut Report) -> Step {
        let (mut calls, mut changes) = (self.calls.clone(), self.changes);
        self.ungrounded.retain(|value| {
            let change = calls.get_mut(value.call).and_then(|draft| reconsider(draft, value, setup));
            let remains = change.is_none();
            changes.extend(change);
            remains
        });
        if let Some((text, finish)) = self.answer
            && self.may_withdraw
            && rests_on_guesses(&calls, &self.ungrounded)
        {
            let reason = "the conversation does not give a value that it needs, and another sample made no call";
            report.add(self.calls.iter().map(|draft| Change::dropped(&draft.call, reason)));
            return Step::Answer(text, finish);
        }
        report.add(changes);
        Step::Deliver(self.text, calls)
    }
}

fn rests_on_guesses(calls: &[UncheckedCall], ungrounded: &[UngroundedValue]) -> bool {
    (0..calls.len()).all(|call| ungrounded.iter().any(|value| value.call == call && value.guess.is_baseless))
}

/// Whether two calls differ in a value that is no guess, and so are about different things.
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

/// Puts the most frequent candidate in the place of the guess, if the call stays valid.
fn reconsider(
    UncheckedCall { call, .. }: &mut UncheckedCall,
    value: &UngroundedValue,
    setup: &Setup,
) -> Option<Change> {
    let (candidate, votes) = value.candidates.iter().rev().max_by_key(|(_, votes)| **votes)?;
    // One stray sample must not turn a write to a new file into a write to one that was mentioned.
    if changes_things(&call.name) && *votes <= value.votes {
        return None;
    }
    let mut arguments = Node::parse(&call.arguments).ok()?;
    let guess = std::mem::replace(arguments.at_mut(&value.guess.pointer)?, Node::String(candidate.clone()));
    setup.offer.toolset.get(&call.name)?.schema.check(&arguments.to_value()).is_empty().then(|| {
        call.arguments = arguments.to_string();
        Change::new(Action::ValueReconsidered, Some(&call.name))
            .at(value.guess.pointer.clone())
            .with_values(Some(&guess), arguments.at(&value.guess.pointer))
    })
}
