//! `tooljig bench`: the flags, and a run from finding the server to the exit status.

mod routes;
mod selection;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use http::HeaderMap;
use indicatif::{ProgressBar, ProgressStyle};

use routes::RouteFlags;
use selection::SelectionFlags;

use super::{Failure, terminal};
use crate::bench::{
    self, BenchRoute, BenchSummary, ModelClient, Results, RunSetup, Suite, amount, chart, conclusion, order, table,
};
use crate::config::bearer;
use crate::schema::listing;
use crate::upstream::{Address, Detector, HttpClient, ServerLocation};

/// A large model on a CPU can take this long over one reply.
const SILENCE_LIMIT: Duration = Duration::from_hours(1);
/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub(super) struct BenchArgs {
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

    #[command(flatten)]
    selection: SelectionFlags,

    /// The token limit of each reply. A thinking model needs more
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: u32,

    #[command(flatten)]
    routes: RouteFlags,

    /// Where the results go, as JSON
    #[arg(long, value_name = "FILE", default_value = "tooljig-bench.json")]
    out: PathBuf,

    /// Where the chart goes. Without it, beside the results
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,

    /// Keep the replies that --out holds, and run only what is missing
    #[arg(long)]
    resume: bool,

    /// Exit with status 1 if a proxy gets less than this share of the cases right, or of the tasks if there are no cases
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

pub(super) fn run(args: &BenchArgs) -> Result<ExitCode, Failure> {
    let suite = args.selection.suite()?;
    let stored = Results::read(&args.out).map_err(|cause| format!("--out {}: {cause}", args.out.display()))?;
    if !args.resume && stored.as_ref().is_some_and(|stored| !stored.finished) {
        let out = args.out.display();
        return Err(format!("{out} holds an unfinished run: add --resume, delete it, or choose another --out").into());
    }
    if args.chart() == args.out {
        return Err("the results and the chart need a file each: choose another --out or --chart".into());
    }
    tokio::runtime::Runtime::new()?.block_on(measure(args, &suite, stored.filter(|_| args.resume)))
}

async fn measure(args: &BenchArgs, suite: &Suite, stored: Option<Results>) -> Result<ExitCode, Failure> {
    let (client, routes, setup) = args.connect().await?;
    let mut results = stored.unwrap_or_else(|| Results::new(setup.clone()));
    if results.setup != setup {
        let RunSetup { server, model, max_tokens } = &results.setup;
        let out = args.out.display();
        return Err(format!("{out} is of another run: `{model}` on {server}, with --max-tokens {max_tokens}").into());
    }
    results.rescore(&suite.cases);
    let whole = amount(suite.cases.len(), suite.tasks.len());
    terminal::note(format_args!("{whole} for `{}` on {} at {}", setup.model, setup.server, client.server));
    let save = |results: &Results| -> Result<BenchSummary, Failure> {
        let summary = results.summarise(suite, &routes);
        results.save(&summary, &args.out).map_err(|error| format!("--out {}: {error}", args.out.display()))?;
        Ok(summary)
    };

    let total = suite.cases.len() + suite.tasks.len();
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} left. {wide_msg}")?;
    let progress = ProgressBar::new(total as u64).with_style(style);
    let advance = |has_run: bool, results: &Results| {
        if has_run {
            progress.set_message(terminal::line(standing(&save(results)?, &routes)));
        } else {
            progress.reset_eta();
        }
        progress.inc(1);
        Ok::<_, Failure>(())
    };
    let work = async {
        results.finished = false;
        client.warm_up(&client.server).await?;
        let orders = order::of_routes(&routes, suite.cases.iter().map(|case| case.category.as_str()));
        for (case, order) in suite.cases.iter().zip(orders) {
            advance(bench::run_case(&client, order, case, &mut results).await?, &results)?;
        }
        let orders = order::of_routes(&routes, suite.tasks.iter().map(|task| task.category.as_str()));
        for (task, order) in suite.tasks.iter().zip(orders) {
            advance(bench::run_task(&client, order, task, &mut results).await?, &results)?;
        }
        results.finished = true;
        Ok::<_, Failure>(())
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        Ok(()) = tokio::signal::ctrl_c() => Ok(()),
    };
    progress.finish_and_clear();

    let summary = results.summarise(suite, &routes);
    let done = summary.cases + summary.task_count();
    if done > 0 {
        save(&results)?;
        let proxies: Vec<&str> =
            routes.iter().filter(|route| route.is_proxy()).map(|route| route.name.as_str()).collect();
        args.report(&setup, &summary, &proxies)?;
        if results.finished {
            return Ok(args.status(&summary, &proxies));
        }
        terminal::note(format_args!("Stopped after {done} of {whole}. Add --resume to go on."));
    }
    outcome.map(|()| ExitCode::from(INTERRUPTED))
}

