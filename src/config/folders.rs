//! The user's own folders. A relative path in a variable is ignored, so that nothing is read from the working directory.

use std::path::PathBuf;

pub(crate) fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Where programs keep the user's settings. On macOS too it is `~/.config`, as for most commands there.
pub(crate) fn config() -> Option<PathBuf> {
    let named = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    named("XDG_CONFIG_HOME").or_else(|| if cfg!(windows) { named("APPDATA") } else { Some(home()?.join(".config")) })
}

/// Where the user's own configuration file is, if there is one.
pub(crate) fn user_file() -> Option<PathBuf> {
    Some(config()?.join("tooljig").join("config.toml"))
}
