//! What a term is made of, in brief, so that most questions about it need no walk.

use super::Key;

/// What holds of a term and all that it is made from, or of several terms.
#[derive(Clone, Copy, Debug, Default)]
pub struct Makeup {
    /// The parameters and the calls of the project's functions among them.
    pub inputs: Inputs,
    pub depth: u16,
    /// It may differ from one call of its function to another.
    pub is_open: bool,
}

impl Makeup {
    pub fn with(self, other: Makeup) -> Makeup {
        Makeup {
            inputs: self.inputs | other.inputs,
            depth: self.depth.max(other.depth),
            is_open: self.is_open || other.is_open,
        }
    }
}

/// A Bloom filter of what a substitution can replace, by which it passes over the terms that it leaves alone.
pub type Inputs = u64;

const PARAMETER_BITS: usize = 24;
pub const PARAMETERS: Inputs = (1 << PARAMETER_BITS) - 1;

pub fn parameter_bit(index: usize) -> Inputs {
    1 << (index % PARAMETER_BITS)
}

pub fn call_bit(call: Key) -> Inputs {
    1 << (PARAMETER_BITS + (call.0 >> 32) as usize % (Inputs::BITS as usize - PARAMETER_BITS))
}
