//! The evaluator.

#[derive(Default)]
pub struct Cache;

pub fn is_standard_method(_name: &str) -> bool {
    false
}
