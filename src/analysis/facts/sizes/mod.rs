//! How large the integers of host code may grow, and what breaks when they do.

mod caps;
mod claims;
mod fields;
mod geometry;
mod handed;
mod overflow;
mod ranges;
mod steps;
mod thresholds;

pub use geometry::{Dimension, LaunchLimit, Shortfall};
pub use thresholds::BreakingSize;

use super::passes::Passes;
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::{Kernels, Overflow};
use crate::analysis::memo::Recursive;

pub struct Sizes<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub kernels: Kernels<'p>,
    pub linker: Linker<'p>,
    pub passes: Passes<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    claims: Recursive<ItemId, Arc<[claims::Claim]>>,
    caps: Memo<ItemId, Arc<caps::Caps>>,
    /// `None` for a part of a parameter of a function that has no callers.
    mosts: Recursive<ranges::Source, Option<i128>>,
    limits: Memo<ItemId, Arc<[LaunchLimit]>>,
    overflows: Memo<ItemId, Arc<[Overflow]>>,
    given: Memo<ItemId, Arc<[(ItemId, crate::analysis::kernel::Given)]>>,
}

impl Sizes<'_> {
    /// Whether only its own source file could use the function, and does not.
    fn is_dead(&self, function: ItemId) -> bool {
        let item = self.project.declaration(function);
        item.function().is_some_and(|it| it.linkage == Linkage::Internal && it.role == Role::Host)
            && item.owner.is_none()
            && self.project.file(function.unit).is_some_and(|file| file.kind == FileKind::Cuda)
            && self.resolver.possible_callers(function).is_empty()
    }

    /// The calls that stand for the function's use. A trial says nothing of the sizes that real callers have.
    fn real_calls(&self, function: ItemId) -> Vec<crate::analysis::graph::CallSite> {
        let (all, is_trial) = (self.graph.call_sites_with_evidence(function), self.resolver.is_trial(function));
        all.into_iter().filter(|site| is_trial || !self.resolver.is_trial(site.caller)).collect()
    }
}
