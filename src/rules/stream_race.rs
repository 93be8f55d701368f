use super::accesses::{capitalised, verb};
use super::prelude::*;
use crate::analysis::facts::order::{Hazard, Race};

pub const RULE: Rule = rule! {
    code: "FX701",
    name: "stream-race",
    sets: [Defects],
    severity: High,
    memory: "pearl_stream_race.md",
    summary: "A buffer used on two streams with nothing to order them",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    analysis.order.races(Hazard::OtherStream).iter().map(|race| violation(analysis.project, race)).collect()
}

fn violation(project: Program, race: &Race) -> Violation {
    let (Race { earlier, later, .. }, (wait, function)) = (race, race.wait);
    let [first, second] =
        race.streams.each_ref().map(|name| name.as_ref().map_or("the default stream".into(), |name| format!("`{name}`")));
    let is_one_pool = first == second && race.is_next_round;
    let first = if is_one_pool { "another of those streams".into() } else { first };
    let what = format!(
        "{} {} `{}` on {second}, and {} at {} {} it on {first}{}, with no event, join or synchronise between.",
        capitalised(&later.work),
        verb(later.mode),
        later.buffer,
        earlier.work,
        project.sources.locate(earlier.span),
        verb(earlier.mode),
        if race.is_next_round { " in the round before" } else { "" },
    );
    let function = &project.item(function).name;
    let fix = if is_one_pool {
        format!("In `{function}`, give each stream a buffer of its own, or make each round wait for the one before.")
    } else {
        format!(
            "In `{function}`, record an event on {first} after that work, and make {second} wait for it before {}.",
            project.sources.locate(wait)
        )
    };
    let symbols =
        [later, earlier].iter().filter_map(|access| Some(project.item(access.kernel?).name.clone())).collect();
    Violation { symbols, ..Violation::new(later.span, what, fix) }
        .related(earlier.span, format!("this {} it on {first}", verb(earlier.mode)))
        .related(wait, "the wait belongs before this")
}
