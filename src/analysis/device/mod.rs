//! Device code: which it is, and what it does.

mod atomics;
mod barriers;
mod bins;
mod callees;
mod code;
mod effects;
mod floats;
mod flow;
mod instances;
mod promotion;
mod races;
mod regions;
mod services;
mod silence;
#[cfg(test)]
mod tests;
mod twins;
mod typing;

pub use atomics::AtomicAdd;
pub use barriers::Divergence;
pub use bins::ContendedBin;
pub use code::called_path;
pub use effects::{Effects, ParamEffects, Slot};
pub use promotion::Promotion;
pub use services::{HostCode, Service, ServiceUse};

use super::memo::Memo;
use crate::model::{FileId, ItemId, Span, UnitId};
use code::Cues;
use rustc_hash::FxHashSet;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Cache {
    rust_code: OnceLock<Vec<ItemId>>,
    block_cues: OnceLock<Cues>,
    races: Memo<(ItemId, Span), Arc<races::Races>>,
    repeats: Memo<UnitId, Arc<FxHashSet<ItemId>>>,
    host_regions: OnceLock<regions::Regions>,
    silences: OnceLock<silence::Silences>,
    hidden_in_file: Memo<(atomics::Hidden, FileId), bool>,
    hidden_in_unit: Memo<(atomics::Hidden, UnitId), bool>,
    flows: Memo<flow::Key, Arc<flow::Flow>>,
    effects: Memo<ItemId, Arc<Effects>>,
}
