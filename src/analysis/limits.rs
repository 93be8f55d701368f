//! Every limit of the analysis. Each bounds the width of one thing, never a distance, and records a gap when it bites.

use crate::model::{Gap, Span};
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

macro_rules! limits {
    ($($limit:ident, $name:literal, $most:literal, $cause:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Limit { $($limit),* }

        impl Limit {
            #[cfg(test)]
            const ALL: &[Limit] = &[$(Limit::$limit),*];

            pub const fn most(self) -> usize {
                match self { $(Limit::$limit => $most),* }
            }

            fn name(self) -> &'static str {
                match self { $(Limit::$limit => $name),* }
            }

            fn cause(self) -> String {
                match self { $(Limit::$limit => format!($cause, $most)),* }
            }
        }
    };
}

limits! {
    Alternatives, "alternatives", 1024, "a value has more than {} alternatives, so the conditions that choose among them are dropped";
    Choices, "choices", 16_384, "the alternatives of a value have more than {} conditions in all, so those are dropped";
    Conditions, "conditions", 256, "more than {} conditions hold here, so the earliest are dropped";
    Term, "term", 4096, "a value is made in more than {} steps, so its history is dropped";
    Entries, "entries", 4096, "a list has more than {} entries, so their order is dropped";
    Inlining, "inlining", 100_000, "following a closure or an argument list takes more than {} steps, so deeper calls are not given it";
    Unfolding, "unfolding", 200_000, "the calls below this function make more than {} events, so the rest are left out";
    Schedule, "schedule", 8192, "the work on streams below this function takes more than {} events, so its callers are not searched for races with it";
    Streams, "streams", 128, "more than {} functions use this stream and it is not the only busy one, so its work is not followed to their callers";
    Contexts, "contexts", 4096, "this function is reached with more than {} combinations of arguments, so the rest are left out";
    Sources, "sources", 100_000, "tracing this value back takes more than {} steps, so the rest of its sources are unknown";
    Texts, "texts", 16_384, "a string has more than {} spellings or characters, so part of it is unknown";
    Shapes, "shapes", 256, "a launch has more than {} argument lists, so none is checked";
    Signatures, "signatures", 4, "the kernels that this handle may be take more than {} different numbers of arguments, so it is tied to none";
    Scalars, "scalars", 4096, "a struct has more than {} runs of scalars, so only those and its size are compared";
    Parameters, "parameters", 64, "this kernel has more than {} parameters, so what it does with the rest is unknown";
    Offsets, "offsets", 4096, "the calls below this function compute more than {} constant arguments, so later ones are unknown";
    Rounds, "rounds", 1024, "the loops of this function have not settled after {} rounds, so their values may vary more than is known";
    Trials, "trials", 1024, "this kernel has more than {} unlike launches and instances, so the rest are not run";
    Steps, "steps", 200_000, "running this kernel's threads takes more than {} steps, so the rest of it is not searched for races and bounds";
}

/// A loop of known length is told apart round by round up to this many. A longer one stands for any number of rounds.
pub const UNROLLED_ROUNDS: usize = 256;
/// A list of known length is kept place by place up to this many. A longer one stands for any number of elements.
pub const SHORT_LIST: usize = 64;
/// As many addresses as fit in the 32,764 bytes of a launch's arguments. No kernel can take a struct with more.
pub const LAUNCH_ADDRESSES: usize = 32_764 / 8;

/// A condition in a callee's result is restated up to this depth. A deeper one stands for a fact of that call alone.
pub const SHALLOW_CONDITION: usize = 5;

/// The gaps of one audit.
#[derive(Default)]
pub struct Gaps(Mutex<BTreeSet<(Span, Limit)>>);

impl Gaps {
    /// Whether `count` is within the limit. If it is not, that is recorded as a gap at `span`.
    pub fn allow(&self, limit: Limit, count: usize, span: Span) -> bool {
        let fits = count <= limit.most();
        if !fits {
            self.record(limit, span);
        }
        fits
    }

    pub fn record(&self, limit: Limit, span: Span) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((span, limit));
    }

    pub fn all(&self) -> Vec<Gap> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().map(|&(span, limit)| Gap { span, limit: limit.name(), cause: limit.cause() }).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_documentation_lists_every_limit() {
        let page = include_str!("../../docs/limits.md").replace(',', "");
        for limit in super::Limit::ALL {
            assert!(page.contains(&format!("| `{}` | {} |", limit.name(), limit.most())), "{limit:?}");
        }
    }
}
