use mergegate_core::{Cause, CommitId, EntryKind, RuleId, Status};
use mergegate_policy::*;

const POLICY: &str = r#"
version = 1
tests = ["tests/"]
protected = ["ci/check.sh"]
unchecked = ["docs/", "*.txt"]

[setup]
run = "install"
inputs = ["requirements.txt"]

[[oracle]]
id = "build"
run = "build"
paths = ["src/"]

[[oracle]]
id = "web"
run = "web"
paths = ["web/"]
needs = ["build"]

[[oracle]]
id = "sql"
run = "sql"
paths = ["*.sql"]

[[oracle]]
id = "spelling"
run = "spelling"
"#;

fn commit(name: &str) -> CommitId {
    mergegate_core::Digest::of(&name)[..40].parse().unwrap()
}

fn config() -> RepoConfig {
    let task = |id: &str, text: &str| (id.to_owned(), Task::parse(id, text.as_bytes()));
    let tasks = [
        task("slug", "title = 'Slugs'\nverification_cmd = 'verify'\nissue = 12"),
        task("broken", "issue = 13"),
    ];
    RepoConfig { lock: None, policy: Policy::parse(POLICY.as_bytes()).unwrap(), tasks: tasks.into() }
}

fn change(paths: &[&str]) -> Change {
    Change {
        base_is_trusted: true,
        paths: paths
            .iter()
            .map(|path| ChangedPath {
                path: (*path).into(),
                kind: Some(EntryKind::File),
                ..ChangedPath::default()
            })
            .collect(),
        differs_from_trusted: paths.iter().map(|path| (*path).into()).collect(),
        ..Change::new(commit("head"), commit("base"), commit("tip"), Context::of_branch())
    }
}

fn oracles(paths: &[&str]) -> String {
    let steps = plan(&config(), &change(paths)).steps.into_iter();
    let ids = steps.filter_map(|step| match step {
        Step::Oracle { id, applies: true, .. } => Some(id),
        _ => None,
    });
    ids.collect::<Vec<_>>().join(" ")
}

fn findings(change: &Change) -> Vec<(RuleId, Status)> {
    let steps = plan(&config(), change).steps.into_iter();
    let finding = |step| match step {
        Step::Finding(finding) => Some((finding.rule, finding.status)),
        _ => None,
    };
    steps.filter_map(finding).collect()
}

/// The commit of each source of the head's layer, whether it sees only inputs, and whether it is shared.
fn layer_sources(change: &Change) -> Vec<(CommitId, bool, bool)> {
    let layer =
        plan(&config(), change).job(&JobId::Setup("default".into())).unwrap().job.layer.clone().unwrap();
    layer
        .sources
        .into_iter()
        .map(|source| (source.tree.revision.head, source.inputs.is_some(), source.shared))
        .collect()
}

#[test]
fn paths_pick_the_oracles() {
    const ALL: &str = "build web sql spelling";
    assert_eq!(oracles(&["src/a.py", "docs/a.rst"]), "build spelling");
    assert_eq!(oracles(&["web/a.js"]), "build web spelling", "a needed oracle runs too");
    assert_eq!(oracles(&["docs/a.sql"]), "", "unchecked paths are left out first");
    assert_eq!(oracles(&["src/a.py", "Makefile"]), ALL, "no oracle claims the Makefile");
    assert_eq!(oracles(&["requirements.txt"]), ALL, "an input counts even where unchecked lists it");
    assert_eq!(oracles(&[]), ALL);
}

#[test]
fn an_unchecked_change_plans_no_job() {
    assert!(plan(&config(), &change(&["docs/a.rst"])).jobs.is_empty());
}

#[test]
fn changing_the_config_is_held_unless_it_has_landed() {
    for path in ["ci/check.sh", ".mergegate/notes.txt", ".mergegate"] {
        let edit = change(&[path]);
        assert_eq!(findings(&edit), [(RuleId::PROTECTED, Status::Hold)], "{path}");
        assert_eq!(findings(&Change { differs_from_trusted: [].into(), ..edit }), []);
    }
    assert_eq!(findings(&change(&[".mergegate.md", "ci"])), []);
}

