//! One thing that a turn changed or found: an entry of `edits` in the reply's `tooljig` field.

use serde::Serialize;
use serde_json::value::RawValue;

use super::TurnOutcome;
use super::call_excerpt::fingerprint;
use crate::chat::Call;
use crate::generation::Amendment;
use crate::json::{Difference, Fields, Node, Pointer, Raw, lenient, to_raw};
use crate::policy::CheckName;
use crate::repair::{Edit, EditKind};
use crate::schema::Schema;
use crate::text::excerpt;

/// A retry can differ from its draft in each of its values, and the first few are enough to show how.
const MAX_DIFFERENCES: usize = 256;
const MAX_VALUE_CHARS: usize = 200;
const MAX_LOGGED_NAME_BYTES: usize = 64;
const MAX_LOGGED_RULE_CHARS: usize = 300;

/// The kind of a change.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    /// An edit within a call. It goes by the name of its kind.
    #[strum(transparent)]
    Repaired(EditKind),
    /// A call in the history was repaired, or the history was put in a form that the template takes.
    #[strum(serialize = "history_mended")]
    HistoryRepaired,
    /// The tools did not fit, so only some are listed whole.
    ToolsShortened,
    /// The model was shown a tool that it had named or searched for.
    ToolShown,
    /// A setting that the server had refused was left out.
    SettingDropped,
    /// A tool whose schema nothing satisfies was left out.
    ToolWithdrawn,
    /// A thought was ended at `--max-thinking`.
    ThinkingCapped,
    /// A call was found in the text or in the reasoning.
    CallRecovered,
    /// A call was left out, for the reason given.
    CallDropped,
    /// A fault that no edit could repair led to a retry.
    #[strum(serialize = "regenerated")]
    Retried,
    /// A valid argument of a faulty call was kept: it was long, or the retry had changed it without grounds.
    ArgumentKept,
    /// A retry added an optional argument that nobody asked for, and it was left out.
    ArgumentDropped,
    /// The model was asked whether a value stands, and said Yes.
    Confirmed,
    /// A retry has another value where no rule was broken.
    ValueChanged,
    /// Under `--on-conflict force`, a value gave way to one that fits.
    ValueForced,
    /// The schema refuses a value that no retry kept, or needs one that nobody gave.
    Conflict,
    /// A check of a valid call corrected a string that had only one possible source.
    TextRepaired,
    /// A check had a doubt, and the reply was delivered as it was.
    Flagged,
    /// A keyword of the schema could not be read, so what was delivered has not been checked against it.
    Unchecked,
    /// A fault outlasted every retry.
    Failed,
}

impl Action {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }

    /// The outcome of a turn whose gravest change is of this kind.
    pub(super) fn outcome(self) -> TurnOutcome {
        match self {
            Self::Unchecked | Self::ToolsShortened | Self::ToolShown => TurnOutcome::Unchanged,
            Self::Retried | Self::Confirmed => TurnOutcome::Retried,
            Self::Flagged => TurnOutcome::Flagged,
            Self::Failed => TurnOutcome::Failed,
            Self::Conflict => TurnOutcome::Conflict,
            _ => TurnOutcome::Repaired,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) kind: Action,
    pub(crate) pointer: Pointer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    /// The check that found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) check: Option<CheckName>,
    /// The rule that was broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    /// The value before and after. One that is long is a string with the start of its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) old: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) new: Option<Raw>,
    /// What the schema allows there, as its keywords.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) allowed: Option<Raw>,
    /// The [`fingerprint`] of the call as it was written, where that is known.
    #[serde(skip)]
    pub(crate) written: Option<u64>,
}

impl Change {
    /// Structured output has no `tool`, or an empty one.
    pub(crate) fn new(kind: Action, tool: Option<&str>) -> Self {
        let (tool, pointer) = (tool.filter(|tool| !tool.is_empty()).map(str::to_owned), Pointer::root());
        Self { kind, pointer, tool, check: None, rule: None, old: None, new: None, allowed: None, written: None }
    }

    pub(crate) fn dropped(call: &Call, reason: &str) -> Self {
        Self::new(Action::CallDropped, Some(&call.name)).because(reason).of_call(&call.arguments)
    }

    /// The edits that turned `written` into `repaired`. An edit to a key or to the syntax has no values.
    pub(crate) fn edits(
        edits: Vec<Edit>,
        tool: Option<&str>,
        written: &str,
        repaired: &str,
    ) -> impl Iterator<Item = Self> {
        let (old, new) = (lenient::read(written).ok(), Node::parse(repaired).ok());
        let written = Some(fingerprint(written));
        edits.into_iter().map(move |Edit { kind, pointer }| {
            let [old, new] = [&old, &new].map(|call| call.as_ref()?.at(&pointer));
            let change = Self { written, ..Self::new(Action::Repaired(kind), tool) };
            if old.is_some() && old != new && !pointer.is_root() { change.with_values(old, new) } else { change }
                .at(pointer)
        })
    }

