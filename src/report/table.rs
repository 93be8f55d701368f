//! Columns of text.

use super::text::inert;

/// A cell wider than this pushes its own row out instead of widening the column.
const MOST_WIDTH: usize = 64;

/// Each row on a line, after `indent`, with the cells lined up.
pub fn render<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| inert(cell))).collect();
    let width = |column: usize| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.filter(|width| *width <= MOST_WIDTH).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[_; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
