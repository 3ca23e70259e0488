//! Tool judges, with a real linter.

use mergegate_tests::harness::{assert_has, assert_lacks};

use crate::advice::*;

const UNTIDY: (&str, &str) =
    ("naïve app.py", "import os\nimport sys\n\nif \"é\" and sys.argv == None:\n\tprint(f\"none\")\n");

fn tool(id: &str, run: &str) -> String {
    format!("[[judge]]\nid = '{id}'\nrun = '''\n{run}\n'''\n")
}

#[test]
fn ruffs_sarif_becomes_inline_comments_with_suggestions() {
    let judge = tool("ruff", ".venv/bin/ruff check --no-cache --output-format sarif .");
    let policy = format!(
        "version = 1\n[setup]\nrun = 'python3 -m venv .venv && .venv/bin/pip install ruff==0.14.10'\n{POLICY}"
    );
    let stage = Stage::new(&judge, &[("old.py", "import json\n")], &[]);
    stage.scene.land(&[(".mergegate/policy.toml", &policy)]);
    let (number, check) = stage.advised("change", &[UNTIDY]);

    let review = stage.only_review(number);
    let seen: Vec<_> = review.comments.iter().map(|comment| (comment.path.as_str(), comment.line)).collect();
    assert_eq!(seen, [(UNTIDY.0, 1), (UNTIDY.0, 4), (UNTIDY.0, 5)], "{}", check.summary);
    assert_eq!(
        review.comments[0].body,
        "**Major:** `os` imported but unused\n\n```suggestion\n```\n\n<sub>Advisory, from ruff: F401</sub>"
    );
    assert_has(&review.comments[1].body, "```suggestion\nif \"é\" and sys.argv is None:\n```");
    assert_has(&review.comments[2].body, "```suggestion\n\tprint(\"none\")\n```");
    assert_has(&review.body, "Left out: 1 finding outside the changed files.");
    stage.scene.repo.merge(number).unwrap();
}

#[test]
fn the_same_findings_in_rdjson_are_merged_with_them() {
    let judges = ["sarif", "rdjson"]
        .map(|format| tool(format, &format!("ruff check --no-cache --output-format {format} .")));
    let mut project = project(&Models::start(), &judges.concat(), &[]);
    put_ruff_on_path(&mut project);
    project.commit("Change", &[UNTIDY]);
    let advice = project.run(&["review", "--json"]).exits(0).json();
    let found: Vec<String> = advice["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {}", one["rule"], one["judges"]))
        .collect();
    assert_eq!(found, ["F401", "E711", "F541"].map(|rule| format!(r#""{rule}" ["sarif","rdjson"]"#)));
}

#[test]
fn a_tool_is_sandboxed_and_its_failures_are_notes() {
    let models = Models::start();
    let report = r#"printf '{"message": "key=%s outside=%s", "location": {"path": "pages.py"}}' "${MERGEGATE_JUDGE_KEY:-}" "$(cat "$(cat where)" || true)""#;
    let judges = [
        tool("snoop", report),
        tool("absent", "no-such-linter"),
        tool("crash", "echo out of cheese >&2; exit 3"),
        tool("chatty", "echo All good"),
        tool("flood", "head -c 17000000 /dev/zero"),
        tool("slow", "sleep 600") + "timeout = '1s'\n",
    ];
    let project = project(&models, &judges.concat(), &[]);
    project.commit(
        "Change",
        &[PAGES, ("../private", "private"), ("where", project.beside("private").to_str().unwrap())],
    );
    let outcome = project
        .run(&["review"])
        .exits(0)
        .says("key= outside=  (snoop)")
        .says("`absent`: its command was not found")
        .says("`crash`: it printed neither SARIF 2.1 nor rdjson, and exited with 3.")
        .says("`chatty`: it printed neither SARIF 2.1 nor rdjson.")
        .says("`flood`: it printed more than 16 MiB")
        .says("`slow`: it timed out");
    assert_has(&outcome.stderr, "out of cheese");
    assert_lacks(&outcome.stdout, "out of cheese");
}
