//! A real model with the calculator.

use serde_json::json;

use super::Calculator;
use crate::live::{granite, greedy};
use crate::rig::{Ask, Proxy};

#[test]
#[ignore = "needs real servers"]
fn a_client_with_no_tools_gets_the_calculators_sum() {
    for url in granite() {
        let calculator = Calculator::new();
        let proxy = Proxy::start(&url, &calculator.flags(&[]));
        let answer = greedy(Ask::new("add 73519 and 28846"), "granite").streamed(true).send(&proxy);
        assert!(answer.text.replace(',', "").contains("102365") && answer.calls.is_empty(), "{url}: {answer:?}");
        assert_eq!(calculator.saw(), json!([["add", {"a": 73519, "b": 28846}]]), "{url}");
    }
}
