//! What a review says, and where.

use mergegate_tests::emulator::{Fault, Rules};
use mergegate_tests::harness::{assert_has, assert_lacks, wait_for};
use mergegate_tests::models::{Api, Behaviour, finding};

use crate::advice::*;

#[test]
fn one_advisory_review_through_either_api() {
    for (name, api) in [("openai", Api::OpenAi), ("anthropic", Api::Anthropic)] {
        let stage = Stage::new(REVIEWER, &[], &[("MERGEGATE_JUDGE_API", name)]);
        let mut defect = lost_page();
        defect["body"] = "With 5 items and a `size` of 2, it gives 2. Round up.".into();
        defect["suggestion"] = "    return -(-total // size)".into();
        let nit = finding("pages.py", 1, "def count", "nit", "The name is vague");
        let invented = finding("pages.py", 1, "import os", "critical", "Invented");
        stage.models.script(MODEL, Behaviour::Finds(vec![nit, defect.clone(), invented, defect]));
        let (number, check) = stage.advised("change", &[PAGES, ("Cargo.lock", "locked\n")]);

        let review = stage.only_review(number);
        assert_eq!((review.state.as_str(), &review.commit_sha), ("COMMENTED", &check.head_sha));
        assert_eq!(
            review.body.split_once('\n').unwrap().1,
            format!(
                "**Advisory review: 1 finding.** It can neither approve nor block this pull request.\n\n\
                 <details><summary>1 other finding</summary>\n\n\
                 - **Nit**, `pages.py:1`: The name is vague (reviewer: correctness)\n\n</details>\n\n\
                 Not read (generated): `Cargo.lock`. Left out: 1 finding whose code is not at the cited place.\n\n\
                 <sub>From `reviewer` (`some-model`), on {}. For another round, a writer can comment `/mergegate review`.</sub>",
                &check.head_sha[..10]
            )
        );
        let [comment] = &review.comments[..] else { panic!("{review:#?}") };
        assert_eq!((comment.path.as_str(), comment.line), ("pages.py", 2));
        assert_eq!(
            comment.body,
            "**Major:** The last page is lost\n\nWith 5 items and a `size` of 2, it gives 2. Round up.\n\n\
             ```suggestion\n    return -(-total // size)\n```\n\n<sub>Advisory, from reviewer: correctness</sub>"
        );
        assert_eq!(check.title, "2 findings");
        assert_eq!(stage.models.calls().iter().map(|call| call.api).collect::<Vec<_>>(), [api]);
    }
}

#[test]
fn fault_24_annotations_go_fifty_at_a_time_and_their_refusal_loses_nothing_else() {
    let stage = Stage::new(&format!("max_comments = 3\n{REVIEWER}"), &[], &[]);
    for count in [50, 51, 120] {
        stage
            .models
            .script(MODEL, Behaviour::Finds((1..=count).map(|line| on_value(line, "major")).collect()));
        let (number, check) = stage.advised(&format!("of-{count}"), &[("values.py", &numbered(count))]);
        wait_for("every annotation", || {
            (stage.advice(&check.head_sha, 1).annotations.len() == count as usize).then_some(())
        });
        let review = stage.only_review(number);
        assert_eq!(review.comments.len(), 3);
        assert_has(&review.body, &format!("- {} more on the `mergegate advisory` check", count - 13));
    }
    let sent = |request: &mergegate_tests::emulator::LoggedRequest| {
        request.body["output"]["annotations"].as_array().map(Vec::len)
    };
    assert_eq!(
        stage.scene.github.requests().iter().filter_map(sent).collect::<Vec<_>>(),
        [50, 50, 1, 50, 50, 20]
    );

    stage.models.script(MODEL, Behaviour::RateLimited { seconds: 1 });
    let (number, head) = stage.open("refused", &[("values.py", &numbered(2))]);
    stage.wait_for_calls(4);
    stage.scene.github.inject(
        Fault::refuse(
            "PATCH",
            &format!("/check-runs/{}", advisory_runs(&stage.scene.repo, &head)[0].id),
            422,
        )
        .always(),
    );
    stage.models.script(MODEL, Behaviour::Finds(vec![on_value(1, "major")]));
    stage.settle();
    assert_eq!(stage.only_review(number).comments.len(), 1);
    stage.scene.concludes(&head, 1, "success");
}

