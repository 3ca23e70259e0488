//! A real instrumented agent takes up a task. Its first draft fails verification, and its second passes.

use std::path::Path;
use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Scene, fixture, path_with};
use serde_json::json;

use crate::slug_script;

pub const INGEST: (&str, &str) = ("MERGEGATE_INGEST_TOKEN", "the-ingest-token-of-the-demo");
const TITLE: &str = "Squeeze runs of dashes in slugs";
const DRAFTS: [&str; 2] =
    ["tr -s ' ' | tr -d '[:punct:]' | tr 'A-Z ' 'a-z-'", "tr -d '[:punct:]' | tr 'A-Z ' 'a-z-' | tr -s -- -"];

pub struct Work {
    pub trace_id: String,
    pub failed_run: String,
    pub passed_run: String,
}

pub fn work(scene: &Scene) -> Work {
    let project = &scene.project;
    project.git(&["fetch", scene.repo.git_dir().to_str().unwrap(), "main:main"]);
    project.branch("single-dashes");
    println!("\nA pydantic-ai agent works on the task `single-dashes`, and sends its trace to the gate.");

    let mut agent = Command::new(fixture("python/bin/python"));
    agent.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients/agent.py")).current_dir(project.root());
    agent
        .env_clear()
        .env("PATH", path_with(&project.beside("none")))
        .env("MERGEGATE_DATA_DIR", project.data_dir());
    agent.envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", scene.gate.url()),
        ("OTEL_EXPORTER_OTLP_HEADERS", &format!("Authorization=Bearer%20{}", INGEST.1)),
        ("MERGEGATE_EXPORT_WAIT", "1m"),
    ]);
    agent.args(["--prompt", TITLE, "--message", &format!("{TITLE}\n\nTask: single-dashes")]);
    agent.args(DRAFTS.map(|filter| json!({ "slug.sh": slug_script(filter) }).to_string()));
    let done = Outcome::of(&mut agent).exits(0).json();

    let judge = |attempt: usize, conclusion| {
        let head = done["attempts"][attempt]["head"].as_str().unwrap();
        scene.repo.push(&project.root(), head, "single-dashes");
        if attempt == 0 {
            let number =
                scene.repo.open_pull(NewPull::new("single-dashes").title(TITLE).author("agent[bot]"));
            println!("\n#{number} single-dashes: Both of the agent's drafts, one after the other");
        }
        let check = scene.concludes(head, 1, conclusion);
        println!("   draft {} {}", attempt + 1, check.title);
        check.external_id
    };
    Work {
        trace_id: done["trace_id"].as_str().unwrap().to_owned(),
        failed_run: judge(0, "fail: single-dashes: false_success"),
        passed_run: judge(1, "success"),
    }
}
