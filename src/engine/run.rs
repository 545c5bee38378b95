//! One turn under way. Dropping it closes the connection to the server, which stops the generation.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::witness::CallResult;
use super::{Caller, ChatPath, Engine, Witness, offload_if_large};
use crate::backend::{Generation, Progress, Reader};
use crate::chat::{ApiError, Event, Finish, Summary, Wire};
use crate::generation::{Failure, Output};
use crate::monitor::{Ending, Record};
use crate::recording::End;
use crate::turn::{Report, Turn};
use crate::upstream::{self, Body, Described, Server};

/// After a reply's last event, its body has so long to end. That keeps the connection for the next request.
const END_WAIT: Duration = Duration::from_millis(100);
/// After the finish reason, the usage and the last event have so long to come.
const USAGE_WAIT: Duration = Duration::from_secs(1);
/// Reading a byte of a model's text takes about as long as copying so many.
const TEXT_COST: usize = 32;

enum State {
    /// Between generations.
    Idle,
    /// With the time at which the reply was first seen to be finished.
    Reading(Body, Box<dyn Reader>, Option<Instant>),
    /// Nothing is to be generated, and the client gets this finish reason.
    Answered(&'static str),
    Done,
    /// The server's response is on its way to the client, unread.
    Relaying,
    Relayed,
    Observed,
    Failed(ApiError),
}

pub(crate) struct Run {
    engine: Arc<Engine>,
    server: Arc<Server>,
    model: Arc<Described>,
    turn: Turn,
    caller: Caller,
    witness: Witness,
    state: State,
    started: Instant,
    /// The time spent on this turn, and not on its client.
    busy: Duration,
    /// The part of `busy` spent waiting for the draft.
    drafting: Duration,
}

impl Run {
    pub(super) fn new(
        engine: Arc<Engine>,
        server: Arc<Server>,
        model: Arc<Described>,
        turn: Turn,
        caller: Caller,
        witness: Witness,
        started: Instant,
    ) -> Self {
        for (tool, error) in turn.withdrawn_tools() {
            tracing::warn!(id = %caller.id, ?tool, reason = ?error.to_string(), "a tool was left out");
        }
        Self {
            engine,
            server,
            model,
            turn,
            caller,
            witness,
            state: State::Idle,
            started,
            busy: started.elapsed(),
            drafting: Duration::ZERO,
        }
    }

    pub(super) fn answered_with(mut self, finish_reason: Option<&'static str>) -> Self {
        self.state = finish_reason.map_or(State::Idle, State::Answered);
        self
    }

    /// Whether the server's own response is all that a client of `wire` needs.
    pub(crate) fn can_relay(&self, wire: Option<Wire>) -> bool {
        self.turn.is_plain() && wire == Some(self.server.kind.wire())
    }

    /// The server's response to the draft, unread. `None` if it has refused the request in a way that the turn can
    /// mend. That must be reported, so the turn then goes on as any other.
    pub(crate) async fn relay(&mut self) -> Result<Option<Response<Body>>, ApiError> {
        let began = Instant::now();
        let opened = match self.generation() {
            Ok(Some(mut generation)) => match self.open(&mut *generation).await {
                Ok(response) => Ok(Some(response)),
                Err(failure) => self.conclude(Err(failure)).map(|_| None),
            },
            Ok(None) => Err(ApiError::bad_request("there is nothing to generate")),
            Err(error) => Err(error),
        };
        self.busy += began.elapsed();
        self.state = match &opened {
            Ok(Some(_)) => State::Relaying,
            Ok(None) => State::Idle,
            Err(error) => State::Failed(error.clone()),
        };
        opened
    }

    /// `--observe` sends the client's own `body` to `path`, in the place of a draft of ours.
    pub(crate) fn see_forwarded<B>(&mut self, path: &str, body: &[u8], sent: &Result<Response<B>, ApiError>) {
        self.witness.with_tape(|tape| tape.send(path, body, false));
        self.witness.see_response(sent);
        self.state = sent.as_ref().map_or_else(|error| State::Failed(error.clone()), |_| State::Relaying);
    }

    /// The turn is about to wait for a generation that it does not start itself.
    pub(crate) fn await_forwarded(&self) {
        self.witness.progress.begin(1);
    }

    /// A piece of a response that goes out unread. In a stream, each is about a token.
    pub(crate) fn see_relayed(&mut self, bytes: &Bytes) {
        self.witness.progress.add_tokens(1);
        self.witness.with_tape(|tape| tape.receive(bytes));
    }

    pub(crate) fn end_relay(&mut self) {
        self.witness.with_tape(|tape| tape.end(End::Whole));
        self.state = State::Relayed;
    }

    /// Ends the turn with an error that the client gets from elsewhere, such as a deadline's.
    pub(crate) fn fail(&mut self, error: &ApiError) {
        self.witness.with_tape(|tape| tape.end(End::Broken(error.into())));
        self.state = State::Failed(error.clone());
    }

