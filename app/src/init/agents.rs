//! Ready settings for coding agents: the MCP server, the stop hook and trace export.

mod merge;

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::merge::Edit;
use crate::exit::Failure;

/// To an agent, exit code 2 means "go back", and it is also that of a wrong setting.
const HOOK: &str = "mergegate hook || exit 1";
const PATIENCE_SECONDS: u32 = 1800;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    /// Gemini CLI
    #[value(alias = "gemini-cli")]
    Gemini,
}

impl Agent {
    /// Adds to what its files have, and says what was done. If one cannot take it, none is written.
    pub fn connect(self, root: &Path, traces_to: Option<&str>) -> Result<String, Failure> {
        let mut wanted =
            Vec::from_iter(self.in_project().into_iter().map(|(file, settings)| (root.join(file), settings)));
        if let Some(url) = traces_to {
            wanted.push((self.own_settings()?, self.traces(url.trim_end_matches('/'))));
        }
        let edits: Vec<Edit> =
            wanted.into_iter().map(|(path, settings)| Edit::of(path, &settings)).collect::<Result<_, _>>()?;
        let mut lines = edits.iter().map(|edit| edit.save(root)).collect::<Result<Vec<_>, _>>()?;
        lines.push(self.first_start().into());
        lines.push(match traces_to {
            None => "To see its work in `mergegate ui`, add --traces.\n".into(),
            Some(url) => format!("Its traces go to {url}, from every project.\n"),
        });
        Ok(lines.join("\n"))
    }

    fn in_project(self) -> Vec<(&'static str, Value)> {
        let server = json!({ "command": "mergegate", "args": ["mcp"] });
        let with = |more: Value| {
            Value::Object(
                [server.clone(), more]
                    .iter()
                    .filter_map(Value::as_object)
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect(),
            )
        };
        let hook =
            |timeout: u32| json!([{ "hooks": [{ "type": "command", "command": HOOK, "timeout": timeout }] }]);
        match self {
            Self::Claude => vec![
                (".mcp.json", json!({ "mcpServers": { "mergegate": server } })),
                (
                    ".claude/settings.json",
                    json!({
                        "enabledMcpjsonServers": ["mergegate"],
                        "permissions": { "allow": ["mcp__mergegate"] },
                        "hooks": { "Stop": hook(PATIENCE_SECONDS) },
                    }),
                ),
            ],
            Self::Codex => {
                // It passes on no variable that it is not told to.
                let variables = ["MERGEGATE_CONFIG", "MERGEGATE_DATA_DIR", "XDG_DATA_HOME"];
                let server = with(json!({ "tool_timeout_sec": PATIENCE_SECONDS, "env_vars": variables }));
                let settings = json!({ "mcp_servers": { "mergegate": server }, "hooks": { "Stop": hook(PATIENCE_SECONDS) } });
                vec![(".codex/config.toml", settings)]
            }
            Self::Gemini => {
                let milliseconds = PATIENCE_SECONDS * 1000;
                let server = with(json!({ "timeout": milliseconds }));
                let settings = json!({ "mcpServers": { "mergegate": server }, "hooks": { "AfterAgent": hook(milliseconds) } });
                vec![(".gemini/settings.json", settings)]
            }
        }
    }

    /// Claude Code and Codex take no trace export from a project's settings.
    fn own_settings(self) -> Result<PathBuf, Failure> {
        let (variable, folder, file) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Self::Codex => ("CODEX_HOME", ".codex", "config.toml"),
            Self::Gemini => ("GEMINI_CLI_HOME", ".gemini", "settings.json"),
        };
        let named = env::var_os(variable).filter(|named| !named.is_empty()).map(PathBuf::from);
        let named = named.map(|named| if self == Self::Gemini { named.join(folder) } else { named });
        let found = named.or_else(|| Some(dirs::home_dir()?.join(folder)));
        Ok(found
            .ok_or_else(|| Failure::usage(format!("there is no home folder; set {variable}")))?
            .join(file))
    }

    fn traces(self, url: &str) -> Value {
        let endpoint = format!("{url}/v1/traces");
        match self {
            Self::Claude => json!({ "env": {
                "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
                "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
                "OTEL_TRACES_EXPORTER": "otlp",
                "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
                "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint,
                "OTEL_LOG_USER_PROMPTS": "0",
            } }),
            Self::Codex => json!({ "otel": {
                "log_user_prompt": false,
                "trace_exporter": { "otlp-http": { "endpoint": endpoint, "protocol": "binary" } },
            } }),
            // Without `traces`, its spans have no tokens.
            Self::Gemini => json!({ "telemetry": {
                "enabled": true, "traces": true, "logPrompts": false, "otlpProtocol": "http", "otlpEndpoint": url,
            } }),
        }
    }

    fn first_start(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code will ask you to trust this folder.",
            Self::Codex => "Codex will ask you to trust this folder, and to review the hook.",
            Self::Gemini => "Gemini CLI will ask you to trust this folder.",
        }
    }
}
