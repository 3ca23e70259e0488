//! Reads shell commands as a repository wrote them, and writes words that the shell takes as text.

use std::collections::BTreeMap;

use mergegate_core::file_name;
use mergegate_core::shell::{self, is_variable, quote_if_needed};

pub type Env = BTreeMap<String, String>;

/// A longer script stays one statement, since each possible cut costs a parse.
const MAX_SPLIT_BYTES: usize = 16 << 10;

/// One program with its arguments.
#[derive(Clone, Default, PartialEq)]
pub struct Call {
    /// The assignments in front of it, as written, each followed by a space.
    pub variables: String,
    /// Without quotes. Never empty.
    pub words: Vec<String>,
    /// The same words, as written.
    pub written: Vec<String>,
    pub is_redirected: bool,
}

impl Call {
    pub fn program(&self) -> &str {
        file_name(self.word(0))
    }

    /// Empty past the end.
    pub fn word(&self, at: usize) -> &str {
        self.words.get(at).map_or("", String::as_str)
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    /// Where one of these programs is named, as behind `npx` or `python -m`.
    pub fn position(&self, programs: &[&str]) -> Option<usize> {
        self.words.iter().position(|word| programs.contains(&file_name(word)))
    }

    /// What these options are given, as `--name value` or `--name=value`.
    pub fn values(&self, options: &[&str]) -> Vec<&str> {
        let value = |at: usize| match self.word(at).split_once('=') {
            Some((option, value)) => options.contains(&option).then_some(value),
            None => options.contains(&self.word(at)).then(|| self.word(at + 1)),
        };
        (0..self.words.len()).filter_map(value).collect()
    }

    /// These flags, and these options with their values, as written.
    pub fn picked(&self, flags: &[&str], options: &[&str]) -> Vec<String> {
        let is_picked = |at: &usize| {
            let name = self.word(*at).split('=').next().unwrap_or_default();
            flags.contains(&name) || options.contains(&name) || options.contains(&self.word(at - 1))
        };
        (1..self.words.len()).filter(is_picked).map(|at| self.written[at].clone()).collect()
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.variables, self.written.join(" "))
    }
}

/// A command that can stand on a line of its own.
#[derive(Clone, PartialEq)]
pub struct Statement {
    pub text: String,
    pub calls: Vec<Call>,
}

impl Statement {
    fn read(text: &str) -> Self {
        let commands = shell::parse(text).unwrap_or_default().commands;
        let call = |(index, command): (usize, &shell::SimpleCommand)| {
            let head = &text[..command.words[0].end];
            let assigns = head.split_once('=').is_some_and(|(name, _)| is_variable(name));
            let variables = head.strip_suffix(&command.words[0].text).filter(|_| index == 0 && assigns);
            // Only the first call is known to start where the text does.
            let is_bare = index == 0 && !assigns && !is_compound(text);
            let mut written =
                vec![if is_bare { head.to_owned() } else { quote_if_needed(&command.words[0].text) }];
            written.extend(
                command.words.windows(2).map(|pair| text[pair[0].end..pair[1].end].trim().to_owned()),
            );
            Call {
                variables: variables.unwrap_or_default().to_owned(),
                words: command.words.iter().map(|word| word.text.clone()).collect(),
                written,
                is_redirected: command.is_redirected,
            }
        };
        Self { text: text.to_owned(), calls: commands.iter().enumerate().map(call).collect() }
    }

    /// The call that it starts with, unless that stands in a loop, a condition or a group.
    pub fn first(&self) -> Option<&Call> {
        self.calls.first().filter(|_| !is_compound(&self.text))
    }

    /// The call, if there is nothing else.
    pub fn only(&self) -> Option<&Call> {
        self.first().filter(|call| self.calls.len() == 1 && !call.is_redirected && !self.text.ends_with('&'))
    }
}

fn is_compound(text: &str) -> bool {
    let opener = text.split_whitespace().next().unwrap_or_default();
    opener.starts_with(['(', '{']) || ["if", "for", "while", "until", "case", "!"].contains(&opener)
}

