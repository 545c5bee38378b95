//! `tooljig bench`: the flags, and a run from finding the server to the exit status.

mod arms;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use http::HeaderMap;
use indicatif::{ProgressBar, ProgressStyle};

use arms::ArmFlags;

use super::serve::bearer;
use super::{Failure, terminal};
use crate::bench::{self, Arm, Asker, Case, Results, Route, Setup, Summary, chart, table};
use crate::engine::{Detector, Location};
use crate::schema::listing;
use crate::upstream::{Address, Client};

/// A large model on a CPU can take this long over one reply.
const SILENCE_LIMIT: Duration = Duration::from_hours(1);
/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The model server. Without it, the usual local ports are tried
    #[arg(long, env = "TOOLJIG_UPSTREAM", value_name = "URL")]
    upstream: Option<Address>,

    /// Where to look when there is no --upstream, in place of the usual ports
    #[arg(long, env = "TOOLJIG_CANDIDATES", value_name = "URL,...", value_delimiter = ',')]
    candidates: Vec<Address>,

    /// The model server's key
    #[arg(long, env = "TOOLJIG_UPSTREAM_API_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_api_key: Option<String>,

    /// The model. Without it, the server's first
    #[arg(long, value_name = "NAME")]
    model: Option<String>,

    /// Files of cases, in tooljig's format or BFCL's. Without them, the built-in suite
    #[arg(long, value_name = "FILE", num_args = 1..)]
    cases: Vec<PathBuf>,

    /// Only the cases of these categories
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    category: Vec<String>,

    /// Only the first so many cases
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// The token limit of each reply. A thinking model needs more
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: u32,

    #[command(flatten)]
    arms: ArmFlags,

    /// Where the results go, as JSON
    #[arg(long, value_name = "FILE", default_value = "tooljig-bench.json")]
    out: PathBuf,

    /// Where the chart goes. Without it, beside the results
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,

    /// Keep the replies that --out holds, and run only what is missing
    #[arg(long)]
    resume: bool,

    /// Exit with status 1 if a proxy gets less than this share of the cases right
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_right: Option<f64>,

    /// Exit with status 1 if a proxy is fewer than so many points above direct
    #[arg(long, value_name = "POINTS", value_parser = percent, allow_negative_numbers = true)]
    min_gain: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (-100.0..=100.0).contains(number)).ok_or("expected a number up to 100")
}

pub(super) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let cases = args.cases()?;
    let stored = Results::read(&args.out).map_err(|cause| format!("--out {}: {cause}", args.out.display()))?;
    if !args.resume && stored.as_ref().is_some_and(|stored| !stored.finished) {
        let out = args.out.display();
        return Err(format!("{out} holds an unfinished run: add --resume, delete it, or choose another --out").into());
    }
    if args.chart() == args.out {
        return Err("the results and the chart need a file each: choose another --out or --chart".into());
    }
    tokio::runtime::Runtime::new()?.block_on(measure(args, &cases, stored.filter(|_| args.resume)))
}

async fn measure(args: &Args, cases: &[Case], stored: Option<Results>) -> Result<ExitCode, Failure> {
    let (asker, arms, setup) = args.connect().await?;
    let mut results = stored.unwrap_or_else(|| Results::new(setup.clone()));
    if results.setup != setup {
        let Setup { server, model, max_tokens } = &results.setup;
        let out = args.out.display();
        return Err(format!("{out} is of another run: `{model}` on {server}, with --max-tokens {max_tokens}").into());
    }
    terminal::note(format_args!("{} cases for `{}` on {} at {}", cases.len(), setup.model, setup.server, asker.server));
    let names: Vec<&str> = arms.iter().map(|arm| arm.name.as_str()).collect();
    let save = |results: &Results| -> Result<Summary, Failure> {
        let summary = results.summarise(cases, &names);
        results.save(&summary, &args.out).map_err(|error| format!("--out {}: {error}", args.out.display()))?;
        Ok(summary)
    };

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} left. Right: {wide_msg}")?;
    let progress = ProgressBar::new(cases.len() as u64).with_style(style);
    let work = async {
        results.finished = false;
        asker.warm_up(&asker.server).await?;
        for (index, case) in cases.iter().enumerate() {
            let position = cases.iter().take(index).filter(|earlier| earlier.category == case.category).count();
            if bench::run_case(&asker, &arms, position, case, &mut results).await? {
                let scores =
                    save(&results)?.arms.into_iter().map(|arm| format!("{} {:.0}%", arm.name, arm.right.percent.value));
                progress.set_message(terminal::line(listing(scores)));
            } else {
                progress.reset_eta();
            }
            progress.inc(1);
        }
        results.finished = true;
        Ok::<_, Failure>(())
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        Ok(()) = tokio::signal::ctrl_c() => Ok(()),
    };
    progress.finish_and_clear();

    if results.summarise(cases, &names).cases > 0 {
        let summary = save(&results)?;
        let is_proxy = |name: &str| arms.iter().any(|arm| arm.name == name && matches!(arm.route, Route::Proxy(_)));
        args.report(&setup, &summary, is_proxy)?;
        if results.finished {
            return Ok(args.verdict(&summary, is_proxy));
        }
        terminal::note(format_args!(
            "Stopped after {} of {} cases. Add --resume to go on.",
            summary.cases,
            cases.len()
        ));
    }
    outcome.map(|()| ExitCode::from(INTERRUPTED))
}

