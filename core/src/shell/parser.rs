//! A recursive descent through the grammar of `sh`. Each function gives `None` for a syntax error.

use std::collections::HashMap;
use std::ops::Range;

use super::script::{Pipeline, Place, Script, SimpleCommand, Word};

const MAX_DEPTH: usize = 64;
/// Longest first.
const OPERATORS: &[&str] = &[
    "<<<", "<<-", "<<", ">>", "<&", ">&", "<>", ">|", "&&", "||", ";;", "<", ">", "|", "&", ";", "(", ")",
    "\n",
];
const CLOSERS: &[&str] = &["", ")", ";;", "}", "then", "elif", "else", "fi", "do", "done", "esac"];

/// `None` for a text that `sh` would refuse, or that is nested too deep.
pub fn parse(text: &str) -> Option<Script> {
    let mut parser = Parser {
        text,
        at: 0,
        next: None,
        taken_to: 0,
        depth: 0,
        here_documents: Vec::new(),
        functions: Vec::new(),
        script: Script::default(),
    };
    parser.list()?;
    parser.expect("")?;
    parser.place_functions();
    Some(parser.script)
}

struct Token {
    /// Empty at the end of the text.
    span: Range<usize>,
    /// Without its quotes. `None` for an operator.
    word: Option<String>,
}

/// How many pipelines and commands have been found.
#[derive(Clone, Copy)]
struct Mark(usize, usize);

struct Parser<'a> {
    text: &'a str,
    at: usize,
    next: Option<Token>,
    /// The end of the last token that was taken.
    taken_to: usize,
    depth: usize,
    /// The delimiters of those that start on the next line, and whether tabs may come before each.
    here_documents: Vec<(String, bool)>,
    functions: Vec<(String, Mark, Mark)>,
    script: Script,
}

impl<'a> Parser<'a> {
    fn list(&mut self) -> Option<()> {
        self.skip_newlines()?;
        while !CLOSERS.contains(&self.peek()?) {
            let start = self.mark();
            self.and_or()?;
            if self.accept("&")? {
                self.place_since(start, Place::Condition);
            } else if !self.accept(";")? && !self.accept("\n")? {
                break;
            }
            self.skip_newlines()?;
        }
        Some(())
    }

    fn and_or(&mut self) -> Option<()> {
        loop {
            let start = self.mark();
            self.pipeline()?;
            let place = match self.peek()? {
                "&&" => Place::BeforeAnd,
                "||" => Place::BeforeOr,
                _ => return Some(()),
            };
            self.take()?;
            self.place_since(start, place);
            self.skip_newlines()?;
        }
    }

    fn pipeline(&mut self) -> Option<()> {
        let (start, is_negated) = (self.mark(), self.accept("!")?);
        let mut stages = Vec::new();
        loop {
            self.peek()?;
            let (from, commands) = (self.next.as_ref()?.span.start, self.script.commands.len());
            self.nested(Self::command)?;
            stages.push(from..self.taken_to);
            if !self.accept("|")? {
                break;
            }
            self.script.commands[commands..].iter_mut().for_each(|command| command.is_redirected = true);
            self.skip_newlines()?;
        }
        if stages.len() > 1 {
            self.script.pipelines.push(Pipeline { stages, place: Place::Statement });
        }
        if is_negated {
            self.place_since(start, Place::Condition);
        }
        Some(())
    }

    fn command(&mut self) -> Option<()> {
        let (opener, commands) = (self.peek()?, self.script.commands.len());
        if !["(", "{", "if", "while", "until", "for", "case", "[["].contains(&opener) {
            return self.simple_command();
        }
        self.take()?;
        match opener {
            "(" => self.list_up_to(")")?,
            "{" => self.list_up_to("}")?,
            "if" => self.if_clause()?,
            "while" | "until" => self.condition("do").and_then(|()| self.list_up_to("done"))?,
            "for" => self.for_clause()?,
            "case" => self.case_clause()?,
            _ => self.skip_up_to("]]")?,
        }
        while self.redirection()? {
            self.script.commands[commands..].iter_mut().for_each(|command| command.is_redirected = true);
        }
        Some(())
    }

