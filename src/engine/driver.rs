//! One turn under way: each generation is opened, read and concluded. Dropping it closes the connection to the server,
//! which stops the generation.

mod relay;
mod send;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::{Caller, Engine, offload_if_large};
use crate::backend::{ReadProgress, ResponseReader, ServerGeneration};
use crate::chat::{ApiError, Event, Finish, Request, Summary};
use crate::generation::{GenerationError, Output};
use crate::monitor::{PROGRESS_SETTING, TurnProgress, log_steps};
use crate::record::{AttachedCall, CallOutcome, Record, StepKind, TurnEnding};
use crate::recording::{RecordedServer, ResponseEnd, Traffic};
use crate::turn::Turn;
use crate::upstream::{self, DescribedModel, HttpBody, ModelServer};

/// After a reply's last event, its body has so long to end. That keeps the connection for the next request.
const END_WAIT: Duration = Duration::from_millis(100);
/// After the finish reason, the usage and the last event have so long to come.
const USAGE_WAIT: Duration = Duration::from_secs(1);
/// Reading a byte of a model's text takes about as long as copying so many.
const TEXT_COST: usize = 32;

enum DriverState {
    /// Between generations.
    Idle,
    /// A response is being read. The last field is the time at which the reply was first seen to be finished.
    Reading(HttpBody, Box<dyn ResponseReader>, Option<Instant>),
    /// Nothing is to be generated, and the client gets this finish reason.
    Answered(&'static str),
    /// The server's response is on its way to the client, unread.
    Relaying,
    Ended(TurnEnding),
}

impl DriverState {
    fn failed(error: ApiError) -> Self {
        Self::Ended(TurnEnding::Failed(error))
    }
}

pub(crate) struct TurnDriver {
    engine: Arc<Engine>,
    server: Arc<ModelServer>,
    model: Arc<DescribedModel>,
    turn: Turn,
    caller: Caller,
    state: DriverState,
    progress: TurnProgress,
    pub(crate) traffic: Traffic,
    /// How many steps `-v` has logged.
    logged_steps: usize,
    started: Instant,
    /// The time spent on this turn, and not on its client.
    busy: Duration,
    /// The part of `busy` spent waiting for the draft.
    drafting: Duration,
}

impl Engine {
    /// Sets a turn up. Nothing is generated yet.
    pub(crate) async fn begin(self: &Arc<Self>, request: Request, caller: Caller) -> Result<TurnDriver, ApiError> {
        let started = Instant::now();
        let load_command = request.load_command().map(|reason| (reason, request.wire));
        let keep = |body| Traffic::new(&caller.id, body, self.monitor.recorded_settings());
        let traffic = caller.original.clone().map(keep).unwrap_or_default();
        let mut progress = self.monitor.begin(&caller.id, &request.model, started);
        progress.is_shared_with_client = request.settings.has(PROGRESS_SETTING);
        let (server, model, turn) = self.set_up(request, &caller).await?;
        let size = turn.prompt_size();
        progress.estimate_prompt(size.tokens, size.tool_tokens);
        for (tool, error) in turn.withdrawn_tools() {
            tracing::warn!(id = %caller.id, ?tool, reason = ?error.to_string(), "a tool was left out");
        }
        let state = match load_command {
            // A server of another protocol would refuse the command, and has its model loaded anyway.
            Some((reason, wire)) if wire != server.kind.wire() => DriverState::Answered(reason),
            _ => DriverState::Idle,
        };
        let (engine, busy, drafting, logged_steps) = (self.clone(), started.elapsed(), Duration::ZERO, 0);
        Ok(TurnDriver {
            engine,
            server,
            model,
            turn,
            caller,
            state,
            progress,
            traffic,
            logged_steps,
            started,
            busy,
            drafting,
        })
    }
}

impl TurnDriver {
    /// Ends the turn with an error that the client gets from elsewhere, such as a deadline's.
    pub(crate) fn fail(&mut self, error: &ApiError) {
        self.traffic.break_off(error);
        self.state = DriverState::failed(error.clone());
    }

