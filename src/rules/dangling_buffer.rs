use super::accesses::capitalised;
use super::prelude::*;
use crate::analysis::facts::order::{Dangling, End};

pub const RULE: Rule = rule! {
    code: "FX703",
    name: "dangling-buffer",
    sets: [Defects],
    severity: High,
    memory: "pearl_dangling_buffer.md",
    summary: "An address that reaches the device after its memory is freed",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.order.dangling().iter().map(|found| violation(analysis.project, found)).collect()
}

fn violation(project: Program, found: &Dangling) -> Violation {
    let (access, at, function) = (&found.access, project.sources.locate(found.freed), &project.item(found.within).name);
    let (work, address) = (&access.work, &access.buffer);
    let (fate, fix) = match found.end {
        End::Freed => (
            format!("is freed at {at}"),
            format!("In `{function}`, free it after {work}, or take `{address}` from the allocation that replaces it."),
        ),
        End::FreedInRound => (
            format!("is freed at {at} in the round before"),
            format!("In `{function}`, free it after the loop, or allocate it in each round."),
        ),
        End::Copied => (
            format!("is freed by the destructor of the copy that is made of its owner at {at}"),
            format!("In `{function}`, pass a reference or the bare address, and delete the owner's copy constructor."),
        ),
        End::Statement => (
            format!("belongs to a temporary, which is dropped at the end of its statement at {at}"),
            format!("In `{function}`, give the buffer a name, and keep it for as long as `{address}` is used."),
        ),
        End::Block => (
            format!("is freed as its owner goes out of scope at {at}"),
            format!(
                "Move the owner out of that block of `{function}`, and keep it for as long as `{address}` is used."
            ),
        ),
        End::Dropped => (format!("is dropped at {at}"), format!("In `{function}`, drop the owner after {work}.")),
        End::Mapped => (
            format!("is freed by the closure that its owner is moved into at {at}"),
            format!("In `{function}`, lend the owner to the closure, with `as_ref`."),
        ),
        End::Replaced => (
            format!("is freed as its owner is replaced at {at}"),
            format!("In `{function}`, take `{address}` after the owner is replaced."),
        ),
    };
    let what = format!("{} is given `{address}`, whose memory {fate}.", capitalised(work));
    let symbols = Vec::from_iter(access.kernel.map(|kernel| project.item(kernel).name.clone()));
    let mut violation = Violation { symbols, ..Violation::new(access.span, what, fix) };
    violation.related.extend(found.made.map(|span| Related { span, message: "the memory is allocated here".into() }));
    violation.related(found.freed, "it is freed here")
}
