//! Whether a new import in a `conftest.py` can change a run: by the code that it runs, or the fixture that it brings.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{RepoPath, extension, file_name};
use mergegate_syntax::python::{Import, Kind, Module, Statement};

use super::{Trees, Unknown, folder_of, has_word, is_listed};

/// Importing these does nothing that a test could notice, and none of their names is a fixture.
const INERT: &str = "pytest __future__ abc argparse array ast asyncio base64 collections concurrent configparser \
    contextlib contextvars copy csv dataclasses datetime decimal email enum fractions functools gc glob gzip hashlib \
    hmac http importlib inspect io ipaddress itertools json logging math multiprocessing operator os pathlib pickle \
    platform queue random re secrets shlex shutil signal socket socketserver sqlite3 ssl stat string struct \
    subprocess sys tarfile tempfile textwrap threading time tomllib types typing unittest urllib uuid warnings \
    weakref xml zipfile zoneinfo";
const MOST_FILES_FOLLOWED: usize = 1000;

/// The head's Python modules, as one `conftest.py` may find them.
pub(super) struct Modules<'a> {
    trees: &'a Trees<'a>,
    folder: &'a str,
    /// For each top-level name, the folders that have it and may be on `sys.path`.
    roots: BTreeMap<String, BTreeSet<String>>,
    has_tests_beside: bool,
}

