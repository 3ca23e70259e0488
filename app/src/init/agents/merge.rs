//! Adds settings to a JSON or TOML file, and changes none that it has.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use mergegate_policy::reader::decode;
use serde_json::Value;
use tempfile::NamedTempFile;
use toml_edit::{DocumentMut, Item, Table};

use crate::exit::{Failure, OrFail};

pub(super) struct Edit {
    path: PathBuf,
    /// `None` where the file has it all.
    text: Option<String>,
}

/// Why a file cannot take the settings.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("`{0}` has another value")]
    Differs(String),
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

fn unreadable(error: impl ToString) -> Obstacle {
    Obstacle::Unreadable(error.to_string())
}

impl Edit {
    pub(super) fn of(path: PathBuf, wanted: &Value) -> Result<Self, Failure> {
        let is_toml = path.extension().is_some_and(|extension| extension == "toml");
        let merged = |text: &str| if is_toml { merged_toml(text, wanted) } else { merged_json(text, wanted) };
        let old = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => read
                .map_err(unreadable)
                .and_then(|bytes| decode("", &bytes).map_err(|it| unreadable(it.message))),
        };
        match old.and_then(|old| merged(&old)) {
            Ok(text) => Ok(Self { path, text }),
            Err(why) => Err(Failure::usage(format!(
                "nothing was written, because of {}: {why}. To do it yourself, add:\n\n{}",
                path.display(),
                merged("").ok().flatten().unwrap_or_default()
            ))),
        }
    }

    pub(super) fn save(&self, root: &Path) -> Result<String, Failure> {
        let shown = self.path.strip_prefix(root).unwrap_or(&self.path).display();
        let Some(text) = &self.text else { return Ok(format!("{shown} has these settings already.")) };
        let write = || {
            let Ok(old) = fs::canonicalize(&self.path) else {
                fs::create_dir_all(self.path.parent().unwrap_or(root))?;
                return fs::write(&self.path, text);
            };
            // So that a full disk cannot leave half of someone's settings.
            let mut new = NamedTempFile::new_in(old.parent().unwrap_or(root))?;
            new.write_all(text.as_bytes())?;
            new.as_file().set_permissions(old.metadata()?.permissions())?;
            new.persist(old).map(drop).map_err(|error| error.error)
        };
        write().or_error(format_args!("cannot write {shown}"))?;
        Ok(format!("Wrote {shown}."))
    }
}

/// What `has` lacks of `wanted`: keys, and the items of lists. `None` if that is nothing.
fn missing(has: &Value, wanted: &Value, key: &str) -> Result<Option<Value>, Obstacle> {
    let part = match (has, wanted) {
        (Value::Null, _) => return Ok(Some(wanted.clone())),
        // Someone has set it up their own way.
        _ if key.ends_with(".mergegate") => Value::Null,
        (Value::Object(_), Value::Object(wanted)) => {
            let of = |(name, value): (&String, &Value)| {
                Some(
                    missing(&has[name], value, &format!("{key}.{name}"))
                        .transpose()?
                        .map(|it| (name.clone(), it)),
                )
            };
            Value::Object(wanted.iter().filter_map(of).collect::<Result<_, _>>()?)
        }
        (Value::Array(items), _) if key.starts_with(".hooks.") && items.iter().any(is_the_hook) => {
            Value::Null
        }
        (Value::Array(items), Value::Array(wanted)) => {
            wanted.iter().filter(|it| !items.contains(it)).cloned().collect()
        }
        _ if has == wanted => Value::Null,
        _ => return Err(Obstacle::Differs(key.trim_start_matches('.').into())),
    };
    let is_empty = part.as_object().map(|keys| keys.is_empty()).or(part.as_array().map(Vec::is_empty));
    Ok((is_empty == Some(false)).then_some(part))
}

fn is_the_hook(entry: &Value) -> bool {
    entry.to_string().contains("mergegate hook")
}

fn merged_json(text: &str, wanted: &Value) -> Result<Option<String>, Obstacle> {
    let mut has =
        if text.trim().is_empty() { Value::Null } else { serde_json::from_str(text).map_err(unreadable)? };
    Ok(missing(&has, wanted, "")?.map(|more| {
        add_json(&mut has, more);
        format!("{has:#}\n")
    }))
}

fn add_json(has: &mut Value, more: Value) {
    match (has, more) {
        (has @ Value::Object(_), Value::Object(more)) => {
            more.into_iter().for_each(|(key, it)| add_json(&mut has[key], it))
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (has, more) => *has = more,
    }
}

/// Comments and layout stay.
fn merged_toml(text: &str, wanted: &Value) -> Result<Option<String>, Obstacle> {
    let has: Value = toml::from_str(text).map_err(|error| unreadable(error.message()))?;
    let Some(more) = missing(&has, wanted, "")? else { return Ok(None) };
    let mut document: DocumentMut = text.parse().map_err(unreadable)?;
    let more: DocumentMut = toml::to_string(&more).map_err(unreadable)?.parse().map_err(unreadable)?;
    add_toml(&mut document, more.as_table().clone());
    Ok(Some(document.to_string()))
}

fn add_toml(has: &mut Table, more: Table) {
    for (key, mut more) in more {
        unplace(&mut more);
        // An inline table or list becomes a section, which can be added to.
        let old = has.remove(&key).filter(|_| !more.is_value()).unwrap_or_default();
        has[&key] = match (old.clone().into_table(), old.into_array_of_tables(), more) {
            (Ok(mut table), _, Item::Table(more)) => {
                add_toml(&mut table, more);
                Item::Table(table)
            }
            (_, Ok(mut tables), Item::ArrayOfTables(more)) => {
                tables.extend(more);
                Item::ArrayOfTables(tables)
            }
            (.., more) => more,
        };
    }
}

/// A section then follows the one before it, and not its place in the text that it came from.
fn unplace(item: &mut Item) {
    let tables: Vec<&mut Table> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    };
    for table in tables {
        table.set_position(None);
        table.decor_mut().clear();
        table.iter_mut().for_each(|(_, inner)| unplace(inner));
    }
}
