//! Runs a protocol for the sample's threads in lockstep.

use super::branches::{Caveats, Exits};
use super::memory::{Logged, Regions};
use super::probe::Probe;
use super::sample::{Mask, Sample};
use super::value::{Marks, Numbers, Value};
use super::warps::Absence;
use super::worlds::{World, Worlds};
use super::{Argument, Fault, Launch};
use crate::analysis::kernel::protocol::number::{self, mix};
use crate::analysis::kernel::protocol::{Builtin, Exit, Op, Routine, Slot, Sync, Traits, Ty};
use crate::analysis::limits::Limit;
use crate::analysis::memo::with_stack;
use crate::model::Span;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Arithmetic on private memory that takes more than this is run once, and is unknown from then on.
pub const MANY_STEPS: usize = 400;

pub struct Machine<'r> {
    pub setup: Setup<'r>,
    pub sample: Sample,
    /// By [`Builtin`] and axis.
    builtins: [[Value; 3]; 4],
    /// Those of every routine that is running. The innermost one's begin at `frame`.
    pub variables: Vec<Variable>,
    pub frame: usize,
    is_in_lambda: bool,
    /// Each assignment, with the value that it replaced.
    pub trail: Vec<(usize, Value)>,
    /// The threads that may be here.
    pub active: Mask,
    pub caveats: Caveats,
    pub exits: [Exits; 3],
    pub world: World,
    pub worlds: Worlds,
    /// How many conditions so far have depended on the thread.
    pub divergences: u32,
    pub clock: Clock,
    pub regions: Regions,
    pub log: Vec<Logged>,
    pub absences: Vec<Absence<'r>>,
    pub faults: Vec<Fault>,
    pub steps: usize,
    pub probe: Option<Probe>,
    /// The routines that have taken many steps without an access that other threads could see.
    laborious: FxHashSet<*const Routine>,
}

#[derive(Clone)]
pub struct Variable {
    pub value: Value,
    /// The threads that have declared it.
    pub holders: Mask,
}

/// How often threads have synchronised.
#[derive(Default)]
pub struct Clock {
    pub block: u32,
    pub grid: u32,
    /// Each call that warps make together, with the length of the log at that time and the threads that took part.
    pub warp: Vec<(usize, Sync, Mask)>,
    /// Each loop that has ended, with the length of the log at the start of each of its rounds and at its end.
    pub loops: Vec<(Span, Vec<usize>)>,
}

/// A kernel and a launch, at particular sizes. A grid's size may stay a symbol, of which two blocks are run.
#[derive(Clone, Copy)]
pub struct Setup<'r> {
    pub kernel: &'r Routine,
    pub launch: &'r Launch,
    pub block: [u32; 3],
    pub grid: [Option<u32>; 3],
}

impl<'r> Setup<'r> {
    pub fn run(self, probe: Option<Probe>) -> Machine<'r> {
        let mut machine = Machine::new(self, probe);
        let args = self.kernel.params.iter().enumerate().map(|(index, param)| {
            let argument = self.launch.arguments.get(index).copied().unwrap_or_default();
            match (&param.ty, argument) {
                (Ty::Pointer(target), _) => machine.buffer(&param.name, target, argument),
                (Ty::Int(int), Argument::Integer(value)) if number::is_exact(value) => Value::same(int.wrap(value)),
                (Ty::Int(int), Argument::AtMost(most)) => Value::same(int.wrap(most)).marked(Marks::ASSUMED),
                (ty, _) => {
                    let is_data = matches!(ty, Ty::Float(_)) || matches!(ty, Ty::Int(int) if int.bits <= 8);
                    Value::same(number::symbol(("parameter", index))).marked(Marks::DATA.when(is_data))
                }
            }
        });
        let args = args.collect();
        machine.call(self.kernel, args);
        machine
    }
}

