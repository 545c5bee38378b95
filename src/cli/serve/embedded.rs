//! A proxy inside another command's process, for that command alone.

use std::ffi::OsString;
use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use crate::cli::serve::{bearer, random_key};
use crate::cli::{Cli, Failure, config};
use crate::server::{self, AccessGuard, ApiKey, Sites};
use crate::upstream::{Address, ServerLocation};

/// Starts a proxy in front of `upstream`, until the runtime ends. `flags`, variables and a file count as they do for
/// `serve`, but only for how turns are run: this proxy attaches no tools, and has a port and a key of its own. It reads
/// no file that is not named, so that a measurement does not depend on the user's own.
pub(in crate::cli) async fn start(flags: Vec<String>, upstream: &Address) -> Result<Address, Failure> {
    let words = ["tooljig".to_owned()].into_iter().chain(flags).map(OsString::from).collect();
    let (Cli { command: None, serve }, file) = config::parse(words, None)? else {
        return Err("expected flags of `tooljig serve`, and no command".into());
    };
    let mut args = serve.with_tables(file.as_ref())?;
    args.attach.detach_all();
    (args.tokenizer, args.watch.observe, args.watch.no_page) = (None, false, true);
    (args.watch.record, args.watch.record_all) = (None, false);
    let location = ServerLocation { addresses: vec![upstream.clone()], searched: false, kind: args.backend.kind() };

    // The key keeps other users of the machine out, since the proxy sends the server's own key for its clients.
    let key = random_key()?;
    let guard =
        AccessGuard { sites: Sites::new(true, "localhost", Vec::new(), Vec::new()), keys: vec![ApiKey::new(&key)] };
    let app = args.app(location, guard)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut address: Address = listener.local_addr()?.to_string().parse()?;
    if let Some(authorization) = bearer(Some(&key), "the proxy's key")? {
        address.authorize(authorization);
    }
    tokio::spawn(server::serve(listener, app));
    Ok(address)
}
