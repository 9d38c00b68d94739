//! Writing to a terminal. Text from clusters and functions must not be able to drive it.

use std::io::{ErrorKind, Write};

/// Replaces control characters, apart from line feeds and tabs.
pub fn printable(text: &str) -> String {
    let is_harmless = |character: char| !character.is_control() || matches!(character, '\n' | '\t');
    text.replace("\r\n", "\n")
        .chars()
        .map(|character| if is_harmless(character) { character } else { '\u{fffd}' })
        .collect()
}

/// A result, to standard output. A reader that has stopped reading, as `head` does, is no failure.
pub fn output(bytes: &[u8]) -> std::io::Result<()> {
    write_unless_closed(bytes).map(drop)
}

/// Gives whether anyone still reads.
pub fn write_unless_closed(bytes: &[u8]) -> std::io::Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true),
    }
}

/// Progress or a warning, to standard error.
pub fn remark(text: &str) {
    // With standard error gone there is nowhere left to say so.
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}

pub fn report(error: &anyhow::Error) {
    match error.downcast_ref::<funcboard_api::Error>() {
        Some(error) => remark(&format!("error: {}\n  {}", error.message, error.next_step)),
        None => remark(&format!("error: {error:#}")),
    }
}

/// Left-aligned columns, each cell on one line.
pub fn table(rows: &[Vec<String>]) -> String {
    let clean = |cell: &String| printable(cell).replace(['\n', '\t'], " ");
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(clean).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or_default();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ", width = width.min(&120))).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_move_the_cursor_or_start_a_row() {
        let rows = [vec!["NAME".into(), "CAUSE".into()], vec!["a\x1b[2J".into(), "one\r\ntwo".into()]];
        assert_eq!(table(&rows), "NAME   CAUSE\na\u{fffd}[2J  one two\n");
    }
}
