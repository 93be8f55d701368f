//! Searches the flow of each function in which threads cooperate, once for both of its faults.

use super::Kernels;
use super::barriers::{Divergence, divergences};
use super::bins::{ContendedBin, contended_bins};
use super::code::{Code, runs_on_device};
use super::flow::BARRIERS;
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

#[derive(Clone)]
pub enum Hazard {
    Bin(ContendedBin),
    Barrier(Divergence),
}

impl Kernels<'_> {
    pub fn contended_bins(&self) -> Vec<ContendedBin> {
        self.hazards().filter_map(|found| if let Hazard::Bin(bin) = found { Some(bin) } else { None }).collect()
    }

    pub fn divergent_barriers(&self) -> Vec<Divergence> {
        self.hazards().filter_map(|found| if let Hazard::Barrier(it) = found { Some(it) } else { None }).collect()
    }

    fn hazards(&self) -> impl Iterator<Item = Hazard> {
        let search = |code: Code| {
            let flow = self.flow(code);
            let bins = contended_bins(&flow, code).into_iter().map(Hazard::Bin);
            bins.chain(divergences(*self, &flow, code).into_iter().map(Hazard::Barrier)).collect()
        };
        let cooperating = self.cooperating();
        let is_promising = |id: ItemId| {
            cooperating.contains(&id) && self.resolver.demand.wants_device_code(id.unit, std::iter::empty())
        };
        self.search_device_code(&self.tables.hazards, |id, _| is_promising(id), search).into_iter()
    }

    /// The functions whose names lead to a barrier or to shared memory, at any distance.
    pub(super) fn cooperating(&self) -> Arc<FxHashSet<ItemId>> {
        self.tables.cooperating.get(|| {
            let mut pending: Vec<&str> = BARRIERS.into_iter().chain(["sync", "__shared__", "ptx.barrier"]).collect();
            let (mut names, mut found) = (FxHashSet::default(), FxHashSet::default());
            while let Some(name) = pending.pop() {
                let mentions = [Mention::call(name), Mention::method(name)].into_iter();
                for user in mentions.flat_map(|mention| self.resolver.index.mentioning(mention)) {
                    if self.project.language(user.unit) == Language::Cuda && found.insert(user) {
                        let item = self.project.declaration(user);
                        if item.function().is_some_and(runs_on_device) && names.insert(&item.name) {
                            pending.push(&item.name);
                        }
                    }
                }
            }
            found
        })
    }
}
