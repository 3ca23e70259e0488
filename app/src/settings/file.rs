//! The settings file. Each `MERGEGATE_SOME_NAME` has the key `some_name` in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use clap::{Arg, Command};
use mergegate_core::words::did_you_mean;

use crate::exit::{Failure, OrFail};

static VALUES: OnceLock<BTreeMap<String, String>> = OnceLock::new();

/// Reads the file, whose keys must all be settings of `command`.
pub fn load(command: &Command) -> Result<(), Failure> {
    if let Some(path) = path() {
        let values = read(&path, &keys_of(command)).or_usage(path.display())?;
        VALUES.get_or_init(|| values);
    }
    Ok(())
}

/// Makes the file's values the defaults of their flags, so that clap checks them like any other.
pub fn with_defaults(command: Command) -> Command {
    let with_default = |arg: Arg| match key_of(&arg).and_then(|key| VALUES.get()?.get(&key)) {
        Some(value) => arg.required(false).default_value(value).hide_default_value(true),
        None => arg,
    };
    command.mut_args(with_default).mut_subcommands(with_defaults)
}

/// Found by hand, because clap cannot parse the rest until it has the defaults.
pub fn path() -> Option<PathBuf> {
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

fn read(path: &Path, keys: &BTreeSet<String>) -> Result<BTreeMap<String, String>, Failure> {
    let text = fs::read_to_string(path).map_err(Failure::usage)?;
    // The parser's own message quotes the line, which may hold a secret.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Failure::usage(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
    })?;
    let read_entry = |(key, value): (String, toml::Value)| match value {
        _ if !keys.contains(&key) => {
            let hint = did_you_mean(&key, keys.iter().map(String::as_str));
            Err(Failure::usage(format!("unknown key `{key}`{hint}")))
        }
        toml::Value::String(text) => Ok((key, text)),
        toml::Value::Integer(number) => Ok((key, number.to_string())),
        toml::Value::Boolean(switch) => Ok((key, switch.to_string())),
        _ => Err(Failure::usage(format!("`{key}`: expected text in quotes, a whole number, true or false"))),
    };
    table.into_iter().map(read_entry).collect()
}
