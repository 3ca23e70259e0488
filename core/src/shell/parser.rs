//! The grammar of `sh`. Each rule notes what it finds in the input's state.

use std::collections::HashMap;
use std::ops::Range;

use winnow::ascii::digit0;
use winnow::combinator::{
    alt, cut_err, delimited, dispatch, fail, not, opt, peek, preceded, repeat, repeat_till, terminated,
};
use winnow::error::{EmptyError, ErrMode};
use winnow::stream::{Location, Stream};
use winnow::token::{any, none_of, take_till};
use winnow::{LocatingSlice, Parser, Stateful};

use super::script::{Pipeline, Place, Script, SimpleCommand, Word};

const MAX_DEPTH: usize = 64;
const WORD_ENDS: [char; 10] = [' ', '\t', '\n', '|', '&', ';', '<', '>', '(', ')'];
const OPENERS: &[&str] = &["(", "{", "if", "while", "until", "for", "case", "[["];
const CLOSERS: &[&str] = &["", ")", ";;", "}", "then", "elif", "else", "fi", "do", "done", "esac"];

type Input<'a> = Stateful<LocatingSlice<&'a str>, State>;
type Error = ErrMode<EmptyError>;
type Parsed<T = ()> = Result<T, Error>;

#[derive(Debug, Default)]
struct State {
    script: Script,
    depth: usize,
    /// The delimiters of those that start on the next line, and whether tabs may come before each.
    here_documents: Vec<(String, bool)>,
    functions: Vec<(String, Range<Mark>)>,
}

/// How many pipelines and commands have been found.
#[derive(Debug, Clone, Copy)]
struct Mark(usize, usize);

/// `None` for a text that `sh` would refuse, or that is nested too deep.
pub fn parse(text: &str) -> Option<Script> {
    let mut input = Input { input: LocatingSlice::new(text), state: State::default() };
    (list, token("")).parse_next(&mut input).ok()?;
    input.state.place_functions();
    Some(input.state.script)
}

fn list(input: &mut Input<'_>) -> Parsed {
    newlines(input)?;
    while !CLOSERS.contains(&peek(lexeme).parse_next(input)?) {
        let found = marked(and_or).parse_next(input)?;
        match opt(terminated(alt((token("&"), token(";"), newline)), newlines)).parse_next(input)? {
            Some("&") => input.state.place(found, Place::Condition),
            Some(_) => {}
            None => break,
        }
    }
    Ok(())
}

fn and_or(input: &mut Input<'_>) -> Parsed {
    loop {
        let operator = alt((token("&&").value(Place::BeforeAnd), token("||").value(Place::BeforeOr)));
        let (found, place) = (marked(pipeline), opt(terminated(operator, newlines))).parse_next(input)?;
        let Some(place) = place else { return Ok(()) };
        input.state.place(found, place);
    }
}

fn pipeline(input: &mut Input<'_>) -> Parsed {
    alt((preceded(token("!"), condition(stages)), stages)).parse_next(input)
}

fn stages(input: &mut Input<'_>) -> Parsed {
    let mut stages = Vec::new();
    loop {
        let (found, span) = preceded(blanks, marked(nested(command)).with_span()).parse_next(input)?;
        stages.push(span);
        let Some(_) = opt((token("|"), newlines)).parse_next(input)? else { break };
        input.state.redirect(found);
    }
    if stages.len() > 1 {
        input.state.script.pipelines.push(Pipeline { stages, place: Place::Statement });
    }
    Ok(())
}

fn command(input: &mut Input<'_>) -> Parsed {
    if !OPENERS.contains(&peek(lexeme).parse_next(input)?) {
        return simple_command(input);
    }
    let body = dispatch! {lexeme;
        "(" => terminated(list, token(")")),
        "{" => terminated(list, token("}")),
        "if" => if_clause,
        "while" | "until" => terminated(condition(list), loop_body),
        "for" => for_clause,
        "case" => case_clause,
        _ => skip_up_to("]]"),
    };
    let (found, redirections): (_, usize) = (marked(body), repeat(0.., redirection)).parse_next(input)?;
    if redirections > 0 {
        input.state.redirect(found);
    }
    Ok(())
}

fn if_clause(input: &mut Input<'_>) -> Parsed {
    let branch = || (condition(list), token("then"), list);
    (branch(), many((token("elif"), branch())), opt((token("else"), list)), token("fi"))
        .void()
        .parse_next(input)
}

