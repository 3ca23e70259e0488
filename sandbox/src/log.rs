//! A command's output: bounded in memory, and safe to show.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, LazyLock};

use mergegate_core::plain_text;
use mergegate_core::text::{cut, decode};
use parking_lot::Mutex;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::secrets::Secrets;

static COLOUR_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]{0,40}m").expect("the pattern is a valid constant"));

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Log {
    pub plain: String,
    /// The same with its colour codes, and no other escape sequence. `None` if it has none.
    pub coloured: Option<String>,
}

impl From<&str> for Log {
    fn from(plain: &str) -> Self {
        Self { plain: plain.to_owned(), coloured: None }
    }
}

/// A job's output while it is being written. A sealed job writes nothing here.
#[derive(Clone, Default)]
pub struct LiveLog {
    output: Arc<Mutex<Option<(CappedLog, Secrets)>>>,
    delay: watch::Sender<String>,
}

impl LiveLog {
    pub(crate) fn restart(&self, limit: u64, secrets: &Secrets) {
        *self.output.lock() = Some((CappedLog::new(limit), secrets.clone()));
    }

    pub(crate) fn push(&self, bytes: &[u8]) {
        self.output.lock().iter_mut().for_each(|(log, _)| log.push(bytes));
    }

    /// Reads no more of it than a log of `limit` bytes keeps.
    pub(crate) fn push_file(&self, mut file: File, limit: u64) -> io::Result<()> {
        let skipped = file.metadata()?.len().saturating_sub(limit.saturating_mul(2));
        for gap in [skipped, 0] {
            let mut bytes = Vec::new();
            file.by_ref().take(limit).read_to_end(&mut bytes)?;
            file.seek(SeekFrom::Current(gap.try_into().map_err(io::Error::other)?))?;
            self.push(&bytes);
            self.output.lock().iter_mut().for_each(|(log, _)| log.total += gap);
        }
        Ok(())
    }

    /// Says what the job waits for, before it has any output.
    pub fn explain_delay(&self, why: String) {
        self.replace(&format!("{why}\n"));
        self.delay.send_replace(why);
    }

    /// Hears what the job waits for, each time that it says so.
    pub fn delays(&self) -> watch::Receiver<String> {
        let mut delays = self.delay.subscribe();
        if !delays.borrow().is_empty() {
            delays.mark_changed();
        }
        delays
    }

    /// Shows what another machine's log had so far.
    pub fn replace(&self, text: &str) {
        self.restart(text.len() as u64 + 2, &Secrets::default());
        self.push(text.as_bytes());
    }

    pub(crate) fn finish(&self) -> Log {
        let written = self.output.lock().clone();
        written.map(|(log, secrets)| log.finish(&secrets)).unwrap_or_default()
    }

    /// The last whole line with something in it, masked and plain. It reads only the end of the log.
    pub fn last_line(&self) -> String {
        const ENOUGH: usize = 4096;
        let Some((tail, secrets)) = self.output.lock().as_ref().map(|(log, secrets)| {
            let part = if log.end.is_empty() { &log.start } else { &log.end };
            (part[part.len().saturating_sub(ENOUGH)..].to_vec(), secrets.clone())
        }) else {
            return String::new();
        };
        // The first and the last line may be cut, and so hold a part of a secret.
        let text = Log::of(&tail, &secrets).plain;
        let whole = text.split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n')).unwrap_or_default().0;
        whole.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().to_owned()
    }

    /// Masked, and with colour codes. An unfinished line is left out: it may end in a part of a secret.
    pub fn so_far(&self) -> String {
        let Log { plain, coloured } = self.finish();
        let mut text = coloured.unwrap_or(plain);
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        text
    }
}

impl fmt::Debug for LiveLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LiveLog")
    }
}

/// Keeps the start and the end of what it is given.
#[derive(Clone)]
struct CappedLog {
    half: usize,
    start: Vec<u8>,
    end: Vec<u8>,
    total: u64,
}

