//! Tools, as the client declares them and as a turn checks against them, and the calls that a model writes.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::ToolKind;
use crate::json::{Fields, Node, Quoted, Raw};
use crate::schema::Schema;

/// What the client's tool takes.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum InputKind {
    #[default]
    Json,
    /// Plain text. Local models know only JSON tools, so they write it as the argument [`ToolSpec::TEXT_KEY`].
    Text,
}

/// The grammar of a tool that takes text, as the client wrote it.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct GrammarSpec {
    pub(crate) syntax: String,
    pub(crate) definition: String,
}

/// A tool as the client declared it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolSpec {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) description: Option<Quoted>,
    /// `None` for a tool that takes no arguments, or takes text.
    pub(crate) parameters: Option<Raw>,
    pub(crate) input: InputKind,
    pub(crate) grammar: Option<GrammarSpec>,
    /// Whether it is an attached tool whose calls the client never gets.
    pub(crate) runs_in_proxy: bool,
    /// What an attached tool's source says that it does.
    pub(crate) kind: Option<ToolKind>,
    /// Whether the client wants it kept out of the prompt until it is looked up: `defer_loading`.
    pub(crate) is_deferred: bool,
    /// Whether it is closed to calls, and stays in the prompt only for the sake of the server's cache.
    pub(crate) is_closed: bool,
    /// Other fields of the function object, such as `strict`. They go to the server unread.
    pub(crate) extra: Fields,
}

impl ToolSpec {
    pub(crate) const TEXT_KEY: &str = "input";

    /// The start of the tool's `function` object, under the name that the model sees.
    pub(crate) fn function(&self, name: &str) -> Fields {
        let mut function = Fields::default().with("name", name);
        if let Some(description) = &self.description {
            function.set_raw("description", description.to_raw());
        }
        function
    }

    /// About the length of its text, without its schema.
    pub(crate) fn size(&self) -> usize {
        self.description.as_ref().map_or(0, |description| description.as_json().get().len()) + self.extra.size()
    }

    /// The one name by which a model knows a tool, since no chat template has namespaces.
    pub(crate) fn flat_name(namespace: Option<&str>, name: &str) -> String {
        match namespace {
            Some(namespace) => format!("{}__{name}", namespace.trim_end_matches('_')),
            None => name.to_owned(),
        }
    }
}

/// A tool whose calls can be checked.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    /// The name that the model sees.
    pub(crate) name: String,
    pub(crate) schema: Arc<Schema>,
    /// What the user or the tool's source says that it does.
    pub(crate) kind: Option<ToolKind>,
}

impl Tool {
    pub(crate) fn new(name: impl Into<String>, schema: Arc<Schema>) -> Self {
        Self { name: name.into(), schema, kind: None }
    }
}

/// The tools on offer in one turn, in the client's order.
#[derive(Debug, Default)]
pub(crate) struct Toolset {
    tools: IndexMap<String, Tool>,
    /// Only a reply with text needs it.
    sorted_names: OnceLock<Vec<String>>,
}

impl Toolset {
    pub(crate) fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name)
    }

    /// What a call by this name does. The name need not be that of a tool on offer.
    pub(crate) fn kind_of(&self, name: &str) -> ToolKind {
        self.get(name).and_then(|tool| tool.kind).unwrap_or_else(|| ToolKind::of_name(name))
    }

    pub(crate) fn has_name_starting_with(&self, prefix: &str) -> bool {
        let names = self.sorted_names.get_or_init(|| {
            let mut names: Vec<String> = self.tools.keys().cloned().collect();
            names.sort_unstable();
            names
        });
        names.get(names.partition_point(|name| name.as_str() < prefix)).is_some_and(|name| name.starts_with(prefix))
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Tool> + Clone {
        self.tools.values()
    }
}

impl FromIterator<Tool> for Toolset {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        let tools = tools.into_iter().map(|tool| (tool.name.clone(), tool)).collect();
        Self { tools, sorted_names: OnceLock::new() }
    }
}

/// A call as a model wrote it. Its name may be no tool's, and its arguments may not be JSON.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) arguments: String,
}

impl Call {
    pub(crate) fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: arguments.into() }
    }

    /// Whether two calls differ at most in layout and key order.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && (self.arguments == other.arguments || self.canonical() == other.canonical())
    }

    /// Equal for calls that are the [same](Self::is_same).
    pub(crate) fn canonical(&self) -> Self {
        let sorted = Node::parse(&self.arguments).map(|arguments| arguments.with_sorted_keys().to_string());
        Self::new(&self.name, sorted.unwrap_or_else(|_| self.arguments.clone()))
    }
}
