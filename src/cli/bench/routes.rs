//! The flags that say by which routes the cases go.

use clap::ValueEnum;

use crate::backend::ServerKind;
use crate::bench::{BenchRoute, DIRECT, RouteKind};
use crate::cli::Failure;
use crate::cli::serve::start_for_bench;
use crate::config::bearer;
use crate::upstream::{Address, ModelServer};

const PROXY: &str = "tooljig";

#[derive(clap::Args)]
pub(super) struct RouteFlags {
    /// More baselines to measure beside direct
    #[arg(long, value_enum, value_name = "NAME,...", value_delimiter = ',')]
    baseline: Vec<Baseline>,

    /// Also measure a proxy with these flags of `serve`, as in --with='--careful'. May be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    with: Vec<String>,

    /// Measure this running proxy in place of one with the default flags
    #[arg(long, value_name = "URL")]
    pub(super) proxy: Option<Address>,

    /// The key of that proxy
    #[arg(long, env = "TOOLJIG_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
}

#[derive(Clone, Copy, Eq, PartialEq, ValueEnum)]
enum Baseline {
    /// Direct, with one round of validation errors fed back, as an agent would do
    Feedback,
    /// Direct, with Ollama's repetition penalty off
    NoPenalty,
}

impl RouteFlags {
    /// Starts the proxies that the routes need.
    pub(super) async fn start(&self, server: &ModelServer) -> Result<Vec<BenchRoute>, Failure> {
        let route = |name: &str, kind| BenchRoute { name: name.to_owned(), kind };
        let mut routes = vec![route(DIRECT, RouteKind::Direct)];
        if self.baseline.contains(&Baseline::Feedback) {
            routes.push(route("direct, errors fed back", RouteKind::Feedback));
        }
        if self.baseline.contains(&Baseline::NoPenalty) {
            if server.kind != ServerKind::Ollama {
                return Err(format!("--baseline no-penalty is for Ollama, and this is {}", server.kind.name()).into());
            }
            routes.push(route("direct, penalty off", RouteKind::NoPenalty));
        }
        routes.push(match self.proxy.clone() {
            Some(mut proxy) => {
                if let Some(authorization) = bearer(self.api_key.as_deref(), "--api-key")? {
                    proxy.authorize(authorization);
                }
                route(&format!("proxy at {proxy}"), RouteKind::Proxy(proxy))
            }
            None => route(PROXY, RouteKind::Proxy(start_for_bench(&[], &server.address).await?)),
        });
        for text in &self.with {
            let flags = crate::text::shell::split(text).ok_or("--with: a quote is not closed")?;
            // The flags are the route's name, which goes into the results.
            if flags.iter().any(|flag| flag.contains("api-key")) {
                return Err("--with takes no key: give the server's to `bench` as --upstream-api-key".into());
            }
            let name = [&[PROXY.to_owned()], &flags[..]].concat().join(" ");
            if routes.iter().all(|route| route.name != name) {
                routes.push(route(&name, RouteKind::Proxy(start_for_bench(&flags, &server.address).await?)));
            }
        }
        Ok(routes)
    }
}
