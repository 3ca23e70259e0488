//! Shadow mode evaluates everything, and posts only its own, neutral check.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Scene, UNIT_FAILS, assert_has};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

const SHADOW: &str = "mergegate shadow";
const FILE: &str = ".mergegate/policy.toml";

fn policy(mode: &str) -> String {
    format!("version = 1\nmode = '{mode}'\n{POLICY}")
}

#[test]
fn it_posts_only_the_shadow_check_and_that_satisfies_nothing() {
    let scene = Scene::new(&format!("mode = 'shadow'\n{POLICY}"), &[FINE]);
    let (number, broken) = scene.open(NewPull::new("broken"), &[BROKEN]);
    scene.repo.comment(number, "stranger", "/mergegate approve");
    assert_has(&scene.shows(&broken, SHADOW, "neutral").title, "Shadow · Failed: unit");
    assert!(scene.repo.merge(number).is_err());

    let better = scene.push("broken", &[BETTER]);
    assert_has(&scene.shows(&better, SHADOW, "neutral").title, "Shadow · Passed");
    let names = [broken, better]
        .map(|head| scene.repo.check_runs(&head).into_iter().map(|run| run.name).collect::<Vec<_>>());
    assert_eq!(names, [[SHADOW], [SHADOW]]);
    assert_eq!(scene.repo.comments(number).len(), 1);
}

#[test]
fn a_change_that_restores_enforce_gets_the_real_check_and_so_does_all_else_once_it_lands() {
    let mut scene = Scene::new(&format!("mode = 'shadow'\n{POLICY}"), &[FINE]);
    let (_, other) = scene.open(NewPull::new("other"), &[BROKEN]);
    scene.shows(&other, SHADOW, "neutral");
    let (number, head) = scene.open(NewPull::new("enforce"), &[(FILE, &policy("enforce"))]);
    scene.concludes(&head, 1, "action_required");
    scene.gate.restart(&scene.github);
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    assert!(scene.checks(&other).is_empty());

    scene.repo.merge(number).unwrap();
    scene.concludes(&other, 1, UNIT_FAILS);
}

#[test]
fn no_change_can_put_itself_in_the_shadow_and_no_green_check_outlives_enforcement() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, green) = scene.open(NewPull::new("green"), &[BETTER]);
    scene.concludes(&green, 1, "success");
    let (_, sly) = scene.open(NewPull::new("sly"), &[BROKEN, (FILE, &policy("shadow"))]);
    scene.concludes(&sly, 1, UNIT_FAILS);
    scene.admin(&["approve", &sly, "--why", "the mode is still the trusted one"]).exits(0);
    scene.concludes(&sly, 2, UNIT_FAILS);

    scene.land(&[(FILE, &policy("shadow"))]);
    scene.shows(&green, SHADOW, "neutral");
    assert_has(&scene.concludes(&green, 2, "cancelled").title, "shadow mode");
    assert!(scene.repo.merge(number).is_err());
}
