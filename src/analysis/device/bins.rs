//! Plain increments of shared memory at an index that threads may share.

use super::flow::{EventKind, Term, Update};
use crate::analysis::Analysis;
use crate::model::*;

pub struct ContendedBin<'p> {
    pub statement: Span,
    pub bin: Span,
    /// Each warp has bins of its own, which its lanes still share.
    pub per_warp: bool,
    pub function: &'p Name,
}

impl<'p> Analysis<'p> {
    pub fn contended_bins(&self) -> Vec<ContendedBin<'p>> {
        self.search_block_flows(|code, flow| {
            let mut found = Vec::new();
            // A kernel that never asks for a thread's index is launched with one.
            if !flow.uses_threads {
                return found;
            }
            flow.visit(&mut |event, context| {
                if let EventKind::Store(store) = &event.kind
                    && store.update == Update::Increment
                    && store.address.space.is_shared()
                    && store.address.loaded
                    && store.address.term <= Term::Warp
                    && !context.single
                    && (store.address.varies || code.function.role == Role::Kernel)
                {
                    let per_warp = store.address.term == Term::Warp;
                    let function = &code.item.name;
                    found.push(ContendedBin { statement: event.span, bin: store.target, per_warp, function });
                }
            });
            found
        })
    }
}
