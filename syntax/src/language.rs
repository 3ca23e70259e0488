//! The languages in which faults are planted.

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
        Some(match path.rsplit_once('.')?.1 {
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
        Self::of(path).is_some()
            || path.rsplit_once('.').is_some_and(|(_, extension)| OTHER_EXTENSIONS.contains(&extension))
    }

    /// JavaScript stands for TypeScript too.
    pub fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }

    pub fn is_compiled(self) -> bool {
        matches!(self, Self::Rust | Self::Go)
    }

    /// To go at a file's end. It is more than a comment, so that a test which reads the syntax tree sees it too.
    pub(crate) fn statement_without_effect(self) -> &'static str {
        match self {
            Self::Python => "\npass\n",
            Self::Rust => "\nconst _: () = ();\n",
            Self::Go => "\nvar _ = 0\n",
            _ => "\nvoid 0;\n",
        }
    }

    pub(crate) fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
        }
        .into()
    }
}
