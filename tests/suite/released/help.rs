//! Every command's `--help`. The descriptions may change; what can be typed may only grow.

use funcboard_tests::gateway::Home;

use super::{
    run,
    snapshot::{Facts, assert_nothing_is_lost, lost, read, released},
};

const PROMPT: &str = "$ ";
/// No released command names more arguments than this, so it stands for any number.
const MANY_ARGUMENTS: usize = 3;

/// The entries under each heading whose name passes the test, each with its continuation lines.
fn entries(help: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut heading = "";
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if indent == 0 {
            heading = line;
        } else if is_wanted(heading) {
            match entries.last_mut() {
                Some(entry) if indent > "  -n, ".len() => *entry += &format!("\n{}", line.trim()),
                _ => entries.push(line.trim().to_owned()),
            }
        }
    }
    entries
}

/// Returns an entry's beginning, such as `-n, --namespace <NAME>`.
fn head(entry: &str) -> &str {
    entry.lines().next().unwrap().split("  ").next().unwrap()
}

/// What clap adds to a description: the default and the possible values.
fn notes(entry: &str) -> Vec<String> {
    let mut notes = Vec::new();
    for bracket in entry.split('[').filter_map(|rest| Some(rest.split_once(']')?.0)) {
        if let Some(values) = bracket.strip_prefix("possible values: ") {
            notes.extend(values.split(", ").map(|value| format!("may be {value}")));
        } else if let Some(value) = bracket.strip_prefix("default: ")
            && !value.contains(' ')
        {
            // A default of several words is a description.
            notes.push(format!("has the {bracket}"));
        }
    }
    // Values that have descriptions are listed one on each line.
    for listed in entry.lines().filter_map(|line| line.strip_prefix("- ")) {
        notes.push(format!("may be {}", listed.split(':').next().unwrap()));
    }
    notes
}

fn flag_facts(entry: &str) -> Vec<String> {
    let words: Vec<_> = head(entry).split([' ', ',']).collect();
    let long = words.iter().find(|word| word.starts_with("--")).unwrap().trim_end_matches('.');
    let mut facts = notes(entry);
    if words[0] != long {
        facts.push(format!("is also {}", words[0]));
    }
    let takes_a_value = head(entry).contains('<');
    let is_value_optional = head(entry).contains('[');
    if takes_a_value {
        facts.push("takes a value".into());
    }
    if !takes_a_value || is_value_optional {
        facts.push("stands alone".into());
    }
    facts.into_iter().map(|fact| format!("{long} {fact}")).collect()
}

fn argument_facts(arguments: &[String]) -> Vec<String> {
    let fewest = arguments.iter().filter(|entry| entry.starts_with('<')).count();
    let is_repeated = arguments.iter().any(|entry| head(entry).ends_with("..."));
    let most = if is_repeated { MANY_ARGUMENTS } else { arguments.len() };
    let mut facts: Vec<_> =
        (fewest..=most).map(|count| format!("takes {count} arguments")).collect();
    for (place, entry) in (1..).zip(arguments) {
        facts.extend(notes(entry).into_iter().map(|note| format!("argument {place} {note}")));
    }
    facts
}

/// `transcript` holds each command's line after a prompt, and then its help.
fn facts(transcript: &str) -> Facts {
    let mut facts = Facts::new();
    for page in transcript.split(&format!("\n{PROMPT}")).skip(1) {
        let (command, help) = page.split_once(" --help\n").unwrap();
        let flags = entries(help, |heading| !heading.starts_with("Example"));
        let mut own = argument_facts(&entries(help, |heading| heading == "Arguments:"));
        own.extend(
            flags.iter().filter(|entry| entry.starts_with('-')).flat_map(|entry| flag_facts(entry)),
        );
        facts.extend(own.into_iter().map(|fact| format!("{command} {fact}")));
    }
    facts
}

#[tokio::test]
async fn every_released_command_and_flag_is_still_offered() {
    let home = Home::empty();
    let root = run(&home, &["--help"]).await.success().stdout;
    let mut transcript = format!("\n{PROMPT}funcboard --help\n{root}");
    for entry in entries(&root, |heading| heading == "Commands:") {
        let command = head(&entry);
        if command != "help" {
            let help = run(&home, &[command, "--help"]).await.success().stdout;
            transcript += &format!("\n{PROMPT}funcboard {command} --help\n{help}");
        }
    }
    assert_nothing_is_lost(&facts(&released("help.txt", &transcript)), &facts(&transcript));
}

fn lost_by_replacing(old: &str, new: &str) -> Vec<String> {
    let released = read("help.txt");
    assert!(released.contains(old), "{old}");
    lost(&facts(&released), &facts(&released.replace(old, new)))
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn whatever_only_adds_to_what_can_be_typed_loses_nothing() {
    for (old, new) in [
        ("Options:\n", "Options:\n      --new <VALUE>  A new flag\n"),
        ("table, json]", "table, json, yaml]"),
        ("  <NAME>", "  [NAME]..."),
    ] {
        assert_eq!(lost_by_replacing(old, new), [""; 0], "{new}");
    }
}

#[test]
fn whatever_can_no_longer_be_typed_is_lost() {
    for (old, new, fact) in [
        ("$ funcboard logs", "$ funcboard log", "funcboard logs takes 1 arguments"),
        ("--dry-run", "--plan", "funcboard deploy --dry-run stands alone"),
        ("--no-open", "--no-open <WHEN>", "funcboard serve --no-open stands alone"),
        ("-n, --namespace", "-N, --namespace", "funcboard list --namespace is also -n"),
        ("table, json]", "table]", "funcboard list --output may be json"),
        ("[default: table]", "[default: json]", "funcboard list --output has the default: table"),
    ] {
        assert!(lost_by_replacing(old, new).contains(&fact.to_owned()), "{fact}");
    }
}
