//! A reference agent and a careless model, on real files. A right call arrives as it was written, and any other gives
//! the intended file or misses. `EDIT_TRIES=20000` makes a long run.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Talk, file_call};

const TRIES: u64 = 200;
const ROUNDS: usize = 3;
const MAX_LINES: usize = 60;
const FILES: [(&str, &str); 12] = [
    ("calculator.py", include_str!("../../../examples/calculator.py")),
    ("scripted.py", include_str!("../../../scripts/lib/scripted.py")),
    ("compose.yaml", include_str!("../../../deploy/compose.yaml")),
    ("release.yml", include_str!("../../../.github/workflows/release.yml")),
    ("README.md", include_str!("../../../fuzz/README.md")),
    ("json.gbnf", include_str!("../../../grammars/json.gbnf")),
    (
        "Makefile",
        "CC = gcc\nSRC = main.c \\\n      util.c\n\nall: app\n\napp: $(SRC)\n\t$(CC) -o app $(SRC)\n\t@printf 'done\\n'\n\n\
         test: app\n\tfor t in tests/*; do \\\n\t\t./app $$t || exit 1; \\\n\tdone\n\nclean:\n\trm -f app\n\trm -f *.o\n",
    ),
    (
        "serve.go",
        "package main\n\nfunc main() {\n\tfor _, a := range args {\n\t\tif a == \"\\t\" {\n\t\t\tfmt.Printf(\"tab\\n\")\n\t\t}\n\
         \t\t\n\t\tif a < b && ok {\n\t\t\treturn\n\t\t}\n\t}\n\tpath := `C:\\new\\table`\n\treturn\n}\n",
    ),
    (
        "verse.md",
        "# Vers\n\nRoses are “red”  \nViolets aren’t – blue  \nSugar costs 3\u{a0}€\n\n1. Boil it  \n   twice…\n2. Stir\n\n\
         - 失败后重试3次，间隔10秒。\n  - Fish &amp; chips  \n",
    ),
    ("labels.yaml", "1: cat\n2: dog\n3:\n4: fox\n5: owl\n6: red fox\n"),
    ("stock.tsv", "1\tapple\t30\n2\tpear\t12\n3\t\t7\n4\tfig\t2\n5\tplum\t9\n"),
    ("dump.sql", "-- Rows\n\nCOPY t FROM stdin;\n1\tAna\n2\tBo\n3\tCy\n4: x\n\\.\n\nSELECT 1,\n    2;\n"),
];

/// How an agent shows a line, and what it puts before and after the lines.
type Format = (fn(usize, &str) -> String, &'static str, &'static str);
const PLAIN: Format = (|_, line| line.to_owned(), "", "");
const FORMATS: [Format; 6] = [
    PLAIN,
    (|number, line| format!("{number}\t{line}"), "", ""),
    (|number, line| format!("{number:6}→{line}"), "", "\n<system-reminder>\nTake care.\n</system-reminder>"),
    (|number, line| format!("{number}: {line}"), "<type>file</type>\n<content>\n", "\n(End of file)\n</content>"),
    (|number, line| format!("{number:6}|{line}"), "<file>\n", "</file>"),
    (|number, line| format!("{number:2} | {line}"), "", ""),
];

#[derive(Clone, Debug, PartialEq)]
struct Edit {
    old: String,
    new: String,
}

