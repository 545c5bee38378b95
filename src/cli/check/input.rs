//! Where `check` gets its tools: from a file of them, an OpenAPI document, or MCP servers, which it asks for their list and nothing else.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::HeaderMap;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::attach::{Origin, SourceConfig, SourceList, ToolFilter, is_url, survey};
use crate::chat::ToolSpec;
use crate::cli::Failure;
use crate::cli::tool_file::{ListedTool, MAX_MIB, ToolFile};
use crate::config::duration;
use crate::text::encoding;

#[derive(clap::Args)]
pub(super) struct InputFlags {
    /// An MCP server: a command to start, or the URL of a Streamable HTTP server. Repeatable
    #[arg(long, value_name = "[NAME=]COMMAND|URL")]
    mcp: Vec<String>,
    /// An editor's file of MCP servers, each of which is started. Repeatable
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = duration)]
    timeout: Duration,
    /// A schema, a tool, a list of tools, an MCP tools/list result or a request body; - for standard input. Or an
    /// OpenAPI document, the URL of an MCP server, or an editor's file of them
    #[arg(value_name = "FILE|URL", required_unless_present_any = ["mcp", "mcp_config"])]
    file: Option<PathBuf>,
}

pub(super) struct CheckInput {
    pub(super) file: ToolFile,
    /// Whether every server answered.
    pub(super) is_whole: bool,
    /// Which of the tools are each server's, if there are several sources.
    pub(super) servers: Vec<(String, Range<usize>)>,
}

/// What the argument without a flag turns out to be.
enum Given {
    Tools(ToolFile),
    Url(String),
    EditorFile(PathBuf),
    OpenApi(PathBuf),
}

impl InputFlags {
    pub(super) fn read(&self) -> Result<CheckInput, Failure> {
        let (mut file, mut servers, mut editor_files) =
            (ToolFile::default(), self.mcp.clone(), self.mcp_config.clone());
        let mut service = None;
        match self.file.as_deref().map(Given::recognise).transpose()? {
            Some(Given::Tools(tools)) => file = tools,
            Some(Given::Url(url)) => servers.push(url),
            Some(Given::EditorFile(path)) => editor_files.push(path),
            Some(Given::OpenApi(path)) => service = Some(unreachable_service(&path)),
            None => {}
        }
        if servers.is_empty() && editor_files.is_empty() && service.is_none() {
            return Ok(CheckInput { file, is_whole: true, servers: Vec::new() });
        }
        start_logging();
        let mut servers = SourceList { mcp: servers, mcp_config: editor_files, ..SourceList::default() }.resolve()?;
        servers.extend(service);
        if servers.is_empty() {
            return Err("the editor's file lists no MCP server that is switched on and can be used".into());
        }
        tokio::runtime::Runtime::new()?.block_on(add_servers(file, servers, self.timeout))
    }
}

/// A document with a fault counts too, so that its own reader names that fault. No file of tools is YAML.
fn may_be_openapi(path: &Path) -> bool {
    let text = File::open(path).and_then(|file| encoding::read(file, MAX_MIB)).unwrap_or_default();
    let has_key = ["openapi:", "swagger:", r#""openapi""#, r#""swagger""#].iter().any(|key| text.contains(key));
    has_key || path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

/// No call is made, so the document need not say where its service is.
fn unreachable_service(document: &Path) -> SourceConfig {
    let name = document.file_stem().unwrap_or_default().display().to_string();
    let (document, base_url) = (document.display().to_string(), Some("http://service.invalid".to_owned()));
    let origin = Origin::OpenApi { document, base_url, headers: HeaderMap::new() };
    SourceConfig { name, origin, filter: ToolFilter::default() }
}

impl Given {
    fn recognise(path: &Path) -> Result<Self, String> {
        if let Some(url) = path.to_str().filter(|text| is_url(text)) {
            return Ok(Self::Url(url.to_owned()));
        }
        // Only a plain file can be read twice.
        let list = SourceList { mcp_config: vec![path.to_owned()], ..SourceList::default() };
        let servers = || path.is_file().then(|| list.resolve().ok()).flatten();
        match ToolFile::read(path) {
            // Some editors' files have a `$schema`, and so also read as a bare schema.
            Ok(file) if file.is_bare_schema() && servers().is_some_and(|servers| !servers.is_empty()) => {
                Ok(Self::EditorFile(path.to_owned()))
            }
            Ok(file) => Ok(Self::Tools(file)),
            Err(_) if servers().is_some() => Ok(Self::EditorFile(path.to_owned())),
            Err(_) if path.is_file() && may_be_openapi(path) => Ok(Self::OpenApi(path.to_owned())),
            // A command is never guessed from a name, since a mistyped one must not run anything.
            Err(error) if path != Path::new("-") && !path.exists() => {
                Err(format!("{error}; to start an MCP server, give its command as --mcp 'COMMAND'"))
            }
            Err(error) => Err(error),
        }
    }
}

/// Asks all servers at once. One that fails costs only its own tools, unless there are no others.
async fn add_servers(mut file: ToolFile, servers: Vec<SourceConfig>, limit: Duration) -> Result<CheckInput, Failure> {
    let is_alone = servers.len() == 1 && file.tools.is_empty();
    let ask = |server: SourceConfig| tokio::spawn(async move { (survey(&server, limit).await, server.name) });
    let (mut failures, mut ranges) = (Vec::new(), Vec::new());
    for answer in servers.into_iter().map(ask).collect::<Vec<_>>() {
        match answer.await? {
            (Ok(tools), server) if tools.is_empty() => file.warnings.push(format!("`{server}` offers no tools")),
            (Ok(tools), server) => {
                let start = file.tools.len();
                for tool in tools {
                    let name = ToolSpec::flat_name((!is_alone).then_some(server.as_str()), &tool.name);
                    file.tools.push(ListedTool::new(
                        Some(name),
                        tool.description,
                        serde_json::from_str(tool.input_schema.get())?,
                    ));
                }
                ranges.extend((!is_alone).then_some((server, start..file.tools.len())));
            }
            (Err(reason), server) => {
                failures.push(format!("`{server}` gave no list of tools: {reason}"));
            }
        }
    }
    if file.tools.is_empty() && !failures.is_empty() {
        return Err(failures.join("; ").into());
    }
    let is_whole = failures.is_empty();
    file.warn_of_equal_names();
    file.warnings.extend(failures);
    Ok(CheckInput { file, is_whole, servers: ranges })
}

/// Shows the entries of an editor's file that are left out, and what servers write to their standard error.
fn start_logging() {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_ansi(false).without_time();
    // The MCP SDK logs URLs, which can hold secrets.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
    // This fails only if a program that embeds us has set its own logger.
    let _ = log.finish().with(own_events).try_init();
}
