//! One thing that a turn changed or found, for the reply's `tooljig` field and for the monitor.

use std::hash::BuildHasher;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::chat::Call;
use crate::generation::Amendment;
use crate::json::{Difference, Fields, Node, Pointer, Raw, lenient, to_raw};
use crate::policy::CheckName;
use crate::repair::Edit;
use crate::text::excerpt;

/// A retry can differ from its draft in each of its values, and the first few are enough to show how.
const MAX_DIFFERENCES: usize = 256;
const MAX_VALUE_CHARS: usize = 200;

/// A change that the turn made. Those within a call are [`repair::EditKind`](crate::repair::EditKind)s.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    /// A call in the history was mended, or the history was put in a form that the template takes.
    HistoryMended,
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
    /// A fault that no edit could repair was put to the model again.
    Regenerated,
    /// A valid argument of a faulty call was carried over: it was long, or the retry had changed it without grounds.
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
    /// An advisory check put the one reading of a text in its place.
    TextRepaired,
    /// An advisory check found something, and the reply was delivered as it was.
    Flagged,
    /// A keyword of the schema could not be read, so what was delivered has not been held to it.
    Unchecked,
    /// A fault outlasted every attempt.
    Failed,
}

impl Action {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(crate) pointer: Pointer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    /// The advisory check that found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) check: Option<&'static str>,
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
    pub(crate) fn new(action: Action, tool: Option<&str>) -> Self {
        let tool = tool.filter(|tool| !tool.is_empty()).map(str::to_owned);
        Self {
            kind: action.as_str(),
            pointer: Pointer::root(),
            tool,
            check: None,
            rule: None,
            old: None,
            new: None,
            allowed: None,
            written: None,
        }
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
        let unnamed = Self::new(Action::Regenerated, tool).of_call(written);
        edits.into_iter().map(move |Edit { kind, pointer }| {
            let [old, new] = [&old, &new].map(|call| call.as_ref()?.at(&pointer));
            let change = Self { kind: kind.as_str(), ..unnamed.clone() };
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
        let (mut fields, keys) =
            (Fields::default(), self.pointer.tokens().map(|key| key.decoded().into_owned()).collect::<Vec<_>>());
        fields.set_some("param", (!keys.is_empty()).then(|| keys.join(".")));
        fields.set_some("tool", self.tool.as_ref());
        fields.set("pointer", &self.pointer);
        fields.set_some("value", self.old.as_ref());
        fields.set_some("allowed", self.allowed.as_ref());
        fields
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
        Self { check: Some(check.into()), ..self }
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
            Amendment::HistoryMended(place, demand) => Self::new(Action::HistoryMended, None).at(place).because(demand),
            Amendment::SettingDropped(key) => Self::new(Action::SettingDropped, None)
                .at(Pointer::from_tokens([&key]))
                .because("the server refused it"),
        }
    }
}

/// Tells which of several calls to one tool a change was made to.
pub(crate) fn fingerprint(arguments: &str) -> u64 {
    foldhash::fast::FixedState::default().hash_one(arguments)
}
