//! What follows the end of a generation: it is planned again, or its reply goes to review.

use super::{Collector, RunningGeneration, ThinkingBudget, Turn, TurnChoice};
use crate::chat::{ApiError, Usage};
use crate::generation::GenerationError;
use crate::policy::ToolMode;
use crate::record::{CallExcerpt, Change, TurnStep};

impl Turn {
    /// Ends the current generation, which may have failed.
    pub(crate) fn conclude(&mut self, result: Result<(), GenerationError>) -> Result<(), ApiError> {
        if let Some(running) = self.running.take() {
            self.end_generation(running, result).map_err(|error| self.planner.explain(error))?;
        }
        match (&mut self.streamed, self.choices.get_mut(&0)) {
            (Some(streamed), Some(choice)) if choice.is_done() => streamed.close(&mut choice.queue, &mut self.record),
            _ => Ok(()),
        }
    }

    fn end_generation(
        &mut self,
        mut running: RunningGeneration,
        result: Result<(), GenerationError>,
    ) -> Result<(), ApiError> {
        let result = match result {
            Err(failure) if self.can_avoid(&failure, &running)? => {
                self.undo(&running, &failure.into_error());
                return Ok(());
            }
            result => result,
        };
        self.count_usage(&mut running);
        let Self { setup, planner, choices, call_ids, record, .. } = self;
        // A failure can come before any part of any choice.
        let choice = choices.entry(running.choice).or_insert_with(|| TurnChoice::new(setup));
        let mut thoughts = running.collectors.values().filter_map(|collector| collector.thought.as_ref());
        record.add(thoughts.clone().filter_map(ThinkingBudget::change));
        if thoughts.any(ThinkingBudget::has_ended) {
            // The choice keeps its state, so the same step is planned again.
            planner.end_thought(&choice.queue.reasoning);
            return Ok(());
        }
        let is_cut_off = matches!(result, Err(GenerationError::CutOff(_)));
        let parser_error = match result {
            Ok(()) | Err(GenerationError::CutOff(_)) => None,
            // The doubted reply is valid, so a failed retry must not cost the client that reply.
            Err(failure) if choice.has_fallback() => {
                record.add_step(TurnStep::new(&running.plan, running.choice, Some(&failure.into_error().message)));
                return choice.fall_back(setup, call_ids, record);
            }
            Err(GenerationError::Unparsed(error)) if setup.offer.shows_tools() || setup.offer.output.is_some() => {
                Some(error.message)
            }
            Err(failure) => return Err(failure.into_error()),
        };
        let collector = running
            .collectors
            .entry(running.choice)
            .or_insert_with(|| Collector::new(&running.plan, &choice.queue, setup));
        if is_cut_off {
            collector.cut_off();
        }
        self.review_replies(running, parser_error.as_ref())
    }

    /// Tells the planner what the server has refused. Returns whether it has another way to ask.
    fn can_avoid(&mut self, failure: &GenerationError, running: &RunningGeneration) -> Result<bool, ApiError> {
        let (Self { setup, planner, .. }, plan) = (self, &running.plan);
        Ok(match failure {
            GenerationError::Other(error) | GenerationError::ConstraintRefused(error)
                if running.collectors.is_empty() && planner.repair_request(plan, error)? =>
            {
                true
            }
            GenerationError::ConstraintRefused(_) => planner.note_refused(plan),
            GenerationError::BudgetRefused(_) => planner.note_budget_refused(plan),
            GenerationError::NoTools(_) if setup.offer.shows_tools() && setup.policy.tool_mode == ToolMode::Auto => {
                planner.prompt_for_tools()?
            }
            _ => false,
        })
    }

    /// Takes back a generation that the server refused, so that the same step is planned again.
    fn undo(&mut self, RunningGeneration { plan, choice, .. }: &RunningGeneration, refusal: &ApiError) {
        self.record.add_step(TurnStep::new(plan, *choice, Some(&refusal.message)));
        self.record.add(self.planner.take_amendments().into_iter().map(Change::from));
        self.record.generations -= 1;
        let has_begun = |choice: &TurnChoice| !choice.queue.reasoning.is_empty() || !choice.queue.text.is_empty();
        self.choices.retain(|_, choice| !plan.is_draft || has_begun(choice));
    }

    fn count_usage(&mut self, running: &mut RunningGeneration) {
        // The server does not count a generation that was closed early, or that failed.
        let estimate = || Usage { completion_tokens: running.deltas, wire: self.usage.wire, ..Usage::default() };
        let usage = running.usage.take().unwrap_or_else(estimate);
        self.record.spent.add(usage.prompt_tokens, usage.completion_tokens);
        self.usage.add(usage);
    }

    /// `parser_error` is the complaint with which the server's call parser ended the generation, if it did.
    fn review_replies(&mut self, running: RunningGeneration, parser_error: Option<&String>) -> Result<(), ApiError> {
        let (Self { setup, planner, choices, call_ids, record, .. }, RunningGeneration { plan, collectors, .. }) =
            (self, running);
        for (index, collector) in collectors {
            let Some(choice) = choices.get_mut(&index) else { continue };
            let mut generated = collector.finish(parser_error.cloned(), &mut choice.queue, setup)?;
            planner.note_reply(&plan, !generated.candidate.calls.is_empty(), || generated.is_unreadable(plan.format));
            record.add_step(generated.step(&plan, index));
            if generated.said(&choice.queue).map_or(Ok(false), |said| planner.restarts_after(&plan, &said))? {
                // The choice keeps its state, so the same step is planned again.
                record.add(planner.take_amendments().into_iter().map(Change::from));
                continue;
            }
            if let Err(error) = choice.advance(generated, &plan, setup, call_ids, record) {
                // The events that are still held would begin the reply, and cost the error its status.
                choices.clear();
                return Err(error);
            }
            if setup.offer.output.is_some() && choice.is_done() && record.delivered.count == 0 {
                record.answer.get_or_insert_with(|| CallExcerpt::new("", &choice.queue.text).into());
            }
        }
        Ok(())
    }
}
