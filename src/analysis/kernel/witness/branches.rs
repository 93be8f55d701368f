//! Branches and exits, with conditions that are true, false or open for each thread.

use super::machine::Machine;
use super::sample::{Mask, has, lanes};
use super::value::{Marks, Numbers, Value};
use crate::analysis::kernel::protocol::number::{is_exact, mix};
use crate::analysis::kernel::protocol::{Branch, Exit, Op, Traits};

const EXITS: [Exit; 3] = [Exit::Continue, Exit::Break, Exit::Return];

/// The threads whose being here is less than certain.
#[derive(Clone, Copy, Default)]
pub struct Caveats {
    /// It rests on an open condition that differs between threads. Nothing that these do is evidence.
    pub doubtful: Mask,
    /// It rests on an open condition that their block shares, and that other blocks may not.
    pub supposed: Mask,
    /// It rests on a count being large.
    pub assumed: Mask,
    /// The same, without the guards that let whole blocks return.
    pub assumed_in_block: Mask,
    /// It rests on a count being small. Some thread is here, but perhaps only one, so only reads of shared memory count.
    pub unlikely: Mask,
}

/// One kind of exit, since the start of the innermost scope that catches it.
#[derive(Clone)]
pub struct Exits {
    pub taken: Mask,
    value: Value,
    /// What the conditions over the exits mean for the threads that stay.
    caveats: Caveats,
    /// Some thread may or may not have taken one.
    is_open: bool,
}

pub struct Split {
    pub holds: Mask,
    pub fails: Mask,
    pub open: Mask,
    pub caveats: Caveats,
}

impl Default for Exits {
    fn default() -> Self {
        Exits { taken: 0, value: Value::undefined(), caveats: Caveats::default(), is_open: false }
    }
}

impl Caveats {
    pub fn with(self, other: Caveats) -> Caveats {
        Caveats {
            doubtful: self.doubtful | other.doubtful,
            supposed: self.supposed | other.supposed,
            assumed: self.assumed | other.assumed,
            assumed_in_block: self.assumed_in_block | other.assumed_in_block,
            unlikely: self.unlikely | other.unlikely,
        }
    }

    pub fn unsure(self) -> Mask {
        self.doubtful | self.unlikely
    }
}

impl<'r> Machine<'r> {
    pub fn all_caveats(&self) -> Caveats {
        self.exits.iter().fold(self.caveats, |all, exits| all.with(exits.caveats))
    }

    pub fn split(&mut self, condition: &Value) -> Split {
        let (active, marks) = (self.active, condition.marks);
        let (mut holds, mut open) = (0, 0);
        match &condition.numbers {
            // A pointer may be null, whatever its offset.
            _ if condition.region.is_some() => open = active,
            &Numbers::Same(number) if is_exact(number) => holds = if number == 0 { 0 } else { active },
            Numbers::Same(_) => open = active,
            Numbers::Each(all) => {
                for (lane, &number) in all.iter().enumerate() {
                    *if is_exact(number) { &mut holds } else { &mut open } |= Mask::from(number != 0) << lane & active;
                }
            }
        }
        let first_of = |lane: usize| (self.sample.block_of[lane] & open).trailing_zeros() as usize;
        let is_uniform =
            !marks.has(Marks::MAY_DIFFER) && lanes(open).all(|lane| condition.at(lane) == condition.at(first_of(lane)));
        self.divergences += u32::from(marks.has(Marks::VARYING));
        let assumed = if marks.has(Marks::ASSUMED) { active } else { 0 };
        let doubtful = if is_uniform && !marks.has(Marks::GATHERED) { 0 } else { open };
        let caveats = Caveats { doubtful, supposed: open, assumed, assumed_in_block: assumed, unlikely: 0 };
        Split { holds, fails: active & !holds & !open, open, caveats }
    }

