//! The command line.

mod bench;
mod check;
mod compile;
mod config;
mod folders;
mod help;
mod launch;
mod replay;
mod serve;
mod service;
mod terminal;
mod tool_file;
mod words;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use clap_complete::Shell;

/// The status of a command that could not do its work. clap uses it too, for bad flags.
const TROUBLE: u8 = 2;

/// Why a command could not do its work.
type Failure = Box<dyn std::error::Error>;

/// Makes every tool call of a local model fit the tool's schema
#[derive(Parser)]
#[command(name = "tooljig", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Stand in front of a model server (the default)
    Serve(Box<serve::Args>),
    /// Start a coding agent through the proxy, with no set-up
    Launch(Box<launch::Args>),
    /// Turn a tool's schema into a grammar, or a server's own subset
    Compile(compile::Args),
    /// Tell how the tools of a file or an MCP server will fare
    Check(check::Args),
    /// Measure right calls and finished tasks, direct and proxied
    Bench(Box<bench::BenchArgs>),
    /// Run a recorded turn again, with no model server
    Replay(replay::Args),
    /// Print or install a service that runs the proxy from login on
    Service(service::Args),
    /// Print a script with which a shell completes commands and flags
    Completions { shell: Shell },
}

/// Runs the `tooljig` command with this process's arguments.
#[must_use]
pub fn run() -> ExitCode {
    dispatch().unwrap_or_else(|failure| {
        terminal::note(format_args!("error: {failure}"));
        ExitCode::from(TROUBLE)
    })
}

fn dispatch() -> Result<ExitCode, Failure> {
    let (Cli { command, serve }, file) = config::parse(std::env::args_os().collect(), config::user_file().as_deref())?;
    match command.unwrap_or(Command::Serve(Box::new(serve))) {
        Command::Serve(args) => serve::run(&args.with_tables(file.as_ref())?),
        Command::Launch(args) => launch::run(args.with_tables(file.as_ref())?),
        Command::Compile(args) => compile::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Service(args) => service::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: Shell) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut config::command(), "tooljig", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
