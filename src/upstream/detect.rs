//! Finds the model server and asks what it is. Servers start late, restart and swap models, so every answer expires.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde_json::Value;

use super::health::{Condition, PresenceTracker};
use super::{Address, Alias, HttpClient};
use crate::backend::{self, ContextWindows, Probe, ProbeAnswer, ServedModel, ServerKind};
use crate::chat::ApiError;

const LIFETIME: Duration = Duration::from_secs(3);
/// An answer that was slow to come lasts this many times as long as it took, so that few requests wait for one.
const LIFETIMES_PER_WAIT: u32 = 10;
const MAX_LIFETIME: Duration = Duration::from_mins(1);
/// llama.cpp answers to any name, so the names come from clients.
const MAX_MODELS: usize = 256;

/// Where the model server is.
#[derive(Clone, Debug)]
pub(crate) struct ServerLocation {
    /// The one address that the user gave, or the candidates in order.
    pub(crate) addresses: Vec<Address>,
    /// Whether these are guesses, at which anything else may be listening.
    pub(crate) searched: bool,
    /// What the user says that the server is.
    pub(crate) kind: Option<ServerKind>,
}

impl ServerLocation {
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
pub(crate) struct ModelServer {
    pub(crate) address: Address,
    pub(crate) kind: ServerKind,
    pub(crate) models: Vec<String>,
}

/// A model, and for recordings the answers that it was read from.
pub(crate) struct DescribedModel {
    model: ServedModel,
    pub(crate) answers: Vec<ProbeAnswer>,
}

impl std::ops::Deref for DescribedModel {
    type Target = ServedModel;

    fn deref(&self) -> &ServedModel {
        &self.model
    }
}

struct Expiring<T> {
    value: Arc<T>,
    expires: Instant,
}

impl<T> Expiring<T> {
    fn new(value: Arc<T>, asked: Instant) -> Self {
        Self { value, expires: Instant::now() + (asked.elapsed() * LIFETIMES_PER_WAIT).clamp(LIFETIME, MAX_LIFETIME) }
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
struct DetectionCache {
    server: Option<Expiring<ModelServer>>,
    models: HashMap<String, Expiring<DescribedModel>>,
}

/// Finds the model server, and remembers for a few seconds what it has said of itself and its models.
pub(crate) struct Detector {
    client: HttpClient,
    location: ServerLocation,
    known: Mutex<DetectionCache>,
    windows: ContextWindows,
    keeps_answers: bool,
    pub(super) aliases: Vec<Alias>,
    pub(crate) tracker: PresenceTracker,
}

/// Probes one server, with one client's headers.
struct HttpProbe<'a> {
    client: &'a HttpClient,
    address: &'a Address,
    headers: &'a HeaderMap,
    /// Where the answers are kept, if they are.
    answers: Option<&'a Mutex<Vec<ProbeAnswer>>>,
}

impl Probe for HttpProbe<'_> {
    async fn ask(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Option<Response<Value>>, ApiError> {
        // Boxed, or the future of every turn would have this one's size.
        let asking = Box::pin(self.client.ask_json(self.address, path, self.headers, body));
        let response = tokio::time::timeout(timeout, asking).await.ok().transpose()?;
        if let (Some(answers), Some(response)) = (self.answers, &response) {
            answers.lock().unwrap_or_else(PoisonError::into_inner).push(ProbeAnswer::new(path, response));
        }
        Ok(response)
    }
}

impl Detector {
    pub(crate) fn new(client: HttpClient, location: ServerLocation) -> Self {
        let (known, windows, tracker) = Default::default();
        Self { client, location, known, windows, keeps_answers: false, aliases: Vec::new(), tracker }
    }

    pub(crate) fn with_aliases(self, aliases: Vec<Alias>) -> Self {
        Self { aliases, ..self }
    }

    /// Keeps the answers that each model was read from, for recordings.
    pub(crate) fn keeping_answers(self, keeps_answers: bool) -> Self {
        Self { keeps_answers, ..self }
    }

    pub(crate) fn probe<'a>(&'a self, address: &'a Address, headers: &'a HeaderMap) -> impl Probe {
        HttpProbe { client: &self.client, address, headers, answers: None }
    }

    fn known(&self) -> MutexGuard<'_, DetectionCache> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Expires every answer after a failure, since the server may have changed. Its address is still tried first.
    pub(crate) fn expire(&self) {
        let mut known = self.known();
        known.server.iter_mut().for_each(|server| server.expires = Instant::now());
        known.models.clear();
    }

    /// Notes that the server has not answered at all.
    pub(crate) fn lose(&self, error: &ApiError) {
        self.expire();
        self.tracker.note_down(error);
    }

    pub(super) fn is_searched(&self) -> bool {
        self.location.searched
    }

    /// The server's address. It is probed only if it has to be found.
    pub(crate) async fn address(&self, headers: &HeaderMap) -> Result<Address, ApiError> {
        match self.location.addresses.first() {
            Some(address) if !self.location.searched => Ok(address.clone()),
            _ => Ok(self.server(headers).await?.address.clone()),
        }
    }

