use super::prelude::*;
use crate::analysis::facts::mirrors::Mismatch;
use crate::analysis::facts::passes::{EarlyRead, Staleness};

pub const RULE: Rule = rule! {
    code: "FX008",
    name: "launch-order",
    sets: [Contract],
    severity: High,
    memory: "pearl_canary_input_freshness_launch_order.md",
    summary: "A kernel launched before the producer of its input",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let reads = analysis.passes.early_reads();
    reads
        .iter()
        .filter(|read| !rests_on_wrong_slot(analysis, read))
        .map(|read| violation(analysis.project, read))
        .collect()
}

/// Where Rust and the kernels number a slot differently, the numbers are at fault and not the order.
fn rests_on_wrong_slot(analysis: &Analysis, read: &EarlyRead) -> bool {
    let Staleness::Canary { slot: slot @ Some(_) } = read.staleness else { return false };
    analysis.mirrors.mismatches().iter().any(|Mismatch { rust, cuda, .. }| {
        let sees = |kernel: ItemId| {
            kernel.unit == cuda.unit || analysis.project.unit(kernel.unit).includes.contains(&cuda.span.file)
        };
        (rust.value == slot || cuda.value == slot) && (sees(read.reader.kernel) || sees(read.writer.kernel))
    })
}

fn violation(project: Program, read: &EarlyRead) -> Violation {
    let [reader, writer, pass] = [read.reader.kernel, read.writer.kernel, read.pass].map(|id| project.item(id));
    let (buffer, later) = (project.sources.excerpt(read.buffer), project.sources.locate(read.writer.span));
    let (reads, writes) = (&reader.name, &writer.name);
    let what = match read.staleness {
        Staleness::Canary { slot } => {
            let slot = slot.map(|slot| format!("slot {slot} of ")).unwrap_or_default();
            format!(
                "`{reads}` reads {slot}`{buffer}` before `{writes}` writes it at {later}, so it checks a stale value."
            )
        }
        Staleness::Unfilled { .. } => {
            format!("`{reads}` reads the newly allocated `{buffer}` before `{writes}` fills it at {later}.")
        }
    };
    let violation =
        Violation::new(read.reader.span, what, format!("In `{}`, launch `{writes}` before `{reads}`.", pass.name))
            .symbol(reads.clone())
            .symbol(writes.clone())
            .related(read.writer.span, format!("`{writes}` is launched later, here"))
            .related(pass.name_span, "this pass has them in that order")
            .related(reader.name_span, "this kernel reads")
            .related(writer.name_span, "this kernel writes");
    match read.staleness {
        Staleness::Unfilled { allocation } => violation.related(allocation, "the buffer is allocated here"),
        Staleness::Canary { .. } => violation,
    }
}
