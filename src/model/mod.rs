//! Plain owned data that every other layer shares. Nothing here reads a file or parses one.

mod abi;
pub mod api;
mod boundary;
mod cfg;
mod code;
mod conflicts;
mod exits;
mod extents;
mod finding;
mod gap;
mod item;
mod options;
#[cfg(test)]
pub mod outline;
mod project;
mod report;
mod rule;
mod source;
mod types;
mod unit;
mod words;

pub use abi::*;
pub use boundary::*;
pub use cfg::*;
pub use code::*;
pub use conflicts::*;
pub use exits::*;
pub use extents::*;
pub use finding::*;
pub use gap::*;
pub use item::*;
pub use options::*;
pub use project::*;
pub use report::*;
pub use rule::*;
pub use source::*;
pub use types::*;
pub use unit::*;
pub use words::*;

/// An identifier. Cheap to clone, and short ones do not allocate.
pub type Name = smol_str::SmolStr;
