//! A session with one MCP server, through the official SDK.

mod child;
mod http;
mod verbatim;

use std::collections::HashSet;
use std::error::Error;
use std::sync::{Arc, Once};
use std::time::Duration;

use indexmap::IndexMap;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, Implementation, ListToolsRequest,
    PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::child::Child;
use super::tool::ToolDeclaration;
use super::{Endpoint, Outcome, ResultCap};
use crate::json::to_raw;

const MAX_PAGES: usize = 10_000;
const MAX_LIST_BYTES: usize = 32 << 20;
/// Before a call is sent again with the state that its server has asked for.
const STATE_PAUSE: Duration = Duration::from_millis(100);
/// How long closing a session may take.
const CLOSE_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Handler {
    on_change: Arc<dyn Fn() + Send + Sync>,
}

impl ClientHandler for Handler {
    /// We declare no capabilities, since the proxy offers neither elicitation nor sampling.
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("tooljig", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        (self.on_change)();
    }
}

type Running = RunningService<RoleClient, Handler>;

enum ConnectError {
    /// The server answered, with an error.
    Handshake(String),
    Other(String),
}

pub(super) struct Session {
    name: String,
    warning: Once,
    peer: Peer<RoleClient>,
    /// Set by whichever side ends the session. The session's task holds a receiver until it has cleaned up.
    is_over: watch::Sender<bool>,
}

impl Session {
    pub(super) async fn open(
        name: &str,
        endpoint: &Endpoint,
        largest_result: ResultCap,
        on_change: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let handler = Handler { on_change: Arc::new(on_change) };
        // A result often comes twice in its message, as text and as structure.
        let max_bytes = largest_result.message_bytes();
        let connect = |lifecycle| connect(name, endpoint, max_bytes, handler.clone(), lifecycle);
        // Most servers know only `initialize`, and need not survive another first message. The newest lack it.
        let (running, child) = match connect(ClientLifecycleMode::Initialize).await {
            Ok(connected) => connected,
            Err(ConnectError::Handshake(reason)) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                connect(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| reason)?
            }
            Err(ConnectError::Other(reason)) => return Err(reason),
        };
        running.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let session = Self {
            name: name.to_owned(),
            warning: Once::new(),
            peer: running.peer().clone(),
            is_over: watch::Sender::new(false),
        };
        tokio::spawn(attend(running, child, session.is_over.clone(), session.is_over.subscribe()));
        Ok(session)
    }

    /// Since the protocol of 2026-07-28, announcements go only to subscribers. Asking again is simpler.
    pub(super) fn announces_changes(&self) -> bool {
        self.peer.peer_info().is_some_and(|info| {
            let tools = info.capabilities.tools.as_ref();
            info.protocol_version.has_initialize() && tools.is_some_and(|tools| tools.list_changed == Some(true))
        })
    }

    pub(super) async fn list(&self) -> Result<Vec<ToolDeclaration>, String> {
        let (mut definitions, mut bytes, mut cursor) = (IndexMap::new(), 0, None);
        let mut cursors = HashSet::new();
        for _ in 0..MAX_PAGES {
            // The SDK's own `list_tools` refuses the whole page for one tool that it cannot read.
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor.clone()));
            let page = match self.peer.send_request(request.into()).await {
                Err(ServiceError::McpError(_)) if cursor.as_deref() == Some("") => {
                    return Ok(definitions.into_values().collect());
                }
                page => page.map_err(reason)?,
            };
            let page = serde_json::to_value(page).map_err(|error| error.to_string())?;
            bytes += page.to_string().len();
            if bytes > MAX_LIST_BYTES {
                break;
            }
            for tool in page["tools"].as_array().ok_or("its answer to `tools/list` has no list of tools")? {
                match declaration(tool) {
                    Ok(definition) => _ = definitions.insert(definition.name.clone(), definition),
                    Err(reason) => {
                        let (server, tool) = (&self.name, tool["name"].as_str());
                        self.warning.call_once(|| tracing::warn!(%server, tool, reason, "a tool was left out"));
                    }
                }
            }
            let next = page["nextCursor"].as_str().map(str::to_owned);
            // An empty cursor is one like any other. Some servers end with it all the same, and then start over or refuse it.
            match next.filter(|next| cursors.insert(next.clone())) {
                None => return Ok(definitions.into_values().collect()),
                next => cursor = next,
            }
        }
        Err("its list of tools does not end".to_owned())
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub(super) async fn call(&self, tool: &str, arguments: &str) -> Result<Outcome, String> {
        let mut call = CallToolRequestParams::new(tool.to_owned()).with_arguments(verbatim::arguments(arguments)?);
        // The call's timeout ends this.
        let result = loop {
            match self.peer.call_tool_once(call.clone()).await.map_err(reason)? {
                CallToolResponse::Complete(result) => break result,
                CallToolResponse::InputRequired(wish)
                    if wish.request_state.is_some() && wish.input_requests.iter().flatten().next().is_none() =>
                {
                    call.request_state = wish.request_state;
                    tokio::time::sleep(STATE_PAUSE).await;
                }
                _ => return Err("it asks for input, or answers with a task, and tooljig can do neither".to_owned()),
            }
        };
        Ok(Outcome {
            content: result.content.iter().filter_map(|block| serde_json::to_value(block).ok()).collect(),
            structured: result.structured_content.as_ref().map(verbatim::structured),
            is_error: result.is_error == Some(true),
            is_cut: false,
        })
    }

    pub(super) async fn ended(&self) {
        let _ = self.is_over.subscribe().wait_for(|is_over| *is_over).await;
    }

    pub(super) async fn close(&self) {
        self.is_over.send_replace(true);
        self.is_over.closed().await;
    }
}

