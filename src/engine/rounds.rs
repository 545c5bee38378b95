//! A request's reply, over as many turns as its calls to attached tools need. With none on offer it is one turn.
//!
//! A call runs only once its turn has ended, so no retry within the turn can repeat it. [`Exchange`] makes the
//! decisions, and this file does the I/O. Dropping a [`Rounds`] cancels the generation or the call under way.

mod exchange;
mod ledger;
mod offer;

use std::sync::Arc;

use http::Response;
use hyper::body::Incoming;

use self::exchange::{Exchange, Next};
pub(crate) use self::offer::Wishes;
use super::{Caller, Engine, Run};
use crate::chat::{ApiError, Event, Request, Summary, Wire};
use crate::registry::{Registry, Scope};

type Events = Vec<(usize, Event)>;

pub(crate) enum Rounds {
    One(Box<Run>),
    Attached(Box<Loop>),
}

pub(crate) struct Loop {
    engine: Arc<Engine>,
    registry: Arc<Registry>,
    caller: Caller,
    scope: Scope,
    exchange: Exchange,
    step: Step,
}

enum Step {
    Generating(Box<Run>),
    /// The turn has ended, and its attached calls are due.
    Calling,
    Done,
}

impl Rounds {
    /// Sets the first turn up. Nothing is generated yet.
    pub(crate) async fn begin(
        engine: &Arc<Engine>,
        registry: &Arc<Registry>,
        request: Request,
        caller: Caller,
        wishes: Wishes,
    ) -> Result<Self, ApiError> {
        let one = async |request, caller| Ok(Self::One(Box::new(engine.begin(request, caller).await?)));
        if registry.is_empty() {
            return one(request, caller).await;
        }
        let runner = offer::runner(&request, wishes.runner, registry.rules().runner);
        if let Some(reason) = offer::obstacle(&request, runner) {
            tracing::info!(id = %caller.id, reason, "attached tools are not offered");
            return one(request, caller).await;
        }
        let scope = Scope { model: request.model.clone(), wanted: wishes.tools };
        let catalog = registry.catalog(&scope).await;
        if catalog.entries().next().is_none() && catalog.unavailable.is_empty() {
            return one(request, caller).await;
        }

        let mut exchange = Exchange::new(request, runner, registry.rules().max_rounds);
        let step = Step::Generating(Box::new(engine.begin(exchange.next_request(&catalog), caller.clone()).await?));
        let (engine, registry) = (engine.clone(), registry.clone());
        Ok(Self::Attached(Box::new(Loop { engine, registry, caller, scope, exchange, step })))
    }

    /// Whether the server's own response is all that a client of `wire` needs.
    pub(crate) fn can_relay(&self, wire: Option<Wire>) -> bool {
        matches!(self, Self::One(run) if run.can_relay(wire))
    }

    /// The server's response, unread. Only for when [`can_relay`](Self::can_relay) holds.
    pub(crate) async fn relay(self) -> Result<Response<Incoming>, ApiError> {
        match self {
            Self::One(run) => run.relay().await,
            Self::Attached(_) => Err(ApiError::bad_request("a reply with attached tools cannot be relayed")),
        }
    }

    /// The next events for the client, or `None` at the end. Once dropped, this future cannot be resumed.
    pub(crate) async fn next(&mut self) -> Result<Option<Events>, ApiError> {
        match self {
            Self::One(run) => run.next().await,
            Self::Attached(rounds) => rounds.next().await.map_err(|error| rounds.exchange.ledger.explain(error)),
        }
    }

    /// See [`Turn::may_refuse`](crate::turn::Turn::may_refuse).
    pub(crate) fn may_refuse(&self) -> bool {
        match self {
            Self::One(run) => run.may_refuse(),
            Self::Attached(rounds) => matches!(&rounds.step, Step::Generating(run) if run.may_refuse()),
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::One(run) => run.summary(),
            Self::Attached(rounds) => rounds.exchange.ledger.summary(),
        }
    }
}

impl Loop {
    async fn next(&mut self) -> Result<Option<Events>, ApiError> {
        loop {
            let events = self.exchange.take_events();
            if !events.is_empty() {
                return Ok(Some(events));
            }
            match &mut self.step {
                Step::Generating(run) => {
                    if let Some(events) = run.next().await? {
                        self.exchange.hear(events);
                    } else {
                        self.exchange.ledger.add_turn(run.summary().usage, run.report());
                        self.step = Step::Calling;
                    }
                }
                // Boxed, or every plain turn's future would have this one's size.
                Step::Calling => self.step = Box::pin(self.run_calls()).await?,
                Step::Done => return Ok(None),
            }
        }
    }

    /// One after the other, since a model that writes a file and then reads it means that order.
    async fn run_calls(&mut self) -> Result<Step, ApiError> {
        while let Some(call) = self.exchange.next_call() {
            self.exchange.answer(self.registry.call(&call, &self.scope).await);
        }
        match self.exchange.end_round()? {
            Next::Finish => Ok(Step::Done),
            Next::Generate => {
                // The calls may have changed the tools.
                let request = self.exchange.next_request(&self.registry.catalog(&self.scope).await);
                Ok(Step::Generating(Box::new(self.engine.begin(request, self.caller.clone()).await?)))
            }
        }
    }
}