/// Cuts a script at line ends, `;` and `&&`. Under `sh -e`, the parts then stop at the first failure.
pub fn statements(script: &str) -> Vec<Statement> {
    let script =
        script.split("\\\n").enumerate().map(|(at, part)| if at > 0 { part.trim_start() } else { part });
    let script = script.collect::<Vec<_>>().join(" ");
    let (mut found, mut rest) = (Vec::new(), script.trim());
    while !rest.is_empty() {
        let (text, after) = match rest.starts_with('#') {
            true => ("", rest.split_once('\n').map_or("", |(_, after)| after)),
            false => first_statement(rest),
        };
        found.extend((!text.is_empty()).then(|| Statement::read(text.trim())));
        rest = after.trim();
    }
    found
}

fn first_statement(script: &str) -> (&str, &str) {
    let cuts = script.match_indices(['\n', ';', '&', '#']).filter(|_| script.len() <= MAX_SPLIT_BYTES);
    for (at, mark) in cuts {
        let (before, after) = script.split_at(at);
        let (line, next_lines) = after.split_once('\n').unwrap_or((after, ""));
        let rest = match mark {
            // A here-document goes on below.
            _ if before.contains("<<") => break,
            "#" if before.ends_with([' ', '\t']) => next_lines,
            "&" if after.starts_with("&&") && !before.contains("||") && !line.contains("||") => &after[2..],
            "\n" | ";" => &after[1..],
            _ => continue,
        };
        if !before.ends_with('\\') && shell::parse(before).is_some() {
            return (before, rest);
        }
    }
    (script, "")
}

pub fn env(variables: &[(&str, &str)]) -> Env {
    variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

/// A path that no program takes for an option, or for the name of a package.
pub fn quote_path(path: &str) -> String {
    quote_if_needed(&if path.starts_with("../") { path.to_owned() } else { format!("./{path}") })
}

/// `text` as a line among others, where it must neither hide a failure nor end the script with a pass.
pub fn contained(text: &str) -> String {
    let calls = Statement::read(text).calls;
    if calls.iter().any(|call| ["exit", "exec"].contains(&call.program())) {
        if text.contains('\n') { format!("(\n{text}\n)") } else { format!("( {text} )") }
    } else if calls.len() > 1
        && text.contains("&&")
        && !is_compound(text)
        && !text.contains('\n')
        && !text.ends_with('&')
    {
        // `sh -e` goes on after a failure before `&&`.
        format!("{text} || exit")
    } else {
        text.to_owned()
    }
}

/// Runs `line` in another folder or with further variables, and leaves the lines after it as they are.
pub fn placed(line: &str, way: &str, env: &Env) -> String {
    let mut steps = Vec::from_iter((!way.is_empty()).then(|| format!("cd {}", quote_path(way))));
    steps.extend(env.iter().map(|(name, value)| format!("export {name}={}", quote_if_needed(value))));
    match (steps.is_empty(), line.contains('\n')) {
        (true, _) => line.to_owned(),
        (false, false) => format!("({}; {line})", steps.join("; ")),
        (false, true) => format!("({}\n{line}\n)", steps.join("; ")),
    }
}

/// The words with spaces between them.
pub fn line(start: &str, arguments: &[String]) -> String {
    arguments.iter().fold(start.to_owned(), |line, argument| format!("{line} {argument}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_cut_only_between_commands() {
        for (script, parts) in [
            ("a && b; c\n\n# d && e\nf # g; h", &["a", "b", "c", "f"][..]),
            ("a \\\n   b '&& ;' \"#\"", &["a  b '&& ;' \"#\""]),
            ("a && b || c\nd", &["a && b || c", "d"]),
            ("if a; then\n b && c\nfi\nd", &["if a; then\n b && c\nfi", "d"]),
            ("a\ncat <<E\nb\nE", &["a", "cat <<E\nb\nE"]),
            (r"find . -exec a {} \; && b", &[r"find . -exec a {} \;", "b"]),
            ("a 'never closed\nb", &["a 'never closed\nb"]),
        ] {
            let found: Vec<String> = statements(script).into_iter().map(|statement| statement.text).collect();
            assert_eq!(found, parts);
        }
    }

    #[test]
    fn a_call_keeps_its_quotes_and_variables() {
        let text = "A='b c' pytest -k \"not slow\" $MORE";
        assert_eq!(statements(text)[0].only().unwrap().text(), text);
    }
}