    /// After a deadline, ends the turn with the valid reply that a check doubted, if it has one.
    pub(crate) fn stop_asking(&mut self, error: &ApiError) -> bool {
        self.turn.only_asks_again() && self.conclude(Err(GenerationError::Other(error.clone()))).is_ok()
    }

    /// The next events for the client, or `None` at the end. Once dropped, this future cannot be resumed.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<(usize, Event)>>, ApiError> {
        loop {
            let events = self.turn.take_events();
            if !events.is_empty() {
                self.traffic.deliver(&events);
                return Ok(Some(events));
            }
            let began = Instant::now();
            let step = match std::mem::replace(&mut self.state, DriverState::Idle) {
                DriverState::Idle => self.generate().await,
                DriverState::Reading(body, reader, finished) => self.read(body, reader, finished).await,
                DriverState::Answered(reason) => {
                    self.state = DriverState::Ended(TurnEnding::Finished);
                    return Ok(Some(vec![(0, Event::Finish(Finish::Other(reason.to_owned())))]));
                }
                DriverState::Ended(TurnEnding::Failed(error)) => {
                    self.state = DriverState::failed(error.clone());
                    return Err(error);
                }
                end => {
                    self.state = end;
                    return Ok(None);
                }
            };
            self.busy += began.elapsed();
            self.state = step.unwrap_or_else(DriverState::failed);
        }
    }

    /// Waits for one of this turn's attached calls, and shows it as running meanwhile.
    pub(crate) async fn watch_call(&mut self, tool: &str, call: impl Future<Output = AttachedCall>) {
        self.progress.run_tool(tool);
        let calls = &mut self.turn.record.attached_calls;
        let (started, index) = (Instant::now(), calls.len());
        // This entry stays if the future is dropped.
        calls.push(AttachedCall::new(
            tool,
            CallOutcome::Error,
            Some("The call was cancelled, and may still have acted."),
        ));
        let call = call.await;
        calls[index] = AttachedCall { elapsed: started.elapsed(), ..call };
    }

    pub(crate) fn may_refuse(&self) -> bool {
        self.turn.may_refuse()
    }

    /// The client's start of the reply, if this server's whole replies begin with it again.
    pub(crate) fn repeated_prefill(&self) -> Option<&str> {
        self.turn.prefill().filter(|_| self.model.repeats_prefill())
    }

    pub(crate) fn record(&self) -> &Record {
        &self.turn.record
    }

    /// The tokens of the context that the turn's prompt and reply have left, if the server says how large it is.
    pub(crate) fn context_left(&self) -> Option<u64> {
        let usage = self.turn.summary().usage;
        let prompt = if usage.prompt_tokens > 0 { usage.prompt_tokens } else { self.turn.prompt_size().tokens };
        Some(self.turn.context()?.saturating_sub(prompt.saturating_add(usage.completion_tokens)))
    }

    pub(crate) fn summary(&self) -> Summary {
        self.turn.summary()
    }

    fn note_wait(&mut self, since: Instant) {
        if self.turn.record.generations == 1 {
            self.drafting += since.elapsed();
        }
    }

    fn generation(&mut self) -> Result<Option<Box<dyn ServerGeneration>>, ApiError> {
        offload_if_large(self.turn.work_bytes(), || {
            let plan = self.turn.next_plan()?;
            self.progress.begin_generation(StepKind::of(&plan));
            Some(self.model.start(&plan, self.engine.backend_config))
        })
        .transpose()
    }

    async fn generate(&mut self) -> Result<DriverState, ApiError> {
        let Some(mut generation) = self.generation()? else { return Ok(DriverState::Ended(TurnEnding::Finished)) };
        upstream::headers::forbid_replay(&mut self.caller.headers);
        match self.open(&mut *generation).await {
            Ok(response) => {
                let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
                let reader = generation.reader(content_type.unwrap_or_default());
                Ok(DriverState::Reading(response.into_body(), reader, None))
            }
            Err(failure) => self.conclude(Err(failure)),
        }
    }

