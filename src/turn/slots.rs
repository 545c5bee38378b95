//! The calls of one choice, in their order: those that are good, and those that must be written again.

use serde_json::Value;

use super::Context;
use super::kept::Kept;
use super::report::Change;
use crate::backend::DraftCall;
use crate::chat::Call;
use crate::json::Pointer;
use crate::repair::{self, Fault, Verdict};
use crate::schema::Violation;

#[derive(Clone, Debug)]
pub(super) struct Faulty {
    /// The call as the model wrote it.
    pub(super) draft: DraftCall,
    pub(super) fault: Fault,
    /// How often it has been asked for again.
    pub(super) retries: u32,
}

#[derive(Debug)]
enum Slot {
    Good(DraftCall),
    Bad(Faulty),
}

impl Slot {
    fn draft(&self) -> &DraftCall {
        let (Self::Good(draft) | Self::Bad(Faulty { draft, .. })) = self;
        draft
    }
}

/// The faulty calls that one generation is to replace.
#[derive(Debug)]
pub(super) struct Redo {
    positions: Vec<usize>,
    pub(super) faulty: Vec<Faulty>,
    /// Only for a single call, since the model could not tell us which of several a kept argument belongs to.
    pub(super) kept: Option<Kept>,
}

impl Redo {
    pub(super) fn retries(&self) -> u32 {
        self.faulty.iter().map(|faulty| faulty.retries).max().unwrap_or(0)
    }
}

#[derive(Debug, Default)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    /// Every fault so far. A regenerated call must not be any of these drafts with its guard removed.
    suspects: Vec<Fault>,
}

impl Slots {
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn good(&self) -> impl Iterator<Item = &Call> {
        self.slots.iter().filter_map(|slot| if let Slot::Good(draft) = slot { Some(&draft.call) } else { None })
    }

    /// The tool that each faulty call was meant for, where that is known.
    pub(super) fn faulty_tools(&self) -> impl Iterator<Item = Option<&str>> {
        self.slots
            .iter()
            .filter_map(|slot| if let Slot::Bad(bad) = slot { Some(bad.fault.tool.as_deref()) } else { None })
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = DraftCall> {
        self.take_after(0)
    }

    /// Takes every call but the first `count`, the faulty ones as they were written.
    pub(super) fn take_after(&mut self, count: usize) -> impl Iterator<Item = DraftCall> {
        let taken = self.slots.drain(count.min(self.slots.len())..);
        taken.map(|(Slot::Good(draft) | Slot::Bad(Faulty { draft, .. }))| draft)
    }

    /// Checks and repairs the calls of a reply that replaces none. `retries` is how often it was asked for.
    pub(super) fn fill(&mut self, calls: Vec<DraftCall>, retries: u32, context: &mut Context) {
        self.slots = self.review(calls, retries, context);
    }

    /// The next faulty calls to ask for: one with arguments to keep, or else all those that have none.
    pub(super) fn next_redo(&self, context: &Context) -> Option<Redo> {
        let mut redo = Redo { positions: Vec::new(), faulty: Vec::new(), kept: None };
        for (position, slot) in self.slots.iter().enumerate() {
            let Slot::Bad(faulty) = slot else { continue };
            if let Some(kept) = Kept::of(faulty, &context.offer) {
                return Some(Redo { positions: vec![position], faulty: vec![faulty.clone()], kept: Some(kept) });
            }
            redo.positions.push(position);
            redo.faulty.push(faulty.clone());
        }
        (!redo.faulty.is_empty()).then_some(redo)
    }

    /// The model chose to answer in words.
    pub(super) fn withdraw(&mut self, redo: &Redo) {
        self.splice(&redo.positions, Vec::new());
    }

    /// Puts the regenerated `calls` in the places of the faulty ones.
    pub(super) fn replace(&mut self, redo: Redo, mut calls: Vec<DraftCall>, context: &mut Context) {
        if let Some(kept) = &redo.kept {
            kept.restore(&mut calls);
        }
        let has_replied = !calls.is_empty();
        let retries = redo.retries() + 1;
        let mut new = self.review(calls, retries, context);
        // Told which calls were good, a model may still write them again.
        let mut seen: Vec<Call> = self.good().cloned().collect();
        new.retain(|slot| match slot {
            Slot::Good(draft) if seen.iter().any(|call| same_call(call, &draft.call)) => false,
            Slot::Good(draft) => {
                seen.push(draft.call.clone());
                true
            }
            Slot::Bad(_) => true,
        });

        // With fewer calls than it was asked for, the model is asked for the rest. If it keeps to that, it means it.
        let mut missing = redo.faulty.len().saturating_sub(new.len());
        let (mut new, mut placed) = (new.into_iter().peekable(), Vec::new());
        for faulty in redo.faulty {
            let is_answer = |slot: &Slot| missing == 0 || faulty.fault.tool.as_ref() == Some(&slot.draft().call.name);
            if let Some(slot) = new.next_if(is_answer) {
                placed.push(slot);
                continue;
            }
            missing = missing.saturating_sub(1);
            if has_replied && retries >= context.policy.max_retries {
                context.report.add([Change::dropped(&faulty.draft.call, "the model did not write it again")]);
            } else {
                placed.push(Slot::Bad(Faulty { retries, ..faulty }));
            }
        }
        placed.extend(new);
        self.splice(&redo.positions, placed);
    }

    /// Notes text that may hold a call which never reached us, so that its guards count all the same.
    pub(super) fn suspect(&mut self, written: Call) {
        self.suspects.push(Fault { written, ..Fault::default() });
    }

    /// One new slot goes to each of `positions`, and the last position takes all that are left.
    fn splice(&mut self, positions: &[usize], new: Vec<Slot>) {
        let mut new = new.into_iter();
        for (position, slot) in std::mem::take(&mut self.slots).into_iter().enumerate() {
            match positions.binary_search(&position) {
                Ok(rank) if rank + 1 == positions.len() => self.slots.extend(new.by_ref()),
                Ok(_) => self.slots.extend(new.next()),
                Err(_) => self.slots.push(slot),
            }
        }
    }

    fn review(&mut self, calls: Vec<DraftCall>, retries: u32, context: &mut Context) -> Vec<Slot> {
        let mut slots = Vec::new();
        for draft in calls {
            match repair::review(&draft.call, &context.offer.toolset, context.policy.repair) {
                Verdict::Valid => slots.push(self.admit(draft, retries, context)),
                Verdict::Repaired { calls, edits } => {
                    let tool = calls.first().map(|call| call.name.as_str());
                    context.report.add(edits.into_iter().map(|edit| Change::edit(edit, tool)));
                    slots.extend(
                        calls.into_iter().map(|call| self.admit(DraftCall { call, ..draft.clone() }, retries, context)),
                    );
                }
                Verdict::Faulty(fault) => slots.push(Slot::Bad(Faulty { draft, fault, retries })),
            }
        }
        self.suspects.extend(
            slots.iter().filter_map(|slot| if let Slot::Bad(bad) = slot { Some(bad.fault.clone()) } else { None }),
        );
        slots
    }

    /// A call that fits its schema can still be the wrong one to deliver.
    fn admit(&self, draft: DraftCall, retries: u32, context: &Context) -> Slot {
        let offer = &context.offer;
        let (tool, violation) = match offer.forced_tool() {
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
        match violation {
            None => Slot::Good(draft),
            Some(violation) => {
                let fault = Fault { tool, arguments: None, violations: vec![violation], written: draft.call.clone() };
                Slot::Bad(Faulty { draft, fault, retries })
            }
        }
    }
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
