use std::fs;

use mergegate_tests::emulator::Fault;
use mergegate_tests::harness::Gate;

use crate::ops::clinic::{Clinic, policy};

#[test]
fn a_key_that_github_refuses_leaves_the_rest_unread() {
    let clinic = Clinic::new();
    let rest = "permissions=unread events=unread installations=unread webhook=unread deliveries=unread";
    let report = clinic.doctor(&["--app-id", "1"]).about("the App");
    assert_eq!(report.finds("key", "problem", "for App 1").troubles(), format!("key=problem {rest}"));

    clinic.github.inject(Fault::rate_limit("GET", "/app", 30));
    assert_eq!(clinic.doctor(&[]).about("the App").troubles(), format!("key=unread {rest}"));

    fs::write(clinic.key_file(), "not a key").unwrap();
    clinic.doctor(&[]).finds("key", "problem", "not an RSA private key");
}

#[test]
fn permissions_and_events_are_neither_too_few_nor_too_many() {
    let clinic = Clinic::new();
    clinic.github.grant_app_permission("administration", "read");
    clinic.doctor(&[]).finds("permissions", "fine", "").finds("events", "fine", "");

    let events =
        ["issue_comment", "pull_request", "pull_request_review", "push", "repository", "merge_group"];
    clinic.github.set_app_events(&events);
    clinic.doctor(&[]).finds("events", "warning", "`check_run`");

    clinic.github.set_app_events(&events[..4]);
    clinic.github.set_app_permissions(&[
        ("checks", "read"),
        ("contents", "write"),
        ("administration", "write"),
        ("actions", "read"),
        ("issues", "write"),
        ("pull_requests", "write"),
    ]);
    let report = clinic.doctor(&[]);
    report.finds("events", "problem", "`merge_group`, `repository`");
    report.finds("permissions", "problem", "lacks `checks: write`, `merge_queues: read`");
    report.finds("permissions", "problem", "can push and merge").finds(
        "permissions",
        "problem",
        "lift protection",
    );
    report.finds("permissions", "warning", "`actions: read`").finds("installations", "fine", "`acme`");
}

#[test]
fn an_installation_must_be_there_active_and_up_to_date() {
    let clinic = Clinic::new();
    clinic.github.grant_app_permission("checks", "read");
    clinic.github.request_app_permission("checks", "write");
    clinic.doctor(&[]).finds("permissions", "fine", "").finds(
        "installations",
        "problem",
        "accepted `checks: write`",
    );

    clinic.github.suspend_installation();
    clinic.doctor(&["acme/widget"]).finds("installations", "problem", "suspended").finds(
        "installed",
        "unread",
        "",
    );

    clinic.github.delete_installation();
    let report = clinic.doctor(&["acme/widget"]);
    report.finds("installations", "problem", "/installations/new").finds(
        "installed",
        "problem",
        "not installed",
    );
}

#[test]
fn deliveries_are_judged_beside_a_running_gate() {
    let clinic = Clinic::new();
    clinic.doctor(&[]).finds("webhook", "problem", "no webhook").finds("deliveries", "unread", "sent none");

    let mut gate = Gate::start(&clinic.github, &[]);
    let (data_dir, url, secret) = (gate.data_dir(), gate.url().to_owned(), clinic.github.webhook_secret());
    let after_a_push = || {
        clinic.push_policy("topic", &policy(""));
        clinic.doctor(&["--data-dir", data_dir.to_str().unwrap(), "--public-url", &url])
    };
    assert_eq!(after_a_push().about("the App").troubles(), "");
    clinic.doctor(&["--public-url", "https://gate.invalid"]).finds(
        "webhook",
        "warning",
        "https://gate.invalid/webhook",
    );
    clinic.doctor(&["--webhook-secret", ""]).finds("webhook", "problem", "is not set");

    clinic.github.set_webhook_secret("another secret");
    after_a_push().finds("deliveries", "problem", "the same secret");
    clinic.github.set_webhook_secret(&secret);
    after_a_push().finds("deliveries", "warning", "1 of the last 3 failed");
    gate.kill();
    after_a_push().finds("deliveries", "problem", "Start `mergegate serve`");
}