    fn list_up_to(&mut self, closer: &str) -> Option<()> {
        self.list()?;
        self.expect(closer)
    }

    fn condition(&mut self, closer: &str) -> Option<()> {
        let start = self.mark();
        self.list_up_to(closer)?;
        self.place_since(start, Place::Condition);
        Some(())
    }

    fn if_clause(&mut self) -> Option<()> {
        loop {
            self.condition("then")?;
            self.list()?;
            if !self.accept("elif")? {
                self.accept("else")?;
                return self.list_up_to("fi");
            }
        }
    }

    fn for_clause(&mut self) -> Option<()> {
        self.take()?;
        self.skip_newlines()?;
        if self.accept("in")? {
            while self.take()?.word.is_some() {}
        }
        self.accept(";")?;
        self.skip_newlines()?;
        self.expect("do")?;
        self.list_up_to("done")
    }

    fn case_clause(&mut self) -> Option<()> {
        self.take()?;
        self.skip_newlines()?;
        self.expect("in")?;
        loop {
            self.skip_newlines()?;
            if self.accept("esac")? {
                return Some(());
            }
            self.skip_up_to(")")?;
            self.list()?;
            if !self.accept(";;")? {
                return self.expect("esac");
            }
        }
    }

    fn simple_command(&mut self) -> Option<()> {
        let (mut words, mut is_redirected, before) = (Vec::<Word>::new(), false, self.taken_to);
        loop {
            if self.redirection()? {
                is_redirected = true;
            } else if self.next.as_ref()?.word.is_some() {
                let Token { span, word } = self.take()?;
                let name = self.text[span.clone()].split_once('=').map(|(name, _)| name);
                let assigns = name.is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
                words.extend(
                    word.filter(|_| !assigns || !words.is_empty()).map(|text| Word { text, end: span.end }),
                );
            } else if !self.accept("(")? {
                break;
            } else if words.len() == 1 && self.accept(")")? {
                let start = self.mark();
                self.skip_newlines()?;
                self.nested(Self::command)?;
                self.functions.push((words.pop()?.text, start, self.mark()));
                return Some(());
            } else {
                // An array, where `sh` is bash.
                self.skip_up_to(")")?;
            }
        }
        if !words.is_empty() {
            self.script.commands.push(SimpleCommand { words, is_redirected, place: Place::Statement });
        }
        (self.taken_to > before).then_some(())
    }

    /// Returns whether there was one.
    fn redirection(&mut self) -> Option<bool> {
        let operator = self.peek()?.trim_start_matches(|c: char| c.is_ascii_digit());
        if self.next.as_ref()?.word.is_some() || !operator.starts_with(['<', '>']) {
            return Some(false);
        }
        self.take()?;
        if self.accept("(")? {
            return self.substitution().map(|()| true);
        }
        let target = self.take()?.word?;
        if matches!(operator, "<<" | "<<-") {
            self.here_documents.push((target, operator == "<<-"));
        }
        Some(true)
    }

