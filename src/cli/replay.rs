//! `tooljig replay`: runs a recorded turn again, on the recorded replies or on a real server.

mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::{Failure, flags, terminal};
use crate::config::{Layer, Settings, bearer};
use crate::engine::{Caller, Engine};
use crate::monitor::{Monitor, Recorder};
use crate::protocol;
use crate::recording::{Playback, Recording};
use crate::upstream::{Address, HttpClient, ServerLocation};

/// The status when the reply is not the recorded one.
const DIFFERS: u8 = 1;
/// Only messages name it.
const PLAYBACK_ADDRESS: &str = "http://recording.invalid";

#[derive(clap::Args)]
#[command(args = flags::of_replay())]
pub(super) struct Args {
    /// A file that `tooljig --record DIR` has written
    file: PathBuf,

    /// Ask this model server again, in the place of the recorded replies
    #[arg(long, value_name = "URL")]
    upstream: Option<Address>,

    /// That server's key
    #[arg(long, env = "TOOLJIG_UPSTREAM_API_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_api_key: Option<String>,

    /// Ask that server for another model than the recorded one
    #[arg(long, value_name = "NAME", requires = "upstream")]
    model: Option<String>,

    /// Also print what was sent to the server, and what came back
    #[arg(short, long, overrides_with = "verbose")]
    verbose: bool,

    /// Print the new turn as a recording
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, flags: &Layer) -> Result<ExitCode, Failure> {
    let recorded = Recording::read(&args.file)?;
    let playback = args.upstream.is_none().then(|| Arc::new(Playback::new(&recorded)));
    // The engine moves costly work to another thread, which a runtime of one thread does not allow.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let replayed = runtime.block_on(replay(args, flags, &recorded, playback.clone()));
    let replayed = replayed.map_err(|cause| format!("{}: {cause}", args.file.display()))?;

    let shortfall = playback.as_ref().and_then(|playback| playback.shortfall());
    let is_same = recorded.reply.as_ref().map(|reply| replayed.reply.as_ref().is_some_and(|new| reply.is_like(new)));
    if args.json {
        terminal::print(&terminal::json_text(&serde_json::to_string_pretty(&replayed)?))?;
    } else {
        let mut lines = text::steps(&recorded, &replayed, args.verbose);
        lines.extend(playback.iter().flat_map(|playback| playback.remarks()));
        if shortfall.is_none() {
            lines.extend(text::replies(&recorded, &replayed, is_same));
        }
        terminal::print(&lines.into_iter().map(|line| terminal::line(line) + "\n").collect::<String>())?;
    }
    match shortfall {
        Some(cause) => Err(format!("{}: {cause}", args.file.display()).into()),
        None if is_same == Some(false) => Ok(ExitCode::from(DIFFERS)),
        None => Ok(ExitCode::SUCCESS),
    }
}

/// The turn goes through the proxy's own engine, and is recorded anew.
async fn replay(
    args: &Args,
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
