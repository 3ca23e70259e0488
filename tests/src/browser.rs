//! Headless Chromium, driven as a visitor would. A console error or a breach of the security policy is a panic.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{env, thread};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
pub use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::harness::{ADMIN_TOKEN, Gate, Project, Scene, http_client, wait_for};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    client: Client,
    session_url: String,
    runtime: Runtime,
    _driver: Driver,
}

struct Driver(Child, TempDir);

/// A scene whose gate signs people in with the emulator.
pub fn scene_with_sign_in(project: Project, gate_env: &[(&str, &str)]) -> Scene {
    let mut scene = Scene::of(project, &[]);
    scene.gate.kill();
    let (id, secret) = (scene.github.client_id(), scene.github.client_secret());
    let client = [("MERGEGATE_CLIENT_ID", &*id), ("MERGEGATE_CLIENT_SECRET", &*secret)];
    scene.gate = Gate::start(&scene.github, &[&client, gate_env].concat());
    scene.github.set_callback_urls(&[&format!("{}/sign-in/callback", scene.gate.url())]);
    scene
}

fn chromium() -> PathBuf {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    paths.find(|path| path.is_file()).expect("Chromium is not on PATH: run scripts/test")
}

impl Browser {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=0")
            .env("TMPDIR", dir.path())
            .stdout(File::create(dir.path().join("log")).unwrap());
        let mut driver = Driver(command.spawn().expect("chromedriver is not on PATH: run scripts/test"), dir);
        let url = wait_for("chromedriver to listen", || {
            let log = fs::read_to_string(driver.1.path().join("log")).unwrap();
            assert!(driver.0.try_wait().unwrap().is_none(), "chromedriver ended: {log}");
            Some(format!(
                "http://127.0.0.1:{}",
                log.split_once("successfully on port ")?.1.split_once('.')?.0
            ))
        });

        let is_root = driver.1.path().metadata().unwrap().uid() == 0;
        let flags: Vec<&str> = FLAGS.into_iter().chain(is_root.then_some("--no-sandbox")).collect();
        let capabilities = json!({
            "goog:chromeOptions": { "binary": chromium(), "args": flags },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).unwrap());
        let client = runtime.block_on(builder.connect(&url)).unwrap();
        let session_url =
            format!("{url}/session/{}", runtime.block_on(client.session_id()).unwrap().unwrap());
        let browser = Self { client, session_url, runtime, _driver: driver };
        browser.resize(1280, 800);
        browser
    }

    /// For chromedriver's own commands, which WebDriver lacks.
    fn post(&self, path: &str, body: &Value) -> Value {
        let reply = http_client().post(format!("{}/{path}", self.session_url)).json(body).send().unwrap();
        assert!(reply.status().is_success(), "{body}: {}", reply.text().unwrap());
        reply.json::<Value>().unwrap()["value"].take()
    }

    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("goog/cdp/execute", &json!({ "cmd": command, "params": parameters }))
    }

    /// What the console has shown since it was last read, but for pages that the gate refused.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.post("se/log", &json!({ "type": "browser" }));
        let messages =
            entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned());
        messages
            .filter(|message| !message.contains("with a status of 40") || message.contains("/assets/"))
            .collect()
    }

    #[track_caller]
    fn assert_quiet(&self) {
        assert_eq!(self.complaints(), [""; 0]);
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    pub fn allow_scripts(&self, allowed: bool) {
        self.devtools("Emulation.setScriptExecutionDisabled", json!({ "value": !allowed }));
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
        self.assert_quiet();
    }

    pub fn url(&self) -> String {
        self.runtime.block_on(self.client.current_url()).unwrap().into()
    }

    /// The value of an expression, or of the promise that it makes.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.runtime.block_on(self.client.execute(&format!("return {expression}"), Vec::new())).unwrap()
    }

    /// The text of each element that is shown, with runs of white space as one blank.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script =
            "return [...document.querySelectorAll(arguments[0])].filter((found) => found.checkVisibility())
            .map((found) => (found.innerText ?? found.textContent).replace(/\\s+/g, ' ').trim())";
        let texts = self.runtime.block_on(self.client.execute(script, vec![selector.into()]));
        // It fails while the page is being left.
        texts.map(|texts| serde_json::from_value(texts).unwrap()).unwrap_or_default()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    #[track_caller]
    pub fn waits_for(&self, selector: &str, text: &str) {
        wait_for(&format!("{text:?} in {selector}"), || self.text(selector).contains(text).then_some(()));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime
            .block_on(async { self.client.find(Locator::Css(selector)).await?.click().await })
            .unwrap();
    }

    /// Clicks, and waits for the page that this leads to.
    #[track_caller]
    pub fn follow(&self, selector: &str) {
        self.evaluate("document.documentElement.classList.add('left')");
        self.click(selector);
        self.waits_for("html:not(.left) header.top", "mergegate");
        self.assert_quiet();
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        let typed = async { self.client.find(Locator::Css(selector)).await?.send_keys(text).await };
        self.runtime.block_on(typed).unwrap();
    }

    pub fn press(&self, key: impl Into<char>) {
        let value = key.into();
        let keys =
            KeyActions::new("keys".into()).then(KeyAction::Down { value }).then(KeyAction::Up { value });
        self.runtime.block_on(self.client.perform_actions(keys)).unwrap();
    }

    pub fn sign_in_as_admin(&self, gate_url: &str) {
        self.open(&format!("{gate_url}/sign-in"));
        self.fill("#token", ADMIN_TOKEN);
        self.follow(".sign-in button");
    }

    /// A PNG of what is in view.
    pub fn screenshot(&self) -> Vec<u8> {
        self.runtime.block_on(self.client.screenshot()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let complaints = if thread::panicking() {
            eprintln!("The page's text:\n{}", self.text("body"));
            Vec::new()
        } else {
            self.complaints()
        };
        let _ = self.runtime.block_on(self.client.clone().close());
        assert_eq!(complaints, [""; 0]);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
