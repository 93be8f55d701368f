use super::accesses::verb;
use super::prelude::*;
use crate::analysis::facts::order::{Hazard, Mode, Race};

pub const RULE: Rule = rule! {
    code: "FX702",
    name: "unsynchronised-read",
    sets: [Defects],
    severity: High,
    memory: "pearl_unsynchronised_read.md",
    summary: "The host uses mapped or pinned memory before the device is done with it",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.order.races(Hazard::Host).iter().map(|race| violation(analysis.project, race)).collect()
}

fn violation(project: Program, race: &Race) -> Violation {
    let (Race { earlier, later, .. }, (wait, function)) = (race, race.wait);
    let what = format!(
        "The host {} `{}` while {} at {}{} may still be {} it, with no wait between.",
        if later.mode == Mode::Read { "reads" } else { "overwrites" },
        later.buffer,
        earlier.work,
        project.sources.locate(earlier.span),
        if race.is_next_round { ", from the round before," } else { "" },
        if earlier.mode == Mode::Read { "reading" } else { "writing" },
    );
    let stream = race.streams[0].as_ref().map_or("the device".into(), |name| format!("`{name}`"));
    let fix =
        format!("In `{}`, synchronise {stream} before {}.", project.item(function).name, project.sources.locate(wait));
    let symbols = Vec::from_iter(earlier.kernel.map(|kernel| project.item(kernel).name.clone()));
    Violation { symbols, ..Violation::new(later.span, what, fix) }
        .related(earlier.span, format!("the device {} it here", verb(earlier.mode)))
        .related(wait, "the wait belongs before this")
}
