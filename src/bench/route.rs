//! The routes by which a case reaches the model, the client that sends it, and the order of the routes.

use std::time::Instant;

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::case::Case;
use super::reply::BenchReply;
use super::score::schema_errors;
use crate::chat::{ApiError, History};
use crate::upstream::{self, Address, HttpClient};

const CHAT: &str = "/v1/chat/completions";

pub(crate) struct BenchRoute {
    pub(crate) name: String,
    pub(crate) kind: RouteKind,
}

impl BenchRoute {
    pub(crate) fn is_proxy(&self) -> bool {
        matches!(self.kind, RouteKind::Proxy(_))
    }
}

pub(crate) enum RouteKind {
    Direct,
    /// Direct, and then once more with the validator's errors as the tools' results, as an agent would do.
    Feedback,
    /// Direct to Ollama's own API, with its repetition penalty off.
    NoPenalty,
    Proxy(Address),
}

pub(crate) struct ModelClient {
    pub(crate) http: HttpClient,
    pub(crate) server: Address,
    pub(crate) model: String,
    pub(crate) max_tokens: u32,
}

impl ModelClient {
    /// Loads the model, so that no case pays for that, and fails if `address` cannot answer with it at all.
    pub(crate) async fn warm_up(&self, address: &Address) -> Result<(), ApiError> {
        let body = json!({"model": self.model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1});
        let refusal = self.post(address, CHAT, &body).await?.error;
        let explain = |error| format!("{address} does not answer with the model `{}`: {error}", self.model);
        refusal.map_or(Ok(()), |error| Err(ApiError::bad_gateway(explain(error))))
    }

    /// Asks the model by `route`. An error means that nothing was measured. A server's refusal is a reply.
    pub(super) async fn reply(
        &self,
        route: &RouteKind,
        messages: &[Value],
        tools: &[Value],
    ) -> Result<BenchReply, ApiError> {
        let address = if let RouteKind::Proxy(proxy) = route { proxy } else { &self.server };
        let reply = match route {
            RouteKind::NoPenalty => self.without_penalty(messages, tools).await?,
            _ => self.chat(address, messages, tools).await?,
        };
        if reply.error.is_some() {
            // A server that has gone would otherwise count as a model that is wrong, and resuming would keep that.
            self.warm_up(address).await?;
        }
        Ok(reply)
    }

    async fn chat(&self, address: &Address, messages: &[Value], tools: &[Value]) -> Result<BenchReply, ApiError> {
        let body = json!({
            "model": self.model, "messages": messages, "tools": tools,
            "temperature": 0, "max_tokens": self.max_tokens, "parallel_tool_calls": true,
        });
        self.post(address, CHAT, &body).await
    }

    async fn without_penalty(&self, messages: &[Value], tools: &[Value]) -> Result<BenchReply, ApiError> {
        let history = History::of_json(messages);
        let messages = history.in_wire(crate::backend::ollama::WIRE)?;
        let options = json!({"temperature": 0, "num_predict": self.max_tokens, "repeat_penalty": 1.0});
        let body =
            json!({"model": self.model, "messages": *messages, "tools": tools, "options": options, "stream": false});
        self.post(&self.server, "/api/chat", &body).await
    }

    /// Sends the validator's errors for `direct` back, once. Its valid calls count as run, and the new ones follow them.
    pub(super) async fn feed_back(&self, case: &Case, direct: &BenchReply) -> Result<BenchReply, ApiError> {
        let (mut kept, mut results) = (Vec::new(), Vec::new());
        for call in &direct.calls {
            results.push(if let Some(errors) = schema_errors(&case.validators, call) {
                format!("Error: {errors}. Correct the call and try again.")
            } else {
                kept.push(call.clone());
                "Done.".to_owned()
            });
        }
        if kept.len() == direct.calls.len() {
            return Ok(direct.clone());
        }
        let messages =
            [case.messages.clone(), direct.with_results(results, |index| format!("retry{index:04}"))].concat();
        let mut second = self.reply(&RouteKind::Direct, &messages, &case.tools).await?;
        second.calls.splice(..0, kept);
        Ok(second.after(direct))
    }

