//! Tools, tool choices and calls, where several APIs spell them alike.

use std::collections::HashSet;

use super::body::{self, Parsed};
use super::chat_body::ToolEntry;
use super::history_builder::add_paragraph;
use crate::chat::{GrammarSpec, Input, InputKind, ToolChoice, ToolSpec};
use crate::json::{FieldError, Fields, Quoted, Raw, to_raw};

/// What a request offers to the model.
#[derive(Debug, Default)]
pub(super) struct DeclaredTools {
    pub(super) tools: Vec<ToolSpec>,
    /// The types of the tools that only their vendor can run.
    pub(super) hosted: Vec<String>,
}

impl DeclaredTools {
    /// Reads the `tools` of Chat Completions or Ollama, where each definition sits under the name of its type.
    pub(super) fn of_nested(tools: Option<Vec<ToolEntry>>) -> Parsed<Self> {
        let mut declared = Self::default();
        body::each_of(tools, "tools", |ToolEntry { function: parsed, fields: mut tool }| {
            match (tool.take::<String>("type")?.as_deref(), parsed) {
                (Some("custom"), _) => declared.tools.push(body::required(&mut tool, "custom", custom)?),
                (_, Some(parsed)) => declared.tools.push(function(parsed).map_err(|error| error.within("function"))?),
                (Some(kind), None) if !matches!(kind, "" | "function") && !tool.has("function") => {
                    declared.hosted.push(kind.to_owned());
                }
                _ => declared.tools.push(body::required(&mut tool, "function", function)?),
            }
            Ok(())
        })?;
        Ok(declared)
    }

    /// Takes a `tool_choice` of either OpenAI API. One that lists the allowed tools withdraws the others.
    pub(super) fn take_choice(&mut self, fields: &mut Fields) -> Parsed<ToolChoice> {
        if let Some(word) = fields.peek::<String>("tool_choice") {
            fields.remove("tool_choice");
            return mode("tool_choice", &word);
        }
        let choice = body::nested(fields, "tool_choice", |mut choice| {
            if choice.peek::<String>("type").as_deref() != Some("allowed_tools") {
                let name = chosen_name(choice)?.ok_or_else(|| FieldError::new("type", "only its vendor has this tool"));
                return name.map(ToolChoice::Named);
            }
            // Chat Completions nests what Responses leaves flat.
            let list = choice.take("allowed_tools")?.unwrap_or(choice);
            self.keep_allowed(list)
        })?;
        Ok(choice.unwrap_or_default())
    }

    fn keep_allowed(&mut self, mut list: Fields) -> Parsed<ToolChoice> {
        let offered: HashSet<_> = self.tools.iter().map(flat_name).collect();
        let mut allowed = HashSet::new();
        body::each(&mut list, "tools", |tool| {
            match chosen_name(tool)? {
                Some(name) if !offered.contains(&name) => {
                    return Err(FieldError::new("name", format!("`{name}` is not among the request's tools")));
                }
                name => allowed.extend(name),
            }
            Ok(())
        })?;
        self.tools.retain(|tool| allowed.contains(&flat_name(tool)));
        list.take::<String>("mode")?.map_or(Ok(ToolChoice::Auto), |word| mode("mode", &word))
    }
}

pub(super) fn flat_name(tool: &ToolSpec) -> String {
    ToolSpec::flat_name(tool.namespace.as_deref(), &tool.name)
}

fn mode(key: &str, word: &str) -> Parsed<ToolChoice> {
    match word {
        "auto" => Ok(ToolChoice::Auto),
        "none" => Ok(ToolChoice::None),
        // Mistral's clients say "any".
        "required" | "any" => Ok(ToolChoice::Required),
        _ => Err(FieldError::new(key, format!("expected `auto`, `none` or `required`, not `{word}`"))),
    }
}

/// The flat name of the tool that a choice refers to, or `None` for a hosted tool.
fn chosen_name(mut choice: Fields) -> Parsed<Option<String>> {
    let kind = choice.take::<String>("type")?.unwrap_or_else(|| "function".to_owned());
    if !matches!(kind.as_str(), "function" | "custom") {
        return Ok(None);
    }
    let mut tool = choice.take(&kind)?.unwrap_or(choice);
    let name: String = tool.require("name")?;
    Ok(Some(ToolSpec::flat_name(tool.take::<String>("namespace")?.as_deref(), &name)))
}

pub(super) fn take_name(tool: &mut Fields) -> Parsed<String> {
    let name: String = tool.require("name")?;
    if name.is_empty() { Err(FieldError::new("name", "a tool needs a name")) } else { Ok(name) }
}

pub(super) fn function(mut tool: Fields) -> Parsed<ToolSpec> {
    Ok(ToolSpec {
        name: take_name(&mut tool)?,
        description: Quoted::take(&mut tool, "description")?,
        parameters: tool.remove("parameters"),
        is_deferred: take_deferral(&mut tool),
        extra: tool,
        ..ToolSpec::default()
    })
}

fn take_deferral(tool: &mut Fields) -> bool {
    tool.remove("defer_loading").is_some_and(|value| value.get() == "true")
}

/// A tool that takes plain text. Its grammar is also shown to the model.
pub(super) fn custom(mut tool: Fields) -> Parsed<ToolSpec> {
    let mut spec = ToolSpec {
        name: take_name(&mut tool)?,
        description: Quoted::take(&mut tool, "description")?,
        input: InputKind::Text,
        is_deferred: take_deferral(&mut tool),
        ..ToolSpec::default()
    };
    // The client's own description often says "do not wrap this in JSON", which is no longer true.
    describe(&mut spec, &format!("Put the whole text in the `{}` argument.", ToolSpec::TEXT_KEY));
    let grammar = body::nested(&mut tool, "format", |mut format| {
        let mut grammar = format.take("grammar")?.unwrap_or(format);
        Ok(grammar.take::<String>("syntax")?.zip(grammar.take::<String>("definition")?))
    })?;
    if let Some((syntax, definition)) = grammar.flatten() {
        describe(&mut spec, &format!("The text must match this {syntax} grammar:\n{definition}"));
        spec.grammar = Some(GrammarSpec { syntax, definition });
    }
    Ok(spec)
}

/// Adds a paragraph to a tool's description.
pub(super) fn describe(tool: &mut ToolSpec, paragraph: &str) {
    let mut description = tool.description.as_deref().map(str::to_owned).unwrap_or_default();
    add_paragraph(&mut description, paragraph);
    tool.description = Some(Quoted::from(&description));
}

/// The arguments with which a model would have made this call to a tool that takes text.
pub(super) fn text_arguments(text: &str) -> String {
    to_raw(&Fields::default().with(ToolSpec::TEXT_KEY, text)).get().to_owned()
}

/// A call's input, for the APIs that carry it as a JSON value. An unchecked input that is not JSON becomes a string.
pub(super) fn input_value(input: &Input) -> Raw {
    match input {
        Input::Json(text) if text.trim().is_empty() => to_raw(&Fields::default()),
        Input::Json(text) => serde_json::from_str(text).unwrap_or_else(|_| to_raw(text)),
        Input::Text(text) => to_raw(&Fields::default().with(ToolSpec::TEXT_KEY, text)),
    }
}