    pub fn branch(&mut self, branch: &'r Branch) -> Value {
        let condition = self.eval(&branch.condition);
        let split = self.split(&condition);
        if branch.traits.iter().any(|arm| arm.without(Traits::PURE) != Traits::default()) {
            self.observe(&condition);
        }
        let is_assumed = split.caveats.assumed != 0 && split.open == 0 && (split.holds == 0 || split.fails == 0);
        if !is_assumed || !self.regions.has_shared() {
            return self.take(branch, &condition, split);
        }
        // A count may also be small, as that of `if (t < warm_up)` is.
        let (entered, world, name) = (self.active, self.world, mix(self.steps as i64, 4));
        let (taken, other) = if split.fails == 0 { (0, 1) } else { (1, 0) };
        let exit = EXITS.into_iter().find(|&exit| branch.traits[taken].has(Traits::exit(exit)));
        if branch.traits[other].has(Traits::MEMORY) && !branch.traits[other].has(Traits::SYNC.with(Traits::WARP)) {
            self.world = self.worlds.inside(world, name, false, true);
            self.explore(&branch.arms[other]);
        }
        self.world = if exit.is_some() { self.worlds.inside(world, name, true, true) } else { world };
        let value = self.take(branch, &condition, split);
        self.world = world;
        if let (Some(exit), 0, Op::Number(_)) = (exit, self.active, &branch.arms[other]) {
            let exits = &mut self.exits[exit as usize];
            (self.active, exits.is_open) = (entered, true);
            exits.caveats.unlikely |= entered;
        }
        value
    }

    /// Runs an arm for its reads, and takes back what else it does.
    fn explore(&mut self, arm: &'r Op) {
        let (before, mark) = ((self.active, self.caveats, self.exits.clone()), self.trail.len());
        self.caveats.unlikely = self.active;
        self.eval(arm);
        self.undo(mark);
        (self.active, self.caveats, self.exits) = before;
    }

    fn take(
        &mut self,
        branch: &'r Branch,
        condition: &Value,
        Split { holds, fails, open, mut caveats }: Split,
    ) -> Value {
        let (outer, world, mark) = (self.caveats, self.world, self.trail.len());
        let traits = branch.traits[0].with(branch.traits[1]);
        // Lockstep runs one arm after the other, which says nothing of their order if they wait for each other.
        let waits = traits.has(Traits::SYNC) || branch.traits.iter().all(|arm| arm.has(Traits::WARP));
        if waits && self.sample.splits_block(holds | open, fails) {
            caveats.doubtful = self.active;
        }
        self.caveats = outer.with(caveats);
        let (mut values, mut assigned, mut stay) =
            ([Value::undefined(), Value::undefined()], [Vec::new(), Vec::new()], [0; 2]);
        let before = self.exits.each_ref().map(|exits| exits.caveats);
        let mut after = before;
        for (arm, certain) in [holds, fails].into_iter().enumerate().filter(|(_, certain)| certain | open != 0) {
            self.active = certain | open;
            if open != 0 {
                let has_exit = EXITS.iter().any(|&exit| branch.traits[arm].has(Traits::exit(exit)));
                let name =
                    mix(condition.at(open.trailing_zeros() as usize), condition.region.map_or(-1, |it| it.0.into()));
                self.world = self.worlds.inside(world, name, arm == 0, has_exit);
            }
            values[arm] = self.eval(&branch.arms[arm]);
            stay[arm] = self.active;
            if open != 0 {
                assigned[arm] = self.undo(mark);
            }
            for ((exits, before), after) in self.exits.iter_mut().zip(before).zip(&mut after) {
                *after = after.with(std::mem::replace(&mut exits.caveats, before));
            }
        }
        (self.caveats, self.world, self.active) = (outer, world, stay[0] | stay[1]);
        let lasting = Caveats {
            doubtful: caveats.doubtful & open,
            supposed: if condition.marks.has(Marks::BLOCK | Marks::VARYING) { open } else { 0 },
            assumed_in_block: if condition.marks.has(Marks::THREAD) { caveats.assumed } else { 0 },
            ..caveats
        };
        for exit in EXITS {
            let (exits, is_inside) = (&mut self.exits[exit as usize], traits.has(Traits::exit(exit)));
            exits.caveats = if is_inside { after[exit as usize].with(lasting) } else { after[exit as usize] };
            exits.is_open |= is_inside && open != 0;
        }
        if open != 0 {
            self.join(assigned, condition, stay, [holds, fails]);
        }
        let [first, second] = values;
        self.either(condition, first, second, stay).marked(Marks::ASSUMED.when(caveats.assumed != 0))
    }

    /// Takes back the assignments since `mark`, and gives the last value of each variable.
    fn undo(&mut self, mark: usize) -> Vec<(usize, Value)> {
        let undone = self.trail.drain(mark..).rev();
        let mut last: Vec<_> =
            undone.map(|(slot, old)| (slot, std::mem::replace(&mut self.variables[slot].value, old))).collect();
        last.sort_by_key(|(slot, _)| *slot);
        last.dedup_by_key(|(slot, _)| *slot);
        self.steps += last.len();
        last
    }

