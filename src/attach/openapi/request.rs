//! The one dispatcher: from a call's arguments to an HTTP request.
//!
//! An argument stays data. The host comes from the route alone, and what a value or a key puts into the URL is encoded.

use std::collections::HashMap;

use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};

use super::body::Body;
use super::path::Template;
use super::secrets::{Configured, decoded};
use super::style::{self, Location, Style};
use crate::json::Node;

/// How to reach one operation.
#[derive(Debug)]
pub(super) struct Route {
    pub(super) method: Method,
    /// The URL up to the operation's path.
    pub(super) root: String,
    pub(super) template: Template,
    /// By the argument's key.
    pub(super) destinations: Vec<(String, Destination)>,
    pub(super) body: Option<Body>,
}

#[derive(Debug)]
pub(super) enum Destination {
    Parameter { name: String, location: Location, style: Style },
    BodyKey(String),
    Body,
}

impl Destination {
    pub(super) fn place(&self) -> &'static str {
        match self {
            Self::Parameter { location, .. } => location.into(),
            Self::BodyKey(_) => "body",
            Self::Body => "request",
        }
    }
}

/// The model reads these. They name an argument, and never quote a value.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub(super) enum RequestError {
    #[error("the arguments are not a JSON object")]
    NotAnObject,
    #[error("`{0}` is a part of the path, so it cannot be empty, `.` or `..`")]
    Segment(String),
    #[error(
        "`{0}` is sent as a header, so it cannot hold a line break or a control character, or start or end with a space"
    )]
    Header(String),
    #[error("`{0}` has a key that is set by the configuration")]
    Configured(String),
    #[error("its URL would be too long")]
    TooLong,
}

#[derive(Default)]
struct Parts<'a> {
    /// The argument's key and its text, by placeholder.
    path: HashMap<&'a str, (&'a str, String)>,
    query: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
    headers: HeaderMap,
    body_keys: Vec<(String, Node)>,
    body: Option<Node>,
}

pub(super) fn build(route: &Route, arguments: &str, configured: &Configured) -> Result<Request<Vec<u8>>, RequestError> {
    let Ok(Node::Object(arguments)) = Node::parse(arguments) else { return Err(RequestError::NotAnObject) };
    // The last of two equal keys wins, as it did in validation.
    let mut arguments: HashMap<_, _> = arguments.into_iter().collect();
    let mut parts = Parts::default();
    for (key, destination) in &route.destinations {
        if let Some(value) = arguments.remove(key) {
            parts.add(key, value, destination, configured)?;
        }
    }

    let mut request = Request::new(Vec::new());
    *request.method_mut() = route.method.clone();
    *request.uri_mut() = parts.url(route, configured)?.parse().map_err(|_| RequestError::TooLong)?;
    let mut headers = parts.headers;
    if let Some(body) = &route.body {
        let has_keys = body.is_required || !parts.body_keys.is_empty();
        if let Some(value) = parts.body.or_else(|| has_keys.then_some(Node::Object(parts.body_keys))) {
            let (content_type, bytes) = body.write(&value);
            headers.insert(CONTENT_TYPE, content_type);
            *request.body_mut() = bytes;
        }
    }
    // The body's own content type wins: the document sets it, and a multipart one carries the boundary.
    let content_type = headers.get(CONTENT_TYPE).cloned();
    headers.extend(configured.headers.clone());
    headers.extend(content_type.map(|value| (CONTENT_TYPE, value)).into_iter().collect::<HeaderMap>());
    if !parts.cookies.is_empty() {
        let own = style::join(&parts.cookies, "; ");
        let all: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).chain([own.as_bytes()]).collect();
        let all = HeaderValue::from_bytes(&all.join(&b"; "[..]));
        headers.insert(COOKIE, all.map_err(|_| RequestError::Header(COOKIE.to_string()))?);
    }
    // Some servers answer 411 to such a request without a length, even if it has no body.
    if !request.body().is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(&route.method) {
        headers.insert(CONTENT_LENGTH, request.body().len().into());
    }
    *request.headers_mut() = with_defaults(headers, "application/json, */*;q=0.8");
    Ok(request)
}

pub(super) fn with_defaults(mut headers: HeaderMap, accept: &'static str) -> HeaderMap {
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static(accept));
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(concat!("tooljig/", env!("CARGO_PKG_VERSION"))));
    headers
}

impl<'a> Parts<'a> {
    fn add(
        &mut self,
        key: &'a str,
        value: Node,
        to: &'a Destination,
        configured: &Configured,
    ) -> Result<(), RequestError> {
        match to {
            Destination::Body => self.body = Some(value),
            Destination::BodyKey(name) => self.body_keys.push((name.clone(), value)),
            Destination::Parameter { name, location: Location::Path, style } => {
                self.path.insert(name, (key, style.text(name, &value)));
            }
            Destination::Parameter { location: Location::Header, .. } if value == Node::Null => {}
            Destination::Parameter { name, location: Location::Header, style } => {
                let text = style.text(name, &value);
                // HTTP strips the spaces at both ends.
                let value = HeaderValue::from_bytes(text.as_bytes()).ok().filter(|_| text.trim_ascii() == text);
                let header = name.parse::<HeaderName>().ok().zip(value);
                let added = header.and_then(|(name, value)| self.headers.try_insert(name, value).ok());
                added.ok_or_else(|| RequestError::Header(key.to_owned()))?;
            }
            Destination::Parameter { name, location, style } => {
                // The keys of an exploded object become names.
                let pairs = style.pairs(name, &value);
                if pairs.iter().any(|(name, _)| configured.supplies(*location, &decoded(name))) {
                    return Err(RequestError::Configured(key.to_owned()));
                }
                if *location == Location::Cookie { &mut self.cookies } else { &mut self.query }.extend(pairs);
            }
        }
        Ok(())
    }

    fn url(&self, route: &Route, configured: &Configured) -> Result<String, RequestError> {
        let path = route.template.fill(|name| self.path.get(name).map_or("", |(_, text)| text));
        let key = |name: &str| self.path.get(name).map_or(name, |(key, _)| key).to_owned();
        let mut url = route.root.clone() + &path.map_err(|name| RequestError::Segment(key(name)))?;
        let own = style::join(&self.query, "&");
        let queries = [&route.template.query, &own, &configured.query];
        for (index, query) in queries.into_iter().filter(|query| !query.is_empty()).enumerate() {
            url.extend([if index == 0 { "?" } else { "&" }, query]);
        }
        Ok(url)
    }
}
