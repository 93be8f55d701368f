//! What a function and its callees do that matters to a capture around a call of it.

use super::frozen::scalars_of;
use super::streams::is_recordable;
use super::{Captures, failure};
use crate::analysis::facts::prelude::*;

/// A number is a parameter's position.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Use {
    /// It does work that a capture records.
    Records,
    /// The parameter decides a branch, or is the stream of some work.
    Tests(usize),
    /// Recorded work is given something that is made from the parameter.
    Operand(usize),
    /// A kernel is given the parameter by value, perhaps after some arithmetic.
    Scalar(usize),
    /// The parameter is one end of a copy.
    Copies(usize),
}

impl Captures<'_> {
    /// Nothing, for a function that cannot get to the GPU.
    pub(super) fn uses(&self, function: ItemId) -> BTreeSet<Use> {
        if self.resolver.may_reach(function, Reach::Gpu) { self.all_uses(function) } else { BTreeSet::new() }
    }

    pub fn changed_uses(&self) -> Vec<Input<'static>> {
        self.tables.uses.changed(|&function| self.all_uses(function))
    }

    pub(super) fn all_uses(&self, function: ItemId) -> BTreeSet<Use> {
        self.tables.uses.solve(function, &|&function, of| {
            let (summary, mut found) = (self.host.summary(function), Found::default());
            walk(&summary.events, &mut |event| {
                found.add_own(self, event);
                let Some(call) = event.call() else { return };
                for &callee in
                    event.unfollowed_callees().iter().filter(|&&callee| self.resolver.may_reach(callee, Reach::Gpu))
                {
                    of(callee).into_iter().for_each(|used| found.add_passed(self, used, &call.args));
                }
            });
            found.uses
        })
    }
}

#[derive(Default)]
struct Found {
    uses: BTreeSet<Use>,
    seen: FxHashSet<(Use, usize)>,
}

impl Found {
    fn add_own(&mut self, captures: &Captures, event: &Event) {
        match &event.kind {
            EventKind::Branch(branch) if !failure::handles_errors(branch) => self.add(Use::Tests, &branch.condition),
            EventKind::Loop(repeat) => repeat.condition.iter().for_each(|condition| self.add(Use::Tests, condition)),
            EventKind::Launch(launch) => {
                scalars_of(launch).into_iter().for_each(|(scalar, _)| self.add_scalar(captures, scalar))
            }
            EventKind::Copy(copy) => self
                .uses
                .extend(copy.from.iter().chain(&copy.to).filter_map(|end| end.buffer().parameter()).map(Use::Copies)),
            _ => {}
        }
        if let Some(Stream::Given(stream)) = event.stream() {
            self.uses.extend(handle_of(&stream).parameter().map(Use::Tests));
        }
        if is_recordable(event) {
            self.uses.insert(Use::Records);
            operands_of(event).into_iter().for_each(|operand| self.add(Use::Operand, operand));
        }
    }

    fn add_passed(&mut self, captures: &Captures, used: Use, args: &[Value]) {
        match used {
            Use::Records => _ = self.uses.insert(used),
            Use::Tests(index) if let Some(arg) = args.get(index) => self.add(Use::Tests, arg),
            Use::Operand(index) if let Some(arg) = args.get(index) => self.add(Use::Operand, arg),
            Use::Scalar(index) if let Some(arg) = args.get(index) => self.add_scalar(captures, arg),
            Use::Copies(index) => {
                self.uses.extend(args.get(index).and_then(|arg| arg.buffer().parameter()).map(Use::Copies))
            }
            _ => {}
        }
    }

    fn add(&mut self, how: fn(usize) -> Use, value: &Value) {
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            if part.has_parameters() && self.seen.insert((how(0), part.address())) {
                self.uses.extend(part.parameter().map(how));
                part.kind().each_input(&mut |input| pending.push(input));
            }
        }
    }

    fn add_scalar(&mut self, captures: &Captures, scalar: &Value) {
        self.uses.extend(captures.inputs(scalar).iter().filter_map(Value::parameter).map(Use::Scalar));
    }
}

/// All that a piece of work is given.
pub fn operands_of(event: &Event) -> Vec<&Value> {
    match &event.kind {
        EventKind::Launch(launch) => {
            let geometry = launch.grid.iter().chain(&launch.block).chain(&launch.shared);
            geometry
                .chain([&launch.function])
                .chain(Entry::values(launch.arguments.as_deref().unwrap_or_default()))
                .collect()
        }
        EventKind::Copy(copy) => copy.from.iter().chain(&copy.to).collect(),
        EventKind::Operation { operands, .. } => operands.iter().collect(),
        EventKind::Call(call) if call.seems_gpu_work => call.args.iter().collect(),
        _ => Vec::new(),
    }
}
