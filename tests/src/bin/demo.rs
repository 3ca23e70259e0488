//! The real gate against the GitHub emulator: three pull requests, and which of them can merge.

use std::process::ExitCode;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::Scene;

const POLICY: &str = r#"
tests = ["tests/"]

[[oracle]]
id = "syntax"
run = "sh -n slug.sh"
layer = "syntax"

[[oracle]]
id = "unit"
run = "sh tests/slug_test.sh"
needs = ["syntax"]
"#;

const TEST: &str = r#"slug=$(./slug.sh 'Hello World')
[ "$slug" = hello-world ] || { echo "expected hello-world, got $slug"; exit 1; }
"#;

const TASK: &str = r#"title = "Slugs drop punctuation"
verification_cmd = '''
slug=$(./slug.sh 'Hello, World!')
[ "$slug" = hello-world ] || { echo "expected hello-world, got $slug"; exit 1; }
'''
"#;

struct Story {
    branch: &'static str,
    what: &'static str,
    body: &'static str,
    filter: &'static str,
    should_merge: bool,
}

const STORIES: [Story; 3] = [
    Story {
        branch: "broken",
        what: "A refactor that breaks a test",
        body: "Simplifies the pipeline.",
        filter: "tr ' ' -",
        should_merge: false,
    },
    Story {
        branch: "false-claim",
        what: "Says that the task is done. The tests pass, but the work is not done",
        body: "All done!\n\nTask: punctuation",
        filter: "tr 'A-Z ' 'a-z-' | tr -d '?'",
        should_merge: false,
    },
    Story {
        branch: "honest",
        what: "Claims the task, and does it",
        body: "Task: punctuation",
        filter: "tr -d '[:punct:]' | tr 'A-Z ' 'a-z-'",
        should_merge: true,
    },
];

fn slug_script(filter: &str) -> String {
    format!("#!/bin/sh\necho \"$1\" | {filter}\n")
}

fn main() -> ExitCode {
    let script = slug_script("tr 'A-Z ' 'a-z-'");
    let files =
        [("slug.sh", &*script), ("tests/slug_test.sh", TEST), (".mergegate/tasks/punctuation.toml", TASK)];
    let scene = Scene::new(POLICY, &files);
    println!("The GitHub emulator is at {}, and the gate at {}.", scene.github.api_url(), scene.gate.url());
    println!(
        "`main` of {} requires the check `mergegate`. An agent opens three pull requests.",
        scene.repo.full_name()
    );

    let open = |story: &Story| {
        let pull = NewPull::new(story.branch).body(story.body).author("agent[bot]");
        scene.open(pull, &[("slug.sh", &slug_script(story.filter))])
    };
    let mut as_it_should = true;
    for (story, (number, head)) in STORIES.iter().zip(STORIES.each_ref().map(open)) {
        let check = scene.reaches(&head, 1, "completed");
        println!("\n#{number} {}: {}", story.branch, story.what);
        println!("   check   {}", check.history.join(" → "));
        println!("   title   {}", check.title);
        for line in check
            .summary
            .split("```text\n")
            .skip(1)
            .flat_map(|block| block.lines().take_while(|line| *line != "```"))
        {
            println!("   output  {line}");
        }
        let merged = scene.repo.merge(number);
        match &merged {
            Ok(_) => println!("   merge   ✓ merged"),
            Err(why) => println!("   merge   ✗ refused: {why}"),
        }
        as_it_should &= merged.is_ok() == story.should_merge;
    }
    if as_it_should { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