    /// Up to its closing parenthesis.
    fn substitution(&mut self) -> Option<()> {
        let (Mark(pipelines, commands), functions) = (self.mark(), self.functions.len());
        self.list_up_to(")")?;
        self.script.pipelines.truncate(pipelines);
        self.script.commands.truncate(commands);
        self.functions.truncate(functions);
        Some(())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| read(self))??;
        self.depth -= 1;
        Some(())
    }

    fn mark(&self) -> Mark {
        Mark(self.script.pipelines.len(), self.script.commands.len())
    }

    fn place_since(&mut self, start: Mark, outer: Place) {
        self.place(start, self.mark(), outer);
    }

    fn place(&mut self, start: Mark, end: Mark, outer: Place) {
        let pipelines = self.script.pipelines[start.0..end.0].iter_mut().map(|pipeline| &mut pipeline.place);
        let commands = self.script.commands[start.1..end.1].iter_mut().map(|command| &mut command.place);
        pipelines.chain(commands).for_each(|place| *place = place.within(outer));
    }

    /// A function's body stands where its calls do. Callers are usually defined later, so they come first.
    fn place_functions(&mut self) {
        let mut calls: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, command) in self.script.commands.iter().enumerate() {
            calls.entry(command.program().to_owned()).or_default().push(at);
        }
        while let Some((name, start, end)) = self.functions.pop() {
            let places = calls.remove(&name).into_iter().flatten().map(|at| self.script.commands[at].place);
            self.place(start, end, places.fold(Place::Statement, Place::within));
        }
    }

    fn skip_newlines(&mut self) -> Option<()> {
        while self.accept("\n")? {}
        Some(())
    }

    fn skip_up_to(&mut self, closer: &str) -> Option<()> {
        while !self.accept(closer)? {
            self.take().filter(|token| !token.span.is_empty())?;
        }
        Some(())
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.accept(text)?.then_some(())
    }

    fn accept(&mut self, text: &str) -> Option<bool> {
        let is_next = self.peek()? == text;
        if is_next {
            self.take()?;
        }
        Some(is_next)
    }

    fn take(&mut self) -> Option<Token> {
        self.peek()?;
        self.next.take().inspect(|token| self.taken_to = token.span.end)
    }

    /// The next token as it is written, so that a quoted word is no keyword.
    fn peek(&mut self) -> Option<&'a str> {
        if self.next.is_none() {
            let taken_to = self.taken_to;
            self.next = Some(self.token()?);
            self.taken_to = taken_to;
        }
        self.text.get(self.next.as_ref()?.span.clone())
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, start: &str) -> bool {
        let is_there = self.rest().starts_with(start);
        self.at += if is_there { start.len() } else { 0 };
        is_there
    }

    fn character(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|character| self.at += character.len_utf8())
    }

    fn token(&mut self) -> Option<Token> {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.eat("#") {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
        let start = self.at;
        let after_number = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        if after_number.starts_with(['<', '>']) {
            self.at = self.text.len() - after_number.len();
        }
        if self.rest().is_empty() || OPERATORS.iter().any(|operator| self.eat(operator)) {
            let span = start..self.at;
            if &self.text[span.clone()] == "\n" {
                self.skip_here_documents();
            }
            return Some(Token { span, word: None });
        }
        let mut word = String::new();
        while self.rest().starts_with(|c| !" \t\n|&;<>()".contains(c)) {
            self.part_of_word(&mut word, false)?;
        }
        Some(Token { span: start..self.at, word: Some(word) })
    }

    fn skip_here_documents(&mut self) {
        for (delimiter, may_have_tabs) in std::mem::take(&mut self.here_documents) {
            for line in self.rest().split_inclusive('\n') {
                self.at += line.len();
                let line = line.trim_end_matches('\n');
                if delimiter == if may_have_tabs { line.trim_start_matches('\t') } else { line } {
                    break;
                }
            }
        }
    }

    /// One character, or one whole quotation or expansion.
    fn part_of_word(&mut self, word: &mut String, is_quoted: bool) -> Option<()> {
        match self.character()? {
            '\\' => word.extend(self.character().filter(|escaped| *escaped != '\n')),
            '\'' if !is_quoted => {
                let (inside, _) = self.rest().split_once('\'')?;
                word.push_str(inside);
                self.at += inside.len() + 1;
            }
            '"' => self.parts_up_to("\"", word, true)?,
            '`' => {
                while !self.eat("`") {
                    self.eat("\\");
                    self.character()?;
                }
            }
            '$' if self.eat("((") => {
                let mut open = 2_usize;
                while open > 0 {
                    let character = self.character()?;
                    open = open + usize::from(character == '(') - usize::from(character == ')');
                }
            }
            '$' if self.eat("(") => self.nested(Self::substitution)?,
            '$' if self.eat("{") => {
                word.push('$');
                self.parts_up_to("}", word, is_quoted)?;
            }
            character => {
                let looks_like_a_space = (character.is_whitespace() && !character.is_ascii())
                    || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}');
                if looks_like_a_space && !is_quoted {
                    self.script.odd_space.get_or_insert(character);
                }
                word.push(character);
            }
        }
        Some(())
    }

    fn parts_up_to(&mut self, closer: &str, word: &mut String, is_quoted: bool) -> Option<()> {
        self.nested(|parser| {
            while !parser.eat(closer) {
                parser.part_of_word(word, is_quoted)?;
            }
            Some(())
        })
    }
}
