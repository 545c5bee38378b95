//! The order of the pipeline: what becomes of a generation's calls, and what is due after them.

use super::calls::{CallList, FaultyCall};
use super::retry::{Retry, RetryReason};
use super::{Action, Candidate, Change, Decision, LostReply, Question, ReviewPass, ReviewStep, doubt, repeats};
use crate::chat::{Call, ToolChoice};
use crate::format::{Envelope, after_empty_thought};
use crate::generation::UncheckedCall;

const RAN_AWAY: &str = "the model wrote one call again and again, and was stopped";

impl CallList {
    /// The step after a draft, or after the generation that `retry` asked for.
    pub(super) fn take_in(
        &mut self,
        mut candidate: Candidate,
        retry: Option<&Retry>,
        pass: &mut ReviewPass,
    ) -> Result<ReviewStep, Question> {
        let (setup, retries) = (pass.setup, retry.map_or(0, |retry| retry.number));
        if let Some(Retry { reason: RetryReason::Doubts(doubted), .. }) = retry {
            return doubted.conclude(candidate, self, pass).map(ReviewStep::End);
        }
        // A draft that ran only for its thought may spend the token limit on that thought, and the reply still follows.
        if candidate.finish.is_cut_off() && (candidate.has_reply || !candidate.was_for_thought) {
            // Even a call that looks whole may be one of several, or may have been closed by the server.
            let cut = (candidate.has_cut_call && candidate.has_reply).then(|| Call::default().into());
            let calls = self.take_after(0).chain(candidate.calls).chain(cut);
            pass.changes.extend(calls.map(|it| Change::dropped(&it.call, "the reply was cut off")));
            return Ok(ReviewStep::End(Decision::Words(candidate.unsent_text, candidate.finish)));
        }
        let mut calls = self.eligible(&mut candidate, retry, pass);
        if !calls.is_empty() && setup.offer.is_empty() {
            return Ok(ReviewStep::End(Decision::Calls(candidate.unsent_text, calls)));
        }
        let is_words = calls.is_empty() && candidate.lost.is_none() && !setup.offer.is_forced();
        let may_be_output = calls.is_empty() && !setup.offer.is_forced() && (is_words || setup.offer.tools.is_empty());
        if may_be_output && setup.offer.output.is_some() && (self.is_output || self.is_empty()) {
            let answer = std::mem::take(&mut candidate.unsent_text);
            (self.is_output, calls) =
                (true, vec![Call::new("", after_empty_thought(&answer).unwrap_or_default()).into()]);
        }
        // The text around a retried call only says again what the client has seen.
        let mut text = if retry.is_some() && !calls.is_empty() { String::new() } else { candidate.unsent_text };
        match retry.map(|retry| &retry.reason) {
            Some(RetryReason::Faults { positions, .. }) if is_words && calls.is_empty() && candidate.has_text => {
                if !self.withdraw(positions, &text, retries, pass)? {
                    text.clear();
                }
            }
            Some(RetryReason::Faults { positions, kept }) => {
                if let Some(kept) = kept {
                    kept.restore(&mut calls);
                }
                self.replace(positions, calls, retries, pass)?;
            }
            _ => self.fill(calls, retries, pass),
        }
        if !setup.offer.parallel {
            pass.changes
                .extend(self.take_after(1).map(|it| Change::dropped(&it.call, "`parallel_tool_calls` is false")));
        }

        let reason = match (self.next_retry(setup), candidate.lost) {
            (Some(reason), _) => reason,
            (None, _) if self.is_empty() && setup.offer.is_forced() => RetryReason::NoCall,
            (None, Some(lost)) if self.is_empty() && !setup.offer.tools.is_empty() => RetryReason::Lost(lost),
            (None, _) => return doubt::examine(self, text, candidate.finish, pass),
        };
        let number = match &reason {
            _ if candidate.was_for_thought && (self.is_output || self.is_empty()) => 0,
            RetryReason::Faults { positions, .. } => {
                self.faulty_at(positions).map(|it| it.retries).max().unwrap_or(0) + 1
            }
            _ => retries + 1,
        };
        let retry = Retry { reason, number };
        let may_retry = number <= setup.policy.max_retries && !self.faulty().any(FaultyCall::is_conflict);
        Ok(if may_retry { ReviewStep::Retry(retry) } else { ReviewStep::End(self.stop(&retry, pass)) })
    }

    /// The calls of a generation, without those that could not be delivered however valid they were.
    fn eligible(
        &mut self,
        candidate: &mut Candidate,
        retry: Option<&Retry>,
        pass: &mut ReviewPass,
    ) -> Vec<UncheckedCall> {
        let (offer, changes, mut calls) = (&pass.setup.offer, &mut pass.changes, std::mem::take(&mut candidate.calls));
        let mut drop_all = |reason| changes.extend(calls.drain(..).map(|it| Change::dropped(&it.call, reason)));
        if offer.choice == ToolChoice::None {
            drop_all("`tool_choice` is \"none\"");
        } else if !offer.has_schemas() && !offer.is_empty() {
            drop_all("no tool is on offer");
        } else if let Some(LostReply::Unparsed(message)) = &candidate.lost {
            // The parser's message quotes the text that it could not read.
            let lost = calls.drain(..).map(|unchecked| unchecked.call).chain([Call::new("", message)]);
            lost.for_each(|call| self.safeguards.note_lost(call));
        } else if candidate.has_leak {
            changes.push(Change::new(Action::CallRecovered, None));
        }
        changes.extend(candidate.has_run_away.then(|| Change::new(Action::CallDropped, None).because(RAN_AWAY)));
        repeats::drop_resent(&mut calls, changes);
        // A model that is made to call, or that runs up to the envelope's cap, often writes its call again.
        let was_driven = candidate.was_constrained && (offer.is_forced() || calls.len() >= Envelope::MAX_CALLS);
        match retry.map(|retry| &retry.reason) {
            Some(RetryReason::Faults { positions, .. }) => {
                repeats::drop_repeats(&mut calls, self.repeats_at(positions), changes);
            }
            _ if was_driven || retry.is_some() => repeats::drop_repeats(&mut calls, 0, changes),
            _ => {}
        }
        calls
    }
}
