//! A request's reply, over as many turns as its calls to attached tools need. With none on offer it is one turn.
//!
//! A call runs only once its turn has ended, so no retry within the turn can repeat it. [`LoopState`] makes the
//! decisions, and this file does the I/O. Dropping a [`Turns`] cancels the generation or the call under way.

mod attach;
mod report;
mod state;

use std::sync::Arc;

pub(crate) use self::attach::AttachHeaders;
use self::state::{LoopState, Next};
use super::{Registry, Scope};
use crate::chat::{ApiError, Event, Request, Summary, Wire};
use crate::engine::{Caller, Engine, Run};

type Events = Vec<(usize, Event)>;

pub(crate) enum Turns {
    One(Box<Run>),
    Attached(Box<ToolLoop>),
}

pub(crate) struct ToolLoop {
    engine: Arc<Engine>,
    registry: Arc<Registry>,
    caller: Caller,
    scope: Scope,
    state: LoopState,
    step: Step,
}

enum Step {
    Generating(Box<Run>),
    /// The turn has ended, and its attached calls are due.
    Calling(Box<Run>),
    Done,
}

impl Turns {
    /// Sets the first turn up. Nothing is generated yet.
    pub(crate) async fn begin(
        engine: &Arc<Engine>,
        registry: &Arc<Registry>,
        request: Request,
        mut caller: Caller,
        headers: AttachHeaders,
    ) -> Result<Self, ApiError> {
        let one = async |request, caller| Ok(Self::One(Box::new(engine.begin(request, caller).await?)));
        if registry.is_empty() {
            return one(request, caller).await;
        }
        let runner = attach::runner(&request, headers.runner, registry.rules().runner);
        if let Some(reason) = attach::reason_to_skip(&request, runner) {
            tracing::info!(id = %caller.id, reason, "attached tools are not offered");
            return one(request, caller).await;
        }
        let scope = Scope { model: request.model.clone(), wanted: headers.tools };
        let catalog = registry.catalog(&scope).await;
        if catalog.entries().next().is_none() && catalog.unavailable.is_empty() {
            return one(request, caller).await;
        }

        caller.original.iter_mut().for_each(|original| original.has_rounds = true);
        let mut state = LoopState::new(request, runner, registry.rules().max_rounds);
        let step = Step::Generating(Box::new(engine.begin(state.next_request(&catalog), caller.clone()).await?));
        let (engine, registry) = (engine.clone(), registry.clone());
        Ok(Self::Attached(Box::new(ToolLoop { engine, registry, caller, scope, state, step })))
    }

    /// The one turn, if the server's own response is all that a client of `wire` needs.
    pub(crate) fn into_relayed(self, wire: Option<Wire>) -> Result<Box<Run>, Self> {
        match self {
            Self::One(run) if run.can_relay(wire) => Ok(run),
            turns => Err(turns),
        }
    }

    /// See [`Run::fail`].
    pub(crate) fn fail(&mut self, error: &ApiError) {
        match self {
            Self::One(run) => run.fail(error),
            Self::Attached(tool_loop) => {
                if let Step::Generating(run) = &mut tool_loop.step {
                    run.fail(error);
                }
            }
        }
    }

    /// See [`Run::stop_asking`].
    pub(crate) fn stop_asking(&mut self, error: &ApiError) -> bool {
        match self {
            Self::One(run) => run.stop_asking(error),
            Self::Attached(_) => false,
        }
    }

    /// The next events for the client, or `None` at the end. Once dropped, this future cannot be resumed.
    pub(crate) async fn next(&mut self) -> Result<Option<Events>, ApiError> {
        match self {
            Self::One(run) => run.next().await,
            Self::Attached(tool_loop) => tool_loop.next().await.map_err(|error| tool_loop.state.report.explain(error)),
        }
    }

    /// See [`Turn::may_refuse`](crate::turn::Turn::may_refuse).
    pub(crate) fn may_refuse(&self) -> bool {
        match self {
            Self::One(run) => run.may_refuse(),
            Self::Attached(tool_loop) => matches!(&tool_loop.step, Step::Generating(run) if run.may_refuse()),
        }
    }

    /// See [`Run::repeated_prefill`]. With attached tools, this is known only before the first events.
    pub(crate) fn repeated_prefill(&self) -> Option<&str> {
        match self {
            Self::One(run) => run.repeated_prefill(),
            Self::Attached(tool_loop) => match &tool_loop.step {
                Step::Generating(run) => run.repeated_prefill(),
                Step::Calling(_) | Step::Done => None,
            },
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::One(run) => run.summary(),
            Self::Attached(tool_loop) => tool_loop.state.report.summary(),
        }
    }
}

impl ToolLoop {
    async fn next(&mut self) -> Result<Option<Events>, ApiError> {
        loop {
            let events = self.state.take_events();
            if !events.is_empty() {
                return Ok(Some(events));
            }
            match &mut self.step {
                Step::Generating(run) => {
                    if let Some(events) = run.next().await? {
                        self.state.push(events);
                    } else {
                        self.state.report.add_turn(run.summary().usage, run.report());
                        self.state.set_context_left(run.context_left());
                        if let Step::Generating(run) = std::mem::replace(&mut self.step, Step::Done) {
                            self.step = Step::Calling(run);
                        }
                    }
                }
                // Boxed, or every plain turn's future would have this one's size.
                Step::Calling(_) => self.step = Box::pin(self.run_calls()).await?,
                Step::Done => return Ok(None),
            }
        }
    }

    /// One after the other, since a model that writes a file and then reads it means that order.
    async fn run_calls(&mut self) -> Result<Step, ApiError> {
        // The turn is recorded once its calls have run.
        if let Step::Calling(mut run) = std::mem::replace(&mut self.step, Step::Done) {
            while let Some(call) = self.state.next_call() {
                self.state.answer(run.watch_call(&call.name, self.registry.call(&call, &self.scope)).await);
            }
        }
        match self.state.end_round()? {
            Next::Finish => Ok(Step::Done),
            Next::Generate => {
                // The calls may have changed the tools.
                let request = self.state.next_request(&self.registry.catalog(&self.scope).await);
                Ok(Step::Generating(Box::new(self.engine.begin(request, self.caller.clone()).await?)))
            }
        }
    }
}
