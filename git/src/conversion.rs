//! What git does to a blob on its way to the working tree: `ident`, then line ends, then the encoding.

use std::io::{self, Write};
use std::process::Command;
use std::{fmt, str};

use git2::Oid;

use crate::program::{QUICK_TIMEOUT, find_program, pipe};

/// No encoding that `iconv` knows has a longer name.
const MAX_NAME_BYTES: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub(crate) line_ends: LineEnds,
    pub(crate) ident: bool,
    pub(crate) encoding: Option<Encoding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineEnds {
    AsStored,
    Crlf,
    /// Unless the content looks binary, or has a carriage return already.
    CrlfIfText,
}

/// A name in upper case, padded with spaces so that an entry stays `Copy`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Encoding([u8; MAX_NAME_BYTES]);

impl Conversion {
    pub(crate) const NONE: Self = Self { line_ends: LineEnds::AsStored, ident: false, encoding: None };

    /// Whether it needs all of a blob in memory.
    pub(crate) fn needs_whole_blob(self) -> bool {
        self.ident || self.encoding.is_some()
    }

    pub(crate) fn apply(self, id: Oid, blob: &[u8]) -> io::Result<Vec<u8>> {
        let text = if self.ident { expand_ident(blob, id) } else { blob.to_vec() };
        let mut content = Vec::new();
        self.line_ends.write(|output| output.write_all(&text), &mut content)?;
        let encoding = self.encoding.filter(|_| !content.is_empty());
        Ok(encoding.map(|encoding| encoding.encode(&content)).transpose()?.flatten().unwrap_or(content))
    }
}

impl LineEnds {
    /// `copy` writes the content, and may be called twice.
    pub(crate) fn write<E>(
        self,
        copy: impl Fn(&mut dyn Write) -> Result<(), E>,
        output: &mut dyn Write,
    ) -> Result<(), E> {
        let mut census = Census::default();
        if self == Self::CrlfIfText {
            copy(&mut Sink(|bytes: &[u8]| {
                census.count(bytes);
                Ok(())
            }))?;
        }
        if self == Self::AsStored || !census.is_plain_text() {
            return copy(output);
        }
        let mut after_return = false;
        copy(&mut Sink(|bytes: &[u8]| {
            let mut converted = Vec::with_capacity(bytes.len());
            for byte in bytes {
                converted.extend((*byte == b'\n' && !after_return).then_some(b'\r'));
                converted.push(*byte);
                after_return = *byte == b'\r';
            }
            output.write_all(&converted)
        }))
    }
}

/// A writer that hands each piece to a function.
pub(crate) struct Sink<F>(pub(crate) F);

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Counts the bytes by which git tells text from binary content.
#[derive(Default)]
struct Census {
    has_return_or_nul: bool,
    printable: usize,
    unprintable: usize,
    ends_with_substitute: bool,
}

impl Census {
    fn is_plain_text(&self) -> bool {
        !self.has_return_or_nul
            && self.printable / 128 + usize::from(self.ends_with_substitute) >= self.unprintable
    }

    fn count(&mut self, bytes: &[u8]) {
        for byte in bytes {
            match byte {
                b'\n' => {}
                b'\r' | 0 => self.has_return_or_nul = true,
                0x08 | b'\t' | 0x0c | 0x1b | 0x20..=0x7e | 0x80.. => self.printable += 1,
                _ => self.unprintable += 1,
            }
            // DOS ended text files with it.
            self.ends_with_substitute = *byte == 0x1a;
        }
    }
}

/// Puts the blob's id into each `$Id$`. One of several words is another system's, and stays.
fn expand_ident(mut rest: &[u8], id: Oid) -> Vec<u8> {
    let (mut expanded, keyword) = (Vec::new(), format!("$Id: {id} $"));
    while let Some(start) = rest.windows(3).position(|part| part == b"$Id") {
        let (before, after) = (&rest[..start], &rest[start + 3..]);
        let value = after.iter().position(|byte| b"$\n".contains(byte)).map(|end| &after[..=end]);
        let own = value.filter(|value| match value {
            [b'$'] => true,
            [b':', b' ', words @ .., _, b'$'] => !words.iter().any(u8::is_ascii_whitespace),
            [b':', .., b'$'] => true,
            _ => false,
        });
        expanded.extend_from_slice(before);
        expanded.extend_from_slice(if own.is_some() { keyword.as_bytes() } else { b"$Id" });
        rest = &after[own.map_or(0, <[u8]>::len)..];
    }
    expanded.extend_from_slice(rest);
    expanded
}

impl Encoding {
    /// `None` for UTF-8, and for what cannot be an encoding's name.
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        let (name, mut padded) = (name.to_ascii_uppercase(), [b' '; MAX_NAME_BYTES]);
        padded.get_mut(..name.len())?.copy_from_slice(&name);
        let is_a_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(byte));
        (is_a_name && !matches!(name.as_slice(), b"" | b"UTF-8" | b"UTF8")).then_some(Self(padded))
    }

    fn name(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end()
    }

    /// By the C library's converters, which are git's too. Where they fail, git leaves the text as it is.
    fn encode(self, text: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let (name, mut encoded) = match self.name() {
            "UTF-16LE-BOM" | "UTF16LE-BOM" => ("UTF-16LE", vec![0xff, 0xfe]),
            "UTF-16BE-BOM" | "UTF16BE-BOM" => ("UTF-16BE", vec![0xfe, 0xff]),
            "LATIN-1" => ("ISO-8859-1", Vec::new()),
            name => (name, Vec::new()),
        };
        let missing = || io::Error::other("`working-tree-encoding` needs `iconv`, which is not on PATH");
        let mut iconv = Command::new(find_program("iconv").ok_or_else(missing)?);
        iconv.env_clear().args(["-f", "UTF-8", "-t", name]);
        Ok(pipe(&mut iconv, text, &mut encoded, QUICK_TIMEOUT)?.succeeded.then_some(encoded))
    }
}

impl fmt::Debug for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
