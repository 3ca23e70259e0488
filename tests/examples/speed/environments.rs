//! What tools and services add to a job.

use mergegate_tests::harness::Project;

use crate::measure::{medians, oracles, row, timed};

const TOOLS: &str = "[setup]\ntools = ['python=3.13', 'uv', 'nodejs=22']\n";
const SERVICE: &str = "[[service]]\nid = 'db'\nuse = 'postgres'\n";

pub fn ready() {
    let bare = Project::new(&oracles(1, "true"), &[]);
    let beside_it = |policy: String| {
        let mut project = Project::new(&policy, &[]);
        project.set_env("MERGEGATE_DATA_DIR", bare.data_dir());
        project
    };
    let with_service =
        |more: &str| beside_it(format!("{SERVICE}{more}{}services = ['db']\n", oracles(1, "true")));
    let [tools, second] = [(); 2].map(|()| beside_it(format!("{TOOLS}{}", oracles(1, "true"))));
    let (postgres, named) = (with_service(""), with_service("user = 'shop'\ndatabase = 'shop'\n"));
    let check = |project: &Project| timed(&mut project.command(&["check", "--fresh"]));
    let (first_time, second_time) = (check(&tools), check(&second));
    let [bare, tools, postgres, named] = medians(
        20,
        [&mut || check(&bare), &mut || check(&tools), &mut || check(&postgres), &mut || check(&named)],
    );
    row("`check --fresh`, one trivial oracle, with Python, uv and Node", tools, "With no tools", bare, "ms");
    row("The same, with a fresh PostgreSQL", postgres, "With no service", bare, "ms");
    row("The same, with a `user` and a `database`", named, "With no service", bare, "ms");
    row(
        "The first `check` of a second repository with those tools",
        second_time,
        "That of the first",
        first_time,
        "ms",
    );
}
