//! The form of the API table: which call does what, and where its operands are.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiTable {}
