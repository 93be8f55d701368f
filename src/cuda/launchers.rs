//! The functions whose callers in C and C++ sources are read as evidence.

use crate::model::{FileKind, Item, Linkage, Mention, Name, Role, Sources, Unit};
use rustc_hash::FxHashSet;

/// The free functions that other sources can call, in the CUDA sources that launch kernels.
pub fn among<'u>(units: impl Iterator<Item = &'u Unit>, sources: &Sources) -> FxHashSet<Name> {
    let launches = |unit: &&Unit| {
        sources.get(unit.file).is_some_and(|file| file.kind == FileKind::Cuda)
            && unit.items.iter().filter_map(Item::function).any(|it| it.mentions(Mention::chevrons()))
    };
    callable(units.filter(launches).flat_map(|unit| &unit.items))
}

/// The same for the functions of any units that call one of the `launchers`.
pub fn callers_among<'u>(units: impl Iterator<Item = &'u Unit>, launchers: &FxHashSet<Name>) -> FxHashSet<Name> {
    let calls: FxHashSet<_> = launchers.iter().map(|name| Mention::call(name)).collect();
    let is_caller = |item: &&Item| item.function().is_some_and(|it| it.mentions.iter().any(|it| calls.contains(it)));
    callable(units.flat_map(|unit| &unit.items).filter(is_caller))
}

fn callable<'u>(items: impl Iterator<Item = &'u Item>) -> FxHashSet<Name> {
    let is_callable = |item: &&Item| {
        item.owner.is_none()
            && item.name != "main"
            && item.function().is_some_and(|it| {
                it.body.is_some() && matches!(it.role, Role::Host | Role::MarkedHost) && it.linkage != Linkage::Internal
            })
    };
    items.filter(is_callable).map(|item| item.name.clone()).collect()
}