impl CappedLog {
    fn new(limit: u64) -> Self {
        Self {
            half: usize::try_from(limit / 2).unwrap_or(usize::MAX),
            start: Vec::new(),
            end: Vec::new(),
            total: 0,
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (start, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend_from_slice(start);
        self.end.extend_from_slice(rest);
        if self.end.len() / 2 > self.half {
            self.end.drain(..self.end.len() - self.half);
        }
    }

    fn finish(self, secrets: &Secrets) -> Log {
        let end = &self.end[self.end.len().saturating_sub(self.half)..];
        if self.total == (self.start.len() + end.len()) as u64 {
            return Log::of(&[&self.start, end].concat(), secrets);
        }
        // The cut can split a secret, which no mask would know, so the broken lines go too.
        const LONGEST_BROKEN_LINE: usize = 2048;
        let broken = |bytes: &mut dyn Iterator<Item = &u8>| {
            bytes.take(LONGEST_BROKEN_LINE).take_while(|byte| **byte != b'\n').count()
        };
        let start = &self.start[..self.start.len() - broken(&mut self.start.iter().rev())];
        let end = &end[broken(&mut end.iter())..];
        let left_out = bytesize::ByteSize(self.total - (start.len() + end.len()) as u64);
        let gap = format!("\n[{left_out} of output left out]\n");
        Log::of(
            &[start.trim_ascii_end(), gap.as_bytes(), end.strip_prefix(b"\n").unwrap_or(end)].concat(),
            secrets,
        )
    }
}

impl Log {
    /// The part of a log that explains most failures: compilers say it first, and test runners last.
    pub fn excerpt(&self) -> String {
        const FIRST: usize = 15;
        const LAST: usize = 45;
        const WIDTH: usize = 300;
        let clip = |line: &&str| cut(line, WIDTH);
        let lines: Vec<&str> = self.plain.trim_end().trim_start_matches('\n').lines().collect();
        if lines.len() <= FIRST + LAST + 1 {
            return lines.iter().map(clip).collect::<Vec<_>>().join("\n");
        }
        let gap = format!("[{} lines left out]", lines.len() - FIRST - LAST);
        let shown =
            lines[..FIRST].iter().map(clip).chain([gap]).chain(lines[lines.len() - LAST..].iter().map(clip));
        shown.collect::<Vec<_>>().join("\n")
    }

    fn of(bytes: &[u8], secrets: &Secrets) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let (text, plain) = (decode(bytes), secrets.mask(&plain_text(bytes)));
        let has_colour = COLOUR_CODE.is_match(&text) && text.lines().count() == plain.lines().count();
        // A code can split a secret, so a line keeps its colours only if masking left it as it was.
        let safe_line = |(raw, plain): (&str, &str)| {
            let coloured = coloured_line(raw);
            if COLOUR_CODE.replace_all(&coloured, "") == plain { coloured } else { plain.to_owned() }
        };
        let lines = text.split_inclusive('\n').zip(plain.split_inclusive('\n'));
        Self { coloured: has_colour.then(|| lines.map(safe_line).collect()), plain }
    }
}

fn coloured_line(line: &str) -> String {
    let shown = line.trim_end_matches(['\n', '\r']).rsplit('\r').next().unwrap_or_default();
    let codes = COLOUR_CODE.find_iter(shown).map(|code| code.as_str());
    let parts = COLOUR_CODE.split(shown).zip(codes.chain([if line.ends_with('\n') { "\n" } else { "" }]));
    parts.map(|(text, code)| plain_text(text.as_bytes()) + code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_within_its_limit_is_whole() {
        let mut log = CappedLog::new(8);
        log.push(b"one\ntwo\n");
        assert_eq!(log.finish(&Secrets::default()).plain, "one\ntwo\n");
    }

    #[test]
    fn a_flood_keeps_its_start_and_end_in_bounded_memory() {
        let mut log = CappedLog::new(1000);
        log.push(b"first\n");
        (0..100_000).for_each(|_| log.push(b"noise\n"));
        log.push(b"last\n");
        assert!(log.start.capacity() + log.end.capacity() < 4000);
        let text = log.finish(&Secrets::default()).plain;
        assert!(
            text.starts_with("first\n") && text.ends_with("last\n") && text.contains("left out"),
            "{text}"
        );
    }

    #[test]
    fn no_cut_shows_a_part_of_a_secret() {
        let mut secrets = Secrets::default();
        secrets.add("QQQQQQQQQQ");
        for limit in 2..80 {
            let mut log = CappedLog::new(limit);
            log.push("is QQQQQ\x1b[0mQQQQQ.\n".repeat(9).as_bytes());
            assert!(!format!("{:?}", log.finish(&secrets)).contains('Q'), "{limit}");
        }
    }

    #[test]
    fn a_live_log_keeps_colours_and_shows_no_part_of_a_secret() {
        let (log, mut secrets) = (LiveLog::default(), Secrets::default());
        secrets.add("QQQQQQQQQQ");
        log.restart(1000, &secrets);
        log.push(b"\x1b[31mred\x1b[2K\x1b[0m\nQQQQQ\x1b[1mQQQQQ\nnext QQQQQQ");
        assert_eq!(log.so_far(), "\x1b[31mred\x1b[0m\n***\n");
    }
}
