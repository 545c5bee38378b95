//! Turns `system` and `messages` into Chat Completions messages.

use std::collections::HashSet;

use crate::chat::History;
use crate::json::{FieldError, Fields};
use crate::protocol::body::{self, Parsed};
use crate::protocol::history_builder::{ContentPart, HistoryBuilder, each_block, take_parts};
use crate::protocol::tools::DeclaredTools;

/// Claude Code starts its system prompt with this line. It differs between requests, which would defeat the cache.
const BILLING_LINE: &str = "x-anthropic-billing-header:";

/// A conversation can add tools to those `declared`, and remove some.
pub(super) fn take(fields: &mut Fields, declared: &mut DeclaredTools) -> Parsed<History> {
    if !fields.has("messages") {
        return Err(FieldError::missing("messages"));
    }
    let (mut builder, mut added, mut removed) = (HistoryBuilder::default(), HashSet::new(), HashSet::new());
    let mut change_tools = |kind: &str, mut block: Fields| {
        body::required(&mut block, "tool", |mut tool| {
            let definition: Option<Fields> = tool.take("definition")?;
            // A tool of a hosted MCP server is not among ours.
            let name = definition.as_ref().unwrap_or(&tool).peek::<String>("name").filter(|_| !tool.has("server_name"));
            match name {
                Some(name) if kind == "tool_removal" => _ = removed.insert(name),
                Some(name) => {
                    removed.remove(&name);
                    added.insert(name);
                }
                None => {}
            }
            definition.map_or(Ok(()), |definition| super::declare(declared, definition))
        })
    };
    builder.system(take_parts(fields, "system", parts)?.into_iter().map(without_billing_line).collect());
    body::each(fields, "messages", |mut message| {
        let read = match message.require::<String>("role")?.as_str() {
            "user" => user_block,
            "assistant" => assistant_block,
            "system" => system_block,
            other => {
                return Err(FieldError::new(
                    "role",
                    format!("expected `user`, `assistant` or `system`, not `{other}`"),
                ));
            }
        };
        each_block(&mut message, "content", |kind, mut block| match kind {
            "tool_addition" | "tool_removal" => change_tools(kind, block),
            "compaction" => {
                each_block(&mut block, "tool_changes", &mut change_tools)?;
                summary(&mut builder, block)
            }
            _ => read(&mut builder, kind, block),
        })
    })?;
    // The last definition of a name counts.
    declared.tools.reverse();
    declared.tools.retain(|tool| removed.insert(tool.name.clone()));
    declared.tools.reverse();
    declared.tools.iter_mut().for_each(|tool| tool.is_deferred &= !added.contains(&tool.name));
    Ok(builder.finish())
}

/// A `compaction` block stands for earlier messages. One with no content at all is a compaction that failed.
fn summary(builder: &mut HistoryBuilder, mut block: Fields) -> Parsed {
    match block.take::<String>("content")? {
        Some(summary) => {
            builder.user_role(vec![ContentPart::Text(format!("A summary of the conversation so far:\n{summary}"))]);
        }
        None if block.has("encrypted_content") => {
            return Err(FieldError::new("encrypted_content", "only its vendor can read this summary"));
        }
        None => {}
    }
    Ok(())
}

fn system_block(builder: &mut HistoryBuilder, kind: &str, block: Fields) -> Parsed {
    parts(kind, block).map(|parts| builder.system(parts))
}

fn without_billing_line(part: ContentPart) -> ContentPart {
    match part {
        ContentPart::Text(text) if text.starts_with(BILLING_LINE) => {
            ContentPart::Text(text.split_once('\n').map_or("", |(_, rest)| rest).to_owned())
        }
        part => part,
    }
}

fn user_block(builder: &mut HistoryBuilder, kind: &str, mut block: Fields) -> Parsed {
    if kind != "tool_result" {
        return parts(kind, block).map(|parts| builder.user(parts));
    }
    let mut content = take_parts(&mut block, "content", parts)?;
    if block.take("is_error")?.unwrap_or(false) {
        content.insert(0, ContentPart::Text("The tool failed.".to_owned()));
    }
    builder.result(&block.require::<String>("tool_use_id")?, content);
    Ok(())
}

fn assistant_block(builder: &mut HistoryBuilder, kind: &str, mut block: Fields) -> Parsed {
    match kind {
        "text" => builder.assistant(&block.require::<String>("text")?),
        "thinking" => builder.reasoning(&block.take::<String>("thinking")?.unwrap_or_default()),
        "tool_use" => {
            let (id, name): (String, String) = (block.require("id")?, block.require("name")?);
            builder.call(&id, &name, block.raw("input").map_or("", |input| input.get()));
        }
        // Redacted thinking and the traces of hosted tools are readable only to their vendor.
        _ => {}
    }
    Ok(())
}

/// A block that may hold plain ones.
fn parts(kind: &str, mut block: Fields) -> Parsed<Vec<ContentPart>> {
    let title = block.peek::<String>("title");
    let content = match kind {
        "document" => body::required(&mut block, "source", |source| document(source, title.as_deref()))?,
        "search_result" => {
            let source = block.take("source")?.map(ContentPart::Text);
            source.into_iter().chain(take_plain_parts(&mut block)?).collect()
        }
        _ => vec![plain_part(kind, block)?],
    };
    Ok(title.map(ContentPart::Text).into_iter().chain(content).collect())
}

fn document(mut source: Fields, title: Option<&str>) -> Parsed<Vec<ContentPart>> {
    match source.require::<String>("type")?.as_str() {
        "text" => Ok(vec![ContentPart::Text(source.require("data")?)]),
        "content" => take_plain_parts(&mut source),
        "base64" => Ok(vec![ContentPart::file(title, &data_url(source)?)]),
        other => Err(unreachable_source(other)),
    }
}

fn take_plain_parts(fields: &mut Fields) -> Parsed<Vec<ContentPart>> {
    take_parts(fields, "content", |kind, block| plain_part(kind, block).map(Some))
}

fn plain_part(kind: &str, mut block: Fields) -> Parsed<ContentPart> {
    match kind {
        "text" => block.require("text").map(ContentPart::Text),
        "image" => body::required(&mut block, "source", image),
        "tool_reference" => {
            Ok(ContentPart::Text(format!("The tool `{}` is available.", block.require::<String>("tool_name")?)))
        }
        other => Err(FieldError::new("type", format!("a block of type `{other}` is not supported here"))),
    }
}

fn image(mut source: Fields) -> Parsed<ContentPart> {
    match source.require::<String>("type")?.as_str() {
        "base64" => Ok(ContentPart::image(&data_url(source)?)),
        "url" => Ok(ContentPart::image(&source.require::<String>("url")?)),
        other => Err(unreachable_source(other)),
    }
}

fn data_url(mut source: Fields) -> Parsed<String> {
    Ok(format!("data:{};base64,{}", source.require::<String>("media_type")?, source.require::<String>("data")?))
}

fn unreachable_source(kind: &str) -> FieldError {
    FieldError::new("type", format!("tooljig cannot read a source of type `{kind}`; send the data itself, as `base64`"))
}
