//! The edits that carry out a finding's fix.
//!
//! An edit must mend the finding, raise no other and leave code that compiles. Where that is not shown, there is none.

mod arguments;
mod casts;
mod declarations;
mod statements;
mod syntax;

pub use arguments::{Conversion, Retyping};
pub use syntax::Editor;
