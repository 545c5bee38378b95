//! Counters for Prometheus. Every label is a `&'static str`, so none can come from a client.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::record::Record;

type Labelled<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub(super) struct Metrics {
    registry: Registry,
    turns: Labelled<2>,
    calls: Counter,
    edits: Labelled<1>,
    retries: Counter,
    cache_lookups: Labelled<1>,
    added_latency: Histogram,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("tooljig"),
            turns: Family::default(),
            calls: Counter::default(),
            edits: Family::default(),
            retries: Counter::default(),
            cache_lookups: Family::default(),
            // From a valid call's 0.1 ms to a slow retry's 100 s.
            added_latency: Histogram::new(exponential_buckets(0.0001, 4.0, 11)),
        };
        let registry = &mut metrics.registry;
        registry.register("turns", "Chat turns, by protocol and outcome", metrics.turns.clone());
        registry.register("calls", "Tool calls delivered", metrics.calls.clone());
        registry.register("edits", "Changes made to replies, by kind", metrics.edits.clone());
        registry.register(
            "regenerations",
            "Retries and other generations beyond the first of a turn",
            metrics.retries.clone(),
        );
        registry.register(
            "schema_cache_lookups",
            "Lookups of a compiled schema, by result",
            metrics.cache_lookups.clone(),
        );
        let help = "Time of a turn that was not spent waiting for the draft or for the client";
        registry.register("added_latency_seconds", help, metrics.added_latency.clone());
        metrics
    }

    pub(super) fn count(&self, record: &Record) {
        self.turns.get_or_create(&[("protocol", record.protocol), ("outcome", record.outcome().as_str())]).inc();
        self.calls.inc_by(record.delivered.count as u64);
        for change in &record.changes {
            self.edits.get_or_create(&[("kind", change.kind.as_str())]).inc();
        }
        self.retries.inc_by(record.generations.saturating_sub(1).into());
        if let Some(added) = record.added {
            self.added_latency.observe(added.as_secs_f64());
        }
    }

    pub(super) fn count_cache_lookup(&self, hit: bool) {
        self.cache_lookups.get_or_create(&[("result", if hit { "hit" } else { "miss" })]).inc();
    }

    pub(super) fn encode(&self) -> String {
        let mut text = String::new();
        // Only a failed write could stop it, and a `String` takes every write.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
