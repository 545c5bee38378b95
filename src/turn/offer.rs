//! What a request lets the model do: its tools, compiled, and the rules for choosing among them.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Policy;
use crate::chat::{ApiError, InputKind, OutputSpec, Request, Tool, ToolChoice, ToolSpec, Toolset};
use crate::compile::{Constraint, Prepared, Role, Strictness};
use crate::intent::Signature;
use crate::json::{Fields, Raw, to_raw};
use crate::schema::{SchemaError, UnknownKeys};

const NO_ARGUMENTS: &str = r#"{"type":"object","properties":{}}"#;

/// Compiles the text of a schema for the server at hand, most likely by way of a cache.
pub(crate) type Prepare = Box<dyn Fn(&str, Role, UnknownKeys) -> Result<Arc<Prepared>, SchemaError> + Send + Sync>;

pub(super) struct Offered {
    pub(super) spec: ToolSpec,
    pub(super) prepared: Arc<Prepared>,
}

pub(super) struct Offer {
    /// By the name that the model sees. Empty under `tool_choice: "none"`.
    pub(super) tools: IndexMap<String, Offered>,
    pub(super) toolset: Arc<Toolset>,
    pub(super) choice: ToolChoice,
    pub(super) parallel: bool,
    /// The schema that an answer in words must fit.
    pub(super) output: Option<Arc<Prepared>>,
    /// The tools that were left out because no call to them could be valid, each with the reason.
    pub(super) withdrawn: Vec<(String, SchemaError)>,
    pub(super) prepare: Prepare,
}

impl Offer {
    /// Takes the tools out of `request`.
    pub(super) fn new(request: &mut Request, policy: &Policy, prepare: Prepare) -> Result<Self, ApiError> {
        let choice = request.tool_choice.clone();
        let mut specs = std::mem::take(&mut request.tools);
        if choice == ToolChoice::None {
            // No server honours it while the tools are in the prompt.
            specs.clear();
        }
        let (mut tools, mut withdrawn) = (IndexMap::<String, Offered>::new(), Vec::new());
        for spec in specs {
            let name = ToolSpec::flat_name(spec.namespace.as_deref(), &spec.name);
            let prepared = match prepare(&parameters(&spec), Role::Arguments, policy.unknown_keys_of(&name)) {
                Ok(prepared) => prepared,
                Err(error) => {
                    withdrawn.push((name, error));
                    continue;
                }
            };
            if tools.get(&name).is_some_and(|twin| twin.prepared.schema.document() != prepared.schema.document()) {
                return Err(ApiError::bad_request(format!("two different tools have the name `{name}`")));
            }
            tools.entry(name).or_insert(Offered { spec, prepared });
        }

        let unusable = |(name, error): &(String, SchemaError)| format!("the tool `{name}` cannot be called: {error}");
        let refusal = match &choice {
            ToolChoice::Named(name) if !tools.contains_key(name) => Some(
                withdrawn
                    .iter()
                    .find(|(withdrawn, _)| withdrawn == name)
                    .map_or_else(|| format!("`tool_choice` names `{name}`, which is not among the tools"), unusable),
            ),
            ToolChoice::Required if tools.is_empty() => Some(
                withdrawn
                    .first()
                    .map_or_else(|| "`tool_choice` requires a call, but there are no tools".into(), unusable),
            ),
            _ => None,
        };
        if let Some(message) = refusal {
            return Err(ApiError::bad_request(message));
        }

        if !tools.is_empty() && request.output.is_none() {
            request.output = take_json_mode(&mut request.settings);
        }
        let output = request
            .output
            .as_ref()
            .map(|output| prepare(output.schema.get(), Role::Output, policy.unknown_keys))
            .transpose();
        let output =
            output.map_err(|error| ApiError::bad_request(format!("the output schema cannot be met: {error}")))?;
        let checked =
            |(name, tool): (&String, &Offered)| Tool { name: name.clone(), schema: tool.prepared.schema.clone() };
        let toolset = Arc::new(tools.iter().map(checked).collect());
        let parallel = request.parallel_calls.unwrap_or(true);
        Ok(Self { tools, toolset, choice, parallel, output, withdrawn, prepare })
    }

