//! The text of a custom tool must fit that tool's Lark grammar or regular expression.

use std::sync::Arc;

use serde_json::json;

use super::argument::{self, Signature};
use super::doubt::{Check, Doubt, MAX_CALLS, Review};
use super::revision::is_same_value;
use crate::chat::{Call, GrammarSpec, ToolSpec};
use crate::compile::{Prepared, SchemaRole};
use crate::custom_tool_grammar::{CustomToolGrammar, Mismatch};
use crate::json::{Fields, Node, Pointer};
use crate::policy::CheckName;
use crate::review::Setup;
use crate::review::{Action, Change};
use crate::schema::UnknownKeys;
use crate::workspace::{CallText, FileCall};

const NAME: CheckName = CheckName::Grammar;
const RULE: &str = "the text does not fit the tool's grammar";
const REPAIRED: &str = "only what wraps the text, or how its lines end, did not fit the tool's grammar";
/// Each may take a pass over the conversation.
const MAX_COMPARED_WORDS: usize = 64;

pub(super) struct TextFitsGrammar;

impl Check for TextFitsGrammar {
    fn examine(&self, review: &mut Review) {
        for position in 0..review.calls.len().min(MAX_CALLS) {
            let input = input_of(&review.calls[position].call, review.setup);
            let Some((spec, text)) = input.filter(|_| review.runs(NAME, Some(position))) else { continue };
            match CustomToolGrammar::cached(spec).and_then(|grammar| Ok((grammar.mismatch(&text)?, grammar))) {
                Ok((None, _)) => {}
                Ok((Some(mismatch), grammar)) => {
                    let repaired = grammar.repair(&text).map(|text| vec![CallText { pointer: pointer(), text }]);
                    if !repaired.is_some_and(|texts| review.repair(NAME, position, REPAIRED, texts)) {
                        review.doubts.push(doubt(&mismatch, &grammar, position, review));
                    }
                }
                Err(reason) => {
                    let change = Change::new(Action::Unchecked, Some(review.tool(position))).by(NAME).at(pointer());
                    review.repairs.push(change.because(format!("the grammar is not enforced: {reason}")));
                }
            }
        }
    }

    /// A constraint makes any text fit, so the answer must also still mean what the doubted text did.
    fn accepts(&self, doubted: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        let drafts: String = doubted.iter().filter_map(|old| Some(input_of(old, setup)?.1 + "\n")).collect();
        let is_answered = |old: &&Call| {
            let Some((spec, text)) = input_of(old, setup) else { return true };
            let [drafted, answered] = [doubted, answer].map(|calls| calls.iter().filter(|it| it.name == old.name));
            answered.clone().count() >= drafted.count()
                // Only a text of one line may be a value that the user gave, such as a code or a date.
                && (text.trim().contains('\n') || answered.clone().any(|new| keeps_users_value(old, new, spec, setup)))
        };
        doubted.iter().all(is_answered) && !answer.iter().any(|new| is_made_up_patch(new, &drafts, setup))
    }
}

fn pointer() -> Pointer {
    Pointer::from_tokens([ToolSpec::TEXT_KEY])
}

/// The grammar and the text of a call to a tool that has a grammar.
fn input_of<'a>(call: &Call, setup: &'a Setup) -> Option<(&'a GrammarSpec, String)> {
    let spec = setup.offer.tools.get(&call.name)?.spec.grammar.as_ref()?;
    Some((spec, Fields::parse(call.arguments.as_bytes()).ok()?.peek(ToolSpec::TEXT_KEY)?))
}

fn doubt(mismatch: &Mismatch, grammar: &CustomToolGrammar, position: usize, review: &Review) -> Doubt {
    let tool = review.tool(position);
    let note = format!(
        "Your call to `{tool}` was not run, because {RULE}: {mismatch}. Make the call again, with the whole text \
         written as the grammar has it."
    );
    let retry_schema = constraint(grammar, review.setup).map(|schema| (tool.to_owned(), schema));
    let rule = format!("line {} of {RULE}", mismatch.line);
    Doubt { retry_schema, ..Doubt::new(NAME, Some(position), rule, note).at(pointer()) }
}

/// The tool's schema with the grammar as a pattern, of which each server enforces as much as it can.
fn constraint(grammar: &CustomToolGrammar, setup: &Setup) -> Option<Arc<Prepared>> {
    let (key, text) = (ToolSpec::TEXT_KEY, json!({"type": "string", "pattern": grammar.pattern()?}));
    let schema = json!({"type": "object", "properties": {key: text}, "required": [key]});
    (setup.prepare)(&schema.to_string(), SchemaRole::Arguments, UnknownKeys::Reject).ok()
}

fn keeps_users_value(old: &Call, new: &Call, spec: &GrammarSpec, setup: &Setup) -> bool {
    let [old_arguments, new_arguments] = [old, new].map(|call| Node::parse(&call.arguments));
    let (Some(plain), Ok(old), Ok(new)) = (setup.signature(&old.name), old_arguments, new_arguments) else {
        return false;
    };
    // A value may change its notation only where the schema asks for a form.
    let held = CustomToolGrammar::cached(spec).ok().and_then(|grammar| constraint(&grammar, setup));
    let signature = Signature { schema: held.as_ref().map_or(plain.schema, |held| &held.schema), ..plain };
    let [old, new] = [&old, &new].map(|arguments| argument::CallValue::at(signature, arguments, &pointer()));
    old.zip(new).is_some_and(|(old, new)| is_same_value(&old, &new, setup.conversation()))
}

/// A model that cannot write a patch still gets one out of the constraint: it deletes the file, or fills it with
/// noise. The agent would apply that, where it refuses the malformed `drafts` at no harm.
fn is_made_up_patch(new: &Call, drafts: &str, setup: &Setup) -> bool {
    let FileCall::Patch(patch) = setup.file_call(new) else { return false };
    let (text, workspace) = (patch.argument().text, setup.workspace());
    let added = text.lines().filter_map(|line| line.strip_prefix('+')).flat_map(str::split_whitespace);
    let is_given = |word: &&str| {
        drafts.contains(word) || (word.contains(char::is_alphanumeric) && setup.conversation().everything.has(word))
    };
    let (given, new): (Vec<_>, Vec<_>) = added.take(MAX_COMPARED_WORDS).partition(is_given);
    new.len() > given.len() || patch.destroys_more_than(drafts, |path| workspace.knows(path))
}
