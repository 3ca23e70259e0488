//! Reads `MERGEGATE_INGEST_TOKENS`.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};
use mergegate_spans::IngestToken;

#[derive(Clone)]
pub struct Tokens(pub Vec<IngestToken>);

/// With a plain function as its parser, clap would quote the value, which holds secrets.
#[derive(Clone)]
pub struct TokensParser;

impl TypedValueParser for TokensParser {
    type Value = Tokens;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, value: &OsStr) -> Result<Tokens, clap::Error> {
        let read = |(index, entry): (usize, &str)| {
            token(entry).ok_or_else(|| {
                let why = format!(
                    "entry {} of MERGEGATE_INGEST_TOKENS is not like `owner/name=TOKEN` or `owner/a,owner/b=TOKEN`\n",
                    index + 1
                );
                clap::Error::raw(ErrorKind::ValueValidation, why)
            })
        };
        value.to_string_lossy().split_whitespace().enumerate().map(read).collect::<Result<_, _>>().map(Tokens)
    }
}

fn token(entry: &str) -> Option<IngestToken> {
    let (names, secret) = entry.split_once('=')?;
    let is_a_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_a_name =
        |name: &str| name.split_once('/').is_some_and(|(owner, name)| is_a_word(owner) && is_a_word(name));
    // A comma in the token is most likely a missing space, which would make the next entry a part of it.
    let is_valid = names.split(',').all(is_a_name)
        && !secret.is_empty()
        && secret.chars().all(|c| c.is_ascii_graphic() && c != ',');
    is_valid.then(|| IngestToken {
        secret: secret.to_owned(),
        repositories: names.split(',').map(str::to_owned).collect(),
    })
}