impl<'r> Machine<'r> {
    fn new(setup: Setup<'r>, probe: Option<Probe>) -> Self {
        let Setup { block, grid, launch, .. } = setup;
        let sample = Sample::new(block, grid);
        let index =
            |pick: &dyn Fn(usize) -> u32, mark: Marks| match (0..sample.threads.len()).all(|lane| pick(lane) == 0) {
                true => Value::same(0),
                false => Value::new(Numbers::of(sample.threads.len(), |lane| pick(lane).into()), mark),
            };
        let builtins = [
            [0, 1, 2].map(|axis| index(&|lane| sample.threads[lane].index[axis], Marks::THREAD)),
            [0, 1, 2].map(|axis| index(&|lane| sample.threads[lane].block[axis], Marks::BLOCK)),
            block.map(|size| Value::same(size.into())),
            [0, 1, 2].map(|axis| Value::same(grid[axis].map_or(number::symbol(("grid", axis)), i64::from))),
        ];
        Machine {
            builtins,
            variables: Vec::new(),
            frame: 0,
            is_in_lambda: false,
            trail: Vec::new(),
            active: sample.all,
            caveats: Caveats::default(),
            exits: Default::default(),
            world: World::default(),
            worlds: Worlds::new(),
            divergences: 0,
            clock: Clock::default(),
            regions: Regions::new(launch.shared_bytes),
            setup,
            probe,
            laborious: FxHashSet::default(),
            log: Vec::new(),
            absences: Vec::new(),
            faults: Vec::new(),
            steps: 0,
            sample,
        }
    }

    pub fn count(&self) -> usize {
        self.sample.threads.len()
    }

    pub fn is_spent(&self) -> bool {
        self.steps > Limit::Steps.most()
    }

    pub fn eval(&mut self, op: &'r Op) -> Value {
        self.steps += 1;
        match op {
            Op::Number(number) => Value::same(*number),
            Op::Unknown => self.unknown(),
            Op::Undefined => Value::undefined(),
            Op::Builtin(builtin, axis) => self.builtin(*builtin, *axis),
            Op::Get(slot) => self.get(*slot).clone(),
            Op::Let(slot, value) => {
                let value = self.eval(value);
                self.variables[self.frame + slot.0] = Variable { value, holders: self.active };
                Value::default()
            }
            Op::Set(slot, value) => {
                let value = self.eval(value);
                self.assign(self.frame + slot.0, value.clone());
                value
            }
            Op::Binary(op, int, operands) => self.eval(&operands[0]).binary(*op, *int, &self.eval(&operands[1])),
            Op::Pick(test, int, operands) => {
                self.eval(&operands[0]).picked(*test, *int, &self.eval(&operands[1]), self.count())
            }
            Op::Convert(int, value) => {
                let value = self.eval(value);
                let fits = value.numbers.all().iter().all(|&number| int.wrap(number) == number);
                let marks =
                    Marks::DATA.when(int.bits <= 8 && !value.numbers.all().iter().all(|&it| number::is_exact(it)));
                if fits { value } else { Value { numbers: value.numbers.map(|number| int.wrap(number)), ..value } }
                    .marked(marks)
            }
            Op::Apply(name, operands) => {
                let function = Value::same(mix(*name, 0)).marked(Marks::DATA);
                operands.iter().fold(function, |so_far, operand| so_far.applied(&self.eval(operand)))
            }
            Op::Address(array) => self.address(array),
            Op::Length(slice) => {
                let slice = self.eval(slice);
                let length = Value::same(0).applied(&slice);
                Value { marks: slice.marks, ..length }
            }
            Op::Load(access) => self.load(access),
            Op::Store(access, value) => self.store(access, value),
            Op::Escape(pointer) => {
                let pointer = self.eval(pointer);
                self.escape(&pointer);
                pointer
            }
            Op::Sequence(steps) => {
                let mut last = Value::undefined();
                for step in steps {
                    if self.active == 0 || self.is_spent() {
                        return Value::undefined();
                    }
                    last = self.eval(step);
                }
                last
            }
            Op::Branch(branch) => self.branch(branch),
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Catch(exit, body) => self.catch(*exit, body),
            Op::Leave(exit, value) => self.leave(*exit, value),
            Op::Require(condition) => {
                let condition = self.eval(condition);
                self.observe(&condition);
                self.require(&condition);
                Value::default()
            }
            Op::Cap(slot, most) => {
                if let Value { numbers: Numbers::Same(count), marks, region: None } = *self.get(*slot)
                    && !number::is_exact(count)
                    && !marks.has(Marks::DATA)
                {
                    self.variables[self.frame + slot.0].value = Value::same(*most).marked(marks | Marks::ASSUMED);
                }
                Value::default()
            }
            Op::Call(routine, args) => {
                let args: Vec<_> = args.iter().map(|arg| self.eval(arg)).collect();
                if self.laborious.contains(&Arc::as_ptr(routine)) && args.iter().all(|arg| !self.is_public(arg)) {
                    args.iter().for_each(|arg| self.escape(arg));
                    return self.unknown();
                }
                let (steps, logged) = (self.steps, self.log.len());
                let result = self.call(routine, args);
                if self.steps - steps > MANY_STEPS && self.log.len() == logged && !routine.traits.has(Traits::SYNC) {
                    self.laborious.insert(Arc::as_ptr(routine));
                }
                result
            }
            Op::Inline(body) => self.run_body(body, true),
            Op::Sync(sync, span) => {
                if *sync == Sync::Barrier {
                    self.note_work(*span);
                }
                self.synchronise(*sync);
                Value::default()
            }
            Op::Warp(call) => self.warp_call(call),
        }
    }

