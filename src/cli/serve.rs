//! `tooljig serve`: the flags, the banner, and the runtime that the proxy runs on.

mod access;
pub(super) mod attach;
#[cfg(windows)]
mod console;
pub(super) mod embedded;
#[cfg(unix)]
mod hangup;
mod launched;
mod limits;
mod log_file;
mod log_queue;
mod lookout;
mod progress;
mod reload;
mod signals;
mod tables;
pub(super) mod turn_flags;
pub(super) mod units;
mod watch;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use tokio::net::TcpListener;

use access::AccessFlags;
pub(super) use access::{bearer, random_key};
use attach::AttachFlags;
use limits::LimitFlags;
use reload::{Loaded, Reloader};
use signals::Signals;
pub(super) use tables::Tables;
pub(super) use turn_flags::TurnFlags;
use units::seconds;
use watch::{Log, WatchFlags};

use super::Failure;
use super::config::File;
use crate::attach::Registry;
use crate::backend::{BackendConfig, ServerKind};
use crate::engine::{Engine, Settings};
use crate::policy::Policy;
use crate::recording;
use crate::schema::listing;
use crate::server::{self, AccessGuard, App, Shutdown};
use crate::upstream::tokenizer::Tokenizer;
use crate::upstream::{Address, Alias, HttpClient, ServerLocation};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    turn_flags: TurnFlags,

    /// A TOML file whose keys are these flags, in place of ~/.config/tooljig/config.toml
    ///
    /// A flag beats a variable, which beats the file
    #[arg(long, env = "TOOLJIG_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// Do not read the user's own configuration file
    #[arg(long, env = "TOOLJIG_NO_CONFIG")]
    no_config: bool,

    #[arg(skip)]
    tables: Tables,

    #[arg(skip)]
    loaded: Loaded,

    /// The model server. Without it, the usual local ports are tried
    #[arg(long, env = "TOOLJIG_UPSTREAM", value_name = "URL")]
    upstream: Option<Address>,

    /// Where to look when there is no --upstream, in place of the usual ports
    #[arg(long, env = "TOOLJIG_CANDIDATES", value_name = "URL,...", value_delimiter = ',')]
    candidates: Vec<Address>,

    /// The kind of server
    #[arg(long, env = "TOOLJIG_BACKEND", value_enum, default_value_t)]
    backend: BackendFlag,

    /// The address to listen on
    #[arg(long, env = "TOOLJIG_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:11480", value_parser = listen_address)]
    listen: String,

    #[command(flatten)]
    policy: Policy,

    /// Answer a model name that matches PATTERN with MODEL, as in 'claude-*=qwen3'
    #[arg(long, env = "TOOLJIG_ALIAS", value_name = "PATTERN=MODEL,...", value_delimiter = ',')]
    alias: Vec<Alias>,

    /// The largest context to ask Ollama for when a prompt does not fit
    #[arg(long, env = "TOOLJIG_MAX_CONTEXT", value_name = "TOKENS", default_value_t = 65_536, value_parser = clap::value_parser!(u64).range(1..))]
    max_context: u64,

    /// Leave Ollama's default repetition penalty on in tool turns
    #[arg(long, env = "TOOLJIG_KEEP_REPEAT_PENALTY")]
    keep_repeat_penalty: bool,

    /// Always leave it to Ollama's template to show the model its tools
    #[arg(long, env = "TOOLJIG_NO_WHOLE_TOOLS")]
    no_whole_tools: bool,

    /// How long a stream may be silent before it gets a keep-alive
    #[arg(long, env = "TOOLJIG_KEEP_ALIVE", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    keep_alive: Duration,

    /// The model's tokenizer.json, to count tokens where the server cannot
    #[arg(long, env = "TOOLJIG_TOKENIZER", value_name = "FILE")]
    tokenizer: Option<PathBuf>,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    limits: LimitFlags,

    #[command(flatten)]
    attach: AttachFlags,

    #[command(flatten)]
    watch: WatchFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum BackendFlag {
    /// Ask the server
    #[default]
    Auto,
    #[value(name = "llama.cpp", aliases = ["llama-cpp", "llamacpp", "llama"])]
    LlamaCpp,
    Ollama,
    Vllm,
    Sglang,
    /// Any server of Chat Completions
    #[value(alias = "generic")]
    Openai,
}

