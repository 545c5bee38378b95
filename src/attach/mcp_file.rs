//! The files in which editors and agents list their MCP servers.
//!
//! No message quotes a value, since any may be a secret.

mod dialect;
mod document;
mod entry;
mod location;
mod restrictions;
#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;

use serde_json::Value;

use super::{Origin, SourceConfig, source_names as names};
use entry::ServerEntry;
use location::{EditorFile, Surroundings};

/// What we cannot use is skipped with a warning: the file is an editor's, and the rest may be of use.
pub(super) fn read(path: &Path) -> Result<Vec<SourceConfig>, String> {
    let surroundings = Surroundings {
        home: std::env::home_dir(),
        directory: std::env::current_dir().ok(),
        variable: &|name| std::env::var(name).ok(),
    };
    let FileServers { usable, warnings } = FileServers::read(&EditorFile::new(
        std::path::absolute(path).map_err(|error| error.to_string())?,
        surroundings,
    ))?;
    for warning in warnings {
        tracing::warn!(file = ?path, ?warning, "a part of the file was left out");
    }
    Ok(usable)
}

#[derive(Default)]
struct FileServers {
    usable: Vec<SourceConfig>,
    warnings: Vec<String>,
}

impl FileServers {
    fn read(editor_file: &EditorFile<'_>) -> Result<Self, String> {
        let file = document::read(&editor_file.file).map_err(|error| error.to_string())?;
        if file.is_null() {
            return Err("is empty".into());
        }
        let mut servers = Self { warnings: of_other_projects(&file), ..Self::default() };
        let Some(listed) =
            dialect::servers(&file, editor_file).or_else(|| (!servers.warnings.is_empty()).then(Vec::new))
        else {
            return Err(
                "expected servers under `mcpServers`, `servers`, `mcp`, `mcp_servers`, `context_servers` or `extensions`".into()
            );
        };
        if listed.is_empty() {
            servers.warnings.push("it lists no server to attach".to_owned());
        }

        let companions = restrictions::companions(&file, editor_file)?;
        let settings: Vec<&Value> = [&file].into_iter().chain(&companions).collect();
        for server in listed.into_iter().filter(|server| !server.is_builtin()) {
            let (name, mut entry) = (names::tidy(&server.name), ServerEntry::new(&server, editor_file));
            let filter = restrictions::filter(&server, entry.unknown_keys(), &settings);
            let usable = filter.and_then(|filter| Ok((filter, entry.endpoint()?)));
            match usable {
                Ok((filter, endpoint)) => {
                    servers.warnings.extend(entry.warnings().map(|warning| format!("server {name}: {warning}")));
                    servers.usable.push(SourceConfig { name, origin: Origin::Mcp(endpoint), filter });
                }
                Err(reason) => servers.warnings.push(format!("server {name} is not attached: {reason}")),
            }
        }
        Ok(servers)
    }
}

/// Claude Code keeps servers that the user meant for one project alone. A proxy serves every project.
fn of_other_projects(file: &Value) -> Vec<String> {
    let projects = document::members(&file["projects"]).map(|(_, project)| project);
    let names =
        projects.flat_map(|project| document::members(&project["mcpServers"])).map(|(name, _)| names::tidy(name));
    names
        .map(|name| format!("server {name} is not attached: it stands under `projects`, for one project only"))
        .collect()
}
