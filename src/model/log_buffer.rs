//! The log lines that a page holds. However fast they come, it holds a bounded amount and counts the rest.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use funcboard_api::{LogBatch, LogLine};

use super::format::{counted, grouped};

const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone, Default)]
pub struct LogBuffer {
    /// Each with a number that never repeats.
    lines: VecDeque<(u64, Arc<LogLine>)>,
    received: u64,
    bytes: usize,
    /// By the gateway, or from the old end of this buffer.
    pub dropped: u64,
    /// For each pod, the time up to which a new connection sends what is already here.
    replayed_until: BTreeMap<String, i64>,
}

impl LogBuffer {
    pub fn add(&mut self, batch: LogBatch) {
        self.dropped += batch.dropped;
        for line in batch
            .lines
            .into_iter()
            .filter(|line| self.replayed_until.get(&line.pod).is_none_or(|until| line.at > *until))
        {
            self.received += 1;
            self.bytes += line.text.len();
            // One pod's history can arrive after another's.
            let position =
                self.lines.iter().rposition(|(_, earlier)| earlier.at <= line.at).map_or(0, |position| position + 1);
            self.lines.insert(position, (self.received, Arc::new(line)));
        }
        while (self.lines.len() > MAX_LINES || self.bytes > MAX_BYTES)
            && let Some((_, oldest)) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len();
            self.dropped += 1;
        }
    }

    pub fn expect_replay(&mut self) {
        self.replayed_until = self.lines.iter().map(|(_, line)| (line.pod.clone(), line.at)).collect();
    }

    /// How many lines match, how many are gone, and how many have come since a copy was `paused`.
    pub fn summary(&self, matching: usize, paused: Option<&Self>) -> String {
        let mut summary = format!("{}.", counted(matching, "line"));
        if self.dropped > 0 {
            summary += &format!(" {} older lines dropped.", grouped(self.dropped));
        }
        if let Some(paused) = paused {
            summary += &format!(" Paused, with {} since.", counted((self.received - paused.received) as usize, "line"));
        }
        summary
    }

    /// Oldest first. `since` is in seconds.
    pub fn matching(&self, search: &str, since: i64) -> Vec<(u64, Arc<LogLine>)> {
        let search = search.trim().to_lowercase();
        let has = |text: &str| match search.len() {
            0 => true,
            length if search.is_ascii() => {
                text.as_bytes().windows(length).any(|part| part.eq_ignore_ascii_case(search.as_bytes()))
            }
            _ => text.to_lowercase().contains(&search),
        };
        self.lines.iter().filter(|(_, line)| line.at / 1_000_000 >= since && has(&line.text)).cloned().collect()
    }
}

/// `pods` is absent until the gateway has said.
pub fn following(pods: Option<usize>, is_previous_run: bool) -> String {
    match pods {
        None => "Connecting…".into(),
        Some(0) if is_previous_run => "No container has restarted.".into(),
        Some(0) => "No pod is running. Waiting for the next one.".into(),
        Some(pods) => format!("Following {}.", counted(pods, "pod")),
    }
}

/// Without a terminal's colour codes, which a page would show as noise.
pub fn plain(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| {
            part.split_once(|character: char| character.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
        }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(pod: &str, times: impl Iterator<Item = i64>) -> LogBatch {
        LogBatch {
            lines: times.map(|at| LogLine { at, pod: pod.into(), text: format!("Line {at}") }).collect(),
            ..LogBatch::default()
        }
    }

    #[test]
    fn every_line_is_either_held_or_counted() {
        let mut buffer = LogBuffer::default();
        buffer.add(LogBatch { dropped: 7, ..batch("a", 0..25_000) });
        assert_eq!(
            (buffer.matching("", 0).len(), buffer.dropped, buffer.matching("line 24999", 0).len()),
            (MAX_LINES, 15_007, 1)
        );
    }

    #[test]
    fn pods_are_merged_by_time_and_a_reconnect_repeats_nothing() {
        let mut buffer = LogBuffer::default();
        buffer.add(batch("a", [1, 3].into_iter()));
        buffer.add(batch("b", [2].into_iter()));
        buffer.expect_replay();
        buffer.add(batch("a", [1, 3, 4].into_iter()));
        assert_eq!(Vec::from_iter(buffer.matching("", 0).iter().map(|(_, line)| line.at)), [1, 2, 3, 4]);
        assert_eq!(plain("\u{1b}[1;31mred\u{1b}[0m!"), "red!");
    }
}