impl<'a> Modules<'a> {
    pub(super) fn of(trees: &'a Trees<'a>, conftest: &'a str) -> Result<Self, Unknown> {
        let mut modules =
            Self { trees, folder: folder_of(conftest), roots: BTreeMap::new(), has_tests_beside: false };
        for path in trees.paths(trees.head)?.iter().filter(|path| is_listed("py pyc so", extension(path))) {
            modules.has_tests_beside |=
                folder_of(path) == modules.folder && is_test_module(path) && trees.base.has(path.as_bytes());
            for start in [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1)) {
                let (root, rest) = path.split_at(start);
                let name = rest.split(['/', '.']).next().unwrap_or_default();
                if root.is_empty() || !modules.is_package(root) {
                    modules.roots.entry(name.to_owned()).or_default().insert(root.to_owned());
                }
            }
        }
        Ok(modules)
    }

    fn is_package(&self, folder: &str) -> bool {
        self.trees.head.has(format!("{folder}__init__.py").as_bytes())
    }

    fn is_changed(&self, path: &str) -> bool {
        self.trees.head.get(path.as_bytes()) != self.trees.base.get(path.as_bytes())
    }

    /// pytest puts a `conftest.py`'s folder, or that above its package, first on `sys.path`. A module there may then
    /// stand in for another.
    pub(super) fn exposed(&self) -> Option<RepoPath> {
        let mut root = self.folder;
        while !root.is_empty() && self.is_package(root) {
            root = folder_of(root.trim_end_matches('/'));
        }
        let there = self.roots.iter().filter(|(name, roots)| {
            !self.has_tests_beside && roots.contains(root) && !is_listed("conftest setup test tests", name)
        });
        there.filter(|(name, _)| !is_test_module(&format!("{name}.py"))).find_map(|(name, roots)| {
            let mut files = self.files_at(root, name).into_iter();
            files.find(|file| roots.len() > 1 || !self.trees.base.has(file.as_bytes())).map(RepoPath::from)
        })
    }

    pub(super) fn first_with_effect<'i>(
        &self,
        imports: &[&'i Import],
    ) -> Result<Option<&'i Import>, Unknown> {
        let is_inert = |import: &Import| {
            let is_known = match (import.package(), import.name.as_deref()) {
                ("__future__", name) => name == Some("annotations"),
                ("pytest_asyncio", name) => {
                    import.module == "pytest_asyncio" && name.is_none_or(|it| it == "fixture")
                }
                (package, name) => {
                    is_listed(INERT, package)
                        && !import.module.contains("._")
                        && name.is_none_or(|name| !name.starts_with('_'))
                }
            };
            is_known && self.files_of(self.folder, import).is_empty()
        };
        let others: Vec<&Import> = imports.iter().copied().filter(|import| !is_inert(import)).collect();
        let usual = self.imports_of_tests(&others)?;
        for import in others {
            let files = self.files_of(self.folder, import);
            // A name may be a further module. Of a package that cannot be read, only the tests tell what it is.
            let without_name = self.files_of(self.folder, &Import { name: None, ..import.clone() });
            let needs_no_more = import.name.is_none() || (!files.is_empty() && files == without_name);
            let is_usual = |other: &Import| {
                other.module == import.module && (needs_no_more || other.name == import.name)
            };
            let may_be_plugin =
                ["pytest", "fixture", "plugin"].iter().any(|word| import.module.contains(word));
            if may_be_plugin || !usual.iter().any(is_usual) || self.may_bring_more(files)? {
                return Ok(Some(import));
            }
        }
        Ok(None)
    }

    /// What the landed tests import from the same packages. That code runs at collection already.
    /// None does where a conftest prepares for it, as by a variable: an earlier import would miss that.
    fn imports_of_tests(&self, wanted: &[&Import]) -> Result<Vec<Import>, Unknown> {
        let packages: BTreeSet<&str> =
            wanted.iter().map(|it| it.package()).filter(|it| !it.is_empty()).collect();
        let mut found = Vec::new();
        if packages.is_empty() {
            return Ok(found);
        }
        let is_collected = |path: &str| is_test_module(path) || file_name(path) == "conftest.py";
        let mut is_prepared = false;
        self.trees.each_landed(is_collected, |path, text| {
            let is_conftest = file_name(path) == "conftest.py";
            if is_conftest || packages.iter().any(|it| has_word(text, it)) {
                let statements = Module::parse(text).map(|module| module.statements());
                is_prepared |= is_conftest && statements.as_ref().is_none_or(|all| all.iter().any(acts));
                for statement in statements.into_iter().flatten().take_while(|it| !acts(it)) {
                    if let Kind::Import(import) = statement.kind {
                        found.extend(packages.contains(import.package()).then_some(import));
                    }
                }
            }
            Ok(())
        })?;
        Ok(if is_prepared { Vec::new() } else { found })
    }

    /// Whether these files, or any that they import, are the change's own or have to do with pytest.
    fn may_bring_more(&self, mut pending: Vec<String>) -> Result<bool, Unknown> {
        let mut seen = BTreeSet::new();
        while let Some(file) = pending.pop() {
            if !seen.insert(file.clone()) {
                continue;
            }
            let is_link = self.trees.head.get(file.as_bytes()).is_some_and(|entry| !entry.is_file());
            if self.is_changed(&file)
                || is_link
                || extension(&file) != "py"
                || seen.len() > MOST_FILES_FOLLOWED
            {
                return Ok(true);
            }
            let text = self.trees.text(self.trees.head, &file)?;
            let Some(imports) = Module::parse(&text).map(|module| module.imports()) else { return Ok(true) };
            if imports.iter().any(|import| import.module.contains("pytest")) {
                return Ok(true);
            }
            pending.extend(imports.iter().flat_map(|import| self.files_of(folder_of(&file), import)));
        }
        Ok(false)
    }

    /// The repository's files that `import` may run, in a file of `folder`.
    fn files_of(&self, mut folder: &str, import: &Import) -> Vec<String> {
        let relative = import.module.trim_start_matches('.');
        let dotted =
            Vec::from_iter([relative].into_iter().chain(import.name.as_deref()).filter(|it| !it.is_empty()));
        if import.package().is_empty() {
            for _ in 1..import.module.len() - relative.len() {
                folder = folder_of(folder.trim_end_matches('/'));
            }
            return [self.files_at(folder, "__init__"), self.files_at(folder, &dotted.join("."))].concat();
        }
        let roots = self.roots.get(import.package()).into_iter().flatten();
        roots.flat_map(|root| self.files_at(root, &dotted.join("."))).collect()
    }

    /// Those of `a`, `a.b` and `a.b.c`, for the last.
    fn files_at(&self, root: &str, dotted: &str) -> Vec<String> {
        let ends = dotted.match_indices('.').map(|(dot, _)| dot).chain([dotted.len()]).take(32);
        let stems = ends.map(|end| format!("{root}{}", dotted[..end].replace('.', "/")));
        let files = stems.flat_map(|stem| {
            [".py", ".pyc", ".so", "/__init__.py", "/__init__.pyc"].map(|ending| format!("{stem}{ending}"))
        });
        files.filter(|file| self.trees.head.get(file.as_bytes()).is_some()).collect()
    }
}

/// Whether it does something before the tests are collected.
fn acts(statement: &Statement) -> bool {
    match &statement.kind {
        Kind::Function(function) => function.name.starts_with("pytest_"),
        Kind::Import(_) | Kind::ImportsIf(_) => false,
        Kind::Other => true,
    }
}

fn is_test_module(path: &str) -> bool {
    path.ends_with("_test.py") || (file_name(path).starts_with("test_") && path.ends_with(".py"))
}
