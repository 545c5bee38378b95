//! One attached tool, and the check that stands between a call and it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::AttachRules;
use crate::chat::{self, Call, ToolKind, Toolset};
use crate::json::{Fields, Node, Pointer, Raw, to_raw};
use crate::repair::{self, CallVerdict, Edit, Mode};
use crate::schema::{Place, Schema, SchemaError, Types, UnknownKeys, Violation};

const TIMEOUT_KEY: &str = "timeout";

/// A tool as its source describes it. Its schemas stay text, since a tree takes ten times the memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolDeclaration {
    pub(crate) name: String,
    pub(crate) title: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) input_schema: Raw,
    pub(crate) output_schema: Option<Raw>,
    /// MCP's, such as `readOnlyHint`.
    pub(crate) annotations: Option<Value>,
}

impl ToolDeclaration {
    pub(super) fn full_name(&self, source: &str) -> String {
        format!("{source}__{}", self.name)
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.hints("readOnlyHint")
    }

    /// MCP gives this hint no meaning on a tool that only reads, and some SDKs set it on every tool.
    pub(super) fn is_destructive(&self) -> bool {
        self.hints("destructiveHint") && !self.is_read_only()
    }

    fn hints(&self, hint: &str) -> bool {
        self.annotations.as_ref().is_some_and(|annotations| annotations[hint] == true || annotations[hint] == "true")
    }
}

impl PartialEq for ToolDeclaration {
    fn eq(&self, other: &Self) -> bool {
        fn schemas(tool: &ToolDeclaration) -> (&str, Option<&str>) {
            (tool.input_schema.get(), tool.output_schema.as_deref().map(RawValue::get))
        }
        (&self.name, &self.title, &self.description, &self.annotations, schemas(self))
            == (&other.name, &other.title, &other.description, &other.annotations, schemas(other))
    }
}

/// Compiled on first use, since most of a large service's operations are never called.
type LazySchema = OnceLock<Result<Arc<Schema>, SchemaError>>;

pub(crate) struct AttachedTool {
    pub(crate) definition: ToolDeclaration,
    /// By its annotations.
    pub(super) kind: Option<ToolKind>,
    own: LazySchema,
    /// The schema with our `timeout` argument, if we added one.
    timed: Option<(Raw, LazySchema)>,
}

/// A call that fits the tool's own schema. Only [`AttachedTool::admit`] makes one.
#[derive(Debug)]
pub(super) struct Admitted {
    arguments: String,
    pub(super) timeout: Duration,
    pub(super) edits: Vec<Edit>,
}

impl Admitted {
    /// The text of a JSON object.
    pub(super) fn arguments(&self) -> &str {
        &self.arguments
    }
}

impl AttachedTool {
    pub(super) fn new(definition: ToolDeclaration, rules: &AttachRules) -> Self {
        let own = LazySchema::new();
        let timed = rules.timeout_argument.and_then(|most| {
            let schema =
                compiled(&own, &definition.input_schema, rules.policy.unknown_keys_of(&definition.name)).ok()?;
            with_timeout(&schema, rules.timeout, most)
        });
        let hints = Fields::of(&to_raw(&definition.annotations));
        let kind = hints.and_then(|hints| ToolKind::of_annotations(&definition.name, &hints));
        Self { definition, kind, own, timed: timed.map(|document| (to_raw(&document), LazySchema::new())) }
    }

    /// The schema that callers are shown.
    pub(crate) fn parameters(&self) -> &RawValue {
        self.timed.as_ref().map_or(&self.definition.input_schema, |(document, _)| document)
    }

