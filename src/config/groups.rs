//! Every setting, with its help, its kind of value and its default. A field `max_retries` is the flag `--max-retries`,
//! the variable `TOOLJIG_MAX_RETRIES` and the file's key `max-retries`.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use strum::VariantArray;

use super::key::{Arity, Key, SettingGroup, settings};
use super::values::{number, one_of, parsed, path, seconds, size, switch, text, unknown_keys, variant};
use crate::attach::{self, Globs, Grants, ResultCap, Runner, SourceList};
use crate::backend::{BackendConfig, ServerKind};
use crate::chat::{Limit, ReplyLimits, RequestLimits};
use crate::policy::{CheckName, Constrain, OnConflict, OnFailure, Policy, ToolMode};
use crate::repair::Mode;
use crate::server::Pattern;
use crate::upstream::{Address, Alias};

pub(crate) const DEFAULT_LISTEN: &str = "127.0.0.1:11480";
/// About 8,000 tokens, which a local model's context has room for.
const DEFAULT_RESULT_BYTES: usize = 32 << 10;

/// Every key, under its heading in the help.
pub(crate) fn sections() -> [(&'static str, Vec<Key>); 7] {
    [
        ("Configuration file", FileSettings::keys()),
        ("Server", [ServerSettings::keys(), BackendConfig::keys()].concat()),
        ("Turns", Policy::keys()),
        ("Access", AccessSettings::keys()),
        ("Limits", [RequestLimits::keys(), ReplyLimits::keys(), ConnectionSettings::keys()].concat()),
        ("Attached tools", attach_keys()),
        ("Monitoring", MonitoringSettings::keys()),
    ]
}

pub(super) fn all_keys() -> Vec<Key> {
    sections().into_iter().flat_map(|(_, keys)| keys).collect()
}

/// The keys that shape a turn. A recording keeps them, and `replay` takes them as flags.
pub(crate) fn turn_keys() -> Vec<Key> {
    [Policy::keys(), BackendConfig::keys(), ReplyLimits::keys()].concat()
}

/// The keys that a reload applies. The registry itself tells if a source of tools needs a restart.
pub(super) fn reloadable_keys() -> Vec<Key> {
    [Policy::keys(), attach_keys()].concat()
}

fn attach_keys() -> Vec<Key> {
    [SourceList::keys(), Grants::keys(), AttachSettings::keys()].concat()
}

settings!(
    struct FileSettings {
    /// A TOML file whose keys are these flags, in place of ~/.config/tooljig/config.toml. A flag beats a variable,
    /// which beats the file
    config: Option<PathBuf> = path("FILE").optional(),
    /// Do not read the user's own configuration file
    no_config: bool = switch(),
}
);

settings!(
    struct ServerSettings {
    /// The model server. Without it, the usual local ports are tried
    upstream: Option<Address> = parsed("URL", Address::from_str).optional(),
    /// Where to look when there is no --upstream, in place of loopback ports 8080, 11434, 1234, 8000 and 30000
    candidates: Vec<Address> = parsed("URL,...", Address::from_str).list(),
    /// The kind of server
    backend: Option<ServerKind> = backend().or("auto"),
    /// The address to listen on
    listen: String = parsed("HOST:PORT", listen_address).or(DEFAULT_LISTEN),
    /// Answer a model name that matches PATTERN with MODEL, as in 'claude-*=qwen3'
    alias: Vec<Alias> = parsed("PATTERN=MODEL,...", Alias::from_str).list(),
    /// How long a stream may be silent before it gets a keep-alive
    keep_alive: Duration = seconds().or("10s"),
    /// The model's tokenizer.json, to count tokens where the server cannot
    tokenizer: Option<PathBuf> = path("FILE").optional(),
}
);

settings!(impl BackendConfig {
    /// The largest context to ask Ollama for when a prompt does not fit
    max_context = number("TOKENS", 1..=u64::MAX).or(65_536),
    /// Leave Ollama's default repetition penalty on in tool turns
    keep_repeat_penalty = switch(),
    /// Always leave it to Ollama's template to show the model its tools
    whole_tools = switch().named("no-whole-tools").map(|is_set| !is_set),
    .., limits
});

settings!(impl Policy {
    /// The most retries for a faulty call, up to 16
    max_retries = number("N", 0..=16_u32).or(2),
    /// What the client gets when no retry gave a valid call
    on_failure = variant::<OnFailure>().or("auto"),
    /// What to do when the user asks for a value that the tool does not allow
    on_conflict = variant::<OnConflict>().or("stop"),
    /// Whether a key that the schema does not name is a fault
    unknown_keys = unknown_keys(),
    /// Retry on every fault, in place of repairing it
    repair = switch().named("no-repair").map(|is_set| if is_set { Mode::CheckOnly } else { Mode::Repair }),
    /// When tooljig's grammar constrains calls, in place of the server's
    constrain = variant::<Constrain>().or("always"),
    /// Retry any reply that makes no edit although the user asked for one, and constrain that edit to the likeliest
    /// lines
    careful = switch(),
    /// Checks of valid replies to switch off
    skip_check = checks(),
    /// End a thought after this many tokens, and go on to the reply
    max_thinking = number("TOKENS", 0..=1_u32 << 30).optional(),
    /// Stream a call's long strings as they are written. A call that then goes bad ends the reply with an error
    stream_arguments = switch(),
    /// Show fewer tools in full if they take more than this, as happens anyway above a quarter of the context
    max_tool_tokens = number("TOKENS", 0..=u64::MAX).optional(),
    /// Who tells the model about its tools
    tool_mode = variant::<ToolMode>().or("auto"),
    .., limits, rules
});

settings!(
    struct AccessSettings {
    /// A key that clients must send, as a bearer token or in `x-api-key`
    api_key: Option<String> = text("KEY").optional(),
    /// The model server's key, sent in place of any that a client has
    upstream_api_key: Option<String> = text("KEY").optional(),
    /// More names by which clients may reach tooljig. `*` stands for anything
    allow_host: Vec<Pattern> = parsed("NAME,...", host).list(),
    /// More origins whose pages may use tooljig. `*` stands for anything
    allow_origin: Vec<Pattern> = parsed("ORIGIN,...", origin).list(),
}
);

settings!(impl RequestLimits {
    /// The longest request that tooljig reads (else HTTP 413). Those that it passes through have no limit
    body = limit(Self::default().body),
    /// How deeply a request's JSON may nest (else HTTP 400)
    depth = number("N", 0..=usize::MAX).named("max-depth").or(Self::default().depth),
    /// The most tools in one request (else HTTP 400)
    tools = number("N", 0..=usize::MAX).named("max-tools").or(Self::default().tools),
    /// The longest schema of one tool, or of an answer (else HTTP 400)
    schema = limit(Self::default().schema),
});

settings!(impl ReplyLimits {
    /// The most that the calls of one generation may take (else HTTP 502)
    calls = limit(Self::default().calls),
    /// The longest text, and the longest reasoning, of a reply that is checked (else HTTP 502)
    text = limit(Self::default().text),
    /// The longest line of the server's stream, or reply that is not streamed (else HTTP 502)
    line = limit(Self::default().line),
    /// The most that the server may send for one generation, framing included (else HTTP 502)
    total = limit(Self::default().total),
});

settings!(
    struct ConnectionSettings {
    /// The most connections from clients at once (else HTTP 503)
    max_connections: usize = number("N", 1..=usize::MAX).or(4096),
    /// How long a client may take over a request, or leave a reply unread (else HTTP 408)
    client_timeout: Duration = seconds().or("2m"),
    /// How long the server may be silent, as it is on a long prompt or a reply that is not streamed (else HTTP 504)
    upstream_timeout: Duration = seconds().or("1h"),
    /// How long one turn may take, with all its retries (else HTTP 504)
    turn_timeout: Duration = seconds().or("6h"),
    /// How long running turns may go on after a signal to stop (else HTTP 503)
    shutdown_timeout: Duration = seconds().or("60s"),
}
);

settings!(impl SourceList {
    /// An MCP server: a command to start, or the URL of a Streamable HTTP server. Repeatable
    mcp = parsed("[NAME=]COMMAND|URL", filled).repeated(),
    /// An editor's file that lists MCP servers: JSON, TOML or YAML. Repeatable
    mcp_config = path("FILE").repeated(),
    /// An OpenAPI or Swagger document, each of whose operations becomes a tool. Repeatable
    openapi = parsed("[NAME=]FILE|URL", filled).repeated(),
    /// Where an OpenAPI service runs, in place of what its document says
    openapi_base_url = parsed("[NAME=]URL", filled).repeated(),
    /// A header for every call to an OpenAPI service. Repeatable
    openapi_header = parsed("[NAME=]HEADER: VALUE", filled).repeated(),
});

settings!(impl Grants {
    /// Grant only the attached tools that match, destructive ones included. Without it, all are granted
    /// but the destructive ones
    allow = globs().named("allow-tool").optional(),
    /// Never grant the attached tools that match
    deny = globs().named("deny-tool"),
});

settings!(
    struct AttachSettings {
    /// Grant the attached tools that match, destructive ones included, whatever --allow-tool or a request says
    always_tool: Globs = globs(),
    /// How long a call may take
    tool_timeout: Duration = seconds().or("60s"),
    /// Give each tool a `timeout` argument, with which a call can ask for up to this long
    timeout_argument: Option<Duration> = seconds().optional(),
    /// Where a result is cut, for every tool or for those that match
    max_tool_result: Vec<(Option<Globs>, ResultCap)> =
        parsed("[GLOB=]BYTES|none", result_cap).list().or(DEFAULT_RESULT_BYTES),
    /// How often in one request the model may call attached tools before it must do without
    max_tool_rounds: u32 = number("N", 1..=256_u32).or(8),
    /// Who runs attached calls when the client has tools of its own
    attached_calls: Runner = variant::<Runner>().or("proxy"),
}
);

settings!(
    struct MonitoringSettings {
    /// Report faults, and change nothing
    observe: bool = switch(),
    /// Log each step of a turn, with its values. -vv also logs the bodies, prompts included
    verbose: u8 = verbosity(),
    /// Write each turn that was changed or failed to a file in this folder, prompts included, for `tooljig replay`
    record: Option<PathBuf> = path("DIR").optional(),
    /// With --record, write every turn
    record_all: bool = switch(),
    /// The most that the recordings in that folder may take. The oldest go first
    max_record_size: usize = size(256 << 20),
    /// Serve no live page, and keep no history for it
    no_page: bool = switch(),
    /// How the log is written
    log_format: LogFormat = variant::<LogFormat>().or("text"),
    /// Write the log to this file, in place of standard error. At 10 MiB it becomes FILE.1
    log_file: Option<PathBuf> = path("FILE").optional(),
}
);

#[derive(Clone, Copy, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum LogFormat {
    /// For people
    Text,
    /// One JSON object a line
    Json,
}

