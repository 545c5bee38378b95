//! The calls of one choice, in their order: those that are good, and those that must be written again.

use std::collections::HashSet;

use serde_json::Value;

use super::Context;
use super::carry_over::CarryOver;
use super::obligations::{Attempt, Obligations};
use super::report::Change;
use crate::backend::UncheckedCall;
use crate::chat::Call;
use crate::json::{Node, Pointer};
use crate::repair::{self, Fault, Verdict};
use crate::schema::Violation;

#[derive(Clone, Debug)]
pub(super) struct Faulty {
    /// The call as the model wrote it.
    pub(super) draft: UncheckedCall,
    pub(super) fault: Fault,
    /// How often it has been asked for again.
    pub(super) retries: u32,
    pub(super) obligations: Obligations,
}

/// A call after repair, with its fault if it still has one.
type Reviewed = (UncheckedCall, Option<Fault>);

#[derive(Debug)]
enum Slot {
    Good(UncheckedCall),
    Bad(Faulty),
}

/// The faulty calls that one generation is to replace.
#[derive(Debug)]
pub(super) struct RetryCalls {
    positions: Vec<usize>,
    pub(super) faulty: Vec<Faulty>,
    /// Only for a single call, since the model could not tell us which of several a kept argument belongs to.
    pub(super) kept: Option<CarryOver>,
}

impl RetryCalls {
    pub(super) fn retries(&self) -> u32 {
        self.faulty.iter().map(|faulty| faulty.retries).max().unwrap_or(0)
    }
}

#[derive(Debug, Default)]
pub(super) struct CallList {
    slots: Vec<Slot>,
    /// Every fault so far. A regenerated call must not be any of these drafts with its guard removed.
    suspects: Vec<Fault>,
}

impl CallList {
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn good(&self) -> impl Iterator<Item = &Call> {
        self.slots.iter().filter_map(|slot| if let Slot::Good(draft) = slot { Some(&draft.call) } else { None })
    }

