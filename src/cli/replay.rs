//! `tooljig replay`: runs recorded turns again, on the recorded replies or on a real server.

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::Serialize;

use super::{Failure, TROUBLE, flags, terminal};
use crate::config::{Layer, Settings, bearer};
use crate::engine::{Caller, Engine};
use crate::monitor::{Monitor, Recorder};
use crate::protocol;
use crate::recording::{Playback, Recording};
use crate::upstream::{Address, HttpClient, ServerLocation};

/// The status when the reply is not the recorded one.
const DIFFERS: u8 = 1;
/// Stands for the recording in messages. No connection is made to it.
const PLAYBACK_ADDRESS: &str = "http://recording.invalid";

const AFTER_HELP: &str = "\
A turn runs with its recorded settings and the flags given here. Neither variables nor the config file count.\n\n\
One file is shown step by step. A folder stands for its *.json files, in the order of their names. Of several \
recordings each gets one line, and both replies if they differ.\n\n\
Exit status: 0 if every reply is the recorded one, 1 if any differs, 2 if any recording cannot be read or has too few \
generations for its turn.";

#[derive(clap::Args)]
#[command(args = flags::of_replay(), after_help = AFTER_HELP)]
pub(super) struct ReplayArgs {
    /// Files that `tooljig --record DIR` has written, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Ask this model server, in the place of the recorded replies
    #[arg(long, value_name = "URL")]
    upstream: Option<Address>,

    /// That server's key
    #[arg(long, env = "TOOLJIG_UPSTREAM_API_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_api_key: Option<String>,

    /// Ask that server for another model than the recorded one
    #[arg(long, value_name = "NAME", requires = "upstream")]
    model: Option<String>,

    /// Print every step, what was sent to the server, and what came back
    #[arg(short, long, overrides_with = "verbose")]
    verbose: bool,

    /// Print the new turn as a recording. Of several, each gets a line with `file`, `result`, `error` and `recording`
    #[arg(long)]
    json: bool,
}

/// What came of one recording, from the best to the worst.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum ReplayResult {
    Same,
    /// The recording has no reply to compare with.
    Uncompared,
    Differs,
    Error,
}

impl From<ReplayResult> for ExitCode {
    fn from(result: ReplayResult) -> Self {
        match result {
            ReplayResult::Same | ReplayResult::Uncompared => Self::SUCCESS,
            ReplayResult::Differs => DIFFERS.into(),
            ReplayResult::Error => TROUBLE.into(),
        }
    }
}

/// A recorded turn, and its new run.
struct Replay {
    recorded: Recording,
    replayed: Recording,
    /// Where the new run has asked the server something else than the recorded one did.
    remarks: Vec<String>,
    /// Why the recording could not serve the turn to its end.
    shortfall: Option<&'static str>,
}

impl Replay {
    fn result(&self) -> ReplayResult {
        match (&self.recorded.reply, &self.replayed.reply) {
            _ if self.shortfall.is_some() => ReplayResult::Error,
            (None, _) => ReplayResult::Uncompared,
            (Some(recorded), Some(replayed)) if recorded.is_like(replayed) => ReplayResult::Same,
            (Some(_), _) if self.recorded.stops_like(&self.replayed) => ReplayResult::Same,
            (Some(_), _) => ReplayResult::Differs,
        }
    }
}

/// A line of `--json` for one of several recordings.
#[derive(Serialize)]
struct ReplayLine<'a> {
    file: &'a str,
    result: ReplayResult,
    error: Option<&'a str>,
    recording: Option<&'a Recording>,
}

pub(super) fn run(args: &ReplayArgs, flags: &Layer) -> Result<ExitCode, Failure> {
    // The engine moves costly work to another thread, which a runtime of one thread does not allow.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let replay = |file: &Path| {
        let recorded = Recording::read(file)?;
        let playback = args.upstream.is_none().then(|| Arc::new(Playback::new(&recorded)));
        let replayed = runtime.block_on(run_again(args, flags, &recorded, playback.clone()));
        let replayed = replayed.map_err(|cause| cause.to_string())?;
        let (remarks, shortfall) = playback.map(|it| (it.remarks(), it.shortfall())).unwrap_or_default();
        Ok(Replay { recorded, replayed, remarks, shortfall })
    };
    match &args.paths[..] {
        [file] if !file.is_dir() => {
            let result = replay(file).map_err(Failure::from).and_then(|replay| print_one(&replay, args));
            Ok(result.map_err(|cause| format!("{}: {cause}", file.display()))?.into())
        }
        paths => {
            let mut results = Vec::new();
            for path in paths {
                match files_at(path) {
                    Ok(files) => {
                        for file in files {
                            results.push(print_among_several(&file, &replay(&file), args)?);
                        }
                    }
                    Err(cause) => results.push(print_among_several(path, &Err(cause), args)?),
                }
            }
            let summary = text::summary(&results);
            if args.json {
                terminal::note(summary);
            } else {
                print_lines([String::new(), summary])?;
            }
            Ok(results.into_iter().max().map_or(ExitCode::SUCCESS, ExitCode::from))
        }
    }
}

