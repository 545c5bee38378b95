//! One turn as a state machine: draft, validate, repair, regenerate, and deliver or fail.
//!
//! The driver asks [`Turn::next_job`] for a generation, feeds what comes back to [`Turn::push`], and ends it with
//! [`Turn::conclude`], until there is no next job. Events for the client gather in [`Turn::take_events`].

mod call_ids;
mod call_list;
mod carry_over;
mod choice;
mod collector;
mod context;
mod explanation;
mod feedback;
mod grounding;
mod history;
mod obligations;
mod offer;
mod omission;
mod policy;
mod report;
mod rules;
mod vote;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use call_ids::CallIds;
use choice::{Choice, LostReply};
use collector::{Collector, Manner, Reading, TextPolicy};
use context::Context;
use explanation::Streak;
use offer::Offer;
pub(crate) use offer::Prepare;
pub(crate) use policy::{Constrain, OnConflict, OnFailure, Policy, ToolMode};
use report::Action;
pub(crate) use report::{Change, Excerpt, Outcome, Report, excerpt};
pub(crate) use rules::{ModelRule, Rules, ToolRule};

use crate::backend::{Failure, Job, Kind, Model, Output, Part};
use crate::chat::{ApiError, Event, Extra, Finish, Request, Summary, Usage};
use crate::compile::Strictness;
use crate::json::{Pointer, to_raw};

/// The generation that is under way.
struct Round {
    /// The choice that it is for, or `None` for the first generation, which is for all of them.
    choice: Option<usize>,
    manner: Manner,
    collectors: BTreeMap<usize, Collector>,
    usage: Option<Usage>,
    /// The pieces of text and reasoning so far. Servers stream one token to a piece.
    pieces: u64,
}

pub(crate) struct Turn {
    context: Context,
    choices: BTreeMap<usize, Choice>,
    round: Option<Round>,
    usage: Usage,
}

impl Turn {
    /// `id` is letters and digits, unique to this request.
    pub(crate) fn new(
        mut request: Request,
        model: Arc<Model>,
        policy: Policy,
        id: &str,
        prepare: Prepare,
    ) -> Result<Self, ApiError> {
        let mut report = Report::default();
        let mended = history::mend(&mut request.messages, request.wire);
        report.add(mended.into_iter().map(|pointer| Change::new(Action::HistoryMended, None).at(pointer)));
        let offer = Offer::new(&mut request, &policy, prepare)?;
        report.add(offer.withdrawn.iter().map(|(name, error)| {
            Change::new(Action::ToolWithdrawn, Some(name))
                .at(Pointer::parse(error.pointer()).unwrap_or_default())
                .because(error.reason())
        }));

        let request = Arc::new(request);
        let mut context = Context {
            starts_task: policy.careful && vote::starts_task(&request),
            failures: if offer.is_empty() { Streak::default() } else { Streak::of(&request) },
            original: request.clone(),
            request,
            sources: OnceLock::new(),
            definitions: Arc::default(),
            whole_tools: if model.takes_whole_tools { offer.whole_functions() } else { Arc::default() },
            offer,
            prompted: false,
            ids: CallIds::new(id, model.short_call_ids),
            model,
            policy,
            report,
            events: Vec::new(),
        };
        context.definitions = context.tool_definitions();
        let tool_mode = context.policy.tool_mode;
        if tool_mode == ToolMode::Prompt || (tool_mode == ToolMode::Auto && !context.model.native_tools) {
            context.prompt_for_tools()?;
        }
        let mut choices = BTreeMap::new();
        if let Some(reason) = context.answer_to_load_request() {
            choices.insert(0, Choice::new(0, &context));
            context.events.push((0, Event::Finish(Finish::Other(reason.to_owned()))));
        }
        Ok(Self { context, choices, round: None, usage: Usage::default() })
    }

    /// The prompt as the model would get it.
    pub(crate) fn draft(&self) -> Job {
        self.context.draft()
    }

