//! Gathers a request's tools, which may stand in `tools`, in namespaces, and in items of the history.

use indexmap::IndexMap;

use crate::chat::ToolSpec;
use crate::json::{FieldError, Fields};
use crate::protocol::body::{self, Parsed};
use crate::protocol::tools::{self, DeclaredTools};

/// The tool with which a client looks up more tools. It has no name of its own, so the model knows it by its type.
pub(super) const TOOL_SEARCH: &str = "tool_search";

/// Each member gets a copy of its namespace's name.
const MAX_NAMESPACE_BYTES: usize = 256;

#[derive(Debug, Default)]
pub(super) struct ToolList {
    declared: DeclaredTools,
    /// Tools from the history, by flat name. A search may find the same one again.
    added: IndexMap<String, ToolSpec>,
    has_search: bool,
}

impl ToolList {
    pub(super) fn take(fields: &mut Fields) -> Parsed<Self> {
        let mut tool_list = Self::default();
        tool_list.declared.tools = tool_list.take_list(fields)?;
        Ok(tool_list)
    }

    /// Adds the `tools` of an item, and returns their flat names.
    pub(super) fn add(&mut self, item: &mut Fields) -> Parsed<Vec<String>> {
        let tools = self.take_list(item)?;
        let names: Vec<_> = tools.iter().map(tools::flat_name).collect();
        self.added.extend(names.iter().cloned().zip(tools));
        Ok(names)
    }

    pub(super) fn has_search(&self) -> bool {
        self.has_search
    }

    /// Where a tool was defined twice, the later definition counts.
    pub(super) fn into_declared(self) -> DeclaredTools {
        let Self { mut declared, added, .. } = self;
        declared.tools.retain(|tool| !added.contains_key(&tools::flat_name(tool)));
        declared.tools.extend(added.into_values());
        declared
    }

    fn take_list(&mut self, fields: &mut Fields) -> Parsed<Vec<ToolSpec>> {
        let mut list = Vec::new();
        body::each(fields, "tools", |tool| {
            if tool.peek::<String>("type").as_deref() == Some("namespace") {
                list.extend(self.namespace(tool)?);
            } else {
                list.extend(self.tool(tool)?);
            }
            Ok(())
        })?;
        Ok(list)
    }

    fn namespace(&mut self, mut namespace: Fields) -> Parsed<Vec<ToolSpec>> {
        let name = tools::take_name(&mut namespace)?;
        if name.len() > MAX_NAMESPACE_BYTES {
            return Err(FieldError::new("name", format!("a namespace's name has at most {MAX_NAMESPACE_BYTES} bytes")));
        }
        let mut members = Vec::new();
        body::each(&mut namespace, "tools", |tool| {
            members.extend(self.tool(tool)?.map(|spec| ToolSpec { namespace: Some(name.clone()), ..spec }));
            Ok(())
        })?;
        // A template has no place for a namespace's description, which can be long. The first member carries it.
        let description = namespace.take::<String>("description")?.filter(|text| !text.is_empty());
        if let Some((first, description)) = members.first_mut().zip(description) {
            let pattern = ToolSpec::flat_name(Some(&name), "*");
            tools::describe(first, &format!("About all `{pattern}` tools: {description}"));
        }
        Ok(members)
    }

    /// `None` for a hosted tool.
    fn tool(&mut self, mut tool: Fields) -> Parsed<Option<ToolSpec>> {
        let kind: String = tool.require("type")?;
        let mut spec = match kind.as_str() {
            "function" => tools::function(tool)?,
            "custom" => tools::custom(tool)?,
            "namespace" => return Err(FieldError::new("type", "a namespace cannot hold another")),
            TOOL_SEARCH if tool.peek::<String>("execution").as_deref() == Some("client") => {
                self.has_search = true;
                tools::function(tool.with("name", TOOL_SEARCH))?
            }
            _ => {
                self.declared.hosted.push(kind);
                return Ok(None);
            }
        };
        spec.extra.retain(|key, _| key == "strict");
        Ok(Some(spec))
    }
}
