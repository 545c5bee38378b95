//! How many tokens a request's prompt takes: by the server's own count where it has one, and otherwise by estimate.

use http::HeaderMap;
use serde_json::Value;

use super::{Caller, Engine, Server};
use crate::backend::{self, Job, Kind, Model};
use crate::chat::{ApiError, Message, Request};
use crate::json::Fields;
use crate::tokenizer::Tokenizer;

/// English prose has about four, and JSON and code have fewer.
const BYTES_PER_TOKEN: usize = 4;
/// The marks that templates put around a message.
const TOKENS_PER_MESSAGE: usize = 4;
const TOKENS_PER_IMAGE: usize = 1024;

impl Engine {
    pub(crate) async fn count_tokens(
        &self,
        request: Request,
        caller: &Caller,
        tokenizer: Option<&Tokenizer>,
    ) -> Result<u64, ApiError> {
        let (server, model, turn) = self.set_up(request, caller).await?;
        let job = turn.draft();
        match self.count_on_server(&server, &model, &job, &caller.headers).await? {
            Some(count) => Ok(count),
            None => super::offload(|| estimate(&job, tokenizer)),
        }
    }

    async fn count_on_server(
        &self,
        server: &Server,
        model: &Model,
        job: &Job,
        headers: &HeaderMap,
    ) -> Result<Option<u64>, ApiError> {
        if server.kind == Kind::Ollama {
            return Ok(None);
        }
        let chat = backend::start(job, model, self.settings.tuning)?.request().body;
        // Otherwise llama.cpp also builds its tool grammar. The prompt is the same.
        let mut question = Fields::parse(&chat).unwrap_or_default().with("tool_choice", "none");
        if server.kind == Kind::LlamaCpp {
            let rendered = self.post(server, "/apply-template", headers, &question).await?;
            let Some(prompt) = rendered["prompt"].as_str() else { return Ok(None) };
            question.retain(|key, _| key == "model");
            question = question.with("content", prompt).with("add_special", &true);
        }
        // vLLM's takes the chat request itself.
        let counted = self.post(server, "/tokenize", headers, &question).await?;
        Ok(counted["tokens"].as_array().map(|tokens| tokens.len() as u64).filter(|count| *count > 0))
    }

    async fn post(&self, server: &Server, path: &str, headers: &HeaderMap, body: &Fields) -> Result<Value, ApiError> {
        let body = serde_json::to_value(body).map_err(|error| ApiError::bad_request(error.to_string()))?;
        Ok(self.client.ask_json(&server.address, path, headers, Some(&body)).await?.into_body())
    }
}

/// Without the chat template even the model's own tokenizer gives only an estimate.
fn estimate(job: &Job, tokenizer: Option<&Tokenizer>) -> Result<u64, ApiError> {
    let messages = Message::read_all(&job.request.messages, job.request.wire)?;
    let calls =
        messages.iter().flat_map(|message| &message.calls).flat_map(|past| [&past.call.name, &past.call.arguments]);
    let words = messages.iter().flat_map(|message| message.reasoning.iter().chain([&message.text]));
    let texts = calls.chain(words).map(String::as_str).chain(job.tools.iter().map(|tool| tool.get()));
    let count = |text: &str| match tokenizer {
        Some(tokenizer) => tokenizer.count(text).map_err(|error| ApiError::bad_request(error.to_string())),
        None => Ok(text.len().div_ceil(BYTES_PER_TOKEN)),
    };
    let marks: usize =
        messages.iter().map(|message| TOKENS_PER_MESSAGE + message.attachments.len() * TOKENS_PER_IMAGE).sum();
    Ok((texts.map(count).sum::<Result<usize, _>>()? + marks) as u64)
}
