//! `tooljig compile`: the result on standard output, and what it does not enforce on standard error.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;

use super::tool_file::{Entry, ToolFile};
use super::{Failure, UnknownKeysFlag, terminal};
use crate::compile::{Target, draft_schema};
use crate::schema::{Schema, SchemaError, listing};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to write
    #[arg(long, value_enum)]
    to: Form,
    /// The server that a schema or a draft is written for
    #[arg(long, value_enum, default_value_t)]
    target: TargetFlag,
    /// Take only this tool. Without it, several tools give one result, for a call to any of them
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// How to read an object schema that is silent on additionalProperties
    #[arg(long, value_enum, default_value_t)]
    unknown_keys: UnknownKeysFlag,
    /// A schema, a tool, a list of tools, an MCP tools/list result or a request body; - for standard input
    file: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// The copy of the schema that the proxy shows to the model
    Draft,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum TargetFlag {
    #[default]
    Ollama,
    #[value(name = "llama.cpp", aliases = ["llama", "llama-cpp", "llamacpp"])]
    LlamaCpp,
    #[value(alias = "openai")]
    Generic,
}

impl From<TargetFlag> for Target {
    fn from(flag: TargetFlag) -> Self {
        match flag {
            TargetFlag::Ollama => Self::Ollama,
            TargetFlag::LlamaCpp => Self::LlamaCpp,
            TargetFlag::Generic => Self::Generic,
        }
    }
}

pub(super) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let file = ToolFile::read(&args.file)?;
    let tools = select(&file, args.tool.as_deref())?;
    let output = match args.to {
        Form::Draft => draft(&tools, args),
    };
    let Some(output) = output else { return Ok(ExitCode::FAILURE) };
    terminal::print(&output)?;
    Ok(ExitCode::SUCCESS)
}

fn select<'a>(file: &'a ToolFile, wanted: Option<&str>) -> Result<Vec<&'a Entry>, Failure> {
    for tool in file.skipped.iter().filter(|tool| wanted.is_none_or(|name| name == tool.name)) {
        terminal::note(format_args!("{}: skipped, since it {}", tool.name, tool.reason));
    }
    let tools: Vec<_> = file.tools.iter().filter(|tool| wanted.is_none() || tool.name.as_deref() == wanted).collect();
    match wanted {
        _ if !tools.is_empty() => Ok(tools),
        Some(name) if !file.tools.is_empty() => {
            let names = listing(file.tools.iter().map(Entry::label));
            Err(format!("no tool with a schema is named \"{name}\"; the file has {names}").into())
        }
        _ => Err("no tool in the file has a JSON Schema".into()),
    }
}

/// Compiles every tool, so that every fault is reported. `None` if there was one.
fn each<T>(
    tools: &[&Entry],
    args: &Args,
    compile: impl Fn(&Entry, &Schema) -> Result<T, SchemaError>,
) -> Option<Vec<T>> {
    let outputs = tools.iter().map(|tool| {
        let output = Schema::new(tool.schema.clone(), args.unknown_keys.into()).and_then(|it| compile(tool, &it));
        output.inspect_err(|error| terminal::note(format_args!("error: {}: {error}", tool.label()))).ok()
    });
    outputs.collect::<Vec<_>>().into_iter().collect()
}

fn draft(tools: &[&Entry], args: &Args) -> Option<String> {
    let copies = each(tools, args, |_, schema| Ok(draft_schema(schema, args.target.into())))?;
    Some(terminal::json(&match copies.as_slice() {
        [only] => only.clone(),
        _ => tools.iter().zip(&copies).map(|(tool, copy)| tool.declaration(copy)).collect(),
    }))
}
