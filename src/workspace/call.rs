//! Recognises what a call does to files, by its arguments: five agents call their tool `edit`.

use std::borrow::Cow;

use super::patch::{self, Patch};
use super::shell::ShellCall;
use crate::chat::{Call, ToolKind};
use crate::json::{Node, Pointer};
use crate::schema::Place;
use crate::text::lexicon::{WordList, files, fold, is_command_key, is_remark, local_name, words};

/// The user's description of a tool that is not recognised. A key that it does not name is looked for as usual.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileTool {
    pub(crate) purpose: Option<FileToolPurpose>,
    pub(crate) path_key: Option<String>,
    pub(crate) old_key: Option<String>,
    pub(crate) new_key: Option<String>,
    pub(crate) content_key: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FileToolPurpose {
    Read,
    Edit,
    Write,
    Harmless,
}

#[derive(Clone, Debug)]
pub(crate) enum FileCall {
    Read(FileRead),
    Edit(FileEdit),
    Write(FileWrite),
    Patch(Patch),
    /// It changes no file: a search, or a list of things to do.
    Harmless,
    /// A shell command, which may change any file.
    Command(CallText),
    /// It may change any file.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct FileRead {
    pub(super) path: String,
    pub(super) window: Window,
    /// Whether the result numbers its lines. Only a shell command shows that.
    pub(super) is_numbered: Option<bool>,
}

/// The lines that a read asks for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Window {
    Part,
    /// All of a file that has fewer lines than this.
    UpTo(usize),
    Whole,
}

#[derive(Clone, Debug)]
pub(crate) struct FileEdit {
    pub(crate) path: CallText,
    pub(crate) replacements: Vec<Replacement>,
}

#[derive(Clone, Debug)]
pub(crate) struct Replacement {
    pub(crate) old: CallText,
    pub(crate) new: CallText,
    pub(super) placing: Placing,
}

/// Which match of an old text an agent replaces.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) enum Placing {
    /// The only one.
    Once,
    All,
    /// For a hunk of a patch: the first after the hunk before it, and after the line `anchor`.
    Next {
        anchor: Option<String>,
        is_at_end: bool,
    },
}

impl Replacement {
    pub(super) fn changes_nothing(&self) -> bool {
        self.old.text == self.new.text
    }

