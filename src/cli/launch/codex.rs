//! Codex offers `apply_patch` only to the models of its catalogue, so ours get entries of their own.

use serde_json::{Value, json};

use super::target::{LaunchTarget, Model};

/// An entry must bring its own prompt. Codex adds its notes on permissions, `AGENTS.md` and the environment.
const INSTRUCTIONS: &str = "\
You are Codex, a coding agent that works in the user's terminal. Go on until the request is fully done, then say briefly \
what you did. Answer a question without changing files.

- Run commands with `exec_command`. Search with `rg` or `grep`, and read a file with `cat FILE` or `sed -n '1,200p' FILE`.
- Read a file before you change it. Keep to the project's style and to its `AGENTS.md` files, and change only what the \
request needs.
- Run the tests that bear on your change, if there are any.
- Never revert changes that you did not make. Do not commit, and run no destructive command, unless the user asks for it.

Change files only with the `apply_patch` tool. Its input looks like this:

*** Begin Patch
*** Update File: src/app.py
@@ def greet():
     name = load()
-    print(name)
+    print(name.title())
     return name
*** Add File: notes.txt
+The first line.
*** Delete File: old.txt
*** End Patch

A line that stays starts with a space, one that goes with `-`, and a new one with `+`. Copy the lines that stay or go \
exactly from the file, with their indentation, and give enough of them to match only once. `@@` opens each hunk, and \
takes no line numbers. Paths are relative to the working directory.";

/// What Codex keeps of a command's output for a model that it does not know.
const MAX_OUTPUT_BYTES: u32 = 10_000;

pub(super) fn catalogue(target: &LaunchTarget) -> Value {
    let entry = |model: &Model| {
        json!({
            "slug": model.name,
            "display_name": model.name,
            "base_instructions": INSTRUCTIONS,
            "apply_patch_tool_type": "freeform",
            "shell_type": "unified_exec",
            "context_window": model.context,
            "input_modalities": model.inputs(),
            "truncation_policy": {"mode": "bytes", "limit": MAX_OUTPUT_BYTES},
            "visibility": "list",
            "priority": 0,
            "supported_in_api": true,
            "supported_reasoning_levels": [],
            "support_verbosity": false,
            "experimental_supported_tools": [],
        })
    };
    json!({"models": target.models().map(entry).collect::<Vec<_>>()})
}
