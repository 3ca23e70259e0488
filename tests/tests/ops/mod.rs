//! Installing and checking a gate: `setup`, `doctor`, the schemas and the manuals, through the real binary.

pub mod clinic;
mod doctor_app;
mod doctor_machine;
mod doctor_repository;
mod manuals;
mod newcomer;
mod registrar;
mod schemas;
mod setup;

use std::path::{Path, PathBuf};

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The content of each fenced block in that language.
fn code_blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}
