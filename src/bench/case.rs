//! A case, which is one request and the calls that it expects, and how cases are read from files.

mod bfcl;
mod recording;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jsonschema::{Draft, Validator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::CaseName;
use super::files::{for_each_object, read_text};
use super::reply::ReplyAction;
use crate::json::{FieldError, Fields};

/// One file for each category.
const BUILT_IN: &[&str] = &[
    include_str!("../../suite/conflicts.jsonl"),
    include_str!("../../suite/missing.jsonl"),
    include_str!("../../suite/nested.jsonl"),
    include_str!("../../suite/copies.jsonl"),
    include_str!("../../suite/languages.jsonl"),
    include_str!("../../suite/twins.jsonl"),
    include_str!("../../suite/implied.jsonl"),
    include_str!("../../suite/enums.jsonl"),
    include_str!("../../suite/parallel.jsonl"),
    include_str!("../../suite/second_step.jsonl"),
    include_str!("../../suite/no_call.jsonl"),
    include_str!("../../suite/patterns.jsonl"),
    include_str!("../../suite/bounds.jsonl"),
    include_str!("../../suite/optional.jsonl"),
    include_str!("../../suite/similar.jsonl"),
    include_str!("../../suite/many_tools.jsonl"),
    include_str!("../../suite/agent.jsonl"),
];

/// The validator of each tool, by its name.
pub(super) type Validators = IndexMap<String, Validator>;

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) name: CaseName,
    pub(super) messages: Vec<Value>,
    pub(super) tools: Vec<Value>,
    /// `None` if its file does not say. Such a case has no score until the user labels it.
    pub(super) expect: Option<Expect>,
    /// Whether strings must match byte for byte.
    pub(super) exact: bool,
    pub(super) validators: Validators,
}

#[derive(Clone, Debug, Serialize)]
pub(super) enum Expect {
    /// Exactly these, in any order.
    Calls(Vec<ExpectedCall>),
    AnyCall,
    /// One of these, which the user chose after seeing replies. Values must be equal, not just alike.
    Chosen(Vec<ReplyAction>),
    /// No valid call says what was asked, unless several calls together hold these items.
    Conflict {
        split: Vec<Value>,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct ExpectedCall {
    pub(super) name: String,
    /// The accepted values of each key. `""` among them lets the key be left out.
    pub(super) arguments: Map<String, Value>,
}

impl Expect {
    pub(super) fn wants_call(&self) -> bool {
        match self {
            Self::Calls(calls) => !calls.is_empty(),
            Self::AnyCall => true,
            Self::Chosen(actions) => !actions.iter().any(ReplyAction::declines),
            Self::Conflict { .. } => false,
        }
    }
}

impl Case {
    /// The built-in cases, one from each category in turn, so that a short run has every category.
    pub(crate) fn built_in() -> Result<Vec<Self>, String> {
        let (mut ids, mut ranked) = (HashSet::new(), Vec::new());
        for text in BUILT_IN {
            let cases = parse(text, Path::new(""), &mut ids);
            ranked.extend(cases.map_err(|cause| format!("suite: {cause}"))?.into_iter().enumerate());
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, case)| case).collect())
    }

    pub(crate) fn read_all(files: &[PathBuf]) -> Result<Vec<Self>, String> {
        let (mut ids, mut all) = (HashSet::new(), Vec::new());
        let files: Vec<Vec<PathBuf>> = files.iter().map(|path| recording::files(path)).collect::<Result<_, _>>()?;
        for file in files.iter().flatten() {
            let cases = read_text(file).and_then(|text| parse(&text, file, &mut ids));
            all.extend(cases.map_err(|cause| format!("{}: {cause}", file.display()))?);
        }
        if all.is_empty() && !files.is_empty() { Err("none of the recordings has tools".to_owned()) } else { Ok(all) }
    }

    pub(crate) fn needs_label(&self) -> bool {
        self.expect.is_none()
    }

