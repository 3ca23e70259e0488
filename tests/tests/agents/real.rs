//! Claude Code, Codex and Gemini CLI themselves, with the settings that `init` writes and a scripted model.

use std::process::{Command, Stdio};

use mergegate_tests::agent_model::{AgentModel, INPUT_TOKENS, OUTPUT_TOKENS, Step};
use mergegate_tests::browser::Browser;
use mergegate_tests::harness::{Outcome, Project, assert_has, fixture, path_with};
use serde_json::json;

use crate::e2e::{FINE, POLICY};
use crate::pages::local::start;
use crate::spans::holds;

const PROMPT: &str = "Tend the okapi";

/// `prepare` writes what a person who has used the agent would have, and returns its command.
fn works_until_it_passes(agent: &str, prepare: impl FnOnce(&Project, &str) -> Command) {
    let model = AgentModel::start([
        Step::Shell("echo broken giraffe > state"),
        Step::Verify,
        Step::Finish,
        Step::Shell("echo better giraffe > state"),
        Step::Finish,
    ]);
    let mut project = Project::new(POLICY, &[FINE]);
    let mut command = prepare(&project, &model.url);
    let (_ui, url, address) = start(&project);
    project.set_env("HOME", project.beside("home"));
    project.git(&["checkout", "main"]);
    let mut init = project.command(&["init", "--agent", agent, "--traces", &url]);
    Outcome::of(init.env_remove("CLAUDE_CONFIG_DIR").env_remove("CODEX_HOME").env_remove("GEMINI_CLI_HOME"))
        .exits(0);
    project.commit("Connect the agent", &[]);
    project.branch("change");

    command.current_dir(project.root()).stdin(Stdio::null()).env("PATH", path_with(&project.beside("none")));
    command.env("HOME", project.beside("home")).env("MERGEGATE_DATA_DIR", project.data_dir());
    command.envs([("HTTPS_PROXY", &*model.url), ("HTTP_PROXY", &model.url), ("NO_PROXY", "127.0.0.1")]);
    let said = Outcome::of(command.arg(PROMPT)).exits(0);
    assert_eq!(project.read("state"), "better giraffe\n", "{}{}", said.stdout, said.stderr);
    let requests = model.requests();
    let last = requests.iter().rfind(|request| request.contains("better giraffe")).unwrap();
    assert_has(last, "FAIL");
    assert_has(last, "The merge gate blocks this change (try 1 of 5)");

    let (browser, calls) = (Browser::start(), requests.len());
    let figures = format!("{calls} model calls, 3 tool calls");
    browser.open(&address);
    assert_eq!(browser.texts(".runs > li > .badge"), ["pass", "fail", "fail"]);
    browser.follow(".runs .title");
    assert_has(&browser.text("#agent"), &figures);
    assert_has(&browser.text("#agent"), &format!("{} tokens", calls * (INPUT_TOKENS + OUTPUT_TOKENS)));
    browser.follow("#agent .onward a");
    assert_has(
        &browser.text(".totals"),
        &format!("Tokens in {} Tokens out {}", calls * INPUT_TOKENS, calls * OUTPUT_TOKENS),
    );
    assert_eq!(browser.texts("#attempts .gate .badge"), ["fail", "fail", "pass"]);
    browser.follow("nav a[href=traces]");
    assert_eq!(browser.texts(".traces .badge"), ["pass"]);
    assert_has(&browser.text(".traces"), &figures);
    assert!(!holds(&project.data_dir(), "okapi") && !holds(&project.data_dir(), "echo broken"));
}

fn program(path: &str) -> Command {
    let mut command = Command::new("timeout");
    command.env_clear().arg("200").arg(fixture(&format!("agents/node_modules/{path}")));
    command
}

#[test]
fn e11_claude_code_is_sent_back_and_its_trace_has_its_calls_tokens_and_verdicts() {
    works_until_it_passes("claude", |project, model| {
        let trusted =
            json!({ "projects": { project.root().to_str().unwrap(): { "hasTrustDialogAccepted": true } } });
        project.write(&[("../home/.claude.json", &trusted.to_string())]);
        let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let mut claude = program(&format!("@anthropic-ai/claude-code-linux-{processor}/claude"));
        claude.args(["--allowedTools", "Bash", "--print"]).envs([
            ("ANTHROPIC_BASE_URL", model),
            ("ANTHROPIC_API_KEY", "none"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ]);
        claude
    });
}

#[test]
fn e11_codex_is_sent_back_and_its_trace_has_its_calls_tokens_and_verdicts() {
    works_until_it_passes("codex", |project, model| {
        let settings = format!(
            "model = 'scripted'\nmodel_provider = 'test'\nanalytics.enabled = false\n\
             [model_providers.test]\nname = 'test'\nbase_url = '{model}/v1'\n\
             [projects.'{}']\ntrust_level = 'trusted'\n",
            project.root().display()
        );
        project.write(&[("../home/.codex/config.toml", &settings)]);
        let mut codex = program(".bin/codex");
        codex.args(["exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]);
        codex
    });
}

#[test]
fn e11_gemini_cli_is_sent_back_and_its_trace_has_its_calls_tokens_and_verdicts() {
    works_until_it_passes("gemini", |project, model| {
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
        });
        let trusted = json!({ project.root().to_str().unwrap(): "TRUST_FOLDER" });
        project.write(&[
            ("../home/.gemini/settings.json", &settings.to_string()),
            ("../home/.gemini/trustedFolders.json", &trusted.to_string()),
        ]);
        let mut gemini = program(".bin/gemini");
        gemini.args(["--model", "gemini-2.5-flash", "--yolo", "--prompt"]);
        gemini.envs([("GEMINI_API_KEY", "none"), ("GOOGLE_GEMINI_BASE_URL", model)]);
        gemini
    });
}
