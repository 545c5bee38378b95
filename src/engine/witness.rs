//! Follows one turn for those who watch it: its progress, the lines of `-v`, and its tape.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::Response;
use serde::Deserialize;

use super::tape::Tape;
use crate::attach::{Outcome, Refusal};
use crate::chat::{ApiError, Extra};
use crate::format::CallDelta;
use crate::generation::{Output, Part};
use crate::monitor::{AttachedRun, Progress, log_steps};
use crate::recording::End;
use crate::repair::Edit;
use crate::turn::Turn;

/// With this setting, llama.cpp streams how far it has read the prompt, and how much of that was cached.
pub(super) const PROGRESS_SETTING: &str = "return_progress";
const PROGRESS_FIELD: &str = "prompt_progress";

pub(super) type CallResult = Result<(Outcome, Vec<Edit>), Refusal>;

#[derive(Deserialize)]
struct Reading {
    total: u64,
    cache: u64,
    processed: u64,
}

pub(super) struct Witness {
    pub(super) progress: Arc<Progress>,
    pub(super) tape: Option<Box<Tape>>,
    pub(super) attached: Vec<AttachedRun>,
    /// Whether the client has asked for the server's progress itself.
    pub(super) shares_progress: bool,
    /// The tool that `progress` has been given.
    tool: Option<String>,
    /// How many steps `-v` has told.
    told: usize,
}

impl Witness {
    pub(super) fn new(progress: Arc<Progress>, tape: Option<Box<Tape>>) -> Self {
        Self { progress, tape, attached: Vec::new(), shares_progress: false, tool: None, told: 0 }
    }

    pub(super) fn with_tape(&mut self, note: impl FnOnce(&mut Tape)) {
        if let Some(tape) = &mut self.tape {
            note(tape);
        }
    }

    pub(super) fn see_response<B>(&mut self, sent: &Result<Response<B>, ApiError>) {
        self.with_tape(|tape| match sent {
            Ok(response) => tape.answered(response),
            Err(error) => tape.end(End::Broken(error.into())),
        });
    }

    /// A response's whole body.
    pub(super) fn see_document(&mut self, body: &Result<Bytes, ApiError>) {
        self.with_tape(|tape| match body {
            Ok(bytes) => {
                tape.receive(bytes);
                tape.end(End::Whole);
            }
            Err(error) => tape.end(End::Broken(error.into())),
        });
    }

    pub(super) async fn watch_call(&mut self, tool: &str, result: impl Future<Output = CallResult>) -> CallResult {
        let (started, index) = (Instant::now(), self.attached.len());
        self.progress.run_tool(tool);
        // This stays if the future is dropped.
        self.attached.push(AttachedRun::new(tool, Some("The call was cancelled, and may still have acted."), started));
        let result = result.await;
        let error = match &result {
            Ok((outcome, _)) => outcome.is_error.then(|| outcome.to_text()),
            Err(refusal) => Some(refusal.to_string()),
        };
        self.attached[index] = AttachedRun::new(tool, error.as_deref(), started);
        result
    }

    /// Takes out the progress that only we have asked for.
    pub(super) fn see_outputs(&self, outputs: &mut [Output]) {
        for output in outputs.iter_mut() {
            match output {
                Output::Usage(usage) if usage.prompt_tokens > 0 => {
                    let cached = Some(usage.cached_tokens()).filter(|cached| *cached > 0);
                    self.progress.count_prompt(usage.prompt_tokens, cached, usage.prompt_tokens);
                }
                Output::Choice(_, Part::Extra(_, Extra::Reply(fields))) => {
                    if let Some(Reading { total, cache, processed }) = fields.peek(PROGRESS_FIELD) {
                        self.progress.count_prompt(total, Some(cache), processed);
                        fields.retain(|key, _| self.shares_progress || key != PROGRESS_FIELD);
                    }
                }
                _ => {}
            }
        }
        let is_token = |output: &&Output| {
            matches!(
                output,
                Output::Choice(_, Part::Text(_) | Part::Reasoning(_) | Part::Call(CallDelta::Arguments(_)))
            )
        };
        self.progress.add_tokens(outputs.iter().filter(is_token).count());
    }

    pub(super) fn see_call(&mut self, turn: &Turn) {
        if turn.open_call() != self.tool.as_deref() {
            self.tool = turn.open_call().map(str::to_owned);
            self.progress.set_tool(turn.open_call());
        }
    }

    /// A generation has ended, or the turn has.
    pub(super) fn see_steps(&mut self, id: &str, turn: &Turn) {
        self.with_tape(|tape| tape.end(End::Closed));
        self.see_call(turn);
        self.told = log_steps(id, turn.report(), self.told);
    }
}
