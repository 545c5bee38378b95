//! The MCP servers and OpenAPI services that the user names, read from the text of `--mcp` and its kin.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Endpoint, Origin, Program, SourceConfig, ToolFilter, mcp_file, source_names as names};
use crate::text::shell;

/// Each field has the values of the flag of that name. Not `Debug`, since they hold secrets.
#[derive(Clone, Default)]
pub(crate) struct SourceList {
    pub(crate) mcp: Vec<String>,
    pub(crate) mcp_config: Vec<PathBuf>,
    pub(crate) openapi: Vec<String>,
    pub(crate) openapi_base_url: Vec<String>,
    pub(crate) openapi_header: Vec<String>,
}

impl SourceList {
    /// Whether nothing is attached.
    pub(crate) fn is_empty(&self) -> bool {
        self.mcp.is_empty() && self.mcp_config.is_empty() && self.openapi.is_empty()
    }

    /// Reads the editors' files, and gives each source a name of its own.
    pub(crate) fn resolve(&self) -> Result<Vec<SourceConfig>, String> {
        let mut sources = self.mcp.iter().map(|flag| mcp_server(flag)).collect::<Result<Vec<_>, _>>()?;
        for path in &self.mcp_config {
            sources.extend(mcp_file::read(path).map_err(|error| format!("--mcp-config {}: {error}", path.display()))?);
        }
        sources.extend(self.services()?);
        names::make_unique(sources.iter_mut().map(|source| &mut source.name));
        Ok(sources)
    }

    fn services(&self) -> Result<Vec<SourceConfig>, String> {
        let documents: Vec<_> = self.openapi.iter().map(|flag| names::split(flag)).collect();
        let name =
            |(name, document): &(Option<&str>, &str)| name.map_or_else(|| names::of_place(document), str::to_owned);
        let names: Vec<String> = documents.iter().map(name).collect();

        let mut base_urls = vec![None; names.len()];
        for flag in &self.openapi_base_url {
            let (index, url) = addressee("--openapi-base-url", flag, &names)?;
            base_urls[index] = Some(url.to_owned());
        }
        let mut headers = vec![HeaderMap::new(); names.len()];
        for flag in &self.openapi_header {
            let (index, line) = addressee("--openapi-header", flag, &names)?;
            let header = line.split_once(':').and_then(|(name, value)| header(name, value));
            let (name, value) = header.ok_or("--openapi-header: expected `Header: value`")?;
            headers[index].append(name, value);
        }

        let mut services = Vec::new();
        for (((name, (_, document)), base_url), headers) in names.into_iter().zip(documents).zip(base_urls).zip(headers)
        {
            if !is_url(document) && !Path::new(document).exists() {
                return Err(format!("--openapi {document}: there is no such file"));
            }
            let origin = Origin::OpenApi { document: document.to_owned(), base_url, headers };
            services.push(SourceConfig { name, origin, filter: ToolFilter::default() });
        }
        Ok(services)
    }
}

/// The one service that a setting is for, and the setting. A credential must never go to a second service.
fn addressee<'a>(flag: &str, text: &'a str, services: &[String]) -> Result<(usize, &'a str), String> {
    let (name, setting) = names::split(text);
    let mut meant = (0..services.len()).filter(|index| name.is_none_or(|name| services[*index] == name));
    match (meant.next(), meant.next()) {
        (Some(index), None) => Ok((index, setting)),
        _ if services.is_empty() => Err(format!("{flag} needs --openapi")),
        _ => Err(format!("{flag}: start it with NAME= for exactly one of these services: {}", services.join(", "))),
    }
}

fn mcp_server(flag: &str) -> Result<SourceConfig, &'static str> {
    let (name, target) = names::split(flag);
    let (own_name, endpoint) = if is_url(target) {
        (names::of_place(target), Endpoint::Http { url: target.to_owned(), headers: HeaderMap::new() })
    } else {
        let words = shell::split(target).ok_or("--mcp: a quote in the command is not closed")?;
        let (command, arguments) = words.split_first().ok_or("--mcp: the command is empty")?;
        let program = Program { command: command.clone(), arguments: arguments.to_vec(), ..Program::default() };
        (names::of_command(&words), Endpoint::Stdio(program))
    };
    Ok(SourceConfig {
        name: name.map_or(own_name, str::to_owned),
        origin: Origin::Mcp(endpoint),
        filter: ToolFilter::default(),
    })
}

pub(crate) fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme)))
}

pub(super) fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}
