//! The evaluator: runs a host function once, on unknown arguments, into a [`Summary`].
//!
//! It asks nothing about callers, so a summary depends on its function and that function's callees alone.
//! Each arm is run once. So is a loop's body, on values that are widened to stand for every round.

mod arenas;
mod argument_lists;
mod branches;
mod callees;
mod calls;
mod captures;
mod closures;
mod collections;
mod conversions;
mod copies;
mod counters;
mod escapes;
mod expressions;
mod frames;
mod gpu;
mod guards;
mod iterators;
mod launches;
mod logs;
mod loops;
mod macros;
mod names;
mod numbers;
mod objects;
mod operands;
mod options;
mod patterns;
mod places;
mod pushes;
mod reads;
mod recursions;
mod smart_pointers;
mod standard_functions;
mod standard_methods;
mod state;
mod structs;
pub mod summary;
mod unfold;
mod written;

pub use recursions::Recursions;
pub use unfold::View;

use super::limits::Limit;
use super::memo::{Memo, Recursive, with_stack};
use super::resolve::{Bindings, Program, Resolver, Ty, TypeScope};
use super::term::{Guard, How, Key, Kind, Renaming, Substitution, Test, Value, fold};
use crate::model::*;
use closures::ClosureValue;
use frames::{Activation, Frame};
use numbers::Numbers;
use rustc_hash::{FxHashMap, FxHashSet};
use state::State;
use std::sync::Arc;
use summary::{Event, EventKind, Leave, Summary};

/// What every file of the evaluator needs.
mod prelude {
    pub(super) use super::Evaluator;
    pub use super::calls::{Argument, Invocation};
    pub use super::summary::{EventKind, Leave};
    pub use crate::analysis::limits::{Limit, SHORT_LIST};
    pub use crate::analysis::resolve::api::NAMES;
    pub use crate::analysis::resolve::{Reach, Ty, TypeScope};
    pub use crate::analysis::term::{Entry, Guard, How, Key, Kind, List, PatternTest, Test, Value};
    pub use crate::model::*;
}

#[derive(Clone, Copy)]
pub struct Host<'p> {
    resolver: &'p Resolver<'p>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    constants: Memo<ItemId, Value>,
    parameters: Memo<ItemId, Arc<[Value]>>,
    summaries: Recursive<(ItemId, Bindings), Arc<Summary>>,
}

impl<'p> Host<'p> {
    pub fn new(resolver: &'p Resolver<'p>, tables: &'p Tables) -> Self {
        Host { resolver, tables }
    }

    /// Of a function, or of a constant, whose value is the result.
    pub fn summary(self, function: ItemId) -> Arc<Summary> {
        self.specialised(function, &[])
    }

    /// The summary with some of the function's type parameters given.
    pub fn specialised(self, function: ItemId, bindings: &[(Name, Ty)]) -> Arc<Summary> {
        self.unless_recursive(function, bindings)
            .unwrap_or_else(|| Arc::new(Evaluator::new(self, function).run(bindings)))
    }

    /// A test has no callers, so its summary is not kept for them.
    fn root_summary(self, function: ItemId) -> Arc<Summary> {
        if !self.resolver.is_test(function) {
            return self.summary(function);
        }
        let evaluate = || Arc::new(with_stack(|| Evaluator::new(self, function).run(&[])));
        self.tables.summaries.known(&(function, Vec::new())).unwrap_or_else(evaluate)
    }

    /// The value of a constant, as the functions that use it see it.
    fn constant(self, id: ItemId) -> Option<Value> {
        self.unless_recursive(id, &[])?;
        Some(self.tables.constants.get(id, || {
            let summary = self.summary(id);
            Substitution::new(id, &[], &[], &summary.inferred, Renaming::new(Key::of(id))).value(&summary.result)
        }))
    }

    /// `None` when the summary and the one that is being made need each other.
    fn unless_recursive(self, function: ItemId, bindings: &[(Name, Ty)]) -> Option<Arc<Summary>> {
        self.tables
            .summaries
            .get((function, bindings.to_vec()), || Arc::new(Evaluator::new(self, function).run(bindings)))
    }

    /// The terms for a function's parameters, one for each operand of a call.
    pub fn parameters(self, function: ItemId) -> Arc<[Value]> {
        self.tables.parameters.get(function, || self.specialised_parameters(function, &[]).into())
    }

