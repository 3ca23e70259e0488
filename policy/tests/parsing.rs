use std::time::Duration;

use mergegate_policy::{Policy, Task, find_claims};
use proptest::prelude::*;

const MINIMAL: &str = "version = 1\n[[oracle]]\nid = \"unit\"\nrun = \"make test\"\n";

fn problems(text: &str) -> Vec<(usize, String)> {
    let problems = Policy::parse(text.as_bytes()).unwrap_err();
    problems.0.into_iter().map(|problem| (problem.line, problem.message)).collect()
}

#[track_caller]
fn assert_problems(text: &str, expected: &[(usize, &str)]) {
    let found = problems(text);
    let matches = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|((line, message), (at, part))| line == at && message.contains(part));
    assert!(matches, "{found:#?}");
}

#[test]
fn a_version_and_one_oracle_are_enough() {
    let policy = Policy::parse(MINIMAL.as_bytes()).unwrap();
    assert_eq!(policy.oracles[0].command.run, "make test");
    assert_eq!(policy.oracles[0].command.timeout, Duration::from_secs(600));
}

#[test]
fn every_problem_is_listed_with_its_line() {
    let text = "version = 2\nunchecke = []\nprotected = \"ci/\"\n\n[[oracle]]\nid = \"a b\"\nrunn = \"x\"\ntimeout = 10\n\n\
                [[oracle]]\nid = \"lint\"\npaths = []\nneeds = [\"lnit\"]\n";
    assert_problems(
        text,
        &[
            (1, "expected the number 1, found 2"),
            (2, "did you mean `unchecked`?"),
            (3, "expected a list"),
            (6, "expected an id"),
            (7, "did you mean `run`?"),
            (8, "such as \"90s\""),
            (10, "`run` is missing"),
            (12, "selects no file"),
            (13, "did you mean `lint`?"),
        ],
    );
}

#[test]
fn a_problem_shows_file_line_and_source() {
    let error = Policy::parse(format!("{MINIMAL}timout = \"1m\"\n").as_bytes()).unwrap_err();
    assert_eq!(
        error.to_string(),
        ".mergegate/policy.toml:5:1: unknown key `timout`; did you mean `timeout`?\n    5 | timout = \"1m\""
    );
}

#[test]
fn a_syntax_error_hides_no_other_problem() {
    let text = "version = 1\n[[oracle]]\nid = unit\nrun = \"x\"\ntimout = \"1m\"\n";
    assert_problems(text, &[(3, "not valid TOML"), (5, "did you mean `timeout`?")]);
}

#[test]
fn a_policy_that_checks_nothing_is_invalid() {
    assert_problems("version = 1\n", &[(1, "`oracle` is missing")]);
    assert_problems("version = 1\noracle = []\n", &[(2, "[[oracle]]")]);
    assert_problems("version = 1\n[oracle]\nid = \"a\"\nrun = \"x\"\n", &[(2, "[[oracle]]")]);
    assert_problems(&MINIMAL.replace("make test", " "), &[(4, "not empty")]);
}

#[test]
fn duplicate_ids_and_cycles_are_refused() {
    assert_problems(
        &format!("{MINIMAL}[[oracle]]\nid = \"unit\"\nrun = \"x\"\n"),
        &[(6, "already has the id")],
    );
    let cycle =
        format!("{MINIMAL}needs = [\"b\"]\n[[oracle]]\nid = \"b\"\nrun = \"x\"\nneeds = [\"unit\"]\n");
    assert_problems(&cycle, &[(5, "cycle"), (9, "cycle")]);
}

#[test]
fn reads_mode_test_branches_and_cache() {
    let text = format!(
        "mode = 'shadow'\ntest = 'merge'\nbranches = ['stable', 'release/*']\n{MINIMAL}cache = ['./target/']\n"
    );
    let policy = Policy::parse(text.as_bytes()).unwrap();
    assert!(policy.shadow && policy.tests_merge);
    assert_eq!(policy.oracles[0].command.cache, ["target"]);
    let listed = ["stable", "release/1.0", "mine/stable", "mine/release/1.0"]
        .map(|name| policy.branches.matches(name));
    assert_eq!(listed, [true, true, false, false]);
}

#[test]
fn a_cache_folder_cannot_leave_the_tree() {
    for folder in ["..", "/tmp", "a/../..", "~/.cache", ".", ".git", ".mergegate", "*.o"] {
        assert_problems(
            &format!("{MINIMAL}cache = ['{folder}']\n"),
            &[(5, "a folder inside the repository")],
        );
    }
}

#[test]
fn wall_3_no_key_names_a_judge_or_another_check() {
    for key in ["judge", "judges", "model", "advisory", "checks", "statuses", "labels"] {
        let unknown = format!("unknown key `{key}`");
        assert_problems(&format!("{key} = \"x\"\n{MINIMAL}{key} = \"x\"\n"), &[(1, &unknown), (6, &unknown)]);
    }
}

#[test]
fn byte_order_marks_and_line_ends_change_nothing() {
    let text = MINIMAL.replace("\"make test\"", "'''\nmake\nmake test\n'''");
    let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(Policy::parse(saved_on_windows.as_bytes()).unwrap(), Policy::parse(text.as_bytes()).unwrap());
}

#[test]
fn other_encodings_are_named() {
    let utf16: Vec<u8> = MINIMAL.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(Policy::parse(&utf16).unwrap_err().to_string().contains("UTF-16"));
    assert!(
        Policy::parse(b"version = 1\n# caf\xe9\n")
            .unwrap_err()
            .to_string()
            .contains(":2:6: this is not UTF-8")
    );
}

