//! Where a file lies, and so which editor and which project it belongs to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Folders that hold an editor's settings for the project around them.
const PROJECT_FOLDERS: [&str; 2] = [".vscode", ".zed"];
/// The same, but in the home folder these hold the user's settings for all projects.
const PROJECT_OR_USER_FOLDERS: [&str; 9] =
    [".codex", ".continue", ".cursor", ".gemini", ".kiro", ".opencode", ".pi", ".qwen", ".roo"];

/// What the process knows of its user.
pub(super) struct Surroundings<'a> {
    pub(super) home: Option<PathBuf>,
    /// The working directory.
    pub(super) directory: Option<PathBuf>,
    pub(super) variable: &'a dyn Fn(&str) -> Option<String>,
}

pub(super) struct EditorFile<'a> {
    /// Absolute.
    pub(super) file: PathBuf,
    /// The project's folder, if the file is one project's own.
    pub(super) project: Option<PathBuf>,
    pub(super) surroundings: Surroundings<'a>,
}

impl<'a> EditorFile<'a> {
    pub(super) fn new(file: PathBuf, surroundings: Surroundings<'a>) -> Self {
        Self { project: project_of(&file, surroundings.home.as_deref()).map(Path::to_owned), file, surroundings }
    }

    pub(super) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub(super) fn is_named(&self, names: &[&str]) -> bool {
        is_named(&self.file, names)
    }

    pub(super) fn is_in(&self, folders: &[&str]) -> bool {
        is_named(self.folder(), folders)
    }

    /// pi keeps a project's file in `.pi`, and the user's in `.pi/agent`.
    pub(super) fn is_of_pi(&self) -> bool {
        self.file.ancestors().skip(1).take(2).any(|folder| is_named(folder, &[".pi"]))
    }

    /// The folder that an editor would have open. A service starts in the home folder or at the root, and a server
    /// that is meant to see one project must not get those.
    pub(super) fn workspace(&self) -> Option<&Path> {
        let Surroundings { home, directory, .. } = &self.surroundings;
        let is_project = |folder: &&Path| folder.parent().is_some() && home.as_deref() != Some(folder);
        self.project.as_deref().or(directory.as_deref().filter(is_project))
    }

    /// `path` as the editor reads it: from the home folder after `~`, and else from the project's.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        self.project.clone().unwrap_or_default().join(self.with_home(path))
    }

    pub(super) fn with_home(&self, path: &str) -> PathBuf {
        crate::text::shell::with_home(path, self.surroundings.home.as_deref())
    }
}

fn project_of<'a>(file: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    if is_named(file, &[".mcp.json"]) || file.extension().is_some_and(|it| it == "code-workspace") {
        return file.parent();
    }
    // Continue and Kiro keep the file one folder deeper.
    file.ancestors().skip(1).take(2).find_map(|folder| {
        let is_shared = is_named(folder, &PROJECT_OR_USER_FOLDERS) && folder.parent() != home;
        folder.parent().filter(|_| is_shared || is_named(folder, &PROJECT_FOLDERS))
    })
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| names.contains(&name))
}
