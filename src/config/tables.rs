//! The tables of the configuration file, which override settings for some models or some tools.

use std::str::FromStr;

use globset::{Glob, GlobSet};

use super::groups::checks;
use super::key::{Key, SettingGroup, settings};
use super::layer::Layer;
use super::values::{parsed, switch, text, unknown_keys, variant};
use crate::attach::{self, Globs, Grants, ResultCap};
use crate::chat::ToolKind;
use crate::policy::{ModelRule, OnConflict, OnFailure, Policy, PolicyTables, ToolRule};
use crate::workspace::{FileTool, FileToolPurpose};

settings!(impl ToolRule {
    kind = variant::<ToolKind>().optional(),
    unknown_keys = unknown_keys().optional(),
    on_conflict = variant::<OnConflict>().optional(),
    on_failure = variant::<OnFailure>().optional(),
    stream_arguments = switch().optional(),
    skip_check = checks().optional(),
    .., names, file_tool
});

settings!(impl FileTool {
    purpose = variant::<FileToolPurpose>().named("file-tool").optional(),
    path_key = text("KEY").optional(),
    old_key = text("KEY").optional(),
    new_key = text("KEY").optional(),
    content_key = text("KEY").optional(),
});

settings!(
    struct AttachedToolSettings {
    attached: bool = switch().or(true),
    max_tool_result: Option<ResultCap> = parsed("BYTES", ResultCap::from_str).optional(),
}
);

pub(super) fn model_keys() -> Vec<Key> {
    [Policy::keys(), Grants::keys()].concat()
}

pub(super) fn tool_keys() -> Vec<Key> {
    [ToolRule::keys(), FileTool::keys(), AttachedToolSettings::keys()].concat()
}

pub(super) fn for_turns(layer: &Layer) -> Result<PolicyTables, String> {
    let model = |(pattern, table): &(String, Layer)| {
        Ok(ModelRule { names: glob_set(&model_patterns(pattern))?, overrides: Policy::overrides(table)? })
    };
    let tool = |(pattern, table): &(String, Layer)| {
        let (names, file_tool) = (glob_set(std::slice::from_ref(pattern))?, FileTool::read(table)?);
        Ok(ToolRule { names, file_tool, ..ToolRule::read(table)? })
    };
    let models = layer.models.iter().map(model).collect::<Result<_, String>>()?;
    Ok(PolicyTables { models, tools: layer.tools.iter().map(tool).collect::<Result<_, String>>()? })
}

/// A table can take a grant away, and never gives one.
pub(super) fn restrict_attached_tools(layer: &Layer, rules: &mut attach::AttachRules) -> Result<(), String> {
    let globs = |patterns: &[String]| Globs::new(patterns).map_err(|error| error.to_string());
    for (pattern, table) in &layer.models {
        rules.model_grants.push((globs(&model_patterns(pattern))?, Grants::read(table)?));
    }
    for (pattern, table) in &layer.tools {
        let (own, names) = (AttachedToolSettings::read(table)?, globs(std::slice::from_ref(pattern))?);
        rules.tool_results.extend(own.max_tool_result.map(|cap| (names.clone(), cap)));
        if !own.attached {
            rules.model_grants.push((globs(&["*".to_owned()])?, Grants { allow: None, deny: names }));
        }
    }
    Ok(())
}

/// Ollama's clients name a model with or without its default tag.
fn model_patterns(pattern: &str) -> [String; 2] {
    let bare = pattern.strip_suffix(":latest").filter(|bare| !bare.ends_with('*')).unwrap_or(pattern);
    [bare.to_owned(), format!("{bare}:latest")]
}

fn glob_set(patterns: &[String]) -> Result<GlobSet, String> {
    let globs = patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>();
    globs.and_then(GlobSet::new).map_err(|error| error.to_string())
}
