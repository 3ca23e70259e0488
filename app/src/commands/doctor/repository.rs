//! Finds the branches of a repository that the gate should guard, and the policy that judges each.

use mergegate_gate::github::{Inspection, check_name};

use super::boundary::Boundary;
use super::findings::{Finding, Findings};
use super::policy::TrustedPolicy;
use super::protection::Protection;

/// Each costs about five calls of the quota that verdicts need.
const MAX_LISTED_BRANCHES: usize = 50;

pub async fn inspect(github: &Inspection, name: &str, named_branches: &[String], findings: &mut Findings) {
    let (repo, default_branch) = match github.repository(name).await {
        Ok(Some(found)) => found,
        Ok(None) => {
            let message = "the App is not installed on a repository of this name";
            let fix =
                "Check the name, which may have changed, or add the repository to the App's installation.";
            return findings.add(name, [("installed", Finding::problem(message, fix))]);
        }
        Err(error) => return findings.add(name, [("installed", error.into())]),
    };
    let message = format!("the App can read it; its default branch is `{default_branch}`");
    findings.add(name, [("installed", Finding::fine(message))]);

    let default_policy = TrustedPolicy::read(github, &repo, &default_branch).await;
    let has_own_policy = |branch: &str| {
        branch != default_branch
            && default_policy.valid().is_some_and(|policy| policy.branches.matches(branch))
    };
    let mut listed = Vec::new();
    if default_policy.valid().is_some_and(|policy| !policy.branches.is_empty()) {
        match github.branch_names(&repo).await {
            Ok(all) => listed.extend(all.into_iter().filter(|branch| has_own_policy(branch))),
            Err(error) => findings.add(name, [("branches", error.into())]),
        }
    }
    listed.retain(|branch| !named_branches.contains(branch));
    if listed.len() > MAX_LISTED_BRANCHES {
        let all = listed.len();
        let message = format!("`branches` matches {all}, and only the first {MAX_LISTED_BRANCHES} were read");
        findings.add(name, [("branches", Finding::unread(message, "Name the others with --branch."))]);
        listed.truncate(MAX_LISTED_BRANCHES);
    }

    let others = named_branches.iter().chain(&listed).filter(|branch| **branch != default_branch);
    for branch in [&default_branch].into_iter().chain(others) {
        let subject = format!("{name}:{branch}");
        let Some(protection) = Protection::read(github, &repo, branch).await else {
            let fix = "Check its name, or push a first commit to it.";
            findings.add(&subject, [("branches", Finding::problem("there is no such branch", fix))]);
            continue;
        };
        let own_policy = match has_own_policy(branch) {
            true => Some(TrustedPolicy::read(github, &repo, branch).await),
            false => None,
        };
        let boundary = Boundary {
            app_id: github.app_id(),
            check: check_name(branch, &default_branch),
            policy: own_policy.as_ref().unwrap_or(&default_policy),
            protection: &protection,
        };
        findings.add(&subject, boundary.inspect());
    }
}
