//! One container's log, line by line.

use funcboard_api::{Result, check_name};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use http::Method;
use http_body_util::BodyExt;

use crate::{Cluster, connection::with_query};

/// The rest of a longer line is dropped. A JSON line with a deep stack trace has to fit.
const MAX_LINE_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, Default)]
pub struct LogOptions<'a> {
    pub container: &'a str,
    pub follows: bool,
    /// Whether to read the run before the container's last restart.
    pub is_previous: bool,
    pub tail: Option<u32>,
    /// This is in nanoseconds since the epoch. The kubelet rounds it down to a second.
    pub since: Option<i128>,
}

impl LogOptions<'_> {
    fn parameters(&self) -> Vec<(&'static str, String)> {
        let mut parameters =
            vec![("container", self.container.to_owned()), ("timestamps", "true".to_owned())];
        if self.follows {
            parameters.push(("follow", "true".to_owned()));
        }
        if self.is_previous {
            parameters.push(("previous", "true".to_owned()));
        }
        if let Some(lines) = self.tail {
            parameters.push(("tailLines", lines.to_string()));
        }
        if let Some(nanoseconds) = self.since
            && let Ok(since) = jiff::Timestamp::from_second((nanoseconds / 1_000_000_000) as i64)
        {
            parameters.push(("sinceTime", since.to_string()));
        }
        parameters
    }
}

pub struct RawLine {
    /// When the line was written, in nanoseconds since the epoch.
    pub at: i128,
    pub text: String,
}

/// The stream ends when the container does, or when the connection breaks.
pub async fn open_pod_log(
    cluster: &Cluster,
    namespace: &str,
    pod: &str,
    options: LogOptions<'_>,
) -> Result<BoxStream<'static, RawLine>> {
    cluster.check_in_scope(namespace)?;
    check_name(pod)?;
    let path = with_query(
        &format!("/api/v1/namespaces/{namespace}/pods/{pod}/log"),
        options.parameters().iter().map(|(name, value)| (*name, value.as_str())),
    );
    let chunks = cluster.connection.open(Method::GET, &path, None).await?.into_data_stream();
    let chunks = chunks
        .take_while(|chunk| std::future::ready(chunk.is_ok()))
        .map(Result::ok)
        .chain(stream::iter([None]));
    let mut partial = Vec::new();
    Ok(chunks.flat_map(move |chunk| stream::iter(split(&mut partial, chunk.as_deref()))).boxed())
}

/// The lines that this chunk completes. `None` is the end, which completes the last one.
fn split(partial: &mut Vec<u8>, chunk: Option<&[u8]>) -> Vec<RawLine> {
    let chunk: &[u8] = match chunk {
        Some(chunk) => chunk,
        None if partial.is_empty() => b"",
        None => b"\n",
    };
    let mut lines = Vec::new();
    for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
        let room = MAX_LINE_BYTES.saturating_sub(partial.len());
        partial.extend(piece.iter().take(room));
        if piece.ends_with(b"\n") {
            lines.push(parse_line(partial));
            partial.clear();
        }
    }
    lines
}

/// Splits off the kubelet's timestamp. A line that lacks its newline was cut for being too long.
fn parse_line(bytes: &[u8]) -> RawLine {
    let line = String::from_utf8_lossy(bytes);
    let (at, text) = if let Some((time, text)) = line.split_once(' ')
        && let Ok(at) = time.parse::<jiff::Timestamp>()
    {
        (at, text)
    } else {
        (jiff::Timestamp::now(), &*line)
    };
    let mut text = text.trim_end_matches(['\r', '\n']).to_owned();
    if !bytes.ends_with(b"\n") {
        text += "… (cut at 32 KiB)";
    }
    RawLine { at: at.as_nanosecond(), text }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHUNK_SIZES: [usize; 3] = [1, 7, 100_000];

    /// Reads a log of three lines, of which the second is too long.
    fn read_in_chunks(size: usize) -> Vec<RawLine> {
        let log = format!(
            "2026-01-01T00:00:00.5Z é one\r\n2026-01-01T00:00:01Z {}\n2026-01-01T00:00:02Z last",
            "a".repeat(40_000)
        );
        let mut partial = Vec::new();
        let chunks = log.as_bytes().chunks(size).map(Some).chain([None]);
        chunks.flat_map(|chunk| split(&mut partial, chunk)).collect()
    }

    #[test]
    fn lines_survive_any_chunking() {
        for lines in CHUNK_SIZES.map(read_in_chunks) {
            assert_eq!(lines[0].text, "é one");
            assert_eq!(lines[2].text, "last");
            assert_eq!(lines[2].at - lines[0].at, 1_500_000_000);
        }
    }

    #[test]
    fn a_long_line_is_cut() {
        for lines in CHUNK_SIZES.map(read_in_chunks) {
            assert!(lines[1].text.ends_with("a… (cut at 32 KiB)"));
        }
    }
}
