//! How long the median schema takes to compile, beside llguidance.
//!
//! Both sides start from a parsed `serde_json::Value`.
//!
//! - `tooljig` reads the schema, compiles it with unknown keys allowed (the peer's reading, and our slower one), and
//!   prints the GBNF text. llama.cpp's time to load that text is not included.
//! - `llguidance` builds a parser that is ready for its first token, over a vocabulary of single bytes. It builds its
//!   lexer's automaton later, while decoding, and that is not included.
//!
//! `SCHEMA_SETS` names more sets to time, as `PATH` lists folders. Each line of such a file is an object with a `schema`.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use llguidance::ParserFactory;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, InferenceCapabilities};
use serde_json::Value;
use tooljig::{Schema, UnknownKeys, to_gbnf};

/// Compiles a schema, and says whether that worked.
type Compiler<'a> = &'a dyn Fn(Value) -> bool;

fn main() -> Result<(), Box<dyn Error>> {
    let mut factory = ParserFactory::new(&ApproximateTokEnv::single_byte_env(), InferenceCapabilities::default(), &[])?;
    factory.quiet();
    let llguidance = |schema| black_box(factory.create_parser(TopLevelGrammar::from_json_schema(schema))).is_ok();
    let compilers: [(&str, Compiler); 2] = [("tooljig", &tooljig), ("llguidance", &llguidance)];

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for (set, mut schemas) in sets()? {
        let offered = schemas.len();
        schemas.retain(|schema| compilers.iter().all(|(_, compile)| compile(schema.clone())));
        let mut group = criterion.benchmark_group(&set);
        group.sampling_mode(SamplingMode::Flat);
        for (name, compile) in compilers {
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|passes| (0..passes).map(|_| percentile(&times(&schemas, compile), 50)).sum());
            });
        }
        group.finish();

        let [ours, theirs] = compilers.map(|(_, compile)| times(&schemas, compile));
        let [median, slow] = [50, 99].map(|rank| percentile(&ours, rank).div_duration_f64(percentile(&theirs, rank)));
        println!("{set}: both compile {} of {offered} schemas", schemas.len());
        println!("{set}: tooljig / llguidance is {median:.2} at the median, {slow:.2} at the 99th percentile\n");
    }
    criterion.final_summary();
    Ok(())
}

fn tooljig(document: Value) -> bool {
    let compiled = Schema::new(document, UnknownKeys::Allow).and_then(|schema| to_gbnf(&schema));
    black_box(compiled.map(|compiled| compiled.output.to_string())).is_ok()
}

/// The time that each schema takes, sorted.
fn times(schemas: &[Value], compile: Compiler) -> Vec<Duration> {
    let time = |schema: Value| {
        let start = Instant::now();
        compile(schema);
        start.elapsed()
    };
    let mut times: Vec<_> = schemas.iter().cloned().map(time).collect();
    times.sort();
    times
}

fn percentile(sorted: &[Duration], rank: usize) -> Duration {
    sorted.get(sorted.len() * rank / 100).copied().unwrap_or_default()
}

type Set = (String, Vec<Value>);

fn sets() -> Result<Vec<Set>, Box<dyn Error>> {
    let mut sets = vec![("samples".to_owned(), serde_json::from_str(include_str!("schemas.json"))?)];
    for path in std::env::var_os("SCHEMA_SETS").iter().flat_map(std::env::split_paths) {
        let lines = std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().display().to_string();
        let schemas = lines.lines().map(|line| serde_json::from_str(line).map(|mut case: Value| case["schema"].take()));
        sets.push((name, schemas.collect::<Result<_, _>>()?));
    }
    Ok(sets)
}
