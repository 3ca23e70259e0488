//! How a command's text is given to the shell.
//!
//! `sh` takes a pipeline's status from its last stage alone, so `make test | tee log` would always pass. Its
//! `pipefail`, where it has one, also fails a stage whose reader has had enough, and so makes `! a | grep -q b`
//! pass. So each pipeline that is no condition is rewritten, to note how its earlier stages end.

use mergegate_core::shell::{self, Place, Shell, quote};

/// A stage's exit code is noted in a file. A `cat` after it tells whether its reader had gone when it wrote,
/// since many programs then end with an ordinary error in place of the signal.
const FUNCTIONS: &str = concat!(
    r#"_mg=$HOME/.stage-$$; "#,
    r#"_mg_note() { case $1 in 0|141) ;; *) echo "$1" >|"$_mg.$2" || kill $$;; esac; }; "#,
    r#"_mg_relay() { command -p cat || [ $? != 141 ] || : >|"$_mg.$1.closed"; }; "#,
    r#"_mg_end() { _mg_code=$1 _mg_how=return _mg_leave=$2; shift 2; for _mg_stage; do "#,
    r#"if [ -e "$_mg.$_mg_stage.closed" ]; then :; elif [ ! -e "$_mg.$_mg_stage" ]; then continue; "#,
    r#"elif [ "$_mg_code" = 0 ]; then read -r _mg_code <"$_mg.$_mg_stage" || _mg_code=1; _mg_how=$_mg_leave; "#,
    r#"echo "mergegate: stage ${_mg_stage#*.} of a pipeline ended with exit code $_mg_code" >&2; fi; "#,
    r#"command -p rm -f "$_mg.$_mg_stage" "$_mg.$_mg_stage.closed"; done; "$_mg_how" "$_mg_code"; }; "#,
);

/// The program and its arguments, for a command that starts in `dir` once `prelude` has run.
pub(crate) fn command_line(prelude: &str, run: &str, shell: Shell, dir: Option<&str>) -> Vec<String> {
    let first = ["/bin/sh".into(), "-c".into(), format!("{prelude}{}exec \"$@\"", enter(dir)), "sh".into()];
    first.into_iter().chain(script_line(run, shell)).collect()
}

pub(crate) fn script_line(run: &str, shell: Shell) -> Vec<String> {
    match shell {
        Shell::Sh => vec!["/bin/sh".into(), "-ec".into(), with_failing_stages(run)],
        Shell::Bash => {
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", run].map(String::from).into()
        }
    }
}

/// Shell commands that go to a folder of the tree, or exit.
pub(crate) fn enter(dir: Option<&str>) -> String {
    let go = |dir: &str| {
        let complaint = quote(&format!("mergegate: `dir` is `{dir}`, and this tree has no such folder"));
        format!(
            "cd {} 2>/dev/null || {{ printf '%s\\n' {complaint} >&2; exit 1; }}; ",
            quote(&format!("./{dir}"))
        )
    };
    dir.map(go).unwrap_or_default()
}

fn with_failing_stages(run: &str) -> String {
    let pipelines = shell::parse(run).map(|script| script.pipelines).unwrap_or_default();
    let mut insertions: Vec<(usize, String)> = Vec::new();
    // An inner pipeline comes before the one around it, which must open first and close last.
    let mut openings = Vec::new();
    for (number, pipeline) in pipelines.iter().enumerate().filter(|(_, it)| it.place != Place::Condition) {
        let [earlier @ .., last] = pipeline.stages.as_slice() else { continue };
        let names: Vec<String> = (1..=earlier.len()).map(|stage| format!("{number}.{stage}")).collect();
        for (stage, name) in earlier.iter().zip(&names) {
            // `tail -f` ends by watching its own output's reader.
            let relay = if run[stage.clone()].starts_with("tail ") {
                String::new()
            } else {
                format!(" | _mg_relay {name}")
            };
            openings.push((stage.start, format!("( trap '_mg_note $? {name}' EXIT; ( ")));
            insertions.push((stage.end, format!(" ) ){relay}")));
        }
        openings.extend(earlier.first().map(|first| (first.start, "{ ".to_owned())));
        // Before `&&` a status would only skip what follows, which may be `exit 1`.
        let leave = if pipeline.place == Place::BeforeAnd { "exit" } else { "return" };
        insertions.push((last.end, format!("; _mg_end $? {leave} {}; }}", names.join(" "))));
    }
    if insertions.is_empty() {
        return run.to_owned();
    }
    insertions.extend(openings.into_iter().rev());
    insertions.sort_by_key(|(at, _)| *at);
    let (mut script, mut copied) = (FUNCTIONS.to_owned(), 0);
    for (at, text) in insertions {
        script.extend([&run[copied..at], &text]);
        copied = at;
    }
    script + &run[copied..]
}
