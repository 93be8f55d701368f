//! Finding, reading and decoding the project's files. All input happens here.

pub mod extent;
