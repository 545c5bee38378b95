//! The flags of `tooljig serve` that attach tools.

mod mcp_file;
mod names;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::units::seconds;
use crate::attach::{
    Config, Endpoint, Globs, Grants, Origin, Program, ResultCap, Rules, Runner, SourceConfig, ToolFilter,
};
use crate::cli::Failure;
use crate::repair;
use crate::schema::UnknownKeys;

#[derive(clap::Args)]
#[command(next_help_heading = "Attached tools")]
pub(super) struct AttachFlags {
    /// An MCP server: a command to start, or the URL of a Streamable HTTP server. Repeatable
    #[arg(long, env = "TOOLJIG_MCP", hide_env_values = true, value_name = "[NAME=]COMMAND|URL")]
    mcp: Vec<String>,

    /// An editor's file that lists MCP servers: JSON, TOML or YAML. Repeatable
    #[arg(long, env = "TOOLJIG_MCP_CONFIG", value_name = "FILE")]
    mcp_config: Vec<PathBuf>,

    /// An OpenAPI or Swagger document, each of whose operations becomes a tool. Repeatable
    #[arg(long, env = "TOOLJIG_OPENAPI", hide_env_values = true, value_name = "[NAME=]FILE|URL")]
    openapi: Vec<String>,

    /// Where an OpenAPI service runs, in place of what its document says
    #[arg(long, env = "TOOLJIG_OPENAPI_BASE_URL", hide_env_values = true, value_name = "[NAME=]URL")]
    openapi_base_url: Vec<String>,

    /// A header for every call to an OpenAPI service. Repeatable
    #[arg(long, env = "TOOLJIG_OPENAPI_HEADER", hide_env_values = true, value_name = "[NAME=]HEADER: VALUE")]
    openapi_header: Vec<String>,

    /// Grant only the attached tools that match, destructive ones included
    #[arg(long, env = "TOOLJIG_ALLOW_TOOL", value_name = "GLOB,...", value_delimiter = ',')]
    allow_tool: Vec<String>,

    /// Never grant the attached tools that match
    #[arg(long, env = "TOOLJIG_DENY_TOOL", value_name = "GLOB,...", value_delimiter = ',')]
    deny_tool: Vec<String>,

    /// Grant the attached tools that match, destructive ones included, whatever --allow-tool or a request says
    #[arg(long, env = "TOOLJIG_ALWAYS_TOOL", value_name = "GLOB,...", value_delimiter = ',')]
    always_tool: Vec<String>,

    /// How long a call may take
    #[arg(long, env = "TOOLJIG_TOOL_TIMEOUT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    tool_timeout: Duration,

    /// Give each tool a `timeout` argument, with which a call can ask for up to this long
    #[arg(long, env = "TOOLJIG_TIMEOUT_ARGUMENT", value_name = "SECONDS", value_parser = seconds)]
    timeout_argument: Option<Duration>,

    /// Where a result is cut, for every tool or for those that match [default: 32768]
    #[arg(long, env = "TOOLJIG_MAX_TOOL_RESULT", value_name = "[GLOB=]BYTES|none", value_delimiter = ',', value_parser = result_cap)]
    max_tool_result: Vec<(Option<Globs>, ResultCap)>,

    /// How often in one request the model may call attached tools before it must do without
    #[arg(long, env = "TOOLJIG_MAX_TOOL_ROUNDS", value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=256))]
    max_tool_rounds: u32,

    /// Who runs attached calls when the client has tools of its own
    #[arg(long, env = "TOOLJIG_ATTACHED_CALLS", value_name = "proxy|client", default_value = "proxy")]
    attached_calls: Runner,
}

/// About 8,000 tokens, which a local model's context has room for.
const DEFAULT_RESULT_BYTES: usize = 32 << 10;

impl AttachFlags {
    /// Whether nothing is attached.
    pub(super) fn is_empty(&self) -> bool {
        self.mcp.is_empty() && self.mcp_config.is_empty() && self.openapi.is_empty()
    }

    pub(super) fn detach_all(&mut self) {
        (self.mcp, self.mcp_config, self.openapi, self.openapi_base_url, self.openapi_header) = Default::default();
    }

