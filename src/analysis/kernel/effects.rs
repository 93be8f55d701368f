//! What a kernel does to the buffers that it is given.

use super::Kernels;
use super::code::Code;
use super::flow::{Context, EventKind, Flow, Number, Params, Space, Store, Term, Update, Value};
use crate::analysis::limits::Limit;
use crate::model::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The effects of one kernel, through its device functions, macros and pointer aliases.
/// A kernel without a body has none, and every parameter of it escapes.
#[derive(Debug, Default)]
pub struct Effects {
    /// One for each declared parameter, in order. A Rust slice is one, though it is two launch arguments.
    pub params: Vec<ParamEffects>,
    /// Set when all that the kernel does is to reduce its input to one value per block or group.
    pub statistic: Option<Statistic>,
    /// The declaration of `extern __shared__` memory that every launch uses.
    pub dynamic_shared: Option<Span>,
}

/// Each set holds the slots that may be touched in that way; all are empty for a scalar.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ParamEffects {
    /// Loads, apart from those that only feed an update of the same element.
    pub reads: BTreeSet<Slot>,
    /// Stores that do not depend on the element's old value.
    pub writes: BTreeSet<Slot>,
    /// `+=`, `x[i] = f(x[i])` and atomics: these both need the old value and change it.
    pub accumulates: BTreeSet<Slot>,
    /// The pointer goes where it cannot be followed, or sits in a struct: anything else may happen to it too.
    pub escapes: bool,
    /// The flags that every load lies under, and every store.
    load_flags: Option<Params>,
    store_flags: Option<Params>,
}

impl ParamEffects {
    /// The parameters of which none may be zero for the kernel to read the buffer. Those of its template count on from its own.
    pub fn flags_for_reading(&self) -> impl Iterator<Item = usize> {
        self.load_flags.unwrap_or_default().indices()
    }

    /// The same, to change it.
    pub fn flags_for_changing(&self) -> impl Iterator<Item = usize> {
        self.store_flags.unwrap_or_default().indices()
    }
}

/// An element of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Constant(i64),
    /// The scalar parameter at `index`, plus `offset`.
    Param {
        index: usize,
        offset: i64,
    },
    /// An index that is computed at run time, or a member of a struct.
    Anywhere,
}

/// A tree, shuffle, cub, atomic or serial reduction. A matrix product is none, nor is a kernel that goes on to
/// write a whole row, such as softmax.
#[derive(Debug, PartialEq, Eq)]
pub struct Statistic {
    /// The parameters of which many elements are combined.
    pub inputs: Vec<usize>,
    /// The parameters that receive the results.
    pub outputs: Vec<usize>,
    /// The scalar parameters that have a say in which elements are read, or where a result goes.
    pub selectors: Vec<usize>,
}

impl Kernels<'_> {
    pub fn effects(&self, kernel: ItemId) -> Arc<Effects> {
        self.tables.effects.get(kernel, || {
            let Some(signature) = self.project.signature(kernel) else { return Arc::default() };
            let code = self.code(kernel);
            let is_opaque = |param: &Param| {
                let is_plain = matches!(
                    param.ty,
                    Type::Scalar(_) | Type::Pointer { .. } | Type::Array { .. } | Type::Reference { .. }
                );
                let is_known = |code: Code| {
                    self.is_buffer(&param.ty, code) || matches!(self.resolver.c_abi(&param.ty, kernel), Abi::Scalar(_))
                };
                code.is_none_or(|code| code.body.flaw.is_some() || !is_plain && !is_known(code))
            };
            self.resolver.gaps.allow(Limit::Parameters, signature.params.len(), self.project.item(kernel).name_span);
            let params = signature.params.iter().enumerate().map(|(index, param)| {
                let escapes = index >= Limit::Parameters.most() || is_opaque(param);
                ParamEffects { escapes, ..ParamEffects::default() }
            });
            let mut effects = Effects { params: params.collect(), ..Effects::default() };
            if let Some(code) = code {
                let flow = self.flow(code);
                effects.add_accesses(&flow);
                effects.statistic = statistic(&flow);
            }
            Arc::new(effects)
        })
    }
}