    pub(crate) async fn server(&self, headers: &HeaderMap) -> Result<Arc<ModelServer>, ApiError> {
        let last = {
            let mut known = self.known();
            if let Some(server) = known.server.as_mut().and_then(Expiring::fresh) {
                return Ok(server);
            }
            known.server.as_ref().map(|last| last.value.clone())
        };
        let found = self.search(last, headers).await;
        found.inspect(|server| self.tracker.note_server(server)).inspect_err(|error| self.tracker.note_down(error))
    }

    /// Asks what is at `address`. A guessed address gets no key until it has shown itself a model server.
    async fn identify(
        &self,
        address: &Address,
        headers: &HeaderMap,
    ) -> Result<Option<(ServerKind, Vec<String>)>, ApiError> {
        let ServerLocation { kind, searched, .. } = self.location;
        if searched {
            let found = backend::identify(&self.probe(&address.without_key(), &HeaderMap::new()), kind, true).await?;
            if found.as_ref().is_none_or(|(_, models)| !models.is_empty()) {
                return Ok(found);
            }
        }
        backend::identify(&self.probe(address, headers), kind, searched).await
    }

    /// Whether a server that can no longer say what it is has given its port up to another program.
    async fn is_replaced(&self, address: &Address) -> bool {
        let listing = self.probe(&address.without_key(), &HeaderMap::new()).ask("/v1/models", None, LIFETIME).await;
        listing.is_ok_and(|it| it.is_some_and(|it| it.status().is_success() || it.status() == StatusCode::NOT_FOUND))
    }

    async fn search(&self, last: Option<Arc<ModelServer>>, headers: &HeaderMap) -> Result<Arc<ModelServer>, ApiError> {
        // A server that still answers stays ours, whatever else has been started since.
        let mut addresses: Vec<&Address> = self.location.addresses.iter().collect();
        addresses.sort_by_key(|address| last.as_ref().is_none_or(|last| last.address != **address));
        for address in addresses {
            let last = last.clone().filter(|last| last.address == *address);
            let (ServerLocation { kind, searched, .. }, asked) = (&self.location, Instant::now());
            let (kind, searched) = (*kind, *searched);
            let found = self.identify(address, headers).await;
            let is_slow = asked.elapsed() > LIFETIME;
            match (found, last) {
                (Ok(Some((kind, models))), last) => {
                    let (server, mut known) =
                        (Arc::new(ModelServer { address: address.clone(), kind, models }), self.known());
                    if last.is_none_or(|last| (last.kind, &last.models) != (server.kind, &server.models)) {
                        known.models.clear();
                    }
                    known.server = Some(Expiring::new(server.clone(), asked));
                    return Ok(server);
                }
                (Ok(None), Some(last)) if is_slow || !searched || !self.is_replaced(address).await => {
                    if is_slow {
                        self.tracker.note_probe(Condition::NotAnswering);
                    }
                    self.known().server = Some(Expiring::new(last.clone(), asked));
                    return Ok(last);
                }
                _ if searched => {}
                (Ok(None), _) => {
                    let kind = kind.unwrap_or(ServerKind::Generic);
                    let guess = Arc::new(ModelServer { address: address.clone(), kind, models: Vec::new() });
                    // After a quick refusal the request itself brings out what is wrong, so the guess is not
                    // remembered.
                    if is_slow {
                        self.tracker.note_probe(Condition::NotAnswering);
                        tracing::warn!(
                            "the server at {address} is too slow to say what it is, and is used as {}",
                            kind.name()
                        );
                        self.known().server = Some(Expiring::new(guess.clone(), asked));
                    }
                    return Ok(guess);
                }
                (Err(error), _) => {
                    *self.known() = DetectionCache::default();
                    return Err(error);
                }
            }
        }
        *self.known() = DetectionCache::default();
        let tried: Vec<String> = self.location.addresses.iter().map(ToString::to_string).collect();
        Err(ApiError::bad_gateway(format!(
            "no model server answers at {}; start one, or name it with --upstream. These addresses get no key",
            tried.join(", ")
        )))
    }

    /// Describes a model. Only call it for one that a client has asked for, since asking can load it.
    pub(crate) async fn model(
        &self,
        server: &ModelServer,
        name: &str,
        headers: &HeaderMap,
    ) -> Result<Arc<DescribedModel>, ApiError> {
        let name = server.kind.model_key(name);
        if let Some(model) = self.known().models.get_mut(&name).and_then(Expiring::fresh) {
            return Ok(model);
        }
        let answers = Mutex::default();
        let kept = self.keeps_answers.then_some(&answers);
        let probe = HttpProbe { client: &self.client, address: &server.address, headers, answers: kept };
        let asked = Instant::now();
        let model = server.kind.describe(&probe, &name, &self.windows).await;
        let model = model.inspect_err(|error| self.lose(error))?;
        let answers = answers.into_inner().unwrap_or_else(PoisonError::into_inner);
        let model = model.map(|model| Arc::new(DescribedModel { model, answers }));

        let mut known = self.known();
        let is_kept = model.is_some() || asked.elapsed() > LIFETIME;
        let model = model.or_else(|| known.models.get(&name).map(|last| last.value.clone()));
        let model = model.unwrap_or_else(|| {
            Arc::new(DescribedModel { model: ServedModel::unknown(server.kind), answers: Vec::new() })
        });
        if !is_kept {
            return Ok(model);
        }
        if known.models.len() >= MAX_MODELS {
            known.models.clear();
        }
        known.models.insert(name, Expiring::new(model.clone(), asked));
        Ok(model)
    }
}
