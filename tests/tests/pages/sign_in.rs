//! Signing in and out, cookies and headers.

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::{GitHub, NewPull};
use mergegate_tests::harness::{ADMIN_TOKEN, Project, UNIT_FAILS, assert_has, assert_lacks};

use crate::pages::{FINE, POLICY, Visitor, judged, location};

#[test]
fn a_sign_in_counts_only_where_it_began_and_only_until_its_sign_out() {
    let scene = scene_with_sign_in(Project::new(POLICY, &[FINE]), &[]);
    let visitor = || Visitor::at(scene.gate.url());
    let (mut first, mut second) = (visitor(), visitor());
    let callback = first.authorize(&scene, Some("maintainer"), "//elsewhere.example");
    assert_has(&second.page(&callback), "did not start here");
    let own_callback = second.authorize(&scene, Some("other"), "");
    assert_has(&second.page(&callback), "did not start here");

    // With its own state and another's code, the proof for the code is wrong.
    let part =
        |url: &str, name: &str| url.split(['?', '&']).find(|pair| pair.starts_with(name)).unwrap().to_owned();
    let foreign_code = part(&visitor().authorize(&scene, Some("maintainer"), ""), "code=");
    let mixed = format!("sign-in/callback?{}&{foreign_code}", part(&own_callback, "state="));
    assert_has(&second.page(&mixed), "invalid_grant");
    let declined = second.authorize(&scene, None, "");
    assert_has(&second.page(&declined), "declined on GitHub");
    assert_eq!(second.post("sign-in", &[("token", ADMIN_TOKEN)]).status(), 403);
    assert_eq!(visitor().post("sign-in", &[("token", ADMIN_TOKEN), ("form_token", "")]).status(), 403);
    assert_lacks(&second.page("runs"), "Sign out");

    assert_eq!(location(&first.get(&callback)), "/runs");
    let (mut copy, form_token) =
        (Visitor { cookies: first.cookies.clone(), ..visitor() }, first.form_token("runs"));
    assert_eq!(first.post("sign-out", &[]).status(), 403);
    assert_has(&copy.page("runs"), "maintainer");
    assert_eq!(location(&first.post("sign-out", &[("form_token", &form_token)])), "/runs");
    assert_lacks(&copy.page("runs"), "maintainer");

    for secret in [scene.github.client_secret(), scene.github.user_tokens()[0].secret.clone()] {
        assert_lacks(&scene.gate.log(), &secret);
    }
}

#[test]
fn behind_a_proxy_with_a_prefix_links_and_cookies_stay_below_it() {
    let public_url = ("MERGEGATE_PUBLIC_URL", "https://ci.example/gate/");
    let scene = scene_with_sign_in(Project::new(POLICY, &[FINE]), &[public_url]);
    scene.github.set_callback_urls(&["https://first.example", "https://ci.example/gate/sign-in/callback"]);
    let (run, head) = judged(&scene, NewPull::new("a"), &[("state", "broken\n")], UNIT_FAILS);
    assert_eq!(scene.checks(&head)[0].details_url, format!("https://ci.example/gate/{run}"));

    let mut visitor = Visitor::at(scene.gate.url());
    let callback = visitor.authorize(&scene, Some("maintainer"), &run);
    let signed_in = visitor.get(&callback);
    assert_eq!(location(&signed_in), format!("/gate/{run}"));
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert_has(cookie, "; HttpOnly; SameSite=Lax; Secure; Path=/gate/; Max-Age=28800");

    for path in ["runs", &run, "tasks", "brief", "traces", "sign-in", "no-such-page"] {
        let reply = visitor.get(path);
        let [policy, sniffing, caching] =
            ["content-security-policy", "x-content-type-options", "cache-control"]
                .map(|name| reply.headers()[name].to_str().unwrap().to_owned());
        assert!(
            policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"),
            "{policy}"
        );
        assert_eq!((policy.contains("unsafe"), &*sniffing, &*caching), (false, "nosniff", "no-store"));
        let page = reply.text().unwrap();
        assert_has(&page, "<base href=\"/gate/\">");
        assert_eq!(page.matches("=\"/").count(), 1, "{page}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let (project, github) = (Project::empty(), GitHub::start());
    project.write(&[("key.pem", &github.private_key_pem())]);
    let api_url = format!("--github-api-url={}", github.api_url());
    let serve = [
        "serve",
        "--app-id=1",
        "--private-key-file=key.pem",
        "--webhook-secret=secret",
        "--listen=127.0.0.1:0",
    ];
    for (flag, why) in [
        ("--client-id=id", "set both MERGEGATE_CLIENT_ID and MERGEGATE_CLIENT_SECRET"),
        ("--public-url=https://ci.example/?gate", "MERGEGATE_PUBLIC_URL may have a plain path"),
    ] {
        project.run(&[&serve[..], &[flag, &api_url]].concat()).exits(2).says(why);
    }
}