struct Run {
    rng: Rng,
    path: &'static str,
    file: String,
    format: Format,
    /// Whether the agent is Codex, which reads with `cat` and takes patches.
    patches: bool,
    talk: Talk,
    /// Each edit that gave a third file.
    damage: Vec<String>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ((path, text), format) = (rng.choice(FILES).unwrap(), rng.choice(FORMATS).unwrap());
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let file: String =
            lines.iter().skip(rng.usize(..=lines.len().saturating_sub(MAX_LINES))).take(MAX_LINES).copied().collect();
        let patches = rng.u8(..7) == 0;
        let file = if !patches && rng.u8(..5) == 0 { file.replace('\n', "\r\n") } else { file };
        Self {
            rng,
            path,
            file,
            format: if patches { PLAIN } else { format },
            patches,
            talk: Talk::new(),
            damage: Vec::new(),
        }
    }

    fn step(&mut self, name: &str, arguments: &Value, result: &str) {
        self.talk = self.talk.clone().step(name, arguments, result);
    }

    fn read(&mut self) {
        let (count, (show, opening, closing)) = (self.file.lines().count(), self.format);
        let skipped = if self.rng.u8(..4) == 0 { self.rng.usize(..count.max(1)) } else { 0 };
        let lines = (1..).zip(self.file.split_inclusive('\n')).skip(skipped).map(|(number, line)| show(number, line));
        let result = format!("{opening}{}{closing}", lines.collect::<String>());
        if self.patches {
            let command = format!("sed -n '{},999p' {}", skipped + 1, self.path);
            self.step("exec_command", &json!({"cmd": command}), &format!("Exit code: 0\nOutput:\n{result}"));
        } else {
            self.step("read", &json!({"path": self.path, "offset": skipped + 1}), &result);
        }
    }

    /// Something that the user or a command does between two calls. The command changes the file unseen.
    fn interlude(&mut self) {
        match self.rng.u8(..8) {
            0 | 1 => self.talk = self.talk.clone().user("Go on."),
            2 => {
                self.file = self.file.replace("    ", "  ");
                self.step("bash", &json!({"command": "./tidy"}), "");
            }
            3 => self.read(),
            _ => {}
        }
    }

    fn some_lines(&mut self) -> Range<usize> {
        let count = self.file.lines().count();
        let start = self.rng.usize(..count);
        start..count.min(start + self.rng.usize(1..6))
    }

    /// A right edit of these lines.
    fn intend(&mut self, range: &Range<usize>) -> Edit {
        let ending = if self.file.contains('\r') { "\r\n" } else { "\n" };
        let old: Vec<&str> = self.file.lines().take(range.end).skip(range.start).collect();
        let mut new: Vec<String> = old.iter().map(|line| (*line).to_owned()).collect();
        let at = self.rng.usize(..new.len());
        let (body, step) = (old[at].trim(), if self.file.contains("\n\t") { "\t" } else { "    " });
        let indent = &old[at][..old[at].len() - old[at].trim_start().len()];
        let added = self.rng.choice(["fresh(1)", r#"say("a\n")"#, "7: elk", "x < y && z", r"C:\new"]).unwrap();
        match self.rng.u8(..6) {
            _ if body.is_empty() => new.insert(at, added.to_owned()),
            0 if new.len() > 1 => drop(new.remove(at)),
            1 => new.insert(at + usize::from(self.rng.bool()), format!("{indent}{added}")),
            2 => new.insert(at + 1, format!("{indent}{step}{added}")),
            3 => drop(new.splice(at..=at, [format!("{indent}if on:"), format!("{step}{}", old[at])])),
            _ => {
                let words: Vec<&str> =
                    body.split(|it: char| !it.is_ascii_alphabetic()).filter(|it| it.len() > 2).collect();
                let word = self.rng.choice(words).unwrap_or(body);
                new[at] = old[at].replacen(word, "fresh", 1);
            }
        }
        let mut texts = [old.join(ending), new.join(ending)];
        match self.rng.u8(..4) {
            _ if self.patches => {}
            0 => texts = texts.map(|text| text + ending),
            1 if texts.iter().all(|text| depth(text) == depth(&texts[0])) => {
                texts = texts.map(|it| it[depth(&it)..].to_owned());
            }
            _ => {}
        }
        let [old, new] = texts;
        Edit { old, new }
    }

    /// The edit with one error of form, in both texts or only in the old one.
    fn garble(&mut self, Edit { old, new }: &Edit, first_line: usize) -> Edit {
        let by_line = |text: &str, change: &dyn Fn(usize, &str) -> String| {
            text.split_inclusive('\n').enumerate().map(|(at, line)| change(at, line)).collect::<String>()
        };
        let reindent = |text: &str, change: &dyn Fn(&str) -> String| {
            by_line(text, &|_, line| {
                if line.trim().is_empty() {
                    line.to_owned()
                } else {
                    change(&line[..depth(line)]) + &line[depth(line)..]
                }
            })
        };
        let least = old.lines().chain(new.lines()).filter(|it| !it.trim().is_empty()).map(depth).min().unwrap_or(0);
        let starts_line = self.file.starts_with(old.as_str()) || self.file.contains(&format!("\n{old}"));
        let has_tabs = self.file.contains("\n\t");
        let (kind, show) = (self.rng.u8(..10), self.format.0);
        let garble = |text: &str| match kind {
            0 if starts_line => reindent(text, &|indent| format!("    {indent}")),
            1 => reindent(text, &|indent| indent[least..].to_owned()),
            2 => reindent(text, &|indent| {
                if has_tabs { indent.replace('\t', "    ") } else { indent.repeat(2) }
            }),
            3 => text.split('\n').map(str::trim_end).collect::<Vec<_>>().join("\n"),
            4 => text.replace('\r', ""),
            5 if starts_line => by_line(text, &|at, line| show(first_line + at + 1, line)),
            6 => json!(text).to_string()[1..].strip_suffix('"').unwrap().to_owned(),
            7 => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            8 => text
                .replace(['“', '”'], "\"")
                .replace('’', "'")
                .replace('–', "-")
                .replace('\u{a0}', " ")
                .replace("试3次", "试 3 次"),
            _ => text.replace('=', "==").replace('-', "+"),
        };
        // An error that the old text does not show is beyond any repair.
        let has_both = self.rng.u8(..3) > 0 && garble(old) != *old;
        Edit { old: garble(old), new: if has_both { garble(new) } else { new.clone() } }
    }

    fn call(&self, Edit { old, new }: &Edit) -> (&'static str, Value) {
        if !self.patches {
            return ("edit", json!({"path": self.path, "old_string": old, "new_string": new}));
        }
        let lines =
            old.split('\n').map(|line| format!("-{line}\n")).chain(new.split('\n').map(|line| format!("+{line}\n")));
        let patch = format!(
            "*** Begin Patch\n*** Update File: {}\n@@\n{}*** End Patch\n",
            self.path,
            lines.collect::<String>()
        );
        ("apply_patch", json!({"input": patch}))
    }

    /// The edit as it reaches the agent, and whether the model is asked again.
    fn review(&self, edit: &Edit) -> (Edit, bool) {
        let (name, arguments) = self.call(edit);
        let findings = self.talk.with(|workspace| workspace.examine(&file_call(name, &arguments), true));
        let side =
            |patch: &str, sign| patch.split('\n').filter_map(|it| it.strip_prefix(sign)).collect::<Vec<_>>().join("\n");
        let delivered = match &findings.repaired[..] {
            [old, new] => Edit { old: old.text.clone(), new: new.text.clone() },
            [patch] => Edit { old: side(&patch.text, '-'), new: side(&patch.text, '+') },
            _ => edit.clone(),
        };
        (delivered, !findings.objections.is_empty())
    }

    /// What a strict agent makes of the file. `None` if it refuses the edit.
    fn applied(&self, Edit { old, new }: &Edit) -> Option<String> {
        let edge = if self.patches { "\n" } else { "" };
        let (file, old) = (format!("{edge}{}", self.file), format!("{edge}{old}{edge}"));
        let is_unique = !old.trim().is_empty() && file.find(&old).is_some_and(|first| Some(first) == file.rfind(&old));
        is_unique.then(|| file.replace(&old, &format!("{edge}{new}{edge}"))[edge.len()..].to_owned())
    }

    /// What a model may write when it is asked again: the right edit, or its draft's new text for some real lines.
    fn answers(&mut self, right: &Edit, draft: &Edit, range: &Range<usize>) -> Vec<Edit> {
        let others = [range.start.saturating_sub(1)..range.end + 1, self.some_lines()];
        let lines = |range: Range<usize>| {
            self.file.split('\n').take(range.end).skip(range.start).collect::<Vec<_>>().join("\n")
        };
        let olds = others.map(lines).into_iter().chain([right.old.clone()]);
        olds.map(|old| Edit { old, new: draft.new.clone() }).chain([right.clone()]).collect()
    }

    /// One edit and, if it is doubted, each answer to it. Returns what became of it.
    fn round(&mut self, seed: u64) -> &'static str {
        let range = self.some_lines();
        let right = self.intend(&range);
        let Some(intended) = self.applied(&right).filter(|it| *it != self.file) else { return "ambiguous" };
        assert_eq!(self.review(&right).0, right, "seed {seed}: a right edit was changed");
        let write = file_call("write", &json!({"path": self.path, "content": intended}));
        assert!(self.talk.with(|workspace| workspace.examine(&write, true).repaired.is_empty()), "seed {seed}");

        let drafts = (0..4).map(|_| self.garble(&right, range.start));
        let draft = drafts.reduce(|draft, next| if draft == right { next } else { draft }).unwrap();
        let (delivered, is_doubted) = self.review(&draft);
        if self.applied(&draft).is_some() {
            // It matches by chance, so the agent would do the same without us.
            return "matches";
        }
        let result = self.applied(&delivered);
        if result.as_ref().is_some_and(|it| *it != intended) {
            self.damage.push(format!("seed {seed}: {right:?} as {draft:?} became {delivered:?}"));
        }
        for answer in self.answers(&right, &draft, &range).into_iter().filter(|_| is_doubted) {
            let (answer, is_doubted) = self.review(&answer);
            let [drafts, answers] =
                [&draft, &answer].map(|edit| [self.call(edit)].map(|(name, it)| file_call(name, &it)));
            let is_accepted = !is_doubted && self.talk.with(|workspace| workspace.accepts(&drafts, &answers));
            if is_accepted && self.applied(&answer).is_some_and(|it| it != intended) {
                self.damage.push(format!("seed {seed}: {right:?} as {draft:?} was answered by {answer:?}"));
            }
        }
        let (name, arguments) = self.call(&delivered);
        self.step(
            name,
            &arguments,
            if result.is_some() { "The file was edited." } else { "Error: could not find the text" },
        );
        let outcome = if result.is_some() {
            "repaired"
        } else if is_doubted {
            "doubted"
        } else {
            "missed"
        };
        self.file = result.unwrap_or_else(|| self.file.clone());
        outcome
    }
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

#[test]
fn no_edit_gives_a_third_file() {
    let tries = std::env::var("EDIT_TRIES").map_or(TRIES, |tries| tries.parse().unwrap());
    let mut outcomes: BTreeMap<&str, u64> = BTreeMap::new();
    let mut damage = Vec::new();
    for seed in 0..tries {
        let mut run = Run::new(seed);
        run.read();
        for _ in 0..ROUNDS {
            *outcomes.entry(run.round(seed)).or_default() += 1;
            run.interlude();
        }
        damage.append(&mut run.damage);
    }
    println!("{outcomes:?}");
    assert!(damage.is_empty(), "\n{}", damage.join("\n"));
    assert!(outcomes["repaired"] > tries / 10 && outcomes["doubted"] > outcomes["missed"], "{outcomes:?}");
}
