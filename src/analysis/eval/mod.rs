//! The evaluator: runs a host function on unknown arguments, and writes down what it does to the GPU.
//!
//! It goes forwards only and asks nothing about callers, so a trace depends on its function alone.
//! Each branch and each loop body is run once. `origin` looks backwards, over finished traces.

mod branches;
mod calls;
mod captures;
mod closures;
mod collections;
mod expressions;
mod frames;
mod gpu;
mod iterators;
mod launches;
mod loops;
mod macros;
mod names;
mod numbers;
mod options;
mod patterns;
mod places;
mod pushes;
mod standard_functions;
mod standard_methods;
mod state;
mod targets;

pub use pushes::typed_push_names;

use super::Analysis;
use super::memo::Memo;
use super::trace::{Event, EventKind, Leave, Trace};
use super::value::{Guard, How, Key, Kind, Test, Ty, Value};
use crate::model::*;
use closures::ClosureValue;
use frames::{Activation, Frame};
use numbers::Numbers;
use rustc_hash::{FxHashMap, FxHashSet};
use state::State;
use std::sync::Arc;

/// What every file of the evaluator needs.
mod prelude {
    pub use super::calls::{Argument, Invocation};
    pub(super) use super::{Detail, Evaluator};
    pub use crate::analysis::trace::{EventKind, Leave};
    pub use crate::analysis::value::{Entry, Guard, How, Key, Kind, List, PatternTest, Test, Ty, Value};
    pub use crate::model::*;
}

pub type OwnTraces = Memo<ItemId, Arc<Trace>>;

#[derive(Default)]
pub struct Cache {
    pub own_traces: OwnTraces,
    /// By the address of the path in its body.
    paths: Memo<usize, Arc<names::Resolved>>,
    /// Whether a struct wraps a builder or has typed push methods.
    argument_types: Memo<ItemId, bool>,
}

impl Analysis<'_> {
    /// The function's own events, with callees followed only for the values that they give: far cheaper than `trace`,
    /// and the only kind that is remembered. A build script's has all its callees. A constant's value is the result.
    pub fn own_trace(&self, function: ItemId) -> Arc<Trace> {
        self.eval.own_traces.get(function, || Arc::new(Evaluator::new(self, function, Detail::Own).run()))
    }

    /// With the events of the callees that are near the GPU, or that run in a capture.
    pub fn trace(&self, function: ItemId) -> Trace {
        Evaluator::new(self, function, Detail::Gpu).run()
    }

    /// With every branch, return, macro and library call of a test and its helpers, and none of the product's.
    pub fn test_trace(&self, test: ItemId) -> Trace {
        Evaluator::new(self, test, Detail::Test).run()
    }

    /// With every branch, return and library call, and the callees at any distance from the GPU.
    pub fn full_trace(&self, function: ItemId) -> Trace {
        Evaluator::new(self, function, Detail::Full).run()
    }
}

/// How much is worth writing down.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Own,
    Gpu,
    Full,
    Test,
    Script,
}

struct Evaluator<'a> {
    analysis: &'a Analysis<'a>,
    root: ItemId,
    detail: Detail,
    /// Every frame so far, since a closure may outlive its own.
    frames: Vec<Frame<'a>>,
    /// The calls in progress, outermost first.
    stack: Vec<Activation>,
    closures: Vec<ClosureValue<'a>>,
    visited: FxHashSet<UnitId>,
    constants: FxHashMap<ItemId, Value>,
    state: State,
    numbers: Numbers,
    /// The events of the innermost arm, loop or call.
    events: Vec<Event>,
    /// What is known to hold here.
    path: Vec<Test>,
    /// Set from an exit until the construct that it leaves has ended.
    leaving: Option<Leave>,
    constructed: Vec<Value>,
    lookups: options::Lookups,
    /// Records that a call which was not followed may have changed.
    disturbed: FxHashSet<Key>,
    /// The outermost invocation of a project's macro that is being evaluated in this call.
    invocation: Option<Span>,
    is_capturing: bool,
    is_disabled: bool,
    /// Counts calls entered, values made, `break`s and `continue`s, and launches.
    calls_entered: u32,
    clock: u64,
    rounds_cut: u32,
    launches: u32,
    /// Expressions evaluated since the traced function's current call began, and how deep they nest.
    steps: u32,
    depth: u32,
    /// How many compound assignments this code is in the target of.
    nested_updates: u8,
    /// How many calls of [`Self::unfolding`] are in progress.
    unfoldings: u8,
    /// Those evaluated before that call.
    earlier_steps: u32,
}