    /// Whether the reply has nothing to be checked against, so that its bytes can be relayed.
    pub(crate) fn is_plain(&self) -> bool {
        self.context.offer.is_empty()
    }

    /// The tools that were left out, each with the reason.
    pub(crate) fn withdrawn_tools(&self) -> impl Iterator<Item = (&str, &dyn std::error::Error)> {
        self.context.offer.withdrawn.iter().map(|(name, error)| (name.as_str(), error as &dyn std::error::Error))
    }

    /// About how many bytes the next step must go over, be that [`next_job`](Self::next_job) or
    /// [`conclude`](Self::conclude). `None` where a model or a schema can make it take any time.
    pub(crate) fn work_bytes(&self) -> Option<usize> {
        let Context { request, offer, definitions, .. } = &self.context;
        let is_bounded = match &self.round {
            Some(round) => {
                round.choice.is_none()
                    && offer.output.is_none()
                    && round.collectors.values().all(|it| it.is_quick(offer))
            }
            None => !self.choices.values().any(Choice::is_waiting),
        };
        let compiled = offer.tools.values().map(|tool| &tool.prepared).chain(&offer.output);
        let tools = compiled
            .map(|prepared| prepared.constraint(Strictness::Shape).size())
            .chain(definitions.iter().map(|it| it.get().len()));
        is_bounded.then(|| request.size() + tools.sum::<usize>())
    }

    /// `None` once every choice is finished.
    pub(crate) fn next_job(&mut self) -> Option<Job> {
        let (choice, (job, manner)) = if self.choices.is_empty() {
            (None, self.context.first())
        } else {
            self.choices
                .iter_mut()
                .find_map(|(index, choice)| Some((Some(*index), choice.next_job(&mut self.context)?)))?
        };
        self.begin_round(choice, manner);
        Some(job)
    }

    /// Takes the whole of a generation that somebody else asked for as the draft, only for the report's sake.
    pub(crate) fn observe(&mut self, outputs: Vec<Output>) -> Result<(), ApiError> {
        let reading = if self.context.offer.tools.is_empty() { Reading::Plain } else { Reading::Native };
        self.context.policy.careful = false;
        self.begin_round(None, Manner { reading, words: TextPolicy::Buffer });
        outputs.into_iter().try_for_each(|output| self.push(output).map(drop))?;
        self.conclude(Ok(()))?;
        for choice in self.choices.values() {
            // The job is not run. Making it puts its reason in the report.
            choice.next_job(&mut self.context);
        }
        Ok(())
    }

    fn begin_round(&mut self, choice: Option<usize>, manner: Manner) {
        self.context.report.attempts += 1;
        self.round = Some(Round { choice, manner, collectors: BTreeMap::new(), usage: None, pieces: 0 });
    }

    /// `Break` means that the rest of this generation is of no use: close it, and conclude.
    pub(crate) fn push(&mut self, output: Output) -> Result<ControlFlow<()>, ApiError> {
        let (context, Some(round)) = (&mut self.context, &mut self.round) else { return Ok(ControlFlow::Break(())) };
        let (index, part) = match output {
            Output::Usage(usage) => {
                round.usage = Some(usage);
                return Ok(ControlFlow::Continue(()));
            }
            // A later generation asks for one choice, whatever the server sends.
            Output::Choice(1.., _) if round.choice.is_some() => return Ok(ControlFlow::Continue(())),
            Output::Choice(index, part) => (round.choice.unwrap_or(index), part),
        };
        let choice = self.choices.entry(index).or_insert_with(|| Choice::new(index, context));
        let collector = round.collectors.entry(index).or_insert_with(|| choice.collector(round.manner, context));
        round.pieces += u64::from(matches!(part, Part::Text(_) | Part::Reasoning(_)));
        match part {
            // Those of a later generation describe tokens that the client does not see.
            Part::Extra(_, Extra::Choice(_) | Extra::Message(_)) if round.choice.is_some() => {
                Ok(ControlFlow::Continue(()))
            }
            part => collector.push(part, &mut choice.outbox, &mut context.events),
        }
    }