    pub(super) fn admit(&self, arguments: &str, rules: &AttachRules) -> Result<Admitted, Vec<Violation>> {
        let unknown_keys = rules.policy.unknown_keys_of(&self.definition.name);
        let own = compiled(&self.own, &self.definition.input_schema, unknown_keys)?;
        let Some(((document, timed), most)) = self.timed.as_ref().zip(rules.timeout_argument) else {
            let (arguments, edits) = self.review(arguments, &own, rules.policy.repair)?;
            return Ok(Admitted { arguments, timeout: rules.timeout, edits });
        };
        let (arguments, edits) =
            self.review(arguments, &compiled(timed, document, unknown_keys)?, rules.policy.repair)?;
        let mut fields = Fields::parse(arguments.as_bytes()).map_err(|error| at_root(Violation::SYNTAX, error))?;
        let asked = fields.peek::<f64>(TIMEOUT_KEY).map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(most));
        fields.remove(TIMEOUT_KEY);
        // What is left can still break a rule that counts keys, such as `minProperties`.
        let (arguments, _) = self.review(to_raw(&fields).get(), &own, Mode::CheckOnly)?;
        Ok(Admitted { arguments, timeout: asked.map_or(rules.timeout, |asked| asked.min(most)), edits })
    }

    fn review(&self, arguments: &str, schema: &Arc<Schema>, mode: Mode) -> Result<(String, Vec<Edit>), Vec<Violation>> {
        let name = &self.definition.name;
        let tools = Toolset::from_iter([chat::Tool { kind: self.kind, ..chat::Tool::new(name, schema.clone()) }]);
        match repair::review(&Call::new(name, arguments), &tools, mode) {
            CallVerdict::Valid(_) => Ok((with_plain_integers(arguments, schema), Vec::new())),
            CallVerdict::Repaired { calls, edits } => match <[Call; 1]>::try_from(calls) {
                Ok([call]) => Ok((with_plain_integers(&call.arguments, schema), edits)),
                Err(_) => Err(at_root(Violation::SYNTAX, "the arguments must be one JSON object")),
            },
            CallVerdict::Faulty(fault) => Err(fault.violations),
        }
    }
}

/// `5.0` is an integer to JSON Schema, but not to a service that parses one.
fn with_plain_integers(arguments: &str, schema: &Schema) -> String {
    fn rewrite(node: &mut Node, place: &Place) -> bool {
        let any = |changed: bool, next: bool| changed || next;
        match node {
            _ if place.is_unconstrained() => false,
            Node::Object(members) => members.iter_mut().map(|(key, it)| rewrite(it, &place.key(key))).fold(false, any),
            Node::Array(items) => {
                items.iter_mut().zip(0..).map(|(it, at)| rewrite(it, &place.item(at))).fold(false, any)
            }
            Node::Number(text) if place.types() & Types::NUMBER == Types::INTEGER => {
                plain_integer(text).map(|plain| *text = plain).is_some()
            }
            _ => false,
        }
    }
    let rewritten = Node::parse(arguments).ok().and_then(|mut node| rewrite(&mut node, &schema.root()).then_some(node));
    rewritten.map_or_else(|| arguments.to_owned(), |node| node.to_string())
}

/// The digits of a whole number that is written with a fraction or an exponent.
fn plain_integer(text: &str) -> Option<String> {
    /// Below this, a float holds every whole number.
    const EXACT: f64 = 9e15;
    if text.contains(['e', 'E']) {
        return text.parse::<f64>().ok().filter(|value| value.abs() < EXACT).map(|value| format!("{value:.0}"));
    }
    text.trim_end_matches('0').strip_suffix('.').map(str::to_owned)
}

fn compiled(cell: &LazySchema, document: &RawValue, unknown_keys: UnknownKeys) -> Result<Arc<Schema>, Vec<Violation>> {
    let schema = cell.get_or_init(|| {
        let tree = serde_json::from_str(document.get()).map_err(|it| SchemaError::new(Pointer::root(), it.to_string()));
        Schema::new(tree?, unknown_keys).map(Arc::new)
    });
    schema.clone().map_err(|error| at_root("schema", format!("the tool's schema cannot be read: {error}")))
}

fn at_root(keyword: &'static str, rule: impl std::fmt::Display) -> Vec<Violation> {
    vec![Violation::new(Pointer::root(), keyword, rule.to_string())]
}

