//! Reads one file or stream as text, within the size limit.

use super::decode::decode;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

const MAX_MEBIBYTES: u64 = 16;
const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is larger than the limit of {MAX_MEBIBYTES} MiB")]
    TooLarge,
    #[error("it is a binary file")]
    Binary,
    #[error("it is not a regular file")]
    Special,
    #[error("{0}")]
    Io(String),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Unreadable::Io(error.to_string())
    }
}

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Stamp(metadata.len(), metadata.modified().ok())
    }
}

pub fn text(path: &Path) -> Result<String, Unreadable> {
    // Opening a FIFO would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Unreadable::Special);
    }
    regular(path).map(|(text, _)| text)
}

/// Reads what is known to be a regular file.
pub fn regular(path: &Path) -> Result<(String, Stamp), Unreadable> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    // Stopping at the known length saves the system call that would only find the end.
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok((decode(bytes).ok_or(Unreadable::Binary)?, Stamp::of(&metadata)))
}

pub fn stream(input: impl Read) -> Result<String, Unreadable> {
    let mut bytes = Vec::new();
    if input.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(Unreadable::TooLarge);
    }
    decode(bytes).ok_or(Unreadable::Binary)
}