    /// Gives each variable what it holds after either arm.
    fn join(&mut self, assigned: [Vec<(usize, Value)>; 2], condition: &Value, stay: [Mask; 2], certain: [Mask; 2]) {
        let mut slots: Vec<_> = assigned.iter().flatten().map(|(slot, _)| *slot).collect();
        slots.sort_unstable();
        slots.dedup();
        for slot in slots {
            let [first, second] =
                assigned.each_ref().map(|all| match all.binary_search_by_key(&slot, |(its, _)| *its) {
                    Ok(at) => all[at].1.clone(),
                    Err(_) => self.variables[slot].value.clone(),
                });
            let (old, ran) = (self.variables[slot].value.clone(), [stay[0] | certain[0], stay[1] | certain[1]]);
            let others = self.variables[slot].holders & !(ran[0] | ran[1]);
            let joined = self.either(condition, first, second, ran);
            self.replace(slot, if others == 0 { joined } else { joined.blended(!others, &old, self.count()) });
        }
    }

    /// The first value in the first set of threads, and the second in the second. In both, `condition` chooses.
    fn either(&self, condition: &Value, first: Value, second: Value, [one, other]: [Mask; 2]) -> Value {
        if other == 0 || second.is_undefined() {
            return first;
        } else if one == 0 || first.is_undefined() {
            return second;
        } else if first.numbers == second.numbers && first.region == second.region {
            return first.marked(second.marks);
        }
        let mut marks = condition.marks.without(Marks::DATA);
        let mut choose = |lane| match (has(one, lane), has(other, lane), first.at(lane), second.at(lane)) {
            (true, true, a, b) if a != b => {
                marks = marks | Marks::DATA.when(is_exact(a) || is_exact(b));
                mix(mix(condition.at(lane), a), b)
            }
            (true, _, a, _) => a,
            (false, _, _, b) => b,
        };
        let is_same =
            one == other && [condition, &first, &second].iter().all(|it| matches!(it.numbers, Numbers::Same(_)));
        let numbers = if is_same {
            Numbers::Same(choose(one.trailing_zeros() as usize))
        } else {
            Numbers::of(self.count(), choose)
        };
        first.merged(&second, numbers).marked(marks)
    }

    /// An assertion: the threads that fail it go no further.
    pub fn require(&mut self, condition: &Value) {
        let Split { fails, caveats, .. } = self.split(condition);
        self.active &= !fails | caveats.assumed;
        let lasting = &mut self.exits[Exit::Return as usize].caveats;
        *lasting =
            lasting.with(Caveats { assumed: caveats.assumed, assumed_in_block: caveats.assumed, ..Caveats::default() });
    }

    pub fn doubt_until_return(&mut self) {
        self.exits[Exit::Return as usize].caveats.doubtful |= self.active;
    }

    pub fn leave(&mut self, exit: Exit, value: &'r Op) -> Value {
        let value = self.eval(value);
        self.exit_with(exit, value);
        Value::undefined()
    }

    fn exit_with(&mut self, exit: Exit, value: Value) {
        let Exits { taken, value: earlier, .. } = self.exits[exit as usize].clone();
        let mut chooser = Value::same(mix(self.steps as i64, 2));
        chooser.marks = self.dependence(self.active, taken).when(taken & !self.active != 0);
        let value = self.either(&chooser, value, earlier, [self.active, taken]);
        let exits = &mut self.exits[exit as usize];
        (exits.taken, exits.value) = (taken | std::mem::take(&mut self.active), value);
    }

    pub fn catch(&mut self, exit: Exit, body: &'r Op) -> Value {
        let outer = std::mem::take(&mut self.exits[exit as usize]);
        let (entered, mark, divergences) = (self.active, self.trail.len(), self.divergences);
        let value = self.eval(body);
        self.exit_with(exit, value);
        let own = std::mem::replace(&mut self.exits[exit as usize], outer);
        self.active = own.taken;
        let value = own.value.marked(Marks::ASSUMED.when(own.caveats.assumed != 0));
        if !own.is_open {
            return value;
        }
        // Which assignments each thread has made, and which value it has left with, is not known.
        let has_diverged = self.divergences != divergences;
        self.widen(mark, &[], entered, has_diverged);
        self.widened(&value, has_diverged)
    }
}
