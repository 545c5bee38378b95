//! The routes by which a case can reach the model.

use std::time::Instant;

use http::HeaderMap;
use serde_json::{Value, json};

use super::case::Case;
use super::reply::BenchReply;
use super::score::violations;
use crate::chat::{ApiError, History};
use crate::upstream::{self, Address, HttpClient};

const CHAT: &str = "/v1/chat/completions";

pub(crate) struct BenchRoute {
    pub(crate) name: String,
    pub(crate) kind: RouteKind,
}

impl BenchRoute {
    pub(crate) fn is_proxy(&self) -> bool {
        matches!(self.kind, RouteKind::Proxy(_))
    }
}

pub(crate) enum RouteKind {
    Direct,
    /// Direct, and then once more with the validator's errors as the tools' results, as an agent would do.
    Feedback,
    /// Direct to Ollama's own API, with its repetition penalty off.
    NoPenalty,
    Proxy(Address),
}

pub(crate) struct ModelClient {
    pub(crate) http: HttpClient,
    pub(crate) server: Address,
    pub(crate) model: String,
    pub(crate) max_tokens: u32,
}

impl ModelClient {
    /// Loads the model, so that no case pays for that, and fails if `address` cannot answer with it at all.
    pub(crate) async fn warm_up(&self, address: &Address) -> Result<(), ApiError> {
        let body = json!({"model": self.model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1});
        let refusal = self.post(address, CHAT, &body).await?.error;
        let explain = |error| format!("{address} does not answer with the model `{}`: {error}", self.model);
        refusal.map_or(Ok(()), |error| Err(ApiError::bad_gateway(explain(error))))
    }

    pub(super) async fn ask(
        &self,
        route: &RouteKind,
        case: &Case,
        direct: Option<&BenchReply>,
    ) -> Result<BenchReply, ApiError> {
        match (route, direct) {
            (RouteKind::Feedback, Some(direct)) => self.feed_back(case, direct).await,
            _ => self.reply(route, &case.messages, &case.tools).await,
        }
    }

    /// An error means that nothing was measured. A server's refusal is a reply, and is scored.
    pub(super) async fn reply(
        &self,
        route: &RouteKind,
        messages: &[Value],
        tools: &[Value],
    ) -> Result<BenchReply, ApiError> {
        let address = if let RouteKind::Proxy(proxy) = route { proxy } else { &self.server };
        let reply = match route {
            RouteKind::NoPenalty => self.without_penalty(messages, tools).await?,
            _ => self.chat(address, messages, tools).await?,
        };
        if reply.error.is_some() {
            // A server that has gone would otherwise count as a model that is wrong, and resuming would keep that.
            self.warm_up(address).await?;
        }
        Ok(reply)
    }

    async fn chat(&self, address: &Address, messages: &[Value], tools: &[Value]) -> Result<BenchReply, ApiError> {
        let body = json!({
            "model": self.model, "messages": messages, "tools": tools,
            "temperature": 0, "max_tokens": self.max_tokens, "parallel_tool_calls": true,
        });
        self.post(address, CHAT, &body).await
    }

    async fn without_penalty(&self, messages: &[Value], tools: &[Value]) -> Result<BenchReply, ApiError> {
        let history = History::of_json(messages);
        let messages = history.in_wire(crate::backend::ollama::WIRE)?;
        let options = json!({"temperature": 0, "num_predict": self.max_tokens, "repeat_penalty": 1.0});
        let body =
            json!({"model": self.model, "messages": messages, "tools": tools, "options": options, "stream": false});
        self.post(&self.server, "/api/chat", &body).await
    }

    /// The valid calls of `direct` count as run, and those of the second reply follow them.
    async fn feed_back(&self, case: &Case, direct: &BenchReply) -> Result<BenchReply, ApiError> {
        let (mut kept, mut results) = (Vec::new(), Vec::new());
        for call in &direct.calls {
            let errors: Vec<String> = violations(&case.validators, call).into_iter().map(|(_, words)| words).collect();
            results.push(if errors.is_empty() {
                kept.push(call.clone());
                "Done.".to_owned()
            } else {
                format!("Error: {}. Correct the call and try again.", errors.join("; "))
            });
        }
        if kept.len() == direct.calls.len() {
            return Ok(direct.clone());
        }
        let messages =
            [case.messages.clone(), direct.with_results(results, |index| format!("retry{index:04}"))].concat();
        let mut second = self.reply(&RouteKind::Direct, &messages, &case.tools).await?;
        second.calls.splice(..0, kept);
        Ok(second.after(direct))
    }

    async fn post(&self, address: &Address, path: &str, body: &Value) -> Result<BenchReply, ApiError> {
        let started = Instant::now();
        let response = self.http.ask(address, path, &HeaderMap::new(), Some(body.to_string().into_bytes())).await?;
        let (head, body) = response.into_parts();
        let body = upstream::read_document(address, body).await?;
        Ok(BenchReply { seconds: started.elapsed().as_secs_f64(), ..BenchReply::read(head.status, &body) })
    }
}
