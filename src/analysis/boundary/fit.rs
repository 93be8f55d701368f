//! How one list of arguments fails to fit one kernel.

use super::Linker;
use super::compare::{Mismatch, compare};
use super::shapes::{Passed, Wanted};
use crate::analysis::limits::Limit;
use crate::analysis::term::{How, Kind, Value};
use crate::model::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Misfit {
    /// How many are passed, at least if the list is open.
    Count {
        passed: usize,
        wanted: usize,
    },
    Type {
        argument: usize,
        wanted: usize,
        mismatch: Mismatch,
    },
    /// Two arguments that belong in each other's place.
    Swap {
        first: usize,
        second: usize,
        severity: Severity,
    },
    /// The size of a packed buffer, and where the last parameter ends.
    Bytes {
        stated: u64,
        wanted: u64,
    },
}

impl Misfit {
    pub fn severity(&self) -> Severity {
        match self {
            Misfit::Count { passed, wanted } if passed < wanted => Severity::Blocker,
            Misfit::Bytes { stated, wanted } if stated < wanted => Severity::Blocker,
            Misfit::Count { .. } | Misfit::Bytes { .. } => Severity::High,
            Misfit::Type { mismatch, .. } => mismatch.severity(),
            Misfit::Swap { severity, .. } => *severity,
        }
    }
}

pub(super) fn misfits(arguments: &[Passed], wanted: &[Wanted]) -> Vec<Misfit> {
    let passed = arguments.iter().filter(|argument| !argument.is_many).count();
    let is_exact = passed == arguments.len();
    if passed > wanted.len() || is_exact && passed < wanted.len() {
        return vec![Misfit::Count { passed, wanted: wanted.len() }];
    }
    if !is_exact {
        return open_misfits(arguments, wanted);
    }
    let mismatch =
        |argument: usize, param: usize| compare(arguments[argument].abi_for(&wanted[param].abi), &wanted[param].abi);
    let mut found: Vec<_> = (0..passed)
        .filter_map(|at| Some(Misfit::Type { argument: at, wanted: at, mismatch: mismatch(at, at)? }))
        .collect();
    let names: Vec<_> = wanted.iter().map(|wanted| &wanted.stem).collect();
    let given = arguments.iter().map(|argument| match &argument.buffer {
        Some((_, stem)) if !names.contains(&&argument.stem) => stem,
        _ => &argument.stem,
    });
    let given: Vec<_> = given.collect();
    // Buffers that take turns as input and output are lent as the kernel takes them.
    let is_lent_right = |at: usize| arguments[at].lending.is_some() && arguments[at].lending == wanted[at].lending;
    let take_turns = |first: usize, second: usize| {
        is_lent_right(first) && is_lent_right(second) && wanted[first].lending != wanted[second].lending
    };
    // A parameter that is named like some other argument, and not like its own.
    let place_of = |argument: usize| {
        names
            .iter()
            .position(|name| name.len() > 1 && *name == given[argument])
            .filter(|_| names[argument] != given[argument])
    };
    let wrong: Vec<_> = (0..passed)
        .filter(|&at| mismatch(at, at).is_some_and(|mismatch| mismatch.severity() > Severity::Low))
        .collect();
    let mut swaps: Vec<_> = (0..passed)
        .filter_map(|first| {
            Some((first, place_of(first).filter(|&second| second > first && place_of(second) == Some(first))?))
        })
        .collect();
    swaps.retain(|&(first, second)| !take_turns(first, second) || wrong.contains(&first));
    if let [first, second] = wrong[..]
        && swaps.is_empty()
        && names[first] != given[first]
        && names[second] != given[second]
    {
        swaps.push((first, second));
    }
    for (first, second) in swaps
        .into_iter()
        .filter(|&(first, second)| mismatch(first, second).is_none() && mismatch(second, first).is_none())
    {
        let severity = [first, second]
            .into_iter()
            .filter_map(|at| mismatch(at, at))
            .map(Mismatch::severity)
            .fold(Severity::High, Severity::max);
        found.retain(|misfit| !matches!(misfit, Misfit::Type { argument, .. } if [first, second].contains(argument)));
        found.push(Misfit::Swap { first, second, severity });
    }
    found
}

/// The driver refuses a buffer that goes on past the last parameter, and launches with one that stops short of it.
pub(super) fn packed_misfit(stated: u64, wanted: &[Wanted]) -> Option<Misfit> {
    let after =
        |end: u64, Wanted { abi, .. }: &Wanted| end.checked_next_multiple_of(abi.align()?)?.checked_add(abi.size()?);
    let wanted = wanted.iter().try_fold(0, after)?;
    (stated != wanted).then_some(Misfit::Bytes { stated, wanted })
}

