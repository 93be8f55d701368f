use super::prelude::*;
use super::witness::Wording;
use crate::analysis::kernel::witness::{Fault, Mode, Witness};

pub const RULE: Rule = rule! {
    Threads,
    code: "FX406",
    name: "global-race",
    sets: [Defects],
    severity: High,
    memory: "pearl_global_race.md",
    summary: "Two threads write one element of a buffer without an atomic",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let combine = |array: &Name| match analysis.run.has("atomic-add") {
        true => format!(
            "Reduce within each block, let one thread store each block's result in its own element, and combine those \
             into `{array}` in a second launch."
        ),
        false => format!(
            "Update `{array}` with an atomic, or let each block store a result of its own and combine those in a \
             second launch."
        ),
    };
    let violation = |witness: &Witness| match &witness.fault {
        Fault::GlobalRace(race) => {
            let write = if race.later.mode == Mode::Read { race.earlier } else { race.later };
            let words = Wording::new(analysis, witness, write.span);
            let (outcome, fix) = match (race.earlier.mode, race.later.mode) {
                (Mode::Write, Mode::Write) => (
                    "and their values differ",
                    format!(
                        "Let only one of these threads store to `{}`, or give the index a term that tells them apart.",
                        race.array
                    ),
                ),
                (Mode::Read, _) | (_, Mode::Read) | (Mode::Write, Mode::Atomic) => (
                    "in no fixed order",
                    format!(
                        "Write to another buffer than `{}`, or put the two accesses in separate launches.",
                        race.array
                    ),
                ),
                _ => ("so an update can be lost", combine(&race.array)),
            };
            Some(words.race(race, &format!("{}, {outcome}", words.meeting(race)), fix))
        }
        Fault::Count { array, first, second } => {
            let (words, bin) =
                (Wording::new(analysis, witness, first.span), analysis.project.sources.excerpt(first.span));
            let (one, other) = (words.thread_beside(first.thread, *second), words.thread_beside(*second, first.thread));
            let what =
                format!("{one} and {other} both update `{bin}`, so a count is lost when they load the same index");
            Some(words.violation(&what, combine(array)))
        }
        _ => None,
    };
    analysis.linker.each_witness(violation)
}