    pub(super) fn faulty(&self) -> impl Iterator<Item = &Faulty> {
        self.slots.iter().filter_map(|slot| if let Slot::Bad(faulty) = slot { Some(faulty) } else { None })
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = UncheckedCall> {
        self.take_after(0)
    }

    /// Takes every call but the first `count`, the faulty ones as they were written.
    pub(super) fn take_after(&mut self, count: usize) -> impl Iterator<Item = UncheckedCall> {
        let taken = self.slots.drain(count.min(self.slots.len())..);
        taken.map(|(Slot::Good(draft) | Slot::Bad(Faulty { draft, .. }))| draft)
    }

    /// Checks and repairs the calls of a reply that replaces none. `retries` is how often it was asked for.
    pub(super) fn fill(&mut self, calls: Vec<UncheckedCall>, retries: u32, context: &mut Context) {
        let reviewed = review(calls, context);
        self.note_faults(&reviewed);
        self.slots.clear();
        for call in reviewed {
            let slot = match self.admit(call, context) {
                (draft, None) => Slot::Good(draft),
                (draft, Some(fault)) => Slot::Bad(Faulty::new(draft, fault, retries, Obligations::default(), context)),
            };
            self.slots.push(slot);
        }
    }

    /// The next faulty calls to ask for: one with arguments to keep, or else all those that have none.
    pub(super) fn next_redo(&self, context: &Context) -> Option<RetryCalls> {
        let mut redo = RetryCalls { positions: Vec::new(), faulty: Vec::new(), kept: None };
        for (position, slot) in self.slots.iter().enumerate() {
            let Slot::Bad(faulty) = slot else { continue };
            if let Some(kept) = CarryOver::of(faulty, &context.offer) {
                return Some(RetryCalls { positions: vec![position], faulty: vec![faulty.clone()], kept: Some(kept) });
            }
            redo.positions.push(position);
            redo.faulty.push(faulty.clone());
        }
        (!redo.faulty.is_empty()).then_some(redo)
    }

    /// The model chose to answer in words. That withdraws its own faults, and settles no conflict.
    pub(super) fn withdraw(&mut self, redo: RetryCalls, context: &mut Context) {
        let remaining = redo.faulty.into_iter().map(|faulty| give_up(faulty, "the model answered in words", context));
        self.splice(&redo.positions, remaining.collect());
    }

    /// Puts the regenerated `calls` in the places of the faulty ones.
    pub(super) fn replace(&mut self, redo: RetryCalls, mut calls: Vec<UncheckedCall>, context: &mut Context) {
        if let Some(kept) = &redo.kept {
            kept.restore(&mut calls);
        }
        let retries = redo.retries() + 1;
        let is_last_chance = !calls.is_empty() && retries >= context.policy.max_retries;
        let mut new = review(calls, context);
        self.note_faults(&new);
        // Told which calls were good, a model may still write them again.
        let mut seen: Vec<Call> = self.good().cloned().collect();
        new.retain(|(UncheckedCall { call, .. }, fault)| {
            let is_new = !seen.iter().any(|other| same_call(other, call));
            seen.extend(fault.is_none().then(|| call.clone()));
            is_new
        });

        let mut placed = Vec::new();
        for (successors, faulty) in successors(&redo.faulty, new).into_iter().zip(redo.faulty) {
            let faulty = Faulty { retries, ..faulty };
            placed.push(match successors.is_empty() {
                true if is_last_chance => give_up(faulty, "the model did not write it again", context),
                true => vec![Slot::Bad(faulty)],
                false => self.succeed(faulty, successors, context),
            });
        }
        self.splice(&redo.positions, placed);
    }

    /// The slots that take the place of `faulty`, given the calls that were written for it.
    fn succeed(&mut self, mut faulty: Faulty, mut calls: Vec<Reviewed>, context: &mut Context) -> Vec<Slot> {
        if !context.offer.parallel && faulty.obligations.may_conflict(context) {
            // Only the first call can be delivered, so it must say the user's values by itself.
            calls.truncate(1);
        }
        let tool = calls.first().map(|(draft, _)| draft.call.name.clone()).unwrap_or_default();
        if let Some(mut arguments) = valid_arguments(&calls).filter(|_| calls.iter().all(|it| it.0.call.name == tool))
            && faulty.obligations.restore(&tool, &mut arguments, context)
        {
            let restored = UncheckedCall { call: Call::new(tool, arguments[0].to_string()), ..calls[0].0.clone() };
            calls.splice(..1, review(vec![restored], context));
        }
        let calls: Vec<Reviewed> = calls.into_iter().map(|call| self.admit(call, context)).collect();

        if let Some(arguments) = valid_arguments(&calls) {
            let attempts =
                calls.iter().zip(&arguments).map(|(it, arguments)| Attempt { tool: &it.0.call.name, arguments });
            if !faulty.obligations.discharge(&attempts.collect::<Vec<_>>(), context) {
                return vec![Slot::Bad(faulty)];
            }
        } else if calls.len() > 1 && faulty.obligations.may_conflict(context) {
            // The valid ones may hold only a part of what the user asked for, so all are asked for again.
            return vec![Slot::Bad(faulty)];
        }
        let mut obligations = Some(faulty.obligations);
        let slot = |(draft, fault): Reviewed| match fault {
            None => Slot::Good(draft),
            Some(fault) => {
                Slot::Bad(Faulty::new(draft, fault, faulty.retries, obligations.take().unwrap_or_default(), context))
            }
        };
        calls.into_iter().map(slot).collect()
    }

    /// Notes text that may hold a call which never reached us, so that its guards count all the same.
    pub(super) fn suspect(&mut self, written: Call) {
        self.suspects.push(Fault { written, ..Fault::default() });
    }

    /// Each of `positions` gives way to its own list of slots.
    fn splice(&mut self, positions: &[usize], new: Vec<Vec<Slot>>) {
        let mut new = new.into_iter();
        for (position, slot) in std::mem::take(&mut self.slots).into_iter().enumerate() {
            match positions.binary_search(&position) {
                Ok(_) => self.slots.extend(new.next().into_iter().flatten()),
                Err(_) => self.slots.push(slot),
            }
        }
    }

    /// A call that fits its schema can still be the wrong one to deliver.
    fn admit(&self, (draft, fault): Reviewed, context: &Context) -> Reviewed {
        let offer = &context.offer;
        let (tool, violation) = match offer.forced_tool() {
            _ if fault.is_some() => return (draft, fault),
            Some(forced) if forced != draft.call.name => (
                None,
                Some(Violation::new(Pointer::root(), Violation::NAME, format!("the tool to call is `{forced}`"))),
            ),
            _ => {
                let weakened =
                    self.suspects.iter().find_map(|fault| repair::weakened(fault, &draft.call, &offer.toolset));
                (Some(draft.call.name.clone()), weakened)
            }
        };
        let fault =
            violation.map(|it| Fault { tool, arguments: None, violations: vec![it], written: draft.call.clone() });
        (draft, fault)
    }

    fn note_faults(&mut self, calls: &[Reviewed]) {
        self.suspects.extend(calls.iter().filter_map(|(_, fault)| fault.clone()));
    }
}

impl Faulty {
    fn new(mut draft: UncheckedCall, fault: Fault, retries: u32, earlier: Obligations, context: &Context) -> Self {
        let obligations = earlier.after(fault.tool.as_deref(), &fault, context);
        if let Some(origin) = obligations.origin().filter(|_| obligations.may_conflict(context)) {
            // `--on-failure pass` delivers this, and a later attempt may have bent the user's value.
            draft.call = origin.written.clone();
        }
        Self { draft, fault, retries, obligations }
    }
}

fn review(calls: Vec<UncheckedCall>, context: &mut Context) -> Vec<Reviewed> {
    let mut reviewed = Vec::new();
    for draft in calls {
        match repair::review(&draft.call, &context.offer.toolset, context.policy.repair) {
            Verdict::Valid => reviewed.push((draft, None)),
            Verdict::Repaired { calls, edits } => {
                if let Some(Call { name, arguments }) = calls.first() {
                    context.report.add(Change::edits(edits, Some(name), &draft.call.arguments, arguments));
                }
                reviewed.extend(calls.into_iter().map(|call| (UncheckedCall { call, ..draft.clone() }, None)));
            }
            Verdict::Faulty(fault) => reviewed.push((draft, Some(fault))),
        }
    }
    reviewed
}

/// `None` if any of the calls is faulty.
fn valid_arguments(calls: &[Reviewed]) -> Option<Vec<Node>> {
    calls.iter().map(|(draft, fault)| Node::parse(&draft.call.arguments).ok().filter(|_| fault.is_none())).collect()
}

/// Drops a call that the model did not write again, unless it holds a value of the user's that the tool cannot take.
fn give_up(mut faulty: Faulty, reason: &str, context: &mut Context) -> Vec<Slot> {
    faulty.obligations.is_conflict = faulty.obligations.may_conflict(context);
    if faulty.obligations.is_conflict {
        return vec![Slot::Bad(faulty)];
    }
    context.report.add([Change::dropped(&faulty.draft.call, reason)]);
    Vec::new()
}

/// For each faulty call, the new calls that are meant to replace it. A model may write them in any order.
fn successors(faulty: &[Faulty], new: Vec<Reviewed>) -> Vec<Vec<Reviewed>> {
    let values = |arguments: Option<&Node>| -> HashSet<Node> {
        arguments.iter().flat_map(|it| it.leaves(&Pointer::root())).map(|(_, value)| value.clone()).collect()
    };
    let drafted: Vec<_> = faulty.iter().map(|it| values(it.fault.arguments.as_ref())).collect();
    let mut groups: Vec<Vec<Reviewed>> = vec![Vec::new(); faulty.len()];
    for (draft, fault) in new {
        let own = values(Node::parse(&draft.call.arguments).ok().as_ref());
        let likeness = |index: &usize| {
            let is_same_tool = faulty[*index].fault.tool.as_ref().is_none_or(|tool| *tool == draft.call.name);
            let shared = if is_same_tool { own.intersection(&drafted[*index]).count() } else { 0 };
            (shared, groups[*index].is_empty(), is_same_tool)
        };
        if let Some(index) = (0..faulty.len()).rev().max_by_key(likeness) {
            groups[index].push((draft, fault));
        }
    }
    groups
}

/// Whether two calls differ at most in layout and key order.
pub(super) fn same_call(one: &Call, other: &Call) -> bool {
    let parse = |call: &Call| serde_json::from_str::<Value>(&call.arguments).ok();
    // Numbers beyond 64 bits can differ and still parse alike.
    let digits = |call: &Call| {
        let mut counts = [0_usize; 10];
        call.arguments.bytes().filter(u8::is_ascii_digit).for_each(|digit| counts[usize::from(digit - b'0')] += 1);
        counts
    };
    one.name == other.name
        && (one.arguments == other.arguments
            || (digits(one) == digits(other) && parse(one).is_some_and(|value| Some(value) == parse(other))))
}
