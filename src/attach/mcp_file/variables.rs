//! Fills in the variables of an editor's file. Nothing is run, and nobody is asked.

use std::path::{MAIN_SEPARATOR_STR, Path};

use super::dialect::Dialect;
use super::document;
use super::location::EditorFile;

/// A variable's value, or what it would take to have one.
type Filled = Result<String, String>;

pub(super) fn expand(mut text: &str, dialect: Dialect, editor_file: &EditorFile<'_>) -> Filled {
    let mut expanded = String::new();
    while let Some(start) = text.find(['$', '{']) {
        let (before, from) = text.split_at(start);
        let (value, rest) = fill(from, dialect, editor_file).unwrap_or_else(|| (Ok(from[..1].to_owned()), &from[1..]));
        expanded.extend([before, &value?]);
        text = rest;
    }
    Ok(expanded + text)
}

/// The variable with which `text` starts, if it does, and the text after it.
fn fill<'a>(text: &'a str, dialect: Dialect, editor_file: &EditorFile<'_>) -> Option<(Filled, &'a str)> {
    let between = |open: &str, close: &str, value: fn(&str, &EditorFile<'_>) -> Filled| {
        let (inside, rest) = text.strip_prefix(open)?.split_once(close)?;
        Some((value(inside, editor_file), rest))
    };
    let bare = || bare_name(text).map(|(name, rest)| (environment(name, editor_file), rest));
    match dialect {
        Dialect::Common => between("${", "}", braced),
        Dialect::Gemini | Dialect::Pi => {
            between("${", "}", braced).or_else(|| bare().filter(|(value, _)| value.is_ok()))
        }
        Dialect::Crush => between("${", "}", braced).or_else(|| between("$(", ")", substitution)).or_else(bare),
        Dialect::Opencode => between("{env:", "}", environment).or_else(|| between("{file:", "}", file)),
        Dialect::Continue => between("${{", "}}", secret),
        Dialect::Literal | Dialect::Goose => None,
    }
}

fn bare_name(text: &str) -> Option<(&str, &str)> {
    let name = text.strip_prefix('$').filter(|it| it.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_'))?;
    Some(name.split_at(name.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(name.len())))
}

pub(super) fn environment(name: &str, editor_file: &EditorFile<'_>) -> Filled {
    (editor_file.surroundings.variable)(name).ok_or_else(|| format!("the variable {name}, which is not set"))
}

/// `NAME`, `env:NAME`, `NAME:-default`, `NAME:?message`, or one of VS Code's own.
fn braced(reference: &str, editor_file: &EditorFile<'_>) -> Filled {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it)));
    let name = name.split_once(":?").map_or(name, |(name, _)| name);
    let value = environment(name.strip_prefix("env:").unwrap_or(name), editor_file);
    value
        .or_else(|unset| of_editor(name, editor_file).unwrap_or(Err(unset)))
        .or_else(|it| default.map(str::to_owned).ok_or(it))
}

fn of_editor(name: &str, editor_file: &EditorFile<'_>) -> Option<Filled> {
    let text = |path: Option<&Path>, lack: &str| {
        path.and_then(Path::to_str).map(str::to_owned).ok_or_else(|| format!("${{{name}}}, and {lack}"))
    };
    let no_project = "tooljig was not started in a project's folder";
    Some(match name {
        "workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR" => text(editor_file.workspace(), no_project),
        "workspaceFolderBasename" => text(editor_file.workspace().and_then(Path::file_name).map(Path::new), no_project),
        "userHome" => text(editor_file.surroundings.home.as_deref(), "there is no home folder"),
        "pathSeparator" | "/" => Ok(MAIN_SEPARATOR_STR.to_owned()),
        _ if name.contains(':') && !name.starts_with("env:") => {
            Err(format!("${{{name}}}, which only the editor can fill in; write ${{env:NAME}} in its place"))
        }
        _ => return None,
    })
}

/// Crush's manual writes a variable as `$(echo $NAME)`.
fn substitution(command: &str, editor_file: &EditorFile<'_>) -> Filled {
    match command.trim().strip_prefix("echo ").and_then(bare_name) {
        Some((name, "")) => environment(name, editor_file),
        _ => Err("the output of a command, which tooljig does not run; write $NAME in its place".to_owned()),
    }
}

fn file(path: &str, editor_file: &EditorFile<'_>) -> Filled {
    let text = document::text(&editor_file.folder().join(editor_file.with_home(path)));
    text.map(|text| text.trim().to_owned()).map_err(|error| format!("the file {path}: {error}"))
}

/// Continue looks in three `.env` files, and then in the environment.
fn secret(reference: &str, editor_file: &EditorFile<'_>) -> Filled {
    let reference = reference.trim();
    let name = reference.strip_prefix("secrets.").ok_or_else(|| format!("{reference}, which only Continue knows"))?;
    let in_workspace = editor_file.workspace().into_iter().flat_map(|it| [it.join(".env"), it.join(".continue/.env")]);
    let files = in_workspace.chain(editor_file.surroundings.home.iter().map(|home| home.join(".continue/.env")));
    let mut values = files.filter_map(|file| env_file(&file).ok()?.into_iter().rfind(|(key, _)| key == name));
    values.next().map_or_else(|| environment(name, editor_file), |(_, value)| Ok(value))
}

/// goose looks in the environment, and then in the system's keyring or a file in its place.
pub(super) fn goose_secret(name: &str, editor_file: &EditorFile<'_>) -> Filled {
    let saved = || document::read(&editor_file.folder().join("secrets.yaml")).ok()?[name].as_str().map(str::to_owned);
    environment(name, editor_file).or_else(|unset| saved().ok_or(unset))
}

/// The `NAME=value` lines of a file, as VS Code reads them: with quotes and comments, and without variables.
pub(super) fn env_file(path: &Path) -> std::io::Result<Vec<(String, String)>> {
    let pair = |line: &str| {
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
        Some((name.trim().to_owned(), unquote(value.trim())))
    };
    Ok(document::text(path)?.lines().map(str::trim).filter(|line| !line.starts_with('#')).filter_map(pair).collect())
}

fn unquote(value: &str) -> String {
    let quoted = |quote: char| {
        let inside = value.strip_prefix(quote)?;
        let ends_value = |end: &usize| matches!(inside[end + 1..].trim_start().chars().next(), None | Some('#'));
        inside.match_indices(quote).map(|(end, _)| end).find(ends_value).map(|end| &inside[..end])
    };
    match quoted('"') {
        Some(inside) => inside.replace("\\n", "\n"),
        None => quoted('\'').unwrap_or_else(|| value.split('#').next().unwrap_or(value).trim_end()).to_owned(),
    }
}
