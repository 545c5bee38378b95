//! What a request lets the model do: its tools, compiled, and the rules for choosing among them.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::chat::{ApiError, Call, Delivery, Input, InputKind, Request, Tool, ToolChoice, ToolKind, ToolSpec, Toolset};
use crate::compile::{Prepared, SchemaRole, Strictness};
use crate::format::Callable;
use crate::json::Fields;
use crate::prompt::PromptTool;
use crate::schema::{SchemaError, UnknownKeys};

const NO_ARGUMENTS: &str = r#"{"type":"object","properties":{}}"#;

/// Compiles the text of a schema for the server at hand, most likely by way of a cache.
pub(crate) type Prepare =
    Arc<dyn Fn(&str, SchemaRole, UnknownKeys) -> Result<Arc<Prepared>, SchemaError> + Send + Sync>;

#[derive(Debug)]
pub(crate) struct Offered {
    pub(crate) spec: ToolSpec,
    pub(crate) prepared: Arc<Prepared>,
}

impl Offered {
    /// Whether a short call is sure to be checked in a short time. A grammar is compiled at the first call.
    pub(crate) fn is_quick(&self) -> bool {
        self.prepared.is_quick && self.spec.grammar.is_none()
    }
}

#[derive(Debug)]
pub(crate) struct Offer {
    /// By the name that the model sees. Empty under `tool_choice: "none"`.
    pub(crate) tools: IndexMap<String, Offered>,
    /// Those that stay in the prompt, and may not be called.
    pub(crate) closed: IndexMap<String, Offered>,
    pub(crate) toolset: Arc<Toolset>,
    pub(crate) choice: ToolChoice,
    pub(crate) parallel: bool,
    /// The schema that an answer must fit.
    pub(crate) output: Option<Arc<Prepared>>,
    /// The tools that were left out because no call to them could be valid, each with the reason.
    pub(crate) withdrawn: Vec<(String, SchemaError)>,
}

impl Offer {
    /// Takes the tools out of `request`. `unknown_keys` gives the rule for a tool, or with `None` for the output.
    /// `kind` gives what the user's tables say that a tool does.
    pub(crate) fn new(
        request: &mut Request,
        unknown_keys: impl Fn(Option<&str>) -> UnknownKeys,
        kind: impl Fn(&str) -> Option<ToolKind>,
        prepare: &Prepare,
    ) -> Result<Self, ApiError> {
        let choice = request.tool_choice.clone();
        let (closed, mut specs): (Vec<_>, _) =
            std::mem::take(&mut request.tools).into_iter().partition(|it| it.is_closed);
        if choice == ToolChoice::None {
            specs.clear();
        }
        let prepare_closed = |spec: ToolSpec| {
            let name = ToolSpec::flat_name(spec.namespace.as_deref(), &spec.name);
            let prepared = prepare(&parameters(&spec), SchemaRole::Arguments, unknown_keys(Some(&name))).ok()?;
            Some((name, Offered { spec, prepared }))
        };
        let closed = closed.into_iter().filter_map(prepare_closed).collect();
        let (mut tools, mut withdrawn) = (IndexMap::<String, Offered>::new(), Vec::new());
        for spec in specs {
            let name = ToolSpec::flat_name(spec.namespace.as_deref(), &spec.name);
            let prepared = match prepare(&parameters(&spec), SchemaRole::Arguments, unknown_keys(Some(&name))) {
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

        if !tools.is_empty() {
            // Left to the server, JSON mode would rule calls out, and our constraints would replace it.
            request.lift_json_mode();
        }
        let output = request
            .output
            .as_ref()
            .map(|output| prepare(output.schema.get(), SchemaRole::Output, unknown_keys(None)))
            .transpose();
        let output =
            output.map_err(|error| ApiError::bad_request(format!("the output schema cannot be met: {error}")))?;
        let checked = |(name, Offered { spec, prepared }): (&String, &Offered)| {
            let annotated = || ToolKind::of_annotations(name, &spec.extra.peek("annotations")?);
            Tool { kind: kind(name).or(spec.kind).or_else(annotated), ..Tool::new(name, prepared.schema.clone()) }
        };
        let toolset = Arc::new(tools.iter().map(checked).collect());
        let parallel = request.parallel_calls.unwrap_or(true);
        Ok(Self { tools, closed, toolset, choice, parallel, output, withdrawn })
    }

    /// Whether the reply must be a call.
    pub(crate) fn is_forced(&self) -> bool {
        matches!(self.choice, ToolChoice::Required | ToolChoice::Named(_))
    }

    /// The tools that `tool_choice` leaves.
    pub(crate) fn callable(&self, strictness: Strictness) -> Callable<'_> {
        let tools = self.tools.iter().map(|(name, tool)| (name.as_str(), &*tool.prepared));
        Callable {
            tools: tools.filter(|(name, _)| self.forced_tool().is_none_or(|forced| forced == *name)).collect(),
            strictness,
        }
    }

    pub(crate) fn forced_tool(&self) -> Option<&str> {
        if let ToolChoice::Named(name) = &self.choice { Some(name) } else { None }
    }

    /// Whether the request came with tools to check calls against, usable or not.
    pub(crate) fn has_schemas(&self) -> bool {
        !(self.tools.is_empty() && self.withdrawn.is_empty())
    }

    /// Whether there is nothing to check the reply against.
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_schemas() && self.output.is_none() && self.choice != ToolChoice::None
    }

    /// Whether the model is told of any tool.
    pub(crate) fn shows_tools(&self) -> bool {
        !(self.tools.is_empty() && self.closed.is_empty())
    }

    /// Every tool that the model is told of. Those that may be called come first.
    pub(super) fn definitions(&self) -> Vec<PromptTool<'_>> {
        let tools = self.tools.iter().chain(&self.closed);
        tools.map(|(name, Offered { spec, prepared })| PromptTool { name, spec, prepared }).collect()
    }

    /// A call under the client's own name for its tool, and with its input in the form that the tool takes.
    pub(crate) fn delivery(&self, call: Call, id: String, extra: Fields) -> Delivery {
        let spec = self.tools.get(&call.name).map(|tool| &tool.spec);
        let text = spec
            .filter(|spec| spec.input == InputKind::Text)
            .and_then(|_| Fields::parse(call.arguments.as_bytes()).ok()?.peek(ToolSpec::TEXT_KEY));
        Delivery {
            id,
            name: spec.map_or(call.name, |spec| spec.name.clone()),
            namespace: spec.and_then(|spec| spec.namespace.clone()),
            input: text.map_or(Input::Json(call.arguments), Input::Text),
            extra,
        }
    }

    /// About the length of the tools' text and of their constraints.
    pub(crate) fn size(&self) -> usize {
        let tools = || self.tools.values().chain(self.closed.values());
        let schemas = tools().map(|tool| &tool.prepared).chain(&self.output);
        let compiled = schemas.map(|it| it.prompt_schema.get().len() + it.constraint(Strictness::Shape).size());
        compiled.chain(tools().map(|tool| tool.spec.size())).sum()
    }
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