impl BackendFlag {
    fn kind(self) -> Option<ServerKind> {
        match self {
            Self::Auto => None,
            Self::LlamaCpp => Some(ServerKind::LlamaCpp),
            Self::Ollama => Some(ServerKind::Ollama),
            Self::Vllm => Some(ServerKind::Vllm),
            Self::Sglang => Some(ServerKind::Sglang),
            Self::Openai => Some(ServerKind::Generic),
        }
    }
}

/// Parses `HOST:PORT`. A port alone means that port on loopback.
fn listen_address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.trim().rsplit_once(':').unwrap_or(("", text.trim()));
    let port: u16 = port.parse().ok().filter(|_| !host.contains('/')).ok_or("expected HOST:PORT, or a port")?;
    Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
}

impl Args {
    pub(super) fn with_tables(self, file: Option<&File>) -> Result<Self, Failure> {
        let mut loaded = Loaded { reads_user_file: !self.no_config, ..Loaded::default() };
        let Some(file) = file else { return Ok(Self { loaded, ..self }) };
        (loaded.path, loaded.settings) = (Some(file.path.clone()), file.in_force.clone());
        Ok(Self { tables: Tables::read(file)?, loaded, ..self })
    }

    /// Finds what would keep `serve` from starting, without starting anything.
    pub(super) fn validate(&self) -> Result<(), Failure> {
        self.watch.validate()?;
        self.settings()?;
        self.attached().map(drop)
    }

    pub(super) fn shutdown_timeout(&self) -> Duration {
        self.limits.shutdown_timeout
    }

    pub(super) fn has_log_file(&self) -> bool {
        self.watch.log_file.is_some()
    }

    fn attached(&self) -> Result<crate::attach::Config, Failure> {
        let mut attached = self.attach.config(self.policy.unknown_keys, self.policy.repair)?;
        self.tables.amend(&mut attached.rules)?;
        Ok(attached)
    }

    fn settings(&self) -> Result<Settings, Failure> {
        let limits = self.limits.of_replies();
        let policy = Policy { limits, rules: self.tables.rules()?, ..self.policy.clone() };
        let backend_config = BackendConfig {
            max_context: self.max_context,
            keep_repeat_penalty: self.keep_repeat_penalty,
            whole_tools: !self.no_whole_tools,
            limits,
        };
        Ok(Settings { policy, backend_config, aliases: self.alias.clone() })
    }

    /// The settings as a recording has them.
    fn recorded(&self) -> recording::Settings {
        self.turn_flags.clone().into_settings(&self.tables)
    }

    fn location(&self, own: SocketAddr) -> Result<ServerLocation, Failure> {
        if let Some(address) = self.upstream.as_ref().filter(|address| address.leads_to(own)) {
            return Err(format!("--upstream {address} is tooljig itself").into());
        }
        let authorization = self.access.upstream_authorization()?;
        let mut location = ServerLocation::new(self.upstream.as_ref(), &self.candidates, authorization.as_ref());
        location.addresses.retain(|address| !address.leads_to(own));
        Ok(ServerLocation { kind: self.backend.kind(), ..location })
    }