/// Each route's share so far, of the tasks once they have begun.
fn standing(summary: &BenchSummary, routes: &[BenchRoute]) -> String {
    let shares = routes.iter().filter_map(|BenchRoute { name, .. }| {
        let share = summary.of_tasks(name).map(|it| it.finished).or(summary.of_cases(name).map(|it| it.right))?;
        Some(format!("{name} {:.0}%", share.percent.value))
    });
    format!("{}: {}", if summary.task_count() > 0 { "Finished" } else { "Right" }, listing(shares))
}

fn print_lines(lines: Vec<String>) -> std::io::Result<()> {
    terminal::print(&lines.into_iter().map(|line| terminal::line(line) + "\n").collect::<String>())
}

impl BenchArgs {
    fn chart(&self) -> PathBuf {
        self.chart.clone().unwrap_or_else(|| self.out.with_extension("svg"))
    }

    async fn connect(&self) -> Result<(ModelClient, Vec<BenchRoute>, RunSetup), Failure> {
        let authorization = bearer(self.upstream_api_key.as_deref(), "--upstream-api-key")?;
        let location = ServerLocation::new(self.upstream.as_ref(), &self.candidates, authorization.as_ref());
        let needs_roots = location.addresses.iter().chain(&self.routes.proxy).any(Address::is_https);
        let client = HttpClient::with_silence_limit(needs_roots, Some(SILENCE_LIMIT))?;
        let server = Detector::new(client.clone(), location).server(&HeaderMap::new()).await?;

        let first = server.models.iter().find(|name| !name.to_lowercase().contains("embed"));
        let model = self.model.as_ref().or(first).cloned();
        let model = model.ok_or_else(|| format!("{} lists no chat model; name one with --model", server.address))?;
        let setup =
            RunSetup { server: server.kind.name().to_owned(), model: model.clone(), max_tokens: self.max_tokens };
        let client = ModelClient { http: client, server: server.address.clone(), model, max_tokens: self.max_tokens };
        Ok((client, self.routes.start(&server).await?, setup))
    }

    /// Ends with the verdict, even if the chart cannot be written.
    fn report(&self, setup: &RunSetup, summary: &BenchSummary, proxies: &[&str]) -> Result<(), Failure> {
        let path = self.chart();
        let written = std::fs::write(&path, chart::svg(setup, summary, proxies));
        if written.is_ok() {
            terminal::note(format_args!("Wrote {} and {}", self.out.display(), path.display()));
        }
        print_lines(table::lines(summary))?;
        terminal::print("\nRanges are 95% confidence intervals.\n\n")?;
        print_lines(conclusion::lines(summary, proxies, self.max_tokens))?;
        Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
    }

    fn status(&self, summary: &BenchSummary, proxies: &[&str]) -> ExitCode {
        let mut status = ExitCode::SUCCESS;
        for proxy in proxies {
            let of_cases = summary.of_cases(proxy).map(|it| (it.right, it.against_direct.gain));
            let of_tasks = summary.of_tasks(proxy).map(|it| (it.finished, it.against_direct.gain));
            let Some((right, gain)) = of_cases.or(of_tasks) else { continue };
            let checks =
                [("--min-right", self.min_right, right.percent.value), ("--min-gain", self.min_gain, gain.value)];
            for (flag, threshold, measured) in checks {
                if let Some(threshold) = threshold.filter(|threshold| measured < *threshold) {
                    terminal::note(format_args!("{proxy}: {measured:.1} is below {flag} {threshold}"));
                    status = ExitCode::FAILURE;
                }
            }
        }
        status
    }
}
