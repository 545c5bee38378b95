//! Finds the model server and asks what it is. Servers start late, restart and swap models, so every answer expires.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::backend::{ContextWindow, Kind, Listing, Model};
use crate::chat::ApiError;
use crate::upstream::{Address, Client};

const LIFETIME: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// llama.cpp's router loads a model before it describes it.
const LOAD_TIMEOUT: Duration = Duration::from_mins(10);
/// llama.cpp answers to any name, so the names come from clients.
const MAX_MODELS: usize = 256;

/// Where the model server is.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    /// The one address that the user gave, or the candidates in order.
    pub(crate) addresses: Vec<Address>,
    /// Whether these are guesses, at which anything else may be listening.
    pub(crate) searched: bool,
    /// What the user says that the server is.
    pub(crate) kind: Option<Kind>,
}

impl Location {
    /// The `given` address, or else the `candidates`, or else the usual ports.
    pub(crate) fn new(given: Option<&Address>, candidates: &[Address], authorization: Option<&HeaderValue>) -> Self {
        let mut addresses = match given {
            Some(address) => vec![address.clone()],
            None if candidates.is_empty() => Address::usual(),
            None => candidates.to_vec(),
        };
        if let Some(authorization) = authorization {
            for address in &mut addresses {
                address.authorize(authorization.clone());
            }
        }
        Self { addresses, searched: given.is_none(), kind: None }
    }
}

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) address: Address,
    pub(crate) kind: Kind,
    pub(crate) models: Vec<String>,
}

struct Expiring<T> {
    value: Arc<T>,
    expires: Instant,
}

impl<T> Expiring<T> {
    fn new(value: Arc<T>) -> Self {
        Self { value, expires: Instant::now() + LIFETIME }
    }

    /// `None` tells one caller to ask the server again. Meanwhile the others make do with the old answer.
    fn fresh(&mut self) -> Option<Arc<T>> {
        let now = Instant::now();
        if now < self.expires {
            return Some(self.value.clone());
        }
        self.expires = now + LIFETIME;
        None
    }
}

#[derive(Default)]
struct Known {
    server: Option<Expiring<Server>>,
    models: HashMap<String, Expiring<Model>>,
    /// These outlive the rest: a context that shrank and grew again would reload its model twice.
    windows: HashMap<String, Arc<ContextWindow>>,
}

pub(crate) struct Detector {
    client: Client,
    location: Location,
    known: Mutex<Known>,
}

