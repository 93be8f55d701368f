//! The project's `macro_rules!` macros.

mod budget;
mod definition;
mod expand;
mod matcher;
mod paste;
mod table;

pub use budget::{Budget, Limits};
pub use definition::{Definition, definitions};
pub use expand::{expand, expand_again};
pub use paste::paste;
pub use table::{Context, MacroTable};
