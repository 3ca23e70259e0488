//! A changed expectation is shown: the old beside the new, with the failure.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has};
use serde_json::{Value, json};

use crate::causes::{Files, page_of};
use crate::e2e::slug::{CARGO, Ecosystem, NODE, PYTEST};

crate::in_each_ecosystem!(a_rewritten_assertion_is_paired, a_deleted_test_is_shown_with_nothing_beside_it);

/// Lands `before`. The change then stops making lower case, and brings `after`. Returns each failure's expectation.
fn shown(eco: &Ecosystem, before: Files<'_>, after: Files<'_>) -> Vec<Value> {
    let project = eco.checkout();
    let base = project.commit("Start", before);
    project.write(&[(eco.source_file, &eco.code(eco.broken))]);
    project.commit("Keep case", after);
    let result = project.check(&["--base", &base]).is("hold").result("oracle.unit.base_tests");
    result["failures"].as_array().unwrap().iter().map(|failure| failure["expectation"].clone()).collect()
}

/// The same, for a change that replaces each `abc` of one test file.
fn shown_for(eco: &Ecosystem, tests: &str) -> Vec<Value> {
    let tests = format!("{}{tests}", eco.test_header);
    shown(eco, &[(eco.test_file, &tests)], &[(eco.test_file, &tests.replace("abc", "Abc"))])
}

fn texts(expectation: &Value) -> Value {
    json!([expectation["pairing"], expectation["old"]["text"], expectation["new"]["text"]])
}

fn a_rewritten_assertion_is_paired(eco: &Ecosystem) {
    let (old, new) =
        (eco.tests(&[&eco.lower()]), eco.tests(&[&eco.spaces(), &eco.case("lower", "Abc", "Abc")]));
    let excerpt = |text: &str| {
        let (at, line) = text.lines().enumerate().find(|(_, line)| line.contains("Abc")).unwrap();
        json!({ "path": eco.test_file, "line": at + 1, "text": line.trim() })
    };
    assert_eq!(
        shown(eco, &[(eco.test_file, &old)], &[(eco.test_file, &new)]),
        [json!({ "pairing": "assertion", "old": excerpt(&old), "new": excerpt(&new) })]
    );
}

fn a_deleted_test_is_shown_with_nothing_beside_it(eco: &Ecosystem) {
    let shown = shown(eco, &[], &[(eco.test_file, &eco.tests(&[&eco.spaces()]))]);
    assert_eq!((&shown[0]["pairing"], &shown[0]["new"]), (&json!("test_removed"), &Value::Null));
    assert_has(shown[0]["old"]["text"].as_str().unwrap(), "abc");
}

#[test]
fn an_assertion_over_several_lines_is_shown_whole() {
    for (eco, start, assertion, end) in [
        (&PYTEST, "def test_a():\n x = 1\n", "assert [slug('Abc')] == [\n  'abc',\n]", ""),
        (
            &NODE,
            "test('a b', () => {\n const x = 1;\n",
            "assert.deepEqual({ a: slug('Abc') }, {\n  a: 'abc',\n});",
            "});",
        ),
        (&CARGO, "#[test]\nfn a() {\n let _x = 1;\n", "assert_eq!(\n  slug(\"Abc\"),\n  \"abc\",\n);", "}"),
    ] {
        let shown = shown_for(eco, &format!("{start} {}\n{end}\n", assertion.replace('\n', "\n ")));
        assert_eq!(texts(&shown[0]), json!(["assertion", assertion, assertion.replace("abc", "Abc")]));
    }
}

#[test]
fn a_changed_row_is_shown_with_the_assertion_that_stays() {
    let rows: String = (0..30).map(|at| format!("    ('{at}', '{at}'),\n")).collect();
    let test = format!(
        "@pytest.mark.parametrize('text, expected', [\n{rows}    ('Abc', 'abc'),\n    ('z', 'z'),\n])\n\
         def test_row(text, expected):\n    assert slug(text) == expected\n"
    );
    let shown = shown_for(&PYTEST, &test);
    let old = "('29', '29'),\n('Abc', 'abc'),\n('z', 'z'),";
    assert_eq!(texts(&shown[0]), json!(["test", old, old.replace("abc", "Abc")]));
    assert_eq!(shown[0]["assertion"]["text"], "assert slug(text) == expected");
}

