//! The order of the routes. The first pays for a prompt and the others find it in the server's cache, so they take turns.

use indexmap::IndexMap;

use super::route::{BenchRoute, RouteKind};

/// For each case, given by its category, the routes in the order in which they run it.
///
/// The counts of how often each route goes first differ by one at most: in the whole run, and within each category, whose
/// prompts are alike in length.
pub(crate) fn of_routes<'a, 'c>(
    routes: &'a [BenchRoute],
    categories: impl Iterator<Item = &'c str>,
) -> Vec<Vec<&'a BenchRoute>> {
    let mut by_category: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (index, category) in categories.enumerate() {
        by_category.entry(category).or_default().push(index);
    }
    let mut turns: Vec<(usize, usize)> = by_category.into_values().flatten().zip(0..).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, turn)| at_turn(routes, turn)).collect()
}

fn at_turn(routes: &[BenchRoute], turn: usize) -> Vec<&BenchRoute> {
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
    use crate::bench::Case;

    #[test]
    fn each_route_goes_first_equally_often_at_any_limit_and_in_each_category() {
        let cases = Case::built_in().unwrap();
        let all = ["a", "b", "c"].map(|name| BenchRoute { name: name.to_owned(), kind: RouteKind::Direct });
        for (routes, limit) in
            [&all[..2], &all[..]].into_iter().flat_map(|routes| (1..=124).map(move |it| (routes, it)))
        {
            let cases = &cases[..limit];
            let orders = of_routes(routes, cases.iter().map(|case| case.category.as_str()));
            for category in cases.iter().take(12).map(|case| Some(&case.category)).chain([None]) {
                let among =
                    cases.iter().zip(&orders).filter(|(case, _)| category.is_none_or(|it| *it == case.category));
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
        let orders: Vec<String> = of_routes(&routes, [""; 6].into_iter()).into_iter().map(spelt).collect();
        assert_eq!(orders, ["abcf", "bcaf", "cabf", "acbf", "bacf", "cbaf"]);
    }
}