fn for_clause(input: &mut Input<'_>) -> Parsed {
    let values = (token("in"), many(word), any_token);
    (any_token, newlines, opt(values), opt(token(";")), newlines, loop_body).void().parse_next(input)
}

fn loop_body(input: &mut Input<'_>) -> Parsed {
    delimited(token("do"), list, token("done")).parse_next(input)
}

fn case_clause(input: &mut Input<'_>) -> Parsed {
    let item = (skip_up_to(")"), list, alt((token(";;"), peek(token("esac")))), newlines);
    (any_token, newlines, token("in"), newlines, up_to(token("esac"), item)).void().parse_next(input)
}

fn simple_command(input: &mut Input<'_>) -> Parsed {
    let (mut words, mut is_redirected, start) = (Vec::<Word>::new(), false, input.current_token_start());
    loop {
        if opt(redirection).parse_next(input)?.is_some() {
            is_redirected = true;
        } else if let Some((text, written)) = opt(preceded(blanks, word.with_taken())).parse_next(input)? {
            let name = written.split_once('=').map(|(name, _)| name);
            if !words.is_empty()
                || name.is_none_or(|name| name.contains(|c: char| !c.is_alphanumeric() && c != '_'))
            {
                words.push(Word { text, end: input.previous_token_end() });
            }
        } else if let [name] = words.as_slice()
            && opt((token("("), token(")"), newlines)).parse_next(input)?.is_some()
        {
            let body = marked(nested(command)).parse_next(input)?;
            input.state.functions.push((name.text.clone(), body));
            return Ok(());
        // An array, where `sh` is bash.
        } else if opt((token("("), skip_up_to(")"))).parse_next(input)?.is_none() {
            break;
        }
    }
    if !words.is_empty() {
        input.state.script.commands.push(SimpleCommand { words, is_redirected, place: Place::Statement });
    }
    if input.current_token_start() > start { Ok(()) } else { fail(input) }
}

fn redirection(input: &mut Input<'_>) -> Parsed {
    let operator = preceded(blanks, redirection_operator).parse_next(input)?;
    let target = cut_err(alt(((token("("), substitution).value(None), word.map(Some)))).parse_next(input)?;
    if let (Some(delimiter), "<<" | "<<-") = (target, operator) {
        input.state.here_documents.push((delimiter, operator == "<<-"));
    }
    Ok(())
}

/// Up to its closing parenthesis. What is in it is forgotten.
fn substitution(input: &mut Input<'_>) -> Parsed {
    let (Mark(pipelines, commands), functions) = (input.state.mark(), input.state.functions.len());
    (list, token(")")).parse_next(input)?;
    input.state.script.pipelines.truncate(pipelines);
    input.state.script.commands.truncate(commands);
    input.state.functions.truncate(functions);
    Ok(())
}

/// Without its quotes.
fn word(input: &mut Input<'_>) -> Parsed<String> {
    let part = preceded(peek(none_of(WORD_ENDS)), cut_err(|input: &mut _| part_of_word(input, false)));
    preceded((blanks, not(operator)), repeat(1.., part)).parse_next(input)
}

/// One character, or one whole quotation or expansion.
fn part_of_word(input: &mut Input<'_>, is_quoted: bool) -> Parsed<String> {
    let parts_up_to = |closer, is_quoted| {
        let part = preceded(not(closer), move |input: &mut _| part_of_word(input, is_quoted));
        nested(terminated(repeat::<_, _, String, _, _>(0.., part), closer))
    };
    dispatch! {alt(("$((", "$(", "${", any.take()));
        "\\" => opt(any).map(|escaped| String::from_iter(escaped.filter(|escaped| *escaped != '\n'))),
        "'" if !is_quoted => terminated(take_till(0.., '\''), '\'').map(String::from),
        "\"" => parts_up_to('"', true),
        "`" => up_to('`', (opt('\\'), any)).default_value(),
        "$((" => arithmetic.default_value(),
        "$(" => nested(substitution).default_value(),
        "${" => parts_up_to('}', is_quoted).map(|inside| format!("${inside}")),
        plain => |input: &mut Input<'_>| {
            let odd_space = &mut input.state.script.odd_space;
            *odd_space = odd_space.or(plain.chars().find(|c| !is_quoted && looks_like_a_space(*c)));
            Ok(plain.to_owned())
        },
    }
    .parse_next(input)
}