    async fn read(
        &mut self,
        mut body: HttpBody,
        mut reader: Box<dyn ResponseReader>,
        mut finished: Option<Instant>,
    ) -> Result<DriverState, ApiError> {
        let mut outputs = Vec::new();
        let asked = Instant::now();
        // Some servers never end the body, or break it off, once the reply is whole.
        let frame = match reader.progress() {
            ReadProgress::Ended => {
                let _ = timeout(END_WAIT, body.frame()).await;
                None
            }
            ReadProgress::Finished if !self.turn.wants_several_choices() => {
                let rest = USAGE_WAIT.saturating_sub(finished.get_or_insert(asked).elapsed());
                timeout(rest, body.frame()).await.ok().flatten().filter(Result::is_ok)
            }
            ReadProgress::Finished | ReadProgress::Open => body.frame().await,
        };
        self.note_wait(asked);
        let flow = match frame {
            Some(Ok(frame)) => {
                let bytes = frame.data_ref().map_or(&[][..], |bytes| bytes);
                self.traffic.receive(bytes);
                match offload_if_large(Some(bytes.len()), || reader.push(bytes, &mut outputs)) {
                    Ok(()) => ControlFlow::Continue(()),
                    failed => ControlFlow::Break(failed),
                }
            }
            Some(Err(error)) => {
                self.engine.detector.expire();
                let error = upstream::broken_off(&self.server.address, &*error);
                self.traffic.break_off(&error);
                ControlFlow::Break(Err(GenerationError::Other(error)))
            }
            None => {
                self.traffic.end(ResponseEnd::Whole);
                ControlFlow::Break(offload_if_large(Some(reader.held_bytes()), || reader.end(&mut outputs)))
            }
        };
        finished.take_if(|_| !outputs.is_empty());
        self.progress.follow(&mut outputs);
        let work =
            self.turn.push_bytes().map(|held| held + TEXT_COST * outputs.iter().map(Output::text_bytes).sum::<usize>());
        let push_all = || {
            let mut flows = outputs.into_iter().map(|output| self.turn.push(output));
            flows.find(|flow| !matches!(flow, Ok(ControlFlow::Continue(())))).transpose()
        };
        if offload_if_large(work, push_all)?.is_some() {
            return self.conclude(Ok(()));
        }
        self.progress.set_tool(self.turn.open_call());
        match flow {
            ControlFlow::Continue(()) => Ok(DriverState::Reading(body, reader, finished)),
            ControlFlow::Break(result) => self.conclude(result),
        }
    }

    fn conclude(&mut self, result: Result<(), GenerationError>) -> Result<DriverState, ApiError> {
        let concluded = offload_if_large(self.turn.work_bytes(), || self.turn.conclude(result));
        self.note_end_of_generation();
        concluded.map(|()| DriverState::Idle)
    }

    fn note_end_of_generation(&mut self) {
        self.traffic.end(ResponseEnd::Closed);
        self.progress.set_tool(self.turn.open_call());
        self.logged_steps = log_steps(&self.caller.id, &self.turn.record, self.logged_steps);
    }
}

/// The monitor gets a turn's record however the turn ends.
impl Drop for TurnDriver {
    fn drop(&mut self) {
        self.note_end_of_generation();
        let mut record = self.turn.take_record();
        if let DriverState::Ended(ending) = &mut self.state {
            record.ending = std::mem::take(ending);
        }
        let is_timed = !matches!(record.ending, TurnEnding::Cancelled | TurnEnding::Observed);
        record.id = std::mem::take(&mut self.caller.id);
        record.protocol = self.caller.protocol;
        record.prompt = self.progress.prompt();
        record.elapsed = self.started.elapsed();
        record.added = is_timed.then(|| self.busy.saturating_sub(self.drafting));
        self.engine.monitor.add(record, |record| {
            let server = RecordedServer { kind: self.server.kind, answers: self.model.answers.clone() };
            std::mem::take(&mut self.traffic).into_recording(record, server)
        });
    }
}
