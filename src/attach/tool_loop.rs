//! A request's reply, over as many turns as its calls to attached tools need. With none on offer it is one turn.
//!
//! A call runs only once its turn has ended, so no retry within the turn can repeat it. [`LoopState`] makes the
//! decisions, and this file does the I/O. Dropping a [`Turns`] cancels the generation or the call under way.

mod state;

use std::sync::Arc;

use self::state::LoopState;
use super::{Catalog, Globs, Registry, Runner, Scope};
use crate::chat::{ApiError, Event, Request, Summary, ToolChoice, Wire};
use crate::engine::{Caller, Engine, TurnDriver};
use crate::recording::RecordedRound;

type ChoiceEvents = Vec<(usize, Event)>;

/// What a request asks for in its headers.
#[derive(Debug, Default)]
pub(crate) struct AttachHeaders {
    pub(crate) tools: Option<Globs>,
    pub(crate) runner: Option<Runner>,
}

pub(crate) struct Turns {
    /// The turn under way. `None` once the last turn of a tool loop has ended.
    run: Option<Box<TurnDriver>>,
    /// `None` if no attached tool is on offer.
    tool_loop: Option<Box<ToolLoop>>,
}

struct ToolLoop {
    engine: Arc<Engine>,
    registry: Arc<Registry>,
    caller: Caller,
    scope: Scope,
    state: LoopState,
    /// The error of a deadline that has passed. No call may run after it.
    missed_deadline: Option<ApiError>,
}

impl From<Box<TurnDriver>> for Turns {
    fn from(run: Box<TurnDriver>) -> Self {
        Self { run: Some(run), tool_loop: None }
    }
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
        let one = async |request, caller| Ok(Box::new(engine.begin(request, caller).await?).into());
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

        let state = LoopState::new(request, runner, registry.rules().max_rounds);
        let (engine, registry) = (engine.clone(), registry.clone());
        let mut tool_loop = Box::new(ToolLoop { engine, registry, caller, scope, state, missed_deadline: None });
        Ok(Self { run: Some(tool_loop.begin_round(&catalog).await?), tool_loop: Some(tool_loop) })
    }

    /// The one turn, if the server's own response is all that a client of `wire` needs.
    pub(crate) fn into_relayed(mut self, wire: Option<Wire>) -> Result<Box<TurnDriver>, Self> {
        self.run.take_if(|run| self.tool_loop.is_none() && run.can_relay(wire)).ok_or(self)
    }

    /// Ends the reply with `error`, and returns it as the client is to get it.
    pub(crate) fn fail(&mut self, mut error: ApiError) -> ApiError {
        if let Some(tool_loop) = &self.tool_loop {
            error = tool_loop.state.explain(error);
        }
        if let Some(run) = &mut self.run {
            run.fail(&error);
        }
        error
    }

    /// See [`TurnDriver::stop_asking`]. The reply still ends with `error` if it has a call for the tool loop to run.
    pub(crate) fn stop_asking(&mut self, error: &ApiError) -> bool {
        if let Some(tool_loop) = &mut self.tool_loop {
            tool_loop.missed_deadline = Some(error.clone());
        }
        self.run.as_mut().is_some_and(|run| run.stop_asking(error))
    }

    /// The next events for the client, or `None` at the end. An error must go through [`fail`](Self::fail). Once
    /// dropped, this future cannot be resumed.
    pub(crate) async fn next(&mut self) -> Result<Option<ChoiceEvents>, ApiError> {
        while let Some(run) = &mut self.run {
            let events = run.next().await?;
            let Some(tool_loop) = &mut self.tool_loop else { return Ok(events) };
            if let Some(events) = events {
                tool_loop.state.push(events);
            } else if let Some(error) = tool_loop.missed_deadline.take_if(|_| tool_loop.state.has_due_calls()) {
                return Err(error);
            } else if let Some(ended) = self.run.take() {
                // Boxed, or every plain turn's future would have this one's size.
                self.run = Box::pin(tool_loop.run_calls(ended)).await?;
            }
            let events = tool_loop.state.take_events();
            if !events.is_empty() {
                return Ok(Some(events));
            }
        }
        Ok(None)
    }

    /// See [`Turn::may_refuse`](crate::turn::Turn::may_refuse).
    pub(crate) fn may_refuse(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.may_refuse())
    }

    /// See [`TurnDriver::repeated_prefill`]. With attached tools, this is known only before the first events.
    pub(crate) fn repeated_prefill(&self) -> Option<&str> {
        self.run.as_ref()?.repeated_prefill()
    }

    pub(crate) fn summary(&self) -> Summary {
        let of_rounds = self.tool_loop.as_ref().map(|tool_loop| tool_loop.state.summary());
        of_rounds.or_else(|| self.run.as_ref().map(|run| run.summary())).unwrap_or_default()
    }
}

impl ToolLoop {
    async fn begin_round(&mut self, catalog: &Catalog) -> Result<Box<TurnDriver>, ApiError> {
        let request = self.state.next_request(catalog);
        let round = self.caller.original.is_some().then(|| RecordedRound::of(&request));
        let mut run = Box::new(self.engine.begin(request, self.caller.clone()).await?);
        run.traffic.round = round;
        Ok(run)
    }

    /// Runs the attached calls of a turn that has ended, and returns the next turn if one is due. The calls run one
    /// after the other, since a model that writes a file and then reads it means that order.
    async fn run_calls(&mut self, mut ended: Box<TurnDriver>) -> Result<Option<Box<TurnDriver>>, ApiError> {
        self.state.end_turn(ended.summary().usage, ended.record(), ended.context_left());
        while let Some(due) = self.state.next_call() {
            let tool = due.call.name.clone();
            let call = async {
                let answer = self.registry.call(&due.call, &self.scope).await;
                self.state.answer(due, answer)
            };
            ended.watch_call(&tool, call).await;
        }
        // The monitor gets the turn's record now, with its calls.
        drop(ended);
        if self.state.end_round()?.is_break() {
            return Ok(None);
        }
        // The calls may have changed the tools.
        let catalog = self.registry.catalog(&self.scope).await;
        self.begin_round(&catalog).await.map(Some)
    }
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