    pub(super) fn is_hunk(&self) -> bool {
        matches!(self.placing, Placing::Next { .. })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FileWrite {
    pub(crate) path: String,
    pub(crate) content: CallText,
}

/// A string of a call, and where it stands.
#[derive(Clone, Debug)]
pub(crate) struct CallText {
    pub(crate) pointer: Pointer,
    pub(crate) text: String,
}

impl FileTool {
    pub(crate) fn is_set(&self) -> bool {
        self.purpose.is_some() || [&self.path_key, &self.old_key, &self.new_key, &self.content_key] != [&None; 4]
    }

    fn edits(&self) -> bool {
        self.purpose == Some(FileToolPurpose::Edit) || self.old_key.is_some()
    }
}

impl FileCall {
    pub(crate) fn of(call: &Call, described: Option<&FileTool>) -> Self {
        Node::parse(&call.arguments).map_or(Self::Unknown, |it| Self::recognise(&call.name, &it, described, true))
    }

    /// Like [`of`](Self::of), but a call that only reads may be a `Command` or `Unknown`. That costs far less.
    pub(crate) fn of_change(tool: &str, arguments: &Node, described: Option<&FileTool>) -> Self {
        Self::recognise(tool, arguments, described, false)
    }

    fn recognise(name: &str, arguments: &Node, described: Option<&FileTool>, wants_reads: bool) -> Self {
        let undescribed = FileTool::default();
        let tool = described.unwrap_or(&undescribed);
        // Anthropic's editor has one tool, and its `command` says what to do.
        let command = arguments.get("command").and_then(Node::as_str).filter(|it| files::EDITOR_COMMANDS.has(it));
        let name = command.unwrap_or(local_name(name));
        let is = |purpose, by_name: &dyn Fn() -> bool| tool.purpose.map_or_else(by_name, |it| it == purpose);
        let all = UnreadMembers::of(arguments, Pointer::root(), tool);
        let members = || all.clone();

        let edit = || members().edit().filter(|_| is(FileToolPurpose::Edit, &|| true)).map(Self::Edit);
        let write = || members().write().filter(|_| is(FileToolPurpose::Write, &|| files::WRITES.occurs_in(name)));
        if let Some(change) = edit().or_else(|| write().map(Self::Write)) {
            return change;
        }
        let shell = ShellCall::of(arguments).filter(|_| command.is_none());
        if let Some(patch) = shell.as_ref().map_or_else(|| Patch::of(arguments), ShellCall::patch)
            && !is(FileToolPurpose::Harmless, &|| is_harmless(name, arguments))
        {
            return Self::Patch(patch);
        }
        if !wants_reads {
            return shell.map_or(Self::Unknown, |shell| Self::Command(shell.command));
        }
        None.or_else(|| is(FileToolPurpose::Read, &|| reads_a_file(name)).then(|| members().read().map(Self::Read))?)
            .or_else(|| is(FileToolPurpose::Harmless, &|| is_harmless(name, arguments)).then_some(Self::Harmless))
            .or_else(|| shell.map(ShellCall::effect))
            .unwrap_or(Self::Unknown)
    }

    pub(crate) fn may_change_files(&self) -> bool {
        !matches!(self, Self::Read(_) | Self::Harmless)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let (own, sections) = match self {
            Self::Read(FileRead { path, .. }) | Self::Write(FileWrite { path, .. }) => (Some(path), None),
            Self::Edit(edit) => (Some(&edit.path.text), None),
            Self::Patch(patch) => (None, Some(patch)),
            Self::Harmless | Self::Command(_) | Self::Unknown => (None, None),
        };
        own.map(String::as_str).into_iter().chain(sections.into_iter().flat_map(Patch::paths))
    }

    /// The whole text that this call gives to one of its [`paths`](Self::paths).
    pub(super) fn content_of(&self, path: &str) -> Option<CallText> {
        match self {
            Self::Write(write) => Some(write.content.clone()),
            Self::Patch(sections) => sections.added(path),
            _ => None,
        }
    }

    /// What this call replaces in one of its [`paths`](Self::paths).
    pub(super) fn replacements_in(&self, path: &str) -> Option<Cow<'_, [Replacement]>> {
        match self {
            Self::Edit(edit) => Some(edit.replacements.as_slice().into()),
            Self::Patch(sections) => sections.hunks_of(path).map(Cow::Owned),
            _ => None,
        }
    }
}

/// Whether a tool's name says that it reads a file: `read_text_file`, but not `read_lints` or `view_image`.
fn reads_a_file(name: &str) -> bool {
    let words = words(name);
    let verb = words.iter().position(|word| files::READS.has(word));
    verb.is_some_and(|verb| words[verb + 1..].iter().all(|word| files::OF_A_FILE.has(word)))
}

fn is_harmless(name: &str, arguments: &Node) -> bool {
    let takes_command = arguments.members().iter().any(|(key, value)| {
        is_command_key(key) && !value.as_str().is_some_and(|command| files::EDITOR_COMMANDS.has(command))
    });
    let is_lookup = ToolKind::of_name(name) == ToolKind::Reads && !takes_command;
    is_lookup || files::PLANS.has(&fold(name))
}

/// The members of one object that are not accounted for yet.
#[derive(Clone)]
struct UnreadMembers<'a> {
    rest: Vec<&'a (String, Node)>,
    at: Pointer,
    tool: &'a FileTool,
}

impl<'a> UnreadMembers<'a> {
    fn of(object: &'a Node, at: Pointer, tool: &'a FileTool) -> Self {
        let matters = |(key, value): &&(String, Node)| match value {
            Node::Null | Node::Bool(false) => false,
            Node::String(text) if key == "command" => !files::EDITOR_COMMANDS.has(text),
            _ => !is_remark(key) && !files::ASIDES.has(&fold(key)),
        };
        Self { rest: object.members().iter().filter(matters).collect(), at, tool }
    }

    fn take(&mut self, named: Option<&String>, usual: WordList) -> Option<(Pointer, &'a Node)> {
        let is_it = |key: &String| named.map_or_else(|| usual.has(&fold(key)), |named| named == key);
        let (key, value) = self.rest.remove(self.rest.iter().position(|(key, _)| is_it(key))?);
        Some((self.at.with_trailing_token(key), value))
    }