#[test]
fn a_link_in_place_of_a_protected_folder_is_held() {
    let mut link = change(&["ci"]);
    link.paths[0].kind = Some(EntryKind::Link);
    assert_eq!(findings(&link), [(RuleId::PROTECTED, Status::Hold)]);
}

#[test]
fn only_a_trusted_commit_builds_a_shared_layer() {
    assert_eq!(
        layer_sources(&change(&["src/a.py"])),
        [(commit("base"), true, true), (commit("head"), false, false)]
    );
    let new_dependency = change(&["requirements.txt"]);
    assert_eq!(
        layer_sources(&new_dependency),
        [(commit("head"), true, false), (commit("head"), false, false)]
    );
    let on_a_side_branch = Change { base_is_trusted: false, ..change(&["src/a.py"]) };
    assert_eq!(layer_sources(&on_a_side_branch)[0], (commit("tip"), true, true));
    let side_branch_has_its_own =
        Change { differs_from_trusted: ["requirements.txt".into()].into(), ..on_a_side_branch };
    assert!(layer_sources(&side_branch_has_its_own).iter().all(|(_, _, shared)| !shared));
}

#[test]
fn a_fork_never_runs_its_own_files_with_a_network() {
    assert_eq!(
        layer_sources(&Change { context: Context::of_fork(), ..change(&["src/a.py"]) }),
        [(commit("base"), true, true)]
    );
    assert_eq!(layer_sources(&Change { context: Context::of_fork(), ..change(&["requirements.txt"]) }), []);
}

#[test]
fn each_form_of_claim_finds_its_task() {
    for claim in [Claim::Id("Slug".into()), Claim::Prose("slug".into()), Claim::Issue(12)] {
        let plan = plan(&config(), &Change { claims: [claim].into(), ..change(&["docs/a"]) });
        let on_base = &plan.job(&JobId::TaskOnBase("slug".into())).unwrap().job;
        assert_eq!(
            (on_base.tree.revision.head, on_base.tree.overlays[2].revision.head),
            (commit("base"), commit("head"))
        );
    }
}

#[test]
fn unknown_and_broken_tasks_are_unusable() {
    let cause = |claim| match plan(&config(), &Change { claims: [claim].into(), ..change(&[]) }).steps.pop() {
        Some(Step::Task(TaskStep::Unverified { cause, .. })) => cause,
        other => panic!("{other:?}"),
    };
    assert_eq!(cause(Claim::Id("slugg".into())), Cause::UnknownTask { meant: Some("slug".into()) });
    assert_eq!(cause(Claim::Id("../policy".into())), Cause::UnknownTask { meant: None });
    assert_eq!(cause(Claim::Issue(13)), Cause::InvalidTask);
}

#[test]
fn a_job_survives_serialization() {
    for planned in plan(&config(), &Change { claims: [Claim::Issue(12)].into(), ..change(&[]) }).jobs {
        let copy: Job = serde_json::from_str(&serde_json::to_string(&planned.job).unwrap()).unwrap();
        assert_eq!(copy.digest(), planned.job.digest());
    }
}

#[test]
fn results_are_grouped_by_layer() {
    let text = "version = 1\noracle = [{ id = 'e2e', run = 'x', layer = 'system' }, { id = 'unit', run = 'x' }, { id = 'lint', run = 'x', layer = 'syntax' }]";
    let config = RepoConfig { lock: None, policy: Policy::parse(text.as_bytes()).unwrap(), tasks: [].into() };
    let jobs: Vec<String> =
        plan(&config, &change(&[])).jobs.iter().map(|planned| planned.job.id.to_string()).collect();
    assert_eq!(jobs, ["lint", "unit", "e2e"]);
}
