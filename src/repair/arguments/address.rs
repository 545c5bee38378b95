//! A URL, a host name or a mail domain with letters beyond ASCII. Its format allows only the standard ASCII form of it.

use url::{Host, Url};

use crate::schema::{Place, Types};

pub(super) fn in_ascii(text: &str, place: &Place) -> Option<String> {
    if text.is_ascii() || text.contains(char::is_whitespace) {
        return None;
    }
    let is = |format: &str| place.branches(Types::STRING).all(|it| it.keyword("format").any(|name| name == format));
    let host = |name: &str| Host::parse(name).ok().map(|host| host.to_string());
    if is("uri") {
        Url::parse(text).ok().map(String::from)
    } else if is("hostname") {
        host(text)
    } else {
        let (user, domain) = text.rsplit_once('@').filter(|(user, _)| user.is_ascii() && is("email"))?;
        Some(format!("{user}@{}", host(domain)?))
    }
}
