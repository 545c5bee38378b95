//! How real coding agents name their file tools, and how they show a file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The key of the list of replacements, in an edit tool that takes several.
pub(super) const EDITS: &str = "edits";
pub(super) const CONTENT: &str = "content";

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AgentName {
    ClaudeCode,
    Crush,
    Goose,
    Opencode,
    Pi,
    #[default]
    QwenCode,
    Zed,
}

pub(super) struct AgentStyle {
    // The names of the tools.
    pub(super) read: &'static str,
    pub(super) edit: &'static str,
    pub(super) write: &'static str,
    // The keys of their arguments.
    pub(super) path: &'static str,
    pub(super) old: &'static str,
    pub(super) new: &'static str,
    pub(super) replace_all: Option<&'static str>,
    /// Whether one call takes a list of replacements.
    pub(super) lists_edits: bool,
    /// Whether a file must be read before it is changed.
    pub(super) requires_read: bool,
    /// The result of a read, from the path and the text.
    pub(super) show: fn(&str, &str) -> String,
}

const PLAIN: AgentStyle = AgentStyle {
    read: "read",
    edit: "edit",
    write: "write",
    path: "path",
    old: "old_text",
    new: "new_text",
    replace_all: None,
    lists_edits: false,
    requires_read: false,
    show: |_, text| text.to_owned(),
};

/// Claude Code's keys and rules, which other agents have taken over.
const CLAUDE_LIKE: AgentStyle = AgentStyle {
    path: "file_path",
    old: "old_string",
    new: "new_string",
    replace_all: Some("replace_all"),
    requires_read: true,
    ..PLAIN
};

impl AgentName {
    pub(super) fn style(self) -> AgentStyle {
        match self {
            Self::ClaudeCode => AgentStyle {
                read: "Read",
                edit: "Edit",
                write: "Write",
                show: |_, text| numbered(text, 0, "\t"),
                ..CLAUDE_LIKE
            },
            Self::Crush => AgentStyle {
                read: "view",
                show: |_, text| format!("<file>\n{}\n</file>", numbered(text, 6, "|")),
                ..CLAUDE_LIKE
            },
            Self::Goose => AgentStyle { old: "before", new: "after", ..PLAIN },
            Self::Opencode => AgentStyle {
                path: "filePath",
                old: "oldString",
                new: "newString",
                replace_all: Some("replaceAll"),
                show: |path, text| {
                    let (lines, count) = (numbered(text, 0, ": "), text.lines().count());
                    let end = format!("(End of file - total {count} lines)");
                    format!("<path>{path}</path>\n<type>file</type>\n<content>\n{lines}\n\n{end}\n</content>")
                },
                ..PLAIN
            },
            Self::Pi => AgentStyle { old: "oldText", new: "newText", lists_edits: true, ..PLAIN },
            Self::QwenCode => AgentStyle { read: "read_file", write: "write_file", ..CLAUDE_LIKE },
            Self::Zed => AgentStyle {
                read: "read_file",
                edit: "edit_file",
                write: "write_file",
                lists_edits: true,
                show: |_, text| numbered(text, 6, "\t"),
                ..PLAIN
            },
        }
    }
}

fn numbered(text: &str, width: usize, separator: &str) -> String {
    let lines = text.split_terminator('\n').zip(1..).map(|(line, number)| format!("{number:>width$}{separator}{line}"));
    lines.collect::<Vec<_>>().join("\n")
}

impl AgentStyle {
    /// The read, edit and write tools, as Chat Completions declares them.
    pub(super) fn tools(&self) -> Vec<Value> {
        let text = |key, description: &str| (key, json!({"type": "string", "description": description}));
        let path = || text(self.path, "The path of the file");
        let old = text(self.old, "The text to replace, exactly as the file has it");
        let new = text(self.new, "The text that takes its place");
        let mut edit = if self.lists_edits {
            object([path(), (EDITS, json!({"type": "array", "minItems": 1, "items": object([old, new])}))])
        } else {
            object([path(), old, new])
        };
        if let Some(key) = self.replace_all {
            edit["properties"][key] = json!({"type": "boolean", "description": "Replace every occurrence"});
        }
        let write = object([path(), text(CONTENT, "The whole text of the file")]);
        let tool = |name: &str, description: &str, parameters: Value| json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}});
        vec![
            tool(self.read, "Show the text of a file.", object([path()])),
            tool(self.edit, "Change a file by replacing a piece of text that occurs once in it.", edit),
            tool(self.write, "Create a file, or overwrite all of one.", write),
        ]
    }
}

/// The schema of an object that needs all of these keys.
fn object<const N: usize>(properties: [(&str, Value); N]) -> Value {
    let properties: Map<_, _> = properties.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    json!({"type": "object", "properties": properties, "required": properties.keys().collect::<Vec<_>>()})
}