    pub(super) fn config(&self, unknown_keys: UnknownKeys, repair: repair::Mode) -> Result<Config, Failure> {
        let mut sources = mcp_servers(&self.mcp, &self.mcp_config)?;
        sources.extend(self.services()?);
        names::make_unique(sources.iter_mut().map(|source| &mut source.name));

        let globs = |flag: &str, patterns| Globs::new(patterns).map_err(|error| format!("{flag}: {error}"));
        let allow = (!self.allow_tool.is_empty()).then(|| globs("--allow-tool", &self.allow_tool)).transpose()?;
        let for_all = self.max_tool_result.iter().rfind(|(tools, _)| tools.is_none());
        let for_some = self.max_tool_result.iter().filter_map(|(tools, cap)| Some((tools.clone()?, *cap)));
        let rules = Rules {
            grants: Grants { allow, deny: globs("--deny-tool", &self.deny_tool)? },
            model_grants: Vec::new(),
            always: globs("--always-tool", &self.always_tool)?,
            timeout: self.tool_timeout,
            timeout_argument: self.timeout_argument,
            max_result: for_all.map_or(ResultCap::new(DEFAULT_RESULT_BYTES), |(_, cap)| *cap),
            tool_results: for_some.collect(),
            max_rounds: self.max_tool_rounds,
            runner: self.attached_calls,
            unknown_keys,
            tool_unknown_keys: Vec::new(),
            repair,
        };
        Ok(Config { sources, rules })
    }

    fn services(&self) -> Result<Vec<SourceConfig>, Failure> {
        let documents: Vec<_> = self.openapi.iter().map(|flag| names::split(flag)).collect();
        let name =
            |(name, document): &(Option<&str>, &str)| name.map_or_else(|| names::of_place(document), str::to_owned);
        let names: Vec<String> = documents.iter().map(name).collect();

        let mut base_urls = vec![None; names.len()];
        for flag in &self.openapi_base_url {
            let (index, url) = addressee("--openapi-base-url", flag, &names)?;
            base_urls[index] = Some(url.to_owned());
        }
        let mut headers = vec![HeaderMap::new(); names.len()];
        for flag in &self.openapi_header {
            let (index, line) = addressee("--openapi-header", flag, &names)?;
            let header = line.split_once(':').and_then(|(name, value)| header(name, value));
            let (name, value) = header.ok_or("--openapi-header: expected `Header: value`")?;
            headers[index].append(name, value);
        }

        let mut services = Vec::new();
        for (((name, (_, document)), base_url), headers) in names.into_iter().zip(documents).zip(base_urls).zip(headers)
        {
            if !is_url(document) && !Path::new(document).exists() {
                return Err(format!("--openapi {document}: there is no such file").into());
            }
            let origin = Origin::OpenApi { document: document.to_owned(), base_url, headers };
            services.push(SourceConfig { name, origin, filter: ToolFilter::default() });
        }
        Ok(services)
    }
}

/// The one service that a setting is for, and the setting. A credential must never go to a second service.
fn addressee<'a>(flag: &str, text: &'a str, services: &[String]) -> Result<(usize, &'a str), String> {
    let (name, setting) = names::split(text);
    let mut meant = (0..services.len()).filter(|index| name.is_none_or(|name| services[*index] == name));
    match (meant.next(), meant.next()) {
        (Some(index), None) => Ok((index, setting)),
        _ if services.is_empty() => Err(format!("{flag} needs --openapi")),
        _ => Err(format!("{flag}: start it with NAME= for exactly one of these services: {}", services.join(", "))),
    }
}

/// The servers that `--mcp` and `--mcp-config` name.
pub(in crate::cli) fn mcp_servers(flags: &[String], files: &[PathBuf]) -> Result<Vec<SourceConfig>, Failure> {
    let mut sources = flags.iter().map(|flag| mcp_server(flag)).collect::<Result<Vec<_>, _>>()?;
    for path in files {
        sources.extend(mcp_file::read(path).map_err(|error| format!("--mcp-config {}: {error}", path.display()))?);
    }
    names::make_unique(sources.iter_mut().map(|source| &mut source.name));
    Ok(sources)
}

fn mcp_server(flag: &str) -> Result<SourceConfig, &'static str> {
    let (name, target) = names::split(flag);
    let (own_name, endpoint) = if is_url(target) {
        (names::of_place(target), Endpoint::Http { url: target.to_owned(), headers: HeaderMap::new() })
    } else {
        let words = crate::cli::words::split(target).ok_or("--mcp: a quote in the command is not closed")?;
        let (command, arguments) = words.split_first().ok_or("--mcp: the command is empty")?;
        let program = Program { command: command.clone(), arguments: arguments.to_vec(), ..Program::default() };
        (names::of_command(&words), Endpoint::Stdio(program))
    };
    Ok(SourceConfig {
        name: name.map_or(own_name, str::to_owned),
        origin: Origin::Mcp(endpoint),
        filter: ToolFilter::default(),
    })
}

pub(in crate::cli) fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme)))
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

fn result_cap(text: &str) -> Result<(Option<Globs>, ResultCap), String> {
    let (pattern, cap) = text.rsplit_once('=').map_or((None, text), |(pattern, cap)| (Some(pattern), cap));
    let tools = pattern.map(|pattern| Globs::new([pattern])).transpose().map_err(|error| error.to_string())?;
    Ok((tools, cap.parse::<ResultCap>()?))
}