/// The positions in the longer of a launch's two lists that the shorter has nothing for.
pub fn unpaired_arguments(arguments: &[Passed], wanted: &[Wanted]) -> Vec<usize> {
    let exact = || arguments.iter().enumerate().filter(|(_, one)| !one.is_many);
    let given: Vec<_> = exact().map(|(_, one)| (one.stem.as_str(), &one.abi)).collect();
    let declared: Vec<_> = wanted.iter().map(|one| (one.stem.as_str(), &one.abi)).collect();
    if given.len() <= declared.len() {
        return unpaired(&declared, &given);
    }
    unpaired(&given, &declared).into_iter().filter_map(|position| Some(exact().nth(position)?.0)).collect()
}

/// The positions in `longer` that are left when the two are paired in order, by name or else by type.
pub fn unpaired(longer: &[(&str, &Abi)], shorter: &[(&str, &Abi)]) -> Vec<usize> {
    let mut left = Vec::new();
    for (position, (name, abi)) in longer.iter().enumerate() {
        let pairs = shorter.get(position - left.len()).is_some_and(|(its, other)| {
            let is_named_later = !its.is_empty() && longer[position + 1..].iter().any(|(later, _)| later == its);
            its == name || !is_named_later && compare(abi, other).and(compare(other, abi)).is_none()
        });
        if !pairs && left.len() + shorter.len() < longer.len() {
            left.push(position);
        }
    }
    left
}

impl Linker<'_> {
    /// Where the field or the function that gives `value` its type is declared.
    pub fn declaration_of(&self, value: &Value) -> Option<Related> {
        let (span, name) = match value.kind() {
            Kind::Field { base, name, .. } => {
                let ItemKind::Record(record) = &self.project.item(base.ty.definition()?).kind else { return None };
                (record.get().fields.iter().find(|field| field.name == *name)?.span, name)
            }
            Kind::Derived { how: How::Call { name, callee }, .. } => (self.project.item((*callee)?).name_span, name),
            _ => return None,
        };
        Some(Related { span, message: format!("`{name}` is declared here") })
    }

    pub fn parameter(&self, kernel: ItemId, wanted: &Wanted) -> Option<&Param> {
        self.project.item(kernel).function()?.signature.get().params.get(wanted.param)
    }
}

/// A name without what only says its type or its side.
pub(super) fn stem(name: &str) -> Name {
    let is_noise = |word: &&str| {
        Scalar::from_rust_name(word).is_some()
            || matches!(*word, "" | "d" | "dev" | "ptr" | "arg" | "val" | "i" | "u" | "f" | "p")
    };
    name.split('_').filter(|word| !is_noise(word)).flat_map(str::chars).flat_map(char::to_lowercase).collect()
}

/// With loops of unknown length among the arguments: the mismatches that remain however long those are.
fn open_misfits(arguments: &[Passed], wanted: &[Wanted]) -> Vec<Misfit> {
    // No kernel can take so many: its parameters must fit in 32 KiB.
    if wanted.len() > Limit::Entries.most() {
        return Vec::new();
    }
    // For each number of parameters used up, the fewest mismatches so far.
    let mut best: Vec<Option<(usize, Vec<Misfit>)>> = vec![None; wanted.len() + 1];
    best[0] = Some((0, Vec::new()));
    let mut argument = 0;
    for run in arguments.chunk_by(|a, b| a.is_many && b.is_many) {
        let mut next = if run[0].is_many { best.clone() } else { vec![None; best.len()] };
        for (at, param) in wanted.iter().enumerate() {
            let mismatch = run
                .iter()
                .map(|one| compare(&one.abi, &param.abi))
                .min_by_key(|mismatch| mismatch.map(Mismatch::severity))
                .flatten();
            let Some((mut cost, mut found)) = (if run[0].is_many { &next } else { &best })[at].clone() else {
                continue;
            };
            cost += usize::from(mismatch.is_some());
            found.extend(mismatch.filter(|_| !run[0].is_many).map(|mismatch| Misfit::Type {
                argument,
                wanted: at,
                mismatch,
            }));
            if next[at + 1].as_ref().is_none_or(|(other, its)| (cost, found.len()) < (*other, its.len())) {
                next[at + 1] = Some((cost, found));
            }
        }
        (best, argument) = (next, argument + run.len());
    }
    // Several at once more likely mean that the loops were misread.
    best.pop().flatten().filter(|(cost, _)| *cost == 1).map(|(_, found)| found).unwrap_or_default()
}