#[test]
fn text_pasted_from_a_page_is_named() {
    assert_problems(&MINIMAL.replace("= 1", "=\u{a0}1"), &[(1, "no-break space")]);
    assert_problems(&MINIMAL.replace("\"unit\"", "“unit”"), &[(3, "curly quotes")]);
    assert_problems(&format!("```toml\n{MINIMAL}```\n"), &[(1, "Markdown fence"), (6, "Markdown fence")]);
}

#[test]
fn keys_that_contradict_each_other_or_do_nothing_are_refused() {
    for (keys, problem) in [
        ("quarantine = ['a']", "needs a `report`"),
        ("retries = 1\nrepeat = 2", "keep one of them"),
        (
            "[[oracle]]\nid = 'b'\nrun = 'pytest && lint'\nreport = 'r'\nquarantine = ['a']",
            "must be the last step",
        ),
        ("[[rule]]\nid = 'idle'", "has no effect"),
    ] {
        assert!(problems(&format!("{MINIMAL}{keys}"))[0].1.contains(problem), "{keys}");
    }
    for (keys, problem) in [
        ("approvers = ['helper[bot]']", "a bot can decide nothing"),
        ("waivers = ['@acme/team']", "not a team"),
        ("protected = ['ci.yml#jobs']", ".json, .toml"),
    ] {
        assert_problems(&format!("{keys}\n{MINIMAL}"), &[(1, problem)]);
    }
}

#[test]
fn a_task_has_all_its_fields() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let fields = format!(
        "title = 't'\nverification_cmd = 'v'\nreport = 'libtest'\nscope = ['src/']\nkind = 'bugfix'\nattempts = 5\nsealed = '{digest}'\n"
    );
    for due in ["2027-01-15", "'2027-01-15'"] {
        let task = Task::parse("t", format!("{fields}due = {due}").as_bytes()).unwrap();
        assert_eq!(
            (task.due.unwrap().to_string(), task.attempts, task.sealed),
            ("2027-01-15".into(), 5, Some(digest.clone()))
        );
    }
    for bad in
        ["due = '01/02/2027'", "due = 2027-01-15T10:00:00Z", "sealed = 'sha256:../x'", "report = 'r.xml'"]
    {
        assert!(Task::parse("t", format!("title = 't'\n{bad}").as_bytes()).is_err(), "{bad}");
    }
    assert!(Task::parse("../policy", b"title = 't'").is_err());
}

#[test]
fn the_version_follows_the_content() {
    let version = |text: &str| Policy::parse(text.as_bytes()).unwrap().version;
    assert_ne!(version(MINIMAL), version(&MINIMAL.replace("make", "just")));
}

#[test]
fn a_task_needs_only_a_title() {
    let task = Task::parse("slug", b"title = \"Slugs\"").unwrap();
    assert_eq!((task.verification_cmd, task.fails_on_base), (None, true));
    let broken = Task::parse("slug", b"titel = \"Slugs\"\nissue = 4").unwrap_err();
    assert!(
        broken
            .to_string()
            .starts_with(".mergegate/tasks/slug.toml:1:1: unknown key `titel`; did you mean `title`?")
    );
    assert_eq!(broken.issue, Some(4));
}

proptest! {
    #[test]
    fn a_damaged_policy_is_read_or_refused_with_a_reason(at in 0..MINIMAL.len(), cut in 0..8usize, junk in "[\\PC\n]{0,12}") {
        let text = format!("{}{junk}{}", &MINIMAL[..at], &MINIMAL[(at + cut).min(MINIMAL.len())..]);
        match Policy::parse(text.as_bytes()) {
            Ok(policy) => prop_assert!(!policy.oracles.is_empty()),
            Err(problems) => prop_assert!(!problems.0.is_empty()),
        }
    }

    #[test]
    fn text_after_a_claim_cannot_hide_it(after in "[\\PC\n]{0,200}") {
        let claims = find_claims(&format!("Task: slug\n\n{after}"), None);
        prop_assert!(claims.contains(&mergegate_policy::Claim::Id("slug".into())));
    }
}

#[test]
fn each_limit_admits_its_value_and_is_named_past_it() {
    let of_size = |bytes: usize| format!("{MINIMAL}{}", "#".repeat(bytes - MINIMAL.len()));
    let with_oracles = |count: usize| {
        let oracles: String = (1..count).map(|n| format!("[[oracle]]\nid = 'o{n}'\nrun = 'x'\n")).collect();
        format!("{MINIMAL}{oracles}")
    };
    let with_timeout = |timeout: &str| format!("{MINIMAL}timeout = '{timeout}'");
    for (within, past, limit) in [
        (of_size(1 << 20), of_size((1 << 20) + 1), "1 MiB"),
        (with_oracles(200), with_oracles(201), "the limit is 200"),
        (with_timeout("24h"), with_timeout("24h 1s"), "24 hours"),
    ] {
        Policy::parse(within.as_bytes()).unwrap();
        let found = problems(&past);
        assert!(matches!(&found[..], [(_, message)] if message.contains(limit)), "{found:#?}");
    }
}

#[test]
fn deep_nesting_is_refused_with_its_cause() {
    let nested = |open: &str, close: &str| format!("a = {}1{}", open.repeat(50_000), close.repeat(50_000));
    for line in [nested("[", "]"), nested("{a=", "}"), format!("{}a = 1", "a.".repeat(50_000))] {
        let found = problems(&format!("{line}\n{MINIMAL}"));
        assert!(found.iter().any(|(_, message)| message.contains("recurs")), "{found:#?}");
    }
}