    /// After a deadline, ends the turn with the valid reply that an advisory check doubted, if it has one.
    pub(crate) fn stop_asking(&mut self, error: &ApiError) -> bool {
        self.turn.only_asks_again() && self.conclude(Err(Failure::Other(error.clone()))).is_ok()
    }

    /// Checks a reply that the client already has.
    pub(crate) fn observe(&mut self, outputs: Vec<Output>) {
        // A failure is in the report, and there is no client to tell.
        let _ = self.turn.observe(outputs);
        self.state = State::Observed;
    }

    /// The next events for the client, or `None` at the end. Once dropped, this future cannot be resumed.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<(usize, Event)>>, ApiError> {
        loop {
            let events = self.turn.take_events();
            if !events.is_empty() {
                self.witness.with_tape(|tape| tape.deliver(&events));
                return Ok(Some(events));
            }
            let began = Instant::now();
            let step = match std::mem::replace(&mut self.state, State::Idle) {
                State::Idle => self.generate().await,
                State::Reading(body, reader, finished) => self.read(body, reader, finished).await,
                State::Answered(reason) => {
                    self.state = State::Done;
                    return Ok(Some(vec![(0, Event::Finish(Finish::Other(reason.to_owned())))]));
                }
                end => {
                    self.state = end;
                    return if let State::Failed(error) = &self.state { Err(error.clone()) } else { Ok(None) };
                }
            };
            self.busy += began.elapsed();
            self.state = step.unwrap_or_else(State::Failed);
        }
    }

    /// Waits for the `result` of one of this turn's calls, and shows it as running meanwhile.
    pub(crate) async fn watch_call(&mut self, tool: &str, result: impl Future<Output = CallResult>) -> CallResult {
        self.witness.watch_call(tool, result).await
    }

    pub(crate) fn may_refuse(&self) -> bool {
        self.turn.may_refuse()
    }

    /// The client's start of the reply, if this server's whole replies begin with it again.
    pub(crate) fn repeated_prefill(&self) -> Option<&str> {
        self.turn.prefill().filter(|_| self.model.repeats_prefill())
    }

    pub(crate) fn report(&self) -> &Report {
        self.turn.report()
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
        if self.turn.report().attempts == 1 {
            self.drafting += since.elapsed();
        }
    }

    fn generation(&mut self) -> Result<Option<Box<dyn Generation>>, ApiError> {
        offload_if_large(self.turn.work_bytes(), || {
            self.turn.next_plan().map(|plan| self.model.start(&plan, self.engine.tuning))
        })
        .transpose()
    }

    async fn generate(&mut self) -> Result<State, ApiError> {
        let Some(mut generation) = self.generation()? else { return Ok(State::Done) };
        upstream::headers::forbid_replay(&mut self.caller.headers);
        match self.open(&mut *generation).await {
            Ok(response) => {
                let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
                let reader = generation.reader(content_type.unwrap_or_default());
                Ok(State::Reading(response.into_body(), reader, None))
            }
            Err(failure) => self.conclude(Err(failure)),
        }
    }

    /// Sends the generation's requests until the server takes one.
    async fn open(&mut self, generation: &mut dyn Generation) -> Result<Response<Body>, Failure> {
        let server = self.server.clone();
        let address = &server.address;
        self.witness.progress.begin(self.turn.report().attempts);
        loop {
            let post = generation.request();
            self.witness.with_tape(|tape| tape.send(post.path, &post.body, generation.is_preparing()));
            let asked = Instant::now();
            let sent = self.post(post.path, post.body).await;
            self.note_wait(asked);
            self.witness.see_response(&sent);
            let response = sent.inspect_err(|error| self.engine.detector.lose(error)).map_err(Failure::Other)?;
            let (status, is_preparing) = (response.status(), generation.is_preparing());
            if status.is_success() && !is_preparing {
                generation.accepted();
                if response
                    .headers()
                    .get(header::CONTENT_TYPE)
                    .is_none_or(|it| !it.as_bytes().starts_with(b"text/html"))
                {
                    self.engine.detector.tracker.note_generating();
                }
                return Ok(response);
            }
            if !is_preparing {
                self.engine.detector.expire();
            }
            if status.is_redirection() && !is_preparing {
                return Err(Failure::Other(upstream::redirected(address, response.headers())));
            }
            let advice = upstream::headers::on_retrying(response.headers());
            let body = upstream::read_document(address, response.into_body()).await;
            self.witness.see_document(&body);
            let body = body.map_err(Failure::Other)?;
            if is_preparing {
                offload_if_large(Some(body.len()), || generation.prepare(&body));
            } else {
                let refused = generation.refused(status, &body);
                refused.map_err(|failure| match server.with_choices(self.turn.model_name(), failure) {
                    Failure::Other(error) => {
                        self.engine.detector.tracker.note_refusal(&error);
                        Failure::Other(ApiError { headers: advice, ..error })
                    }
                    failure => failure,
                })?;
            }
        }
    }

