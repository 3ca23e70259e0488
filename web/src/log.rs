//! The two ends of a job's log, as other pages show them.

use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_sandbox::LiveLog;
use tokio::task::spawn_blocking;

use crate::ansi;

const FIRST_LINES: usize = 15;
const LAST_LINES: usize = 60;
const LONGEST_LINE: usize = 2000;

pub fn url(run: &str, name: &str) -> String {
    format!("runs/{run}/logs/{name}")
}

/// Compilers say what is wrong first, and test runners last.
pub fn excerpt(log: &str) -> Markup {
    let lines: Vec<&str> = log.trim_end().lines().collect();
    let painted = |lines: &[&str]| {
        let clip = |line: &&str| match line.len() > LONGEST_LINE {
            true => format!("{}\x1b[0m…\n", &line[..line.floor_char_boundary(LONGEST_LINE)]),
            false => format!("{line}\n"),
        };
        ansi::render(&lines.iter().map(clip).collect::<String>())
    };
    let left_out = lines.len().saturating_sub(FIRST_LINES + LAST_LINES);
    frame(html! {
        @if lines.is_empty() {
            span.dim { "No output." }
        } @else if left_out == 0 {
            (painted(&lines))
        } @else {
            (painted(&lines[..FIRST_LINES]))
            span.gap { (count(left_out, "line")) " left out" }
            (painted(&lines[FIRST_LINES + left_out..]))
        }
    })
}

pub fn frame(text: Markup) -> Markup {
    html! { div.log tabindex="0" role="group" aria-label="Log" { pre { (text) } } }
}

pub async fn so_far(log: &LiveLog) -> String {
    let log = log.clone();
    spawn_blocking(move || log.so_far()).await.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_and_is_bounded() {
        let log: String = (1..=100).map(|line| format!("[{line}]{}\n", "é".repeat(9000))).collect();
        let html = excerpt(&log).0;
        let shown =
            ["[15]", "[16]", "25 lines left out", "[40]", "[41]", "[100]"].map(|part| html.contains(part));
        assert_eq!(shown, [true, false, true, false, true, true]);
        assert!(html.len() < 160_000);
    }
}
