//! Turns `instructions` and `input` into Chat Completions messages.

use serde_json::{Value, json};

use super::tool_list::{TOOL_SEARCH, ToolList};
use crate::chat::{History, ToolSpec};
use crate::json::{FieldError, Fields, is_string};
use crate::protocol::body::{self, Parsed};
use crate::protocol::history_builder::{ContentPart, HistoryBuilder, add_paragraph, take_parts};
use crate::protocol::tools;

/// The Vercel AI SDK refers to earlier items unless it is told not to, even after a reply with `store: false`.
const NO_REFERENCES: &str = "tooljig stores nothing, so it cannot look up an `item_reference`; send the item itself. \
    With the Vercel AI SDK, use `openai.chat(MODEL)`, or set `providerOptions: {openai: {store: false}}`";

/// Tools that the history defines go into `tool_list`.
pub(super) fn take(fields: &mut Fields, tool_list: &mut ToolList) -> Parsed<History> {
    let mut builder = HistoryBuilder::default();
    builder.system(take_parts(fields, "instructions", part)?);
    if fields.raw("input").is_some_and(is_string) {
        builder.user(take_parts(fields, "input", part)?);
    }
    body::each(fields, "input", |item| add_item(&mut builder, tool_list, item))?;
    let history = builder.finish();
    if history.raw().is_empty() { Err(FieldError::new("input", "there is no message to answer")) } else { Ok(history) }
}

fn add_item(builder: &mut HistoryBuilder, tool_list: &mut ToolList, mut item: Fields) -> Parsed {
    // These two kinds may leave out their type.
    let implied = if item.has("id") && !item.has("role") { "item_reference" } else { "message" };
    match item.take::<String>("type")?.as_deref().unwrap_or(implied) {
        "message" => add_message(builder, item)?,
        // Codex passes the words of its other agents this way.
        "agent_message" => builder.user(take_parts(&mut item, "content", part)?),
        "reasoning" => {
            let (content, summary) = (take_text(&mut item, "content")?, take_text(&mut item, "summary")?);
            builder.reasoning(if content.is_empty() { &summary } else { &content });
        }
        "function_call" => {
            let arguments: String = item.take("arguments")?.unwrap_or_default();
            add_call(builder, item, &arguments)?;
        }
        "custom_tool_call" => {
            let arguments = tools::text_arguments(&item.require::<String>("input")?);
            add_call(builder, item, &arguments)?;
        }
        "function_call_output" | "custom_tool_call_output" => {
            let output = take_parts(&mut item, "output", part)?;
            match item.take::<String>("call_id")? {
                Some(id) => builder.result(&id, output),
                None => builder.user_role(output),
            }
        }
        // A search that the vendor ran has no call id, and only the tools that it found matter.
        "tool_search_call" => {
            if let Some(id) = item.take::<String>("call_id")? {
                builder.call(&id, TOOL_SEARCH, item.raw("arguments").map_or("", |arguments| arguments.get()));
            }
        }
        "tool_search_output" => {
            let found = tool_list.add(&mut item)?;
            if let Some(id) = item.take::<String>("call_id")? {
                builder.result(&id, vec![ContentPart::Text(search_result(&found))]);
            }
        }
        "additional_tools" => drop(tool_list.add(&mut item)?),
        "item_reference" => return Err(FieldError::new("id", NO_REFERENCES)),
        // The traces of hosted tools and encrypted compactions are readable only to their vendor.
        _ => {}
    }
    Ok(())
}

fn search_result(found: &[String]) -> String {
    if found.is_empty() { "No tool was found.".to_owned() } else { format!("Now available: {}", found.join(", ")) }
}

fn add_message(builder: &mut HistoryBuilder, mut message: Fields) -> Parsed {
    match message.require::<String>("role")?.as_str() {
        "system" | "developer" => builder.system(take_parts(&mut message, "content", part)?),
        "user" => builder.user(take_parts(&mut message, "content", part)?),
        "assistant" => builder.assistant(&take_text(&mut message, "content")?),
        other => {
            let reason = format!("expected `user`, `assistant`, `system` or `developer`, not `{other}`");
            return Err(FieldError::new("role", reason));
        }
    }
    Ok(())
}

fn add_call(builder: &mut HistoryBuilder, mut call: Fields, arguments: &str) -> Parsed {
    let (namespace, name): (Option<String>, String) = (call.take("namespace")?, call.require("name")?);
    builder.call(&call.require::<String>("call_id")?, &ToolSpec::flat_name(namespace.as_deref(), &name), arguments);
    Ok(())
}

fn take_text(fields: &mut Fields, key: &str) -> Parsed<String> {
    let mut all = String::new();
    for part in take_parts(fields, key, part)? {
        match part {
            ContentPart::Text(text) => add_paragraph(&mut all, &text),
            ContentPart::Media(_) => return Err(FieldError::new(key, "only text is supported here")),
        }
    }
    Ok(all)
}

fn part(kind: &str, mut block: Fields) -> Parsed<Option<ContentPart>> {
    let part = match kind {
        "text" | "input_text" | "output_text" | "reasoning_text" | "summary_text" => {
            ContentPart::Text(block.require("text")?)
        }
        "refusal" => ContentPart::Text(block.require("refusal")?),
        "input_image" | "input_file" if block.has("file_id") || block.has("file_url") => {
            return Err(FieldError::new("type", "tooljig neither stores nor fetches files; send the data itself"));
        }
        "input_image" => ContentPart::image(&block.require::<String>("image_url")?),
        "input_file" => {
            ContentPart::file(block.take::<String>("filename")?.as_deref(), &block.require::<String>("file_data")?)
        }
        "input_audio" => ContentPart::Media(json!({"type": kind, kind: block.require::<Value>(kind)?})),
        "encrypted_content" => return Ok(None),
        other => return Err(FieldError::new("type", format!("content of type `{other}` is not supported"))),
    };
    Ok(Some(part))
}