impl AttachSettings {
    pub(super) fn into_rules(self, grants: Grants, policy: Policy) -> attach::AttachRules {
        let for_all = self.max_tool_result.iter().rfind(|(tools, _)| tools.is_none());
        attach::AttachRules {
            grants,
            model_grants: Vec::new(),
            always: self.always_tool,
            timeout: self.tool_timeout,
            timeout_argument: self.timeout_argument,
            max_result: for_all.map_or(ResultCap::new(DEFAULT_RESULT_BYTES), |(_, cap)| *cap),
            tool_results: self.max_tool_result.into_iter().filter_map(|(tools, cap)| Some((tools?, cap))).collect(),
            max_rounds: self.max_tool_rounds,
            runner: self.attached_calls,
            policy,
        }
    }
}

fn backend() -> Key<Option<ServerKind>> {
    let choices = [
        ("auto", "Ask the server", None),
        ("llama.cpp", "", Some(ServerKind::LlamaCpp)),
        ("ollama", "", Some(ServerKind::Ollama)),
        ("vllm", "", Some(ServerKind::Vllm)),
        ("sglang", "", Some(ServerKind::Sglang)),
        ("openai", "Any server of Chat Completions", Some(ServerKind::Generic)),
    ];
    one_of(
        choices,
        &[("llama", "llama.cpp"), ("llama-cpp", "llama.cpp"), ("llamacpp", "llama.cpp"), ("generic", "openai")],
    )
}