    fn new(mut fields: Fields, expect: Option<Expect>) -> Result<Self, FieldError> {
        let id = take_id(&mut fields)?;
        let (messages, tools): (Vec<Value>, Vec<Value>) = (fields.require("messages")?, fields.require("tools")?);
        if messages.is_empty() || messages.iter().any(|message| !message["role"].is_string()) {
            return Err(FieldError::new("messages", "expected one message or more, each with a `role`"));
        }
        let validators = validators(&tools)?;
        if let Some(Expect::Calls(calls)) = &expect
            && let Some(ExpectedCall { name, .. }) = calls.iter().find(|call| !validators.contains_key(&call.name))
        {
            return Err(FieldError::new("expect", format!("`{name}` is not among the case's tools")));
        }
        let (category, exact) = (fields.take("category")?.unwrap_or_default(), fields.take("exact")? == Some(true));
        let name = CaseName::new(id, category, &(&messages, &tools, &expect, exact));
        Ok(Self { name, messages, tools, expect, exact, validators })
    }
}

/// A case with no `expect` is not scored, so an unknown key in its place must not pass unnoticed.
fn refuse_misspelt_expect(fields: &Fields) -> Result<(), FieldError> {
    let is_stated = fields.iter().any(|(key, _)| key == "expect") || fields.peek("conflict") == Some(true);
    let is_known = |key: &str| ["id", "category", "messages", "tools", "exact", "conflict"].contains(&key);
    match fields.iter().find(|(key, _)| !is_stated && !is_known(key)) {
        Some((key, _)) => {
            Err(FieldError::new(key, "unknown key in a case with no `expect`; add `expect`, even as null"))
        }
        None => Ok(()),
    }
}

fn take_expectation(fields: &mut Fields) -> Result<Option<Expect>, FieldError> {
    let calls: Option<Vec<ExpectedCall>> = fields.take("expect")?;
    match fields.take("conflict")? {
        Some(true) if calls.iter().flatten().next().is_some() => {
            Err(FieldError::new("expect", "a conflict expects no call"))
        }
        Some(true) => Ok(Some(Expect::Conflict { split: fields.take("split")?.unwrap_or_default() })),
        _ => Ok(calls.map(Expect::Calls)),
    }
}

fn take_id(fields: &mut Fields) -> Result<String, FieldError> {
    fields.text("id").map_or_else(|| fields.require("id"), Ok)
}

pub(super) fn validators(tools: &[Value]) -> Result<Validators, FieldError> {
    let of_tool = |(index, tool): (usize, &Value)| {
        validator(&tool["function"]).map_err(|error| error.within(format_args!("tools[{index}].function")))
    };
    tools.iter().enumerate().map(of_tool).collect()
}

/// Validates as the specification says, except that it also refuses a key that the schema's root does not list.
fn validator(function: &Value) -> Result<(String, Validator), FieldError> {
    let name = function["name"].as_str().ok_or_else(|| FieldError::new("name", "expected a string"))?;
    let mut schema = function.get("parameters").filter(|schema| !schema.is_null()).cloned().unwrap_or(true.into());
    if schema["properties"].as_object().is_some_and(|properties| !properties.is_empty())
        && let Some(root) = schema.as_object_mut()
    {
        root.entry("additionalProperties").or_insert(false.into());
    }
    let options = jsonschema::options().offline().with_draft(Draft::Draft202012).should_validate_formats(false);
    let validator = options.build(&schema).map_err(|error| {
        FieldError::new("parameters", format!("not a valid schema at #{}: {error}", error.instance_path()))
    })?;
    Ok((name.to_owned(), validator))
}

/// Reads the cases of one file, and adds their ids to `ids`. BFCL's answers are looked for beside `path`.
fn parse(text: &str, path: &Path, ids: &mut HashSet<String>) -> Result<Vec<Case>, String> {
    if recording::is_one(text) {
        // A recording that is named twice counts once.
        return Ok(Vec::from_iter(recording::case(text)?.filter(|case| ids.insert(case.name.id.clone()))));
    }
    let mut answers = bfcl::Answers::beside(path);
    let mut cases: Vec<Case> = Vec::new();
    for_each_object(text, |mut fields| {
        let case = if fields.has("question") {
            bfcl::case(fields, &mut answers)?
        } else {
            if !fields.has("tools") {
                fields.set_some("tools", cases.last().map(|before| &before.tools));
            }
            refuse_misspelt_expect(&fields)?;
            let expect = take_expectation(&mut fields)?;
            Case::new(fields, expect)?
        };
        if !ids.insert(case.name.id.clone()) {
            return Err(FieldError::new("id", format!("an earlier case is also called `{}`", case.name.id)));
        }
        cases.push(case);
        Ok(())
    })?;
    if cases.is_empty() { Err("has no cases".to_owned()) } else { Ok(cases) }
}
