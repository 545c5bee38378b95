//! A whole document as tools, with what the user configured for it.

use std::collections::HashMap;

use http::{HeaderMap, Method, Request};
use serde_json::{Value, json};
use url::Url;

use super::LoadError;
use super::document::{Document, OperationError, text_of};
use super::names;
use super::operation::{Converter, Operation, RawOperation};
use super::request::{self, RequestError};
use super::secrets::Configured;
use super::urls::{self, ServerError};
use crate::attach::ToolDeclaration;
use crate::schema::listing;

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/// What the user has said about a service.
#[derive(Default)]
pub(super) struct ServiceOptions {
    /// The URL that the document came from.
    pub(super) location: Option<Url>,
    pub(super) base: Option<Url>,
    pub(super) headers: HeaderMap,
}

pub(super) struct Api {
    operations: Vec<Operation>,
    by_name: HashMap<String, usize>,
    /// The name and the annotations of each operation that is not granted.
    pub(super) unread: Vec<ToolDeclaration>,
    pub(super) configured: Configured,
}

impl Api {
    /// The strings are warnings.
    pub(super) fn new(
        document: &Document,
        options: &ServiceOptions,
        is_granted: &dyn Fn(&ToolDeclaration) -> bool,
    ) -> Result<(Self, Vec<String>), LoadError> {
        let query = options.base.as_ref().and_then(Url::query).unwrap_or_default();
        let configured = Configured::new(options.headers.clone(), query, document);
        let servers = ServerUrls { usual: urls::server(document.root(), options.location.as_ref()), options };
        let mut converter = Converter::new(document, &configured);
        let (mut operations, mut unread, mut warnings) = (Vec::new(), Vec::new(), Vec::new());

        let sources = sources(document, &mut warnings);
        let wish = |RawOperation { method, path, fields, .. }: &RawOperation| {
            let id = document.follow(fields).ok().and_then(|fields| text_of(&fields["operationId"]));
            let name = names::tool(id.as_deref(), method, path);
            (name.clone(), name)
        };
        for (source, name) in sources.iter().zip(names::distinct(&sources.iter().map(wish).collect::<Vec<_>>())) {
            let stub =
                ToolDeclaration { name, annotations: Some(annotations(&source.method)), ..ToolDeclaration::default() };
            if !is_granted(&stub) {
                unread.push(stub);
                continue;
            }
            match servers
                .of(source)
                .map_err(OperationError::from)
                .and_then(|root| converter.convert(source, stub, root))
            {
                Ok(operation) => operations.push(operation),
                Err(reason) => warnings.push(format!("{} {} is skipped: {reason}", source.method, source.path)),
            }
        }
        if let (true, Some(first)) = (operations.is_empty(), warnings.first()) {
            match servers.usual {
                Err(error) if options.base.is_none() => return Err(LoadError::Server(error)),
                _ if unread.is_empty() => return Err(LoadError::NoTools(first.clone())),
                _ => {}
            }
        }

        let names: Vec<String> = operations.iter().map(|it| it.definition.name.clone()).collect();
        let unchecked = || names.iter().zip(operations.iter().map(|it| &it.unchecked));
        let shallow = listing(unchecked().filter(|(_, it)| it.is_shallow).map(|(name, _)| name));
        if !shallow.is_empty() {
            warnings.push(format!("these tools refer to more schemas than fit, and the rest go unchecked: {shallow}"));
        }
        let keywords = listing(unchecked().filter_map(|(name, it)| Some(format!("{name}#{}", it.keyword.as_ref()?))));
        if !keywords.is_empty() {
            warnings.push(format!("these schema keywords cannot be read, and go unchecked: {keywords}"));
        }
        let by_name = names.into_iter().zip(0..).collect();
        Ok((Self { operations, by_name, unread, configured }, warnings))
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

fn sources<'a>(document: &'a Document, warnings: &mut Vec<String>) -> Vec<RawOperation<'a>> {
    let mut sources = Vec::new();
    for (path, item) in document.paths() {
        match document.follow(item) {
            Ok(item) => {
                sources.extend(methods(item).map(|(method, fields)| RawOperation { method, path, item, fields }));
            }
            Err(reason) => warnings.push(format!("{path} is skipped: {reason}")),
        }
    }
    sources
}

/// What HTTP promises of a method, as MCP's hints. It does not say whether a `POST` or a `PUT` destroys anything.
fn annotations(method: &Method) -> Value {
    let mut hints = json!({"readOnlyHint": method.is_safe(), "idempotentHint": method.is_idempotent()});
    if method == Method::DELETE {
        hints["destructiveHint"] = true.into();
    }
    hints
}

fn methods(item: &Value) -> impl Iterator<Item = (Method, &Value)> {
    let fields = item.as_object().into_iter().flatten();
    fields.filter_map(|(key, fields)| {
        let known = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?;
        Some((known.to_ascii_uppercase().parse().ok()?, fields))
    })
}

struct ServerUrls<'a> {
    options: &'a ServiceOptions,
    /// For operations with no server of their own.
    usual: Result<String, ServerError>,
}

impl ServerUrls<'_> {
    /// The URL that the operation's path is appended to.
    fn of(&self, source: &RawOperation) -> Result<String, ServerError> {
        let ServiceOptions { location, base, headers } = self.options;
        if let Some(base) = base {
            return Ok(urls::root(base));
        }
        let own = [source.fields, source.item].into_iter().find(|holder| holder["servers"].get(0).is_some());
        let root = own.map_or_else(|| self.usual.clone(), |holder| urls::server(holder, location.as_ref()))?;
        // Whoever serves a document must not choose who gets the user's credentials.
        let is_elsewhere = location.as_ref().is_some_and(|it| urls::origin(it.as_str()) != urls::origin(&root));
        if is_elsewhere && !headers.is_empty() { Err(ServerError::Elsewhere(urls::origin(&root))) } else { Ok(root) }
    }
}
