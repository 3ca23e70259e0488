//! `mergegate init --agent`, beside settings that people have already.

use mergegate_tests::harness::{Project, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::e2e::{FINE, POLICY};

#[test]
fn it_adds_to_what_is_there_and_a_second_time_changes_nothing() {
    let own_hook = json!({ "hooks": [{ "type": "command", "command": "make lint" }] });
    let claude = format!("\u{feff}{}\r\n", json!({ "model": "mine", "hooks": { "Stop": [own_hook] } }));
    let codex = "# Ours.\nmodel = 'mine' # stays\nmcp_servers = { docs = { command = 'docs' } }\n";
    let mut project =
        Project::new(POLICY, &[FINE, (".claude/settings.json", &claude), (".codex/config.toml", codex)]);
    project.set_env("HOME", project.beside("home"));
    let init = || project.run(&["init", "--agent", "claude,codex,gemini"]).exits(0);
    init().says("Wrote .mcp.json").says("add --traces");

    let claude: Value = serde_json::from_str(&project.read(".claude/settings.json")).unwrap();
    assert_eq!((&claude["model"], &claude["hooks"]["Stop"][0]), (&json!("mine"), &own_hook));
    assert_has(&claude["hooks"]["Stop"][1].to_string(), "mergegate hook");
    for part in ["# Ours.", "# stays", "command = 'docs'", "[mcp_servers.mergegate]", "mergegate hook"] {
        assert_has(&project.read(".codex/config.toml"), part);
    }
    assert_lacks(&project.git(&["status", "--short"]), "policy.toml");
    assert!(!project.beside("home").exists());

    project.commit("Connect the agents", &[]);
    assert_lacks(&init().stdout, "Wrote");
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_file_that_cannot_take_them_is_named_and_nothing_is_written() {
    let project = Project::new(POLICY, &[FINE]);
    for (text, why) in
        [("{ // mine\n}", "it cannot be read"), (r#"{"hooks": "none"}"#, "`hooks` has another value")]
    {
        project.commit("Settings", &[(".claude/settings.json", text)]);
        project
            .run(&["init", "--agent", "claude"])
            .exits(2)
            .says(".claude/settings.json")
            .says(why)
            .says("mergegate hook");
        assert_eq!(project.git(&["status", "--short"]), "");
    }
}
