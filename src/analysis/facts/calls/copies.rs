//! Copies between the device and host memory that is not mapped.

use super::Calls;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::HostMemory;

#[derive(Clone)]
/// A copy with a host end that is not shown to be mapped.
pub struct HostCopy {
    pub span: Span,
    pub call: Name,
    pub direction: Direction,
    /// Where the host buffer is written; `None` when the call returns it.
    pub buffer: Option<Span>,
    pub memory: HostMemory,
}

impl Calls<'_> {
    pub fn unmapped_copies(&self) -> Vec<HostCopy> {
        let copiers = self.resolver.functions_calling(
            |api| matches!(api, Api::Copy(entry) if entry.direction != Some(Direction::DeviceToDevice)),
        );
        in_parallel(&copiers, |&copier| {
            self.tables
                .copies
                .get(copier, || self.graph.in_events(copier, |_, event| self.unmapped_copy(event)))
                .to_vec()
        })
    }

    fn unmapped_copy(&self, event: &Event) -> Option<HostCopy> {
        let EventKind::Copy(copy) = &event.kind else { return None };
        let (direction, from, to) =
            (self.origin.direction_of(copy)?, (&copy.from, copy.from_span), (&copy.to, copy.to_span));
        let ends = match direction {
            Direction::HostToDevice => vec![from],
            Direction::DeviceToHost => vec![to],
            Direction::HostToHost => vec![from, to],
            Direction::DeviceToDevice => Vec::new(),
        };
        let judged = ends.into_iter().filter_map(|(value, span)| Some((self.origin.memory_of(value.as_ref()?), span)));
        let (memory, span) = judged
            .min_by_key(|(memory, _)| memory.rank())
            .filter(|(memory, _)| !matches!(memory.space, Some(Space::Mapped | Space::Device)))?;
        Some(HostCopy {
            span: event.span,
            call: copy.call.clone(),
            direction,
            buffer: Some(span).filter(|&span| span != event.span),
            memory,
        })
    }
}
