//! `conftest.py#hooks`: all of the file, but for a new fixture or helper that only a new test can ask for.

use std::collections::BTreeSet;

use mergegate_core::text::decode_exactly;
use mergegate_core::{Cause, ConftestEdit, RepoPath, extension};
use mergegate_policy::Contents;
use mergegate_syntax::python::{Decorator, Function, Import, Kind, Module, Statement};

use super::{Trees, Unknown, has_word, imports, is_listed};

const DECORATORS: &str = "pytest.fixture pytest_asyncio.fixture";
const KEYWORDS: &str = "scope params ids loop_scope";
/// What pytest looks for in a module.
const SPECIAL: &str = "collect_ignore collect_ignore_glob pytestmark setup teardown setup_module teardown_module \
    setUpModule tearDownModule setup_function teardown_function";
/// Fixtures of pytest and of common plugins. Their other fixtures ask for these, with no word of it in the repository.
const FIXTURES: &str = "request cache capfd capfdbinary caplog capsys capsysbinary capteesys doctest_namespace \
    monkeypatch pytestconfig pytester testdir record_property record_testsuite_property record_xml_attribute recwarn \
    subtests tmp_path tmp_path_factory tmpdir tmpdir_factory cov no_cover worker_id testrun_uid \
    mocker class_mocker module_mocker package_mocker session_mocker benchmark snapshot freezer time_machine faker fs \
    db transactional_db settings rf async_rf async_client admin_client admin_user live_server mailoutbox \
    base_url browser context new_context page playwright device launch_browser connect_options output_path \
    loop nursery mock_clock autojump_clock qapp qtbot httpbin httpserver httpx_mock respx_mock requests_mock \
    vcr record_mode datadir shared_datadir original_datadir metadata extras selenium driver capabilities";
/// How further ones start. A plugin's own autouse fixtures mostly start with `_`.
const PREFIXES: &str = "_ pytest aiohttp_ anyio_ browser_ celery_ django_ docker_ event_loop faker_ free_tcp_port \
    free_udp_port httpserver_ postgresql qapp_ unused_tcp_port unused_udp_port vcr_";
const BUILTINS: &str = "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod \
    compile complex delattr dict dir divmod enumerate eval exec exit filter float format frozenset getattr globals \
    hasattr hash hex id input int isinstance issubclass iter len list locals map max memoryview min next object oct \
    open ord pow print property quit range repr reversed round set setattr slice sorted staticmethod str sum super \
    tuple type vars zip";
const MOST_ADDITIONS: usize = 200;

/// `None` if the edit is free.
pub(super) fn judge(
    trees: &Trees<'_>,
    path: &RepoPath,
    contents: &Contents,
) -> Result<Option<Cause>, Unknown> {
    let [base, head] =
        [&contents.base, &contents.head].map(|side| decode_exactly(side.as_deref().unwrap_or_default()));
    let (base_text, head_text) = base.zip(head).ok_or(Unknown::Unreadable)?;
    let (base, head) = Module::parse(&base_text).zip(Module::parse(&head_text)).ok_or(Unknown::Unreadable)?;
    let (before, after) = (base.statements(), head.statements());
    let conftest = Conftest { head: &after };
    let held = |why| Ok(Some(Cause::ConftestEdited(path.clone(), why)));

    let Additions { fixtures, imports } = match conftest.additions(&before) {
        Ok(additions) if additions.fixtures.len() + additions.imports.len() > MOST_ADDITIONS => {
            return Err(Unknown::Unreadable);
        }
        Ok(additions) => additions,
        Err(why) => return held(why),
    };
    let code = base.outline(|_| true);
    let binds = |name: &str| before.iter().flat_map(|it| &it.binds).any(|bound| bound == name);
    // The base's code must get what it got for each name. `import a.b` beside `import a` keeps that.
    let rebinds = |name: &&str| match binds(name) {
        true => conftest.meaning_of(name).is_none(),
        false => has_word(&code, name) && (is_builtin(name) || binds("*")),
    };
    let is_taken = |name: &&str| binds(name) || rebinds(name);
    let rebound = imports.iter().map(|import| import.bound()).find(rebinds);
    if let Some(name) = rebound.or_else(|| fixtures.iter().copied().find(is_taken)) {
        return held(ConftestEdit::Shadows(name.to_owned(), path.clone()));
    }
    // An import can take the name of a fixture that `*` brought, or of a helper that tests get from a conftest.
    let may_replace = |import: &&&Import| {
        !binds(import.bound()) && (binds("*") || (import.name.is_some() && import.alias.is_some()))
    };
    let names = imports.iter().filter(may_replace).map(|import| import.bound()).chain(fixtures).collect();
    if let Some(why) = first_use(trees, &names)? {
        return held(why);
    }
    let modules = imports::Modules::of(trees, path)?;
    if let Some(module) = modules.exposed().filter(|_| contents.base.is_none()) {
        return held(ConftestEdit::Exposes(module));
    }
    let Some(import) = modules.first_with_effect(&imports)? else { return Ok(None) };
    Ok(Some(Cause::ConftestImports(path.clone(), import.module.clone())))
}

struct Conftest<'a> {
    head: &'a [Statement],
}

#[derive(Default)]
struct Additions<'a> {
    fixtures: BTreeSet<&'a str>,
    imports: Vec<&'a Import>,
}