impl Effects {
    fn add_accesses(&mut self, flow: &Flow) {
        // How often each address is loaded other than to update it.
        let mut loads: FxHashMap<Value, usize> = FxHashMap::default();
        flow.visit(&mut |event, context| {
            let narrow =
                |flags: &mut Option<Params>| *flags = Some(flags.unwrap_or(context.needs).shared_with(context.needs));
            let address = match &event.kind {
                EventKind::Load(address) => {
                    self.each_target(*address, |param| narrow(&mut param.load_flags));
                    *loads.entry(*address).or_default() += 1;
                    *address
                }
                EventKind::Store(store) => {
                    if let Some(count) = loads.get_mut(&store.address).filter(|_| store.rereads) {
                        *count = count.saturating_sub(1);
                    }
                    self.each_target(store.address, |param| narrow(&mut param.store_flags));
                    let overwrites = store.update == Update::Overwrite;
                    self.touch(
                        store.address,
                        |param| if overwrites { &mut param.writes } else { &mut param.accumulates },
                    );
                    store.address
                }
                EventKind::Escape(pointer) => {
                    self.each_target(*pointer, |param| param.escapes = true);
                    return;
                }
                _ => return,
            };
            if let (Space::DynamicShared(declaration), false) = (address.space, context.optional) {
                self.dynamic_shared.get_or_insert(declaration);
            }
        });
        for (address, _) in loads.into_iter().filter(|&(_, count)| count > 0) {
            self.touch(address, |param| &mut param.reads);
        }
    }

    fn touch(&mut self, address: Value, set: impl Fn(&mut ParamEffects) -> &mut BTreeSet<Slot>) {
        let slot = match address.number {
            Some(Number { param: None, offset }) => Slot::Constant(offset.into()),
            Some(Number { param: Some(index), offset }) => Slot::Param { index: index.into(), offset: offset.into() },
            None => Slot::Anywhere,
        };
        self.each_target(address, |param| _ = set(param).insert(slot));
    }

    fn each_target(&mut self, pointer: Value, mut change: impl FnMut(&mut ParamEffects)) {
        for index in pointer.targets.indices() {
            self.params.get_mut(index).into_iter().for_each(&mut change);
        }
    }
}

fn statistic(flow: &Flow) -> Option<Statistic> {
    let (mut inputs, mut outputs, mut does_more) = (Params::default(), Params::default(), false);
    let mut selectors = flow.guards.iter().fold(Params::default(), |all, guard| all.with(guard.condition.selectors));
    flow.visit(&mut |event, context| {
        if let EventKind::Load(address) = &event.kind {
            selectors = selectors.with(address.selectors);
        }
        // What unknown code does with a buffer may make this a product.
        does_more |= matches!(event.kind, EventKind::Escape(pointer) if !pointer.targets.is_empty());
        let EventKind::Store(store) = &event.kind else { return };
        if store.address.space != Space::Global {
            return;
        }
        if is_result(store, context) {
            inputs = inputs.with(store.value.data.reduced);
            outputs = outputs.with(store.address.targets);
            selectors = selectors.with(store.address.selectors);
        } else {
            let is_per_element = store.address.term == Term::Thread && !context.single || store.address.iterated > 0;
            does_more |= store.value.data.product || is_per_element && !store.value.data.is_empty();
        }
    });
    let inputs: Vec<_> = inputs.without(outputs).indices().collect();
    (!does_more && !inputs.is_empty() && !outputs.is_empty()).then(|| Statistic {
        inputs,
        outputs: outputs.indices().collect(),
        selectors: selectors.indices().collect(),
    })
}

fn is_result(store: &Store, context: Context) -> bool {
    let data = store.value.data;
    let is_once_a_group =
        if data.cooperative { context.single || store.address.term < Term::Thread } else { !data.elementwise };
    let adjusts =
        store.update == Update::Overwrite && store.address.loaded && data.sources.overlaps(store.address.targets);
    !data.reduced.is_empty() && !data.product && !adjusts && store.value.fresh == 0 && is_once_a_group
}
