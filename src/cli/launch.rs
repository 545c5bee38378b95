//! `tooljig launch`: the flags, and a run from finding the proxy to the agent's exit status.

mod agents;
mod codex;
mod counts;
mod editors;
mod models;
mod process;
mod proxy;
mod settings;
mod target;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use agents::{AGENTS, Agent};
use counts::TurnCounts;
use editors::{EDITORS, Editor};
use models::ModelFlags;
use proxy::Proxy;
use target::{LaunchTarget, Model};

use super::{Failure, flags, serve, terminal};
use crate::attach::SourceList;
use crate::config::{SettingSources, Settings, folders};

/// What an agent sends to a proxy that has no key.
const NO_KEY: &str = "unused";
const AFTER_HELP: &str = "Every flag of `tooljig serve` works here too.\n\
                          Example: tooljig launch claude --model qwen3 -- --continue";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, args = flags::of_launch())]
pub(super) struct LaunchArgs {
    /// The agent to start, or with --print also an editor
    #[arg(value_name = "AGENT", ignore_case = true)]
    client: AgentOrEditor,

    #[command(flatten)]
    models: ModelFlags,

    /// Start nothing, and show the settings for a proxy that `tooljig serve` keeps running
    #[arg(long)]
    print: bool,

    /// Arguments for the agent
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy)]
enum AgentOrEditor {
    Agent(&'static Agent),
    Editor(&'static Editor),
}

impl ValueEnum for AgentOrEditor {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<AgentOrEditor>> = LazyLock::new(|| {
            AGENTS.iter().map(AgentOrEditor::Agent).chain(EDITORS.iter().map(AgentOrEditor::Editor)).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (Self::Agent(Agent { name, .. }) | Self::Editor(Editor { name, .. })) = self;
        Some(PossibleValue::new(*name))
    }
}

pub(super) fn run(args: &LaunchArgs, sources: &SettingSources) -> Result<ExitCode, Failure> {
    let mut settings = sources.read()?;
    // Any other setting says how the proxy is to work, and a running one might not work that way.
    let may_share = sources.given.values.keys().all(|name| matches!(name.as_str(), "listen" | "api-key"));
    let code = match args.client {
        _ if args.print => {
            settings.tool_sources = SourceList::default();
            serve::on_runtime(print(args, &settings, may_share))?;
            0
        }
        AgentOrEditor::Agent(agent) => serve::on_runtime(launch(args, agent, settings, may_share))?,
        AgentOrEditor::Editor(Editor { name, title, .. }) => {
            return Err(
                format!("tooljig cannot start {title}; `tooljig launch {name} --print` shows its settings").into()
            );
        }
    };
    // An exit code on Windows has 32 bits, and `ExitCode` takes eight.
    Ok(u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from))
}

async fn launch(args: &LaunchArgs, agent: &Agent, mut settings: Settings, may_share: bool) -> Result<i32, Failure> {
    let Agent { name, title, package, .. } = agent;
    // On Windows this also finds npm's `.cmd` files.
    let program = which::which(name)
        .map_err(|_| format!("`{name}` is not on PATH. Install {title}: npm install --global {package}"))?;
    let mut temporary_log = tempfile::Builder::new().prefix("tooljig-").suffix(".log").tempfile()?.into_temp_path();
    // The log must stay off the terminal, which is the agent's.
    let log = settings.monitoring.log_file.get_or_insert_with(|| temporary_log.to_path_buf()).clone();
    let (_, flush) = serve::Log::start(&settings.monitoring)?;
    let proxy = Proxy::find_or_start(&settings, may_share).await?;
    let outcome = run_agent(args, &settings, agent, &program, &proxy).await;
    proxy.stop().await;

    let (code, counts) = outcome?;
    drop(flush);
    let has_news = settings.monitoring.verbose > 0
        || std::fs::read_to_string(&temporary_log).is_ok_and(|log| log.lines().any(is_warning));
    terminal::note(match counts {
        None => format!("tooljig: the proxy at {} has stopped", proxy.address),
        Some(counts) if !proxy.is_own() => format!("tooljig: {counts}, for all the proxy's clients"),
        Some(counts) if counts.failures > 0 || has_news => {
            temporary_log.disable_cleanup(log == *temporary_log);
            format!("tooljig: {counts}. The log is in {}", log.display())
        }
        Some(counts) => format!("tooljig: {counts}"),
    });
    Ok(code)
}

/// The agent has shown the user each turn that failed. Any other warning is only in the log.
fn is_warning(line: &str) -> bool {
    line.contains("WARN") && !line.contains("outcome")
}

/// The agent's exit code, and what the proxy did meanwhile if it still answers.
async fn run_agent(
    args: &LaunchArgs,
    settings: &Settings,
    agent: &Agent,
    program: &Path,
    proxy: &Proxy,
) -> Result<(i32, Option<TurnCounts>), Failure> {
    let listing = proxy.listing().await?;
    let [model, small] = args.models.choose(proxy, &listing).await?;
    let folder = private_folder()?;
    let (url, key) = (proxy.address.to_string(), proxy.key.as_deref().unwrap_or(NO_KEY).to_owned());
    let turn_timeout = settings.connections.turn_timeout;
    let target = LaunchTarget { url, key, model, small, turn_timeout, folder: folder.path().to_owned() };

    let mut command = process::command(program, &args.arguments);
    // Our settings include keys, and a model can have its agent print the environment.
    for name in crate::attach::own_variables() {
        command.env_remove(name);
    }
    for setting in (agent.settings)(&target) {
        setting.apply(&mut command)?;
    }
    bypass_web_proxies(&mut command, &target.url);
    command.args(&args.arguments);

    let (Model { name, context, .. }, url) = (&target.model, &target.url);
    let through = match &settings.file {
        _ if !proxy.is_own() => format!("the running proxy at {url}"),
        Some(file) => format!("{url}, which has read {}", file.display()),
        None => url.clone(),
    };
    let (title, server) = (agent.title, listing.server);
    let page = if proxy.has_page().await { format!(". Watch it at {url}/tooljig/") } else { String::new() };
    terminal::note(format_args!(
        "tooljig: starting {title} with `{name}` on {server} ({context} tokens), through {through}{page}"
    ));
    if proxy.is_own() && settings.monitoring.observe {
        terminal::note("warning: --observe is on, so nothing is fixed, and the server must speak the agent's own API");
    }
    warn_of_small_context(agent, &target.model);

    let before = proxy.metrics().await;
    let code = process::run(command).await.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
    Ok((code, before.zip(proxy.metrics().await).map(|(before, after)| TurnCounts::between(&before, &after))))
}

async fn print(args: &LaunchArgs, settings: &Settings, may_share: bool) -> Result<(), Failure> {
    let (url, proxy) = (proxy::usual_address(settings)?.to_string(), Proxy::find_or_start(settings, may_share).await?);
    let [model, small] = match proxy.listing().await {
        Ok(listing) => args.models.choose(&proxy, &listing).await?,
        Err(error) => {
            terminal::note(format_args!("warning: {error}"));
            args.models.assume()?
        }
    };
    if proxy.is_own() {
        terminal::note(format_args!("tooljig: these settings need `tooljig serve` running at {url}"));
    }
    let key = if settings.access.api_key.is_some() { "YOUR_KEY" } else { NO_KEY }.to_owned();
    let turn_timeout = settings.connections.turn_timeout;
    let mut target = LaunchTarget { url, key, model, small, turn_timeout, folder: PathBuf::new() };
    let text = match args.client {
        AgentOrEditor::Agent(agent) => {
            warn_of_small_context(agent, &target.model);
            target.folder = folders::config().unwrap_or_default().join("tooljig").join(agent.name);
            settings::describe(agent.name, &(agent.settings)(&target), &args.arguments)
        }
        AgentOrEditor::Editor(editor) => (editor.instructions)(&target),
    };
    Ok(terminal::print(&text)?)
}

/// Its files can hold keys, and other users share the temporary folder on Unix.
fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("tooljig-").tempdir()
}

/// Agents send even a request for loopback to the `HTTP_PROXY` that their environment names.
fn bypass_web_proxies(command: &mut Command, url: &str) {
    let Some(host) = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)) else { return };
    let names = ["no_proxy", "NO_PROXY"];
    let hosts = match names.into_iter().find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty())) {
        // This means every host only while it stands alone.
        Some(hosts) if hosts == "*" => hosts,
        Some(hosts) => format!("{hosts},{host}"),
        None => host,
    };
    command.envs(names.map(|name| (name, &hosts)));
}

/// An agent that has less room for its work than for its own prompt compacts its history at nearly every step.
fn warn_of_small_context(Agent { title, prompt_tokens, .. }: &Agent, Model { name, context, .. }: &Model) {
    let needed = 2 * prompt_tokens;
    if *context < needed {
        terminal::note(format_args!(
            "warning: `{name}` has a context of {context} tokens, and {title}'s own prompt and margin take about \
             {prompt_tokens}. It needs {needed} or more: raise the server's context (for Ollama, --max-context)"
        ));
    }
}
