use mergegate_tests::emulator::{Fault, MergeMethod, Rules};
use mergegate_tests::harness::Project;

use crate::ops::clinic::{Clinic, Report, policy};

const MAIN: &str = "acme/widget:main";

fn gated() -> Rules {
    loose().strict()
}

/// A head that is behind its target may land.
fn loose() -> Rules {
    Rules::default().check("mergegate")
}

impl Clinic {
    fn as_app(&self) -> Report {
        self.doctor(&["acme/widget"])
    }

    fn as_admin(&self) -> Report {
        self.doctor(&["acme/widget", "--github-token", &self.github.admins_token()])
    }

    /// With this ruleset, for one look.
    fn under(&self, rules: Rules) -> Report {
        let id = self.repo.add_ruleset("main", rules);
        let report = self.as_admin().about(MAIN);
        self.repo.delete_ruleset(id);
        report
    }
}

/// Each way round the boundary, with what doctor must say of it and nothing else.
fn ways_round() -> [(Rules, &'static str); 11] {
    [
        (gated(), ""),
        (loose(), "merge_test=problem"),
        (Rules::default().check("lint").strict(), "required=problem other_checks=warning"),
        (Rules::default().unpinned_check("mergegate").strict(), "pinned=problem"),
        (Rules::default().foreign_check("mergegate").strict(), "pinned=problem"),
        (gated().check("mergegate advisory"), "other_checks=problem"),
        (gated().foreign_check("CodeRabbit / Review"), "other_checks=problem"),
        (gated().foreign_check("maintain docs"), "other_checks=warning"),
        (gated().approvals(1), "bot_approvals=problem"),
        (gated().approvals(1).code_owner_review(), ""),
        (gated().resolved_conversations(), "conversations=problem"),
    ]
}

#[test]
fn each_way_round_classic_protection_is_reported() {
    let clinic = Clinic::new();
    assert_eq!(clinic.as_app().about(MAIN).troubles(), "required=problem merge_test=problem");
    clinic.github.grant_app_permission("administration", "read");
    for (rules, troubles) in ways_round() {
        clinic.repo.set_protection("main", rules.clone().enforce_admins());
        assert_eq!(clinic.as_app().about(MAIN).troubles(), troubles, "{rules:?}");
    }
    clinic.repo.set_protection("main", gated());
    assert_eq!(
        clinic.as_app().about(MAIN).finds("bypass", "problem", "repository admins").troubles(),
        "bypass=problem"
    );
}

#[test]
fn each_way_round_a_ruleset_is_reported() {
    let clinic = Clinic::new();
    assert_eq!(clinic.under(gated()).troubles(), "force_pushes=warning");
    // Classic protection that asks for nothing still blocks force-pushes.
    clinic.repo.set_protection("main", Rules::default());
    for (rules, troubles) in ways_round() {
        assert_eq!(clinic.under(rules.clone()).troubles(), troubles, "{rules:?}");
    }
    let open = gated().admins_bypass().bypass("Integration", Some(77), "pull_request");
    clinic.under(open.clone()).finds("bypass", "problem", "repository admins, App 77");
    clinic.repo.set_protection("main", Rules::default().unpinned_check("mergegate").enforce_admins());
    assert_eq!(clinic.under(open.clone()).troubles(), "bypass=problem");
    clinic.repo.set_protection("main", gated().enforce_admins());
    assert_eq!(clinic.under(open).troubles(), "");
}

#[test]
fn what_github_hides_is_never_fine() {
    let clinic = Clinic::new();
    let id = clinic.repo.add_ruleset("main", gated().admins_bypass());
    clinic.as_app().finds("bypass", "unread", "MERGEGATE_GITHUB_TOKEN");
    clinic.doctor(&["acme/widget", "--github-token", "ghp_mistyped"]).finds("bypass", "unread", "401");
    clinic.repo.delete_ruleset(id);

    clinic.repo.set_protection("main", loose().resolved_conversations());
    let report = clinic.as_app().about(MAIN);
    assert_eq!(
        report.finds("conversations", "unread", "administration: read").troubles(),
        "bypass=problem force_pushes=unread bot_approvals=unread conversations=unread merge_test=unread"
    );
    assert_eq!(
        clinic.as_admin().about(MAIN).troubles(),
        "bypass=problem conversations=problem merge_test=problem"
    );
}

#[test]
fn a_read_that_fails_makes_no_problem_fine_and_invents_none() {
    let clinic = Clinic::new();
    clinic.push_policy("main", &policy("mode = 'shadow'\ntest = 'merge'\nbranches = ['release/*']"));
    clinic.repo.set_protection("main", loose().foreign_check("ai-review").approvals(1));
    clinic.repo.add_ruleset("main", loose().admins_bypass().resolved_conversations());
    let whole = clinic.as_admin();
    let is_problem =
        |finding: &&serde_json::Value| finding["state"] == "problem" && finding["subject"] == MAIN;
    let problems: Vec<_> = whole.0.iter().filter(is_problem).map(|finding| &finding["id"]).collect();
    assert_eq!(
        problems,
        ["bypass", "other_checks", "bot_approvals", "conversations", "shadow", "merge_test"]
    );

    for path in ["/contents/", "widget/branches", "/protection", "/rules/", "/rulesets/"] {
        clinic.github.inject(Fault::refuse("GET", path, 403).always());
        let partial = clinic.as_admin().about(MAIN);
        clinic.github.clear_faults();
        assert!(partial.troubles().contains("=unread"), "{path}");
        for finding in &partial.0 {
            let is_wrong =
                finding["state"] == if problems.contains(&&finding["id"]) { "fine" } else { "problem" };
            assert!(!is_wrong, "without {path}: {finding}");
        }
    }
    let writes = clinic.github.requests().into_iter().filter(|request| request.method != "GET");
    assert!(writes.map(|request| request.path).all(|path| path.ends_with("/access_tokens")));
    assert!(
        clinic
            .github
            .issued_tokens()
            .iter()
            .all(|token| token.permissions.values().all(|level| level == "read"))
    );
}

#[test]
fn the_policy_and_the_protection_must_fit_together() {
    let clinic = Clinic::new();
    clinic.repo.set_protection("main", Rules::default());
    clinic.push_policy("main", &policy("mode = 'shadow'"));
    assert_eq!(
        clinic.as_admin().about(MAIN).troubles(),
        "required=warning shadow=warning merge_test=warning"
    );
    assert_eq!(clinic.under(gated()).troubles(), "shadow=problem");

    clinic.push_policy("main", &format!("\u{feff}{}", policy("test = 'merge' # é").replace('\n', "\r\n")));
    assert_eq!(clinic.under(loose()).troubles(), "merge_test=problem");
    assert_eq!(clinic.under(gated()).troubles(), "");
    assert_eq!(clinic.under(loose().merge_queue(MergeMethod::Squash)).troubles(), "");

    clinic.push_policy("main", &policy("tets = []"));
    clinic.under(gated()).finds("policy", "problem", "did you mean");
    let bare = Project::empty();
    bare.commit("Start again", &[]);
    clinic.repo.push(&bare.root(), "main", "main");
    clinic.under(gated()).finds("policy", "problem", "mergegate init");
}

#[test]
fn each_trusted_branch_needs_the_check_of_its_own_name() {
    let clinic = Clinic::new();
    clinic.push_policy("main", &policy("branches = ['release/*']"));
    for branch in ["release/1", "release/é#2", "mine/release/3"] {
        clinic.push_policy(branch, &policy("test = 'merge'"));
    }
    clinic.repo.set_protection(
        "release/1",
        Rules::default().check("mergegate: release/1").strict().enforce_admins(),
    );
    clinic.repo.set_protection("release/é#2", loose());
    let report = clinic.as_admin();
    assert_eq!(report.about("acme/widget:release/1").troubles(), "");
    let misnamed = report.about("acme/widget:release/é#2");
    misnamed.finds("other_checks", "problem", "Require `mergegate: release/é#2`");
    assert_eq!(misnamed.troubles(), "required=problem other_checks=problem merge_test=problem");
    assert!(report.0.iter().all(|finding| finding["subject"] != "acme/widget:mine/release/3"));

    let report = clinic.doctor(&["acme/widget", "--branch", "mine/release/3", "--branch", "gone"]);
    assert_eq!(report.about("acme/widget:mine/release/3").troubles(), "required=problem merge_test=problem");
    report.about("acme/widget:gone").finds("branches", "problem", "no such branch");

    clinic.repo.rename("gadget");
    clinic.as_app().finds("installed", "problem", "may have changed");
}

#[test]
fn c6_the_free_plan_is_named_and_the_apps_permissions_are_not_blamed() {
    let clinic = Clinic::new();
    clinic.repo.move_to_free_plan();
    for report in [clinic.as_app(), clinic.as_admin()] {
        report.finds("required", "problem", "Free plan cannot require a check");
        assert!(!report.about(MAIN).troubles().contains("unread"), "{:#?}", report.0);
    }
    clinic.repo.set_private(false);
    clinic.as_app().finds("required", "problem", "Require the check");
}
