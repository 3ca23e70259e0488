//! What changes while a page is open: logs, a verdict, and an approval.

use std::fs;
use std::process::Command;

use mergegate_tests::browser::{Browser, Key, scene_with_sign_in};
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, assert_has, assert_lacks, wait_for};

use crate::pages::{MARKUP, Visitor, assert_sound};

const POLICY: &str = "protected = ['guarded']\n[[oracle]]\nid = 'unit'\nrun = 'sh script'";

/// A sleep that only `end` ends.
struct Pause(String);

impl Pause {
    fn new() -> Self {
        Self(format!("9999.{}", uuid::Uuid::new_v4().as_u64_pair().1))
    }

    fn end(&self) {
        let is_ours = |process: &fs::DirEntry| {
            fs::read(process.path().join("cmdline"))
                .is_ok_and(|line| line == format!("sleep\0{}\0", self.0).as_bytes())
        };
        let process =
            wait_for("the oracle to pause", || fs::read_dir("/proc").unwrap().flatten().find(is_ours));
        assert!(
            Command::new("sh").args(["-c", "kill $0"]).arg(process.file_name()).status().unwrap().success()
        );
    }
}

#[test]
fn logs_arrive_live_and_an_approver_turns_the_hold_into_a_pass() {
    let scene = scene_with_sign_in(Project::new(POLICY, &[("script", "")]), &[]);
    scene.repo.set_role("writer", "write");
    let pauses = [Pause::new(), Pause::new()];
    let script = format!(
        "printf '\\033[32mfirst\\033[0m\\n'; sleep {}; echo '{MARKUP}'; sleep {}; true",
        pauses[0].0, pauses[1].0
    );
    let (number, head) =
        scene.open(NewPull::new("slow").title("Slow"), &[("script", &script), ("guarded", "")]);
    let run = format!("runs/{}", scene.reaches(&head, 1, "in_progress").external_id);

    let mut anonymous = Visitor::at(scene.gate.url());
    Visitor::admin(&scene).waits_for(&format!("{run}/logs/oracle-unit.log"), "first");
    assert_eq!([anonymous.status(&run), anonymous.status(&format!("{run}/logs/oracle-unit.log"))], [404; 2]);
    assert_lacks(&anonymous.page("runs"), "Slow");

    let browser = Browser::start();
    scene.github.set_browser_user(Some("maintainer"));
    browser.open(&format!("{}/sign-in/github", scene.gate.url()));
    assert_has(&browser.text(".runs li"), "running Slow");
    browser.follow(".runs .title");
    browser.evaluate("window.neverLeft = true");
    assert_eq!((browser.text(".log"), browser.text(".log .green")), ("first".into(), "first".into()));
    pauses[0].end();
    browser.waits_for(".log", MARKUP);
    assert_sound(&browser);
    pauses[1].end();
    browser.waits_for("#verdict", "Needs a person");
    assert_eq!(browser.evaluate("window.neverLeft"), true);
    assert_has(&browser.text("#held"), "guarded");
    browser.waits_for("#approve", "Approve");
    assert_sound(&browser);

    let approve = format!("{run}/approve");
    let (mut writer, mut maintainer) =
        (Visitor::signed_in(&scene, "writer"), Visitor::signed_in(&scene, "maintainer"));
    assert_has(&writer.page(&run), "<code>writer</code> is not an approver");
    let (writers_token, token) = (writer.form_token(&run), maintainer.form_token(&run));
    assert_eq!(writer.post(&approve, &[("form_token", &writers_token)]).status(), 409);
    for mut sender in [anonymous, Visitor::admin(&scene)] {
        assert_eq!(sender.post(&approve, &[("form_token", &token)]).status(), 403);
    }
    for wrong in ["", &writers_token] {
        assert_eq!(maintainer.post(&approve, &[("form_token", wrong)]).status(), 403);
    }
    let elsewhere =
        maintainer.client.post(format!("{}/{approve}", scene.gate.url())).form(&[("form_token", &token)]);
    assert_eq!(maintainer.send(elsewhere.header("sec-fetch-site", "same-site")).status(), 403);
    assert_eq!(maintainer.post(&approve, &[("form_token", &token), ("why", &"x".repeat(501))]).status(), 400);
    assert_lacks(&scene.admin(&["ledger"]).stdout, "approval");

    browser.fill("input[name=why]", "Read it twice");
    browser.press(Key::Enter);
    browser.waits_for("#verdict", "Passed");
    assert_has(&browser.text("#held"), "Approved by maintainer");
    assert_eq!(browser.texts("#history .badge"), ["pass", "hold"]);
    scene.concludes(&head, 2, "success");
    scene.repo.merge(number).unwrap();
    assert_has(&scene.admin(&["ledger"]).stdout, "Read it twice");

    browser.follow("#history li a");
    assert_has(&browser.text("#notices"), "a newer run: pass");
    assert_eq!(browser.text("#approve"), "");
}
