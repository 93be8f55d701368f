use super::prelude::*;
use crate::model::api::{Direction, Space};

pub const RULE: Rule = rule! {
    code: "FX002",
    name: "unmapped-copy",
    sets: [Contract],
    severity: High,
    memory: "feedback_no_htod_htoh_only_mapped_pinned.md",
    summary: "A copy whose host buffer is not shown to be mapped-pinned",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let sources = analysis.project.sources;
    let violations = analysis.calls.unmapped_copies().into_iter().map(|copy| {
        let (call, space) = (&copy.call, copy.memory.space);
        let buffer = copy.buffer.map_or("a new buffer".into(), |span| format!("`{}`", sources.excerpt(span)));
        let action = match copy.direction {
            Direction::HostToDevice => format!("uploads {buffer}"),
            Direction::DeviceToHost => format!("downloads into {buffer}"),
            Direction::HostToHost | Direction::DeviceToDevice => {
                format!("copies between host buffers, among them {buffer}")
            }
        };
        let state = match space {
            Some(Space::Pinned) => "is pinned but was not allocated with the mapped flag",
            Some(Space::Managed) => "is managed memory and not mapped-pinned",
            Some(_) => "is pageable",
            None => "cannot be shown to be mapped-pinned",
        };
        let fix = match (space, copy.buffer) {
            (Some(Space::Pinned), _) => {
                format!("Allocate {buffer} with `CU_MEMHOSTALLOC_DEVICEMAP` or `cudaHostAllocMapped`.")
            }
            (_, None) => format!("Replace `{call}` with a read of a mapped-pinned buffer that the kernel writes."),
            (None, _) => format!("Keep {buffer} in mapped-pinned memory, or name its type in `mapped-types` if it is."),
            _ => format!("Keep {buffer} in mapped-pinned memory, which kernels can use in place."),
        };
        let mut violation = Violation::new(copy.span, format!("`{call}` {action}, which {state}."), fix);
        if !copy.span.contains(copy.memory.origin) {
            violation = violation.related(copy.memory.origin, "the host buffer comes from here");
        }
        violation.severity(if space == Some(Space::Pinned) { Severity::Low } else { Severity::High })
    });
    violations.collect()
}
