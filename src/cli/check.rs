//! `tooljig check`: tells a tool's author how it will fare on each server, alone and behind the proxy.

mod cost;
mod input;
mod text;

use std::collections::HashSet;
use std::process::ExitCode;

use serde::Serialize;

use self::cost::{CostFlags, Counter, Tokens};
use self::input::{CheckInput, InputFlags};
use super::tool_file::{ListedTool, Skipped};
use super::{Failure, TROUBLE, terminal};
use crate::compile::lint::{self, LintFinding, SharedDefinitions};
use crate::compile::{Loosening, Target, to_gbnf, to_schema};
use crate::json::Pointer;
use crate::schema::{Schema, SchemaError, UnknownKeys};

const AFTER_HELP: &str = "\
Each tool is judged for llama.cpp 1.0 and Ollama 0.24. No tool is called, but the commands in an editor's file are run.

Findings on the server alone:
  fails_request   Every request with the tool fails
  misread         The grammar forbids valid arguments, or allows broken JSON
  hidden          The model never sees the keyword
  not_enforced    The model sees it, and nothing constrains it
Behind tooljig:
  enforced        tooljig's full constraint includes it
  validated_only  It is checked afterwards
  unchecked       Nothing can check it, as with a remote reference

The exit status is 1 for a schema that is invalid or that nothing fits. It is 2 for a bad flag or file, a server that \
gave no list, or a tool whose arguments were not understood.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct CheckArgs {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cost: CostFlags,
    /// How to read an object schema that is silent on additionalProperties
    #[arg(long, value_name = "POLICY", default_value = "reject", value_parser = super::flags::unknown_keys())]
    unknown_keys: UnknownKeys,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Serialize)]
struct Report<'a> {
    tools: Vec<ToolReport<'a>>,
    skipped: &'a [Skipped],
    tokens: Tokens,
    /// `estimate`, `tokenizer` or `server`.
    counted_by: &'static str,
    context: Option<usize>,
    servers: Vec<ServerTotal>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ServerTotal {
    name: String,
    tools: usize,
    tokens: Tokens,
}

#[derive(Serialize)]
struct ToolReport<'a> {
    name: &'a str,
    alone: PerServer<Vec<LintFinding>>,
    /// `None` where there is an `error`.
    proxied: Option<Proxied>,
    error: Option<UnusableSchema>,
    tokens: Tokens,
}

#[derive(Serialize)]
struct PerServer<T> {
    llama_cpp: T,
    ollama: T,
}

#[derive(Serialize)]
struct Proxied {
    #[serde(flatten)]
    servers: PerServer<Enforcement>,
    /// Keywords that cannot be read, and so are not even validated.
    unchecked: Vec<Loosening>,
}

/// What holds while the model decodes under the proxy's constraint, and what is only checked afterwards.
#[derive(PartialEq, Serialize)]
struct Enforcement {
    /// The keywords that hold wherever they are used.
    enforced: Vec<String>,
    validated_only: Vec<Loosening>,
}

#[derive(Serialize)]
struct UnusableSchema {
    pointer: String,
    reason: String,
}

pub(super) fn run(args: &CheckArgs) -> Result<ExitCode, Failure> {
    let (counter, context) = args.cost.counter()?;
    let CheckInput { file, is_whole, servers } = args.input.read()?;
    let mut shared = SharedDefinitions::default();
    let tools = file.tools.iter().map(|tool| examine(tool, args, &counter, &mut shared));
    let tools = tools.collect::<Result<Vec<_>, _>>()?;
    let total = |tools: &[ToolReport]| tools.iter().map(|tool| tool.tokens).fold(Tokens::default(), Tokens::plus);
    let servers =
        servers.into_iter().map(|(name, own)| ServerTotal { name, tools: own.len(), tokens: total(&tools[own]) });
    let (servers, tokens) = (servers.collect(), total(&tools));
    let warnings =
        context.and_then(|context| tokens.warning(context)).into_iter().chain(file.warnings.clone()).collect();
    let report =
        Report { tools, skipped: &file.skipped, tokens, counted_by: (&counter).into(), context, servers, warnings };

    terminal::print(&if args.json { terminal::json(&serde_json::to_value(&report)?) } else { text::render(&report) })?;
    if !is_whole || file.tools.iter().any(|tool| tool.unread_key.is_some()) {
        return Ok(ExitCode::from(TROUBLE));
    }
    Ok(if report.tools.iter().any(|tool| tool.error.is_some()) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn examine<'a>(
    tool: &'a ListedTool,
    args: &CheckArgs,
    counter: &Counter,
    shared: &mut SharedDefinitions<'a>,
) -> Result<ToolReport<'a>, Failure> {
    let schema = Schema::new(tool.schema.clone(), args.unknown_keys);
    let tokens = Tokens::of(tool, schema.as_ref().ok(), counter)?;
    let schema = tool.unread_key.as_ref().map_or(schema, |key| {
        let reason = "this is no JSON Schema keyword, so what it describes was not understood, and cannot be judged";
        Err(SchemaError::new(Pointer::from_tokens([key]), reason))
    });
    let (proxied, error) = match schema.and_then(|schema| proxied(&schema)) {
        Ok(proxied) => (Some(proxied), None),
        Err(error) => (None, Some(UnusableSchema { pointer: error.pointer().into(), reason: error.reason().into() })),
    };
    let alone = PerServer { llama_cpp: lint::on_llama(&tool.schema, shared), ollama: lint::on_ollama(&tool.schema) };
    Ok(ToolReport { name: tool.label(), alone, proxied, error, tokens })
}

fn proxied(schema: &Schema) -> Result<Proxied, SchemaError> {
    let ignored = schema.resolved().ignored().iter();
    let mut unchecked: Vec<_> = ignored.map(|it| Loosening::new(&it.keyword, &it.pointer, it.reason)).collect();
    unchecked.sort();
    let used = lint::keywords_used(schema);
    let enforcement = |mut loosenings: Vec<Loosening>| {
        let loosened: HashSet<&str> = loosenings.iter().map(|it| it.keyword.as_str()).collect();
        let enforced = used.iter().filter(|keyword| !loosened.contains(*keyword)).map(ToString::to_string).collect();
        loosenings.retain(|loosening| unchecked.binary_search(loosening).is_err());
        Enforcement { enforced, validated_only: loosenings }
    };
    let llama_cpp = enforcement(to_gbnf(schema)?.loosenings);
    let ollama = enforcement(to_schema(schema, Target::Ollama)?.loosenings);
    Ok(Proxied { servers: PerServer { llama_cpp, ollama }, unchecked })
}
