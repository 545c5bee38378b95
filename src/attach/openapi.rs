//! An HTTP service as tools, one for each operation of its OpenAPI document.
//!
//! This file does the I/O, and the modules under it are pure. `operation` turns the document into a schema and a route
//! for each tool, `request` follows a route with a call's arguments, and `outcome` reads the response.

mod api;
mod body;
mod document;
mod files;
mod media;
mod names;
mod operation;
mod outcome;
mod parameter;
mod path;
mod request;
mod secrets;
mod standalone_schema;
mod style;
mod subtypes;
mod swagger;
#[cfg(test)]
mod tests;
mod urls;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::BodyExt;
use url::{Position, Url};

use api::{Api, ServiceOptions};
use document::Document;
use files::Files;
use outcome::Received;

use super::Outcome;
use super::connection::Listed;
use super::tool::ToolDeclaration;
use crate::upstream::http_url::UrlError;
use crate::upstream::{self, HttpClient};

const MAX_DOCUMENT_BYTES: usize = 64 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot be fetched: {0}")]
    Fetch(String),
    #[error("is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("the URL {0}")]
    Source(UrlError),
    #[error("the base URL {0}")]
    BaseUrl(UrlError),
    #[error(transparent)]
    Document(#[from] document::DocumentError),
    #[error("{0}; set a base URL")]
    Server(urls::ServerError),
    #[error("none of its operations can be a tool: {0}")]
    NoTools(String),
    #[error("lies outside the document's own folder or origin")]
    Outside,
}

pub(crate) struct OpenApiService {
    name: String,
    /// Where the document came from, for messages.
    source: String,
    /// As compact JSON. It is parsed again when the grants change, since its tree is ten times as large.
    document: String,
    options: ServiceOptions,
    /// The operations that were listed last.
    api: Mutex<Option<Arc<Api>>>,
    client: HttpClient,
}

impl OpenApiService {
    /// `source` is a file or a URL. `base_url` replaces every `servers` entry, and its query goes with each request.
    pub(crate) async fn load(
        name: &str,
        source: &str,
        base_url: Option<&str>,
        headers: HeaderMap,
    ) -> Result<Self, String> {
        // Only the document knows whether the service needs TLS, and a bare container has no roots.
        let client = HttpClient::new(true).or_else(|_| HttpClient::new(false)).map_err(|error| error.to_string())?;
        let (name, shown) = (name.to_owned(), urls::for_display(source));
        let (document, options) =
            read(source, base_url, headers, &client).await.map_err(|it| format!("{shown}: {it}"))?;
        Ok(Self { name, source: shown, document: document.root().to_string(), options, api: Mutex::default(), client })
    }

    /// In the document's order. This blocks, for as long as it takes to convert the operations that are granted.
    pub(super) fn list(&self, is_granted: &dyn Fn(&ToolDeclaration) -> bool) -> Result<Listed, String> {
        let converted = Document::from_json(&self.document).map_err(LoadError::from);
        let converted = converted.and_then(|document| Api::new(&document, &self.options, is_granted));
        let (api, warnings) = converted.map_err(|cause| format!("{}: {cause}", self.source))?;
        for warning in warnings {
            tracing::warn!(server = %self.name, ?warning, "a part of the document was left out");
        }
        let definitions = api.operations().iter().map(|it| it.definition.clone()).collect();
        let listed = Listed { definitions, unread: api.unread.clone() };
        *self.api.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(api));
        Ok(listed)
    }

    /// `arguments` is the text of a valid JSON object. Reads at most `max_bytes` of the response.
    pub(crate) async fn call(&self, operation: &str, arguments: &str, max_bytes: usize) -> Outcome {
        let api = self.api.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let Some((api, operation)) = api.as_ref().and_then(|api| Some((api, api.operation(operation)?))) else {
            return Outcome::error(format!("The service has no operation called {operation}."));
        };
        let request = match api.request(operation, arguments) {
            Ok(request) => request,
            Err(error) => return Outcome::error(format!("The request was not sent: {error}.")),
        };
        let root = &operation.route.root;
        let root = if self.options.headers.is_empty() { &urls::origin(root) } else { root };
        match exchange(&self.client, request, root, max_bytes).await {
            Ok(response) => outcome::of(&response, operation.wraps_result, &api.configured),
            Err(error) => Outcome::error(format!("The service gave no complete answer: {error}.")),
        }
    }
}

