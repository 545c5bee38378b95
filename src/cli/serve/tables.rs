//! The tables of the configuration file, which set the policy for some models or some tools.

use clap::Parser;
use clap::builder::BoolishValueParser;
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::policy::{ConstrainFlag, OnConflictFlag, OnFailureFlag, ToolModeFlag, repair_mode, retries};
use crate::cli::config::{File, Table};
use crate::cli::{Failure, UnknownKeysFlag};
use crate::registry::{self, Globs, Grants, ResultCap};
use crate::turn::{ModelRule, Rules, ToolRule};

#[derive(Parser)]
struct ForModel {
    #[arg(long)]
    unknown_keys: Option<UnknownKeysFlag>,
    #[arg(long)]
    on_failure: Option<OnFailureFlag>,
    #[arg(long)]
    on_conflict: Option<OnConflictFlag>,
    #[arg(long)]
    tool_mode: Option<ToolModeFlag>,
    #[arg(long, value_parser = retries())]
    max_retries: Option<u32>,
    #[arg(long, value_parser = BoolishValueParser::new())]
    no_repair: Option<bool>,
    #[arg(long)]
    constrain: Option<ConstrainFlag>,
    #[arg(long, value_parser = BoolishValueParser::new())]
    careful: Option<bool>,
    #[arg(long, value_delimiter = ',', value_parser = glob)]
    allow_tool: Option<Vec<String>>,
    #[arg(long, value_delimiter = ',', value_parser = glob)]
    deny_tool: Vec<String>,
}

#[derive(Parser)]
struct ForTool {
    #[arg(long)]
    unknown_keys: Option<UnknownKeysFlag>,
    #[arg(long)]
    on_failure: Option<OnFailureFlag>,
    #[arg(long)]
    on_conflict: Option<OnConflictFlag>,
    #[arg(long, value_parser = BoolishValueParser::new())]
    attached: Option<bool>,
    #[arg(long)]
    max_tool_result: Option<ResultCap>,
}

fn glob(text: &str) -> Result<String, String> {
    Globs::new([text]).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

#[derive(Default)]
pub(in crate::cli) struct Tables {
    models: Vec<Table<ForModel>>,
    tools: Vec<Table<ForTool>>,
}

impl Tables {
    pub(in crate::cli) fn read(file: &File) -> Result<Self, Failure> {
        Ok(Self { models: file.tables("model")?, tools: file.tables("tool")? })
    }

    pub(super) fn rules(&self) -> Result<Rules, globset::Error> {
        let (mut models, mut tools) = (Vec::new(), Vec::new());
        for Table { pattern, settings } in &self.models {
            models.push(ModelRule {
                names: glob_set(&model_patterns(pattern))?,
                unknown_keys: settings.unknown_keys.map(Into::into),
                on_conflict: settings.on_conflict.map(Into::into),
                on_failure: settings.on_failure.map(Into::into),
                tool_mode: settings.tool_mode.map(Into::into),
                max_retries: settings.max_retries,
                repair: settings.no_repair.map(repair_mode),
                constrain: settings.constrain.map(Into::into),
                careful: settings.careful,
            });
        }
        for Table { pattern, settings } in &self.tools {
            tools.push(ToolRule {
                names: glob_set(std::slice::from_ref(pattern))?,
                unknown_keys: settings.unknown_keys.map(Into::into),
                on_conflict: settings.on_conflict.map(Into::into),
                on_failure: settings.on_failure.map(Into::into),
            });
        }
        Ok(Rules { models: models.into(), tools: tools.into() })
    }

    /// Adds what the tables say of attached tools. A table can take a grant away, and never gives one.
    pub(super) fn amend(&self, rules: &mut registry::Rules) -> Result<(), Failure> {
        for Table { pattern, settings } in &self.models {
            let allow = settings.allow_tool.as_ref().map(Globs::new).transpose()?;
            let grants = Grants { allow, deny: Globs::new(&settings.deny_tool)? };
            rules.model_grants.push((Globs::new(model_patterns(pattern))?, grants));
        }
        for Table { pattern, settings } in &self.tools {
            let tools = Globs::new([pattern])?;
            rules.tool_results.extend(settings.max_tool_result.map(|cap| (tools.clone(), cap)));
            rules.tool_unknown_keys.extend(settings.unknown_keys.map(|reading| (tools.clone(), reading.into())));
            if settings.attached == Some(false) {
                rules.model_grants.push((Globs::new(["*"])?, Grants { allow: None, deny: tools }));
            }
        }
        Ok(())
    }
}

/// Ollama's clients name a model with or without its default tag.
fn model_patterns(pattern: &str) -> [String; 2] {
    let bare = pattern.strip_suffix(":latest").filter(|bare| !bare.ends_with('*')).unwrap_or(pattern);
    [bare.to_owned(), format!("{bare}:latest")]
}

fn glob_set(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(Glob::new(pattern)?);
    }
    set.build()
}
