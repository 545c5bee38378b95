//! `tooljig serve`: starts the proxy on its runtime, and prints the banner.

mod log;
mod log_file;
mod log_queue;
mod progress;
mod proxy;
mod reload;
mod server_status;
mod signals;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use tokio::net::TcpListener;

pub(super) use log::Log;
pub(super) use proxy::{random_key, start_for_bench, start_for_launch};

use super::Failure;
use crate::config::{SettingSources, Settings};
use crate::engine::Engine;
use crate::schema::listing;
use crate::server;

pub(super) fn run(sources: SettingSources) -> Result<ExitCode, Failure> {
    let settings = sources.read()?;
    let (log, _flush) = Log::start(&settings.monitoring)?;
    #[cfg(unix)]
    make_room_for_sockets(settings.connections.max_connections);
    let outcome = on_runtime(serve(sources, &settings, log));
    // Nobody sees the standard error of a service.
    if let (Err(failure), Some(_)) = (&outcome, &settings.monitoring.log_file) {
        tracing::error!(cause = ?failure.to_string(), "could not start");
    }
    outcome
}

/// Raises the limit on open files. A turn takes two sockets, and the default is 256 on macOS and 1,024 on Linux.
#[cfg(unix)]
fn make_room_for_sockets(connections: usize) {
    const OTHER_FILES: u64 = 512;
    let wanted = (connections as u64).saturating_mul(2).saturating_add(OTHER_FILES);
    if let Some(granted) = rlimit::increase_nofile_limit(wanted).ok().filter(|granted| *granted < wanted) {
        tracing::warn!(granted, wanted, "the system allows too few open files for --max-connections");
    }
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

async fn serve(sources: SettingSources, settings: &Settings, log: Log) -> Result<ExitCode, Failure> {
    let listener = TcpListener::bind(&settings.server.listen).await;
    let listener = listener.map_err(|error| format!("cannot listen on {}: {error}", settings.server.listen))?;
    let own = listener.local_addr()?;
    let location = proxy::location(settings, own)?;
    let on_loopback = own.ip().to_canonical().is_loopback();
    let guard = proxy::guard(settings, on_loopback)?;
    if !on_loopback && guard.keys.is_empty() {
        if !settings.tool_sources.is_empty() {
            return Err(format!("any client can run attached tools, so listening on {own} needs --api-key").into());
        }
        tracing::warn!("listening beyond loopback with no --api-key: whoever can reach {own} can use the model server");
    }
    let app = proxy::app(settings, location, guard)?;

    signals::stop_on_request(app.shutdown.clone(), settings.connections.shutdown_timeout)?;
    reload::start(app.clone(), sources, settings.clone())?;
    let (engine, config, observes) = (app.engine.clone(), settings.file.clone(), settings.monitoring.observe);
    log.board.clone().show(engine.monitor.clone())?;
    tokio::spawn(async move {
        print_banner(&engine, own, config, observes, log).await;
        server_status::log_changes(&engine).await;
    });
    server::serve(listener, app.clone()).await;
    app.registry.shutdown().await;
    Ok(ExitCode::SUCCESS)
}

async fn print_banner(engine: &Engine, own: SocketAddr, config: Option<PathBuf>, observes: bool, mut log: Log) {
    let mut lines = vec![format!("tooljig {} is listening on http://{own}", env!("CARGO_PKG_VERSION"))];
    lines.extend(config.map(|path| format!("  Config:  {}", path.display())));
    let presence = engine.detector.look().await;
    lines.push(format!("  Server:  {}", server_status::describe(&presence)));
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
