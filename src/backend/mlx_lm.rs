//! The server of mlx-lm, through Chat Completions.
//!
//! How 0.32 differs from other such servers:
//! - It reads neither `response_format` nor `tool_choice`.
//! - It drops a call that it cannot parse, and still gives the finish reason `tool_calls`.
//! - It stops at 512 tokens by default, which a thought or a file in a call soon exceeds.

use http::{HeaderMap, header};

use super::chat_completions::ChatCompletion;
use super::{BackendConfig, generic};
use crate::chat::ApiError;
use crate::generation::{CallEnforcement, OwnGrammar, Plan, ServerProfile};

/// The limit of a checked turn whose client sets none. The server has no value for "no limit".
const MAX_TOKENS: u64 = 32_768;

pub(super) const PROFILE: ServerProfile =
    ServerProfile { own_grammar: OwnGrammar::Never, enforcement: CallEnforcement::Nothing, ..generic::PROFILE };

/// mlx-lm never names itself. It is Python's own HTTP server, allows any method, and lists models with no owner.
pub(super) fn is_recognised(banner: &str, owner: &str, headers: &HeaderMap) -> bool {
    let allows_any_method = headers.get(header::ACCESS_CONTROL_ALLOW_METHODS).is_some_and(|methods| methods == "*");
    banner.starts_with("BaseHTTP/") && owner.is_empty() && allows_any_method
}

pub(super) fn start(plan: &Plan, config: BackendConfig) -> Result<ChatCompletion, ApiError> {
    let mut completion = ChatCompletion::new(plan, generic::QUIRKS, config.limits)?;
    let body = &mut completion.body;
    if !(plan.offer.is_empty() || body.has("max_tokens") || body.has("max_completion_tokens")) {
        body.set("max_tokens", &MAX_TOKENS);
    }
    Ok(completion)
}
