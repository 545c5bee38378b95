//! One choice of a reply: its review, and the events with which that ends.

use http::StatusCode;

use super::CallIds;
use super::collector::CollectedReply;
use super::event_queue::EventQueue;
use crate::chat::{ApiError, ErrorKind, Event, Finish};
use crate::generation::{Plan, Planner, UncheckedCall};
use crate::record::{Action, Change, Record};
use crate::review::{Decision, Pipeline, Setup, explanation};

#[derive(Clone, Copy, Eq, PartialEq)]
enum ChoicePhase {
    Drafting,
    /// The review waits for a retry, or for the answer to a question.
    Reviewing,
    Done,
}

pub(super) struct TurnChoice {
    pub(super) queue: EventQueue,
    pipeline: Pipeline,
    state: ChoicePhase,
}

impl TurnChoice {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            queue: EventQueue::new(setup.policy.limits),
            pipeline: Pipeline::default(),
            state: ChoicePhase::Drafting,
        }
    }

    /// The generation after the draft that this choice waits for, if any.
    pub(super) fn next_plan(&self, planner: &Planner, setup: &Setup) -> Option<Plan> {
        match self.state {
            // The draft was closed in the middle of its thought.
            ChoicePhase::Drafting => Some(planner.draft()),
            ChoicePhase::Reviewing => self.pipeline.plan(&self.queue.reasoning, &self.queue.text, planner, setup),
            ChoicePhase::Done => None,
        }
    }

    /// Takes in a finished generation.
    pub(super) fn advance(
        &mut self,
        CollectedReply { candidate, odds, .. }: CollectedReply,
        plan: &Plan,
        setup: &Setup,
        ids: &mut CallIds,
        record: &mut Record,
    ) -> Result<(), ApiError> {
        let (mut changes, text) = (Vec::new(), &self.queue.text);
        let decision = match self.state {
            ChoicePhase::Done => return Ok(()),
            _ if plan.is_question => {
                self.pipeline.answer(odds.is_yes(&candidate.unsent_text), text, setup, &mut changes)
            }
            _ => self.pipeline.review(candidate, text, setup, &mut changes),
        };
        self.follow(decision, changes, setup, ids, record)
    }

    /// Ends the choice with the reply that a check doubted.
    pub(super) fn fall_back(&mut self, setup: &Setup, ids: &mut CallIds, record: &mut Record) -> Result<(), ApiError> {
        let mut changes = Vec::new();
        let decision = self.pipeline.fall_back(&mut changes);
        self.follow(decision, changes, setup, ids, record)
    }

    pub(super) fn has_fallback(&self) -> bool {
        !self.is_done() && self.pipeline.has_fallback()
    }

    pub(super) fn is_done(&self) -> bool {
        self.state == ChoicePhase::Done
    }

    /// Whether its text must wait, since a call that it may speak of could yet be dropped.
    pub(super) fn has_open_call(&self) -> bool {
        !self.is_done() && self.pipeline.has_open_call()
    }

    fn follow(
        &mut self,
        decision: Option<Decision>,
        changes: Vec<Change>,
        setup: &Setup,
        ids: &mut CallIds,
        record: &mut Record,
    ) -> Result<(), ApiError> {
        // The draft's text may claim that a call has been made which is now dropped.
        let drops_call =
            self.state == ChoicePhase::Reviewing && changes.iter().any(|it| it.kind == Action::CallDropped);
        record.add(changes);
        self.state = if decision.is_some() { ChoicePhase::Done } else { ChoicePhase::Reviewing };
        match decision {
            None => Ok(()),
            Some(Decision::Calls(text, calls)) => self.deliver(&text, calls, setup, ids, record),
            Some(Decision::Words(text, finish)) => {
                if drops_call && !finish.is_cut_off() {
                    self.queue.take_back_text();
                }
                if let Some(output) = setup.offer.output.as_ref().filter(|_| !finish.is_cut_off()) {
                    record.add_unchecked(None, &output.schema);
                }
                self.answer(&text, finish, setup, record)
            }
            Some(Decision::Stop { error, is_text }) => {
                self.queue.take_back_text();
                record.explanation = Some(error.message.clone());
                if is_text { self.answer(&error.message, Finish::Stop, setup, record) } else { Err(error) }
            }
        }
    }

    fn deliver(
        &mut self,
        text: &str,
        calls: Vec<UncheckedCall>,
        setup: &Setup,
        ids: &mut CallIds,
        record: &mut Record,
    ) -> Result<(), ApiError> {
        self.queue.send_rest(text)?;
        for UncheckedCall { call, id, extra } in calls {
            record.add_delivered(&call);
            if let Some(tool) = setup.offer.toolset.get(&call.name) {
                record.add_unchecked(Some(&tool.name), &tool.schema);
            }
            self.queue.send(Event::Call(setup.offer.delivery(call, ids.next(id, &setup.request.history), extra)))?;
        }
        self.queue.send(Event::Finish(Finish::ToolCalls))
    }

    fn answer(&mut self, text: &str, finish: Finish, setup: &Setup, record: &mut Record) -> Result<(), ApiError> {
        self.queue.send_rest(text)?;
        record.is_cut_off |= finish.is_cut_off();
        // A model that sees explanations in its history may answer with a copy, which would keep the loop going.
        if setup.earlier_failures.is_looping() && explanation::is_copied(&self.queue.text) {
            record.add([Change::new(Action::Failed, None).because("the model repeated an earlier explanation")]);
            return Err(ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ToolCallInvalid, self.queue.text.trim()));
        }
        self.queue.send(Event::Finish(if finish == Finish::ToolCalls { Finish::Stop } else { finish }))
    }
}