    /// The values in which a retry differs from its draft.
    pub(crate) fn differences(tool: &str, draft: &Node, retry: &Node) -> Vec<Self> {
        let changed =
            |it: Difference| Self::new(Action::ValueChanged, Some(tool)).at(it.pointer).with_values(it.old, it.new);
        Difference::between(draft, retry).into_iter().take(MAX_DIFFERENCES).map(changed).collect()
    }

    /// The fields of the error for a turn that this ends. `param` is OpenAI's, and has the pointer with dots.
    pub(crate) fn error_fields(&self) -> Fields {
        let mut fields = Fields::default();
        let keys: Vec<_> = self.pointer.tokens().map(|key| key.decoded().into_owned()).collect();
        fields.set_some("param", (!keys.is_empty()).then(|| keys.join(".")));
        fields.set_some("tool", self.tool.as_ref());
        fields.set("pointer", &self.pointer);
        fields.set_some("value", self.old.as_ref());
        fields.set_some("allowed", self.allowed.as_ref());
        fields
    }

    /// A copy for the log, with nothing of the user's or the model's text. `schema` is the tool's, if there is such a tool.
    pub(crate) fn redacted(&self, schema: Option<&Schema>) -> Self {
        // A garbled name can hold any of the model's text.
        let is_name = |name: &&str| name.len() <= MAX_LOGGED_NAME_BYTES && !name.contains(['{', '(', '"', ' ', '\n']);
        let rule = self.rule.as_deref().unwrap_or_default();
        // With no schema, the rule is about a lost reply, and quotes the server's message in brackets.
        let rule = rule.split_once(" (").filter(|_| schema.is_none()).map_or(rule, |(words, _)| words);
        Self::new(self.kind, self.tool.as_deref().filter(|name| schema.is_some() || is_name(name)))
            .at(schema.map(|schema| masked(&self.pointer, schema)).unwrap_or_default())
            .because(excerpt(rule, MAX_LOGGED_RULE_CHARS))
    }

    pub(crate) fn with_values(self, old: Option<&Node>, new: Option<&Node>) -> Self {
        let shown = |value: &Node| {
            let json = value.to_string();
            let is_short = json.chars().nth(MAX_VALUE_CHARS).is_none();
            let start = || to_raw(&excerpt(value.as_str().unwrap_or(&json), MAX_VALUE_CHARS));
            RawValue::from_string(json.clone()).ok().filter(|_| is_short).unwrap_or_else(start)
        };
        Self { old: old.map(shown), new: new.map(shown), ..self }
    }

    pub(crate) fn at(self, pointer: Pointer) -> Self {
        Self { pointer, ..self }
    }

    pub(crate) fn by(self, check: CheckName) -> Self {
        Self { check: Some(check), ..self }
    }

    pub(crate) fn of_call(self, arguments: &str) -> Self {
        Self { written: Some(fingerprint(arguments)), ..self }
    }

    pub(crate) fn because(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }
}

impl From<Amendment> for Change {
    fn from(amendment: Amendment) -> Self {
        match amendment {
            Amendment::ToolsShortened(summary) => {
                Self::new(Action::ToolsShortened, None).at(Pointer::from_tokens(["tools"])).because(summary)
            }
            Amendment::ToolShown(tool) => Self::new(Action::ToolShown, tool.as_deref()),
            Amendment::CallDeclined(tool) => {
                Self::new(Action::CallDropped, Some(&tool)).because("it may not be called now")
            }
            Amendment::HistoryRepaired(place, reason) => {
                Self::new(Action::HistoryRepaired, None).at(place).because(reason)
            }
            Amendment::SettingDropped(key) => Self::new(Action::SettingDropped, None)
                .at(Pointer::from_tokens([&key]))
                .because("the server refused it"),
        }
    }
}

/// `pointer` with `*` for each index, and for each key that `schema` does not name.
fn masked(pointer: &Pointer, schema: &Schema) -> Pointer {
    let (mut place, mut masked) = (schema.root(), Pointer::root());
    for token in pointer.tokens() {
        let segment = token.decoded();
        let is_named = place.known_keys().contains(&*segment);
        masked = masked.with_trailing_token(if is_named { &*segment } else { "*" });
        place = match segment.parse() {
            Ok(index) if !is_named => place.item(index),
            _ => place.key(&segment),
        };
    }
    masked
}