/// One entry of a server's list of tools. Only its name and its schema must be in order.
fn declaration(tool: &Value) -> Result<ToolDeclaration, &'static str> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Ok(ToolDeclaration {
        name: text(&tool["name"]).filter(|name| !name.is_empty()).ok_or("it has no name")?,
        title: text(&tool["title"]).or_else(|| text(&tool["annotations"]["title"])),
        description: text(&tool["description"]),
        input_schema: match &tool["inputSchema"] {
            Value::Null => to_raw(&json!({"type": "object", "properties": {}})),
            schema @ Value::Object(_) => to_raw(schema),
            _ => return Err("its `inputSchema` is no object"),
        },
        output_schema: Some(&tool["outputSchema"]).filter(|schema| schema.is_object()).map(to_raw),
        annotations: Some(tool["annotations"].clone()).filter(Value::is_object),
    })
}

async fn connect(
    name: &str,
    endpoint: &Endpoint,
    max_bytes: usize,
    handler: Handler,
    lifecycle: ClientLifecycleMode,
) -> Result<(Running, Option<Child>), ConnectError> {
    let (served, child) = match endpoint {
        Endpoint::Stdio(program) => {
            let spawned = Child::spawn(name, program, max_bytes);
            let (child, pipes) =
                spawned.map_err(|error| ConnectError::Other(format!("its command cannot be run: {error}")))?;
            (Box::pin(serve_client_with_lifecycle(handler, pipes, lifecycle)).await, Some(child))
        }
        Endpoint::Http { url, headers } => {
            let transport = http::transport(url, headers, max_bytes).map_err(ConnectError::Other)?;
            (Box::pin(serve_client_with_lifecycle(handler, transport, lifecycle)).await, None)
        }
    };
    let refused = match served {
        Ok(running) => return Ok((running, child)),
        Err(ClientInitializeError::JsonRpcError(error)) => ConnectError::Handshake(error.message.into_owned()),
        Err(ClientInitializeError::ConnectionClosed(_)) => ConnectError::Other("it closed the connection".to_owned()),
        Err(ClientInitializeError::TransportError { error, .. }) => {
            ConnectError::Other(transport_reason(&*error.error))
        }
        Err(error) => ConnectError::Other(error.to_string()),
    };
    if let Some(child) = child {
        child.stop().await;
    }
    Err(refused)
}

/// Owns the session until one side ends it, and then cleans up.
async fn attend(running: Running, mut child: Option<Child>, end: watch::Sender<bool>, mut ends: watch::Receiver<bool>) {
    let cancellation = running.cancellation_token();
    let mut service = tokio::spawn(running.waiting());
    // A process that the server started can keep its pipes open after it has gone.
    let exited = async {
        match &mut child {
            Some(child) => child.exited().await,
            None => std::future::pending().await,
        }
    };
    let is_serving = tokio::select! {
        _ = &mut service => false,
        () = exited => true,
        _ = ends.wait_for(|is_over| *is_over) => true,
    };
    end.send_replace(true);
    if is_serving {
        cancellation.cancel();
        let _ = tokio::time::timeout(CLOSE_LIMIT, service).await;
    }
    if let Some(child) = child {
        child.stop().await;
    }
}

fn reason(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.into_owned(),
        ServiceError::TransportSend(error) => transport_reason(&*error.error),
        ServiceError::TransportClosed => "it stopped before it answered".to_owned(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is longer than {max_line_length} bytes, and was dropped")
        }
        error => error.to_string(),
    }
}

/// The innermost cause says the most. A URL is left out, since its path or query can be a secret.
fn transport_reason(error: &(dyn Error + 'static)) -> String {
    let cause = crate::upstream::root_cause(http::client_error(error).unwrap_or(error));
    cause.split_whitespace().filter(|word| !word.contains("://")).collect::<Vec<_>>().join(" ")
}
