//! Known findings, which are counted and not shown.

mod file;
mod hide;
mod home;
mod known;
mod record;
mod sight;

pub use file::is_baseline;
pub use hide::hide_known;
pub use record::{Audited, record};
