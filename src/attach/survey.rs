//! One look at a source's tools, for a command that calls none.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use super::tool::ToolDeclaration;
use super::{ResultCap, SourceConfig};

/// Starts or reaches `source`, lists the tools that its filter allows, and ends the session. The error is a reason, with no secret in it.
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
