//! A proxy inside another command's process, for that command alone.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;

use crate::cli::serve::bearer;
use crate::cli::{Cli, Failure, config};
use crate::engine::{Engine, Location};
use crate::monitor::Monitor;
use crate::registry::{Config, Registry};
use crate::server::{self, App, Guard, Key, Shutdown, Sites};
use crate::upstream::{Address, Client};

/// Starts one in front of `upstream`, until the runtime ends. `flags` are those of `serve`, and variables and a file
/// count as they do there, but only for how turns are run: it attaches no tools, and has a port and a key of its own.
pub(in crate::cli) async fn start(flags: Vec<String>, upstream: &Address) -> Result<Address, Failure> {
    const KEY_CHARS: usize = 32;
    let words = ["tooljig".to_owned()].into_iter().chain(flags).map(OsString::from).collect();
    let (Cli { command: None, serve }, file) = config::parse(words)? else {
        return Err("expected flags of `tooljig serve`, and no command".into());
    };
    let args = serve.with_tables(file.as_ref())?;
    let settings = args.settings()?;
    let attached = args.attach.config(settings.policy.unknown_keys, settings.policy.repair)?;
    let client = Client::with_silence_limit(upstream.is_https(), Some(args.limits.upstream_timeout))?;
    let location = Location { addresses: vec![upstream.clone()], searched: false, kind: args.backend.kind() };

    // It holds the server's key, so other users of the machine must not get in.
    let key: String = std::iter::repeat_with(fastrand::alphanumeric).take(KEY_CHARS).collect();
    let app = App {
        engine: Arc::new(Engine::new(client, location, settings, Monitor::new(false))),
        registry: Arc::new(Registry::start(Config { sources: Vec::new(), ..attached })?),
        keep_alive: args.keep_alive,
        tokenizer: None,
        observes: false,
        guard: Guard { sites: Sites::new(true, "localhost", Vec::new(), Vec::new()), key: Some(Key::new(&key)) },
        limits: args.limits.of_clients(),
        shutdown: Shutdown::default(),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut address: Address = listener.local_addr()?.to_string().parse()?;
    if let Some(authorization) = bearer(Some(&key), "the proxy's key")? {
        address.authorize(authorization);
    }
    tokio::spawn(server::serve(listener, Arc::new(app)));
    Ok(address)
}