impl<'a> Evaluator<'a> {
    fn new(analysis: &'a Analysis<'a>, root: ItemId, detail: Detail) -> Self {
        let detail = if analysis.index.crates.is_script(root.unit) { Detail::Script } else { detail };
        Evaluator {
            analysis,
            root,
            detail,
            frames: Vec::new(),
            stack: Vec::new(),
            closures: Vec::new(),
            visited: FxHashSet::from_iter([root.unit]),
            constants: FxHashMap::default(),
            state: State::default(),
            numbers: Numbers::default(),
            events: Vec::new(),
            path: Vec::new(),
            leaving: None,
            constructed: Vec::new(),
            lookups: Default::default(),
            disturbed: FxHashSet::default(),
            invocation: None,
            is_capturing: false,
            is_disabled: false,
            calls_entered: 0,
            clock: 0,
            rounds_cut: 0,
            launches: 0,
            steps: 0,
            depth: 0,
            nested_updates: 0,
            unfoldings: 0,
            earlier_steps: 0,
        }
    }

    fn run(mut self) -> Trace {
        let result = self.run_root();
        self.events.shrink_to_fit();

        let constructed = std::mem::take(&mut self.constructed);
        Trace {
            function: self.root,
            result: self.as_it_stands(&result),
            constructed: constructed.iter().map(|record| self.as_it_stands(record)).collect(),
            events: self.events,
            inferred: self.numbers.settle(),
            modules: self.lookups.modules,
            probed: self.lookups.probed,
            visited: self.visited.into_iter().collect(),
        }
    }

    fn fresh_key(&mut self) -> Key {
        self.clock += 1;
        Key::of((self.root, self.clock))
    }

    /// A value that is no other.
    fn fresh(&mut self, kind: Kind, ty: Ty, span: Span) -> Value {
        Value::new(self.fresh_key(), kind, ty, span)
    }

    fn opaque(&mut self, ty: Ty, span: Span) -> Value {
        self.fresh(Kind::Opaque, ty, span)
    }

    fn void(&mut self, span: Span) -> Value {
        self.opaque(Ty::Void, span)
    }

    fn truth(&mut self, truth: bool, span: Span) -> Value {
        self.fresh(Kind::Bool(truth), Ty::BOOL, span)
    }

    /// Made from `operands`, but not the same each time.
    fn made_from(&mut self, how: How, operands: Vec<Value>, ty: Ty, span: Span) -> Value {
        self.fresh(Kind::Derived { how, operands }, ty, span)
    }

    fn emit(&mut self, span: Span, kind: EventKind) {
        self.events.push(Event { span, home: self.home(), kind });
    }

    /// Runs `work`, and returns the events that it wrote down instead of keeping them.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Event>) {
        let outer = std::mem::take(&mut self.events);
        let result = work(self);
        self.events.shrink_to_fit();
        (result, std::mem::replace(&mut self.events, outer))
    }

    fn guard(&self) -> Guard {
        Guard::of(&self.path)
    }

    /// Whether control flow matters even where no GPU call depends on it.
    fn is_attentive(&self) -> bool {
        self.is_capturing && self.detail != Detail::Own || self.notes_every_call()
    }

    fn notes_every_call(&self) -> bool {
        !matches!(self.detail, Detail::Own | Detail::Gpu)
    }
}
