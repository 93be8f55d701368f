//! What variables, places and lists hold, with a journal so that an arm can be run and undone.

use super::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct State {
    /// The variables of every frame.
    pub slots: Vec<Slot>,
    /// What was written over the value or the place with this key.
    stored: FxHashMap<Key, Value>,
    /// The keys of values whose place is known. A store there does not reach the copies that were taken earlier.
    placed: FxHashMap<Key, Home>,
    pushed: FxHashMap<Key, Pushed>,
    journal: Vec<Undo>,
    /// Every assignment to a variable, undone or not, for the loop around it.
    pub assignments: Vec<(usize, Value)>,
}

/// Where a value is kept.
#[derive(Clone, Copy)]
pub enum Home {
    /// In the field or the global that its term stands for.
    Named,
    Variable(usize),
}

#[derive(Clone, Default)]
pub struct Slot {
    pub value: Option<Value>,
    /// Where the caller, or the user of a macro, wrote what this variable only passes on.
    pub written_at: Option<Span>,
    /// The value that it had when its address was taken, by which the pointers to it know it.
    pub lent_as: Option<Value>,
}

/// What has been added to a list since it was made.
#[derive(Default)]
pub struct Pushed {
    pub entries: Vec<Entry>,
    /// The oldest frame that made it or added to it.
    pub made_in: u32,
    /// Added by methods such as `push_i32`.
    pub is_typed: bool,
    /// Its length has changed, and not only its elements.
    pub has_grown: bool,
    /// The number of the statement that made it.
    pub opened_in: u32,
    /// The list with all these entries, which the reads between two changes share.
    pub settled: std::cell::OnceCell<Value>,
    made_at: u64,
}

enum Undo {
    Slot(usize, Option<Value>),
    Stored(Key, Value),
    Pushed(Key, usize),
}

#[derive(Clone, Copy)]
pub struct Mark {
    journal: usize,
    slots: usize,
    clock: u64,
}

/// What some code did to the things that were there before it.
#[derive(Default)]
pub struct Changes {
    pub slots: Vec<(usize, Value)>,
    pub stored: Vec<(Key, Value)>,
    pub pushed: Vec<(Key, Vec<Entry>)>,
}

impl State {
    pub fn assign(&mut self, slot: usize, value: Value) {
        self.assignments.push((slot, value.clone()));
        self.journal.push(Undo::Slot(slot, self.slots[slot].value.replace(value)));
    }

    pub fn store(&mut self, key: Key, old: Value, new: Value) {
        self.journal.push(Undo::Stored(key, self.stored.insert(key, new).unwrap_or(old)));
    }

    pub fn stored(&self, key: Key) -> Option<&Value> {
        self.stored.get(&key)
    }

    /// Says where a later store over the value with this key goes.
    pub fn place(&mut self, key: Key, home: Home) {
        self.placed.insert(key, home);
    }

    /// Notes that the address is taken of a variable that holds `value`.
    pub fn lend(&mut self, slot: usize, value: &Value) {
        self.place(value.key(), Home::Variable(slot));
        self.slots[slot].lent_as = Some(value.clone());
    }

    /// An assignment by the variable's name, which the pointers to it see too.
    pub fn assign_by_name(&mut self, slot: usize, value: Value) {
        if let Some(old) = self.slots[slot].lent_as.clone()
            && matches!(self.placed.get(&old.key()), Some(&Home::Variable(home)) if home == slot)
        {
            self.store(old.key(), old, value.clone());
        }
        self.assign(slot, value);
    }

    pub fn is_lent_variable(&self, value: &Value) -> bool {
        matches!(self.placed.get(&value.key()), Some(Home::Variable(_)))
    }

    /// Stores `new` over `old`, and in the variable that has been lent with that value.
    pub fn overwrite(&mut self, old: &Value, new: Value) {
        if let Some(&Home::Variable(slot)) = self.placed.get(&old.key()) {
            match self.slots[slot].value.clone().map(|held| self.at_place(held)) {
                Some(held) if held.key() == old.key() => self.assign(slot, new.clone().lent(held.borrowed)),
                _ => _ = self.placed.remove(&old.key()),
            }
        }
        self.store(old.key(), old.clone(), new);
    }

    /// `value`, or what has been written over it through a pointer.
    pub fn current(&self, value: Value) -> Value {
        self.followed(value.borrowed, value)
    }

    /// What is now in the place that has held `value`.
    pub fn at_place(&self, value: Value) -> Value {
        self.followed(true, value)
    }

    fn followed(&self, is_place: bool, value: Value) -> Value {
        let mut latest: Option<&Value> = None;
        // Writes may lead round in a circle, which this many steps have been through.
        for _ in 0..self.stored.len() {
            let key = latest.map_or(value.key(), Value::key);
            let Some(next) = self.stored.get(&key) else { break };
            if next.key() != key && !(is_place && latest.is_none()) && self.placed.contains_key(&key) {
                break;
            }
            latest = Some(next);
            if next.key() == key {
                break;
            }
        }
        match latest {
            Some(latest) => latest.clone().lent(value.borrowed).typed(value.ty.or(latest.ty)),
            None => value,
        }
    }

    pub fn pushed(&self, list: Key) -> Option<&Pushed> {
        self.pushed.get(&list)
    }

