use std::fmt::Write;

use serde_json::json;

use super::*;
use crate::compile::to_gbnf;
use crate::schema::{Schema, UnknownKeys};

const PATCH: &str = include_str!("../../tests/samples/grammars/patch.lark");
const GOOD: &str = "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-  x = \"\\n\"\n+  é\n \n*** End Patch\n";
const SUMS: &str = "?start: sum\nsum: sum \"+\" atom | atom\natom: INT | \"(\" sum \")\"\n%import common.INT";

fn spec(syntax: &str, definition: &str) -> GrammarSpec {
    GrammarSpec { syntax: syntax.to_owned(), definition: definition.to_owned() }
}

fn lark(definition: &str) -> CustomToolGrammar {
    CustomToolGrammar::new(&spec("lark", definition)).expect(definition)
}

fn fits(grammar: &CustomToolGrammar, text: &str) -> bool {
    grammar.mismatch(text).unwrap().is_none()
}

#[test]
fn each_part_of_larks_syntax_is_read() {
    let cases: [(&str, &[&str], &[&str]); 16] = [
        (r#"start: "a" ["b"] "c"* ("d" | "e")+"#, &["ad", "abcced"], &["a", "abbd", "ad\n"]),
        (r#"start: "a"~2 "b"~0..1 "c"{1,2} "d"{,1} "e"{1,}"#, &["aace", "aabccdee"], &["ace", "aaccce", "aac"]),
        (r#"start: "select"i ("a".."c")+"#, &["SeLeCtabc"], &["selectd", "selectA"]),
        (r#"start: "\"\\\n\x41\u00e9.\d" "//" "#, &["\"\\\nAé.\\d//"], &["\"\\\nAéx\\d//"]),
        (r"start: /a\/b./is /^c$/", &["A/B\nc"], &["a/bxC"]),
        ("// A note.\r\n?start: a -> first # more\r\n\r\n  | _B\r\n!a.2: \"a\"\r\n_B.-1: \"b\"", &["a", "b"], &["ab"]),
        ("\u{FEFF}%llguidance {}\nstart: (\n\"a\"\n\"b\") \\\n \"c\" |", &["abc", ""], &["ab"]),
        ("start: N W\n%import common.SIGNED_NUMBER -> N\n%import common (WS, WORD -> W)", &["-1.5e3x", "2x"], &["x"]),
        ("start: \"a\" B\nB: \"b\" \"c\"\n%ignore \" \"", &["abc", " a  bc "], &["ab c"]),
        (
            "start: ESCAPED_STRING C_COMMENT\n%import common (ESCAPED_STRING, C_COMMENT)",
            &[r#""\""/***/"#],
            &["\"\"/*/"],
        ),
        ("start: x? \"b\"\nx: \"a\"+", &["b", "aab"], &["a"]),
        ("start: /.+/", &["\u{10FF01}\r"], &["", "a\n"]),
        (SUMS, &["1", "(1+(22))+3"], &["(1", "1)", "1+", "\u{10FF01}"]),
        (r#"start: | "(" start ")" start"#, &["", "(()())()"], &["(()", ")("]),
        ("start: a\na: b b \"x\" | \"[\" a \"]\"\nb: | a", &["x", "xxx", "[x]x"], &["", "[]"]),
        ("start: \"<\" start \">\" | /[^<>]/", &["<<\u{10FF01}>>"], &["<<a>", "<ab>"]),
    ];
    for (definition, fitting, others) in cases {
        let grammar = lark(definition);
        let pattern = grammar.pattern().map(|pattern| regex::Regex::new(pattern).unwrap());
        for (texts, wanted) in [(fitting, true), (others, false)] {
            for text in texts {
                assert_eq!(fits(&grammar, text), wanted, "{definition} on {text:?}");
                assert!(pattern.iter().all(|it| it.is_match(text) == wanted), "{pattern:?} on {text:?}");
            }
        }
    }
}

#[test]
fn a_regular_expression_must_match_the_whole_text() {
    let grammar = CustomToolGrammar::new(&spec("regex", r"^(?P<year>\d{4})-Q[1-4]$|never")).unwrap();
    let texts = ["2026-Q4", "never", "in 2026-Q4", "2026-Q4\n", "never!"];
    assert_eq!(texts.map(|text| fits(&grammar, text)), [true, true, false, false, false]);
}

#[test]
fn recursion_agrees_with_a_count_of_brackets() {
    let grammar = lark("start: list\nlist: list item |\nitem: \"(\" list \")\"");
    assert_eq!(grammar.pattern(), None);
    for bits in 1_u32..1 << 11 {
        let text: String = (0..bits.ilog2()).map(|bit| if bits >> bit & 1 == 0 { '(' } else { ')' }).collect();
        let depth = text.chars().try_fold(0_u32, |depth, c| depth.checked_add_signed(if c == '(' { 1 } else { -1 }));
        assert_eq!(fits(&grammar, &text), depth == Some(0), "{text}");
    }
}

#[test]
fn a_mismatch_gives_the_line_and_what_was_expected() {
    let (patch, sums) = (lark(PATCH), lark(SUMS));
    let sections = r#""*** Add File: " or "*** Delete File: " or "*** End Patch" or "*** Update File: ""#;
    for (grammar, text, message) in [
        (&patch, "--- a.py\n", r#"in line 1, expected "*** Begin Patch", but found "--- a.py""#),
        (
            &patch,
            "*** Begin Patch\n*** Update file: a\n",
            r#"in line 2, after "*** Update ", expected "File: ", but found "file: a""#,
        ),
        (
            &patch,
            "*** Begin Patch\n*** Add File: \n",
            r#"in line 2, after "*** Add File: ", expected more text, but found "\n""#,
        ),
        (
            &patch,
            "*** Begin Patch\n*** Add File: a\n+x\n",
            &format!(r#"in line 4, expected {sections} or "+", but the text ends"#),
        ),
        (&patch, &format!("{GOOD}Done."), r#"in line 8, expected the end of the text, but found "Done.""#),
        (&sums, "(1+x)", r#"in line 1, after "(1+", expected "(" or a character in [0-9], but found "x)""#),
    ] {
        assert_eq!(grammar.mismatch(text).unwrap().unwrap().to_string(), message);
    }
}

#[test]
fn what_wraps_a_text_and_how_its_lines_end_is_repaired() {
    let grammar = lark(PATCH);
    for written in [
        format!("```diff\n{GOOD}```"),
        format!("\n~~~~\n{GOOD}~~~~\n"),
        format!("```sh\napply_patch <<'EOF'\n{GOOD}EOF\n```"),
        format!("\n {GOOD}\n\n"),
        GOOD.replace('\n', "\r\n"),
        GOOD.replace("\n \n", "\n\n"),
        json!(GOOD).to_string().trim_matches('"').to_owned(),
    ] {
        assert!(!fits(&grammar, &written), "{written}");
        assert_eq!(grammar.repair(&written).as_deref(), Some(GOOD), "{written}");
    }
    assert_eq!(lark("start: (/.+/ \"\\n\")+").repair("a \nb ").as_deref(), Some("a \nb \n"));
}

#[test]
fn no_repair_adds_or_drops_a_word() {
    let grammar = lark(PATCH);
    for written in [
        GOOD.replace("*** End Patch\n", ""),
        GOOD.replace("-  x", "x"),
        format!("Here it is:\n```\n{GOOD}```"),
        format!("```\n{GOOD}```\n```\n{GOOD}```"),
        format!("cd src && apply_patch <<EOF\n{GOOD}EOF"),
        "*** Begin Patch\n*** Add File: a\n+x\n\n+y\n*** End Patch".to_owned(),
    ] {
        assert_eq!(grammar.repair(&written), None, "{written}");
    }
    assert_eq!(lark("start: /a*/").repair(" "), None);
}

#[test]
fn a_grammar_that_cannot_be_read_says_why() {
    let mut doubling = "start: r0\nr30: \"a\" | \"bc\"\n".to_owned();
    (0..30).for_each(|rule| writeln!(doubling, "r{rule}: r{next} r{next}", next = rule + 1).unwrap());
    let mut chain = "start: r0\nr2000: \"a\"\n".to_owned();
    (0..2000).for_each(|rule| writeln!(chain, "r{rule}: r{}", rule + 1).unwrap());
    for (syntax, definition, reason) in [
        ("gbnf", "root ::= \"a\"", Unenforced::UnknownSyntax),
        ("lark", "start: a\n\na: %json {}", Unenforced::Syntax { line: 3, expected: "the end of the line" }),
        ("lark", "start: \"a", Unenforced::Syntax { line: 1, expected: "the closing quote" }),
        ("lark", "start: list{a}", Unenforced::Syntax { line: 1, expected: "a count or `}`" }),
        ("lark", "%import python.NAME", Unenforced::Syntax { line: 1, expected: "the module `common`" }),
        (
            "lark",
            &format!("start: {}", "(".repeat(9999)),
            Unenforced::Syntax { line: 1, expected: "fewer levels of brackets" },
        ),
        ("lark", "begin: \"a\"", Unenforced::Undefined("start".into())),
        ("lark", "start: B", Unenforced::Undefined("B".into())),
        ("regex", "a(?=b)", Unenforced::Regex("a(?=b)".into())),
        ("regex", "[a&&b]", Unenforced::Empty),
        ("lark", "start: \"a\"~99999999999", Unenforced::TooLarge),
        ("lark", &doubling, Unenforced::TooLarge),
        ("lark", &chain, Unenforced::TooLarge),
    ] {
        assert_eq!(CustomToolGrammar::new(&spec(syntax, definition)).unwrap_err(), reason);
    }
}

#[test]
fn only_ambiguous_recursion_runs_out_of_steps() {
    assert!(fits(&lark(PATCH), &GOOD.replace("+  é\n", &"+  é\n".repeat(20_000))));
    assert!(fits(&lark(SUMS), &format!("{}1{}", "(1+".repeat(2000), ")".repeat(2000))));
    let ambiguous = lark("start: start start | \"a\"");
    assert!(fits(&ambiguous, "aaaa"));
    assert_eq!(ambiguous.mismatch(&"a".repeat(500)), Err(Unenforced::TooSlow));
}

#[test]
fn the_pattern_compiles_to_an_exact_constraint() {
    let schema = json!({"type": "string", "pattern": lark(PATCH).pattern()});
    let compiled = to_gbnf(&Schema::new(schema, UnknownKeys::Reject).unwrap()).unwrap();
    assert!(compiled.loosenings.is_empty(), "{:?}", compiled.loosenings);
    assert!(compiled.output.accepts(&json!(GOOD).to_string()));
    assert!(!compiled.output.accepts(&json!(GOOD.replace("-  x", "x")).to_string()));
}

#[test]
fn a_grammar_is_compiled_once() {
    let compile = |syntax| CustomToolGrammar::cached(&spec(syntax, "start: \"once\"")).unwrap();
    assert!(Arc::ptr_eq(&compile("lark"), &compile("lark")));
    assert!(!Arc::ptr_eq(&compile("lark"), &compile("regex")));
}
