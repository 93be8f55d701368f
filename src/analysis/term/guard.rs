//! Path conditions: what must hold for a value to be chosen, or for an event to happen.

use super::{How, Key, Kind, Makeup, Value};
use std::sync::Arc;

/// "The term is (or is not) one of these." Labels stand for variants, constants and `true`.
#[derive(Clone, Debug)]
pub struct Test {
    /// Equal for tests of one aspect of one term.
    pub subject: Key,
    comparison: Arc<Comparison>,
}

#[derive(Clone, Debug)]
pub struct Comparison {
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
        &self.comparison
    }
}

impl PartialEq for Test {
    fn eq(&self, other: &Test) -> bool {
        self.subject == other.subject
            && (Arc::ptr_eq(&self.comparison, &other.comparison)
                || self.holds == other.holds && self.labels == other.labels)
    }
}

impl Test {
    pub fn among(term: &Value, mut labels: Vec<Key>, holds: bool) -> Test {
        labels.sort_unstable();
        labels.dedup();
        Test {
            subject: term.key(),
            comparison: Comparison { term: term.clone(), aspect: Aspect::Label, labels, holds }.into(),
        }
    }

    pub fn is(term: &Value, label: Key) -> Test {
        Test::among(term, vec![label], true)
    }

    pub fn is_true(term: &Value, holds: bool) -> Test {
        Test::among(term, vec![Key::of_truth(true)], holds)
    }

    pub fn is_filled(term: &Value, aspect: Aspect, holds: bool) -> Test {
        let (subject, labels) = (Key::of((term.key(), aspect)), vec![Key::of("present")]);
        Test { subject, comparison: Comparison { term: term.clone(), aspect, labels, holds }.into() }
    }

    /// Whether it takes its term as a condition.
    pub fn is_of_truth(&self) -> bool {
        self.aspect == Aspect::Label && self.labels == [Key::of_truth(true)]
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

    pub fn excludes(&self, other: &Test) -> bool {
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
        Test { subject: self.subject, comparison: Comparison { labels, term: self.term.clone(), ..**self }.into() }
    }
}

/// Tests that all hold, one for each subject. Forgetting one only makes a guard allow more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard(Option<Arc<Tests>>);

#[derive(Clone, Debug, Default)]
struct Tests {
    all: Vec<Test>,
    /// A Bloom filter of the subjects, which spares most searches.
    subjects: [u64; 2],
    /// Of the terms that are tested.
    makeup: Makeup,
}

impl PartialEq for Tests {
    fn eq(&self, other: &Tests) -> bool {
        std::ptr::eq(self, other) || self.all == other.all
    }
}

impl Tests {
    fn bit(subject: Key) -> (usize, u64) {
        ((subject.0 >> 63) as usize, 1 << (subject.0 >> 57 & 63))
    }

    fn position(&self, subject: Key) -> Option<usize> {
        let (word, bit) = Tests::bit(subject);
        (self.subjects[word] & bit != 0).then(|| self.all.iter().position(|own| own.subject == subject))?
    }

    fn push(&mut self, test: Test) {
        let (word, bit) = Tests::bit(test.subject);
        self.subjects[word] |= bit;
        self.makeup = self.makeup.with(test.term.node.makeup);
        self.all.push(test);
    }

    /// Says whether the test can hold with the others. If it cannot, it is left out.
    fn add(&mut self, test: &Test) -> bool {
        match self.position(test.subject).map(|at| &mut self.all[at]) {
            Some(own) if own.excludes(test) => return false,
            Some(own) if own != test => {
                *own = own.and(test);
                self.makeup = self.makeup.with(own.term.node.makeup);
            }
            Some(_) => {}
            None => self.push(test.clone()),
        }
        true
    }

    fn with_room(count: usize) -> Tests {
        Tests { all: Vec::with_capacity(count), ..Tests::default() }
    }

