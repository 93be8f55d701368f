use super::prelude::*;
use crate::analysis::boundary::geometry::{BadGeometry, DEFAULT_SHARED_BYTES, GeometryFault, MOST_THREADS};

pub const RULE: Rule = rule! {
    code: "FX204",
    name: "launch-config",
    sets: [Defects],
    severity: High,
    memory: "pearl_launch_config.md",
    summary: "A launch geometry that cannot work",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.linker.bad_geometry().into_iter().map(|found| violation(analysis, found)).collect()
}

fn violation(analysis: &Analysis, found: BadGeometry) -> Violation {
    let sources = analysis.project.sources;
    let names: Vec<_> = found.kernels.iter().map(|&id| analysis.project.item(id).name.clone()).collect();
    let kernel = names.first().map_or("this launch".into(), |name| format!("`{name}`"));
    let value = sources.excerpt(found.span);
    let spelled = |number: i128| if number.to_string() == value { String::new() } else { format!(" (`{value}`)") };
    let (what, fix, other) = match found.kind {
        GeometryFault::Size { of_block, axis, size, limit } => {
            let whole = if of_block { "block" } else { "grid" };
            let (bound, fix) = match size {
                0 => (
                    "it must be at least 1".into(),
                    format!("Use 1 for a dimension of the {whole} that is not needed."),
                ),
                _ => (
                    format!("the limit is {limit}"),
                    format!("Move the excess of `{value}` to the x dimension, or loop over it in the kernel."),
                ),
            };
            (format!("The {whole} of {kernel} has {axis} = {size}{}, but {bound}.", spelled(size)), fix, None)
        }
        GeometryFault::Threads(threads) => (
            format!("A block of {kernel} has {threads} threads{}, but the limit is {MOST_THREADS}.", spelled(threads)),
            format!("Make `{value}` smaller, and launch more blocks."),
            None,
        ),
        GeometryFault::Bounds { threads, bound, at } => (
            format!(
                "A block of {kernel} has {threads} threads{}, but {} allows {bound} with `__launch_bounds__`.",
                spelled(threads),
                sources.locate(at)
            ),
            format!("Launch {kernel} with at most {bound} threads a block, or raise its bound."),
            Some((at, "the bound")),
        ),
        GeometryFault::Cluster { axis, size, cluster, at } => (
            format!(
                "The grid of {kernel} has {axis} = {size}{}, which is no multiple of the cluster's {cluster} at {}.",
                spelled(size),
                sources.locate(at)
            ),
            format!("Round `{value}` up to a multiple of {cluster}."),
            Some((at, "the cluster")),
        ),
        GeometryFault::SharedBytes { dynamic, fixed } => (
            format!(
                "`{value}` asks for {dynamic} bytes of shared memory for {kernel}{}, but the limit is \
                 {DEFAULT_SHARED_BYTES} without opting in.",
                if fixed > 0 { format!(" beside its {fixed} static ones") } else { String::new() }
            ),
            format!("Set the maximum dynamic shared size of {kernel} before the launch, or ask for less."),
            None,
        ),
        GeometryFault::NoSharedBytes(at) => (
            format!(
                "{kernel} is launched with no dynamic shared memory, but {} uses `extern __shared__`.",
                sources.locate(at)
            ),
            format!("Give the launch as many shared bytes as {kernel} indexes."),
            Some((at, "this has no memory behind it")),
        ),
    };
    let mut violation = Violation { symbols: names, ..Violation::new(found.span, what, fix) };
    violation.related.extend(other.map(|(span, message)| Related { span, message: message.into() }));
    if found.launch.contains(found.span) { violation } else { violation.related(found.launch, "the launch") }
}
