//! The command line.

mod bench;
mod check;
mod compile;
mod flags;
mod help;
mod launch;
mod replay;
mod serve;
mod service;
mod terminal;
mod tool_file;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

/// The status of a command that could not do its work. clap uses it too, for bad flags.
const TROUBLE: u8 = 2;

/// Why a command could not do its work.
type Failure = Box<dyn std::error::Error>;

/// Makes every tool call of a local model fit the tool's schema
#[derive(Parser)]
#[command(name = "tooljig", version, args_conflicts_with_subcommands = true)]
#[command(args = flags::of_serve(), arg = help::flag_for_all())]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Stand in front of a model server (the default)
    #[command(args = flags::of_serve(), arg = help::flag_for_all())]
    Serve,
    /// Start a coding agent through the proxy, with no set-up
    Launch(launch::LaunchArgs),
    /// Turn a tool's schema into a grammar, or a server's own subset
    Compile(compile::CompileArgs),
    /// Tell how the tools of a file or an MCP server will fare
    Check(check::CheckArgs),
    /// Measure right calls and finished tasks, direct and proxied
    Bench(Box<bench::BenchArgs>),
    /// Run a recorded turn again, with no model server
    Replay(replay::ReplayArgs),
    /// Print or install a service that runs the proxy from login on
    Service(service::ServiceArgs),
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
    let words: Vec<_> = std::env::args_os().collect();
    let matches = help::shorten(Cli::command(), &words).get_matches_from(&words);
    let given = flags::given(matches.subcommand().map_or(&matches, |(_, own)| own));
    match Cli::from_arg_matches(&matches)?.command.unwrap_or(Command::Serve) {
        Command::Serve => serve::run(flags::sources(given, true)?),
        Command::Launch(args) => launch::run(&args, &flags::sources(given, true)?),
        Command::Compile(args) => compile::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Service(args) => service::run(&args),
        Command::Replay(args) => replay::run(&args, &given),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: Shell) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tooljig", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
