//! Where `setup` can connect, and which of its requests get the operator's token.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks};
use mergegate_tests::nats::{Nats, WORKER_KEY};

use super::servers::{INNER_NAME, Server, Tls, has_token};
use super::{TOKEN, policy, with_setup};

/// Prints the status of each request, which its arguments describe to curl.
const ASK: &str = "ask() { curl -sL -m 60 -o /dev/null -w '%{http_code} ' \"$@\" || true; }\n";

/// The operator's npm registry at `/team/`, which holds the file `a`. Returns it with its origin.
fn registry(project: &Project, tls: Option<&Tls>) -> (Server, String) {
    let server = Server::registry(project.beside("registry"), tls);
    let (scheme, place) =
        (if tls.is_some() { "https" } else { "http" }, format!("//127.0.0.1:{}", server.port));
    let npmrc = format!("@team:registry={scheme}:{place}/team/\n{place}/team/:_authToken={TOKEN}");
    project.write(&[("../home/.npmrc", &npmrc), ("../registry/team/a", ""), ("../registry/other/a", "")]);
    (server, format!("{scheme}:{place}"))
}

fn set_script(project: &Project, script: &str) {
    project.land(&[("setup.sh", &format!("{ASK}{script}"))]);
    project.branch("change");
}

#[test]
fn setup_cannot_reach_the_hosts_loopback_by_address_name_or_redirect() {
    let (project, bystander) = (with_setup("", "true", &[]), Server::bystander());
    let ((_registry, origin), port) = (registry(&project, None), bystander.port);
    let script = format!(
        "ask {origin}/team/a; ask '{origin}/team/to?http://127.0.0.1:{port}/'
         for host in 127.0.0.1 localhost '[::ffff:127.0.0.1]'; do
           ask http://$host:{port}/; ask --proxytunnel http://$host:{port}/; ask --noproxy '*' http://$host:{port}/
         done"
    );
    set_script(&project, &script);
    let outcome = project.check(&[]).is("pass");
    assert_eq!(bystander.heads(), [""; 0]);
    assert_eq!(project.log("setup.log").trim(), "200 403 403 000 000 403 000 000 403 000 000");
    outcome.says(&format!(
        "refused `127.0.0.1:{port}`, `[::ffff:7f00:1]:{port}`, `localhost:{port}`: not a public"
    ));
}

#[test]
fn the_token_goes_only_to_reads_of_its_own_registry() {
    let (mut project, tls) = (with_setup("", "true", &[]), Tls::new(false));
    let (registry, origin) = registry(&project, Some(&tls));
    let mirror = Server::registry(project.beside("registry"), None);
    project.write(&[("../authority.pem", &tls.authority)]);
    project.set_env("NODE_EXTRA_CA_CERTS", project.beside("authority.pem"));
    project.set_env("MERGEGATE_SETUP_REGISTRIES", format!("http://127.0.0.1:{}", mirror.port));
    let script = format!(
        "ask -D headers -H 'Host: other.invalid' -H 'X-HTTP-Method-Override: PUT' {origin}/team/a
         ask {origin}/other/a; ask --path-as-is {origin}/team/../other/a; ask {origin}/team/..%2fother/a
         ask '{origin}/team/to?/other/a'; ask '{origin}/team/to?http://127.0.0.1:{}/team/a'
         for method in PUT POST DELETE TRACE; do ask -X $method {origin}/team/a; done
         echo; cat headers ~/.npmrc",
        mirror.port
    );
    set_script(&project, &script);
    project.check(&[]).is("pass").says("the operator's registries can only be read");
    let log = project.log("setup.log");
    assert_has(&log, "200 401 401 401 401 401 403 403 403 403");
    assert_lacks(&log, "***");
    assert_lacks(&log.to_lowercase(), "cookie");
    let heads = [registry.heads(), mirror.heads()].concat();
    assert_eq!(heads.iter().filter(|head| has_token(head)).count(), 3);
    assert!(
        heads
            .iter()
            .all(|head| head.starts_with("GET") && !head.contains("PUT") && !head.contains("invalid"))
    );
}

