//! Attached tools: those of MCP servers and of OpenAPI services, under one set of names, grants and limits.
//!
//! [`Registry::call`] is the only way to a tool, and it checks the grant and the arguments itself.

mod catalog;
mod config;
mod connection;
mod filter;
#[cfg(feature = "mcp")]
mod mcp;
mod mcp_file;
mod openapi;
mod outcome;
mod source;
mod source_list;
mod source_names;
#[cfg(test)]
mod testing;
mod tool;
mod tool_loop;

use std::ffi::OsString;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::time::Instant;

pub(crate) use catalog::{Catalog, CatalogEntry, Scope};
pub(crate) use config::{
    AttachConfig, AttachRules, Endpoint, Globs, Grants, Origin, Program, ResultCap, Runner, SourceConfig,
};
pub(crate) use connection::survey;
use filter::FilterRule;
pub(crate) use filter::ToolFilter;
pub(crate) use outcome::Outcome;
use source::ToolSource;
pub(crate) use source_list::{SourceList, is_url};

pub(crate) use tool::ToolDeclaration;
pub(crate) use tool_loop::{AttachHeaders, Turns};

use crate::chat::Call;
use crate::repair::Edit;
use crate::schema::{Violation, listing};

/// The variables that hold our settings. Those include keys, so no program that we start gets them.
pub(crate) fn own_variables() -> impl Iterator<Item = OsString> {
    std::env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"TOOLJIG_"))
}

pub(crate) struct Registry {
    sources: Vec<Arc<ToolSource>>,
    rules: watch::Sender<Arc<AttachRules>>,
    /// Each source's task holds a receiver until it has cleaned up.
    stopping: watch::Sender<bool>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot attach `{0}`: this tooljig was built without the feature `mcp`")]
pub(crate) struct StartError(String);

/// Why a call was not passed to a tool.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    /// Also for a tool that exists but is not granted, so that a caller cannot tell the two apart.
    #[error("there is no tool `{0}`")]
    UnknownTool(String),
    /// Never empty.
    #[error("the arguments do not fit the tool's schema: {}", listing(.0))]
    Arguments(Vec<Violation>),
}

impl Registry {
    /// Starts every source in the background. It must be called on the runtime.
    pub(crate) fn start(AttachConfig { sources, rules }: AttachConfig) -> Result<Self, StartError> {
        let is_unsupported = |source: &&SourceConfig| !cfg!(feature = "mcp") && matches!(source.origin, Origin::Mcp(_));
        if let Some(source) = sources.iter().find(is_unsupported) {
            return Err(StartError(source.name.clone()));
        }
        let (rules, stopping) = (Arc::new(rules), watch::Sender::new(false));
        let sources = sources.into_iter().map(|source| ToolSource::start(source, rules.clone(), stopping.subscribe()));
        Ok(Self { sources: sources.collect(), rules: watch::Sender::new(rules), stopping })
    }

    /// Takes new rules and filters, and withdraws the tools of a source that is no longer listed. No source is started
    /// or stopped, so it gives the changes that must wait for a restart.
    pub(crate) fn reconfigure(&self, AttachConfig { sources, rules }: AttachConfig) -> Vec<String> {
        let rules = Arc::new(rules);
        for running in &self.sources {
            let likeness = |new: &&SourceConfig| (new.origin == running.origin, new.name == running.name);
            let new = sources.iter().max_by_key(likeness).filter(|new| likeness(new) != (false, false));
            running.reconfigure(rules.clone(), new.map(|new| new.filter.clone()));
        }
        let unstarted = sources.iter().filter(|new| self.sources.iter().all(|running| running.origin != new.origin));
        let mut waiting: Vec<String> = unstarted.map(|new| format!("the tool server {}", new.name)).collect();
        let message_bytes = rules.largest_result().message_bytes();
        if self.rules.send_replace(rules).largest_result().message_bytes() < message_bytes && !self.is_empty() {
            waiting.push("max-tool-result".to_owned());
        }
        waiting
    }

    /// Whether nothing is attached.
    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    pub(crate) fn rules(&self) -> Arc<AttachRules> {
        self.rules.borrow().clone()
    }

    /// The tools that are granted, as they are now.
    pub(crate) async fn catalog(&self, scope: &Scope) -> Catalog {
        // All are asked before any is waited for.
        let tickets: Vec<_> = self.sources.iter().map(|source| source.ask_for_list()).collect();
        let mut listings = Vec::new();
        for (source, ticket) in self.sources.iter().zip(tickets) {
            listings.push(source.listing(ticket).await);
        }
        Catalog::new(listings, &self.rules(), scope)
    }

    /// Validates, repairs and runs a call. Whatever goes wrong after that is an [`Outcome`], for the model to read.
    /// Dropping the future cancels the call.
    pub(crate) async fn call(&self, call: &Call, scope: &Scope) -> Result<(Outcome, Vec<Edit>), Refusal> {
        let (catalog, rules) = (self.catalog(scope).await, self.rules());
        let entry = catalog.get(&call.name).ok_or_else(|| Refusal::UnknownTool(call.name.clone()))?;
        // A costly validation must not stall the other clients on this worker thread.
        let admitted = block_in_place(|| entry.tool.admit(&call.arguments, &rules)).map_err(Refusal::Arguments)?;
        let (cap, started) = (entry.result_cap(&rules), Instant::now());
        let outcome = self.sources[entry.source].call(&entry.tool.definition.name, &admitted, cap).await.cut_to(cap);
        let (failed, ms) = (outcome.is_error, started.elapsed().as_millis());
        tracing::info!(tool = ?call.name, failed, cut = outcome.is_cut, edits = admitted.edits.len(), ms, "tool call");
        Ok((outcome, admitted.edits))
    }

    /// Ends every session, and returns once every child process is gone.
    pub(crate) async fn shutdown(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}
