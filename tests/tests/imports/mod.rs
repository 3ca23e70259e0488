//! Within a crate, imports point one way. A module and those inside it are free to use each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::regex;
use walkdir::WalkDir;

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The modules that `text` names, by the longest start of each path that is one.
fn imported(own: &Module, text: &str, all: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let paths = regex!(r"\b(?:crate|super)(?:::\w+)+").find_iter(code).map(|path| {
        let mut module = own.clone();
        for name in path.as_str().split("::") {
            match name {
                "crate" => module.truncate(1),
                "super" => drop(module.pop()),
                name => module.push(name.to_owned()),
            }
        }
        while !all.contains_key(&module) {
            module.pop().unwrap();
        }
        module
    });
    paths.filter(|other| !other.starts_with(own) && !own.starts_with(other)).collect()
}

/// What is left once every module that imports none of the rest has been taken away.
fn cycles(sources: &BTreeMap<Module, String>) -> Imports {
    let mut left: Imports =
        sources.iter().map(|(it, text)| (it.clone(), imported(it, text, sources))).collect();
    while let Some(leaf) = left.iter().find(|(_, imports)| imports.is_empty()).map(|(it, _)| it.clone()) {
        left.remove(&leaf);
        left.values_mut().for_each(|imports| _ = imports.remove(&leaf));
    }
    left
}

fn module(path: &str) -> Module {
    let parts = path.trim_end_matches(".rs").trim_end_matches("/lib").trim_end_matches("/main").split('/');
    parts.filter(|part| *part != "src").map(str::to_owned).collect()
}

#[test]
fn no_files_import_each_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let crates =
        fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with("tests"));
    let files = crates.flat_map(|it| WalkDir::new(it.join("src"))).flatten().map(|entry| entry.into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|it| it == "rs")).map(|path| {
        (module(path.strip_prefix(root).unwrap().to_str().unwrap()), fs::read_to_string(path).unwrap())
    });
    let sources = BTreeMap::from_iter(sources);
    assert!(sources.contains_key(&module("oracles/src/decide.rs")));
    assert_eq!(cycles(&sources), Imports::new());
}

#[test]
fn a_cycle_is_found() {
    let files =
        [("a/src/lib.rs", ""), ("a/src/b.rs", "use crate::c::C;"), ("a/src/c.rs", "use super::b::{B, D};")];
    assert_eq!(cycles(&files.map(|(path, text)| (module(path), text.to_owned())).into()).len(), 2);
}