#[test]
fn what_is_not_certain_is_not_called_so() {
    let two = "def test_a():\n    assert slug('Abc') == 'abc'\n    assert slug('Abc ') == 'abc-'\n";
    let shown_two = shown_for(&PYTEST, two);
    assert_eq!(shown_two[0]["pairing"], "test");
    assert_eq!(shown_two[0]["assertion"]["text"], "assert slug('Abc') == 'abc'");

    let renamed = shown_for(&NODE, "test('gives abc', () => {\n  assert.equal(slug('Abc'), 'abc');\n});\n");
    assert_eq!(renamed[0]["pairing"], "guess");
    assert_has(renamed[0]["new"]["text"].as_str().unwrap(), "gives Abc");

    let class = |name: &str, text: &str| {
        format!(
            "class Test{name}:\n    def test_a(self):\n        assert slug('{text}') == '{}'\n",
            text.to_lowercase()
        )
    };
    let namesakes = shown_for(&PYTEST, &(class("A", "x") + &class("B", "Abc")));
    assert_eq!(
        texts(&namesakes[0]),
        json!(["assertion", "assert slug('Abc') == 'abc'", "assert slug('Abc') == 'Abc'"])
    );
}

#[test]
fn a_changed_data_file_is_offered_as_a_guess() {
    let test = "from slug import slug\ndef test_golden():\n    assert slug('Abc') == open('tests/golden.txt').read()\n";
    let before = [(PYTEST.test_file, test), ("tests/golden.txt", "abc"), ("tests/another.txt", "one")];
    let shown = shown(&PYTEST, &before, &[("tests/golden.txt", "Abc"), ("tests/another.txt", "two")]);
    assert_eq!(texts(&shown[0]), json!(["guess", "abc", "Abc"]));
    assert_eq!(
        (&shown[0]["old"]["path"], &shown[0]["assertion"]["line"]),
        (&json!("tests/golden.txt"), &json!(3))
    );
}

#[test]
fn a_test_inside_a_rust_file_has_the_lines_of_each_side() {
    let module = |expected| {
        format!("#[cfg(test)]\nmod tests {{\nuse super::*;{}}}\n", CARGO.case("inner", "Abc", expected))
    };
    let before = format!("{}{}", module("abc"), CARGO.code(CARGO.good));
    let after = format!("{}{}", CARGO.code(CARGO.broken), module("Abc"));
    let shown =
        shown(&CARGO, &[(CARGO.source_file, &before), (CARGO.test_file, "")], &[(CARGO.source_file, &after)]);
    let assertion = |expected: &str| format!("assert_eq!(slug(\"Abc\"), \"{expected}\");");
    assert_eq!(texts(&shown[0]), json!(["assertion", assertion("abc"), assertion("Abc")]));
    assert_eq!((&shown[0]["old"]["line"], &shown[0]["new"]["line"]), (&json!(6), &json!(9)));
}

#[test]
fn a_huge_test_is_cut() {
    let lines = format!("    x = 'abc{}'\n", "é".repeat(2000)).repeat(100);
    let shown = shown_for(&PYTEST, &format!("def test_a():\n{lines}    assert slug('Abc') == 'abc'\n"));
    assert!(shown[0].to_string().len() < 25_000);
    assert!(shown[0]["old"]["text"].as_str().unwrap().ends_with("…\n…"));
    assert_eq!(shown[0]["assertion"]["text"], "assert slug('Abc') == 'abc'");
}

#[test]
fn the_terminal_the_check_and_the_page_show_it_and_markup_stays_text() {
    const MARKUP: &str = "```</td><img src=x>";
    let scene = Scene::of(NODE.fill(Project::empty()), &[]);
    let tests = NODE.tests(&[&format!("test('lower', () => assert.ok('{MARKUP}'));\n"), &NODE.spaces()]);
    let (_, head) = scene.open(
        NewPull::new("change"),
        &[(NODE.source_file, &NODE.code(NODE.broken)), (NODE.test_file, &tests)],
    );
    let (old, new) = (NODE.lower().trim().to_owned(), format!("test('lower', () => assert.ok('{MARKUP}'));"));

    let check = scene.concludes(&head, 1, "action_required");
    assert_has(&check.summary, &format!("Base, test/slug.test.js:5\n\n```text\n{old}\n```\n\n</td><td"));
    assert_has(&check.summary, &format!("````text\n{new}\n````\n"));
    assert_has(&check.summary, "On this code:\n\n```text\n'Abc' == 'abc'");

    let browser = page_of(&scene, &check);
    assert_eq!(browser.texts("#held .expectation pre"), [&old, &new, "'Abc' == 'abc'"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    let tops = "[...document.querySelectorAll('.expectation :is(.old, .new)')].map((side) => side.offsetTop)";
    assert_eq!(browser.evaluate(tops)[0], browser.evaluate(tops)[1]);

    scene
        .project
        .run(&["check"])
        .exits(3)
        .says(&format!("- {old}"))
        .says(&format!("+ {new}"))
        .says("On this code:");
}
