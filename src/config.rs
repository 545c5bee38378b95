//! The proxy's settings, which flags, variables and a TOML file fill. A flag beats a variable, which beats the file.
//!
//! Each setting is declared once, in `groups.rs`. Each source gives a [`Layer`] of checked text, and the merged layers
//! are read into [`Settings`].

mod file;
pub(crate) mod folders;
mod groups;
mod key;
mod layer;
mod tables;
#[cfg(test)]
pub(crate) mod tests;
mod values;

use std::path::PathBuf;

use http::HeaderValue;

use groups::{AccessSettings, AttachSettings, ConnectionSettings, FileSettings, ServerSettings};
pub(crate) use groups::{DEFAULT_LISTEN, LogFormat, MonitoringSettings, sections, turn_keys};
use key::SettingGroup;
pub(crate) use key::{Arity, Key};
pub(crate) use layer::{Layer, unknown_variables};
pub(crate) use values::{duration, unknown_keys};

use crate::attach::{self, SourceList};
use crate::backend::BackendConfig;
use crate::chat::{ReplyLimits, RequestLimits};
use crate::engine::EngineSettings;
use crate::policy::Policy;
use crate::recording::RecordedSettings;
use crate::server::Limits;

/// Not `Debug`, since it holds keys.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) server: ServerSettings,
    pub(crate) policy: Policy,
    pub(crate) backend_config: BackendConfig,
    pub(crate) access: AccessSettings,
    pub(crate) requests: RequestLimits,
    pub(crate) connections: ConnectionSettings,
    pub(crate) tool_sources: SourceList,
    pub(crate) tool_rules: attach::AttachRules,
    pub(crate) monitoring: MonitoringSettings,
    /// The file that was read.
    pub(crate) file: Option<PathBuf>,
    /// The text that the fields were read from, for recordings and reloads.
    layer: Layer,
}

/// Where a command's settings come from.
#[derive(Clone)]
pub(crate) struct SettingSources {
    /// The flags and the variables.
    pub(crate) given: Layer,
    /// The file that `--config` names, or else the user's own.
    pub(crate) path: Option<PathBuf>,
    is_named: bool,
}

impl SettingSources {
    /// Adds this process's variables to `flags`. `user_file` is read if it exists, and no other is named.
    pub(crate) fn new(flags: Layer, user_file: Option<PathBuf>) -> Result<Self, String> {
        let by_flag = FileSettings::read(&flags)?;
        let given = flags.with_variables()?;
        let FileSettings { config, no_config } = FileSettings::read(&given)?;
        let named = if by_flag.no_config { by_flag.config } else { config };
        Ok(Self { given, is_named: named.is_some(), path: named.or(user_file.filter(|_| !no_config)) })
    }

    pub(crate) fn read(&self) -> Result<Settings, String> {
        // A broken link counts as a file, so that its error is shown.
        let file = self.path.clone().filter(|path| self.is_named || path.symlink_metadata().is_ok());
        let of_file = file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        Ok(Settings { file, ..Settings::new(of_file.overlaid(self.given.clone()))? })
    }

    /// Reads the file again for a proxy that runs with `current`. Also gives the changed keys that need a restart,
    /// which keep their values.
    pub(crate) fn reload(&self, current: &Settings) -> Result<(Settings, Vec<String>), String> {
        // A file that has gone, or a pipe that has been read, would seem to lift every rule.
        if let Some(path) = current.file.as_ref().filter(|path| !path.is_file()) {
            return Err(format!("{} is gone, or is no regular file", path.display()));
        }
        let Settings { layer, file, .. } = self.read()?;
        let reloadable = groups::reloadable_keys();
        let fixed = current.layer.clone().without(&reloadable);
        let waiting = fixed.differences(&layer.clone().without(&reloadable));
        Ok((Settings { file, ..Settings::new(layer.only(&reloadable).overlaid(fixed))? }, waiting))
    }
}

impl Settings {
    fn new(layer: Layer) -> Result<Self, String> {
        let (limits, monitoring) = (ReplyLimits::read(&layer)?, MonitoringSettings::read(&layer)?);
        if monitoring.record_all && monitoring.record.is_none() {
            return Err("--record-all needs --record DIR".to_owned());
        }
        let policy = Policy { limits, rules: tables::for_turns(&layer)?, ..Policy::read(&layer)? };
        let mut tool_rules = AttachSettings::read(&layer)?.into_rules(attach::Grants::read(&layer)?, policy.clone());
        tables::restrict_attached_tools(&layer, &mut tool_rules)?;
        Ok(Self {
            server: ServerSettings::read(&layer)?,
            policy,
            backend_config: BackendConfig { limits, ..BackendConfig::read(&layer)? },
            access: AccessSettings::read(&layer)?,
            requests: RequestLimits::read(&layer)?,
            connections: ConnectionSettings::read(&layer)?,
            tool_sources: SourceList::read(&layer)?,
            tool_rules,
            monitoring,
            file: None,
            layer,
        })
    }

    /// The settings of a recorded turn, with `flags` in the place of those of the same name, in its tables too. No
    /// variable and no file has a say.
    pub(crate) fn of_recording(recorded: &RecordedSettings, flags: Layer) -> Result<Self, String> {
        let (mut layer, flags) = (Layer::of_recording(recorded)?, flags.only(&turn_keys()));
        for (_, table) in layer.models.iter_mut().chain(&mut layer.tools) {
            table.values.retain(|name, _| !flags.values.contains_key(name));
        }
        Self::new(layer.overlaid(flags))
    }

    /// What a recording keeps of these settings.
    pub(crate) fn recorded(&self) -> RecordedSettings {
        self.layer.clone().only(&turn_keys()).into_recording()
    }

    pub(crate) fn engine(&self) -> EngineSettings {
        EngineSettings {
            policy: self.policy.clone(),
            backend_config: self.backend_config,
            aliases: self.server.alias.clone(),
        }
    }

    /// Reads the editors' files too.
    pub(crate) fn attached(&self) -> Result<attach::AttachConfig, String> {
        Ok(attach::AttachConfig { sources: self.tool_sources.resolve()?, rules: self.tool_rules.clone() })
    }

    pub(crate) fn client_limits(&self) -> Limits {
        let ConnectionSettings { max_connections: connections, client_timeout, turn_timeout, .. } = self.connections;
        let (request, relayed) = (self.requests, self.policy.limits.total);
        Limits { request, relayed, connections, client_timeout, turn_timeout }
    }
}

/// The `Authorization` header for the key that `flag` gave.
pub(crate) fn bearer(key: Option<&str>, flag: &str) -> Result<Option<HeaderValue>, String> {
    let header = secret(key, flag)?.map(|key| HeaderValue::try_from(format!("Bearer {key}")));
    header.transpose().map_err(|error| format!("{flag}: {error}"))
}

/// Checks the key that `flag` gave. The flag's own parser does not, since clap prints a value that is refused.
pub(crate) fn secret<'a>(key: Option<&'a str>, flag: &str) -> Result<Option<&'a str>, String> {
    match key.map(str::trim) {
        // An empty key is most likely a variable that a script failed to fill, and must not turn the check off.
        Some("") => Err(format!("{flag} is empty")),
        Some(key) if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            Err(format!("{flag} must be printable ASCII, since it travels in a header"))
        }
        key => Ok(key),
    }
}
