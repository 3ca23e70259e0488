//! A log's colour codes as classes. Backgrounds, black and white are dropped, so all stays legible in both themes.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use maud::{Markup, html};

const COLOURS: [&str; 8] = ["", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

#[derive(Clone, Copy, Default, PartialEq)]
struct Style {
    colour: &'static str,
    bold: bool,
    dim: bool,
    italic: bool,
    underline: bool,
}

#[derive(Default)]
struct Painter {
    style: Style,
    stretches: Vec<(Style, String)>,
}

pub fn render(log: &str) -> Markup {
    let (mut parser, mut painter) = (Parser::<DefaultCharAccumulator>::new(), Painter::default());
    log.bytes().for_each(|byte| parser.advance(&mut painter, byte));
    html! {
        @for (style, text) in &painter.stretches {
            @if *style == Style::default() { (text) } @else { span class=(style.classes()) { (text) } }
        }
    }
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        match self.stretches.last_mut() {
            Some((style, text)) if *style == self.style => text.push(c),
            _ => self.stretches.push((self.style, c.into())),
        }
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\t') {
            self.print(byte.into());
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().flatten().copied();
        while let Some(code) = codes.next().filter(|_| action == b'm') {
            let style = &mut self.style;
            match code {
                0 => *style = Style::default(),
                1 => style.bold = true,
                2 => style.dim = true,
                3 | 23 => style.italic = code == 3,
                4 | 24 => style.underline = code == 4,
                22 => (style.bold, style.dim) = (false, false),
                90 => style.colour = "grey",
                30..=37 | 91..=97 => style.colour = COLOURS[usize::from(code % 10)],
                38 => style.colour = extended(&mut codes),
                39 => style.colour = "",
                48 | 58 => _ = extended(&mut codes),
                _ => {}
            }
        }
    }
}

/// The nearest named colour to one of 256, or to red, green and blue values.
fn extended(codes: &mut impl Iterator<Item = u16>) -> &'static str {
    let mut next = || codes.next().unwrap_or_default();
    let parts = match (next(), next()) {
        (5, named @ ..16) => return COLOURS[usize::from(named % 8)],
        (5, cube @ 16..232) => [(cube - 16) / 36, (cube - 16) / 6 % 6, (cube - 16) % 6],
        (2, red) => [red, next(), next()],
        _ => return "grey",
    };
    let half = parts.into_iter().max().unwrap_or_default() / 2;
    COLOURS[parts.into_iter().rev().fold(0, |bits, part| bits << 1 | usize::from(part > half))]
}

impl Style {
    fn classes(self) -> String {
        let flags =
            [(self.bold, "bold"), (self.dim, "dim"), (self.italic, "italic"), (self.underline, "underline")];
        let set =
            flags.into_iter().chain([(!self.colour.is_empty(), self.colour)]).filter(|(is_set, _)| *is_set);
        set.map(|(_, class)| class).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_become_classes_and_text_stays_text() {
        for (log, html) in [
            ("\x1b[1;31m<é>\x1b[m\n", "<span class=\"bold red\">&lt;é&gt;</span>\n"),
            ("\x1b[38;5;46ma\x1b[39mb", "<span class=\"green\">a</span>b"),
            ("\x1b[38;2;10;20;250;4ma", "<span class=\"underline blue\">a</span>"),
            ("\x1b[48;5;31;30ma\x1b[2Kb\x1b[38m", "ab"),
        ] {
            assert_eq!(render(log).0, html);
        }
    }
}