/// `None` for a tool that has a `timeout` of its own.
fn with_timeout(schema: &Schema, default: Duration, most: Duration) -> Option<Value> {
    if schema.root().knows(TIMEOUT_KEY) {
        return None;
    }
    let mut root = schema.document().as_object()?.clone();
    if !schema.root().is_closed() {
        // An object with no `properties` is open, and must stay open once `timeout` is listed.
        root.entry("additionalProperties").or_insert(true.into());
    }
    let (default, most) = (default.as_secs_f64(), most.as_secs_f64());
    let description = format!("Seconds to wait for the result: {default} if left out, and at most {most}.");
    let argument = json!({"type": "number", "exclusiveMinimum": 0, "description": description});
    root.entry("properties").or_insert(json!({})).as_object_mut()?.insert(TIMEOUT_KEY.to_owned(), argument);
    Some(root.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The arguments and the seconds, or the first fault's pointer.
    fn admitted(schema: &Value, arguments: &str) -> Result<(String, u64), String> {
        let rules = AttachRules { timeout_argument: Some(Duration::from_mins(5)), ..AttachRules::plain() };
        match AttachedTool::new(ToolDeclaration::named("f", schema), &rules).admit(arguments, &rules) {
            Ok(admitted) => Ok((admitted.arguments, admitted.timeout.as_secs())),
            Err(violations) => Err(violations[0].pointer.to_string()),
        }
    }

    #[test]
    fn the_timeout_argument_is_capped_and_removed() {
        let schema = json!({"type": "object", "properties": {"a": {"type": "number"}}, "additionalProperties": false});
        for (timeout, seconds) in [("5", 5), ("\"7\"", 7), ("900", 300), ("1e300", 300)] {
            let arguments = format!(r#"{{"timeout": {timeout}, "a": 1.50}}"#);
            assert_eq!(admitted(&schema, &arguments), Ok((r#"{"a":1.50}"#.to_owned(), seconds)));
        }
        assert_eq!(admitted(&schema, "{}"), Ok(("{}".to_owned(), 60)));
        assert_eq!(admitted(&schema, r#"{"timeout": -1}"#), Err("/timeout".to_owned()));
    }

    #[test]
    fn a_tools_own_timeout_is_left_to_it() {
        let schema = json!({"allOf": [{"properties": {"timeout": {"type": "integer"}}}]});
        assert_eq!(admitted(&schema, r#"{"timeout": 5}"#), Ok((r#"{"timeout": 5}"#.to_owned(), 60)));
    }

    #[test]
    fn the_argument_neither_closes_a_schema_nor_gets_around_it() {
        let schema = json!({"type": "object", "minProperties": 1});
        assert_eq!(admitted(&schema, r#"{"any": 1, "timeout": 5}"#), Ok((r#"{"any":1}"#.to_owned(), 5)));
        assert_eq!(admitted(&schema, r#"{"timeout": 5}"#), Err(String::new()));
    }

    #[test]
    fn only_an_integer_loses_its_empty_fraction() {
        let schema = json!({"properties": {"n": {"items": {"type": "integer"}}, "price": {"type": "number"}}});
        let (arguments, _) =
            admitted(&schema, r#"{"n": [50.0, 1e3, 100, -9007199254740993.00], "price": 5.00}"#).unwrap();
        assert_eq!(arguments, r#"{"n":[50,1000,100,-9007199254740993],"price":5.00}"#);
    }

    #[test]
    fn the_sources_word_decides_a_tools_kind() {
        let definition =
            ToolDeclaration { annotations: Some(json!({"readOnlyHint": true})), ..ToolDeclaration::default() };
        assert_eq!(AttachedTool::new(definition, &AttachRules::plain()).kind, Some(ToolKind::Reads));
    }

    #[test]
    fn two_calls_run_together_are_refused() {
        assert_eq!(admitted(&json!({"properties": {"a": {}}}), r#"{"a": 1}{"a": 2}"#), Err(String::new()));
    }
}
