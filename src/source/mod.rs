//! Finding, reading and decoding the project's files, and replacing one safely. All input happens here.

pub mod comments;
mod decode;
pub mod discover;
pub mod git;
mod gitignore;
pub mod manifest;
pub mod paths;
pub mod read;
pub mod root;
pub mod tree;
pub mod write;

pub const CONFIG_NAME: &str = "foxaudit.toml";
pub const MANIFEST_NAME: &str = "Cargo.toml";
