//! Device code: which it is, and what it does.

#[derive(Default)]
pub struct Cache {}
