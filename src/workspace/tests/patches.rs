use serde_json::json;

use super::Verdict::{Doubted, Repaired, Untouched};
use super::{GATE, PATH, Talk, Verdict, file_call};
use crate::workspace::Problem;

const SHALLOW: &str = "@@\n if key.lost:\n-    return None\n+    log()\n+    return 0";
const REAL: &str = "@@\n     if key.lost:\n-        return None\n+        log()\n+        return 0";

fn update(hunks: &str) -> String {
    format!("*** Begin Patch\n*** Update File: {PATH}\n{hunks}\n*** End Patch\n")
}

fn fit(hunks: &str) -> Verdict {
    Talk::new().read(GATE).verdict(&file_call("apply_patch", &json!({"input": update(hunks)})))
}

#[test]
fn a_hunk_that_fits_keeps_its_bytes() {
    for hunks in [
        "@@\n-LIMIT = 3\n+LIMIT = 9\n\n def gate(key):",
        "@@ if key.lost:\n-        return None\n+        return 0",
        "@@\n     if key.lost:\n@@\n-        return None\n+        return 0",
        // Codex does not require an empty line that ends a hunk.
        "@@\n-def gate(key):\n+def gate(key, cap):\n \n@@\n-    return key\n+    return cap",
    ] {
        assert_eq!(fit(hunks), Untouched, "{hunks}");
    }
}

#[test]
fn a_hunk_gets_the_files_indentation() {
    assert_eq!(fit(SHALLOW), Repaired(vec![update(REAL)]));
    assert_eq!(fit("@@\n-return key\n+return 0"), Repaired(vec![update("@@\n-    return key\n+    return 0")]));
}

#[test]
fn a_patch_in_a_here_document_is_checked_like_any_other() {
    let on = |command: String| Talk::new().read(GATE).verdict(&file_call("exec_command", &json!({"cmd": command})));
    let here = |hunks| format!("apply_patch <<'EOF'\n{}EOF\n", update(hunks));
    assert_eq!(on(here(SHALLOW)), Repaired(vec![here(REAL)]));
    let moved = |hunks| format!("cd src && {}", here(hunks).replace(PATH, "gate.py"));
    assert_eq!(on(moved(SHALLOW)), Repaired(vec![moved(REAL)]));
    for other in [format!("git stash; {}", here(SHALLOW)), here(SHALLOW).replace("apply_patch", "cat > a.patch")] {
        assert_eq!(on(other), Untouched);
    }
}

#[test]
fn a_hunk_must_match_whole_lines_in_one_place() {
    for (hunks, problem) in [
        ("@@\n-LIMIT\n+CAP", Problem::Nowhere),
        ("@@ -1,1 +1,1 @@\n-LIMIT = 3\n+LIMIT = 9", Problem::Nowhere),
        ("@@ def gate(key):\n-LIMIT = 3\n+LIMIT = 9", Problem::Nowhere),
        ("@@\n-        return None\n+        return 0", Problem::Several),
    ] {
        assert_eq!(fit(hunks), Doubted(problem), "{hunks}");
    }
}

#[test]
fn a_file_follows_the_patches_that_worked() {
    let apply = |talk: Talk, patch: &str| {
        talk.step("apply_patch", &json!({"input": patch}), "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.")
    };
    let added = apply(Talk::new(), &format!("*** Begin Patch\n*** Add File: {PATH}\n+a\n+b\n+a\n*** End Patch"));
    assert_eq!(apply(added.clone(), &update("@@ b\n-a\n+c\n@@\n+d")).text().unwrap(), "a\nb\nc\nd\n");
    assert_eq!(apply(added, &update("*** Move to: b.py\n@@\n-b\n+c")).text(), None);
}
