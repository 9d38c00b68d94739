//! A build context: the source, with a Dockerfile of ours unless it has its own. The same source gives the same bytes.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::naming::short_hash;
use tar::{Builder, EntryType, Header};

use super::{Source, files::Content};
use crate::runtimes::{Row, row};

const MAX_SOURCE_BYTES: u64 = 128 * 1024 * 1024;
/// It travels through the API server, in Secrets.
const MAX_COMPRESSED_BYTES: usize = 32 * 1024 * 1024;

pub struct Context {
    archive: Vec<u8>,
    pub dockerfile: String,
    pub hash: String,
}

fn too_large(limit: &str) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("The source is over the limit of {limit}."),
        "List what the build does not need in .dockerignore.",
    )
}

impl Context {
    pub fn of(source: &Source) -> Result<Self> {
        let (ours, prefix) = match row(source.runtime) {
            Some(row) => (recipe(row, source), "function/"),
            None => (Vec::new(), ""),
        };
        // The build installs them afresh, for the image's own system.
        let is_installed = |path: &str| {
            !prefix.is_empty() && path.split('/').next() == Some("node_modules") && source.has("package.json")
        };
        let files = source.files.iter().filter(|file| !is_installed(&file.path));
        if files.clone().map(|file| if let Content::File { size, .. } = file.content { size } else { 0 }).sum::<u64>()
            > MAX_SOURCE_BYTES
        {
            return Err(too_large("128 MiB"));
        }
        let mut archive = Builder::new(Vec::new());
        let write = || -> io::Result<Vec<u8>> {
            for (path, text) in &ours {
                archive.append_data(&mut header(EntryType::Regular, 0o644, text.len()), path, text.as_bytes())?;
            }
            for file in files {
                let path = format!("{prefix}{}", file.path);
                match &file.content {
                    Content::Folder => {
                        archive.append_data(&mut header(EntryType::Directory, 0o755, 0), path, io::empty())?
                    }
                    Content::Link(target) => {
                        archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?
                    }
                    Content::File { is_executable, .. } => {
                        let bytes = std::fs::read(source.folder.join(&file.path))
                            .map_err(|error| io::Error::other(format!("{}: {error}", file.path)))?;
                        let mode = if *is_executable { 0o755 } else { 0o644 };
                        archive.append_data(
                            &mut header(EntryType::Regular, mode, bytes.len()),
                            path,
                            bytes.as_slice(),
                        )?;
                    }
                }
            }
            archive.into_inner()
        };
        let archive = write().map_err(|error| {
            Error::invalid(format!("The source cannot be read: {error}."), "Check its files' permissions.")
        })?;
        let dockerfile = source.entry.clone().filter(|_| prefix.is_empty()).unwrap_or("Dockerfile".into());
        Ok(Self { hash: short_hash(format!("{dockerfile}\n{}", short_hash(&archive, 64)), 16), archive, dockerfile })
    }

    pub fn compressed(&self) -> Result<Vec<u8>> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let compressed = encoder.write_all(&self.archive).and_then(|()| encoder.finish());
        compressed
            .ok()
            .filter(|bytes| bytes.len() <= MAX_COMPRESSED_BYTES)
            .ok_or_else(|| too_large("32 MiB when compressed"))
    }
}

/// With no time and no owner.
fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// The Dockerfile and the wrapper.
fn recipe(row: &Row, source: &Source) -> Vec<(&'static str, String)> {
    let mut files = vec![("Dockerfile", (row.dockerfile)(source))];
    files.extend(row.wrapper_files.iter().map(|(name, text)| (*name, (*text).to_owned())));
    files
}
