//! The proxy that the agent talks to. One that was already running and one of our own are asked in the same way.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::models::{Card, ServerModels};
use crate::cli::{Failure, serve};
use crate::config::{Settings, bearer};
use crate::generation;
use crate::server::App;
use crate::upstream::{self, Address, HttpClient};

/// For a question that loads no model. Whatever has the port of a running proxy may never answer.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Proxy {
    pub(super) address: Address,
    /// For the agent.
    pub(super) key: Option<String>,
    client: HttpClient,
    /// `None` for a proxy in another process.
    app: Option<Arc<App>>,
}

impl Proxy {
    /// A running proxy if `may_share` and there is one, or else one of our own.
    pub(super) async fn find_or_start(settings: &Settings, may_share: bool) -> Result<Self, Failure> {
        if may_share && let Some(running) = Self::find(settings).await? {
            return Ok(running);
        }
        // Under `--api-key` the agent gets a key that is good for this run alone.
        let key = settings.access.api_key.as_ref().map(|_| serve::random_key()).transpose()?;
        let (address, app) = serve::start_for_launch(settings, key.as_deref()).await?;
        Self::new(address, key, Some(app))
    }

    /// The one at `--listen`, if it is running, takes our key and has found its server.
    async fn find(settings: &Settings) -> Result<Option<Self>, Failure> {
        let stranger = Self::new(usual_address(settings)?, None, None)?;
        let proxy = Self::new(
            usual_address(settings)?,
            settings.access.api_key.as_ref().map(|key| key.trim().to_owned()),
            None,
        )?;
        let answers = async {
            // Whatever else has that port must not get the key.
            let health = stranger.get_json::<Value>("/tooljig/health").await;
            health.is_ok_and(|health| health["server"].is_string()) && proxy.listing().await.is_ok()
        };
        let is_running = tokio::time::timeout(PATIENCE, answers).await == Ok(true);
        Ok(is_running.then_some(proxy))
    }

    fn new(mut address: Address, key: Option<String>, app: Option<Arc<App>>) -> Result<Self, Failure> {
        if let Some(authorization) = bearer(key.as_deref(), "--api-key")? {
            address.authorize(authorization);
        }
        Ok(Self { address, key, client: HttpClient::new(false)?, app })
    }

    pub(super) async fn has_page(&self) -> bool {
        matches!(tokio::time::timeout(PATIENCE, self.get("/tooljig/")).await, Ok(Ok(_)))
    }

    pub(super) fn is_own(&self) -> bool {
        self.app.is_some()
    }

    /// Stops the attached tools of a proxy of our own.
    pub(super) async fn stop(&self) {
        if let Some(app) = &self.app {
            app.registry.shutdown().await;
        }
    }

    pub(super) async fn listing(&self) -> Result<ServerModels, Failure> {
        self.get_json("/tooljig/models").await
    }

    pub(super) async fn card(&self, name: &str) -> Result<Card, Failure> {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("name", name).finish();
        self.get_json(&format!("/tooljig/models?{query}")).await
    }

    /// `None` if a proxy in another process has stopped.
    pub(super) async fn metrics(&self) -> Option<String> {
        let text = tokio::time::timeout(PATIENCE, self.get("/tooljig/metrics")).await.ok()?.ok()?;
        String::from_utf8(text.into()).ok()
    }

    async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        Ok(serde_json::from_slice(&self.get(path).await?)?)
    }

    async fn get(&self, path: &str) -> Result<Bytes, Failure> {
        let (head, body) = self.client.ask(&self.address, path, &HeaderMap::new(), None).await?.into_parts();
        let body = upstream::read_document(&self.address, body).await?;
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(generation::GenerationError::read(Some(head.status), &body).into_error().into())
        }
    }
}

/// Where a client on this machine reaches a `tooljig serve` with these settings.
pub(super) fn usual_address(settings: &Settings) -> Result<Address, Failure> {
    let listen = match settings.server.listen.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => settings.server.listen.clone(),
    };
    Ok(listen.parse().map_err(|error| format!("--listen: {error}"))?)
}
