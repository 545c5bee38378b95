//! `tooljig compile`: the result on standard output, and what it does not enforce on standard error.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use serde_json::{Value, json};

use super::tool_file::{ListedTool, ToolFile};
use super::{Failure, terminal};
use crate::compile::{Compiled, Target, embed, prompt_schema, to_gbnf, to_schema};
use crate::gbnf::{Expr, Grammar};
use crate::schema::{Schema, SchemaError, UnknownKeys, listing};

const AFTER_HELP: &str = "Each keyword that the result does not enforce is listed on standard error. The exit status \
    is 1 for a schema that is invalid or that nothing fits, and 2 for a bad flag or file.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct CompileArgs {
    /// What to write
    #[arg(long, value_enum, value_name = "FORM")]
    to: Form,
    /// The server that a schema or its copy for the prompt is written for
    #[arg(long, value_enum, default_value_t)]
    target: TargetFlag,
    /// Take only this tool. Without it, several tools give one result, for a call to any of them
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// How to read an object schema that is silent on additionalProperties
    #[arg(long, value_name = "POLICY", default_value = "reject", value_parser = super::flags::unknown_keys())]
    unknown_keys: UnknownKeys,
    /// A schema, a tool, a list of tools, an MCP tools/list result or a request body; - for standard input
    file: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// A grammar for llama.cpp
    Gbnf,
    /// A JSON Schema for Ollama's `format`, or for `response_format`
    Schema,
    /// The copy of the schema that the proxy shows to the model
    #[value(name = "draft")]
    PromptSchema,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum TargetFlag {
    #[default]
    Ollama,
    #[value(name = "llama.cpp")]
    LlamaCpp,
    /// Any other OpenAI-compatible server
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

pub(super) fn run(args: &CompileArgs) -> Result<ExitCode, Failure> {
    let file = ToolFile::read(&args.file)?;
    file.warnings.iter().for_each(|warning| terminal::note(format_args!("warning: {warning}")));
    let tools = select(&file, args.tool.as_deref())?;
    let output = match args.to {
        Form::Gbnf => gbnf(&tools, args),
        Form::Schema => subset(&tools, args),
        Form::PromptSchema => prompt_schemas(&tools, args),
    };
    let Some(output) = output else { return Ok(ExitCode::FAILURE) };
    terminal::print(&output)?;
    Ok(ExitCode::SUCCESS)
}

fn select<'a>(file: &'a ToolFile, wanted: Option<&str>) -> Result<Vec<&'a ListedTool>, Failure> {
    for tool in file.skipped.iter().filter(|tool| wanted.is_none_or(|name| name == tool.name)) {
        terminal::note(format_args!("{}: skipped, since it {}", tool.name, tool.reason));
    }
    let tools: Vec<_> = file.tools.iter().filter(|tool| wanted.is_none() || tool.name.as_deref() == wanted).collect();
    match wanted {
        _ if !tools.is_empty() => Ok(tools),
        Some(name) if !file.tools.is_empty() => {
            let names = listing(file.tools.iter().map(ListedTool::label));
            Err(format!("no tool with a schema is named \"{name}\"; the file has {names}").into())
        }
        _ => Err("no tool in the file has a JSON Schema".into()),
    }
}

/// Compiles every tool, so that every fault is reported. `None` if there was one.
fn each<T>(
    tools: &[&ListedTool],
    args: &CompileArgs,
    compile: impl Fn(&ListedTool, &Schema) -> Result<T, SchemaError>,
) -> Option<Vec<T>> {
    let outputs = tools.iter().map(|tool| {
        let output = Schema::new(tool.schema.clone(), args.unknown_keys).and_then(|it| compile(tool, &it));
        output.inspect_err(|error| terminal::note(format_args!("error: {}: {error}", tool.label()))).ok()
    });
    outputs.collect::<Vec<_>>().into_iter().collect()
}

/// The output, once its loosenings are on standard error.
fn reported<T>(tool: &ListedTool, compiled: Compiled<T>) -> T {
    let prefix = tool.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    for loosening in &compiled.loosenings {
        terminal::note(format_args!("{prefix}loosened {loosening}"));
    }
    compiled.output
}

fn note_call_form(tools: &[&ListedTool]) {
    terminal::note(format_args!(
        r#"note: this is for a call {{"name": ..., "arguments": ...}} to any of {} tools; --tool NAME gives one tool's arguments"#,
        tools.len()
    ));
}

fn gbnf(tools: &[&ListedTool], args: &CompileArgs) -> Option<String> {
    let arguments = each(tools, args, |tool, schema| Ok(reported(tool, to_gbnf(schema)?)))?;
    if let [only] = arguments.as_slice() {
        return Some(only.to_string());
    }
    note_call_form(tools);
    let tokens = |texts: &[&str]| Expr::seq(texts.iter().flat_map(|text| [Expr::literal(text), Expr::space()]));
    let mut grammar = Grammar::new();
    let calls = tools.iter().zip(&arguments).map(|(tool, arguments)| {
        let name = Value::from(tool.label()).to_string();
        Expr::seq([tokens(&[&name, ",", "\"arguments\"", ":"]), grammar.import(arguments)])
    });
    let call = Expr::alt(calls);
    grammar.set_root(Expr::seq([tokens(&["{", "\"name\"", ":"]), call, Expr::space(), Expr::literal("}")]));
    Some(grammar.to_string())
}

fn subset(tools: &[&ListedTool], args: &CompileArgs) -> Option<String> {
    let target = args.target.into();
    let arguments = each(tools, args, |tool, schema| Ok(reported(tool, to_schema(schema, target)?)))?;
    if let [only] = arguments.as_slice() {
        return Some(terminal::json(only));
    }
    note_call_form(tools);
    let call = |(tool, arguments): (&&ListedTool, Value)| {
        let properties = json!({"name": {"const": tool.label()}, "arguments": arguments});
        json!({"type": "object", "properties": properties, "required": ["name", "arguments"], "additionalProperties": false})
    };
    let wrap = |bodies: Vec<Value>| json!({"anyOf": tools.iter().zip(bodies).map(call).collect::<Value>()});
    Some(terminal::json(&embed(&arguments.iter().collect::<Vec<_>>(), target, wrap)))
}

fn prompt_schemas(tools: &[&ListedTool], args: &CompileArgs) -> Option<String> {
    let copies = each(tools, args, |_, schema| Ok(prompt_schema(schema, args.target.into())))?;
    Some(terminal::json(&match copies.as_slice() {
        [only] => only.clone(),
        _ => tools.iter().zip(&copies).map(|(tool, copy)| tool.declaration(copy)).collect(),
    }))
}
