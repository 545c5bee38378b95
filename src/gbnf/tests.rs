use super::testing::Engine;
use super::*;

fn with_root(root: Expr) -> Grammar {
    let mut grammar = Grammar::new();
    grammar.set_root(root);
    grammar
}

#[test]
fn base_rules_read_json() {
    let grammar = with_root(Base::Value.into());
    for text in [r#"{"a": [1, -2.5e+3, null], "é\ud83d\ude42\/": {}}"#, "[\r\n\t1,\n  true\n]", "\"\u{7f}\""] {
        assert!(grammar.accepts(text), "{text}");
    }
    let (long_number, long_gap) = ("1".repeat(33), format!("[\n{}]", " ".repeat(65)));
    for text in ["01", "[1,]", r#""\ud83d""#, "\"\n\"", " 1", &long_number, &long_gap] {
        assert!(!grammar.accepts(text), "{text}");
    }
}

#[test]
fn prints_only_the_rules_in_use() {
    let mut grammar = Grammar::new();
    grammar.rule("unused", Expr::literal("x"));
    let flag = grammar.rule("dry_run", Expr::seq([Expr::literal("\""), Base::Boolean.into()]));
    grammar.set_root(flag.optional());
    let expected = "root ::= dry-run-1?\ndry-run-1 ::= \"\\\"\" boolean\nboolean ::= \"true\" | \"false\"\n";
    assert_eq!(grammar.to_string(), expected);
}

#[test]
fn escapes_every_awkward_character() {
    for c in "\0\n\r\t\"\\[]^-#|é日🙂".chars() {
        let text = c.to_string();
        assert!(with_root(Expr::literal(&text)).accepts(&text));
        assert!(with_root(Expr::class([c..=c, 'a'..='c'])).accepts(&text));
        assert!(!with_root(Expr::class([c..=c, 'a'..='c'])).accepts("Z"));
    }
}

#[test]
fn counts_past_the_engines_limit() {
    for (min, max) in [(0, Some(2000)), (2500, Some(5001)), (3000, None), (7, Some(u64::MAX))] {
        let engine = Engine::load(&with_root(Expr::literal("a").repeat(min, max)).to_string());
        for count in [0, 6, 7, 999, 1000, 1999, 2000, 2001, 2499, 2500, 2999, 3000, 5001, 5002] {
            let fits = (min..=max.unwrap_or(u64::MAX)).contains(&count);
            assert_eq!(engine.accepts(&"a".repeat(count.try_into().unwrap())), fits, "{count} in {min}..{max:?}");
        }
    }
}

#[test]
fn nested_counts_do_not_multiply() {
    let line = Expr::seq([Expr::literal("a").repeat(0, Some(50)), Expr::literal(";")]);
    assert!(with_root(line.repeat(0, Some(50))).accepts("aa;;a;"));
}

#[test]
fn import_shares_equal_rules_and_keeps_recursion() {
    let mut nested = Grammar::new();
    let leaf = nested.rule("leaf", Expr::literal("xyz"));
    let rule = nested.declare("nest");
    nested.define(rule, Expr::alt([leaf, Expr::seq([Expr::literal("("), Expr::Rule(rule), Expr::literal(")")])]));
    nested.set_root(Expr::Rule(rule));

    let mut grammar = Grammar::new();
    let twice = Expr::seq([grammar.import(&nested), grammar.import(&nested)]);
    grammar.set_root(twice);
    assert!(grammar.accepts("((xyz))xyz"));
    assert!(!grammar.accepts("((xyz)xyz"));
    assert_eq!(grammar.to_string().matches("xyz").count(), 1);
}

#[test]
fn a_trie_keeps_one_stack_on_a_shared_prefix() {
    let words = ["get", "get_issue", "get_item", "gét", "géz"];
    let trie = Expr::trie(words.iter().map(|word| ((*word).to_owned(), Expr::literal("!"))).collect());
    let engine = Engine::load(&with_root(trie).to_string());
    assert!(words.iter().all(|word| engine.accepts(&format!("{word}!"))));
    assert!(!engine.accepts("get_i!"));
    assert_eq!(engine.peak_stacks("get_item!"), 2);
}
