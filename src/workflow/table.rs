//! Tables of figures for the terminal.

/// Each cell of a row is aligned to the right but its last, which is a name and may be of any length.
pub fn render(rows: &[Vec<String>]) -> String {
    let figures = rows.first().map_or(0, |row| row.len() - 1);
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..figures).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  "));
        format!("{}{}\n", cells.collect::<String>(), row[figures])
    };
    rows.iter().map(line).collect()
}

/// `1 run`, `2 runs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
