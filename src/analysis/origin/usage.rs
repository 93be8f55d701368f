//! Who builds a struct, and who writes or reads a field or a global.

use super::Origin;
use crate::analysis::host::summary::{Event, EventKind};
use crate::analysis::memo::in_parallel;
use crate::analysis::resolve::{Reach, Ty};
use crate::analysis::term::{Kind, Place, Value};
use crate::model::*;
use std::sync::Arc;

pub struct Write {
    pub function: ItemId,
    pub span: Span,
    pub value: Value,
    /// Pushed to the place, or written into it, rather than over it.
    pub is_element: bool,
}

/// What the literals of a struct put in one of its fields.
#[derive(Default)]
pub struct Initial {
    pub values: Vec<Value>,
    /// One of them is a parameter, or is made from a text that is.
    pub is_given: bool,
    pub has_handle: bool,
    /// The functions that are given such a text.
    pub naming: Vec<ItemId>,
}

impl Origin<'_> {
    pub(super) fn initial_values(&self, owner: ItemId, field: &Name) -> Arc<Initial> {
        self.tables.initial_values.get((owner, field.clone()), || {
            let values: Vec<_> = self.constructions(owner).iter().filter_map(|it| it.part(field)).cloned().collect();
            let (mut naming, mut has_handle) = (Vec::new(), false);
            for value in &values {
                value.walk(&mut |part| {
                    match part.kind() {
                        Kind::Param { function, .. } if part.ty == Ty::Text => naming.push(*function),
                        kind => has_handle |= matches!(kind, Kind::Handle { .. }),
                    }
                    true
                });
            }
            naming.dedup();
            let is_given = !naming.is_empty() || values.iter().any(Value::is_param);
            Initial { values, is_given, has_handle, naming }.into()
        })
    }

    /// The fields and globals in which the function leaves a value that `is_wanted`.
    pub fn kept_by(&self, function: ItemId, is_wanted: &dyn Fn(&Value) -> bool) -> Vec<Place> {
        let (summary, mut places) = (self.host.summary(function), Vec::new());
        for record in &summary.constructed {
            let Kind::Record { definition: Some(owner), fields, .. } = record.kind() else { continue };
            places.extend(fields.iter().filter(|(_, value)| is_wanted(value)).map(|(name, _)| (*owner, name.clone())));
        }
        places.extend(summary.own_events().filter_map(|event| match &event.kind {
            EventKind::Store { place, value } if is_wanted(value) => match place.kind() {
                Kind::Element { base, .. } => base.buffer().place(),
                _ => place.place(),
            },
            _ => None,
        }));
        places
    }

    /// Every literal of a struct, or of an enum's variants.
    pub fn constructions(&self, owner: ItemId) -> Arc<[Value]> {
        self.tables.constructions.get(owner, || {
            let item = self.project.declaration(owner);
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
                names.into_iter().flat_map(|name| self.resolver.index.mentioning(Mention::record(name))).collect();
            builders.retain(|builder| {
                self.resolver.index.crates.sees(builder.unit, owner.unit)
                    && self.project.names(builder.unit, &item.name)
            });
            let aliases = self.resolver.aliases_for(owner);
            builders.extend(aliases.iter().flat_map(|name| self.resolver.index.mentioning(Mention::record(name))));
            builders.sort_unstable();
            builders.dedup();
            let built = in_parallel(&builders, |&builder| self.host.summary(builder).constructed.clone());
            built.into_iter().filter(|record| record.ty.definition() == Some(owner)).collect()
        })
    }

    /// Every write of a field after its struct was built. A C++ constructor's count too.
    pub fn writes(&self, owner: ItemId, field: &Name) -> Arc<[Write]> {
        self.tables.writes.get((owner, field.clone()), || self.writes_by(owner, field, &|_| true))
    }

    /// Whether it is a private field of a Rust struct, and no code assigns a field of that name or borrows one as `&mut`.
    pub fn is_never_assigned(&self, (owner, field): &Place) -> bool {
        self.resolver.fields_of(*owner).iter().any(|its| its.name == *field && its.is_private)
            && !self
                .resolver
                .index
                .mentioning(Mention::store(field))
                .any(|writer| self.resolver.index.crates.sees(writer.unit, owner.unit))
    }

    /// Whether every literal of the struct has `None` in the field, and no pattern lends it to be filled.
    pub fn is_always_absent(&self, place: &Place) -> bool {
        let (built, initial) = (self.constructions(place.0), self.initial_values(place.0, &place.1));
        let is_it = |value: &Value| value.holders().any(|holder| holder.place().as_ref() == Some(place));
        let fills = |event: &Event| matches!(&event.kind, EventKind::Store { place, .. } if is_it(place));
        !built.is_empty()
            && initial.values.len() == built.len()
            && initial.values.iter().all(|value| matches!(value.kind(), Kind::Absent))
            && self
                .possible_readers(place.0, &place.1)
                .into_iter()
                .all(|it| !self.host.summary(it).own_events().any(fills))
    }

    pub fn writes_of_global(&self, global: ItemId) -> Arc<[Write]> {
        self.writes(global, &Name::default())
    }

    /// Those of the `wanted` functions. With no `field`, the `owner` is a global.
    pub fn writes_by(&self, owner: ItemId, field: &Name, wanted: &dyn Fn(ItemId) -> bool) -> Arc<[Write]> {
        let name = &self.project.declaration(owner).name;
        if field.is_empty() {
            let writers = self.functions_naming(owner, name);
            return self.writes_in(writers, wanted, |place| matches!(place.kind(), Kind::Item(id) if *id == owner));
        }
        let is_related = |writer: &ItemId| {
            self.resolver.index.language(*writer) == self.resolver.index.language(owner)
                && self.project.names(writer.unit, name)
        };
        let mut writers: Vec<_> = self.resolver.index.mentioning(Mention::store(field)).filter(is_related).collect();
        if self.resolver.index.language(owner) == Language::Cuda {
            writers.extend(self.functions_naming(owner, field));
            writers.sort_unstable();
            writers.dedup();
        }
        self.writes_in(writers, wanted, |place| match place.kind() {
            Kind::Field { base, name, .. } => name == field && base.owner() == Some(owner),
            _ => false,
        })
    }

    /// The host functions that have the whole `word` in their code, in the file of `item` and those that include it.
    fn functions_naming(&self, item: ItemId, word: &str) -> Vec<ItemId> {
        let (project, file) = (self.project, self.project.unit(item.unit).file);
        let includers = project.units_in(Language::Cuda).filter(|&unit| {
            project.language(item.unit) == Language::Cuda && project.unit(unit).includes.contains(&file)
        });
        self.resolver.host_functions(
            includers.chain([item.unit]).flat_map(|unit| project.functions_naming(unit, word)).collect(),
        )
    }

    /// The host functions that may read a field of `owner`, or with an empty name the global that `owner` is.
    pub fn possible_readers(&self, owner: ItemId, field: &str) -> Vec<ItemId> {
        let (project, crates) = (self.project, &self.resolver.index.crates);
        let name = &project.declaration(owner).name;
        let field = if field.is_empty() { name } else { field };
        if project.language(owner.unit) == Language::Cuda {
            return self.functions_naming(owner, field);
        }
        let units =
            project.units_in(Language::Rust).filter(|&unit| crates.sees(unit, owner.unit) && project.names(unit, name));
        self.resolver.host_functions(units.flat_map(|unit| project.functions_naming(unit, field)).collect())
    }

    /// The same, with the callers of the getters among them.
    pub fn possible_holders(&self, place: &Place) -> Vec<ItemId> {
        let gives_it = |function| {
            let has_it = |part: &Value| part.holders().any(|holder| holder.place().as_ref() == Some(place));
            !self.resolver.may_reach(function, Reach::Launch)
                && self.host.summary(function).result.alternatives().iter().any(|(_, one)| has_it(one))
        };
        self.graph.climb(self.possible_readers(place.0, &place.1), gives_it)
    }

    fn writes_in(
        &self,
        writers: Vec<ItemId>,
        wanted: &dyn Fn(ItemId) -> bool,
        is_place: impl Fn(&Value) -> bool,
    ) -> Arc<[Write]> {
        let mut found = Vec::new();
        for function in writers.into_iter().filter(|&function| wanted(function)) {
            for event in self.host.summary(function).own_events() {
                let EventKind::Store { place, value } = &event.kind else { continue };
                let (whole, is_element) = match place.kind() {
                    Kind::Element { base, .. } => (base.buffer(), true),
                    _ => (place, false),
                };
                if is_place(whole) {
                    found.push(Write { function, span: event.span, value: value.clone(), is_element });
                }
            }
        }
        found.into()
    }
}