#[test]
fn fault_25_a_finding_outside_the_diff_goes_in_the_body() {
    let stage = Stage::new(REVIEWER, &[("values.py", &numbered(30))], &[]);
    let mut across_the_edge = on_value(8, "major");
    across_the_edge["quote"] = "value_8 = 0\nvalue_9 = 0".into();
    across_the_edge["suggestion"] = "value_8 = 1".into();
    stage
        .models
        .script(MODEL, Behaviour::Finds(vec![on_value(5, "major"), on_value(20, "major"), across_the_edge]));
    let (number, _) =
        stage.advised("change", &[("values.py", &numbered(30).replace("value_5 = 0", "value_5 = 1"))]);
    let review = stage.only_review(number);
    assert_eq!(review.comments.iter().map(|comment| comment.line).collect::<Vec<_>>(), [5, 8]);
    assert_lacks(&review.comments[1].body, "suggestion");
    assert_has(&review.body, "Outside the diff:\n\n- **Major**, `values.py:20`: Value 20 is wrong");
    assert_lacks(&review.body, "Value 5");
}

#[test]
fn fault_26_a_finding_is_not_posted_again_after_a_rebase() {
    let stage = Stage::new(REVIEWER, &[("pages.py", "\n")], &[]);
    let (number, _) = stage.advised("change", &[PAGES]);

    stage.scene.land(&[("pages.py", "import math\n\n")]);
    let moved = finding("pages.py", 4, "return total // size", "critical", "Rounds down, in other words");
    let new = finding("pages.py", 3, "def count", "major", "A size of zero is not refused");
    stage.models.script(MODEL, Behaviour::Finds(vec![moved, new]));
    let head = stage.scene.push("change", &[("pages.py", &format!("import math\n\n{}", PAGES.1))]);
    assert_eq!(stage.advice(&head, 1).title, "No new advice");
    stage.scene.repo.comment(number, "maintainer", "/mergegate review");

    let review = wait_for("a second review", || stage.reviews(number).into_iter().nth(1));
    let [comment] = &review.comments[..] else { panic!("{review:#?}") };
    assert_has(&comment.body, "A size of zero");
    assert_has(&review.body, "Left out: 1 finding that an earlier review has.");
    assert_lacks(&review.body, "Rounds down");
}

#[test]
fn no_thread_is_opened_where_it_could_block_or_is_refused() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let Scene { repo, github, .. } = &stage.scene;
    let mut defect = lost_page();
    defect["suggestion"] = "    return 1".into();
    stage.models.script(MODEL, Behaviour::Finds(vec![defect]));
    let in_the_body = |branch: &str| {
        let (number, _) = stage.advised(branch, &[PAGES]);
        let review = stage.only_review(number);
        assert_eq!(review.comments.len(), 0, "{branch}");
        assert_has(
            &review.body,
            "`pages.py:2`: The last page is lost (reviewer: correctness)\n\n  ```\n      return 1\n  ```",
        );
        number
    };
    github.inject(Fault::refuse("POST", "/reviews", 422));
    in_the_body("refused");
    github.inject(Fault::refuse("GET", "/protection", 403));
    in_the_body("unreadable");
    let ruleset = repo.add_ruleset("main", Rules::default().resolved_conversations());
    in_the_body("ruleset");
    repo.delete_ruleset(ruleset);
    repo.set_protection("main", Rules::default().check("mergegate").resolved_conversations());
    repo.merge(in_the_body("classic")).unwrap();
}

#[test]
fn a_judges_text_and_a_files_name_stay_text() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let path = "@team #1 <img src=x>`.py";
    let noise = "@alice fixes #12 ![x](http://a.test/x.png) <img src=y> www.a.test\n/mergegate review\n```";
    let hostile = |line, severity, suggestion: &str| {
        let mut finding = finding(path, line, &format!("value_{line} = 0"), severity, noise);
        (finding["body"], finding["suggestion"]) =
            (format!("/mergegate review {noise}").into(), suggestion.into());
        finding
    };
    let findings = vec![
        hostile(1, "major", "```\n@alice"),
        hostile(2, "major", "/mergegate review"),
        hostile(3, "nit", ""),
    ];
    stage.models.script(MODEL, Behaviour::Finds(findings));
    let (number, check) = stage.advised("change", &[(path, &numbered(3))]);

    let review = stage.only_review(number);
    assert_has(&review.comments[0].body, "\n````suggestion\n```\n@alice\n````\n");
    assert_lacks(&review.comments[1].body, "suggestion");
    let first = review.comments[0].body.split("````").next().unwrap();
    for text in [first, &review.comments[1].body, &review.body, &check.summary] {
        assert_has(text, "`@alice` fixes `#12`");
        for line in text.lines() {
            assert!(!line.trim_start().starts_with('/'), "{line}");
            let outside_code =
                line.split('`').step_by(2).collect::<String>().replace("\\<", "").replace("\\[", "");
            ["@", "#1", "<img", "[", "://", "www."]
                .iter()
                .for_each(|active| assert_lacks(&outside_code, active));
        }
    }
}
