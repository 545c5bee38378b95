//! Which model the agent gets, and what it is told about that model.

use std::io::{self, BufRead, IsTerminal, Write};

use serde::Deserialize;

use super::proxy::Proxy;
use super::target::Model;
use crate::cli::{Failure, terminal};

/// For a server that does not tell. An agent's own guess is a cloud model's, and so far too large.
const ASSUMED_CONTEXT: u64 = 32_768;

#[derive(clap::Args)]
pub(super) struct ModelFlags {
    /// The model. Without it, the server's only one, or the one that you pick
    #[arg(long, value_name = "NAME")]
    model: Option<String>,

    /// The model for titles, summaries and other side requests. Without it, the same one
    #[arg(long, value_name = "NAME")]
    small_model: Option<String>,

    /// The context size to tell the agent. Without it, what the server says
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u64).range(1..))]
    context: Option<u64>,
}

/// A reply of `/tooljig/models`.
#[derive(Deserialize)]
pub(super) struct ServerModels {
    pub(super) server: String,
    models: Vec<String>,
}

/// A reply of `/tooljig/models?name=`.
#[derive(Deserialize)]
pub(super) struct Card {
    name: String,
    context: Option<u64>,
    vision: bool,
}

impl ModelFlags {
    /// The model, and the one for side requests.
    pub(super) async fn choose(&self, proxy: &Proxy, listing: &ServerModels) -> Result<[Model; 2], Failure> {
        let name = self.model.clone().map_or_else(|| pick(listing), Ok)?;
        // A server with room for one model should be left with the main one, so that is asked about last.
        let small = match &self.small_model {
            Some(small) => Some(self.complete(proxy.card(small).await?)?),
            None => None,
        };
        let model = self.complete(proxy.card(&name).await?)?;
        Ok([model.clone(), small.unwrap_or(model)])
    }

    /// The same from the flags alone, for when there is no server to ask.
    pub(super) fn assume(&self) -> Result<[Model; 2], Failure> {
        let assumed = |name: &str| self.complete(Card { name: name.to_owned(), context: None, vision: false });
        let model = assumed(self.model.as_deref().unwrap_or("MODEL"))?;
        let small = self.small_model.as_deref().map(assumed).transpose()?;
        Ok([model.clone(), small.unwrap_or(model)])
    }

    fn complete(&self, Card { name, context, vision }: Card) -> Result<Model, Failure> {
        // Agents read `$NAME`, `{file:PATH}` and the like in their settings, and have no common way to escape them.
        if name.is_empty() || name.starts_with('-') || name.contains(['$', '{']) || terminal::line(&name) != name {
            return Err(format!("an agent would not read the model name `{name}` as it is written").into());
        }
        let context = self.context.or(context.filter(|tokens| *tokens > 0)).unwrap_or_else(|| {
            terminal::note(format_args!(
                "warning: the context of `{name}` is unknown, so {ASSUMED_CONTEXT} is assumed; --context sets it"
            ));
            ASSUMED_CONTEXT
        });
        Ok(Model { name, context, vision })
    }
}

fn pick(listing: &ServerModels) -> Result<String, Failure> {
    let models: Vec<&str> =
        listing.models.iter().map(String::as_str).filter(|name| !name.to_lowercase().contains("embed")).collect();
    let picked = match models[..] {
        [] => return Err(format!("{} lists no chat model; get one, or name it with --model", listing.server).into()),
        [only] => only,
        _ if io::stdin().is_terminal() && io::stderr().is_terminal() => ask(&models, io::stdin().lock(), io::stderr())?,
        [first, ..] => {
            terminal::note(format_args!("tooljig: taking the first of {} models; --model names another", models.len()));
            first
        }
    };
    Ok(picked.to_owned())
}

/// Asks until the answer is a number from the list, a name from it, or nothing, which means the first.
fn ask<'a>(models: &[&'a str], mut answers: impl BufRead, mut screen: impl Write) -> Result<&'a str, Failure> {
    for (number, name) in (1..).zip(models) {
        writeln!(screen, "{number:>3}  {}", terminal::line(name))?;
    }
    loop {
        write!(screen, "Which model? [1] ")?;
        let mut line = String::new();
        if answers.read_line(&mut line)? == 0 {
            return Err("no model was picked; --model names one".into());
        }
        let answer = Some(line.trim()).filter(|answer| !answer.is_empty()).unwrap_or("1");
        let is_meant = |(number, name): &(usize, &&str)| {
            answer.parse() == Ok(*number) || answer == **name || name.strip_suffix(":latest") == Some(answer)
        };
        if let Some((_, name)) = (1..).zip(models).find(is_meant) {
            return Ok(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_picked_by_its_number_its_name_or_enter() {
        let picked = |typed: &str| ask(&["a:1b", "b:latest", "c"], typed.as_bytes(), io::sink()).ok();
        for (typed, model) in [("\n", "a:1b"), (" 2\r\n", "b:latest"), ("b\n", "b:latest"), ("0\n4\nd\nc\n", "c")] {
            assert_eq!(picked(typed), Some(model), "{typed:?}");
        }
        assert_eq!(picked("9\n"), None);
    }
}
