//! Whether anything comes of a read: the kernel is run again with another value there, and must do something else.

use super::machine::{Machine, Setup};
use super::sample::{Mask, has, lanes};
use super::value::{Numbers, Value};
use crate::analysis::kernel::protocol::number::mix;
use crate::model::Span;
use rustc_hash::FxHashMap;

/// What some threads read at one place in the code: always, or at one time in the log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Read {
    pub span: Span,
    pub time: Option<usize>,
    pub threads: Mask,
}

pub struct Probe {
    altered: Option<Read>,
    /// A hash of all that the threads have stored, decided and handed to other code.
    conduct: i64,
}

/// Remembers the answers for one setup.
pub struct Liveness<'r> {
    setup: Setup<'r>,
    conduct: FxHashMap<Option<Read>, i64>,
    /// The steps of all its runs.
    pub steps: usize,
}

impl<'r> Liveness<'r> {
    pub fn new(setup: Setup<'r>) -> Self {
        Liveness { setup, conduct: FxHashMap::default(), steps: 0 }
    }

    pub fn is_live(&mut self, read: Read) -> bool {
        self.conduct(None) != self.conduct(Some(read))
    }

    fn conduct(&mut self, altered: Option<Read>) -> i64 {
        *self.conduct.entry(altered).or_insert_with(|| {
            let machine = self.setup.run(Some(Probe { altered, conduct: 0 }));
            self.steps += machine.steps;
            machine.probe.map_or(0, |probe| probe.conduct)
        })
    }
}

impl Machine<'_> {
    /// The active threads do something that depends on `value`.
    pub fn observe(&mut self, value: &Value) {
        if let Some(probe) = &mut self.probe {
            probe.conduct = lanes(self.active).fold(probe.conduct, |all, lane| mix(all, value.at(lane)));
        }
    }

    /// What the read at `time` in the log gives.
    pub fn probed(&self, span: Span, time: usize, value: Value) -> Value {
        match self.probe {
            Some(Probe { altered: Some(read), .. })
                if read.span == span && read.time.is_none_or(|it| it == time && time < self.log.len()) =>
            {
                let at = |lane| if has(read.threads, lane) { mix(value.at(lane), 5) } else { value.at(lane) };
                Value { numbers: Numbers::of(self.count(), at), ..value }
            }
            _ => value,
        }
    }
}