/// The document, with the files that it refers to inside it.
async fn read(
    source: &str,
    base_url: Option<&str>,
    headers: HeaderMap,
    client: &HttpClient,
) -> Result<(Document, ServiceOptions), LoadError> {
    let base = base_url.map(urls::parse).transpose().map_err(LoadError::BaseUrl)?;
    let location = source.contains("://").then(|| urls::parse(source)).transpose().map_err(LoadError::Source)?;
    let options = ServiceOptions { location, base, headers };
    let (main, bytes) = if let Some(location) = &options.location {
        (location.clone(), fetch(location, &options, client, MAX_DOCUMENT_BYTES).await?)
    } else {
        let path = PathBuf::from(source);
        // A pipe has no canonical path, and no files beside it.
        let main = Url::from_file_path(path.canonicalize().or_else(|_| std::path::absolute(&path))?);
        let main = main.map_err(|()| LoadError::Source(UrlError::Malformed))?;
        (main, blocking(move || read_file(&path, MAX_DOCUMENT_BYTES)).await?)
    };
    let mut room = MAX_DOCUMENT_BYTES - bytes.len();
    let mut files = Files::new(&main, document::tree(&bytes)?);
    while let Some(url) = files.next_wanted() {
        let bytes = match &options.location {
            Some(location) if location.origin() == url.origin() => fetch(&url, &options, client, room).await,
            Some(_) => Err(LoadError::Outside),
            None => read_beside(&main, &url, room),
        };
        room -= bytes.as_ref().map_or(0, Vec::len);
        files.add(&url, bytes.and_then(|bytes| Ok(document::tree(&bytes)?)).map_err(|cause| cause.to_string()));
    }
    Ok((Document::new(files.into_tree())?, options))
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(job).await.map_err(io::Error::from)?
}

fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes { Err(LoadError::TooLarge) } else { Ok(bytes) }
}

/// A plain file in or below the folder of `main`. A link that leads out of that folder does not count.
fn read_beside(main: &Url, file: &Url, max_bytes: usize) -> Result<Vec<u8>, LoadError> {
    let path_of = |url: &Url| url.to_file_path().ok().filter(|_| url.scheme() == "file").ok_or(LoadError::Outside);
    let (main, path) = (path_of(main)?, path_of(file)?);
    let folder = main.parent().filter(|folder| path.starts_with(folder)).ok_or(LoadError::Outside)?;
    let path = path.canonicalize()?;
    if path.starts_with(folder.canonicalize()?) && path.is_file() {
        read_file(&path, max_bytes)
    } else {
        Err(LoadError::Outside)
    }
}

/// The headers are meant for the service, and its document may be kept anywhere. So they are sent only to the base
/// URL's host or, if there is no base URL, to a host that asks for credentials.
async fn fetch(
    location: &Url,
    options: &ServiceOptions,
    client: &HttpClient,
    max_bytes: usize,
) -> Result<Vec<u8>, LoadError> {
    let (base, headers) = (options.base.as_ref(), &options.headers);
    let get = async |headers: HeaderMap| {
        let request = Request::get(location.as_str()).body(Vec::new());
        let mut request = request.map_err(|_| LoadError::Source(UrlError::Malformed))?;
        *request.headers_mut() = request::with_defaults(headers, "application/json, application/yaml, */*;q=0.5");
        let response = exchange(client, request, &location[..Position::BeforePath], max_bytes);
        let response = tokio::time::timeout(FETCH_TIMEOUT, response).await;
        response.unwrap_or_else(|_| Err(format!("no answer within {FETCH_TIMEOUT:?}"))).map_err(LoadError::Fetch)
    };
    let is_service = base.is_some_and(|base| base.origin() == location.origin());
    let mut response = get(if is_service { headers.clone() } else { HeaderMap::new() }).await?;
    let is_refused = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    if is_refused && base.is_none() && !headers.is_empty() {
        response = get(headers.clone()).await?;
    }
    if !response.status().is_success() {
        return Err(LoadError::Fetch(outcome::status_line(&response)));
    }
    let Received { bytes, cut } = response.into_body();
    if cut { Err(LoadError::TooLarge) } else { Ok(bytes) }
}

async fn exchange(
    client: &HttpClient,
    request: Request<Vec<u8>>,
    root: &str,
    max_bytes: usize,
) -> Result<Response<Received>, String> {
    let (head, mut body) = client.exchange(request.map(Into::into), root).await?.into_parts();
    let mut received = Received { bytes: Vec::new(), cut: false };
    while !received.cut
        && let Some(frame) = body.frame().await
    {
        let data = frame.map_err(|error| upstream::root_cause(&*error))?.into_data().unwrap_or_default();
        let spare = max_bytes - received.bytes.len();
        received.cut = data.len() > spare;
        received.bytes.extend_from_slice(&data[..data.len().min(spare)]);
    }
    Ok(Response::from_parts(head, received))
}
