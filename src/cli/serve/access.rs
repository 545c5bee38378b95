//! The flags that say who may use the proxy, and how it proves itself to the server.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use http::HeaderValue;
use ring::rand::{self, SystemRandom};

use crate::cli::Failure;
use crate::server::{AccessGuard, ApiKey, Pattern, Sites};

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(super) struct AccessFlags {
    /// A key that clients must send, as a bearer token or in `x-api-key`
    #[arg(long, env = "TOOLJIG_API_KEY", value_name = "KEY", hide_env_values = true)]
    pub(super) api_key: Option<String>,

    /// The model server's key, sent in place of any that a client has
    #[arg(long, env = "TOOLJIG_UPSTREAM_API_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_api_key: Option<String>,

    /// More names by which clients may reach tooljig. `*` stands for anything
    #[arg(long, env = "TOOLJIG_ALLOW_HOST", value_name = "NAME,...", value_delimiter = ',', value_parser = host)]
    allow_host: Vec<Pattern>,

    /// More origins whose pages may use tooljig. `*` stands for anything
    #[arg(long, env = "TOOLJIG_ALLOW_ORIGIN", value_name = "ORIGIN,...", value_delimiter = ',', value_parser = origin)]
    allow_origin: Vec<Pattern>,
}

fn host(text: &str) -> Result<Pattern, String> {
    if text.trim().is_empty() || text.contains('/') {
        return Err("expected a name with no scheme, such as llm.example.com".to_owned());
    }
    text.parse().map_err(|error| format!("{error}"))
}

fn origin(text: &str) -> Result<Pattern, String> {
    let is_origin = text.split_once("://").is_some_and(|(_, site)| !site.trim_end_matches('/').contains('/'));
    if !is_origin && !matches!(text.trim(), "*" | "null") {
        return Err("expected a scheme and a host, such as https://chat.example.com".to_owned());
    }
    text.parse().map_err(|error| format!("{error}"))
}

impl AccessFlags {
    pub(super) fn guard(&self, on_loopback: bool) -> Result<AccessGuard, Failure> {
        let machine = gethostname::gethostname();
        let sites =
            Sites::new(on_loopback, &machine.to_string_lossy(), self.allow_host.clone(), self.allow_origin.clone());
        Ok(AccessGuard { sites, keys: Vec::from_iter(secret(self.api_key.as_deref(), "--api-key")?.map(ApiKey::new)) })
    }

    pub(super) fn upstream_authorization(&self) -> Result<Option<HeaderValue>, Failure> {
        bearer(self.upstream_api_key.as_deref(), "--upstream-api-key")
    }
}

/// The `Authorization` header for the key that `flag` gave.
pub(in crate::cli) fn bearer(key: Option<&str>, flag: &str) -> Result<Option<HeaderValue>, Failure> {
    Ok(secret(key, flag)?.map(|key| HeaderValue::try_from(format!("Bearer {key}"))).transpose()?)
}

pub(in crate::cli) fn random_key() -> Result<String, Failure> {
    let random = rand::generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| "the system gives no random bytes")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random.expose()))
}

/// Checks a key. This is no clap parser, since clap prints a value that it refuses.
fn secret<'a>(given: Option<&'a str>, flag: &str) -> Result<Option<&'a str>, String> {
    match given.map(str::trim) {
        // An empty key is most likely a variable that a script failed to fill, and must not turn the check off.
        Some("") => Err(format!("{flag} is empty")),
        Some(key) if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            Err(format!("{flag} must be printable ASCII, since it travels in a header"))
        }
        key => Ok(key),
    }
}