impl Args {
    fn cases(&self) -> Result<Vec<Case>, Failure> {
        let mut cases = if self.cases.is_empty() { Case::built_in()? } else { Case::read_all(&self.cases)? };
        let known: std::collections::BTreeSet<&str> = cases.iter().map(|case| case.category.as_str()).collect();
        if let Some(unknown) = self.category.iter().find(|name| !known.contains(name.as_str())) {
            return Err(format!("no case has the category `{unknown}`; there are {}", listing(known)).into());
        }
        cases.retain(|case| self.category.is_empty() || self.category.contains(&case.category));
        cases.truncate(self.limit.map_or(usize::MAX, NonZeroUsize::get));
        Ok(cases)
    }

    fn chart(&self) -> PathBuf {
        self.chart.clone().unwrap_or_else(|| self.out.with_extension("svg"))
    }

    async fn connect(&self) -> Result<(Asker, Vec<Arm>, Setup), Failure> {
        let authorization = bearer(self.upstream_api_key.as_deref(), "--upstream-api-key")?;
        let location = Location::new(self.upstream.as_ref(), &self.candidates, authorization.as_ref());
        let needs_roots = location.addresses.iter().chain(&self.arms.proxy).any(Address::is_https);
        let client = Client::with_silence_limit(needs_roots, Some(SILENCE_LIMIT))?;
        let server = Detector::new(client.clone(), location).server(&HeaderMap::new()).await?;

        let first = server.models.iter().find(|name| !name.to_lowercase().contains("embed"));
        let model = self.model.as_ref().or(first).cloned();
        let model = model.ok_or_else(|| format!("{} lists no chat model; name one with --model", server.address))?;
        let setup = Setup { server: server.kind.name().to_owned(), model: model.clone(), max_tokens: self.max_tokens };
        let asker = Asker { client, server: server.address.clone(), model, max_tokens: self.max_tokens };
        Ok((asker, self.arms.start(&server).await?, setup))
    }

    fn report(&self, setup: &Setup, summary: &Summary, is_proxy: impl Fn(&str) -> bool) -> Result<(), Failure> {
        let lines = table::lines(summary).into_iter().map(|line| terminal::line(line) + "\n");
        terminal::print(&(lines.collect::<String>() + "\nRanges are 95% confidence intervals.\n"))?;
        let path = self.chart();
        std::fs::write(&path, chart::svg(setup, summary, is_proxy))
            .map_err(|it| format!("{}: {it}", path.display()))?;
        terminal::note(format_args!("Wrote {} and {}", self.out.display(), path.display()));
        Ok(())
    }

    fn verdict(&self, summary: &Summary, is_proxy: impl Fn(&str) -> bool) -> ExitCode {
        let mut status = ExitCode::SUCCESS;
        for arm in summary.arms.iter().filter(|arm| is_proxy(&arm.name)) {
            let checks = [
                ("--min-right", self.min_right, arm.right.percent.value),
                ("--min-gain", self.min_gain, arm.gain.value),
            ];
            for (flag, threshold, measured) in checks {
                if let Some(threshold) = threshold.filter(|threshold| measured < *threshold) {
                    terminal::note(format_args!("{}: {measured:.1} is below {flag} {threshold}", arm.name));
                    status = ExitCode::FAILURE;
                }
            }
        }
        status
    }
}
