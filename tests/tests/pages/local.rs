//! `mergegate ui`.

use std::fs::{self, File};
use std::process::{Child, Command};

use mergegate_tests::browser::Browser;
use mergegate_tests::harness::{Project, assert_has, wait_for};
use serde_json::json;

use crate::pages::{FINE, POLICY, TRACE, Visitor, assert_sound, location, send_spans, span};

pub struct Ui(Child);

impl Drop for Ui {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Also returns where it takes spans, and the address that it prints for a browser.
pub fn start(project: &Project) -> (Ui, String, String) {
    let printed = project.beside("printed");
    let mut command = project.command(&["ui", "--listen", "localhost:0"]);
    let ui = Ui(command.stdout(File::create(&printed).unwrap()).spawn().unwrap());
    let [url, address] = ["export OTEL_EXPORTER_OTLP_ENDPOINT=", " are at "].map(|label| {
        wait_for(label, || {
            Some(fs::read_to_string(&printed).unwrap().split_once(label)?.1.split_once('\n')?.0.to_owned())
        })
    });
    (ui, url, address)
}

#[test]
fn only_the_printed_address_opens_the_pages() {
    let project = Project::new(POLICY, &[FINE]);
    project.commit("Launch the zeppelin", &[("state", "better\n")]);
    project.check(&[]).is("pass");
    let ((_ui, url, address), (_other, _, other)) = (start(&project), start(&project));
    let token_of = |address: &str| address.split('/').nth(3).unwrap().to_owned();
    let (token, mut visitor) = (token_of(&address), Visitor::at(&url));

    assert_has(&visitor.page(&address[url.len() + 1..]), "zeppelin");
    for page in ["runs", "traces", "tasks", "brief", "", "assets/style.css"] {
        assert_eq!(visitor.status(page), 403, "{page}");
        for wrong in ["", &token[1..], &token_of(&other)] {
            assert_eq!(visitor.status(&format!("{wrong}/{page}")), 403, "{wrong}/{page}");
        }
        let request = visitor.client.get(format!("{url}/{token}/{page}")).header("host", "localhost.example");
        assert_eq!(visitor.send(request).status(), 403);
    }
    assert_has(&visitor.page("runs"), "the address that `mergegate ui` printed");
    assert_eq!(location(&visitor.get(&token)), format!("/{token}/runs"));
    assert_eq!(visitor.cookies, [""; 0], "every port of this machine would get them");
}

#[test]
fn local_runs_tasks_and_traces_are_served_to_this_machine_alone() {
    let task = (".mergegate/tasks/finish.toml", "title = 'Finish'\nverification_cmd = 'grep -q done state'");
    let mut project = Project::new(POLICY, &[FINE, task]);
    project.run(&["ui", "--listen", "0.0.0.0:0"]).exits(2).says("expected a loopback address");

    let (_ui, url, address) = start(&project);
    let browser = Browser::start();
    browser.open(&address);
    assert_has(&browser.text(".empty"), "Run mergegate check");
    send_spans(
        &url,
        &[span(TRACE, 1, 0, "invoke_agent coder", json!({ "gen_ai.operation.name": "invoke_agent" }))],
    );
    project.set_env("TRACEPARENT", format!("00-{TRACE}-0000000000000001-01"));
    project.commit("Do it\n\nTask: finish", &[("state", "done\n")]);
    project.check(&[]).is("pass");
    browser.waits_for(".runs", "pass Do it");

    browser.follow(".runs .title");
    assert_has(&browser.text("#claims"), "verified finish");
    assert_sound(&browser);
    browser.follow("#agent .onward a");
    assert_has(&browser.text("#attempts"), "Judged by the gate Attempt 1 pass");
    browser.follow("nav a[href=tasks]");
    assert_eq!(browser.text("#verified h3"), "Finish");
    browser.follow("nav a[href=brief]");
    assert_eq!(browser.texts(".chart strong"), ["1", "0", "0", "0", "1", "0"]);

    let runs = project.data_dir().join("local-runs");
    let run = fs::read_dir(&runs).unwrap().next().unwrap().unwrap().path();
    let copies = Command::new("sh")
        .args(["-ec", "for n in $(seq 52); do cp -R \"$0\" copy-$n; done"])
        .arg(run)
        .current_dir(runs)
        .status();
    assert!(copies.unwrap().success());
    browser.follow("nav a[href=runs]");
    assert_eq!(browser.texts(".runs li").len(), 50);
    browser.follow("[rel=next]");
    assert_eq!((browser.texts(".runs li").len(), browser.texts(".paging a")), (3, vec!["← Newest".into()]));
}
