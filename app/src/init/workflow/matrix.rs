//! The cells of a job's matrix, by GitHub's rules.

use mergegate_core::json::{entries, items};
use serde_json::{Map, Value};

const MAX_CELLS: usize = 256;

type Cell = Map<String, Value>;

/// One empty cell where there is no matrix. `None` for one that is too large.
pub fn cells(matrix: &Value) -> Option<Vec<Cell>> {
    let axes: Vec<_> =
        entries(matrix).filter(|(name, _)| !["include", "exclude"].contains(&name.as_str())).collect();
    let mut cells = Vec::from_iter((!axes.is_empty()).then(Cell::new));
    for (name, values) in &axes {
        let values = values.as_array().map_or(std::slice::from_ref(*values), Vec::as_slice);
        if cells.len() * values.len() > MAX_CELLS * 16 {
            return None;
        }
        let with = |cell: &Cell, value: &Value| {
            cell.clone().into_iter().chain([((*name).clone(), value.clone())]).collect()
        };
        cells = cells.iter().flat_map(|cell| values.iter().map(|value| with(cell, value))).collect();
    }
    cells.retain(|cell| {
        !items(&matrix["exclude"])
            .any(|entry| entries(entry).all(|(name, value)| cell.get(name) == Some(value)))
    });

    let products = cells.len();
    for entry in items(&matrix["include"]).filter_map(Value::as_object) {
        let fits = |cell: &&mut Cell| {
            axes.iter().all(|(axis, _)| entry.get(*axis).is_none_or(|value| cell.get(*axis) == Some(value)))
        };
        let extended =
            cells[..products].iter_mut().filter(fits).map(|cell| cell.extend(entry.clone())).count();
        cells.extend((extended == 0).then(|| entry.clone()));
    }
    cells.extend(cells.is_empty().then(Cell::new));
    (cells.len() <= MAX_CELLS).then_some(cells)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_extends_the_cells_that_it_fits_or_is_a_new_one() {
        let matrix = json!({
            "a": [1, 2], "b": ["x", "y"],
            "exclude": [{ "a": 2, "b": "y" }],
            "include": [{ "a": 1, "c": true }, { "a": 3 }],
        });
        let expected = json!([
            { "a": 1, "b": "x", "c": true }, { "a": 1, "b": "y", "c": true }, { "a": 2, "b": "x" }, { "a": 3 },
        ]);
        assert_eq!(json!(cells(&matrix)), expected);
    }
}
