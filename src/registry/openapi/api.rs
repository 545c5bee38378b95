//! A whole document as tools, with what the user configured for it.

use std::collections::HashMap;

use http::{HeaderMap, Method, Request};
use serde_json::Value;
use url::Url;

use super::Cause;
use super::document::{Document, Unusable};
use super::names;
use super::operation::{Converter, Operation, Source};
use super::request::{self, RequestError};
use super::secrets::Configured;
use super::urls::{self, ServerError};
use crate::schema::listing;

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

pub(super) struct Api {
    operations: Vec<Operation>,
    by_name: HashMap<String, usize>,
    pub(super) configured: Configured,
}

impl Api {
    /// `location` is the URL that the document came from. The strings are warnings.
    pub(super) fn new(
        bytes: &[u8],
        location: Option<Url>,
        base: Option<Url>,
        headers: HeaderMap,
    ) -> Result<(Self, Vec<String>), Cause> {
        let document = Document::parse(bytes)?;
        let configured = Configured::new(headers, base.as_ref().and_then(Url::query).unwrap_or_default(), &document);
        let servers = Servers { usual: urls::server(document.root(), location.as_ref()), location, base };
        let mut converter = Converter::new(&document, &configured);
        let (mut operations, mut warnings) = (Vec::new(), Vec::new());

        for (path, item) in document.paths() {
            let item = match document.follow(item) {
                Ok(item) => item,
                Err(reason) => {
                    warnings.push(format!("{path} is skipped: {reason}"));
                    continue;
                }
            };
            for (method, fields) in methods(item) {
                let source = Source { method: method.clone(), path, item, fields };
                match servers.of(&source).map_err(Unusable::from).and_then(|root| converter.convert(&source, root)) {
                    Ok(operation) => operations.push(operation),
                    Err(reason) => warnings.push(format!("{method} {path} is skipped: {reason}")),
                }
            }
        }
        if let (true, None, Err(error)) = (operations.is_empty(), &servers.base, servers.usual) {
            return Err(Cause::Server(error));
        }

        let wishes: Vec<_> =
            operations.iter().map(|it| (it.definition.name.clone(), it.definition.name.clone())).collect();
        let names = names::distinct(&wishes);
        for (operation, name) in operations.iter_mut().zip(&names) {
            operation.definition.name.clone_from(name);
        }
        let unchecked = || names.iter().zip(operations.iter().map(|it| &it.unchecked));
        let shallow = listing(unchecked().filter(|(_, it)| it.is_shallow).map(|(name, _)| name));
        if !shallow.is_empty() {
            warnings.push(format!("these tools refer to more schemas than fit, and the rest go unchecked: {shallow}"));
        }
        let unread = listing(unchecked().filter_map(|(name, it)| Some(format!("{name}#{}", it.keyword.as_ref()?))));
        if !unread.is_empty() {
            warnings.push(format!("these schema keywords cannot be read, and go unchecked: {unread}"));
        }
        let by_name = names.into_iter().zip(0..).collect();
        Ok((Self { operations, by_name, configured }, warnings))
    }

    pub(super) fn operations(&self) -> &[Operation] {
        &self.operations
    }

    pub(super) fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.get(*self.by_name.get(name)?)
    }

    pub(super) fn request(&self, operation: &Operation, arguments: &str) -> Result<Request<Vec<u8>>, RequestError> {
        request::build(&operation.route, arguments, &self.configured)
    }
}

fn methods(item: &Value) -> impl Iterator<Item = (Method, &Value)> {
    let fields = item.as_object().into_iter().flatten();
    fields.filter_map(|(key, fields)| {
        let known = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?;
        Some((known.to_ascii_uppercase().parse().ok()?, fields))
    })
}

struct Servers {
    base: Option<Url>,
    location: Option<Url>,
    /// For operations with no server of their own.
    usual: Result<String, ServerError>,
}

impl Servers {
    /// The URL that the operation's path is appended to.
    fn of(&self, source: &Source) -> Result<String, ServerError> {
        if let Some(base) = &self.base {
            return Ok(urls::root(base));
        }
        let own = [source.fields, source.item].into_iter().find(|holder| holder["servers"].get(0).is_some());
        own.map_or_else(|| self.usual.clone(), |holder| urls::server(holder, self.location.as_ref()))
    }
}
