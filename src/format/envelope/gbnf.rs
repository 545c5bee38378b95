//! Envelopes as grammars.

use serde_json::Value;

use super::{Envelope, Form};
use crate::format::{CLOSE_TAG, OPEN_TAG};
use crate::grammar::{Expr, Grammar};

/// A whole reply in the form of `envelope`.
pub(super) fn reply(envelope: Envelope, tools: &[(&str, &Grammar)]) -> Grammar {
    let mut grammar = Grammar::new();
    let mut replies = Vec::new();
    if !tools.is_empty() {
        let call = call(&mut grammar, tools);
        let several = |item: Expr, separator: Expr| {
            Expr::seq([item.clone(), Expr::seq([separator, item]).repeat(0, Some(envelope.max_calls - 1))])
        };
        if envelope.form == Form::Hermes {
            replies.push(several(tagged(call.clone()), Expr::literal("\n")));
        } else {
            let items = several(call.clone(), comma());
            let list = [key("tool_calls"), Expr::literal("["), Expr::space(), items, Expr::space(), Expr::literal("]")];
            replies.push(object(Expr::seq(list)));
        }
        replies.extend((envelope.form == Form::CallOrList).then_some(call));
    }
    replies.extend(envelope.words.then(|| object(Expr::seq([key("answer"), Expr::string()]))));
    grammar.set_root(Expr::seq([envelope.template.empty_thought(), Expr::alt(replies)]));
    grammar
}

/// Any text, in which the opening tag is followed by a valid call wherever it ends a line or meets a brace.
///
/// llama.cpp b9222 has lazy grammars, but its chat route overwrites the fields that make one lazy.
pub(super) fn draft(tools: &[(&str, &Grammar)]) -> Grammar {
    let mut grammar = Grammar::new();
    let call = call(&mut grammar, tools);
    let gap = || Expr::literal("\n").optional();
    let rest_of_call = Expr::seq([gap(), call, gap(), Expr::literal(CLOSE_TAG)]);

    // The tag has `<` only at its start, so a match that fails there begins anew.
    let (mut unfinished, mut finished) = (Expr::empty(), Expr::alt([any_but(['<', '\n', '{']), rest_of_call]));
    for letter in OPEN_TAG.chars().rev().take_while(|letter| *letter != '<') {
        let next = || Expr::class([letter..=letter]);
        unfinished = Expr::seq([next(), unfinished]).optional();
        finished = Expr::alt([any_but(['<', letter]), Expr::seq([next(), finished])]);
    }
    let false_starts = grammar.rule("false-start", Expr::seq([Expr::literal("<"), unfinished])).repeat(0, None);
    let markup = Expr::seq([false_starts.clone(), Expr::literal("<"), finished]);
    grammar.set_root(Expr::seq([Expr::alt([any_but(['<']), markup]).repeat(0, None), false_starts]));
    grammar
}

/// One character that is none of these, which are printable ASCII or a line's end.
fn any_but<const N: usize>(excluded: [char; N]) -> Expr {
    let ascii = ('\u{1}'..'\u{80}').filter(|c| !excluded.contains(c)).map(|c| c..=c);
    Expr::class(ascii.chain(['\u{80}'..=char::MAX]))
}

fn call(grammar: &mut Grammar, tools: &[(&str, &Grammar)]) -> Expr {
    let named = tools.iter().map(|(name, arguments)| {
        (Value::from(*name).to_string(), Expr::seq([comma(), key("arguments"), grammar.import(arguments)]))
    });
    let call = object(Expr::seq([key("name"), Expr::trie(named.collect())]));
    grammar.rule("call", call)
}

fn tagged(call: Expr) -> Expr {
    Expr::seq([Expr::literal(&format!("{OPEN_TAG}\n")), call, Expr::literal(&format!("\n{CLOSE_TAG}"))])
}

fn object(members: Expr) -> Expr {
    Expr::seq([Expr::literal("{"), Expr::space(), members, Expr::space(), Expr::literal("}")])
}

fn key(key: &str) -> Expr {
    Expr::seq([Expr::literal(&format!("\"{key}\":")), Expr::space()])
}

fn comma() -> Expr {
    Expr::seq([Expr::literal(","), Expr::space()])
}
