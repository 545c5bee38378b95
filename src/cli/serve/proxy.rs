//! Builds a proxy from its settings: for `serve`, and inside the process of `launch` or `bench`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use ring::rand::{self, SystemRandom};
use tokio::net::TcpListener;

use crate::attach::{Registry, SourceList};
use crate::cli::{Failure, flags};
use crate::config::{MonitoringSettings, Settings, bearer, secret};
use crate::engine::Engine;
use crate::monitor::{Monitor, Recorder};
use crate::recording::Folder;
use crate::server::{self, AccessGuard, ApiKey, App, Shutdown, Sites};
use crate::upstream::tokenizer::Tokenizer;
use crate::upstream::{Address, HttpClient, ServerLocation};

/// Where a proxy that listens at `own` looks for its model server.
pub(super) fn location(settings: &Settings, own: SocketAddr) -> Result<ServerLocation, Failure> {
    let server = &settings.server;
    if let Some(address) = server.upstream.as_ref().filter(|address| address.leads_to(own)) {
        return Err(format!("--upstream {address} is tooljig itself").into());
    }
    let authorization = bearer(settings.access.upstream_api_key.as_deref(), "--upstream-api-key")?;
    let mut location = ServerLocation::new(server.upstream.as_ref(), &server.candidates, authorization.as_ref());
    location.addresses.retain(|address| !address.leads_to(own));
    Ok(ServerLocation { kind: server.backend, ..location })
}

pub(super) fn guard(Settings { access, .. }: &Settings, on_loopback: bool) -> Result<AccessGuard, Failure> {
    let machine = gethostname::gethostname();
    let sites =
        Sites::new(on_loopback, &machine.to_string_lossy(), access.allow_host.clone(), access.allow_origin.clone());
    Ok(AccessGuard { sites, keys: Vec::from_iter(secret(access.api_key.as_deref(), "--api-key")?.map(ApiKey::new)) })
}

/// Builds the proxy, and starts its attached tools.
pub(super) fn app(settings: &Settings, location: ServerLocation, guard: AccessGuard) -> Result<Arc<App>, Failure> {
    let tokenizer = settings.server.tokenizer.as_deref().map(Tokenizer::load).transpose()?;
    let needs_roots = location.addresses.iter().any(Address::is_https);
    let client = HttpClient::with_silence_limit(needs_roots, Some(settings.connections.upstream_timeout))?;
    Ok(Arc::new(App {
        engine: Arc::new(Engine::new(client, location, settings.engine(), monitor(settings)?)),
        registry: Arc::new(Registry::start(settings.attached()?)?),
        keep_alive: settings.server.keep_alive,
        tokenizer,
        observes: settings.monitoring.observe,
        guard,
        limits: settings.client_limits(),
        shutdown: Shutdown::default(),
    }))
}

fn monitor(settings: &Settings) -> Result<Monitor, Failure> {
    let monitoring = &settings.monitoring;
    let recorder = monitoring.record.as_deref().map(|path| {
        let folder = Folder::open(path, monitoring.max_record_size);
        let recorder = folder.and_then(|it| Recorder::to_folder(it, settings.recorded(), monitoring.record_all));
        recorder.map_err(|error| format!("--record {}: {error}", path.display()))
    });
    Ok(Monitor::new(!monitoring.no_page).with_recorder(recorder.transpose()?))
}

/// Starts the proxy that `serve` would, but on a free port of loopback, until the runtime ends. It takes `agents_key`
/// beside `--api-key`.
pub(in crate::cli) async fn start_for_launch(
    settings: &Settings,
    agents_key: Option<&str>,
) -> Result<(Address, Arc<App>), Failure> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let own = listener.local_addr()?;
    let mut guard = guard(settings, true)?;
    guard.keys.extend(agents_key.map(ApiKey::new));
    let app = app(settings, location(settings, own)?, guard)?;
    tokio::spawn(server::serve(listener, app.clone()));
    Ok((own.to_string().parse()?, app))
}

/// Starts a proxy in front of `upstream`, until the runtime ends. Flags, variables and a file count as they do for
/// `serve`, but only for how turns are run: this proxy attaches no tools, and has a port and a key of its own. It reads
/// no file that is not named, so that a measurement does not depend on the user's own.
pub(in crate::cli) async fn start_for_bench(words: &[String], upstream: &Address) -> Result<Address, Failure> {
    let mut settings = flags::sources(flags::parse(words), false)?.read()?;
    (settings.tool_sources, settings.server.tokenizer) = (SourceList::default(), None);
    settings.monitoring = MonitoringSettings { observe: false, no_page: true, record: None, ..settings.monitoring };
    let location = ServerLocation { addresses: vec![upstream.clone()], searched: false, kind: settings.server.backend };

    // The key keeps other users of the machine out, since the proxy sends the server's own key for its clients.
    let key = random_key()?;
    let guard =
        AccessGuard { sites: Sites::new(true, "localhost", Vec::new(), Vec::new()), keys: vec![ApiKey::new(&key)] };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut address: Address = listener.local_addr()?.to_string().parse()?;
    if let Some(authorization) = bearer(Some(&key), "the proxy's key")? {
        address.authorize(authorization);
    }
    tokio::spawn(server::serve(listener, app(&settings, location, guard)?));
    Ok(address)
}

pub(in crate::cli) fn random_key() -> Result<String, Failure> {
    let random = rand::generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| "the system gives no random bytes")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random.expose()))
}
