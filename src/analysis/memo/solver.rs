//! The worklist solver: folds a fact over a graph that it discovers, up to the least fixed point.

use super::reads::{is_tracking, recording};
use super::{Memo, with_stack};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;

/// An element of a lattice of finite height. The default is its bottom.
pub trait Fact: Clone + Default + PartialEq {
    /// Adds what `other` says, and tells whether any of that was new.
    fn join(&mut self, other: Self) -> bool;
}

impl Fact for bool {
    fn join(&mut self, other: bool) -> bool {
        other && !std::mem::replace(self, true)
    }
}

impl<T: Clone + Ord> Fact for std::collections::BTreeSet<T> {
    fn join(&mut self, other: Self) -> bool {
        let known = self.len();
        self.extend(other);
        self.len() > known
    }
}

/// A key's fact, given a way to ask for those of other keys.
pub type Transfer<'t, K, V> = &'t dyn Fn(&K, &mut dyn FnMut(K) -> V) -> V;

pub struct Solver<K, V> {
    solved: Memo<K, V>,
    /// An edit undoes a whole solution, but few of its steps.
    steps: Memo<K, Arc<Step<K, V>>>,
}

/// One transfer: the facts that it asked for, in order, and what it made of them.
struct Step<K, V> {
    asked: Vec<(K, V)>,
    fact: V,
}

impl<K, V> Default for Solver<K, V> {
    fn default() -> Self {
        Solver { solved: Memo::default(), steps: Memo::default() }
    }
}

impl<K: Clone + Eq + Hash, V: Fact> Solver<K, V> {
    /// Every call on one solver must have the same `transfer`.
    pub fn solve(&self, key: K, transfer: Transfer<K, V>) -> V {
        self.known(&key).unwrap_or_else(|| {
            let replayed = |key: &K, of: &mut dyn FnMut(K) -> V| self.replayed(key, of, transfer);
            let mut run = Run {
                solved: &self.solved,
                transfer: if is_tracking() { &replayed } else { transfer },
                nodes: Vec::new(),
                numbers: FxHashMap::default(),
                pending: Vec::new(),
            };
            let ((), reads) = recording(|| {
                run.add(key);
                while let Some(node) = run.pending.pop() {
                    run.update(node);
                }
            });
            let provenance = reads.close();
            let stored =
                run.nodes.into_iter().rev().map(|node| self.solved.insert(node.key, node.fact, provenance.clone()));
            stored.fold(V::default(), |_, earlier| earlier)
        })
    }

    pub(super) fn known(&self, key: &K) -> Option<V> {
        self.solved.known(key)
    }

    /// The transfer, which is skipped if it would read what it read the last time.
    fn replayed(&self, key: &K, of: &mut dyn FnMut(K) -> V, transfer: Transfer<K, V>) -> V {
        let is_repeated = |step: &Arc<Step<K, V>>| step.asked.iter().all(|(other, fact)| of(other.clone()) == *fact);
        if let Some(step) = self.steps.known(key).filter(is_repeated) {
            return step.fact.clone();
        }
        let (mut asked, mut below) = (Vec::new(), Vec::new());
        let (fact, reads) = recording(|| {
            transfer(key, &mut |other| {
                let (fact, reads) = recording(|| of(other.clone()));
                asked.push((other, fact.clone()));
                below.push(reads);
                fact
            })
        });
        below.into_iter().for_each(|reads| reads.pass_on());
        self.steps.replace(key.clone(), Step { asked, fact: fact.clone() }.into(), reads.close());
        fact
    }
}

struct Run<'r, K, V> {
    solved: &'r Memo<K, V>,
    transfer: Transfer<'r, K, V>,
    nodes: Vec<Node<K, V>>,
    numbers: FxHashMap<K, usize>,
    pending: Vec<usize>,
}

struct Node<K, V> {
    key: K,
    fact: V,
    /// The nodes that have read the fact since it last grew.
    readers: Vec<usize>,
    is_pending: bool,
}

impl<K: Clone + Eq + Hash, V: Fact> Run<'_, K, V> {
    fn add(&mut self, key: K) -> usize {
        let node = self.nodes.len();
        self.numbers.insert(key.clone(), node);
        self.nodes.push(Node { key, fact: V::default(), readers: Vec::new(), is_pending: true });
        with_stack(|| self.update(node));
        node
    }

    fn update(&mut self, node: usize) {
        self.nodes[node].is_pending = false;
        let (key, transfer) = (self.nodes[node].key.clone(), self.transfer);
        let fact = transfer(&key, &mut |other| self.read(other, node));
        if self.nodes[node].fact.join(fact) {
            for reader in std::mem::take(&mut self.nodes[node].readers) {
                if !std::mem::replace(&mut self.nodes[reader].is_pending, true) {
                    self.pending.push(reader);
                }
            }
        }
    }

    fn read(&mut self, key: K, reader: usize) -> V {
        let node = match self.numbers.get(&key) {
            Some(&node) => node,
            None => match self.solved.known(&key) {
                Some(fact) => return fact,
                None => self.add(key),
            },
        };
        self.nodes[node].readers.push(reader);
        self.nodes[node].fact.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::Solver;
    use std::collections::BTreeSet;

    #[test]
    fn a_fact_goes_all_the_way_round_a_long_cycle() {
        let reached = |&key: &u32, of: &mut dyn FnMut(u32) -> BTreeSet<u32>| {
            of((key + 1) % 20_000).into_iter().chain((key % 9_000 == 7).then_some(key)).collect()
        };
        let solver = Solver::default();
        for key in [3, 19_999, 8] {
            assert_eq!(solver.solve(key, &reached), BTreeSet::from([7, 9_007, 18_007]));
        }
    }
}