    /// Sends `body` to `path`, or for Chat Completions to the caller's own route there.
    async fn post(&mut self, path: &str, body: Vec<u8>) -> Result<Response<Body>, ApiError> {
        let (client, address, headers) = (&self.engine.client, &self.server.address, &self.caller.headers);
        let mut path = path;
        match self.caller.chat_path.as_ref().filter(|_| path == "/v1/chat/completions") {
            Some(ChatPath::Asked(own)) => path = own,
            Some(ChatPath::Guessed(guess)) => {
                // Boxed, or every turn's future would hold two requests.
                let response = Box::pin(client.ask(address, guess, headers, Some(body.clone()))).await?;
                if !matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
                    return Ok(response);
                }
            }
            None => {}
        }
        client.ask(address, path, headers, Some(body)).await
    }

    async fn read(
        &mut self,
        mut body: Body,
        mut reader: Box<dyn Reader>,
        mut finished: Option<Instant>,
    ) -> Result<State, ApiError> {
        let mut outputs = Vec::new();
        let asked = Instant::now();
        // Some servers never end the body, or break it off, once the reply is whole.
        let frame = match reader.progress() {
            Progress::Ended => {
                let _ = timeout(END_WAIT, body.frame()).await;
                None
            }
            Progress::Finished if !self.turn.wants_several_choices() => {
                let rest = USAGE_WAIT.saturating_sub(finished.get_or_insert(asked).elapsed());
                timeout(rest, body.frame()).await.ok().flatten().filter(Result::is_ok)
            }
            Progress::Finished | Progress::Open => body.frame().await,
        };
        self.note_wait(asked);
        let flow = match frame {
            Some(Ok(frame)) => {
                let bytes = frame.data_ref().map_or(&[][..], |bytes| bytes);
                self.witness.with_tape(|tape| tape.receive(bytes));
                match offload_if_large(Some(bytes.len()), || reader.push(bytes, &mut outputs)) {
                    Ok(()) => ControlFlow::Continue(()),
                    failed => ControlFlow::Break(failed),
                }
            }
            Some(Err(error)) => {
                self.engine.detector.expire();
                let error = upstream::broken_off(&self.server.address, &*error);
                self.witness.with_tape(|tape| tape.end(End::Broken((&error).into())));
                ControlFlow::Break(Err(Failure::Other(error)))
            }
            None => {
                self.witness.with_tape(|tape| tape.end(End::Whole));
                ControlFlow::Break(offload_if_large(Some(reader.held_bytes()), || reader.end(&mut outputs)))
            }
        };
        finished.take_if(|_| !outputs.is_empty());
        self.witness.see_outputs(&mut outputs);
        let work =
            self.turn.push_bytes().map(|held| held + TEXT_COST * outputs.iter().map(Output::text_bytes).sum::<usize>());
        let push_all = || {
            let mut flows = outputs.into_iter().map(|output| self.turn.push(output));
            flows.find(|flow| !matches!(flow, Ok(ControlFlow::Continue(())))).transpose()
        };
        if offload_if_large(work, push_all)?.is_some() {
            return self.conclude(Ok(()));
        }
        self.witness.see_call(&self.turn);
        match flow {
            ControlFlow::Continue(()) => Ok(State::Reading(body, reader, finished)),
            ControlFlow::Break(result) => self.conclude(result),
        }
    }

    fn conclude(&mut self, result: Result<(), Failure>) -> Result<State, ApiError> {
        let concluded = offload_if_large(self.turn.work_bytes(), || self.turn.conclude(result));
        self.witness.see_steps(&self.caller.id, &self.turn);
        concluded.map(|()| State::Idle)
    }
}

/// A turn is recorded however it ends.
impl Drop for Run {
    fn drop(&mut self) {
        self.witness.see_steps(&self.caller.id, &self.turn);
        let ending = match &self.state {
            State::Idle | State::Reading(..) | State::Answered(_) | State::Relaying => Ending::Cancelled,
            State::Done => Ending::Finished,
            State::Relayed => Ending::Relayed,
            State::Observed => Ending::Observed,
            State::Failed(error) => Ending::Failed(error),
        };
        let is_timed = !matches!(ending, Ending::Cancelled | Ending::Observed);
        let (culprit, tape) = (self.turn.culprit(), self.witness.tape.take());
        let record = Record {
            id: &self.caller.id,
            protocol: self.caller.protocol,
            model: self.turn.model_name(),
            ending,
            report: self.turn.report(),
            culprit: culprit.as_ref(),
            tokens: self.turn.report().spent.total(),
            prompt: self.witness.progress.prompt(),
            attached: &self.witness.attached,
            elapsed: self.started.elapsed(),
            added: is_timed.then(|| self.busy.saturating_sub(self.drafting)),
        };
        self.engine.monitor.record(&record, || tape?.into_recording(&record, self.server.kind, &self.model.answers));
    }
}
