//! The user's own folders. A relative path in a variable is ignored, so that nothing is read from the working directory.

use std::path::{Path, PathBuf};

pub(super) fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Where programs keep the user's settings. On macOS too it is `~/.config`, as for most commands there.
pub(super) fn config() -> Option<PathBuf> {
    let named = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    named("XDG_CONFIG_HOME").or_else(|| if cfg!(windows) { named("APPDATA") } else { Some(home()?.join(".config")) })
}

/// `path` with `home` in place of a leading `~`, which no shell has filled in where the path comes from a file.
pub(super) fn with_home(path: &str, home: Option<&Path>) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