    fn specialised_parameters(self, function: ItemId, bindings: &[(Name, Ty)]) -> Vec<Value> {
        let (resolver, scope) = (self.resolver, TypeScope::new(function, bindings));
        let (item, is_rust) = (resolver.project.item(function), resolver.index.language(function) == Language::Rust);
        let class = item
            .owner
            .as_ref()
            .filter(|_| !is_rust)
            .map(|class| Type::Named(Path { segments: vec![class.name.clone()], args: Vec::new() }));
        let declared = item
            .function()
            .into_iter()
            .flat_map(|function| &function.signature.get().params)
            .map(|param| (&param.ty, param.span));
        let term = |(index, (ty, span))| {
            Value::of(Kind::Param { function, index }, resolver.resolve_type(ty, scope), span)
                .lent(is_rust && matches!(ty, Type::Reference { .. }))
        };
        class.iter().map(|class| (class, item.name_span)).chain(declared).enumerate().map(term).collect()
    }

    /// What the term of a call of one of the project's functions stands for.
    pub fn result_of(self, term: &Value) -> Option<Value> {
        let Kind::Derived { how: How::Call { callee: Some(callee), .. }, operands } = term.kind() else { return None };
        let callee = &self.resolver.c_definition(*callee).unwrap_or(*callee);
        let summary = self.resolver.is_defined(*callee).then(|| self.summary(*callee))?;
        let mut call = Substitution::new(*callee, operands, &[], &summary.inferred, Renaming::new(term.key()));
        Some(call.value(&summary.result))
    }

    /// The host function that the value is, or points to.
    pub fn function_in(self, value: &Value) -> Option<ItemId> {
        let whole = if let Kind::Address(target) = value.kind() { target } else { value };
        let &Kind::Item(id) = whole.kind() else { return None };
        self.resolver.is_host_function(id).then_some(id)
    }

    /// What a callee with these `params` calls a value of its caller's: an operand, a field of one, or a global.
    pub fn in_callee(self, value: &Value, call: &summary::Call, params: &[Value]) -> Option<Value> {
        let given = call.args.iter().zip(params).find(|(arg, _)| arg.buffer().key() == value.key());
        match (given, value.kind()) {
            (Some((_, param)), _) => Some(param.clone()),
            (_, Kind::Memory(_)) => call.args.iter().zip(params).find_map(|(arg, param)| {
                let Kind::Record { fields, .. } = arg.buffer().kind() else { return None };
                let (name, _) = fields.iter().find(|(_, field)| field.buffer().is(value))?;
                Some(Value::field(param, None, name, value.ty, param.span))
            }),
            (_, Kind::Field { base, variant, name }) => {
                let base = self.in_callee(base, call, params)?;
                Some(Value::field(&base, variant.as_ref(), name, value.ty, base.span))
            }
            (_, Kind::Item(id)) => {
                Some(Value::of(Kind::Item(*id), value.ty, self.resolver.project.item(*id).name_span))
            }
            (_, Kind::Opaque) if value.is_global() => Some(value.clone()),
            (_, Kind::Element { base, index: Some(index) }) if index.int().is_some() => {
                let base = self.in_callee(base, call, params)?;
                Some(Value::element(&base, Some(index.clone()), value.ty, base.span))
            }
            _ => None,
        }
    }

    /// Visits `value` and what it is made from, with the numbers that the project's functions give looked into.
    pub fn walk_inputs(self, value: &Value, visit: &mut impl FnMut(&Value) -> bool) {
        let (mut pending, mut entered) = (vec![value.clone()], FxHashSet::default());
        while let Some(next) = pending.pop() {
            next.walk(&mut |part| {
                // A second call of one function is taken to be made from all its operands.
                let is_new = part.ty.is_number() && part.callee().is_some_and(|callee| !entered.contains(&callee));
                let goes_on = visit(part);
                let Some(result) = (is_new && goes_on).then(|| self.result_of(part)).flatten() else { return goes_on };
                entered.extend(part.callee());
                pending.push(result);
                false
            });
        }
    }
}