    async fn post(&self, address: &Address, path: &str, body: &Value) -> Result<BenchReply, ApiError> {
        let started = Instant::now();
        let response = self.http.ask(address, path, &HeaderMap::new(), Some(body.to_string().into_bytes())).await?;
        let (head, body) = response.into_parts();
        let body = upstream::read_document(address, body).await?;
        Ok(BenchReply { seconds: started.elapsed().as_secs_f64(), ..BenchReply::read(head.status, &body) })
    }
}

/// For each case, given by its category, the routes in the order in which they run it.
///
/// The first route pays for a prompt that the others find in the server's cache, so the routes take turns.
/// The counts of how often each route goes first differ by one at most: in the whole run, and within each category, whose
/// prompts are alike in length.
pub(crate) fn orders<'a, 'c>(
    routes: &'a [BenchRoute],
    categories: impl Iterator<Item = &'c str>,
) -> Vec<Vec<&'a BenchRoute>> {
    let mut by_category: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (index, category) in categories.enumerate() {
        by_category.entry(category).or_default().push(index);
    }
    let mut turns: Vec<(usize, usize)> = by_category.into_values().flatten().zip(0..).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, turn)| order_at(routes, turn)).collect()
}

fn order_at(routes: &[BenchRoute], turn: usize) -> Vec<&BenchRoute> {
    // Feedback builds on the direct reply, so it comes last.
    let (follow_ups, mut order): (Vec<&BenchRoute>, Vec<&BenchRoute>) =
        routes.iter().partition(|route| matches!(route.kind, RouteKind::Feedback));
    let count = order.len();
    if count > 0 {
        order.rotate_left(turn % count);
        // Two proxies may share a prompt that direct does not, so it also matters which of them is the earlier.
        if turn / count % 2 == 1 {
            order[1..].reverse();
        }
    }
    order.extend(follow_ups);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_route_goes_first_equally_often_at_any_limit_and_in_each_category() {
        let cases = Case::built_in().unwrap();
        let all = ["a", "b", "c"].map(|name| BenchRoute { name: name.to_owned(), kind: RouteKind::Direct });
        for (routes, limit) in
            [&all[..2], &all[..]].into_iter().flat_map(|routes| (1..=cases.len()).map(move |it| (routes, it)))
        {
            let cases = &cases[..limit];
            let orders = super::orders(routes, cases.iter().map(|case| case.name.category.as_str()));
            for category in cases.iter().take(17).map(|case| Some(&case.name.category)).chain([None]) {
                let among =
                    cases.iter().zip(&orders).filter(|(case, _)| category.is_none_or(|it| *it == case.name.category));
                let firsts =
                    routes.iter().map(|route| among.clone().filter(|(_, order)| order[0].name == route.name).count());
                let firsts: Vec<usize> = firsts.collect();
                let spread = firsts.iter().max().unwrap() - firsts.iter().min().unwrap();
                assert!(spread <= 1, "{firsts:?} in {category:?} of {limit}");
            }
        }
    }

    #[test]
    fn three_routes_run_in_every_order_with_feedback_last() {
        let route = |name: &str, kind| BenchRoute { name: name.to_owned(), kind };
        let routes = [
            route("a", RouteKind::Direct),
            route("f", RouteKind::Feedback),
            route("b", RouteKind::Direct),
            route("c", RouteKind::Direct),
        ];
        let spelt = |order: Vec<&BenchRoute>| order.iter().map(|route| route.name.as_str()).collect::<String>();
        let orders: Vec<String> = orders(&routes, [""; 6].into_iter()).into_iter().map(spelt).collect();
        assert_eq!(orders, ["abcf", "bcaf", "cabf", "acbf", "bacf", "cbaf"]);
    }
}
