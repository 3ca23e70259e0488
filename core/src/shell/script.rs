//! The parts of a script that the gate needs to know.

use std::ops::Range;

use crate::path::file_name;

#[derive(Debug, Default)]
pub struct Script {
    /// Those with two stages or more. Command substitutions are left out, here and below.
    pub pipelines: Vec<Pipeline>,
    /// In the text's order.
    pub commands: Vec<SimpleCommand>,
    /// The first character outside quotes that looks like a space, or like nothing, and is part of a word.
    pub odd_space: Option<char>,
    /// Its commands are a guess, and their order says nothing.
    pub is_rough: bool,
}

#[derive(Debug)]
pub struct Pipeline {
    pub stages: Vec<Range<usize>>,
    pub place: Place,
}

#[derive(Debug)]
pub struct SimpleCommand {
    /// Without quotes, leading assignments and redirections. Never empty.
    pub words: Vec<Word>,
    /// Whether its standard output may go elsewhere.
    pub is_redirected: bool,
    pub(super) place: Place,
}

#[derive(Debug)]
pub struct Word {
    pub text: String,
    /// Where it ends in the script.
    pub end: usize,
}

/// What becomes of a command's status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Statement,
    BeforeAnd,
    BeforeOr,
    /// After `if`, `while`, `until` or `!`, or in the background.
    Condition,
}

impl Script {
    /// For a text that the grammar cannot read, such as bash's: the words between any operators count as a command.
    pub fn rough(text: &str) -> Self {
        const KEYWORDS: [&str; 8] = ["!", "if", "then", "elif", "else", "while", "until", "do"];
        let command = |part: &str| {
            let words = part.split_whitespace().skip_while(|word| KEYWORDS.contains(word));
            let words: Vec<Word> =
                words.map(|word| Word { text: word.replace(['"', '\''], ""), end: 0 }).collect();
            (!words.is_empty()).then_some(SimpleCommand {
                words,
                is_redirected: true,
                place: Place::Statement,
            })
        };
        let joined = text.replace("\\\n", " ");
        let parts = joined.split(|c| ";|&()<>`\n".contains(c));
        Self { commands: parts.filter_map(command).collect(), is_rough: true, ..Self::default() }
    }
}

impl Place {
    pub(super) fn within(self, outer: Self) -> Self {
        match (self, outer) {
            (Self::Condition, _) | (_, Self::Condition) => Self::Condition,
            (Self::Statement, _) | (Self::BeforeAnd, Self::BeforeOr) => outer,
            _ => self,
        }
    }
}

impl SimpleCommand {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(&word.text))
    }
}
