//! A request's reply, over as many turns as its calls to attached tools need. With none on offer it is one turn.
//!
//! A call runs only once its turn has ended, so no retry within the turn can repeat it. [`LoopState`] makes the
//! decisions, and this file does the I/O. Dropping a [`Turns`] cancels the generation or the call under way.

mod state;

use std::sync::Arc;

use self::state::LoopState;
use super::{Globs, Registry, Runner, Scope};
use crate::chat::{ApiError, Event, Request, Summary, ToolChoice, Wire};
use crate::engine::{Caller, Engine, Run};
use crate::recording::Round;

type ChoiceEvents = Vec<(usize, Event)>;

/// What a request asks for in its headers.
#[derive(Debug, Default)]
pub(crate) struct AttachHeaders {
    pub(crate) tools: Option<Globs>,
    pub(crate) runner: Option<Runner>,
}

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
    phase: LoopPhase,
}

enum LoopPhase {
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
        caller: Caller,
        headers: AttachHeaders,
    ) -> Result<Self, ApiError> {
        let one = async |request, caller| Ok(Self::One(Box::new(engine.begin(request, caller).await?)));
        if registry.is_empty() {
            return one(request, caller).await;
        }
        let runner = runner(&request, headers.runner, registry.rules().runner);
        if let Some(reason) = reason_to_skip(&request, runner) {
            tracing::info!(id = %caller.id, reason, "attached tools are not offered");
            return one(request, caller).await;
        }
        let scope = Scope { model: request.model.clone(), wanted: headers.tools };
        let catalog = registry.catalog(&scope).await;
        if catalog.entries().next().is_none() && catalog.unavailable.is_empty() {
            return one(request, caller).await;
        }

        let mut state = LoopState::new(request, runner, registry.rules().max_rounds);
        let phase = begin_round(engine, state.next_request(&catalog), &caller).await?;
        let (engine, registry) = (engine.clone(), registry.clone());
        Ok(Self::Attached(Box::new(ToolLoop { engine, registry, caller, scope, state, phase })))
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
                if let LoopPhase::Generating(run) = &mut tool_loop.phase {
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
    pub(crate) async fn next(&mut self) -> Result<Option<ChoiceEvents>, ApiError> {
        match self {
            Self::One(run) => run.next().await,
            Self::Attached(tool_loop) => tool_loop.next().await.map_err(|error| tool_loop.state.explain(error)),
        }
    }

    /// See [`Turn::may_refuse`](crate::turn::Turn::may_refuse).
    pub(crate) fn may_refuse(&self) -> bool {
        match self {
            Self::One(run) => run.may_refuse(),
            Self::Attached(tool_loop) => matches!(&tool_loop.phase, LoopPhase::Generating(run) if run.may_refuse()),
        }
    }

    /// See [`Run::repeated_prefill`]. With attached tools, this is known only before the first events.
    pub(crate) fn repeated_prefill(&self) -> Option<&str> {
        match self {
            Self::One(run) => run.repeated_prefill(),
            Self::Attached(tool_loop) => match &tool_loop.phase {
                LoopPhase::Generating(run) => run.repeated_prefill(),
                LoopPhase::Calling(_) | LoopPhase::Done => None,
            },
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::One(run) => run.summary(),
            Self::Attached(tool_loop) => tool_loop.state.summary(),
        }
    }
}

impl ToolLoop {
    async fn next(&mut self) -> Result<Option<ChoiceEvents>, ApiError> {
        loop {
            let events = self.state.take_events();
            if !events.is_empty() {
                return Ok(Some(events));
            }
            match &mut self.phase {
                LoopPhase::Generating(run) => {
                    if let Some(events) = run.next().await? {
                        self.state.push(events);
                    } else {
                        self.state.end_turn(run.summary().usage, run.record(), run.context_left());
                        if let LoopPhase::Generating(run) = std::mem::replace(&mut self.phase, LoopPhase::Done) {
                            self.phase = LoopPhase::Calling(run);
                        }
                    }
                }
                // Boxed, or every plain turn's future would have this one's size.
                LoopPhase::Calling(_) => self.phase = Box::pin(self.run_calls()).await?,
                LoopPhase::Done => return Ok(None),
            }
        }
    }

    /// One after the other, since a model that writes a file and then reads it means that order.
    async fn run_calls(&mut self) -> Result<LoopPhase, ApiError> {
        // The turn is recorded once its calls have run.
        if let LoopPhase::Calling(mut run) = std::mem::replace(&mut self.phase, LoopPhase::Done) {
            while let Some(due) = self.state.next_call() {
                let tool = due.call.name.clone();
                let call = async {
                    let answer = self.registry.call(&due.call, &self.scope).await;
                    self.state.answer(due, answer)
                };
                run.watch_call(&tool, call).await;
            }
        }
        if self.state.end_round()?.is_break() {
            return Ok(LoopPhase::Done);
        }
        // The calls may have changed the tools.
        let request = self.state.next_request(&self.registry.catalog(&self.scope).await);
        begin_round(&self.engine, request, &self.caller).await
    }
}

/// A recording of the turn also gets what the loop has added to the client's request.
async fn begin_round(engine: &Arc<Engine>, request: Request, caller: &Caller) -> Result<LoopPhase, ApiError> {
    let round = caller.original.is_some().then(|| Round::of(&request));
    let mut run = Box::new(engine.begin(request, caller.clone()).await?);
    run.traffic.round = round;
    Ok(LoopPhase::Generating(run))
}

/// Who runs attached calls. The user's setting counts only for a client with tools, since no other could run a call.
fn runner(request: &Request, asked: Option<Runner>, configured: Runner) -> Runner {
    asked.unwrap_or_else(|| {
        let has_tools = !request.tools.is_empty() || request.history.uses_tools();
        if has_tools { configured } else { Runner::Proxy }
    })
}

/// Why the request is better served as it came.
fn reason_to_skip(request: &Request, runner: Runner) -> Option<&'static str> {
    match () {
        () if request.tool_choice == ToolChoice::None => Some("`tool_choice` is \"none\""),
        // That is how Ollama's clients load a model.
        () if request.history.raw().is_empty() => Some("there are no messages"),
        () if request.has_own_constraint() && request.tools.is_empty() => {
            Some("the request's own constraint leaves no room for a call")
        }
        () if request.wants_several_choices() && runner == Runner::Proxy => {
            Some("each of several choices would run its own calls")
        }
        () => None,
    }
}
