//! What a coding agent uses: the MCP server, the stop hook, and the settings that connect them.

pub mod hook;
pub mod mcp;
mod real;
mod settings;