    fn into_guard(self) -> Guard {
        Guard((!self.all.is_empty()).then(|| self.into()))
    }
}

impl std::ops::Deref for Guard {
    type Target = [Test];

    fn deref(&self) -> &[Test] {
        self.0.as_ref().map_or(&[], |tests| &tests.all)
    }
}

/// A test that contradicts those before it is left out.
impl<'t> FromIterator<&'t Test> for Guard {
    fn from_iter<I: IntoIterator<Item = &'t Test>>(given: I) -> Guard {
        let given = given.into_iter();
        let mut tests = Tests::with_room(given.size_hint().0);
        given.for_each(|test| _ = tests.add(test));
        tests.into_guard()
    }
}

impl Guard {
    /// Whether it picks one round of a loop over a list, and asks nothing else.
    pub fn is_of_round(&self) -> bool {
        !self.is_empty() && self.iter().all(|test| matches!(test.term.kind(), Kind::Derived { how: How::Round, .. }))
    }

    /// `None` when the tests contradict each other.
    pub fn of<'t>(given: impl IntoIterator<Item = &'t Test>) -> Option<Guard> {
        let mut given = given.into_iter();
        let mut tests = Tests::with_room(given.size_hint().0);
        given.all(|test| tests.add(test)).then(|| tests.into_guard())
    }

    /// Says whether the test can hold with the others. If it cannot, it is left out.
    pub fn add(&mut self, test: &Test) -> bool {
        Arc::make_mut(self.0.get_or_insert_default()).add(test)
    }

    pub(super) fn makeup(&self) -> Makeup {
        self.0.as_ref().map(|tests| tests.makeup).unwrap_or_default()
    }

    pub fn about(&self, subject: Key) -> Option<&Test> {
        self.get(self.0.as_ref()?.position(subject)?)
    }

    pub fn allows(&self, other: &Guard) -> bool {
        let (few, many) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        !few.iter().any(|test| many.about(test.subject).is_some_and(|its| its.excludes(test)))
    }

    /// Both at once, unless they contradict each other.
    pub fn and(&self, other: &Guard) -> Option<Guard> {
        let Some(own) = &self.0 else { return Some(other.clone()) };
        let is_known = |test: &&Test| self.about(test.subject).is_some_and(|own| own == *test && !own.excludes(test));
        let new = &other[other.iter().take_while(is_known).count()..];
        if new.is_empty() {
            return Some(self.clone());
        } else if !self.allows(other) {
            return None;
        }
        let mut both = Tests { all: Vec::with_capacity(self.len() + new.len()), ..**own };
        both.all.extend_from_slice(self);
        new.iter().for_each(|test| _ = both.add(test));
        Some(both.into_guard())
    }

    /// The join: what holds whichever of `guards` does.
    pub fn any<'g>(guards: impl Iterator<Item = &'g Guard> + Clone) -> Guard {
        let Some(first) = guards.clone().next() else { return Guard::default() };
        if guards.clone().all(|guard| guard == first) {
            return first.clone();
        }
        let shared = first.iter().filter_map(|test| {
            let each = guards.clone().map(|guard| guard.about(test.subject));
            if each.clone().all(|other| other == Some(test)) {
                return Some(test.clone());
            }
            let each: Vec<_> = each.collect::<Option<_>>()?;
            let (holding, failing): (Vec<&Test>, Vec<_>) = each.into_iter().partition(|other| other.holds);
            let united =
                holding.first().map(|first| first.with(holding.iter().flat_map(|it| it.labels.iter().copied())));
            let mut all = failing.into_iter().cloned().chain(united);
            all.next().and_then(|first| all.try_fold(first, |so_far, next| so_far.or(&next)))
        });
        let mut tests = Tests::default();
        shared.for_each(|test| tests.push(test));
        tests.into_guard()
    }

    /// Equal for equal guards.
    pub fn key(&self) -> Key {
        self.iter().fold(Key::of("guard"), |key, test| Key::of((key, test.subject, test.holds, &test.labels)))
    }
}
