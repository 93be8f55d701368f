//! Device code: which it is, and what it does.

mod aliases;
mod atomics;
mod barriers;
mod bins;
mod callees;
mod code;
mod effects;
mod floats;
mod flow;
mod hazards;
mod instances;
mod integers;
mod overflow;
mod parameters;
mod placement;
mod promotion;
mod protocol;
mod regions;
mod services;
mod shared_memory;
mod strides;
#[cfg(test)]
mod tests;
mod twins;
mod typing;
pub mod witness;

pub use aliases::Subject;
pub use atomics::AtomicAdd;
pub use barriers::Divergence;
pub use bins::ContendedBin;
pub use code::called_path;
pub use effects::{Effects, ParamEffects, Slot};
pub use integers::Given;
pub use overflow::{Overflow, Wrap};
pub use placement::Placement;
pub use promotion::{Promoted, Promotion};
pub use services::{HostCode, Service, ServiceUse};

use super::memo::{Memo, Once, Recursive};
use super::resolve::{Program, Resolver};
use crate::model::{FileId, ItemId, Name, Span, UnitId};
use code::Searched;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Kernels<'p> {
    resolver: &'p Resolver<'p>,
    project: Program<'p>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    units_by_file: Once<FxHashMap<FileId, Vec<UnitId>>>,
    rust_device_code: Once<FxHashSet<ItemId>>,
    cooperating: Once<FxHashSet<ItemId>>,
    callees: Memo<ItemId, Arc<[ItemId]>>,
    recursive: Recursive<ItemId, bool>,
    regions: Memo<FileId, Arc<regions::FileRegions>>,
    atomic_types: Memo<FileId, bool>,
    atomic_adds: Searched<AtomicAdd>,
    services: Searched<ServiceUse>,
    host_code: Memo<ItemId, Option<HostCode>>,
    promotions: Searched<Promoted>,
    floats: Searched<(Span, Name)>,
    hazards: Searched<hazards::Hazard>,
    flows: Recursive<flow::Key, Arc<flow::Flow>>,
    effects: Memo<ItemId, Arc<Effects>>,
    effects_on: Memo<(ItemId, Subject), Arc<ParamEffects>>,
    symbols: Memo<ItemId, Arc<[ItemId]>>,
    protocols: protocol::Tables,
    trials: witness::Trials,
}

impl<'p> Kernels<'p> {
    pub fn new(resolver: &'p Resolver<'p>, tables: &'p Tables) -> Self {
        Kernels { resolver, project: resolver.project, tables }
    }
}
