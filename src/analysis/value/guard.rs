//! The conditions under which a value is chosen or an event happens.

use super::Key;
use std::sync::Arc;

/// "The subject is (or is not) one of these." Labels stand for variants, constants and `true`.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub subject: Key,
    pub labels: Labels,
    pub holds: bool,
}

/// Tests are copied all the time, and nearly all have one label, which then costs no allocation.
#[derive(Clone, Debug, PartialEq)]
pub enum Labels {
    One(Key),
    Several(Arc<Vec<Key>>),
}

impl std::ops::Deref for Labels {
    type Target = [Key];

    fn deref(&self) -> &[Key] {
        match self {
            Labels::One(label) => std::slice::from_ref(label),
            Labels::Several(all) => all,
        }
    }
}

impl FromIterator<Key> for Labels {
    fn from_iter<I: IntoIterator<Item = Key>>(labels: I) -> Self {
        let mut labels = labels.into_iter().peekable();
        match (labels.next(), labels.peek()) {
            (Some(only), None) => Labels::One(only),
            (first, _) => Labels::Several(Arc::new(first.into_iter().chain(labels).collect())),
        }
    }
}

impl Test {
    pub fn is(subject: Key, label: Key) -> Test {
        Test { subject, labels: Labels::One(label), holds: true }
    }

    /// That `subject` is `Ok` if it `is_result`, and otherwise `Some`.
    pub fn is_present(subject: Key, is_result: bool) -> Test {
        Test::is(Key::of((subject, is_result)), Test::present())
    }

    /// The label of `Ok` and `Some`.
    pub fn present() -> Key {
        Key::of("present")
    }

    pub fn negated(&self) -> Test {
        Test { holds: !self.holds, ..self.clone() }
    }

    fn excludes(&self, other: &Test) -> bool {
        let within = |inner: &Test, outer: &Test| inner.labels.iter().all(|label| outer.labels.contains(label));
        self.subject == other.subject
            && match (self.holds, other.holds) {
                (true, true) => !self.labels.iter().any(|label| other.labels.contains(label)),
                (true, false) => within(self, other),
                (false, true) => within(other, self),
                (false, false) => false,
            }
    }
}

/// Tests that all hold. Forgetting one only makes a guard allow more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard(pub Vec<Test>);

impl Guard {
    const MOST_TESTS: usize = 24;

    pub fn of(tests: &[Test]) -> Guard {
        Guard(tests[tests.len().saturating_sub(Self::MOST_TESTS)..].to_vec())
    }

    /// Keeps the few tests that say most: those that hold.
    pub fn shorten(&mut self) {
        const FEW_TESTS: usize = 4;
        if self.0.len() > FEW_TESTS {
            self.0.sort_by_key(|test| !test.holds);
            self.0.truncate(FEW_TESTS);
            self.0.shrink_to_fit();
        }
    }

    pub fn allows(&self, other: &Guard) -> bool {
        !self.0.iter().any(|ours| other.0.iter().any(|theirs| ours.excludes(theirs)))
    }

    /// Both at once, unless they contradict each other.
    pub fn and(&self, other: &Guard) -> Option<Guard> {
        let new = other.0.iter().filter(|test| !self.0.contains(test));
        self.allows(other).then(|| Guard(self.0.iter().chain(new).take(2 * Self::MOST_TESTS).cloned().collect()))
    }

    /// What holds whichever of `guards` does.
    pub fn any<'g>(guards: impl Iterator<Item = &'g Guard> + Clone) -> Guard {
        let first = guards.clone().next().into_iter().flat_map(|guard| &guard.0);
        let shared = first.filter_map(|test| {
            if guards.clone().all(|guard| guard.0.contains(test)) {
                return Some(test.clone());
            }
            let each =
                guards.clone().map(|guard| guard.0.iter().find(|other| other.subject == test.subject && other.holds));
            let each: Vec<_> = each.collect::<Option<_>>()?;
            Some(Test {
                subject: test.subject,
                labels: each.iter().flat_map(|other| other.labels.iter().copied()).collect(),
                holds: true,
            })
        });
        Guard(shared.collect())
    }
}