    fn text(&mut self, named: Option<&String>, usual: WordList) -> Option<CallText> {
        let (pointer, value) = self.take(named, usual)?;
        Some(CallText { pointer, text: value.as_str()?.to_owned() })
    }

    fn path(&mut self) -> Option<CallText> {
        self.text(self.tool.path_key.as_ref(), files::PATH_KEYS)
    }

    /// Whether no argument is left over, or the user has described the tool. A further argument, such as `regex` or
    /// `dryRun`, may change what the others mean.
    fn is_understood(&self) -> bool {
        self.rest.is_empty() || self.tool.purpose.is_some()
    }

    fn edit(mut self) -> Option<FileEdit> {
        let path = self.path()?;
        let Some((at, list)) = self.take(None, files::LIST_KEYS) else {
            return Some(FileEdit { path, replacements: vec![self.replacement()?] });
        };
        let items = list.items().iter().enumerate();
        let replacements =
            items.map(|(index, item)| Self::of(item, at.with_trailing_token(index), self.tool).replacement());
        let replacements: Vec<_> = replacements.collect::<Option<_>>()?;
        (self.is_understood() && !replacements.is_empty()).then_some(FileEdit { path, replacements })
    }

    fn replacement(mut self) -> Option<Replacement> {
        let old = self.text(self.tool.old_key.as_ref(), files::OLD_KEYS)?;
        let new = self.text(self.tool.new_key.as_ref(), files::NEW_KEYS)?;
        let is_for_all = self.take(None, files::ALL_KEYS).is_some_and(|(_, it)| *it != Node::Number("1".to_owned()));
        let placing = if is_for_all { Placing::All } else { Placing::Once };
        self.is_understood().then_some(Replacement { old, new, placing })
    }

    fn write(mut self) -> Option<FileWrite> {
        let (path, content) = (self.path()?.text, self.text(self.tool.content_key.as_ref(), files::CONTENT_KEYS)?);
        self.is_understood().then_some(FileWrite { path, content })
    }

    fn read(mut self) -> Option<FileRead> {
        // Cline takes a list of files.
        if let Some((at, list)) = self.take(None, files::FILES_KEYS) {
            return match list.items() {
                [Node::String(path)] => Some(FileRead { path: path.clone(), window: Window::Whole, is_numbered: None }),
                [only] => Self::of(only, at.with_trailing_token(0), self.tool).read(),
                _ => None,
            };
        }
        let path = self.path()?.text;
        let window = |(key, value): &&(String, Node)| match (value, fold(key)) {
            (Node::Number(first), key) if files::START_KEYS.has(&key) && matches!(&**first, "0" | "1") => Window::Whole,
            (Node::Number(count), key) if files::LIMIT_KEYS.has(&key) => {
                count.parse().map_or(Window::Part, Window::UpTo)
            }
            _ => Window::Part,
        };
        Some(FileRead { path, window: self.rest.iter().map(window).min().unwrap_or(Window::Whole), is_numbered: None })
    }
}

/// Whether a call that begins as `so_far` may be an edit or a patch. Unfinished arguments do not show that, so their
/// schema, at `root`, is asked too.
pub(crate) fn may_become_edit(so_far: &Call, root: &Place, described: Option<&FileTool>) -> bool {
    // One tool may both create and edit.
    if matches!(FileCall::of(so_far, described), FileCall::Write(_)) {
        return false;
    }
    let arguments = Node::parse(&so_far.arguments).unwrap_or(Node::Null);
    described.is_some_and(FileTool::edits)
        || so_far.arguments.contains(patch::BEGIN)
        || files::EDITS.occurs_in(local_name(&so_far.name))
        || takes_replacement(root)
        || arguments
            .members()
            .iter()
            .any(|(key, _)| files::EDITS.has(&fold(key)) || takes_replacement(&root.key(key).item(0)))
}

fn takes_replacement(object: &Place) -> bool {
    let keys = object.known_keys();
    let has = |usual: WordList| keys.iter().any(|key| usual.has(&fold(key)));
    has(files::OLD_KEYS) && has(files::NEW_KEYS)
}
