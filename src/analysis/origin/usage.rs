//! Who calls a function, builds a struct, or writes a field.

use super::owner_of;
use crate::analysis::Analysis;
use crate::analysis::trace::{Event, EventKind, Target};
use crate::analysis::value::{Kind, Value};
use crate::model::*;
use std::sync::Arc;

pub struct CallSite {
    pub caller: ItemId,
    pub span: Span,
    /// One for each parameter.
    pub args: Vec<Value>,
}

pub struct Write {
    pub function: ItemId,
    pub value: Value,
    /// Pushed to the place, or written into it, rather than over it.
    pub is_element: bool,
}

impl Analysis<'_> {
    pub fn call_sites(&self, function: ItemId) -> Arc<[CallSite]> {
        self.origin.call_sites.get(function, || {
            self.callers(function).iter().flat_map(|&caller| self.call_sites_in(caller, function)).collect()
        })
    }

    pub(super) fn callers(&self, function: ItemId) -> Arc<[ItemId]> {
        self.origin.callers.get(function, || self.possible_callers(function).into())
    }

    pub(super) fn call_sites_in(&self, caller: ItemId, function: ItemId) -> Vec<CallSite> {
        let item = self.project.item(function);
        let count = item.function().map_or(0, |function| function.signature.get().params.len());
        let is_c_method = self.index.language(function) == Language::Cuda && item.owner.is_some();
        let trace = self.own_trace(caller);
        let site = |event: &Event| match &event.kind {
            EventKind::Call(call) if matches!(call.target, Target::Function(target) if target == function) => {
                // C++ has no parameter for the receiver.
                let args = call.args[usize::from(is_c_method && call.args.len() > count)..].to_vec();
                Some(CallSite { caller, span: event.span, args })
            }
            _ => None,
        };
        trace.own_events().filter_map(site).collect()
    }

    /// Every literal of a struct, or of an enum's variants.
    pub fn constructions(&self, owner: ItemId) -> Arc<[Value]> {
        self.origin.constructions.get(owner, || {
            let item = self.project.item(owner);
            let names = match &item.kind {
                ItemKind::Enum(choices) => choices
                    .get()
                    .variants
                    .iter()
                    .filter(|(_, fields)| !fields.is_empty())
                    .map(|(name, _)| name)
                    .collect(),
                _ => vec![&item.name],
            };
            let mut builders: Vec<_> =
                names.into_iter().flat_map(|name| self.index.mentioning(Mention::record(name))).collect();
            builders.retain(|builder| {
                self.index.crates.sees(builder.unit, owner.unit) && self.names_word(builder.unit, &item.name)
            });
            builders.sort_unstable();
            builders.dedup();
            let built = builders.into_iter().flat_map(|builder| self.own_trace(builder).constructed.clone());
            built.filter(|record| record.ty.definition() == Some(owner)).collect()
        })
    }

    /// Every write of a field after its struct was built. A C++ constructor's count too.
    pub fn writes(&self, owner: ItemId, field: &Name) -> Arc<[Write]> {
        self.origin.writes.get((owner, field.clone()), || {
            let name = &self.project.item(owner).name;
            let is_related = |writer: &ItemId| {
                self.index.language(*writer) == self.index.language(owner) && self.names_word(writer.unit, name)
            };
            let mut writers: Vec<_> = self.index.mentioning(Mention::store(field)).filter(is_related).collect();
            if self.index.language(owner) == Language::Cuda {
                writers.extend(self.functions_naming(owner, field));
                writers.sort_unstable();
                writers.dedup();
            }
            self.writes_in(writers, |place| match place.kind() {
                Kind::Field { base, name } => name == field && owner_of(base) == Some(owner),
                _ => false,
            })
        })
    }

    pub fn writes_of_global(&self, global: ItemId) -> Arc<[Write]> {
        self.origin.writes.get((global, Name::default()), || {
            let writers = self.functions_naming(global, &self.project.item(global).name);
            self.writes_in(writers, |place| matches!(place.kind(), Kind::Item(id) if *id == global))
        })
    }

    /// The host functions that have `word` in their text, in the file of `item` and those that include it.
    fn functions_naming(&self, item: ItemId, word: &str) -> Vec<ItemId> {
        let (project, file) = (self.project, self.project.unit(item.unit).file);
        let units = project.unit_ids().filter(|&unit| {
            unit == item.unit || project.unit(unit).includes.contains(&file) && self.names_word(unit, word)
        });
        let names =
            |(id, item): &(ItemId, &Item)| self.is_host_function(*id) && project.sources.text(item.span).contains(word);
        units.flat_map(|unit| project.items_of(unit)).filter(names).map(|(id, _)| id).collect()
    }

    fn writes_in(&self, writers: Vec<ItemId>, is_place: impl Fn(&Value) -> bool) -> Arc<[Write]> {
        let mut found = Vec::new();
        for function in writers {
            for event in self.own_trace(function).own_events() {
                let EventKind::Store { place, value } = &event.kind else { continue };
                let (whole, is_element) = match place.kind() {
                    Kind::Element { base, .. } => (base.buffer(), true),
                    _ => (place, false),
                };
                if is_place(whole) {
                    found.push(Write { function, value: value.clone(), is_element });
                }
            }
        }
        found.into()
    }
}