fn looks_like_a_space(character: char) -> bool {
    (character.is_whitespace() && !character.is_ascii())
        || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// What follows `$((`.
fn arithmetic(input: &mut Input<'_>) -> Parsed {
    let mut open = 2_usize;
    while open > 0 {
        let character = any.parse_next(input)?;
        open = open + usize::from(character == '(') - usize::from(character == ')');
    }
    Ok(())
}

fn token<'a>(text: &'static str) -> impl Parser<Input<'a>, &'a str, Error> {
    lexeme.verify(move |found: &str| found == text)
}

/// An operator, or a word as it is written, so that a quoted one is no keyword. Empty at the end of the text.
fn lexeme<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    preceded(blanks, alt((operator, take_till(0.., WORD_ENDS)))).parse_next(input)
}

fn operator<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    alt((redirection_operator, alt(["&&", "||", ";;", "|", "&", ";", "(", ")", "\n"]))).parse_next(input)
}

fn redirection_operator<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    preceded(digit0, alt(["<<<", "<<-", "<<", ">>", "<&", ">&", "<>", ">|", "<", ">"])).parse_next(input)
}

/// With any comment after them.
fn blanks(input: &mut Input<'_>) -> Parsed {
    (many(alt((" ", "\t", "\\\n"))), opt(('#', take_till(0.., '\n')))).void().parse_next(input)
}

/// Skips the here-documents that follow it.
fn newline<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    let newline = token("\n").parse_next(input)?;
    for (delimiter, may_have_tabs) in std::mem::take(&mut input.state.here_documents) {
        while input.eof_offset() > 0 {
            let line = terminated(take_till(0.., '\n'), opt('\n')).parse_next(input)?;
            if delimiter == if may_have_tabs { line.trim_start_matches('\t') } else { line } {
                break;
            }
        }
    }
    Ok(newline)
}

fn newlines(input: &mut Input<'_>) -> Parsed {
    many(newline).parse_next(input)
}

fn any_token(input: &mut Input<'_>) -> Parsed {
    alt((word.void(), newline.void(), (blanks, operator).void())).parse_next(input)
}

fn skip_up_to<'a>(closer: &'static str) -> impl Parser<Input<'a>, (), Error> {
    up_to(token(closer), any_token)
}

fn up_to<'a, C, T>(
    closer: impl Parser<Input<'a>, C, Error>,
    each: impl Parser<Input<'a>, T, Error>,
) -> impl Parser<Input<'a>, (), Error> {
    cut_err(repeat_till(0.., each, closer)).map(|((), _)| ())
}

fn many<'a, T>(each: impl Parser<Input<'a>, T, Error>) -> impl Parser<Input<'a>, (), Error> {
    repeat(0.., each)
}

/// Every rule that can contain itself goes through here. Its failure is final, so no text is read twice.
fn nested<'a, T>(mut rule: impl Parser<Input<'a>, T, Error>) -> impl Parser<Input<'a>, T, Error> {
    cut_err(move |input: &mut Input<'a>| {
        input.state.depth += 1;
        let parsed = if input.state.depth <= MAX_DEPTH { rule.parse_next(input) } else { fail(input) };
        input.state.depth -= 1;
        parsed
    })
}

/// Gives the pipelines and commands that `rule` finds.
fn marked<'a>(mut rule: impl Parser<Input<'a>, (), Error>) -> impl Parser<Input<'a>, Range<Mark>, Error> {
    move |input: &mut Input<'a>| {
        let start = input.state.mark();
        rule.parse_next(input).map(|()| start..input.state.mark())
    }
}

fn condition<'a>(rule: fn(&mut Input<'a>) -> Parsed) -> impl Parser<Input<'a>, (), Error> {
    move |input: &mut Input<'a>| {
        marked(rule).parse_next(input).map(|found| input.state.place(found, Place::Condition))
    }
}

impl State {
    fn mark(&self) -> Mark {
        Mark(self.script.pipelines.len(), self.script.commands.len())
    }

    fn redirect(&mut self, Range { start, end }: Range<Mark>) {
        self.script.commands[start.1..end.1].iter_mut().for_each(|command| command.is_redirected = true);
    }

    fn place(&mut self, Range { start, end }: Range<Mark>, outer: Place) {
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
        while let Some((name, body)) = self.functions.pop() {
            let places = calls.remove(&name).into_iter().flatten().map(|at| self.script.commands[at].place);
            self.place(body, places.fold(Place::Statement, Place::within));
        }
    }
}
