//! The benchmark of argument accuracy: the same cases by several routes to one model, scored from outside.
//!
//! It is a client like any other. It reaches the proxy over HTTP, and its scorer shares no code with repair.

mod arm;
mod case;
pub(crate) mod chart;
mod reply;
mod results;
mod score;
mod summary;
pub(crate) mod table;

pub(crate) use arm::{Arm, Asker, Route};
pub(crate) use case::Case;
pub(crate) use results::{Results, Setup};
pub(crate) use summary::Summary;

use crate::chat::ApiError;

/// The arm that every other is compared with.
pub(crate) const DIRECT: &str = "direct";

/// Runs what `results` lacks of the case at `position` in its category, and returns whether there was anything.
pub(crate) async fn run_case(
    asker: &Asker,
    arms: &[Arm],
    position: usize,
    case: &Case,
    results: &mut Results,
) -> Result<bool, ApiError> {
    // The arms take turns to go first, since the first pays for the prompt and the others find it in the server's
    // cache.
    let (follow_ups, mut order): (Vec<&Arm>, Vec<&Arm>) =
        arms.iter().partition(|arm| matches!(arm.route, Route::Feedback));
    let shift = position.checked_rem(order.len()).unwrap_or(0);
    order.rotate_left(shift);
    order.extend(follow_ups);
    order.retain(|arm| results.reply(case, &arm.name).is_none());
    for arm in &order {
        let reply = asker.ask(&arm.route, case, results.reply(case, DIRECT)).await?;
        results.add(case, &arm.name, reply);
    }
    Ok(!order.is_empty())
}
