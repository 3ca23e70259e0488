//! A folder with a `package.json`.

use std::rc::Rc;

use mergegate_core::json::{entries, texts};
use mergegate_core::{file_name, parent};
use serde_json::Value;

use crate::init::project::{Folder, is_listed};

#[derive(Clone)]
pub struct Package<'a> {
    pub folder: Folder<'a>,
    pub manifest: Rc<Value>,
}

impl<'a> Package<'a> {
    pub fn at(folder: Folder<'a>) -> Self {
        Self { manifest: folder.data("package.json"), folder }
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    pub fn scripts(&self) -> impl Iterator<Item = &String> {
        entries(&self.manifest["scripts"]).map(|(name, _)| name)
    }

    /// The script that runs its tests, where no workflow names one.
    pub fn test_script(&self) -> Option<&'static str> {
        ["test", "test:unit"]
            .into_iter()
            .find(|name| self.script(name).is_some_and(|script| !script.contains("no test specified")))
    }

    pub fn has_tests(&self) -> bool {
        self.test_script().is_some()
    }

    /// The packages of its workspace.
    pub fn members(&self) -> Vec<Self> {
        let (pnpm, workspaces) = (self.folder.data("pnpm-workspace.yaml"), &self.manifest["workspaces"]);
        let globs = [texts(&pnpm["packages"]), texts(workspaces), texts(&workspaces["packages"])].concat();
        let files = self.folder.files().filter(|file| !globs.is_empty() && file_name(file) == "package.json");
        let paths = files.map(parent).filter(|path| !path.is_empty() && is_listed(&globs, path));
        paths.filter_map(|path| self.folder.at(path)).map(Self::at).collect()
    }

    /// Whether what it exports is not in the repository.
    pub fn needs_build(&self) -> bool {
        self.built_entry().is_some()
    }

    /// The path of that.
    pub fn built_entry(&self) -> Option<&str> {
        let exports = &self.manifest["exports"];
        let mut entry = exports.get(".").unwrap_or(exports);
        while let Some(inner) =
            ["default", "import", "require"].iter().find_map(|condition| entry.get(condition))
        {
            entry = inner;
        }
        let path =
            entry.as_str().or(self.manifest["main"].as_str()).map(|path| path.trim_start_matches("./"));
        path.filter(|path| !self.folder.files().any(|file| file.starts_with(path)))
    }
}
