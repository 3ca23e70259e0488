//! Lays a model's keys over the policy's text. Its comments and layout stay.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

use super::Flaw;

pub(super) fn apply(policy: &str, keys: &str, removals: &[String]) -> Result<String, Flaw> {
    let (mut document, keys): (DocumentMut, DocumentMut) = (policy.parse()?, keys.parse()?);
    for name in removals {
        remove(document.as_table_mut(), name).ok_or_else(|| Flaw::NothingToRemove(name.clone()))?;
    }
    overlay(&mut document, keys.as_table());
    Ok(document.to_string())
}

/// An id may hold dots, so a whole section is tried before a key of one.
fn remove(table: &mut dyn TableLike, name: &str) -> Option<()> {
    if table.remove(name).is_some() {
        return Some(());
    }
    let (key, rest) = name.split_once('.')?;
    let item = table.get_mut(key)?;
    let Some(sections) = as_sections(item) else { return remove(item.as_table_like_mut()?, rest) };
    if let Some(index) = position(sections, rest) {
        sections.remove(index);
        return Some(());
    }
    let (id, key) = rest.rsplit_once('.')?;
    sections.get_mut(position(sections, id)?)?.remove(key).map(drop)
}

/// A list of inline tables is made into sections first.
fn as_sections(item: &mut Item) -> Option<&mut ArrayOfTables> {
    *item = std::mem::take(item).into_array_of_tables().map_or_else(|other| other, Item::ArrayOfTables);
    item.as_array_of_tables_mut()
}

fn id_of(section: &Table) -> Option<&str> {
    section.get("id")?.as_str()
}

fn position(sections: &ArrayOfTables, id: &str) -> Option<usize> {
    sections.iter().position(|section| id_of(section) == Some(id))
}

fn overlay(table: &mut Table, keys: &Table) {
    for (key, new) in keys {
        let (old, mut new) = (&mut table[key], new.clone());
        if let Some(new) = as_sections(&mut new) {
            if as_sections(old).is_none() {
                *old = Item::ArrayOfTables(ArrayOfTables::new());
            }
            as_sections(old)
                .into_iter()
                .for_each(|old| new.iter().for_each(|section| add_section(old, section)));
        } else if let Item::Table(new) = &new {
            let mut merged = std::mem::take(old).into_table().unwrap_or_else(|_| last_section());
            overlay(&mut merged, new);
            *old = Item::Table(merged);
        } else if let Item::Value(mut new) = new {
            // The comment beside the old value stays, and none of the model's comes in.
            *new.decor_mut() = old.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            *old = Item::Value(new);
        }
    }
}

fn add_section(sections: &mut ArrayOfTables, new: &Table) {
    let index = id_of(new).and_then(|id| position(sections, id)).unwrap_or_else(|| {
        sections.push(last_section());
        sections.len() - 1
    });
    sections.get_mut(index).into_iter().for_each(|section| overlay(section, new));
}

fn last_section() -> Table {
    let mut table = Table::new();
    table.set_position(Some(isize::MAX));
    table
}