    fn builtin(&self, builtin: Builtin, axis: usize) -> Value {
        self.builtins[builtin as usize][axis].clone()
    }

    fn call(&mut self, routine: &'r Routine, args: Vec<Value>) -> Value {
        let (outer, mark) = (std::mem::replace(&mut self.frame, self.variables.len()), self.trail.len());
        let holders = self.active;
        self.steps += routine.slots / 8;
        self.variables.resize(self.frame + routine.slots, Variable { value: Value::undefined(), holders });
        for (param, value) in routine.params.iter().zip(args) {
            self.variables[self.frame + param.slot.0].value = value;
        }
        let result = self.run_body(&routine.body, false);
        self.variables.truncate(self.frame);
        let frame = std::mem::replace(&mut self.frame, outer);
        self.trail.extract_if(mark.., |(slot, _)| *slot >= frame).for_each(drop);
        result
    }

    fn run_body(&mut self, body: &'r Op, is_lambda: bool) -> Value {
        let outer = std::mem::replace(&mut self.is_in_lambda, is_lambda);
        let result = with_stack(|| self.eval(body));
        self.is_in_lambda = outer;
        result
    }

    pub fn get(&self, slot: Slot) -> &Value {
        &self.variables[self.frame + slot.0].value
    }

    pub fn unknown(&mut self) -> Value {
        self.steps += 1;
        Value::new(Numbers::Same(mix(self.steps as i64, 1)), Marks::UNKNOWN)
    }

    /// Sets a variable in the active threads.
    pub fn assign(&mut self, slot: usize, value: Value) {
        let Variable { value: old, holders } = &self.variables[slot];
        // Threads that have returned are done with the frame, unless it was from a lambda.
        let departed =
            if slot >= self.frame && !self.is_in_lambda { self.exits[Exit::Return as usize].taken } else { 0 };
        let others = holders & !self.active & !departed;
        let value = match others {
            0 => value,
            _ if old.is_undefined() => value,
            _ => value.blended(self.active, old, self.count()).marked(self.dependence(self.active, others)),
        };
        self.replace(slot, value);
    }

    /// What a value depends on if it is one thing in `some` threads and another in `others`.
    pub fn dependence(&self, some: Mask, others: Mask) -> Marks {
        if self.sample.splits_block(some, others) { Marks::THREAD } else { Marks::BLOCK }
    }

    pub fn replace(&mut self, slot: usize, value: Value) {
        let old = std::mem::replace(&mut self.variables[slot].value, value);
        self.trail.push((slot, old));
    }

    pub fn synchronise(&mut self, sync: Sync) {
        match sync {
            Sync::Lanes | Sync::Warp => self.clock.warp.push((self.log.len(), sync, self.active)),
            Sync::Barrier => self.clock.block += 1,
            Sync::Possible => {
                (self.clock.block, self.clock.grid) = (self.clock.block + 1, self.clock.grid + 1);
                // It may hold the very call that other lanes are waiting in.
                self.absences.iter_mut().for_each(|absence| absence.excuse(self.active));
            }
        }
    }
}
