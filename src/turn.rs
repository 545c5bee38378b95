//! One turn as a state machine: draft, check, repair, retry, and deliver or fail.
//!
//! The driver asks [`Turn::next_plan`] for a generation, feeds what comes back to [`Turn::push`], and ends it with
//! [`Turn::conclude`], until there is no next plan. Events for the client gather in [`Turn::take_events`].

mod call_ids;
mod choice;
mod collector;
mod conclusion;
mod event_queue;
mod streamed_call;
#[cfg(test)]
mod tests;
mod thought;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use call_ids::CallIds;
use choice::TurnChoice;
use collector::Collector;
use streamed_call::StreamedCall;
use thought::ThinkingBudget;

use crate::chat::{ApiError, Event, Extra, Request, Summary, Usage};
use crate::generation::{Output, OutputPart, Plan, Planner, Preferences, Prepare, Profiles};
use crate::policy::{Constrain, Policy, ToolMode};
use crate::prompt::PromptSize;
use crate::record::{Action, Change, Record};
use crate::review::Setup;

/// The generation that is under way.
struct RunningGeneration {
    plan: Arc<Plan>,
    /// The choice that it is for. A draft is for all of them.
    choice: usize,
    collectors: BTreeMap<usize, Collector>,
    usage: Option<Usage>,
    /// The deltas of text and reasoning so far. Servers stream one token in each.
    deltas: u64,
}

pub(crate) struct Turn {
    setup: Setup,
    planner: Planner,
    /// Empty until the draft begins to arrive.
    choices: BTreeMap<usize, TurnChoice>,
    running: Option<RunningGeneration>,
    streamed: Option<StreamedCall>,
    call_ids: CallIds,
    pub(crate) record: Record,
    usage: Usage,
}

impl Turn {
    /// `id` is letters and digits, unique to this request.
    pub(crate) fn new(
        mut request: Request,
        profiles: Profiles,
        policy: Policy,
        id: &str,
        prepare: Prepare,
    ) -> Result<Self, ApiError> {
        let (mut record, mut changes) = (Record::default(), Vec::new());
        profiles.adapt(&mut request);
        let setup = Setup::new(request, policy, prepare.clone(), &mut changes)?;
        record.add(changes);
        let Policy { constrain, tool_mode, max_tool_tokens, .. } = setup.policy;
        let preferences = Preferences {
            constrains_drafts: constrain == Constrain::Always,
            prompts_for_tools: tool_mode == ToolMode::Prompt
                || (tool_mode == ToolMode::Auto && !profiles.model.template_has_tools),
            max_tool_tokens,
        };
        let mut planner = Planner::new(setup.request.clone(), setup.offer.clone(), profiles, preferences, prepare)?;
        record.add(planner.take_amendments().into_iter().map(Change::from));
        if let Some(tokens) = setup.policy.max_thinking {
            planner.cap_thinking(tokens);
        }
        let call_ids = CallIds::new(id, profiles.model.template.wants_short_ids);
        let streamed = StreamedCall::new(&setup);
        Ok(Self {
            setup,
            planner,
            choices: BTreeMap::new(),
            running: None,
            streamed,
            call_ids,
            record,
            usage: Usage::default(),
        })
    }

    /// Starts the next generation. `None` once every choice is done.
    pub(crate) fn next_plan(&mut self) -> Option<Arc<Plan>> {
        let (choice, plan) = if self.choices.is_empty() {
            (0, self.planner.draft())
        } else {
            self.choices
                .iter()
                .find_map(|(index, choice)| Some((*index, choice.next_plan(&self.planner, &self.setup)?)))?
        };
        let plan = Arc::new(self.planner.capped(plan));
        self.start(choice, plan.clone());
        Some(plan)
    }

    fn start(&mut self, choice: usize, plan: Arc<Plan>) {
        self.record.generations += 1;
        self.running = Some(RunningGeneration { plan, choice, collectors: BTreeMap::new(), usage: None, deltas: 0 });
    }

    /// `Break` means that the rest of this generation is of no use: close it, and conclude.
    pub(crate) fn push(&mut self, output: Output) -> Result<ControlFlow<()>, ApiError> {
        let Some(running) = &mut self.running else { return Ok(ControlFlow::Break(())) };
        let (index, part) = match output {
            Output::Usage(usage) => {
                running.usage = Some(usage);
                return Ok(ControlFlow::Continue(()));
            }
            Output::Choice(index, part) if running.plan.is_draft => (index, part),
            Output::Choice(0, part) if running.plan.is_question => (running.choice, part),
            // A later generation is for one choice, and its extra fields describe tokens that the client does not see.
            Output::Choice(1.., _) | Output::Choice(_, OutputPart::Extra(_, Extra::Choice(_) | Extra::Message(_))) => {
                return Ok(ControlFlow::Continue(()));
            }
            Output::Choice(_, part) => (running.choice, part),
        };
        running.deltas += u64::from(matches!(part, OutputPart::Text(_) | OutputPart::Reasoning(_)));
        let choice = self.choices.entry(index).or_insert_with(|| TurnChoice::new(&self.setup));
        let collector = running.collectors.entry(index).or_insert_with(|| {
            let collector = Collector::new(&running.plan, &choice.queue, &self.setup);
            let may_stream = self.streamed.is_some() && !self.setup.has_streamed_call && running.plan.is_draft;
            if may_stream && index == 0 { collector.following_first_call() } else { collector }
        });
        let flow = match collector.push(part, &mut choice.queue, &self.setup) {
            Err(_) if choice.has_fallback() => {
                collector.cut_off();
                ControlFlow::Break(())
            }
            flow => flow?,
        };
        if let (Some(streamed), Some(first_call)) = (&mut self.streamed, &collector.first_call) {
            streamed.follow(first_call, &mut choice.queue, &self.setup, &mut self.call_ids);
            self.setup.has_streamed_call = streamed.has_begun();
        }
        Ok(flow)
    }

