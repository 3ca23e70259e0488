use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use mergegate_tests::emulator::{Fault, GitHub};
use mergegate_tests::harness::{Outcome, assert_has, assert_lacks, mergegate};
use serde_json::json;
use tempfile::TempDir;

use crate::ops::registrar::{Running, visit};

const PUBLIC_URL: &str = "https://gate.invalid/prefix";

struct Place {
    github: GitHub,
    dir: TempDir,
}

impl Place {
    fn new(github: GitHub) -> Self {
        Self { github, dir: TempDir::new().unwrap() }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join("our gate").join(name)
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.file("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn setup(&self, arguments: &[&str]) -> Command {
        let mut command = mergegate();
        command.current_dir(self.dir.path()).env("MERGEGATE_GITHUB_API_URL", self.github.api_url());
        command
            .env("MERGEGATE_PUBLIC_URL", format!("{PUBLIC_URL}/"))
            .env("MERGEGATE_CONFIG", "our gate/config.toml");
        command.arg("setup").args(arguments);
        command
    }

    fn settings(&self) -> toml::Table {
        fs::read_to_string(self.file("config.toml")).unwrap().parse().unwrap()
    }

    fn conversions(&self) -> usize {
        self.github.requests().iter().filter(|request| request.path.ends_with("/conversions")).count()
    }
}

#[test]
fn the_app_gets_the_fewest_permissions_and_its_secrets_stay_private() {
    let place = Place::new(GitHub::start());
    let github = &place.github;
    let mut setup = Running::start(&mut place.setup(&["--name", "Gate \"<b>\" é"]));
    setup.close_terminal_input();
    let form = setup.form_on_loopback();
    assert!(form.action.starts_with(&format!("{}/settings/apps/new?state=", github.web_url())));
    assert_eq!(form.manifest["name"], "Gate \"<b>\" é");
    assert_eq!(form.manifest["hook_attributes"]["url"], format!("{PUBLIC_URL}/webhook"));
    assert_eq!(form.manifest["callback_urls"], json!([format!("{PUBLIC_URL}/sign-in/callback")]));
    let last_page = visit(&form.submit()).text().unwrap();
    assert_has(&last_page, "/apps/mergegate/installations/new");
    let outcome = setup.outcome().exits(0).says("our gate/config.toml'");

    let permissions = json!({ "checks": "write", "contents": "read", "issues": "write", "merge_queues": "read", "metadata": "read", "pull_requests": "write" });
    assert_eq!(json!(github.app_permissions()), permissions);
    let events = "issue_comment merge_group pull_request pull_request_review push repository check_run";
    assert_eq!(github.app_events().join(" "), events);

    let mode = |name: &str| fs::metadata(place.file(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "config.toml", "private-key.pem"].map(mode), [0o700, 0o600, 0o600]);
    let settings = place.settings();
    let setting = |key: &str| settings[key].as_str().unwrap();
    assert_eq!(fs::read_to_string(setting("private_key_file")).unwrap(), github.private_key_pem());
    assert_eq!(
        ["webhook_secret", "client_id", "client_secret"].map(setting),
        [github.webhook_secret(), github.client_id(), github.client_secret()]
    );
    assert_ne!(setting("admin_token"), setting("ingest_token"));
    let secrets = ["webhook_secret", "client_secret", "admin_token", "ingest_token"].map(setting);
    for secret in secrets.into_iter().chain(github.private_key_pem().lines().nth(1)) {
        assert!(secret.len() >= 32);
        assert_lacks(&format!("{}{}{last_page}", outcome.stdout, outcome.stderr), secret);
    }
    assert_has(&outcome.stdout, &fs::read_to_string(place.file("ruleset.json")).unwrap());
    assert_eq!(github.violations(), Vec::<String>::new());
}

#[test]
fn a_headless_server_takes_the_pasted_address_also_on_enterprise_server() {
    let place = Place::new(GitHub::start_enterprise());
    let mut setup = Running::start(&mut place.setup(&["--headless", "--org", "acme", "--read-protection"]));
    let form = setup.form_in_link();
    assert!(
        form.action.starts_with(&format!("{}/organizations/acme/settings/apps/new", place.github.web_url()))
    );
    let address = form.submit();

    setup.paste("../../app");
    setup.tells("expected the address that GitHub sent you to");
    setup.paste("0123abcd");
    setup.tells("GitHub does not know this code");
    assert_eq!(place.files(), [""; 0]);
    setup.paste(&format!("  {address}\r"));
    setup.outcome().exits(0).says("Created the App `mergegate acme`");
    assert_eq!(place.github.app_permissions()["administration"], "read");
    assert_eq!(place.settings()["github_api_url"].as_str().unwrap(), place.github.api_url());
}

#[test]
fn a_code_from_another_run_counts_only_when_pasted_alone() {
    let place = Place::new(GitHub::start());
    let mut first = Running::start(&mut place.setup(&[]));
    let old_address = first.form_on_loopback().submit();
    first.interrupt();
    first.outcome().exits(130);

    let mut setup = Running::start(&mut place.setup(&[]));
    let link = setup.tells("/start/");
    let (page, old_query) = (link.split_once("/start/").unwrap().0, old_address.split_once('?').unwrap().1);
    let code = old_query.split(['=', '&']).nth(1).unwrap();
    assert_eq!(visit(&format!("{page}/start/another")).status(), 404);
    assert_eq!(visit(&format!("{page}/created?{old_query}")).status(), 400);
    assert_eq!(visit(&format!("{page}/created?code={code}")).status(), 400);
    setup.paste(&old_address);
    setup.tells("not from this run");
    assert_eq!(place.conversions(), 0);
    setup.paste(code);
    setup.outcome().exits(0);
}

#[test]
fn the_code_is_spent_only_when_its_answer_can_be_stored() {
    let place = Place::new(GitHub::start());
    let mut setup = Running::start(&mut place.setup(&[]));
    let address = setup.form_on_loopback().submit();

    fs::write(place.file("private-key.pem"), "another key").unwrap();
    assert_has(&visit(&address).text().unwrap(), "setup replaces nothing");
    assert_eq!(fs::read_to_string(place.file("private-key.pem")).unwrap(), "another key");
    assert_eq!(place.conversions(), 0);
    fs::remove_file(place.file("private-key.pem")).unwrap();

    place.github.inject(Fault::refuse("POST", "/conversions", 502));
    assert_has(&visit(&address).text().unwrap(), "GitHub answered 502");
    assert_eq!(visit(&address).status(), 200);
    setup.outcome().exits(0);
    assert_eq!(place.files(), ["config.toml", "private-key.pem", "ruleset.json"]);
}

#[test]
fn what_would_fail_later_is_refused_before_there_is_an_app() {
    let place = Place::new(GitHub::start_enterprise());
    let refused = |arguments: &[&str], why: &str| Outcome::of(&mut place.setup(arguments)).exits(2).says(why);
    refused(&["--github-api-url", &place.github.web_url()], "https://HOST/api/v3");
    refused(&["--public-url", "gate.invalid"], "starts with https://");
    refused(&["--public-url", "https://gate.invalid/webhook"], "leave out /webhook");
    refused(&["--org", "acme/widget"], "the organization's URL");
    refused(&["--name", &"n".repeat(35)], "1 to 34 characters");
    refused(&["--config", "our gate"], "is a folder");
    assert_eq!(place.files(), [""; 0]);

    symlink(place.file("elsewhere"), place.file("private-key.pem")).unwrap();
    refused(&[], "private-key.pem: it exists");
    fs::write(place.file("config.toml"), "not even TOML").unwrap();
    refused(&[], "config.toml: it exists");
    refused(&["--config", "our gate/config.toml/below"], "cannot write");
    assert_eq!(place.files(), ["config.toml", "private-key.pem"]);
    assert_eq!(fs::read_to_string(place.file("config.toml")).unwrap(), "not even TOML");
}
