//! `tooljig bench`: the flags, and a run from finding the server to the exit status.

mod labelling;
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
    self, BenchRoute, BenchSummary, Case, Labels, ModelClient, Results, RunSetup, SideBySide, Suite, amount, chart,
    conclusion, route, table,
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

    /// Where your answers are kept on which reply was right, for cases that have no `expect`
    #[arg(long, value_name = "FILE", default_value = "tooljig-labels.json")]
    labels: PathBuf,

    /// Show the replies side by side wherever the routes differ, also in cases that have a score
    #[arg(long)]
    show: bool,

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
    if args.chart() == args.out || [&args.chart(), &args.out].contains(&&args.labels) {
        return Err("--out, --chart and --labels need a file each".into());
    }
    let labels =
        if suite.cases.iter().any(Case::needs_label) { Labels::read(&args.labels)? } else { Labels::default() };
    tokio::runtime::Runtime::new()?.block_on(async {
        let (client, routes, setup) = args.connect().await?;
        let results = stored.filter(|_| args.resume).unwrap_or_else(|| Results::new(setup.clone()));
        if results.setup != setup {
            let RunSetup { server, model, max_tokens } = &results.setup;
            let out = args.out.display();
            return Err(
                format!("{out} is of another run: `{model}` on {server}, with --max-tokens {max_tokens}").into()
            );
        }
        BenchRun { args, suite: &suite, client: &client, routes: &routes, results, labels }.run().await
    })
}

struct BenchRun<'a> {
    args: &'a BenchArgs,
    suite: &'a Suite,
    client: &'a ModelClient,
    routes: &'a [BenchRoute],
    results: Results,
    labels: Labels,
}

impl BenchRun<'_> {
    /// Measures, asks for labels, and reports what there is, also after an error or Ctrl-C.
    async fn run(mut self) -> Result<ExitCode, Failure> {
        let (whole, setup) = (amount(self.suite.cases.len(), self.suite.tasks.len()), &self.results.setup);
        terminal::note(format_args!("{whole} for `{}` on {} at {}", setup.model, setup.server, self.client.server));
        let work = async {
            self.measure().await?;
            let unlabelled = list_unlabelled(&self.results, self.suite, self.routes, &mut self.labels)?;
            labelling::label(&unlabelled, self.routes, &mut self.labels).await
        };
        let status = tokio::select! {
            outcome = work => outcome.map(|()| None),
            Ok(()) = tokio::signal::ctrl_c() => Ok(Some(ExitCode::from(INTERRUPTED))),
        };

        let summary = self.score();
        let done = summary.scored() + summary.unlabelled.count;
        let proxies: Vec<&str> = self.routes.iter().filter(|it| it.is_proxy()).map(|it| it.name.as_str()).collect();
        if done > 0 {
            self.save(&summary)?;
            self.args.report(&self.results.setup, &summary, &proxies)?;
            if !self.results.finished {
                terminal::note(format_args!("Stopped after {done} of {whole}. Add --resume to go on."));
                list_unlabelled(&self.results, self.suite, self.routes, &mut self.labels)?;
            }
        }
        Ok(status?.unwrap_or_else(|| self.args.status(&summary, &proxies)))
    }

    /// Runs whatever the results lack, and saves them after each case and task.
    async fn measure(&mut self) -> Result<(), Failure> {
        let Self { suite: Suite { cases, tasks }, client, routes, .. } = *self;
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} left. {wide_msg}")?;
        // The bar clears itself when it is dropped.
        let progress = ProgressBar::new((cases.len() + tasks.len()) as u64).with_style(style);
        self.results.finished = false;
        self.score();
        client.warm_up(&client.server).await?;
        for (case, order) in cases.iter().zip(route::orders(routes, cases.iter().map(|it| it.name.category.as_str()))) {
            let has_run = bench::run_case(client, order, case, &mut self.results).await?;
            self.advance(has_run, &progress)?;
            if self.args.show
                && let Some(difference) = self.results.difference(case, routes).filter(SideBySide::is_scored)
            {
                progress.suspend(|| labelling::show(&difference))?;
            }
        }
        for (task, order) in tasks.iter().zip(route::orders(routes, tasks.iter().map(|it| it.name.category.as_str()))) {
            let has_run = bench::run_task(client, order, task, &mut self.results).await?;
            self.advance(has_run, &progress)?;
        }
        self.results.finished = true;
        Ok(())
    }

    fn advance(&mut self, has_run: bool, progress: &ProgressBar) -> Result<(), Failure> {
        if has_run {
            let summary = self.score();
            self.save(&summary)?;
            progress.set_message(terminal::line(standing(&summary, self.routes)));
        } else {
            progress.reset_eta();
        }
        progress.inc(1);
        Ok(())
    }

    fn score(&mut self) -> BenchSummary {
        self.results.score(self.suite, self.routes, &self.labels)
    }

    fn save(&self, summary: &BenchSummary) -> Result<(), String> {
        self.results
            .save(summary, &self.args.out)
            .map_err(|error| format!("--out {}: {error}", self.args.out.display()))
    }
}

/// The cases that have no score and in which the routes differ. They are also put into the labels file.
fn list_unlabelled<'a>(
    results: &'a Results,
    suite: &'a Suite,
    routes: &'a [BenchRoute],
    labels: &mut Labels,
) -> Result<Vec<SideBySide<'a>>, String> {
    let differences = suite.cases.iter().filter_map(|case| results.difference(case, routes));
    let unlabelled: Vec<SideBySide> = differences.filter(|difference| !difference.is_scored()).collect();
    if !unlabelled.is_empty() {
        labels.save(&unlabelled, None)?;
    }
    Ok(unlabelled)
}

/// Each route's share so far, of the tasks once they have begun.
fn standing(summary: &BenchSummary, routes: &[BenchRoute]) -> String {
    let shares = routes.iter().filter_map(|BenchRoute { name, .. }| {
        let share = summary.of_tasks(name).map(|it| it.finished).or(summary.of_cases(name).map(|it| it.right))?;
        Some(format!("{name} {:.0}%", share.percent.value))
    });
    match (summary.cases, summary.task_count()) {
        (0, 0) => String::new(),
        (_, 0) => format!("Right: {}", listing(shares)),
        _ => format!("Finished: {}", listing(shares)),
    }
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

    /// Writes the chart, and prints the table and the verdict even if that fails.
    fn report(&self, setup: &RunSetup, summary: &BenchSummary, proxies: &[&str]) -> Result<(), Failure> {
        let path = self.chart();
        let written = std::fs::write(&path, chart::svg(setup, summary, proxies));
        if written.is_ok() {
            terminal::note(format_args!("Wrote {} and {}", self.out.display(), path.display()));
        }
        if summary.scored() > 0 {
            print_lines(table::lines(summary))?;
            terminal::print("\nRanges are 95% confidence intervals.\n\n")?;
        }
        print_lines(conclusion::lines(summary, proxies, self.max_tokens, &self.labels))?;
        Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
    }

    /// The exit status of a finished run, by its thresholds.
    fn status(&self, summary: &BenchSummary, proxies: &[&str]) -> ExitCode {
        let lacks_labels = summary.scored() == 0 || !summary.unlabelled.differing.is_empty();
        if lacks_labels && self.min_right.or(self.min_gain).is_some() {
            terminal::note("--min-right and --min-gain are not met, as cases still need a label");
            return ExitCode::FAILURE;
        }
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
