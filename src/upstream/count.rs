//! Estimates how many tokens a prompt takes, for a server that cannot count them.

use super::tokenizer::Tokenizer;
use crate::backend::ToolDefinition;
use crate::chat::ApiError;
use crate::generation::Plan;
use crate::json::to_raw;

/// English prose has about four, and JSON and code have fewer.
const BYTES_PER_TOKEN: usize = 4;
/// The marks that templates put around a message.
const TOKENS_PER_MESSAGE: usize = 4;
const TOKENS_PER_IMAGE: usize = 1024;

/// Without the chat template even the model's own tokenizer gives only an estimate.
pub(crate) fn estimate_tokens(plan: &Plan, tokenizer: Option<&Tokenizer>) -> Result<u64, ApiError> {
    let messages = plan.shown.history.all_messages()?;
    let tools: Vec<_> = ToolDefinition::all_of(plan).iter().map(to_raw).collect();
    let calls =
        messages.iter().flat_map(|message| &message.calls).flat_map(|past| [&past.call.name, &past.call.arguments]);
    let prose = messages.iter().flat_map(|message| message.reasoning.iter().chain([&message.text]));
    let texts = calls.chain(prose).map(String::as_str).chain(tools.iter().map(|tool| tool.get()));
    let count = |text: &str| match tokenizer {
        Some(tokenizer) => tokenizer.count(text).map_err(|error| ApiError::bad_request(error.to_string())),
        None => Ok(text.len().div_ceil(BYTES_PER_TOKEN)),
    };
    let marks: usize =
        messages.iter().map(|message| TOKENS_PER_MESSAGE + message.attachments.len() * TOKENS_PER_IMAGE).sum();
    Ok((texts.map(count).sum::<Result<usize, _>>()? + marks) as u64)
}