    fn changes_since(&self, mark: Mark) -> Changes {
        let (mut changes, mut slots, mut stored, mut pushed) =
            (Changes::default(), FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        for undo in &self.journal[mark.journal.min(self.journal.len())..] {
            match *undo {
                Undo::Slot(slot, _) if slot < mark.slots && slots.insert(slot) => {
                    changes.slots.extend(self.slots[slot].value.clone().map(|value| (slot, value)));
                }
                Undo::Stored(key, _) if stored.insert(key) => changes.stored.push((key, self.stored[&key].clone())),
                Undo::Pushed(key, length) if self.pushed[&key].made_at <= mark.clock && pushed.insert(key) => {
                    changes.pushed.push((key, self.pushed[&key].entries.get(length..).unwrap_or_default().to_vec()));
                }
                _ => {}
            }
        }
        changes
    }

    /// What was made after `mark` stays as it is: only its maker can reach it.
    fn roll_back(&mut self, mark: Mark) {
        for undo in self.journal.split_off(mark.journal.min(self.journal.len())).into_iter().rev() {
            match undo {
                Undo::Slot(slot, old) if slot < mark.slots => self.slots[slot].value = old,
                Undo::Slot(..) => {}
                Undo::Stored(key, old) => drop(self.stored.insert(key, old)),
                Undo::Pushed(key, length) => {
                    if let Some(older) = self.pushed.get_mut(&key).filter(|list| list.made_at <= mark.clock) {
                        older.entries.truncate(length);
                        older.settled.take();
                    }
                }
            }
        }
    }
}

impl Evaluator<'_> {
    /// Goes through the parts of the value with this key. `None` when the value is one of its own parts.
    pub(super) fn unless_open<T>(&mut self, key: Key, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (!self.open.contains(&key)).then(|| {
            self.open.push(key);
            let result = work(self);
            self.open.pop();
            result
        })
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { journal: self.state.journal.len(), slots: self.state.slots.len(), clock: self.counts.values }
    }

    pub(super) fn changes_since(&self, mark: Mark) -> Changes {
        self.state.changes_since(mark)
    }

    pub(super) fn undo(&mut self, mark: Mark) -> Changes {
        let changes = self.state.changes_since(mark);
        self.state.roll_back(mark);
        changes
    }

    /// Notes that `list` has just been made, so that the arm that made it keeps what it adds.
    pub(super) fn open_list(&mut self, list: &Value) {
        let opened = Pushed {
            made_in: self.counts.calls,
            made_at: self.counts.values,
            opened_in: self.counts.statements,
            ..Pushed::default()
        };
        self.state.pushed.insert(list.key(), opened);
    }

    pub(super) fn append(&mut self, list: Key, entries: impl IntoIterator<Item = Entry>) -> &mut Pushed {
        let made_in = self.frame().made_in;
        let pushed = self.state.pushed.entry(list).or_insert_with(|| Pushed { made_in, ..Pushed::default() });
        self.state.journal.push(Undo::Pushed(list, pushed.entries.len()));
        pushed.entries.extend(entries);
        pushed.settled.take();
        pushed.made_in = pushed.made_in.min(made_in);
        pushed
    }

    /// Applies the changes of paths that meet here, each under its guard.
    pub(super) fn merge(&mut self, paths: &[(Guard, Changes)], span: Span) {
        let on_each = |own: Vec<(usize, &Value)>, old: Option<&Value>| -> Vec<(Guard, Value)> {
            let mut values = vec![old; paths.len()];
            own.into_iter().for_each(|(path, value)| values[path] = Some(value));
            paths.iter().zip(values).filter_map(|((guard, _), value)| Some((guard.clone(), value?.clone()))).collect()
        };
        for (slot, own) in by_target(paths, |changes| &changes.slots) {
            let old = self.state.slots[slot].value.clone().map(|old| self.state.current(old));
            let mut each = on_each(own, old.as_ref());
            // A path may have written over the value through a pointer.
            if each.len() == paths.len() {
                for ((_, value), (_, changes)) in each.iter_mut().zip(paths) {
                    if let Some((_, new)) = changes.stored.iter().find(|(key, _)| *key == value.key())
                        && (value.borrowed || new.key() == value.key() || !self.state.placed.contains_key(&value.key()))
                    {
                        *value = new.clone().lent(value.borrowed).typed(value.ty.or(new.ty));
                    }
                }
            }
            let merged = self.choice(each, span);
            self.state.assign(slot, merged);
        }
        for (key, own) in by_target(paths, |changes| &changes.stored) {
            let merged = self.choice(on_each(own, self.state.stored(key)), span);
            self.state.store(key, merged.clone(), merged);
        }
        for (key, own) in by_target(paths, |changes| &changes.pushed) {
            let mut arms: Vec<_> = paths.iter().map(|(guard, _)| (guard.clone(), Vec::new())).collect();
            own.into_iter().for_each(|(path, entries)| arms[path].1.clone_from(entries));
            let entries = if arms.len() == 1 { arms.remove(0).1 } else { vec![Entry::Fork(arms)] };
            self.append(key, entries);
        }
    }
}

/// For each thing that is changed, in the order of first change, the paths that change it and how.
fn by_target<'c, K: Copy + Eq + std::hash::Hash + 'c, V>(
    paths: &'c [(Guard, Changes)],
    part: impl Fn(&'c Changes) -> &'c Vec<(K, V)>,
) -> Vec<(K, Vec<(usize, &'c V)>)> {
    let (mut targets, mut positions) = (Vec::new(), FxHashMap::default());
    for (path, (_, changes)) in paths.iter().enumerate() {
        for (target, change) in part(changes) {
            let position = *positions.entry(*target).or_insert_with(|| {
                targets.push((*target, Vec::new()));
                targets.len() - 1
            });
            targets[position].1.push((path, change));
        }
    }
    targets
}