    /// Whether the reply must be a call.
    pub(super) fn is_forced(&self) -> bool {
        matches!(self.choice, ToolChoice::Required | ToolChoice::Named(_))
    }

    /// The tools that `tool_choice` leaves, each with the constraint of its arguments.
    pub(super) fn callable(&self, strictness: Strictness) -> Vec<(&str, &Constraint)> {
        let tools = self.tools.iter().map(|(name, tool)| (name.as_str(), tool.prepared.constraint(strictness)));
        tools.filter(|(name, _)| self.forced_tool().is_none_or(|forced| forced == *name)).collect()
    }

    /// That of the tool with this name, or with an empty name that of the output.
    pub(super) fn signature(&self, name: &str) -> Option<Signature<'_>> {
        let tool = self.tools.get_key_value(name).map(|(name, Offered { spec, prepared })| Signature {
            name,
            description: spec.description.as_ref(),
            schema: &prepared.schema,
        });
        let output = self.output.as_ref().filter(|_| name.is_empty());
        tool.or(output.map(|output| Signature { name: "", description: None, schema: &output.schema }))
    }

    pub(super) fn forced_tool(&self) -> Option<&str> {
        if let ToolChoice::Named(name) = &self.choice { Some(name) } else { None }
    }

    /// Whether the request came with tools to check calls against, usable or not.
    pub(super) fn has_schemas(&self) -> bool {
        !(self.tools.is_empty() && self.withdrawn.is_empty())
    }

    /// Whether there is nothing to hold the reply to.
    pub(super) fn is_empty(&self) -> bool {
        !self.has_schemas() && self.output.is_none() && self.choice != ToolChoice::None
    }

    /// Each tool's `function` object, with the copy of its schema that `copy` picks.
    pub(super) fn functions(&self, copy: impl Fn(&Offered) -> &Raw) -> impl Iterator<Item = Fields> {
        self.tools.iter().map(move |(name, tool)| {
            let mut function = Fields::default().with("name", name);
            function.set_some("description", tool.spec.description.as_ref());
            function.set_raw("parameters", copy(tool).clone());
            function.extend(tool.spec.extra.clone());
            function
        })
    }

    /// Each tool's `function` object, with the client's own schema and only the fields that templates show.
    pub(super) fn whole_functions(&self) -> Arc<[Fields]> {
        let whole = |(name, Offered { spec, prepared }): (&String, &Offered)| {
            let mut function = Fields::default().with("name", name);
            function.set_some("description", spec.description.as_ref());
            function.with("parameters", prepared.schema.document())
        };
        self.tools.iter().map(whole).collect()
    }

    /// The request's `tools`, which are the same in both wire formats.
    pub(super) fn definitions(&self, copy: impl Fn(&Offered) -> &Raw) -> Arc<[Raw]> {
        #[derive(serde::Serialize)]
        struct Definition {
            r#type: &'static str,
            function: Fields,
        }
        let define = |function| to_raw(&Definition { r#type: "function", function });
        self.functions(copy).map(define).collect()
    }
}

/// JSON mode as an output schema. Left to the server it would rule calls out, and our constraints would replace it.
fn take_json_mode(settings: &mut Fields) -> Option<OutputSpec> {
    let chat = settings.peek::<Fields>("response_format").and_then(|format| format.text("type"));
    (chat.as_deref() == Some("json_object") || settings.text("format").as_deref() == Some("json")).then(|| {
        settings.retain(|key, _| !matches!(key, "response_format" | "format"));
        OutputSpec { name: None, schema: to_raw(&serde_json::json!({"type": "object"})) }
    })
}

fn parameters(spec: &ToolSpec) -> std::borrow::Cow<'_, str> {
    match (spec.input, &spec.parameters) {
        (InputKind::Text, _) => {
            let key = ToolSpec::TEXT_KEY;
            serde_json::json!({"type": "object", "properties": {key: {"type": "string"}}, "required": [key]})
                .to_string()
                .into()
        }
        (InputKind::Json, Some(parameters)) => parameters.get().into(),
        (InputKind::Json, None) => NO_ARGUMENTS.into(),
    }
}
