//! The operator's settings for installing a policy's `tools`.

use mergegate_toolchains::Micromamba;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct ToolSettings {
    /// The URL of a mirror of conda-forge. The proxy holds any USER:PASSWORD@ in it [default: micromamba's own]
    #[arg(long, env = "MERGEGATE_TOOLS_CHANNEL", value_name = "URL", hide_env_values = true)]
    tools_channel: Option<String>,
    /// The path of micromamba, or the URL of a copy of the pinned release [default: the one on PATH, or else that
    /// release from GitHub]
    #[arg(long, env = "MERGEGATE_MICROMAMBA", value_name = "PATH", hide_env_values = true)]
    micromamba: Option<String>,
}

impl ToolSettings {
    pub fn installer(&self) -> Micromamba {
        let given = |setting: &Option<String>| setting.clone().filter(|text| !text.is_empty());
        Micromamba { program: given(&self.micromamba), channel: given(&self.tools_channel) }
    }
}
