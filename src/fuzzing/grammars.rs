use crate::chat::GrammarSpec;
use crate::custom_tool_grammar::CustomToolGrammar;
use crate::schema::normal::automaton_of;

/// The Lark reader, the matcher and its repairs. The input is a grammar, a line `----`, and a text.
pub fn grammars(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (definition, text) = input.split_once("\n----\n").unwrap_or((&input, ""));
    for syntax in ["lark", "regex"] {
        let spec = GrammarSpec { syntax: syntax.to_owned(), definition: definition.to_owned() };
        let Ok(grammar) = CustomToolGrammar::new(&spec) else { continue };
        let Ok(mismatch) = grammar.mismatch(text) else { continue };
        if let Some(repaired) = mismatch.as_ref().and_then(|_| grammar.repair(text)) {
            assert!(!matches!(grammar.mismatch(&repaired), Ok(Some(_))), "the repair does not fit: {repaired:?}");
        }
        let strings = grammar.pattern().and_then(|pattern| automaton_of(&regex_syntax::parse(pattern).ok()?).ok());
        // The matcher takes the last 256 code points, which are for private use, for one character.
        if let Some(strings) = strings.filter(|_| !input.contains(|c| c >= '\u{10FEFF}')) {
            assert_eq!(strings.accepts(text), mismatch.is_none(), "the pattern differs: {:?}", grammar.pattern());
        }
    }
}
