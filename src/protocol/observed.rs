//! Reads a server's reply in Anthropic Messages or in Responses, for `--observe`.

use std::collections::BTreeMap;

use crate::chat::{Call, Finish, ToolSpec};
use crate::generation::{Output, OutputPart};
use crate::json::Fields;
use crate::json::framing::SseDecoder;

/// One reader serves both protocols, since their items and events have no name in common.
pub(crate) fn read_reply(streamed: bool, body: &[u8]) -> Option<Vec<Output>> {
    let frames = if streamed { SseDecoder::new(body.len()).push(body).ok()? } else { vec![body.to_vec()] };
    // Each content block or output item, with the pieces that were streamed for it.
    let mut items: BTreeMap<usize, (Fields, String)> = BTreeMap::new();
    let mut finish = Finish::Stop;
    for frame in frames.iter().filter_map(|frame| Fields::parse(frame).ok()) {
        let delta: Fields = frame.peek("delta").unwrap_or_default();
        let reply = frame.peek::<Fields>("response");
        let reply = reply.as_ref().unwrap_or(&frame);
        let mut reasons =
            [reply.text("stop_reason"), delta.text("stop_reason"), reply.text("status")].into_iter().flatten();
        if reasons.any(|reason| matches!(reason.as_str(), "max_tokens" | "incomplete")) {
            finish = Finish::Length;
        }

        let index = frame.peek("index").unwrap_or(0);
        if let Some(whole) = reply.peek::<Vec<Fields>>("output").or_else(|| reply.peek("content")) {
            items = whole.into_iter().map(|item| (item, String::new())).enumerate().collect();
        } else if let Some(block) = frame.peek("content_block") {
            items.insert(index, (block, String::new()));
        } else if let Some((_, pieces)) = items.get_mut(&index) {
            pieces.extend(delta.text("partial_json").or_else(|| delta.text("text")));
        }
    }
    let parts = items.into_values().filter_map(|(item, pieces)| part(&item, pieces));
    Some(parts.chain([OutputPart::Finish(finish)]).map(|part| Output::Choice(0, part)).collect())
}

fn part(item: &Fields, pieces: String) -> Option<OutputPart> {
    let streamed_or = |key: &str| Some(pieces).filter(|pieces| !pieces.is_empty()).or_else(|| item.text(key));
    let arguments = match item.text("type")?.as_str() {
        "text" => return streamed_or("text").map(OutputPart::Text),
        "message" => {
            return Some(OutputPart::Text(
                item.peek::<Vec<Fields>>("content")?.iter().filter_map(|part| part.text("text")).collect(),
            ));
        }
        "tool_use" => streamed_or("input")?,
        "function_call" => item.text("arguments")?,
        "custom_tool_call" => serde_json::json!({ToolSpec::TEXT_KEY: item.text("input")?}).to_string(),
        _ => return None,
    };
    let name = ToolSpec::flat_name(item.text("namespace").as_deref(), &item.text("name")?);
    Some(OutputPart::whole_call(Call::new(name, arguments)))
}
