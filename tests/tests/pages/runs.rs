//! A maintainer's way through the runs, a run, its logs, the tasks and the brief.

use mergegate_tests::browser::{Browser, Key};
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks, path_with};
use mergegate_tests::models::{Behaviour, Models, finding};

use crate::pages::{FINE, MARKUP, Visitor, assert_sound, judged};

const POLICY: &str = r#"
[[oracle]]
id = "parses"
layer = "syntax"
run = "true"

[[oracle]]
id = "unit"
run = "cat state; cp results.xml report.xml"
report = "report.xml"
base_tests = false

[[rule]]
id = "no-vendoring"
why = "We vendor nothing."
forbid = ["vendor/"]
"#;

fn results(inside: &str) -> String {
    format!("<testsuite><testcase classname='slug' name='keeps_accents'>{inside}</testcase></testsuite>")
}

#[test]
fn a_maintainer_sees_the_verdict_the_claims_and_the_evidence() {
    let models = Models::start();
    models.script("some-model", Behaviour::Finds(vec![finding("state", 1, "done", "minor", MARKUP)]));
    let task = format!("title = '{MARKUP}'\nverification_cmd = 'grep -q done state'");
    let files = [
        FINE,
        ("results.xml", &results("")),
        (".mergegate/tasks/finish.toml", &task),
        (".mergegate/tasks/later.toml", "title = 'Long due'\ndue = 2020-01-01"),
        (".mergegate/advisory.toml", "version = 1\n[[judge]]\nid = 'reviewer'\nmodel = 'some-model'"),
    ];
    let scene = Scene::of(Project::new(POLICY, &files), &models.env());
    scene.repo.set_role("contributor", "write");
    let failure = results("<failure message='&lt;img src=x onerror=alert(1)&gt; is not é'/>");
    let broken =
        [("state", &*format!("\x1b[31m{MARKUP}\x1b[0m\n")), ("results.xml", &failure), ("vendor/a", "")];
    let (failed, failed_head) = judged(
        &scene,
        NewPull::new("a").title(MARKUP).body("Task: finish"),
        &broken,
        "fail: unit, finish, no-vendoring",
    );
    let honest = NewPull::new("b").title("Finish it").body("Task: finish");
    let (passed, _) = judged(&scene, honest, &[("state", "done\n")], "success");
    Visitor::admin(&scene).waits_for(&passed, "reviewer");

    let browser = Browser::start();
    let open = |path: &str| {
        browser.open(&format!("{}/{path}", scene.gate.url()));
        assert_sound(&browser);
    };
    browser.sign_in_as_admin(scene.gate.url());
    open("");
    assert_eq!(browser.texts(".runs .title"), ["Finish it", MARKUP]);
    assert_eq!(browser.texts(".runs > li > .badge"), ["pass", "fail"]);
    browser.click("select[name=verdict] option[value=fail]");
    browser.follow(".filters button");
    assert_eq!(browser.texts(".runs .title"), [MARKUP]);

    browser.follow(".runs .title");
    assert!(browser.url().ends_with(&failed));
    assert_sound(&browser);
    assert_eq!((browser.text("h1"), browser.text("#verdict h2")), (MARKUP.into(), "Failed".into()));
    let mut deciding = browser.texts("#verdict .rule");
    deciding.sort();
    assert_eq!(deciding, ["oracle.unit", "rule.no-vendoring", "task.finish"]);
    assert_has(&browser.text("#claims"), "false success finish");
    assert_has(&browser.text("#verified"), "1 of 3 checks passed");
    assert_eq!(browser.texts("#results h3"), ["Syntax", "Runtime", "Tasks"]);
    assert_has(&browser.text("#rules"), "We vendor nothing.");
    assert_has(&browser.text(".failures"), &format!("keeps_accents {MARKUP} is not é"));
    assert_eq!(browser.text(".log .red"), MARKUP);
    let command = browser.text("#reproduce pre");
    assert_has(&command, &format!("mergegate check --head {failed_head}"));
    assert_has(&scene.checks(&failed_head)[0].summary, &command);

    let colours = || {
        browser.evaluate(
            "['body', '.log', '.log .red'].map((it) => getComputedStyle(document.querySelector(it)).color)",
        )
    };
    browser.prefer("light");
    let light = colours();
    browser.prefer("dark");
    assert!(light[1] != light[2] && light[0] != colours()[0], "{light} {}", colours());

    browser.follow("a[aria-label='Log of oracle.unit']");
    assert_eq!((browser.text("h1"), browser.text(".log .red")), ("oracle-unit.log".into(), MARKUP.into()));
    assert_sound(&browser);

    open(&passed);
    assert_has(&browser.text("#verdict"), "Passed 3 checks passed");
    assert_has(&browser.text("#claims"), "verified finish");
    assert_has(&browser.text("#logs"), "task-finish.log");
    assert_has(
        &browser.text("#advice"),
        &format!(
            "decides nothing The opinion of models and tools. It has no part in the verdict. minor {MARKUP}"
        ),
    );
    browser.press(Key::Tab);
    assert_eq!(browser.text(":focus-visible"), "Skip to the content");
    browser.press(Key::Enter);
    assert!(browser.url().ends_with(&format!("{passed}#main")));

    // From here on, as a visitor without JavaScript.
    browser.allow_scripts(false);
    for (query, titles) in
        [("text=finish+it", &["Finish it"][..]), ("text=%231", &[MARKUP]), ("text=nothing", &[])]
    {
        open(&format!("runs?{query}"));
        assert_eq!(browser.texts(".runs .title"), titles);
    }
    assert_has(&browser.text(".empty"), "Clear the filters");
    open(&format!("runs?before={}", &passed[5..]));
    assert_eq!(browser.texts(".runs .title"), [MARKUP]);

    open("tasks");
    assert_eq!(browser.text("#verified h3"), MARKUP);
    assert_has(&browser.text("#requested li"), "Long due later due 2020-01-01 overdue no command");

    open("brief");
    assert_has(&browser.text(".results"), &format!("#2 {MARKUP}: its command passed"));
    assert_eq!(browser.texts(".brief-line .rule"), ["task.finish", "task.later.due"]);
    assert_eq!(browser.texts(".chart strong"), ["1", "1", "0", "0", "1", "1", "0", "0"]);
    assert_eq!(browser.texts(".chart rect").len(), 8 * 7);
    browser.follow(".segments a:last-child");
    assert_eq!(
        (browser.texts(".chart rect").len(), browser.texts(".chart rect:not(.none)").len()),
        (8 * 90, 4)
    );
    assert_lacks(&browser.text("main"), "A proposal");

    // Were markup ever to get in, it could not run, and these tests would hear of it.
    browser.allow_scripts(true);
    open("runs");
    browser.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = 1' }))",
    );
    assert!(browser.evaluate("window.ran").is_null());
    assert_has(&browser.complaints().concat(), "Content Security Policy");
}

#[test]
fn the_brief_shows_a_proposal_as_a_diff() {
    // A file deep in a toolchain is the one thing outside its inputs that an oracle can see.
    let project = Project::new("[[oracle]]\nid = 'unit'\nrun = 'coin'", &[]);
    project.write(&[("../bin/coin", "#!/bin/sh\n. \"$0.d/side\""), ("../bin/coin.d/side", "false")]);
    let path = path_with(&project.beside("bin"));
    let scene = Scene::of(project, &[("PATH", path.to_str().unwrap())]);
    let (_, head) = scene.open(NewPull::new("a"), &[FINE]);
    scene.concludes(&head, 1, "fail: unit");
    scene.project.write(&[("../bin/coin.d/side", "true")]);
    scene.repo.rerequest_check_suite(&head);
    scene.concludes(&head, 2, "success");
    scene.settle();
    let brief = Visitor::admin(&scene).page("brief");
    assert_has(&brief, "not applied");
    assert_has(&brief, "<span class=\"green\">+retries = 1\n</span>");
}
