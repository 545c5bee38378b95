use serde_json::json;

use super::{Node, Scene};
use crate::intent::Drift;

#[test]
fn a_valid_value_of_the_users_gives_way_only_in_a_swap() {
    let properties = json!({"rooms": {"maximum": 5}, "nights": {}});
    let scene = Scene::new("Book 2 rooms for 14 nights and 3 people", "book", &properties);
    let draft = json!({"rooms": 14, "nights": 2});
    for (nights, has_drifted) in [(14, false), (3, true)] {
        let (violations, retry) = (scene.schema.check(&draft), Node::from(&json!({"rooms": 2, "nights": nights})));
        let drifts = Drift::find(scene.signature(), &Node::from(&draft), &violations, &retry, &scene.sources());
        assert_eq!(drifts.iter().any(|drift| drift.replaces_users), has_drifted, "{nights}");
    }
}
