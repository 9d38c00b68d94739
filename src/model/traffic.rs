//! The traffic editor's arithmetic. The shares always add up to 100.

use funcboard_api::{Revision, TrafficTarget};

/// The others make room in proportion, so a target with no share stays without one.
pub fn set_share(targets: &mut [TrafficTarget], row: usize, percent: u32) {
    let others: Vec<_> = (0..targets.len()).filter(|other| *other != row).collect();
    // The first of the largest takes what rounding leaves over.
    let Some(&largest) = others.iter().rev().max_by_key(|other| targets[**other].percent) else { return };
    let Some(target) = targets.get_mut(row) else { return };
    target.percent = percent.min(100);
    let rest = 100 - target.percent;
    let held: u32 = others.iter().map(|other| targets[*other].percent).sum();
    let mut given = 0;
    for other in others {
        targets[other].percent = targets[other].percent * rest / held.max(1);
        given += targets[other].percent;
    }
    targets[largest].percent += rest - given;
}

/// A row to add: the newest revision that has no traffic and is not listed, or else the latest.
pub fn next_target(targets: &[TrafficTarget], revisions: &[Revision]) -> TrafficTarget {
    let is_listed = |revision: &Revision| targets.iter().any(|target| target.revision.as_ref() == Some(&revision.name));
    let unused = revisions.iter().find(|revision| revision.percent == 0 && !is_listed(revision));
    TrafficTarget { revision: unused.map(|revision| revision.name.clone()), ..TrafficTarget::default() }
}

pub fn remove(targets: &mut Vec<TrafficTarget>, row: usize) {
    if targets.len() > 1 && row < targets.len() {
        set_share(targets, row, 0);
        targets.remove(row);
    }
}

/// Its share goes to the others, or else to the latest revision.
pub fn move_away(targets: &mut Vec<TrafficTarget>, revision: &str) {
    let is_its = |target: &TrafficTarget| target.revision.as_deref() == Some(revision);
    if targets.iter().all(is_its) {
        targets.push(TrafficTarget::default());
    }
    while let Some(row) = targets.iter().position(is_its) {
        remove(targets, row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(shares: &[u32]) -> Vec<TrafficTarget> {
        shares
            .iter()
            .enumerate()
            .map(|(row, percent)| TrafficTarget {
                revision: Some(row.to_string()),
                percent: *percent,
                tag: String::new(),
            })
            .collect()
    }

    #[test]
    fn the_serving_targets_make_room() {
        for (before, row, percent, after) in [
            (&[0, 100, 0][..], 2, 50, &[0, 50, 50][..]),
            (&[60, 40, 0], 2, 33, &[41, 26, 33]),
            (&[100, 0, 0], 0, 90, &[90, 10, 0]),
            (&[50, 50], 0, 900, &[100, 0]),
            (&[100], 0, 10, &[100]),
        ] {
            let mut edited = targets(before);
            set_share(&mut edited, row, percent);
            assert_eq!(edited, targets(after));
        }
    }

    #[test]
    fn moving_away_from_the_only_revision_follows_latest() {
        let mut edited = targets(&[100]);
        move_away(&mut edited, "0");
        assert_eq!(edited, [TrafficTarget { percent: 100, ..TrafficTarget::default() }]);
    }
}
