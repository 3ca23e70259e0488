//! The settings file. Each `MERGEGATE_SOME_NAME` has the key `some_name` in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{Arg, Command};
use mergegate_core::words::nearest;

use crate::exit::Failure;

/// Makes the file's values the defaults of their flags, so that clap checks them like any other.
pub fn apply(command: Command) -> Result<Command, Failure> {
    let Some(path) = named_file() else { return Ok(command) };
    let values = read(&path, &keys_of(&command))
        .map_err(|why| Failure::usage(format!("{}: {why}", path.display())))?;
    Ok(with_defaults(command, &values))
}

/// Found by hand, because clap cannot parse the rest until it has the defaults.
pub fn named_file() -> Option<PathBuf> {
    let arguments: Vec<OsString> = env::args_os().collect();
    let separate = arguments.windows(2).find(|pair| pair[0] == "--config").map(|pair| pair[1].clone());
    let joined = || {
        arguments.iter().find_map(|argument| argument.to_str()?.strip_prefix("--config=")).map(OsString::from)
    };
    separate.or_else(joined).or_else(|| env::var_os("MERGEGATE_CONFIG")).map(PathBuf::from)
}

fn key_of(arg: &Arg) -> Option<String> {
    Some(arg.get_env()?.to_str()?.strip_prefix("MERGEGATE_")?.to_lowercase()).filter(|key| key != "config")
}

fn keys_of(command: &Command) -> BTreeSet<String> {
    command.get_arguments().filter_map(key_of).chain(command.get_subcommands().flat_map(keys_of)).collect()
}

fn read(path: &Path, keys: &BTreeSet<String>) -> Result<BTreeMap<String, String>, String> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
    // The parser's own message quotes the line, which may hold a secret.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let read_entry = |(key, value): (String, toml::Value)| match value {
        _ if !keys.contains(&key) => {
            let hint = nearest(&key, keys.iter().map(String::as_str))
                .map(|meant| format!("; did you mean `{meant}`?"));
            Err(format!("unknown key `{key}`{}", hint.unwrap_or_default()))
        }
        toml::Value::String(text) => Ok((key, text)),
        toml::Value::Integer(number) => Ok((key, number.to_string())),
        toml::Value::Boolean(switch) => Ok((key, switch.to_string())),
        _ => Err(format!("`{key}`: expected text in quotes, a whole number, true or false")),
    };
    table.into_iter().map(read_entry).collect()
}

fn with_defaults(command: Command, values: &BTreeMap<String, String>) -> Command {
    let with_default = |arg: Arg| match key_of(&arg).and_then(|key| values.get(&key)) {
        Some(value) => arg.required(false).default_value(value).hide_default_value(true),
        None => arg,
    };
    command.mut_args(with_default).mut_subcommands(|subcommand| with_defaults(subcommand, values))
}
