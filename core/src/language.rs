//! The languages in which faults are planted.

use crate::path::extension;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
}

/// Source that the gate cannot read, and so can prove nothing about.
const OTHER_EXTENSIONS: &[&str] = &[
    "c", "cc", "clj", "cpp", "cs", "cxx", "dart", "erl", "ex", "fs", "groovy", "h", "hpp", "hs", "java",
    "jl", "kt", "lua", "m", "ml", "php", "pl", "pm", "pyx", "r", "rb", "scala", "sql", "svelte", "swift",
    "vue", "zig",
];

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    /// Whether `path` has code, in one of these languages or another.
    pub fn is_source(path: &str) -> bool {
        Self::of(path).is_some() || OTHER_EXTENSIONS.contains(&extension(path))
    }

    /// JavaScript stands for TypeScript too.
    pub fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }

    pub fn is_compiled(self) -> bool {
        matches!(self, Self::Rust | Self::Go)
    }
}
