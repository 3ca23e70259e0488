//! The pages that the demo ends on.

use std::io::{IsTerminal, stdin, stdout};
use std::path::Path;
use std::{fs, thread};

use mergegate_tests::browser::Browser;
use mergegate_tests::harness::{ADMIN_TOKEN, Scene, wait_for};
use reqwest::Method;

use crate::agent::Work;

const LOOKS: [(&str, &str, u32); 3] =
    [("light", "light", 1280), ("dark", "dark", 1280), ("narrow", "light", 380)];

pub struct Tour<'a> {
    scene: &'a Scene,
    /// Each page's name and path.
    pages: Vec<(&'static str, String)>,
}

impl<'a> Tour<'a> {
    /// Waits until each page shows what it is there for.
    pub fn of(scene: &'a Scene, work: &Work, held_run: &str) -> Self {
        let pages = [
            ("runs", "runs".to_owned(), "false success"),
            ("failed-run", format!("runs/{}", work.failed_run), "2 tool calls"),
            ("passed-run", format!("runs/{}", work.passed_run), "2 tool calls"),
            ("held-run", format!("runs/{held_run}"), "asked to accept"),
            ("trace", format!("traces/{}", work.trace_id), &*format!("runs/{}", work.passed_run)),
            ("traces", "traces".to_owned(), "2 tool calls"),
            ("tasks", "tasks".to_owned(), "single-dashes"),
            ("brief", "brief".to_owned(), "Needs a person"),
        ];
        for (_, path, text) in &pages {
            let page =
                || scene.gate.request(Method::GET, &format!("/{path}")).bearer_auth(ADMIN_TOKEN).send();
            wait_for(&format!("{text:?} in {path}"), || {
                page().unwrap().text().unwrap().contains(text).then_some(())
            });
        }
        Self { scene, pages: pages.into_iter().map(|(name, path, _)| (name, path)).collect() }
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.scene.gate.url())
    }

    pub fn serve(&self) {
        println!("\nThe repository is private. This link signs you in as its maintainer, on the emulator:\n");
        println!("   {}\n", self.url("sign-in/github"));
        self.pages
            .iter()
            .for_each(|(name, path)| println!("   {:<11} {}", name.replace('-', " "), self.url(path)));
        if !(stdin().is_terminal() && stdout().is_terminal()) {
            return println!(
                "\nThis is no terminal, so the gate stops here. In one, it goes on serving these pages."
            );
        }
        println!("\nEnter or Ctrl-C stops the gate.");
        let (pressed, enter) = tokio::sync::oneshot::channel();
        thread::spawn(|| pressed.send(stdin().lines().next()));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            tokio::select! {
                _ = enter => {}
                _ = tokio::signal::ctrl_c() => {}
            }
        });
    }

    pub fn photograph(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        let browser = Browser::start();
        let photograph = |name: &str, path: &str| {
            for (look, scheme, width) in LOOKS {
                browser.prefer(scheme);
                browser.resize(width, 480);
                browser.open(&self.url(path));
                if name == "trace" && width > 1000 {
                    browser.click(".span.gate.verify.failed");
                    browser.waits_for("#details", "Attributes");
                }
                let height = browser.evaluate("document.documentElement.scrollHeight");
                browser.resize(width, height.as_u64().unwrap() as u32);
                fs::write(folder.join(format!("{name}-{look}.png")), browser.screenshot()).unwrap();
            }
        };
        photograph("sign-in", "sign-in");
        photograph("hidden-run", &self.pages[1].1);
        browser.open(&self.url("sign-in/github"));
        self.pages.iter().for_each(|(name, path)| photograph(name, path));
        photograph("log", &format!("{}/logs/oracle-unit.log", self.pages[1].1));
        println!("\nThe screenshots are in {}.", folder.display());
    }
}