    /// Ends the current generation, which may have failed.
    pub(crate) fn conclude(&mut self, result: Result<(), Failure>) -> Result<(), ApiError> {
        let Some(mut round) = self.round.take() else { return Ok(()) };
        let context = &mut self.context;
        // A sample is only a second opinion, so its failure must not cost the calls that are already good.
        if result.is_err()
            && let Some(choice) =
                round.choice.and_then(|index| self.choices.get_mut(&index)).filter(|it| it.is_polling())
        {
            return choice.close_poll(context);
        }
        let unparsed = match result {
            Ok(()) => None,
            Err(Failure::Unparsed(error)) if !context.offer.tools.is_empty() => Some(error),
            Err(Failure::NoTools(_))
                if context.policy.tool_mode == ToolMode::Auto && !context.definitions.is_empty() =>
            {
                // Nothing was generated, so the turn starts over.
                context.report.attempts -= 1;
                self.choices.clear();
                return context.prompt_for_tools();
            }
            Err(failure) => return Err(failure.into_error()),
        };

        let tokens = round.usage.as_ref().map(|usage| usage.completion_tokens);
        // A generation that was closed early, or that failed, is not counted by the server.
        let uncounted = Usage { completion_tokens: round.pieces, wire: self.usage.wire, ..Usage::default() };
        self.usage.add(round.usage.unwrap_or(uncounted));

        // A failure can come before any piece of any choice.
        let first = round.choice.unwrap_or(0);
        let choice = self.choices.entry(first).or_insert_with(|| Choice::new(first, context));
        round.collectors.entry(first).or_insert_with(|| choice.collector(round.manner, context));
        for (index, collector) in round.collectors {
            let Some(choice) = self.choices.get_mut(&index) else { continue };
            let generated = collector.finish(&mut choice.outbox, &mut context.events)?;
            let is_missing = match generated.finish {
                Finish::Stop => {
                    context.model.server == Kind::Ollama
                        && generated.lacks_a_call(tokens, round.choice.is_none())
                        && round.manner.words != TextPolicy::StopAtFirst
                }
                Finish::ToolCalls => generated.calls.is_empty(),
                Finish::Length | Finish::Other(_) => false,
            };
            let loss = match &unparsed {
                Some(error) => Some(LostReply::Unparsed(error.message.clone())),
                None => (is_missing && !context.offer.tools.is_empty()).then_some(LostReply::Discarded),
            };
            choice.settle(generated, loss, round.manner, context)?;
        }
        Ok(())
    }

    /// The events since the last time, each with the index of its choice. Those that a failure would take back wait.
    pub(crate) fn take_events(&mut self) -> Vec<(usize, Event)> {
        let is_over =
            self.round.is_none() && !self.choices.is_empty() && !self.choices.values().any(Choice::is_waiting);
        // TextPolicy after a call may claim that it has been made.
        let has_unchecked_call = self.round.iter().flat_map(|round| round.collectors.values()).any(Collector::has_call);
        let is_live = self.context.request.stream
            && !self.may_refuse()
            && !has_unchecked_call
            && !self.choices.values().any(|choice| choice.may_conflict(&self.context));
        if is_over || is_live { std::mem::take(&mut self.context.events) } else { Vec::new() }
    }

    /// Whether a failure of this turn must end a loop, which takes an HTTP status and so a reply that has not begun.
    pub(crate) fn may_refuse(&self) -> bool {
        self.context.failures.is_looping()
    }

    pub(crate) fn model_name(&self) -> &str {
        &self.context.request.model
    }

    pub(crate) fn report(&self) -> &Report {
        &self.context.report
    }

    pub(crate) fn summary(&self) -> Summary {
        let report = self.report();
        Summary { usage: self.usage.clone(), report: report.is_eventful().then(|| to_raw(report)) }
    }
}
