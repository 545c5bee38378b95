//! The tables of the configuration file, which set the policy for some models or some tools.

use clap::Parser;
use clap::builder::BoolishValueParser;
use globset::{Glob, GlobSet};

use crate::attach::{self, Globs, Grants, ResultCap};
use crate::cli::Failure;
use crate::cli::config::{File, Table, table_keys};
use crate::policy::{ModelRule, Policy, Rules, ToolRule};
use crate::recording::Settings;

#[derive(Parser)]
#[command(args = table_keys::<Policy>())]
struct ForModel {
    #[arg(long, value_delimiter = ',', value_parser = glob)]
    allow_tool: Option<Vec<String>>,
    #[arg(long, value_delimiter = ',', value_parser = glob)]
    deny_tool: Vec<String>,
}

#[derive(Parser)]
struct ForTool {
    #[command(flatten)]
    rule: ToolRule,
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

    /// The tables of a recording.
    pub(super) fn of(settings: &Settings) -> Result<Self, String> {
        fn read<T: Parser>(tables: &[(String, Vec<String>)]) -> Result<Vec<Table<T>>, String> {
            tables.iter().cloned().map(|(pattern, words)| Table::of_words(pattern, words)).collect()
        }
        Ok(Self { models: read(&settings.models)?, tools: read(&settings.tools)? })
    }

    /// The tables for a recording.
    pub(super) fn settings(&self) -> Settings {
        fn words<T>(tables: &[Table<T>]) -> Vec<(String, Vec<String>)> {
            tables.iter().map(|table| (table.pattern.clone(), table.words.clone())).collect()
        }
        Settings { flags: Vec::new(), models: words(&self.models), tools: words(&self.tools) }
    }

    pub(super) fn rules(&self) -> Result<Rules, globset::Error> {
        let (mut models, mut tools) = (Vec::new(), Vec::new());
        for Table { pattern, matches, .. } in &self.models {
            models.push(ModelRule { names: glob_set(&model_patterns(pattern))?, settings: matches.clone() });
        }
        for Table { pattern, settings, .. } in &self.tools {
            tools.push(ToolRule { names: glob_set(std::slice::from_ref(pattern))?, ..settings.rule.clone() });
        }
        Ok(Rules { models: models.into(), tools: tools.into() })
    }

    /// Adds what the tables say of attached tools. A table can take a grant away, and never gives one.
    pub(super) fn amend(&self, rules: &mut attach::Rules) -> Result<(), Failure> {
        for Table { pattern, settings, .. } in &self.models {
            let allow = settings.allow_tool.as_ref().map(Globs::new).transpose()?;
            let grants = Grants { allow, deny: Globs::new(&settings.deny_tool)? };
            rules.model_grants.push((Globs::new(model_patterns(pattern))?, grants));
        }
        for Table { pattern, settings, .. } in &self.tools {
            let tools = Globs::new([pattern])?;
            rules.tool_results.extend(settings.max_tool_result.map(|cap| (tools.clone(), cap)));
            rules.tool_unknown_keys.extend(settings.rule.unknown_keys.map(|reading| (tools.clone(), reading)));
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
    GlobSet::new(patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>()?)
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;
    use crate::cli::{Cli, config};

    /// The policy for `model`, as text, with the tables left out of it.
    fn policy(flags: &str, file: &str, model: &str) -> String {
        let matches = config::command().try_get_matches_from(["tooljig"].into_iter().chain(flags.split_whitespace()));
        let args = Cli::from_arg_matches(&matches.unwrap()).unwrap().serve;
        let args = args.with_tables(Some(&File::new("t.toml".to_owned(), file))).unwrap();
        format!("{:?}", Policy { rules: Rules::default(), ..args.settings().unwrap().policy.for_model(model) })
    }

    #[test]
    fn a_models_table_changes_only_what_it_names() {
        let flags = "--max-retries=5 --on-failure=text --on-conflict=force --unknown-keys=allow --no-repair \
                     --constrain=retry --careful --tool-mode=prompt --max-call-size=9";
        let file = "[model.'a*']\nmax-retries = 5\non-failure = 'text'\non-conflict = 'force'\nunknown-keys = 'allow'\n\
                    no-repair = true\nconstrain = 'retry'\ncareful = 'yes'\ntool-mode = 'prompt'\n\
                    [model.ab]\nno-repair = false\n[model.c]\ndeny-tool = 'x'";
        assert_eq!(policy("--max-call-size=9", file, "a"), policy(flags, "", "a"));
        assert_eq!(policy("--max-call-size=9", file, "ab"), policy(&flags.replace("--no-repair", ""), "", "a"));
        assert_eq!(policy(flags, file, "c"), policy(flags, "", "c"));
        assert_eq!(policy("", file, "d"), policy("", "", "d"));
    }
}
