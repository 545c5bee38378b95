//! The proxy's HTTP side: it accepts connections, and hands each request to its route.

mod chat;
mod count;
mod discovery;
mod forward;
mod generate;
mod respond;
mod stream;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::engine::Engine;
use crate::protocol::{Anthropic, OllamaChat, OpenAiChat, Protocol, Responses};
use crate::tokenizer::Tokenizer;
use crate::upstream::Body;

/// The pause after a failed `accept`. It fails when file descriptors run out, and they come back.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct App {
    pub(crate) engine: Arc<Engine>,
    /// How long a stream may be silent before it gets a keep-alive.
    pub(crate) keep_alive: Duration,
    /// For token counts, where the server has no tokenizer to ask.
    pub(crate) tokenizer: Option<Tokenizer>,
}

pub(crate) async fn serve(listener: TcpListener, app: Arc<App>) -> Infallible {
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        // Without this, tokens only arrive later.
        let _ = socket.set_nodelay(true);
        let app = app.clone();
        let service = service_fn(move |request| {
            let app = app.clone();
            async move { Ok::<_, Infallible>(route(&app, request).await) }
        });
        // A connection fails when its client leaves or speaks no HTTP. Either way there is nobody to tell.
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

async fn route(app: &App, request: Request<Incoming>) -> Response<Body> {
    // Servers accept several spellings of a path, and none of them may lead a call around the checks.
    let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let segments: Vec<&str> = path
        .split('/')
        .filter(|segment| !matches!(*segment, "" | "."))
        .skip_while(|segment| *segment == "v1")
        .collect();
    let protocol: &'static dyn Protocol = match segments.first() {
        Some(&"api") => &OllamaChat,
        Some(&"messages") => &Anthropic,
        Some(&"responses") => &Responses,
        _ => &OpenAiChat,
    };
    let answered = match (request.method(), segments.as_slice()) {
        (&Method::POST, ["chat", "completions"] | ["api", "chat"] | ["messages" | "responses"]) => {
            chat::answer(app, protocol, request).await
        }
        (&Method::POST, ["messages", "count_tokens"]) => count::answer(app, request).await,
        (&Method::POST, ["api", "generate"]) => generate::answer(app, generate::Route::Native, request).await,
        (&Method::POST, ["completions"]) => generate::answer(app, generate::Route::OpenAi, request).await,
        (method, path) if let Some(route) = discovery::Route::of(method, path) => {
            discovery::answer(app, route, request).await
        }
        _ => forward::pass_through(app, request).await,
    };
    answered.unwrap_or_else(|error| respond::error(protocol, &error))
}
