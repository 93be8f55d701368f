//! A Rust number that stands in a list of definitions which CUDA has too.

use super::{Evidence, Mirrors, Number, Pair};
use crate::analysis::facts::prelude::*;

/// This many that agree make a table.
const NEIGHBOURS: usize = 3;
/// Definitions that are at most this many lines apart are neighbours.
const NEAR: u32 = 24;

impl Mirrors<'_> {
    /// The definitions beside the two that agree with each other.
    fn neighbours<'a>(&self, rust: &Number, cuda: &Number, all: &'a [Pair]) -> impl Iterator<Item = &'a Number> {
        let line = |span: Span| self.project.sources.get(span.file).map_or(0, |file| file.line(span.start));
        let is_near = move |one: &Number, other: &Number| {
            one.unit == other.unit && line(one.span).abs_diff(line(other.span)) <= NEAR
        };
        let agrees = move |other: &&Pair| {
            is_near(&other.rust, rust)
                && other.cuda.iter().any(|its| its.value == other.rust.value && is_near(its, cuda))
        };
        all.iter().filter(agrees).map(|other| &other.rust)
    }

    /// Whether a constant's twin by its `k` spelling has a neighbour's number, which is the better evidence.
    pub(super) fn may_be_neighbour(&self, pair: &Pair, cuda: &Number, all: &[Pair]) -> bool {
        self.project.constant(pair.item).is_some()
            && cuda.name != pair.rust.name
            && self.neighbours(&pair.rust, cuda, all).any(|other| other.value == cuda.value)
    }

    pub(super) fn in_table(&self, pair: &Pair, all: &[Pair]) -> Option<(Number, Evidence)> {
        let agreeing = |cuda: &Number| {
            let mut seen = FxHashSet::default();
            let names = self.neighbours(&pair.rust, cuda, all).map(|other| other.name.clone());
            names.filter(|name| seen.insert(name.clone())).collect::<Vec<_>>()
        };
        // A program of its own shares no table with Rust.
        let is_shared = |cuda: &&Number| !self.resolver.index.is_program(cuda.unit);
        let mut tables = pair
            .cuda
            .iter()
            .filter(is_shared)
            .map(|cuda| (cuda, agreeing(cuda)))
            .filter(|(_, names)| names.len() >= NEIGHBOURS && !names.contains(&pair.rust.name));
        // The Rust one may as well mirror a namesake that agrees.
        let may_agree = pair.cuda.iter().any(|cuda| cuda.value.is_none() || cuda.value == pair.rust.value);
        tables.next().filter(|_| !may_agree).map(|(cuda, names)| (cuda.clone(), Evidence::Neighbours(names)))
    }

    /// A variant of an enum with a `repr`, whose namesake in CUDA has the same size, where one has all members of the other.
    pub(super) fn in_twin(&self, pair: &Pair, all: &[Pair]) -> Option<(Number, Evidence)> {
        let item = self.project.declaration(pair.item);
        let ItemKind::Enum(ours) = &item.kind else { return None };
        let members = Vec::from_iter(all.iter().filter(|other| other.item == pair.item));
        let in_twin = |&id: &ItemId| {
            let ItemKind::Enum(theirs) = &self.project.item(id).kind else { return None };
            let variants = &theirs.get().variants;
            let is_its = |cuda: &&Number| cuda.unit == id.unit && variants.iter().any(|(name, _)| *name == cuda.name);
            let matched = members.iter().filter(|member| member.cuda.iter().any(|cuda| is_its(&cuda))).count();
            let size = |repr: &Type| self.resolver.c_abi(repr, id).size();
            let is_twin = matched > 1
                && matched == variants.len().min(ours.get().discriminants.len())
                && size(&ours.get().repr).is_some_and(|bytes| size(&theirs.get().repr) == Some(bytes));
            let cuda = pair.cuda.iter().find(is_its).filter(|_| is_twin && !self.resolver.index.is_program(id.unit))?;
            Some((cuda.clone(), Evidence::Enum(item.name.clone())))
        };
        let found =
            pair.first_if_all_differ(self.resolver.index.named(&item.name).iter().filter_map(in_twin).collect())?;
        // Another Rust enum may be the one that crosses.
        let is_mirrored = |other: &Pair| other.rust.value == found.0.value && other.cuda.contains(&found.0);
        (!all.iter().any(is_mirrored)).then_some(found)
    }
}