/// `path` itself, or a folder's JSON files. Their names need not be those of `--record`, since people rename them.
fn files_at(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries: std::io::Result<Vec<_>> = path.read_dir().and_then(Iterator::collect);
    let entries = entries.map_err(|error| error.to_string())?.into_iter();
    // macOS leaves a hidden `._NAME.json` beside each file that it copies.
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_json = |file: &PathBuf| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) && !file.is_dir();
    let mut files: Vec<PathBuf> = shown.map(|entry| entry.path()).filter(is_json).collect();
    files.sort_unstable();
    if files.is_empty() { Err("has no recordings; `tooljig --record DIR` writes those".to_owned()) } else { Ok(files) }
}

fn print_one(replay: &Replay, args: &ReplayArgs) -> Result<ReplayResult, Failure> {
    if args.json {
        terminal::print(&terminal::json_text(&serde_json::to_string_pretty(&replay.replayed)?))?;
    } else {
        print_lines(replay.all_lines(args.verbose))?;
    }
    replay.shortfall.map_or(Ok(replay.result()), |cause| Err(cause.into()))
}

fn print_among_several(
    file: &Path,
    replay: &Result<Replay, String>,
    args: &ReplayArgs,
) -> Result<ReplayResult, Failure> {
    let (result, error) = match replay {
        Ok(replay) => (replay.result(), replay.shortfall),
        Err(cause) => (ReplayResult::Error, Some(cause.as_str())),
    };
    let (file, replay) = (&*file.to_string_lossy(), replay.as_ref().ok());
    if args.json {
        let line = ReplayLine { file, result, error, recording: replay.map(|replay| &replay.replayed) };
        // A client's body is kept as it was sent, line breaks included.
        terminal::print(&terminal::json_text(&serde_json::to_string(&line)?.replace('\n', " ")))?;
    } else {
        let about = error.map(str::to_owned).or_else(|| replay.map(Replay::outcomes)).unwrap_or_default();
        let details = match replay {
            Some(replay) if args.verbose => replay.all_lines(true),
            Some(replay) if result == ReplayResult::Differs => replay.comparison(),
            _ => Vec::new(),
        };
        let details = details.into_iter().filter(|line| !line.is_empty()).map(|line| format!("    {line}"));
        print_lines([format!("{result:<10} {file}: {about}")].into_iter().chain(details))?;
    }
    Ok(result)
}

fn print_lines(lines: impl IntoIterator<Item = String>) -> std::io::Result<()> {
    terminal::print(&lines.into_iter().map(|line| terminal::line(line) + "\n").collect::<String>())
}

/// The turn goes through the proxy's own engine, and is recorded anew.
async fn run_again(
    args: &ReplayArgs,
    flags: &Layer,
    recorded: &Recording,
    playback: Option<Arc<Playback>>,
) -> Result<Recording, Failure> {
    let mut request = recorded.request()?;
    request.model = args.model.clone().unwrap_or(request.model);
    let settings = Settings::of_recording(&recorded.settings, flags.clone());
    let settings = settings.map_err(|cause| format!("its settings cannot be used: {cause}"))?;
    let (client, location) = if let Some(playback) = playback.clone() {
        let location = ServerLocation::new(Some(&PLAYBACK_ADDRESS.parse()?), &[], None);
        (HttpClient::answered_by(playback)?, ServerLocation { kind: Some(recorded.server.kind), ..location })
    } else {
        let authorization = bearer(args.upstream_api_key.as_deref(), "--upstream-api-key")?;
        let location = ServerLocation::new(args.upstream.as_ref(), &[], authorization.as_ref());
        (HttpClient::new(location.addresses.iter().any(Address::is_https))?, location)
    };
    let (sink, recordings) = Recorder::to_channel(settings.recorded());
    let monitor = Monitor::new(false).with_recorder(Some(sink));
    let engine = Arc::new(Engine::new(client, location, settings.engine(), monitor));

    let caller = Caller {
        chat_path: None,
        id: recorded.id.chars().filter(char::is_ascii_alphanumeric).collect(),
        protocol: protocol::named(&recorded.protocol).map_or("", |protocol| protocol.name()),
        headers: HeaderMap::new(),
        original: Some(Bytes::copy_from_slice(recorded.request.get().as_bytes())),
    };
    let mut run = engine.begin(request, caller).await?;
    let ended = async {
        while run.next().await?.is_some() {}
        Ok(())
    };
    let error: Option<crate::chat::ApiError> = ended.await.err();
    let has_broken_off =
        error.is_some_and(|error| error.status == StatusCode::BAD_GATEWAY && error.message.contains(PLAYBACK_ADDRESS));
    if let Some(cause) = playback.filter(|_| has_broken_off).and_then(|playback| playback.cause_of_break()) {
        run.fail(&cause);
    }
    drop(run);
    let (_, replayed) = recordings.try_recv().map_err(|_| "the turn is too large to replay")?;
    Ok(Recording { round: recorded.round.clone(), ..replayed })
}
