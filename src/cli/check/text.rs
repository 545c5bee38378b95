//! The report of `check`, for a person.

use std::fmt::Display;

use super::cost::Tokens;
use super::{Enforcement, Report, ServerTotal, ToolReport};
use crate::cli::terminal;
use crate::compile::Loosening;
use crate::compile::lint::{Effect, LintFinding};

/// The answer comes first, and then each tool.
pub(super) fn render(report: &Report) -> String {
    let mut page = Page::default();
    let harmed = |findings: fn(&ToolReport) -> Option<Effect>| {
        report.tools.iter().filter_map(findings).filter(|worst| *worst < Effect::NotEnforced).count()
    };
    let about = if report.counted_by == "estimate" { "about " } else { "" };
    page.line(format_args!(
        "{}, {about}{}{}. Alone, llama.cpp mishandles {} and Ollama {}. Behind tooljig, {} cannot be used.",
        count_tools(report.tools.len()),
        cost(report.tokens),
        report.context.map(|context| format!(" of a context of {context}")).unwrap_or_default(),
        harmed(|tool| Some(tool.alone.llama_cpp.first()?.effect)),
        harmed(|tool| Some(tool.alone.ollama.first()?.effect)),
        report.tools.iter().filter(|tool| tool.error.is_some()).count(),
    ));
    for warning in &report.warnings {
        page.line(format_args!("warning: {warning}"));
    }
    for ServerTotal { name, tools, tokens } in &report.servers {
        page.line(format_args!("  {name}: {}, {about}{}", count_tools(*tools), cost(*tokens)));
    }
    for tool in report.skipped {
        page.line(format_args!("{}: skipped, since it {}", tool.name, tool.reason));
    }
    for tool in &report.tools {
        page.line("");
        page.line(format_args!("{}, {about}{}", tool.name, cost(tool.tokens)));
        page.tool(tool);
    }
    page.0
}

fn count_tools(count: usize) -> String {
    format!("{count} {}", if count == 1 { "tool" } else { "tools" })
}

fn cost(Tokens { as_written, proxied }: Tokens) -> String {
    if as_written == proxied {
        format!("{as_written} tokens")
    } else {
        format!("{as_written} tokens ({proxied} through tooljig)")
    }
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, text: impl Display) {
        self.0 += &terminal::line(text);
        self.0.push('\n');
    }

    fn row(&mut self, label: &str, text: impl Display) {
        self.line(format_args!("    {label:<22} {text}"));
    }

    fn tool(&mut self, tool: &ToolReport) {
        // Finding nothing in a schema that could not be read proves nothing.
        let if_none = |verdict| if tool.error.is_none() { verdict } else { "unknown" };
        self.alone("llama.cpp alone", &tool.alone.llama_cpp, if_none("nothing is lost"));
        self.alone("Ollama alone, which never constrains a call", &tool.alone.ollama, if_none("the model sees it all"));
        if let Some(error) = &tool.error {
            self.line("  tooljig");
            self.row("cannot be used", format_args!("#{}: {}", error.pointer, error.reason));
        }
        let Some(proxied) = &tool.proxied else { return };
        if proxied.servers.llama_cpp == proxied.servers.ollama {
            self.enforcement("either server", &proxied.servers.ollama, &proxied.unchecked);
        } else {
            self.enforcement("llama.cpp", &proxied.servers.llama_cpp, &proxied.unchecked);
            self.enforcement("Ollama", &proxied.servers.ollama, &proxied.unchecked);
        }
    }

    fn alone(&mut self, heading: &str, findings: &[LintFinding], if_none: &str) {
        if findings.is_empty() {
            return self.line(format_args!("  {heading}: {if_none}"));
        }
        self.line(format_args!("  {heading}"));
        for LintFinding { effect, pointer, reason } in findings {
            let label = match effect {
                Effect::FailsRequest => "fails the request",
                Effect::Misread => "misread",
                Effect::Hidden => "hidden from the model",
                Effect::NotEnforced => "not enforced",
            };
            self.row(label, format_args!("#{pointer}: {reason}"));
        }
    }

    fn enforcement(&mut self, server: &str, enforcement: &Enforcement, unchecked: &[Loosening]) {
        self.line(format_args!("  tooljig on {server}"));
        let enforced = enforcement.enforced.join(", ");
        self.row("enforced in decoding", if enforced.is_empty() { "JSON syntax" } else { &enforced });
        for (label, loosenings) in
            [("validated only", enforcement.validated_only.as_slice()), ("not checked", unchecked)]
        {
            for loosening in loosenings {
                self.row(label, format_args!("#{}: {}", loosening.pointer, loosening.reason));
            }
        }
    }
}
