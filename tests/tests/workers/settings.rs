//! Settings that cannot work are named, and never quoted.

use mergegate_tests::emulator::GitHub;
use mergegate_tests::harness::{Outcome, assert_has, assert_lacks, mergegate};
use mergegate_tests::nats::{NATS_PASSWORD, Nats, WORKER_KEY};

#[test]
fn a_missing_or_short_key_and_a_bad_url_are_usage_errors() {
    let (nats, github, dir) = (Nats::start(), GitHub::start(), tempfile::tempdir().unwrap());
    let key_file = dir.path().join("key.pem");
    std::fs::write(&key_file, github.private_key_pem()).unwrap();
    let (url, api) = (nats.url(), github.api_url());
    let serve =
        ["serve", "--app-id=1", "--webhook-secret=s", "--listen=127.0.0.1:0", "--github-api-url", &api];
    for (url, key, complaint) in [
        (url.clone(), None, "MERGEGATE_NATS_URL needs MERGEGATE_WORKER_KEY"),
        (url.clone(), Some("too-short-a-key"), "MERGEGATE_WORKER_KEY: expected at least 32 characters"),
        (url.replace("nats:", "http:"), Some(WORKER_KEY), "MERGEGATE_NATS_URL: expected nats://HOST:PORT"),
    ] {
        for arguments in [&serve[..], &["worker"]] {
            let mut command = mergegate();
            command
                .args(arguments)
                .env("MERGEGATE_NATS_URL", &url)
                .envs(key.map(|key| ("MERGEGATE_WORKER_KEY", key)));
            command
                .env("MERGEGATE_PRIVATE_KEY_FILE", &key_file)
                .env("MERGEGATE_DATA_DIR", dir.path().join("data"));
            let said = Outcome::of(&mut command).exits(2).says(complaint).stderr;
            key.into_iter().chain([NATS_PASSWORD]).for_each(|secret| assert_lacks(&said, secret));
        }
    }
    Outcome::of(mergegate().arg("worker")).exits(2).says("a worker needs MERGEGATE_NATS_URL");
}

#[test]
fn a_worker_says_what_it_waits_for_and_keeps_its_folder_to_itself() {
    let nats = Nats::start();
    let worker = nats.worker(&[]);
    worker.says("no gate is connected to this NATS server");
    let mut twin = nats.worker(&[("MERGEGATE_DATA_DIR", worker.dir().join("data").to_str().unwrap())]);
    assert_eq!(twin.exit_code(), Some(2));
    assert_has(&twin.log(), "another worker uses");

    let unwelcome = nats.worker(&[("MERGEGATE_NATS_URL", &nats.url().replace(NATS_PASSWORD, "a-wrong-one"))]);
    assert_lacks(&unwelcome.says("authorization violation"), "a-wrong-one");
}
