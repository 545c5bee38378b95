//! `/tools/list` and `/tools/call`, and the request headers that bear on attached tools.

use http::{HeaderMap, StatusCode};
use serde_json::json;

use super::{App, HttpRequest, RouteResult, request_body, respond};
use crate::attach::{AttachHeaders, CatalogEntry, Globs, Refusal, Scope};
use crate::chat::{ApiError, Call, ErrorKind};
use crate::json::{Fields, to_raw};

const TOOLS_HEADER: &str = "x-tooljig-tools";
const RUNNER_HEADER: &str = "x-tooljig-attached-calls";
/// Caps the patterns in the header, since they are compiled anew for each request.
const MAX_PATTERNS: usize = 256;

/// Takes our headers out, since they mean nothing to the model server.
pub(super) fn take_attach_headers(headers: &mut HeaderMap) -> Result<AttachHeaders, ApiError> {
    let refuse = |header: &str, reason: &dyn std::fmt::Display| ApiError::bad_request(format!("`{header}`: {reason}"));
    let mut take = |header| {
        let values: Vec<_> = headers.get_all(header).iter().map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        let joined = values.join(",");
        headers.remove(header).map(|_| joined)
    };
    let tools = take(TOOLS_HEADER).map(|patterns| {
        if patterns.split(',').count() > MAX_PATTERNS {
            return Err(refuse(TOOLS_HEADER, &format_args!("expected at most {MAX_PATTERNS} patterns")));
        }
        Globs::new(patterns.split(',')).map_err(|error| refuse(TOOLS_HEADER, &error))
    });
    let runner = take(RUNNER_HEADER).map(|word| word.parse().map_err(|error| refuse(RUNNER_HEADER, &error)));
    Ok(AttachHeaders { tools: tools.transpose()?, runner: runner.transpose()? })
}

pub(super) async fn list(app: &App, mut request: HttpRequest) -> RouteResult {
    let format = respond::query_parameter(&request, "format");
    let shape = match format.as_deref() {
        None | Some("mcp") => as_mcp,
        Some("openai") => as_openai,
        Some("anthropic") => as_anthropic,
        Some(_) => return Err(ApiError::bad_request("`format`: expected `mcp`, `openai` or `anthropic`")),
    };
    let model = respond::query_parameter(&request, "model").unwrap_or_default();
    let catalog =
        app.registry.catalog(&Scope { model, wanted: take_attach_headers(request.headers_mut())?.tools }).await;

    let mut tools: Vec<Fields> = catalog.entries().map(shape).collect();
    if let Some(last) = tools.last_mut().filter(|_| format.as_deref() == Some("anthropic")) {
        last.set("cache_control", &json!({"type": "ephemeral"}));
    }
    let mut body = Fields::default().with("tools", &tools);
    if !catalog.unavailable.is_empty() {
        body.set("tooljig", &json!({"unavailable": catalog.unavailable}));
    }
    Ok(respond::json(body.to_bytes()))
}

fn as_mcp(entry: &CatalogEntry) -> Fields {
    let definition = &entry.tool.definition;
    let mut tool = Fields::default()
        .with("name", &entry.name)
        .with("title", definition.title.as_ref().unwrap_or(&entry.name))
        .with("description", definition.description.as_deref().unwrap_or_default())
        .with("inputSchema", entry.tool.parameters());
    tool.set_some("outputSchema", definition.output_schema.as_ref());
    tool.set_some("annotations", definition.annotations.as_ref());
    tool
}

fn as_openai(entry: &CatalogEntry) -> Fields {
    Fields::default().with("type", "function").with("function", &as_function(entry, "parameters"))
}

fn as_anthropic(entry: &CatalogEntry) -> Fields {
    as_function(entry, "input_schema")
}

fn as_function(entry: &CatalogEntry, schema_key: &str) -> Fields {
    let spec = entry.spec();
    let mut function = Fields::default().with("name", &spec.name);
    function.set_some("description", spec.description.as_deref());
    function.with(schema_key, &spec.parameters)
}

pub(super) async fn call(app: &App, request: HttpRequest) -> RouteResult {
    let (mut head, body) = request.into_parts();
    let wanted = take_attach_headers(&mut head.headers)?.tools;
    let body = Fields::parse(&request_body::read(app, &mut head.headers, body).await?);
    let mut body = body.map_err(|error| ApiError::bad_request(format!("the body is no JSON object: {error}")))?;
    // `arguments` may also be a string, so that a client can pass on a Chat Completions call as it came.
    let arguments = body.text("arguments").unwrap_or_else(|| "{}".to_owned());
    let call = Call::new(body.require::<String>("name")?, arguments);
    let scope = Scope { model: body.take("model")?.unwrap_or_default(), wanted };

    let (outcome, edits) = app.registry.call(&call, &scope).await.map_err(|refusal| refused(&call, &refusal))?;
    let mut result = Fields::of(&to_raw(&outcome)).unwrap_or_default();
    result.set_some("tooljig", (!edits.is_empty()).then(|| json!({"edits": edits})));
    Ok(respond::json(result.to_bytes()))
}

fn refused(call: &Call, refusal: &Refusal) -> ApiError {
    let mut extra = Fields::default().with("tool", &call.name);
    let (status, kind) = match refusal {
        Refusal::UnknownTool(_) => (StatusCode::NOT_FOUND, ErrorKind::Request),
        Refusal::Arguments(violations) => {
            let listed = violations.iter().map(|it| json!({"pointer": it.pointer, "rule": it.rule}));
            extra.set_some("pointer", violations.first().map(|first| &first.pointer));
            extra.set("violations", &listed.collect::<Vec<_>>());
            (StatusCode::BAD_REQUEST, ErrorKind::ToolCallInvalid)
        }
    };
    ApiError { extra: Box::new(extra), ..ApiError::new(status, kind, refusal.to_string()) }
}