impl<'a> Conftest<'a> {
    /// All of the base's statements must still be there, in their order.
    fn additions(&self, base: &[Statement]) -> Result<Additions<'a>, ConftestEdit> {
        let types_only = BTreeSet::from_iter(
            ["TYPE_CHECKING", "typing.TYPE_CHECKING"]
                .into_iter()
                .filter(|name| self.meaning_of(name).is_some_and(|it| it == "typing.TYPE_CHECKING")),
        );
        let runs = |it: &&Statement| !matches!(&it.kind, Kind::ImportsIf(name) if types_only.contains(name.as_str()));
        let mut kept = base.iter().filter(runs).peekable();
        let added: Vec<&Statement> = self
            .head
            .iter()
            .filter(runs)
            .filter(|new| kept.next_if(|old| old.tokens == new.tokens).is_none())
            .collect();
        if let Some(lost) = kept.next() {
            return Err(ConftestEdit::Edits(lost.line));
        }
        let mut additions = Additions::default();
        for Statement { line, kind, .. } in added.into_iter().take(MOST_ADDITIONS + 1) {
            match kind {
                Kind::Function(Function { name, .. }) if is_reserved(name) => {
                    return Err(ConftestEdit::Reserved(name.clone()));
                }
                // Each statement counts towards the limit, so none may repeat a name.
                Kind::Function(it) if self.is_plain(it) && additions.fixtures.insert(&it.name) => {}
                Kind::Import(import) if is_plain_import(import) => additions.imports.push(import),
                _ => return Err(ConftestEdit::Runs(*line)),
            }
        }
        Ok(additions)
    }

    /// A fixture or a helper.
    fn is_plain(&self, function: &Function) -> bool {
        let is_fixture = |decorator: &Decorator| {
            let meaning = decorator.name.as_ref().and_then(|name| self.meaning_of(name));
            meaning.is_some_and(|meaning| is_listed(DECORATORS, &meaning))
                && decorator.arguments.iter().all(|argument| {
                    argument.is_literal
                        && argument.keyword.as_ref().is_some_and(|keyword| is_listed(KEYWORDS, keyword))
                })
        };
        // Python folds other letters into ASCII, so such a name could be any other.
        function.name.is_ascii()
            && function.has_inert_signature
            && function.decorators.len() <= 1
            && function.decorators.iter().all(is_fixture)
    }

    /// A dotted name with its first part spelled out, if imports alone bind that part, and all to one thing.
    fn meaning_of(&self, name: &str) -> Option<String> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        let binds = |bound: &String| bound == first || (bound == "*" && first == "fixture");
        let mut meanings =
            self.head.iter().filter(|it| it.binds.iter().any(binds)).map(|it| match &it.kind {
                Kind::Import(Import { module, name: Some(name), .. }) => {
                    Some(format!("{module}.{name}{rest}"))
                }
                Kind::Import(Import { module, alias: Some(_), .. }) => Some(format!("{module}{rest}")),
                Kind::Import(_) => Some(name.to_owned()),
                _ => None,
            });
        let meaning = meanings.next()??;
        meanings.all(|other| other.as_ref() == Some(&meaning)).then_some(meaning)
    }
}

fn is_builtin(name: &str) -> bool {
    is_listed(BUILTINS, name)
        || ["Error", "Exception", "Exit", "Warning"].iter().any(|end| name.ends_with(end))
}

fn is_reserved(name: &str) -> bool {
    is_listed(SPECIAL, name)
        || is_listed(FIXTURES, name)
        || PREFIXES.split_whitespace().any(|start| name.starts_with(start))
}

/// Whether it binds one name, and none that pytest or Python would look up by itself.
fn is_plain_import(import: &Import) -> bool {
    let bound = import.bound();
    let is_itself =
        import.name.is_none() && import.alias.is_none() && is_listed("pytest pytest_asyncio", bound);
    let is_special =
        bound == "*" || bound.starts_with("pytest") || bound.starts_with("__") || is_listed(SPECIAL, bound);
    is_itself || (bound.is_ascii() && import.module.is_ascii() && !is_special)
}

/// A place where one of `names` is a fixture already, or may be asked for as one.
fn first_use(trees: &Trees<'_>, names: &BTreeSet<&str>) -> Result<Option<ConftestEdit>, Unknown> {
    let mut found = None;
    if names.is_empty() {
        return Ok(found);
    }
    let is_wanted = |path: &str| is_listed("py ini cfg toml rst md txt yml yaml", extension(path));
    trees.each_landed(is_wanted, |path, text| {
        let is_python = extension(path) == "py";
        let marks: &[&str] =
            if is_python { &["pytest", "fixture", "def test"] } else { &["usefixtures", "getfixture"] };
        let may_ask = (is_python && trees.config.policy.tests.matches(path))
            || marks.iter().any(|it| text.contains(it));
        if found.is_none() && may_ask && names.iter().any(|name| has_word(text, name)) {
            // A local variable is no fixture.
            let module = is_python.then(|| Module::parse(text)).flatten();
            let outline = module.map(|module| module.outline(|body| body.contains("fixture")));
            let name = names.iter().find(|name| has_word(outline.as_deref().unwrap_or(text), name));
            found = name.map(|name| ConftestEdit::Shadows((*name).to_owned(), path.clone()));
        }
        Ok(())
    })?;
    Ok(found)
}
