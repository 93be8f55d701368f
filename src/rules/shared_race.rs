use super::prelude::*;
use super::witness::Wording;
use crate::analysis::kernel::Placement;
use crate::analysis::kernel::witness::{Fault, Race, Remedy, Witness};
use crate::edits::Editor;

pub const RULE: Rule = rule! {
    Threads,
    code: "FX403",
    name: "shared-race",
    sets: [Defects],
    severity: High,
    memory: "pearl_shared_race.md",
    summary: "Two threads meet in shared memory with no barrier between",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let bins = std::cell::LazyCell::new(|| analysis.kernels.contended_bins());
    let violation = |witness: &Witness| {
        let Fault::SharedRace(race) = &witness.fault else { return None };
        if bins.iter().any(|bin| bin.statement.contains(race.later.span)) {
            return None;
        }
        let words = Wording::new(analysis, witness, race.later.span);
        let barrier = match (witness.language, race.is_within_warp) {
            (Language::Cuda, false) => "`__syncthreads()`",
            (Language::Cuda, true) => "`__syncwarp()`",
            (Language::Rust, _) => "`sync_threads()`",
        };
        let (earlier, later, array) = (words.line(race.earlier.span), words.line(race.later.span), &race.array);
        let fix = match race.remedy {
            Remedy::Barrier if earlier == later => format!(
                "Read `{array}` into a local, then call {barrier} where every thread reaches it, and write `{array}` \
                 after that."
            ),
            Remedy::Barrier => {
                format!("Call {barrier} after {earlier} and before {later}, where every thread reaches it.")
            }
            Remedy::BarrierInLoop(span) => format!(
                "Call {barrier} at the end of each round of the loop at {}, where every thread reaches it.",
                words.line(span)
            ),
            Remedy::None => format!(
                "Give each thread its own element of `{array}` and combine them after {barrier}, or let one thread \
                 write it."
            ),
        };
        let violation = words.race(race, &format!("{}, with no barrier between", words.meeting(race)), fix);
        Some(if race.is_within_warp {
            violation.severity(Severity::Low)
        } else {
            violation.edits(insertion(analysis, witness, race))
        })
    };
    analysis.linker.each_witness(violation)
}

fn insertion(analysis: &Analysis, witness: &Witness, race: &Race) -> Option<Edit> {
    let Placement { block, index, model } = analysis.kernels.barrier_for(&witness.kernel, race)?;
    let call = match witness.language {
        Language::Cuda => "__syncthreads()",
        // Its path depends on the library and on what the file imports.
        Language::Rust => {
            Some(analysis.project.sources.text(model?)).filter(|call| call.ends_with("sync_threads()"))?
        }
    };
    Editor::new(analysis).insert(block, index, &format!("{call};"))
}
