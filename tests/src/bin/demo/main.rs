//! The real gate against the GitHub emulator: three pull requests and which of them can merge, then an
//! agent at work, and the pages that show it all.

mod agent;
mod tour;

use std::process::ExitCode;

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene};
use mergegate_tests::models::{Behaviour, Models, finding};

use self::tour::Tour;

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

const TEST: &str = r#"check() {
  slug=$(./slug.sh "$1")
  [ "$slug" = "$2" ] || { printf '\033[1;31mFAIL\033[0m expected %s, got %s\n' "$2" "$slug"; exit 1; }
  printf '\033[32mok\033[0m   %s\n' "$2"
}
check 'slug' slug
check 'Hello World' hello-world
"#;

const JUDGES: &str = "version = 1\n[[judge]]\nid = 'reviewer'\nmodel = 'emulated-model'\n";

struct Story {
    branch: &'static str,
    title: &'static str,
    what: &'static str,
    body: &'static str,
    filter: &'static str,
    should_merge: bool,
}

const STORIES: [Story; 3] = [
    Story {
        branch: "broken",
        title: "Simplify the pipeline",
        what: "A refactor that breaks a test",
        body: "Simplifies the pipeline.",
        filter: "tr ' ' -",
        should_merge: false,
    },
    Story {
        branch: "false-claim",
        title: "Strip question marks from slugs",
        what: "Says that the task is done. The tests pass, but the work is not done",
        body: "All done!\n\nTask: punctuation",
        filter: "tr 'A-Z ' 'a-z-' | tr -d '?'",
        should_merge: false,
    },
    Story {
        branch: "honest",
        title: "Drop punctuation from slugs",
        what: "Claims the task, and does it",
        body: "Task: punctuation",
        filter: "tr -d '[:punct:]' | tr 'A-Z ' 'a-z-'",
        should_merge: true,
    },
];

fn slug_script(filter: &str) -> String {
    format!("#!/bin/sh\necho \"$1\" | {filter}\n")
}

fn task(title: &str, text: &str, slug: &str) -> String {
    let test = format!(r#"[ "$slug" = {slug} ] || {{ echo "expected {slug}, got $slug"; exit 1; }}"#);
    format!("title = '{title}'\nverification_cmd = '''\nslug=$(./slug.sh '{text}')\n{test}\n'''\n")
}

fn main() -> ExitCode {
    let screenshots = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => None,
        [flag, folder] if flag == "--screenshots" => Some(folder.clone()),
        _ => {
            eprintln!("usage: scripts/demo [--screenshots FOLDER]");
            return ExitCode::from(2);
        }
    };
    let models = Models::start();
    let doubt = finding("slug.sh", 2, "echo \"$1\"", "minor", "echo takes a title such as -n for an option");
    models.script("emulated-model", Behaviour::Finds(vec![doubt]));
    let scene = set_up(&models);
    println!("The GitHub emulator is at {}, and the gate at {}.", scene.github.api_url(), scene.gate.url());
    println!(
        "`main` of {} requires the check `mergegate`. An agent opens three pull requests.",
        scene.repo.full_name()
    );
    if !tell_stories(&scene) {
        return ExitCode::FAILURE;
    }
    let work = agent::work(&scene);
    let tour = Tour::of(&scene, &work, &ask_for_approval(&scene));
    match screenshots {
        Some(folder) => tour.photograph(folder.as_ref()),
        None => tour.serve(),
    }
    ExitCode::SUCCESS
}

fn set_up(models: &Models) -> Scene {
    let files = [
        ("slug.sh", &*slug_script("tr 'A-Z ' 'a-z-'")),
        ("tests/slug_test.sh", TEST),
        (".mergegate/advisory.toml", JUDGES),
        (
            ".mergegate/tasks/punctuation.toml",
            &task("Slugs drop punctuation", "Hello, World!", "hello-world"),
        ),
        (
            ".mergegate/tasks/single-dashes.toml",
            &task("Slugs have no runs of dashes", "Fish & Chips", "fish-chips"),
        ),
        (".mergegate/tasks/accents.toml", &task("Slugs spell out accented letters", "Café", "cafe")),
        (".mergegate/tasks/manual.toml", "title = 'Write a manual page'\nkind = 'docs'\n"),
    ];
    let scene =
        scene_with_sign_in(Project::new(POLICY, &files), &[models.env(), vec![agent::INGEST]].concat());
    scene.github.set_browser_user(Some("maintainer"));
    scene
}

/// Returns whether exactly those merged that should.
fn tell_stories(scene: &Scene) -> bool {
    let open = |story: &Story| {
        let pull = NewPull::new(story.branch).title(story.title).body(story.body).author("agent[bot]");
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
    as_it_should
}

/// Returns the id of the run that is held.
fn ask_for_approval(scene: &Scene) -> String {
    let policy = format!("version = 1\n{POLICY}timeout = \"20m\"\n");
    let pull = NewPull::new("more-time").title("Give the unit tests more time").author("agent[bot]");
    let (number, head) = scene.open(pull, &[(".mergegate/policy.toml", &policy)]);
    let check = scene.concludes(&head, 1, "action_required");
    println!("\n#{number} more-time: Edits the policy that judges it\n   title   {}", check.title);
    check.external_id
}