#[test]
fn a_registrys_failure_is_not_the_authors() {
    let (mut project, tls) = (with_setup("", "true", &[]), Tls::new(false));
    let (registry, origin) = registry(&project, Some(&tls));
    project.land(&[(
        ".mergegate/policy.toml",
        &format!("version = 1\n{}", policy("true", "inputs = ['setup.sh']")),
    )]);
    project.branch("change");
    project.commit("Install more", &[("setup.sh", &format!("curl -fsS {origin}/team/absent"))]);
    project.check(&[]).is("error").says("could not be reached: invalid peer certificate");
    assert_eq!(registry.heads(), [""; 0]);

    project.write(&[("../authority.pem", &tls.authority)]);
    project.set_env("PIP_CERT", project.beside("authority.pem"));
    project.check(&[]).is("fail").says("404");
    project.replace("../home/.npmrc", TOKEN, "one-that-has-expired");
    project.check(&[]).is("error").says("did not accept the operator's credential");
}

/// The operator's proxy takes every request to the bystander, and no name here is looked up elsewhere.
#[test]
fn a_host_must_be_allowed_by_the_policy_and_by_the_operator() {
    let script = format!(
        "{ASK}ask http://both.invalid/; ask -p http://both.invalid/; ask http://policy.invalid/; ask http://operator.invalid/; ask http://localhost:$(cat port)/"
    );
    let bystander = Server::bystander();
    let (mut project, upstream) = (with_setup(&script, "true", &[]), Server::upstream(bystander.port));
    let policy = policy("true", "hosts = ['both.invalid', 'policy.invalid', 'localhost']");
    project.land(&[
        (".mergegate/policy.toml", &format!("version = 1\n{policy}")),
        ("port", &bystander.port.to_string()),
    ]);
    project.branch("change");
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        project.set_env(name, format!("http://gate:proxy-password@127.0.0.1:{}", upstream.port));
    }
    project.set_env("NO_PROXY", INNER_NAME);
    project.set_env("MERGEGATE_SETUP_HOSTS", "both.invalid, operator.invalid, localhost");
    let outcome = project.check(&[]).is("pass").says("`operator.invalid`: not in the policy's `hosts`");
    outcome
        .says("`policy.invalid`: not in the operator's `MERGEGATE_SETUP_HOSTS`")
        .says("not a public address");
    assert_eq!(project.log("setup.log").trim(), "200 200 403 403 403");
    assert!(upstream.heads().iter().all(|head| head.contains("both.invalid")), "{:?}", upstream.heads());

    project.set_env("MERGEGATE_SETUP_HOSTS", "https://both.invalid");
    project.run(&["check"]).exits(2).says("with no scheme");
}

#[test]
fn without_a_sandbox_the_proxy_still_holds_the_token_and_serves_no_other_user() {
    let project = with_setup("", "true", &[]);
    let (_registry, origin) = registry(&project, None);
    set_script(
        &project,
        &format!("ask {origin}/team/a; ask -x ${{http_proxy#*@}} {origin}/team/a; cat ~/.npmrc"),
    );
    project.check(&["--no-sandbox"]).is("pass");
    assert_eq!(project.log("setup.log"), format!("200 407 @team:registry={origin}/team/\n"));
}

#[test]
fn the_server_and_its_workers_have_the_same_proxy() {
    let (nats, bystander) = (Nats::start(), Server::bystander());
    for on_a_worker in [false, true] {
        let project = with_setup("", "test \"$(cat statuses)\" = '200 403 '", &[]);
        let (_registry, origin) = registry(&project, None);
        set_script(
            &project,
            &format!("(ask {origin}/team/a; ask http://127.0.0.1:{}/) > statuses", bystander.port),
        );
        let (npmrc, url) = (project.beside("home/.npmrc"), nats.url());
        let own = [("NPM_CONFIG_USERCONFIG", npmrc.to_str().unwrap()), ("NO_PROXY", "127.0.0.1")];
        let _worker = on_a_worker.then(|| nats.worker(&own));
        let with_workers = [("MERGEGATE_NATS_URL", url.as_str()), ("MERGEGATE_WORKER_KEY", WORKER_KEY)];
        let scene = Scene::of(project, if on_a_worker { &with_workers } else { &own });
        let (_, head) = scene.open(NewPull::new("change"), &[("code", "")]);
        assert_has(&scene.concludes(&head, 1, "success").summary, &format!("127.0.0.1:{}", bystander.port));
    }
    assert_eq!(bystander.heads(), [""; 0]);
}