    /// Builds the proxy, and starts its attached tools.
    fn app(&self, location: ServerLocation, guard: AccessGuard) -> Result<Arc<App>, Failure> {
        let tokenizer = self.tokenizer.as_deref().map(Tokenizer::load).transpose()?;
        let needs_roots = location.addresses.iter().any(Address::is_https);
        let client = HttpClient::with_silence_limit(needs_roots, Some(self.limits.upstream_timeout))?;
        Ok(Arc::new(App {
            engine: Arc::new(Engine::new(client, location, self.settings()?, self.watch.monitor(self.recorded())?)),
            registry: Arc::new(Registry::start(self.attached()?)?),
            keep_alive: self.keep_alive,
            tokenizer,
            observes: self.watch.observe,
            guard,
            limits: self.limits.of_clients(),
            shutdown: Shutdown::default(),
        }))
    }
}

pub(super) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (log, _flush) = args.watch.start_logging()?;
    #[cfg(unix)]
    args.limits.make_room_for_sockets();
    let outcome = on_runtime(serve(args, log));
    // Nobody sees the standard error of a service.
    if let (Err(failure), true) = (&outcome, args.has_log_file()) {
        tracing::error!(cause = ?failure.to_string(), "could not start");
    }
    outcome
}

/// Runs a command that starts a proxy.
pub(super) fn on_runtime<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // One thread moves the bytes for many model servers, and costly work goes aside. Waking a second one for each
    // request would take longer than the request.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // Dropping the runtime would wait for abandoned work, such as a costly validation.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn serve(args: &Args, log: Log) -> Result<ExitCode, Failure> {
    let listener = TcpListener::bind(&args.listen).await;
    let listener = listener.map_err(|error| format!("cannot listen on {}: {error}", args.listen))?;
    let own = listener.local_addr()?;
    let location = args.location(own)?;
    let on_loopback = own.ip().to_canonical().is_loopback();
    let guard = args.access.guard(on_loopback)?;
    if !on_loopback && guard.keys.is_empty() {
        if !args.attach.is_empty() {
            return Err(format!("any client can run attached tools, so listening on {own} needs --api-key").into());
        }
        tracing::warn!("listening beyond loopback with no --api-key: whoever can reach {own} can use the model server");
    }
    let app = args.app(location, guard)?;

    #[cfg(windows)]
    console::stop_on_close(app.shutdown.clone())?;
    tokio::spawn(Signals::catch()?.drive(app.shutdown.clone(), args.limits.shutdown_timeout));
    #[cfg(unix)]
    hangup::stop_with_terminal(app.shutdown.clone(), args.limits.shutdown_timeout)?;
    Reloader::start(app.clone(), args.loaded.clone())?;
    let (engine, config, observes) = (app.engine.clone(), args.loaded.path.clone(), args.watch.observe);
    log.board.clone().show(engine.monitor.clone())?;
    tokio::spawn(async move {
        print_banner(&engine, own, config, observes, log).await;
        lookout::tell_changes(&engine).await;
    });
    server::serve(listener, app.clone()).await;
    app.registry.shutdown().await;
    Ok(ExitCode::SUCCESS)
}

async fn print_banner(engine: &Engine, own: SocketAddr, config: Option<PathBuf>, observes: bool, mut log: Log) {
    let mut lines = vec![format!("tooljig {} is listening on http://{own}", env!("CARGO_PKG_VERSION"))];
    lines.extend(config.map(|path| format!("  Config:  {}", path.display())));
    let presence = engine.detector.look().await;
    lines.push(format!("  Server:  {}", lookout::describe(&presence)));
    let models = presence.server.iter().map(|server| &server.models).filter(|models| !models.is_empty());
    lines.extend(models.map(|models| format!("  Models:  {}", listing(models))));
    lines.extend(
        observes.then(|| "  Mode:    --observe is on, so faults are only reported and nothing is fixed.".to_owned()),
    );
    lines.extend(engine.monitor.keeps_history().then(|| format!("  Turns:   http://{own}/tooljig/")));
    lines.extend(engine.monitor.folder().map(|folder| format!("  Records: {}", folder.path().display())));
    lines.push(format!(
        "  Give your editor http://{own}/v1 as its OpenAI URL, or http://{own} for Ollama or Anthropic."
    ));
    for line in lines {
        log.announce(&line);
    }
}
