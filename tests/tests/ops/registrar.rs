//! A person who runs `mergegate setup`, with a terminal and a browser.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use mergegate_tests::harness::{Outcome, wait_for};
use reqwest::blocking::{Client, Response};
use serde_json::Value;
use tempfile::TempDir;

/// A command that goes on running, until it is dropped.
pub struct Running {
    process: Child,
    output: TempDir,
}

pub struct Form {
    pub action: String,
    pub manifest: Value,
}

pub fn browser() -> Client {
    mergegate_tests::harness::http_client()
}

pub fn visit(url: &str) -> Response {
    browser().get(url).send().unwrap()
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let process =
            command.stdin(Stdio::piped()).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Self { process, output }
    }

    fn printed(&self, stream: &str) -> String {
        fs::read_to_string(self.output.path().join(stream)).unwrap()
    }

    /// Waits for a whole line with `part` in it, on standard error.
    #[track_caller]
    pub fn tells(&mut self, part: &str) -> String {
        wait_for(part, || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            let told = self.printed("stderr");
            let line = told.split_inclusive('\n').find(|line| line.contains(part) && line.ends_with('\n'));
            assert!(line.is_some() || !has_ended, "it ended without saying {part:?}:\n{told}");
            line.map(|line| line.trim().to_owned())
        })
    }

    pub fn paste(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn close_terminal_input(&mut self) {
        self.process.stdin.take();
    }

    pub fn interrupt(&self) {
        Outcome::of(Command::new("sh").args(["-c", &format!("kill -INT {}", self.process.id())])).exits(0);
    }

    pub fn outcome(mut self) -> Outcome {
        let status = wait_for("the command to end", || self.process.try_wait().unwrap());
        Outcome {
            code: status.code().unwrap_or(-1),
            stdout: self.printed("stdout"),
            stderr: self.printed("stderr"),
        }
    }

    pub fn form_on_loopback(&mut self) -> Form {
        Form::on(&visit(&self.tells("/start/")).text().unwrap())
    }

    pub fn form_in_link(&mut self) -> Form {
        let link = self.tells("data:text/html;base64,");
        Form::on(
            &String::from_utf8(BASE64_STANDARD.decode(link.split_once(',').unwrap().1).unwrap()).unwrap(),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }
}

impl Form {
    fn on(page: &str) -> Self {
        let attribute = |name: &str| {
            let value = page.split_once(&format!("{name}=\"")).unwrap().1.split_once('"').unwrap().0;
            value.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
        };
        Self { action: attribute("action"), manifest: serde_json::from_str(&attribute("value")).unwrap() }
    }

    /// Returns the address that GitHub sends the browser to.
    pub fn submit(&self) -> String {
        let reply =
            browser().post(&self.action).form(&[("manifest", self.manifest.to_string())]).send().unwrap();
        let location = reply.headers().get("location").map(|location| location.to_str().unwrap().to_owned());
        location.unwrap_or_else(|| panic!("GitHub refused the manifest: {}", reply.text().unwrap()))
    }
}
