//! Path conditions: what must hold for a value to be chosen, or for an event to happen.

use super::{Key, Value};
use std::sync::Arc;

/// "The term is (or is not) one of these." Labels stand for variants, constants and `true`.
#[derive(Clone, Debug)]
pub struct Test(Arc<Comparison>);

#[derive(Clone, Debug)]
pub struct Comparison {
    /// Equal for tests of one aspect of one term.
    pub subject: Key,
    pub term: Value,
    pub aspect: Aspect,
    /// Sorted.
    pub labels: Vec<Key>,
    pub holds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aspect {
    Label,
    /// Whether it is `Some`.
    Present,
    /// Whether it is `Ok`.
    Success,
}

impl std::ops::Deref for Test {
    type Target = Comparison;

    fn deref(&self) -> &Comparison {
        &self.0
    }
}

impl PartialEq for Test {
    fn eq(&self, other: &Test) -> bool {
        self.subject == other.subject && self.holds == other.holds && self.labels == other.labels
    }
}

impl Test {
    pub fn among(term: &Value, mut labels: Vec<Key>, holds: bool) -> Test {
        labels.sort_unstable();
        labels.dedup();
        Test(Arc::new(Comparison { subject: term.key(), term: term.clone(), aspect: Aspect::Label, labels, holds }))
    }

    pub fn is(term: &Value, label: Key) -> Test {
        Test::among(term, vec![label], true)
    }

    pub fn is_true(term: &Value, holds: bool) -> Test {
        Test::among(term, vec![Key::of_truth(true)], holds)
    }

    pub fn is_filled(term: &Value, aspect: Aspect, holds: bool) -> Test {
        let (subject, labels) = (Key::of((term.key(), aspect)), vec![Key::of("present")]);
        Test(Arc::new(Comparison { subject, term: term.clone(), aspect, labels, holds }))
    }

    /// The same test of another term.
    pub fn of(&self, term: &Value) -> Test {
        if self.aspect == Aspect::Label {
            Test::among(term, self.labels.clone(), self.holds)
        } else {
            Test::is_filled(term, self.aspect, self.holds)
        }
    }

    fn has(&self, label: &Key) -> bool {
        self.labels.binary_search(label).is_ok()
    }

    fn excludes(&self, other: &Test) -> bool {
        let (few, many) = if self.labels.len() <= other.labels.len() { (self, other) } else { (other, self) };
        self.subject == other.subject
            && match (self.holds, other.holds) {
                (true, true) => !few.labels.iter().any(|label| many.has(label)),
                (true, false) => self.labels.iter().all(|label| other.has(label)),
                (false, true) => other.labels.iter().all(|label| self.has(label)),
                (false, false) => false,
            }
    }

    /// Two tests of one subject, as one.
    fn and(&self, other: &Test) -> Test {
        let (own, rest) = if self.holds { (self, other) } else { (other, self) };
        if !own.holds {
            return own.with(own.labels.iter().chain(&rest.labels).copied());
        }
        let left = own.labels.iter().copied().filter(|label| rest.has(label) == rest.holds);
        if left.clone().count() == own.labels.len() { own.clone() } else { own.with(left) }
    }

    /// What holds if either of two tests of one subject does. `None` when that is nothing.
    fn or(&self, other: &Test) -> Option<Test> {
        let (own, rest) = if self.holds { (other, self) } else { (self, other) };
        match own.holds {
            _ if self == other => Some(self.clone()),
            true => Some(own.with(own.labels.iter().chain(&rest.labels).copied())),
            false => Some(own.with(own.labels.iter().copied().filter(|label| rest.has(label) != rest.holds)))
                .filter(|it| !it.labels.is_empty()),
        }
    }

    fn with(&self, labels: impl Iterator<Item = Key>) -> Test {
        let mut labels: Vec<_> = labels.collect();
        labels.sort();
        labels.dedup();
        Test(Arc::new(Comparison { labels, term: self.term.clone(), ..**self }))
    }
}

/// Tests that all hold, one for each subject. Forgetting one only makes a guard allow more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard(pub Vec<Test>);

impl Guard {
    /// `None` when the tests contradict each other.
    pub fn of<'t>(tests: impl IntoIterator<Item = &'t Test>) -> Option<Guard> {
        let mut guard = Guard::default();
        tests.into_iter().all(|test| guard.add(test)).then_some(guard)
    }

    /// Says whether the test can hold with the others. If it cannot, it is left out.
    pub fn add(&mut self, test: &Test) -> bool {
        match self.0.iter_mut().find(|own| own.subject == test.subject) {
            Some(own) if own.excludes(test) => return false,
            Some(own) if own != test => *own = own.and(test),
            Some(_) => {}
            None => self.0.push(test.clone()),
        }
        true
    }

    pub fn allows(&self, other: &Guard) -> bool {
        !self.0.iter().any(|ours| other.0.iter().any(|theirs| ours.subject == theirs.subject && ours.excludes(theirs)))
    }

    /// Both at once, unless they contradict each other.
    pub fn and(&self, other: &Guard) -> Option<Guard> {
        let mut both = self.clone();
        other.0.iter().all(|test| both.add(test)).then_some(both)
    }

    /// The join: what holds whichever of `guards` does.
    pub fn any<'g>(guards: impl Iterator<Item = &'g Guard> + Clone) -> Guard {
        let first = guards.clone().next().into_iter().flat_map(|guard| &guard.0);
        let shared = first.filter_map(|test| {
            let each = guards.clone().map(|guard| guard.0.iter().find(|other| other.subject == test.subject));
            let each: Vec<_> = each.collect::<Option<_>>()?;
            if each.iter().all(|other| *other == test) {
                return Some(test.clone());
            }
            let (holding, failing): (Vec<&Test>, Vec<_>) = each.into_iter().partition(|other| other.holds);
            let united =
                holding.first().map(|first| first.with(holding.iter().flat_map(|it| it.labels.iter().copied())));
            let mut all = failing.into_iter().cloned().chain(united);
            all.next().and_then(|first| all.try_fold(first, |so_far, next| so_far.or(&next)))
        });
        Guard(shared.collect())
    }

    /// Equal for equal guards.
    pub fn key(&self) -> Key {
        self.0.iter().fold(Key::of("guard"), |key, test| Key::of((key, test.subject, test.holds, &test.labels)))
    }
}