impl Detector {
    pub(crate) fn new(client: Client, location: Location) -> Self {
        Self { client, location, known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// After a failure, which may mean that the server has changed.
    pub(super) fn forget(&self) {
        let mut known = self.known();
        known.server = None;
        known.models.clear();
    }

    /// The server's address. It is probed only if it has to be found.
    pub(crate) async fn address(&self, headers: &HeaderMap) -> Result<Address, ApiError> {
        match self.location.addresses.first() {
            Some(address) if !self.location.searched => Ok(address.clone()),
            _ => Ok(self.server(headers).await?.address.clone()),
        }
    }

    pub(crate) async fn server(&self, headers: &HeaderMap) -> Result<Arc<Server>, ApiError> {
        let last = {
            let mut known = self.known();
            if let Some(server) = known.server.as_mut().and_then(Expiring::fresh) {
                return Ok(server);
            }
            known.server.as_ref().map(|last| last.value.clone())
        };

        // A server that still answers stays ours, whatever else has been started since.
        let mut addresses: Vec<&Address> = self.location.addresses.iter().collect();
        addresses.sort_by_key(|address| last.as_ref().is_none_or(|last| last.address != **address));
        for address in addresses {
            let last = last.clone().filter(|last| last.address == *address);
            match (self.identify(address, headers).await, last) {
                (Ok(Some(server)), last) => {
                    let (server, mut known) = (Arc::new(server), self.known());
                    if last.is_none_or(|last| (last.kind, &last.models) != (server.kind, &server.models)) {
                        known.models.clear();
                    }
                    known.server = Some(Expiring::new(server.clone()));
                    return Ok(server);
                }
                (Ok(None), Some(last)) => return Ok(last),
                _ if self.location.searched => {}
                // The request itself will bring out what is wrong, so this guess is not remembered.
                (Ok(None), None) => {
                    let kind = self.location.kind.unwrap_or(Kind::Generic);
                    return Ok(Arc::new(Server { address: address.clone(), kind, models: Vec::new() }));
                }
                (Err(error), _) => {
                    self.forget();
                    return Err(error);
                }
            }
        }
        self.forget();
        let tried: Vec<String> = self.location.addresses.iter().map(ToString::to_string).collect();
        Err(ApiError::bad_gateway(format!(
            "no model server answers at {}; start one, or name it with --upstream",
            tried.join(", ")
        )))
    }

    /// `None` if something is there, and is too busy or too guarded to tell what it is.
    async fn identify(&self, address: &Address, headers: &HeaderMap) -> Result<Option<Server>, ApiError> {
        let Some(response) = self.probe(address, "/v1/models", headers, None, PROBE_TIMEOUT).await? else {
            return Ok(None);
        };
        let banner = response.headers().get(header::SERVER).and_then(|value| value.to_str().ok());
        let listing = Listing::read(banner.unwrap_or_default(), response.body());

        let mut kind = listing.kind;
        if kind.is_none() && (self.location.kind.is_none() || self.location.searched) {
            let Some(version) = self.probe(address, "/api/version", headers, None, PROBE_TIMEOUT).await? else {
                return Ok(None);
            };
            kind = (version.status().is_success() && Kind::is_ollama_version(version.body())).then_some(Kind::Ollama);
        }
        let has_no_list = !self.location.searched && response.status() == StatusCode::NOT_FOUND;
        let is_known = kind.is_some() || listing.models.is_some() || has_no_list;
        Ok(is_known.then(|| Server {
            address: address.clone(),
            kind: self.location.kind.or(kind).unwrap_or(Kind::Generic),
            models: listing.models.unwrap_or_default(),
        }))
    }

    /// Only ever for a model that a client has asked for, since asking can load it.
    pub(crate) async fn model(&self, server: &Server, name: &str, headers: &HeaderMap) -> Result<Arc<Model>, ApiError> {
        let name = if server.kind == Kind::Ollama { full_name(name) } else { name.to_owned() };
        if let Some(model) = self.known().models.get_mut(&name).and_then(Expiring::fresh) {
            return Ok(model);
        }
        let model = match server.kind {
            Kind::LlamaCpp => self.llama_cpp_model(&server.address, &name, headers).await,
            Kind::Ollama => self.ollama_model(&server.address, &name, headers).await,
            Kind::Generic => Ok(None),
        };
        let model = model.inspect_err(|_| self.forget())?.map(Arc::new);

        let mut known = self.known();
        let Some(model) = model else {
            let last = known.models.get(&name).map(|last| last.value.clone());
            return Ok(last.unwrap_or_else(|| Arc::new(Model::unknown(server.kind))));
        };
        if known.models.len() >= MAX_MODELS {
            known.models.clear();
        }
        known.models.insert(name, Expiring::new(model.clone()));
        Ok(model)
    }

    async fn llama_cpp_model(
        &self,
        address: &Address,
        name: &str,
        headers: &HeaderMap,
    ) -> Result<Option<Model>, ApiError> {
        let mut props = self.document(address, "/props", headers, None, PROBE_TIMEOUT).await?;
        if props.as_ref().is_some_and(|props| props["role"] == "router") {
            let path = format!("/props?model={}", utf8_percent_encode(name, NON_ALPHANUMERIC));
            props = self.document(address, &path, headers, None, LOAD_TIMEOUT).await?;
        }
        Ok(props.as_ref().map(Model::of_llama_cpp))
    }

    async fn ollama_model(
        &self,
        address: &Address,
        name: &str,
        headers: &HeaderMap,
    ) -> Result<Option<Model>, ApiError> {
        let question = json!({"model": name.strip_suffix(":latest").unwrap_or(name)});
        let (version, show, running) = tokio::try_join!(
            self.document(address, "/api/version", headers, None, PROBE_TIMEOUT),
            self.document(address, "/api/show", headers, Some(&question), PROBE_TIMEOUT),
            self.document(address, "/api/ps", headers, None, PROBE_TIMEOUT),
        )?;
        let is_ours = |entry: &&Value| entry["name"].as_str().is_some_and(|listed| full_name(listed) == name);
        let running = running.as_ref().and_then(|running| running["models"].as_array()?.iter().find(is_ours));
        // Only a model that exists gets a window, which bounds their number.
        Ok(show.map(|show| {
            let window = self.known().windows.entry(name.to_owned()).or_default().clone();
            Model::of_ollama(&version.unwrap_or_default(), &show, running, window)
        }))
    }

    /// The body of a successful probe.
    async fn document(
        &self,
        address: &Address,
        path: &str,
        headers: &HeaderMap,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Option<Value>, ApiError> {
        let response = self.probe(address, path, headers, body, timeout).await?;
        Ok(response.filter(|response| response.status().is_success()).map(Response::into_body))
    }

    /// `None` after `timeout`: a busy server is slow to answer, and still there.
    async fn probe(
        &self,
        address: &Address,
        path: &str,
        headers: &HeaderMap,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Option<Response<Value>>, ApiError> {
        tokio::time::timeout(timeout, self.client.ask_json(address, path, headers, body)).await.ok().transpose()
    }
}

/// Ollama takes `Granite` and `granite:latest` for the same model.
fn full_name(name: &str) -> String {
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    name.to_ascii_lowercase() + if has_tag { "" } else { ":latest" }
}
