//! Finding, reading and decoding the project's files, and replacing one safely. All input happens here.

mod catalogue;
pub mod comments;
mod decode;
pub mod discover;
pub mod gather;
pub mod git;
mod gitignore;
pub mod manifest;
pub mod original;
pub mod paths;
pub mod read;
pub mod root;
mod scan;
pub mod snapshot;
pub mod tree;
pub mod write;

pub const CONFIG_NAME: &str = "foxaudit.toml";
pub const MANIFEST_NAME: &str = "Cargo.toml";
