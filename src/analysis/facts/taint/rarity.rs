//! Code that runs only now and then: under `#[cold]`, or on every Nth step.

use super::RoundTrips;
use crate::analysis::facts::prelude::*;

impl RoundTrips<'_> {
    pub fn is_on_cold_path(&self, span: Span) -> bool {
        let units =
            self.project.unit_ids().filter(|&unit| self.project.file(unit).is_some_and(|it| it.id == span.file));
        let items = units.flat_map(|unit| self.project.items_of(unit));
        let around = items.filter(|(id, item)| item.span.contains(span) && self.resolver.is_host_function(*id));
        around
            .min_by_key(|(_, item)| item.span.len())
            .is_some_and(|(id, _)| self.is_guarded(id, span) || !self.is_frequent(id))
    }

    fn is_guarded(&self, function: ItemId, span: Span) -> bool {
        self.periodic_branches(function).iter().any(|branch| branch.governs(span))
    }

    /// Whether some way to the function, tests aside, has nothing that makes it rare.
    fn is_frequent(&self, function: ItemId) -> bool {
        self.tables.frequent.solve(function, &|&function, of| {
            if self.project.declaration(function).function().is_some_and(|function| function.marks.cold) {
                return false;
            }
            let sites = self.graph.call_sites(function);
            let mut sites =
                sites.iter().filter(|site| !self.resolver.is_test(site.caller) && site.caller != function).peekable();
            sites.peek().is_none() || sites.any(|site| !self.is_guarded(site.caller, site.span) && of(site.caller))
        })
    }

    fn periodic_branches(&self, function: ItemId) -> Arc<[Periodic]> {
        self.tables.periodic_branches.get(function, || {
            let periodic = |event: &Event| match &event.kind {
                EventKind::Branch(branch) => Periodic::of(branch, event.span),
                _ => None,
            };
            self.host.summary(function).own_events().filter_map(periodic).collect()
        })
    }
}

/// A branch on a remainder, or on a counter that it resets.
pub struct Periodic {
    span: Span,
    /// An arm skips what follows the branch.
    leaves: bool,
    /// Where the remainder is worked out.
    remainder: Option<Span>,
}

impl Periodic {
    /// Whether it decides if the code at `span` runs, and that code is not its own test.
    fn governs(&self, span: Span) -> bool {
        self.remainder != Some(span) && (self.span.contains(span) || self.leaves && self.span.end <= span.start)
    }

    fn of(branch: &Branch, span: Span) -> Option<Periodic> {
        let is_remainder = |part: &Value| match part.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Rem), .. } => true,
            Kind::Derived { how: How::Binary(BinaryOp::BitAnd), operands } => {
                operands.iter().filter_map(Value::int).any(|mask| mask > 1 && mask & mask.wrapping_add(1) == 0)
            }
            Kind::Derived { how: How::Call { name, .. }, .. } => name == "is_multiple_of",
            _ => false,
        };
        let resets_counter = |event: &Event| {
            matches!(&event.kind, EventKind::Store { place, value }
            if value.int() == Some(0) && tested(&branch.condition, &|part| part.key() == place.key()).is_some())
        };
        let resets = branch.arms.iter().any(|arm| has(&arm.events, &mut |event| resets_counter(event)));
        let remainder = tested(&branch.condition, &is_remainder).filter(|_| !resets);
        let leaves =
            branch.arms.iter().any(|arm| matches!(arm.leaves, Some(Leave::Return | Leave::Break | Leave::Continue)));
        (resets || remainder.is_some()).then_some(Periodic { span, leaves, remainder })
    }
}

/// Where such a value is made, if the condition is about one and does not merely have it in its past.
fn tested(condition: &Value, is_wanted: &impl Fn(&Value) -> bool) -> Option<Span> {
    let mut found = None;
    condition.walk(&mut |part| {
        found = found.or_else(|| is_wanted(part).then(|| part.made_at()));
        match part.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Add), operands } => {
                operands.iter().any(|step| step.int() == Some(1))
            }
            _ => part.ty == Ty::BOOL,
        }
    });
    found
}