struct Evaluator<'a> {
    host: Host<'a>,
    resolver: &'a Resolver<'a>,
    project: Program<'a>,
    root: ItemId,
    /// The function is part of a build script.
    is_script: bool,
    /// Every frame so far, since a closure may outlive its own.
    frames: Vec<Frame<'a>>,
    /// The inlined calls in progress, outermost first.
    stack: Vec<Activation>,
    closures: Vec<ClosureValue<'a>>,
    constants: FxHashMap<ItemId, Value>,
    state: State,
    numbers: Numbers,
    /// The events so far of each open arm, loop and call, outermost first.
    events: Vec<Event>,
    /// The path condition.
    path: Vec<Test>,
    /// Set from an exit until the construct that it leaves has ended.
    leaving: Option<Leave>,
    constructed: Vec<Value>,
    lookups: options::Lookups,
    /// The records that a call may have changed.
    disturbed: FxHashSet<Key>,
    /// The fields and globals that have been assigned a constant number, which a call may change.
    constant_places: std::collections::BTreeMap<Key, Value>,
    /// By their slots.
    smart_variables: FxHashMap<usize, smart_pointers::Smart>,
    /// What each address has been given to a smart pointer with.
    deleters: FxHashMap<Key, Value>,
    /// The values whose parts are being gone through, which may hold them again.
    open: Vec<Key>,
    /// The outermost invocation of a project's macro that is being evaluated in this call.
    invocation: Option<Span>,
    is_disabled: bool,
    diverges: bool,
    counts: Counts,
}

/// How many of each there have been.
#[derive(Default)]
struct Counts {
    calls: u32,
    values: u64,
    statements: u32,
    assignments: u32,
    launches: u32,
    /// The loops around the code that is being evaluated.
    open_loops: u32,
    /// `break` and `continue`.
    jumps: u32,
    /// The expressions evaluated for the summarised function's latest inlined call.
    inlined_steps: usize,
}

impl<'a> Evaluator<'a> {
    fn new(host: Host<'a>, root: ItemId) -> Self {
        let resolver = host.resolver;
        let (frames, stack, closures, constants, state, numbers, events, path, constructed, lookups, disturbed, open) =
            Default::default();
        Evaluator {
            host,
            resolver,
            project: resolver.project,
            root,
            is_script: resolver.index.crates.is_script(root.unit),
            frames,
            stack,
            closures,
            constants,
            state,
            numbers,
            events,
            path,
            leaving: None,
            constructed,
            lookups,
            disturbed,
            constant_places: Default::default(),
            smart_variables: FxHashMap::default(),
            deleters: FxHashMap::default(),
            open,
            invocation: None,
            is_disabled: false,
            diverges: false,
            counts: Counts::default(),
        }
    }

    fn run(mut self, bindings: &[(Name, Ty)]) -> Summary {
        let result = self.run_root(bindings);
        let result = self.as_it_stands(&result);
        let is_forwarded =
            |event: &Event| event.home == self.root && event.launch().is_some_and(|launch| launch.forwards);
        Summary {
            function: self.root,
            result_size: result.size(),
            result,
            outputs: self.outputs(),
            forwards: self.counts.launches > 0 && summary::has(&self.events, &mut |event| is_forwarded(event)),
            diverges: self.diverges,
            constructed: self.constructed.iter().map(|record| self.as_it_stands(record)).collect(),
            written: self.written_arguments(),
            events: self.events.split_off(0),
            inferred: self.numbers.settle(),
            modules: self.lookups.modules,
            probed: self.lookups.probed,
        }
    }

    fn fresh_key(&mut self) -> Key {
        self.counts.values += 1;
        Key::of((self.root, self.counts.values))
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
        self.events.push(Event { span, home: self.function(), kind });
    }

    /// Runs `work`, and returns the events that it wrote down instead of keeping them.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Event>) {
        let outer = self.events.len();
        let result = work(self);
        (result, self.events.split_off(outer.min(self.events.len())))
    }

    /// What the operation gives: a constant if its operands settle that.
    fn computed(&mut self, how: How, operands: Vec<Value>, ty: Ty, span: Span) -> Value {
        fold(&how, &operands, self.fresh_key(), &ty, span).unwrap_or_else(|| Value::derived(how, operands, ty, span))
    }

    /// What has come to hold since the path condition had this length.
    fn guard_since(&self, length: usize, span: Span) -> Guard {
        let tests = self.path.get(length..).unwrap_or_default();
        self.allow(Limit::Conditions, tests.len(), span);
        tests[tests.len().saturating_sub(Limit::Conditions.most())..].iter().collect()
    }

    fn allow(&self, limit: Limit, count: usize, span: Span) -> bool {
        self.resolver.gaps.allow(limit, count, span)
    }
}
