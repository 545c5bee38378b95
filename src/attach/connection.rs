//! The two kinds of source behind one set of methods. An error here is a reason in words, with no secret in it.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

#[cfg(feature = "mcp")]
use super::mcp;
use super::tool::{Admitted, ToolDeclaration};
use super::{Origin, Outcome, ResultCap, SourceConfig, openapi};

/// How we learn that a source's tools have changed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[cfg_attr(not(feature = "mcp"), expect(dead_code, reason = "only an MCP server's tools change"))]
pub(super) enum Changes {
    Never,
    Announced,
    Unannounced,
}

/// A source's tools.
#[derive(Default)]
pub(super) struct Listed {
    pub(super) definitions: Vec<ToolDeclaration>,
    /// With a name and annotations, and nothing else. A large document costs memory only for what is granted.
    pub(super) unread: Vec<ToolDeclaration>,
}

pub(super) enum Connection {
    #[cfg(feature = "mcp")]
    Mcp(Box<mcp::Session>),
    OpenApi(Box<openapi::OpenApiService>),
}

#[cfg_attr(not(feature = "mcp"), expect(unused_variables, clippy::unused_async, reason = "only MCP needs them"))]
impl Connection {
    pub(super) async fn open(
        SourceConfig { name, origin, .. }: &SourceConfig,
        largest_result: ResultCap,
        on_change: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, String> {
        match origin {
            #[cfg(feature = "mcp")]
            Origin::Mcp(endpoint) => {
                Ok(Self::Mcp(Box::new(mcp::Session::open(name, endpoint, largest_result, on_change).await?)))
            }
            #[cfg(not(feature = "mcp"))]
            Origin::Mcp(_) => Err("this build has no MCP".to_owned()),
            Origin::OpenApi { document, base_url, headers } => {
                let service =
                    openapi::OpenApiService::load(name, document, base_url.as_deref(), headers.clone()).await?;
                Ok(Self::OpenApi(Box::new(service)))
            }
        }
    }

    pub(super) fn changes(&self) -> Changes {
        match self {
            #[cfg(feature = "mcp")]
            Self::Mcp(session) if session.announces_changes() => Changes::Announced,
            #[cfg(feature = "mcp")]
            Self::Mcp(_) => Changes::Unannounced,
            Self::OpenApi(_) => Changes::Never,
        }
    }

    pub(super) async fn list(&self, is_granted: impl Fn(&ToolDeclaration) -> bool) -> Result<Listed, String> {
        match self {
            #[cfg(feature = "mcp")]
            Self::Mcp(session) => Ok(Listed { definitions: session.list().await?, ..Listed::default() }),
            Self::OpenApi(service) => service.list(&is_granted),
        }
    }

    pub(super) async fn call(&self, tool: &str, call: &Admitted, cap: ResultCap) -> Result<Outcome, String> {
        match self {
            #[cfg(feature = "mcp")]
            Self::Mcp(session) => session.call(tool, call.arguments()).await,
            Self::OpenApi(service) => Ok(service.call(tool, call.arguments(), cap.bytes()).await),
        }
    }

    /// Waits until the other side has gone.
    pub(super) async fn ended(&self) {
        match self {
            #[cfg(feature = "mcp")]
            Self::Mcp(session) => session.ended().await,
            Self::OpenApi(_) => std::future::pending().await,
        }
    }

    pub(super) async fn close(&self) {
        match self {
            #[cfg(feature = "mcp")]
            Self::Mcp(session) => session.close().await,
            Self::OpenApi(_) => {}
        }
    }
}

/// Starts or reaches `source`, lists the tools that its filter allows, and ends the session.
pub(crate) async fn survey(source: &SourceConfig, limit: Duration) -> Result<Vec<ToolDeclaration>, String> {
    let (deadline, late) = (Instant::now() + limit, |_| format!("it did not answer within {limit:?}"));
    let connection = timeout_at(deadline, Connection::open(source, ResultCap::LIFTED, || ())).await.map_err(late)??;
    let tools = timeout_at(deadline, connection.list(|_| true)).await;
    connection.close().await;
    let mut tools = tools.map_err(late)??.definitions;
    let allowed = source.filter.allowed(&tools.iter().collect::<Vec<_>>());
    let allowed = allowed.map_err(|reason| format!("its file leaves all its tools out: {reason}"))?;
    tools.retain(|tool| allowed.contains(&tool.name));
    Ok(tools)
}
