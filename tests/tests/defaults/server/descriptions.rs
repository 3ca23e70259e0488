//! Who edited a pull request's description, when no webhook says.

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{FALSE_CLAIM, Scene, assert_has};

const CLAIM: &str = "Task: feature";
/// Who edits the description, and to what.
type Edits = &'static [(&'static str, &'static str)];

const BOT: &str = "summarizer[bot]";

/// Whoever claims its task fails. The gate is down, so every webhook is lost.
fn unheard() -> Scene {
    let task = (".mergegate/tasks/feature.toml", "title = 'Feature'\nverification_cmd = 'test -e feature'\n");
    let mut scene = Scene::new(&crate::defaults::oracle("true", ""), &[task]);
    scene.gate.kill();
    scene
}

#[test]
fn a_bots_edit_whose_webhook_is_lost_claims_and_withdraws_nothing() {
    let mut scene = unheard();
    let stories: [(&str, &str, Edits, &str); 6] = [
        ("contributor", CLAIM, &[(BOT, "Summary.")], FALSE_CLAIM),
        ("contributor", "", &[(BOT, "Summary."), (BOT, CLAIM)], "success"),
        ("contributor", "", &[("contributor", CLAIM), (BOT, "")], FALSE_CLAIM),
        ("contributor", "", &[(BOT, "Summary."), ("maintainer", CLAIM)], FALSE_CLAIM),
        ("Copilot", "", &[("Copilot", CLAIM)], FALSE_CLAIM),
        ("agent[bot]", CLAIM, &[("agent[bot]", "Only a tidy-up."), (BOT, CLAIM)], "success"),
    ];
    let mut expected = Vec::new();
    for (index, (author, body, edits, conclusion)) in stories.into_iter().enumerate() {
        let name = format!("change-{index}");
        let (number, head) = scene.open(NewPull::new(&name).author(author).body(body), &[(&name, "")]);
        edits.iter().for_each(|(editor, body)| scene.repo.edit_pull_body_as(number, editor, body));
        expected.push((head, conclusion));
    }
    scene.gate.restart(&scene.github);
    expected.iter().for_each(|(head, conclusion)| drop(scene.concludes(head, 1, conclusion)));

    // An edit that is heard of does not make the unheard one before it the author's.
    scene.repo.edit_pull_body_as(1, BOT, "Another summary.");
    scene.gate.restart(&scene.github);
    scene.settle();
    assert_eq!(scene.checks(&expected[0].0).len(), 1);
    let asked = scene.github.requests().into_iter().filter(|request| request.path == "/graphql");
    assert_eq!(asked.filter(|request| request.body["variables"]["number"] == 2).count(), 1);
}

#[test]
fn a_description_whose_writer_cannot_be_told_is_an_error_until_its_author_edits_it() {
    let mut scene = unheard();
    let [(deleted, first), (unanswered, second)] = ["deleted", "unanswered"].map(|name| {
        let (number, head) = scene.open(NewPull::new(name).body(CLAIM), &[(name, "")]);
        scene.repo.edit_pull_body_as(number, BOT, "Summary.");
        (number, head)
    });
    scene.repo.delete_first_body_version(deleted);
    scene.repo.close_pull(unanswered);
    scene.gate.restart(&scene.github);
    assert_has(
        &scene.concludes(&first, 1, "error: facts: a bot has edited the description, and").summary,
        "edit the description yourself",
    );
    scene.repo.edit_pull_body(deleted, "Only a tidy-up.");
    scene.concludes(&first, 2, "success");

    scene.github.inject(Fault::refuse("POST", "/graphql", 502).always());
    scene.repo.reopen_pull(unanswered);
    scene.settle();
    assert_ne!(scene.checks(&second)[0].conclusion.as_deref(), Some("success"));
    scene.github.clear_faults();
    scene.repo.edit_pull_title(unanswered, "Wakes the gate");
    scene.shows(&second, "mergegate", FALSE_CLAIM);
}
