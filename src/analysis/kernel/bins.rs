//! Plain increments of shared memory at an index that threads may share.

use super::code::Code;
use super::flow::{EventKind, Flow, Term, Update};
use crate::model::*;

#[derive(Clone)]
pub struct ContendedBin {
    pub statement: Span,
    pub bin: Span,
    /// The address has a term for the warp, though none for the thread.
    pub per_warp: bool,
    pub function: Name,
}

pub fn contended_bins(flow: &Flow, code: Code) -> Vec<ContendedBin> {
    let mut found = Vec::new();
    // A kernel that never asks for a thread's index is launched with one.
    if !flow.uses_threads || !flow.has_shared_increment {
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
            let (per_warp, function) = (store.address.term == Term::Warp, code.item.name.clone());
            found.push(ContendedBin { statement: event.span, bin: store.target, per_warp, function });
        }
    });
    found
}
