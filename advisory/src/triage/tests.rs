use super::*;

const CODE: &str = "def f(x):\n    y = x + 1\n    return y\n";

fn remark(line: i64, quote: &str) -> RawFinding {
    RawFinding {
        path: "a.py".into(),
        line,
        quote: quote.into(),
        body: "Why.".into(),
        title: format!("Wrong on {line}"),
        category: "correctness".into(),
        severity: Severity::Major,
        suggestion: Some("    y = x".into()),
    }
}

fn sift(judge: &str, (before, after): (&str, &str), remarks: Vec<RawFinding>) -> Vec<Finding> {
    let change = Change { files: vec![File::between("a.py", before, after)] };
    Triage { judge, change: &change, mask: &|text| text.to_owned() }
        .model_findings(remarks, &mut Dropped::default())
}

#[test]
fn a_quote_must_be_at_its_line() {
    let kept = |line, quote| sift("a", ("", CODE), vec![remark(line, quote)]).pop();
    for quote in ["    y = x + 1", "y=x+1", "2 +     y = x + 1"] {
        assert!(kept(2, quote).unwrap().suggestion.is_some(), "{quote}");
    }
    assert_eq!(kept(2, "y = x + 1\n    return y").unwrap().end_line, 3);
    assert_eq!(kept(2, "x + 1").unwrap().suggestion, None, "it would replace more than was quoted");
    for (line, quote) in [
        (3, "y = x + 1"),
        (2, ""),
        (2, "2"),
        (2, "y = x + 1\nreturn z"),
        (0, "def"),
        (-1, "def"),
        (4, "y"),
        (u32::MAX.into(), "a\nb"),
    ] {
        assert_eq!(kept(line, quote), None, "{line} {quote}");
    }
}

#[test]
fn a_suggestion_that_is_not_plain_code_is_dropped() {
    let kept = |text: &str| {
        let remark = RawFinding { suggestion: Some(text.into()), ..remark(2, "y = x + 1") };
        sift("a", ("", CODE), vec![remark]).remove(0).suggestion
    };
    assert_eq!(kept("\ty = x\r\n\tz = 1").as_deref(), Some("\ty = x\n\tz = 1"));
    for text in ["a\n/mergegate review", "a\r```", "a\u{202e}b", "    y = x + 1", ""] {
        assert_eq!(kept(text), None, "{text:?}");
    }
}

#[test]
fn a_fingerprint_follows_its_code() {
    let print = |sides, line| sift("a", sides, vec![remark(line, "f()")]).remove(0).fingerprint;
    let (first, second) = (print(("a\n", "a\nf()\nf()\n"), 2), print(("a\n", "a\nf()\nf()\n"), 3));
    assert_ne!(first, second);
    let rebased = ("f()\nb\na\n", "f()\nb\na\nf()\nf()\n");
    assert_eq!([print(rebased, 4), print(rebased, 5)], [first, second]);
}

#[test]
fn duplicates_merge_and_keep_the_worse_severity() {
    let again = RawFinding {
        title: "Off by one".into(),
        severity: Severity::Critical,
        suggestion: None,
        ..remark(2, "y = x + 1")
    };
    let other = RawFinding { title: "Slow".into(), category: "performance".into(), ..remark(2, "y = x + 1") };
    let found =
        [sift("a", ("", CODE), vec![remark(2, "y = x + 1"), other]), sift("b", ("", CODE), vec![again])];
    let findings = arrange(found.concat(), &Config::of(Vec::new()), &BTreeSet::new());
    let seen: Vec<_> = findings
        .iter()
        .map(|one| (one.title.as_str(), one.judges.join(" "), one.suggestion.is_some()))
        .collect();
    assert_eq!(seen, [("Off by one", "b a".into(), true), ("Slow", "a".into(), true)]);
}

#[test]
fn the_bar_and_the_limit_decide_each_place() {
    let rated = |line, quote, severity| RawFinding { severity, ..remark(line, quote) };
    let remarks = vec![
        rated(1, "def", Severity::Minor),
        rated(2, "y =", Severity::Major),
        rated(3, "return", Severity::Critical),
    ];
    let found = sift("a", ("", CODE), remarks);
    let places = |bar, max_comments, posted: &[&String]| {
        let config = Config { bar, max_comments, ..Config::of(Vec::new()) };
        let findings = arrange(found.clone(), &config, &posted.iter().copied().cloned().collect());
        findings.iter().map(|finding| finding.place).collect::<Vec<_>>()
    };
    use Place::*;
    assert_eq!(places(Severity::Major, 8, &[]), [Comment, Comment, Summary]);
    assert_eq!(places(Severity::Nit, 1, &[]), [Comment, Summary, Summary]);
    assert_eq!(places(Severity::Nit, 1, &[&found[0].fingerprint]), [Repeated, Comment, Summary]);
}