    /// As [`work_bytes`](Self::work_bytes), for [`push`](Self::push).
    pub(crate) fn push_bytes(&self) -> Option<usize> {
        self.streamed.as_ref().map_or(Some(0), StreamedCall::work_bytes)
    }

    /// The events since the last time, each with the index of its choice. Those that a failure would take back wait.
    pub(crate) fn take_events(&mut self) -> Vec<(usize, Event)> {
        if let Some(streamed) = self.streamed.as_mut().filter(|streamed| streamed.has_begun()) {
            return streamed.take_events();
        }
        let is_over = self.running.is_none() && self.choices.values().all(TurnChoice::is_done);
        let is_live =
            self.setup.request.stream && !self.may_refuse() && !self.choices.values().any(TurnChoice::has_open_call);
        let choices = self.choices.iter_mut().filter(|_| is_over || is_live);
        choices.flat_map(|(index, choice)| choice.queue.take_events().map(|event| (*index, event))).collect()
    }

    /// Takes the whole of a generation that somebody else asked for as the draft, only for the record's sake.
    pub(crate) fn observe(&mut self, outputs: Vec<Output>) -> Result<(), ApiError> {
        self.streamed = None;
        self.start(0, self.planner.observed().into());
        outputs.into_iter().try_for_each(|output| self.push(output).map(drop))?;
        self.conclude(Ok(()))
    }

    /// The prompt as the model would get it.
    pub(crate) fn unconstrained_plan(&self) -> Plan {
        self.planner.unconstrained()
    }

    /// Whether there is nothing to check and nothing to report, so that the reply's bytes can be relayed.
    pub(crate) fn is_plain(&self) -> bool {
        self.setup.offer.is_empty() && self.record.changes.is_empty() && !self.planner.caps_thinking()
    }

    /// The tools that were left out, each with the reason.
    pub(crate) fn withdrawn_tools(&self) -> impl Iterator<Item = (&str, &dyn std::error::Error)> {
        self.setup.offer.withdrawn.iter().map(|(name, error)| (name.as_str(), error as &dyn std::error::Error))
    }

    /// About how many bytes the next step must go over, be that [`next_plan`](Self::next_plan) or
    /// [`conclude`](Self::conclude). `None` where a model or a schema can make that step take any time.
    pub(crate) fn work_bytes(&self) -> Option<usize> {
        let Setup { request, offer, .. } = &self.setup;
        let is_bounded = match &self.running {
            Some(RunningGeneration { plan, collectors, .. }) => {
                plan.is_draft && offer.output.is_none() && collectors.values().all(Collector::is_quick)
            }
            // A forced draft may have to compile its grammar in the syntax of the model's family.
            None if self.choices.is_empty() => !offer.is_forced() && offer.output.is_none(),
            None => self.choices.values().all(TurnChoice::is_done),
        };
        is_bounded.then(|| request.size() + offer.size())
    }

    /// Whether a failure of this turn must end a loop, which takes an HTTP status and so a reply that has not begun.
    pub(crate) fn may_refuse(&self) -> bool {
        self.setup.earlier_failures.is_looping()
    }

    /// Whether the one choice has a valid reply, and the generation under way is the retry for a doubt about it.
    pub(crate) fn only_asks_again(&self) -> bool {
        self.running.is_some() && self.choices.len() == 1 && self.choices.values().all(TurnChoice::has_fallback)
    }

    /// The start of the reply, if the client has written one.
    pub(crate) fn prefill(&self) -> Option<&str> {
        let history = &self.setup.request.history;
        history.ends_in_prefill().then(|| history.messages().last()).flatten().map(|message| &*message.text)
    }

    pub(crate) fn wants_several_choices(&self) -> bool {
        self.setup.request.wants_several_choices()
    }

    pub(crate) fn prompt_size(&self) -> PromptSize {
        self.planner.shown().size()
    }

    /// The tokens that one request may take, if the server says.
    pub(crate) fn context(&self) -> Option<u64> {
        self.planner.context()
    }

    pub(crate) fn model_name(&self) -> &str {
        &self.setup.request.model
    }

    /// The tool whose call the model has begun last in the generation under way, if the server shows that.
    pub(crate) fn open_call(&self) -> Option<&str> {
        self.running.as_ref()?.collectors.values().find_map(|collector| collector.open_call.as_deref())
    }

    /// Takes the record out of a turn that has ended.
    pub(crate) fn take_record(&mut self) -> Record {
        let mut record = std::mem::take(&mut self.record);
        let cause = record.changes.iter().find(|change| matches!(change.kind, Action::Failed | Action::Conflict));
        record.cause = cause.map(|cause| {
            let signature = self.setup.signature(cause.tool.as_deref().unwrap_or_default());
            cause.redacted(signature.map(|it| it.schema)).into()
        });
        self.model_name().clone_into(&mut record.model);
        record
    }

    pub(crate) fn summary(&self) -> Summary {
        Summary { usage: self.usage.clone(), report: self.record.field() }
    }
}
