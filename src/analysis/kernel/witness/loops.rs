//! Loops. Their first rounds are run, and the last one of a loop that counts; what the rest assign becomes a symbol.

use super::machine::{MANY_STEPS, Machine};
use super::sample::{Mask, has, lanes};
use super::value::{Marks, Numbers, Value};
use crate::analysis::kernel::protocol::number::{self, mix};
use crate::analysis::kernel::protocol::{Counter, Exit, Loop, Slot, Sync, Traits};
use crate::analysis::limits::Limit;

/// Enough to go round the back edge once.
const FIRST_ROUNDS: usize = 2;
/// With two buffers in turn, the third round meets the first.
const SYNCHRONISING_ROUNDS: usize = 3;
/// A loop that halves or doubles is run to its end for any size of block.
const TREE_ROUNDS: usize = 11;

impl<'r> Machine<'r> {
    pub fn repeat(&mut self, repeat: &'r Loop) -> Value {
        let (outer, entered, mark, divergences) = (self.caveats, self.active, self.trail.len(), self.divergences);
        let first_rounds = if repeat.traits.has(Traits::SYNC) { SYNCHRONISING_ROUNDS } else { FIRST_ROUNDS };
        let (mut finished, mut is_open, mut is_certain) = (0, false, true);
        let (mut starts, steps) = (Vec::new(), self.steps);
        for round in 0.. {
            starts.push(self.log.len());
            if round > 0 || !repeat.tests_last {
                let condition = self.eval(&repeat.condition);
                self.observe(&condition);
                let split = self.split(&condition);
                (self.active, self.caveats) = (split.holds | split.open, self.caveats.with(split.caveats));
                finished |= split.fails;
                is_open |= split.open != 0;
                is_certain &=
                    split.open == 0 && !condition.marks.has(Marks::ASSUMED) && condition.numbers != Numbers::Same(1)
                        || repeat.counter.is_some()
                        || condition.marks == Marks::default() && split.open == 0;
            }
            if self.active == 0 || self.is_spent() {
                break;
            }
            // Long rounds that no other thread sees are not run again.
            let is_idle = round > 0 && self.steps - steps > MANY_STEPS && starts[0] == self.log.len();
            if is_idle || round >= FIRST_ROUNDS && self.steps - steps > Limit::Steps.most() / 16 {
                self.skip_rounds(repeat, mark, self.divergences != divergences);
                break;
            }
            if round >= first_rounds {
                let has_diverged = self.divergences != divergences;
                match repeat.counter.as_ref().map(|counter| (counter, self.last_round(counter))) {
                    Some((_, Some((_, 0..=1)))) => {}
                    Some((counter, Some((last, _)))) => {
                        self.skip_rounds(repeat, mark, has_diverged);
                        self.replace(self.frame + counter.slot.0, last);
                    }
                    None if is_certain && round < TREE_ROUNDS => {}
                    _ => {
                        self.skip_rounds(repeat, mark, has_diverged);
                        break;
                    }
                }
            }
            self.eval(&repeat.body);
            if self.active == 0 {
                break;
            }
            self.eval(&repeat.step);
        }
        if starts[0] < self.log.len() {
            starts.push(self.log.len());
            self.clock.loops.push((repeat.span, starts));
        }
        if is_open {
            self.widen(mark, &repeat.assigned, entered, self.divergences != divergences);
        }
        (self.active, self.caveats) = (self.active | finished, outer);
        Value::default()
    }

    /// The counter's value in each thread's last round, and the most rounds that lie before that.
    fn last_round(&mut self, counter: &'r Counter) -> Option<(Value, i64)> {
        let (now, stride, last) =
            (self.get(counter.slot).clone(), self.eval(&counter.stride), self.eval(&counter.last));
        let mut numbers: Vec<_> = (0..self.count()).map(|lane| now.at(lane)).collect();
        let mut most = 0;
        for lane in lanes(self.active) {
            let stride = number::exact(stride.at(lane))?;
            let rounds =
                number::exact(last.at(lane).wrapping_sub(numbers[lane]))?.checked_div(stride).filter(|&it| it >= 0)?;
            (numbers[lane], most) = (numbers[lane].wrapping_add(rounds * stride), most.max(rounds));
        }
        let is_same = numbers.iter().all(|&number| number == numbers[0]);
        let numbers = if is_same { Numbers::Same(numbers[0]) } else { Numbers::Each(numbers.into()) };
        Some((Value { numbers, ..now }.marked(last.marks), most))
    }

    fn skip_rounds(&mut self, repeat: &Loop, mark: usize, has_diverged: bool) {
        self.widen(mark, &repeat.assigned, self.active, has_diverged);
        self.regions.forget_contents();
        if repeat.traits.has(Traits::SYNC) {
            self.synchronise(Sync::Possible);
        } else if repeat.traits.has(Traits::WARP) {
            self.synchronise(Sync::Lanes);
        }
        // In those rounds, some of these threads may return.
        if repeat.traits.has(Traits::exit(Exit::Return)) && has_diverged {
            self.doubt_until_return();
        }
    }

    /// Forgets, in `threads`, the values of the variables that are `named` or have been assigned since `mark`.
    pub fn widen(&mut self, mark: usize, named: &[Slot], threads: Mask, has_diverged: bool) {
        let assigned = self.trail[mark..].iter().map(|(slot, _)| *slot);
        let mut slots: Vec<_> = assigned.chain(named.iter().map(|slot| self.frame + slot.0)).collect();
        slots.sort_unstable();
        slots.dedup();
        self.steps += slots.len();
        for slot in slots {
            let old = self.variables[slot].value.clone();
            let mut new = self.widened(&old, has_diverged);
            if self.variables[slot].holders & !threads != 0 {
                new.numbers =
                    Numbers::of(self.count(), |lane| if has(threads, lane) { new.at(lane) } else { old.at(lane) });
            }
            self.replace(slot, new);
        }
    }

    /// Some later value of a variable. Threads that agree on it go on agreeing, unless it depends on the thread.
    pub fn widened(&self, value: &Value, has_diverged: bool) -> Value {
        let marks = Marks::DATA
            | Marks::BLOCKS_MAY_AGREE
            | Marks::BLOCK
            | Marks::MAY_DIFFER.when(has_diverged || value.marks.has(Marks::VARYING));
        let block = |lane: usize| self.sample.block_of[lane] as i64 ^ (self.steps as i64).rotate_left(40);
        Value { numbers: Numbers::of(self.count(), |lane| mix(block(lane), value.at(lane))), ..value.clone() }
            .marked(marks)
    }
}
