//! Compares real output with the output that a guide shows.
//!
//! In a guide, `...` stands for any text within a line, or on a line of its own for any lines.

use std::sync::LazyLock;

use regex::Regex;

/// Each pattern matches something that differs between runs. It is replaced in both texts.
static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
        (r"[\d.]+ ms(, a cold start)?", "DURATION"),
        (r"[0-9a-f]{32}", "ID"),
        (r"(localhost|127\.0\.0\.1):\d+", "ADDRESS"),
        // The widths of a table's columns follow from the values in them.
        (r"(?m) +$", ""),
        (r" +", " "),
    ];
    Vec::from(patterns.map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement)))
});

/// Checks that a command printed what is shown, and nothing else.
pub fn is_as_shown(real: &str, shown: &str) -> Result<(), String> {
    let pattern = Regex::new(&format!("^{}$", pattern_of(shown))).unwrap();
    if pattern.is_match(&normalized(real)) { Ok(()) } else { Err(difference(real, shown)) }
}

/// Finds the shown lines in a log, after its first `skipped` lines. Returns how many of the log's
/// lines have then been read.
pub fn find_shown(log: &str, skipped: usize, shown: &str) -> Result<usize, String> {
    let unread = Vec::from_iter(log.lines().skip(skipped)).join("\n");
    let searched = normalized(&unread);
    let pattern = Regex::new(&format!("(?m)^{}", pattern_of(shown))).unwrap();
    match pattern.find(&searched) {
        Some(found) => Ok(skipped + searched[..found.end()].lines().count()),
        None => Err(difference(&unread, shown)),
    }
}

fn pattern_of(shown: &str) -> String {
    let mut pattern = String::new();
    for line in normalized(shown).lines() {
        if line.trim() == "..." {
            pattern.push_str(r"(?:.*\n)*?");
        } else {
            pattern.push_str(&Vec::from_iter(line.split("...").map(regex::escape)).join(".*"));
            pattern.push('\n');
        }
    }
    pattern
}

/// Every line of the result ends in a line break, which a function's reply may lack.
fn normalized(text: &str) -> String {
    let mut text: String = text.lines().flat_map(|line| [line, "\n"]).collect();
    for (pattern, replacement) in VARYING.iter() {
        text = pattern.replace_all(&text, *replacement).into_owned();
    }
    text
}

fn difference(real: &str, shown: &str) -> String {
    format!("the guide shows:\n{shown}\nbut the output is:\n{real}")
}

#[test]
fn output_matches_despite_another_duration() {
    let real = "200 OK in 7 ms, a cold start, from a";
    assert_eq!(is_as_shown(real, "200 OK in 31 ms, ...\n"), Ok(()));
}

#[test]
fn output_matches_despite_skipped_lines() {
    assert_eq!(is_as_shown("start\none\ntwo\nend", "start\n...\nend\n"), Ok(()));
}

#[test]
fn a_line_that_the_guide_lacks_is_a_difference() {
    assert!(is_as_shown("one\ntwo\n", "one\n").is_err());
}

#[test]
fn lines_that_have_been_read_are_not_found_again() {
    let log = "one\ntwo\nthree\n";
    let read = find_shown(log, 0, "two\n").unwrap();
    assert!(find_shown(log, read, "two\n").is_err());
}