pub(super) fn checks() -> Key<Vec<CheckName>> {
    let each = CheckName::VARIANTS.iter().map(|check| (<&str>::from(check), "", std::slice::from_ref(check)));
    let choices = each.chain([("all", "", CheckName::VARIANTS), ("none", "", &[])]);
    one_of(choices, &[("aim", "none")]).list().map(|lists| lists.concat())
}

fn verbosity() -> Key<u8> {
    let level = |text: &str| match text.trim() {
        "0" | "false" => Ok(0),
        "1" | "true" => Ok(1),
        "2" => Ok(2),
        _ => Err("expected 0, 1 or 2"),
    };
    let levels = parsed("LEVEL", level).repeated().with_arity(Arity::Count);
    levels.map(|levels| levels.into_iter().fold(0, u8::saturating_add))
}

fn limit(default: Limit) -> Key<Limit> {
    size(default.bytes).named(default.flag.trim_start_matches('-')).map(move |bytes| Limit { bytes, ..default })
}

fn globs() -> Key<Globs> {
    text("GLOB,...").list().try_map(|patterns| Globs::new(patterns).map_err(|error| error.to_string()))
}

fn filled(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

/// A port alone means that port on loopback.
fn listen_address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.trim().rsplit_once(':').unwrap_or(("", text.trim()));
    let port: u16 = port.parse().ok().filter(|_| !host.contains('/')).ok_or("expected HOST:PORT, or a port")?;
    Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
}

fn host(text: &str) -> Result<Pattern, String> {
    if text.trim().is_empty() || text.contains('/') {
        return Err("expected a name with no scheme, such as llm.example.com".to_owned());
    }
    text.parse().map_err(|error| format!("{error}"))
}

fn origin(text: &str) -> Result<Pattern, String> {
    let is_origin = text.split_once("://").is_some_and(|(_, site)| !site.trim_end_matches('/').contains('/'));
    if !is_origin && !matches!(text.trim(), "*" | "null") {
        return Err("expected a scheme and a host, such as https://chat.example.com".to_owned());
    }
    text.parse().map_err(|error| format!("{error}"))
}

fn result_cap(text: &str) -> Result<(Option<Globs>, ResultCap), String> {
    let (pattern, cap) = text.rsplit_once('=').map_or((None, text), |(pattern, cap)| (Some(pattern), cap));
    let tools = pattern.map(|pattern| Globs::new([pattern])).transpose().map_err(|error| error.to_string())?;
    Ok((tools, cap.parse::<ResultCap>()?))
}
