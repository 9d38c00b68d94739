//! The local cluster really runs, scales and ends its functions.

mod example;
mod pods;
mod repository;

use std::process::Command;

use funcboard_tests::process::run;

#[derive(Debug, PartialEq)]
struct Process {
    id: u32,
    parent: u32,
}

/// A zombie is left out, since it has ended and only waits for init.
fn running_processes() -> Vec<Process> {
    let table = run(Command::new("ps").args(["-A", "-o", "pid=,ppid=,stat="]));
    let mut processes = Vec::new();
    for line in table.lines() {
        let columns: Vec<_> = line.split_whitespace().collect();
        let is_zombie = columns[2].starts_with('Z');
        if !is_zombie {
            processes.push(Process {
                id: columns[0].parse().unwrap(),
                parent: columns[1].parse().unwrap(),
            });
        }
    }
    processes
}
