//! Code that runs only now and then: under `#[cold]`, or on every Nth step.

use crate::analysis::Analysis;
use crate::analysis::dataflow::has;
use crate::analysis::trace::{Branch, Event, EventKind, Leave};
use crate::analysis::value::{How, Kind, Ty, Value};
use crate::model::*;

impl Analysis<'_> {
    pub fn is_on_cold_path(&self, span: Span) -> bool {
        const MOST_CALLERS: u8 = 3;
        let units = self.project.unit_ids().filter(|&unit| self.project.unit(unit).file == span.file);
        let items = units.flat_map(|unit| self.project.items_of(unit));
        let around = items.filter(|(id, item)| item.span.contains(span) && self.is_host_function(*id));
        around.min_by_key(|(_, item)| item.span.len()).is_some_and(|(id, _)| self.is_rare(id, span, MOST_CALLERS))
    }

    fn is_rare(&self, function: ItemId, span: Span, callers: u8) -> bool {
        let is_marked = self.project.item(function).function().is_some_and(|function| function.marks.cold);
        let is_guarded = || {
            self.full_trace(function).own_events().any(|event| match &event.kind {
                EventKind::Branch(branch) => governs(branch, event.span, span) && is_periodic(branch, span),
                _ => false,
            })
        };
        let is_rarely_called = || {
            let sites = self.call_sites(function);
            let mut sites = sites.iter().filter(|site| !self.is_test(site.caller)).peekable();
            sites.peek().is_some() && sites.all(|site| self.is_rare(site.caller, site.span, callers - 1))
        };
        is_marked || is_guarded() || callers > 0 && is_rarely_called()
    }
}

/// Whether the branch, which is at `whole`, decides if the code at `span` runs.
fn governs(branch: &Branch, whole: Span, span: Span) -> bool {
    let leaves = branch.arms.iter().any(|arm| matches!(arm.leaves, Some(Leave::Return | Leave::Round)));
    whole.contains(span) || leaves && whole.end <= span.start
}

/// A test of a remainder, or of a counter that the branch resets. What is at `own` is no such test.
fn is_periodic(branch: &Branch, own: Span) -> bool {
    let is_remainder = |part: &Value| match part.kind() {
        _ if part.made_at() == own => false,
        Kind::Derived { how: How::Binary(BinaryOp::Rem), .. } => true,
        Kind::Derived { how: How::Binary(BinaryOp::BitAnd), operands } => {
            operands.iter().filter_map(Value::int).any(|mask| mask > 1 && mask & mask.wrapping_add(1) == 0)
        }
        Kind::Derived { how: How::Call { name, .. }, .. } => name == "is_multiple_of",
        _ => false,
    };
    let resets_counter = |event: &Event| {
        matches!(&event.kind, EventKind::Store { place, value }
            if value.int() == Some(0) && tests(&branch.condition, &|part| part.key() == place.key()))
    };
    tests(&branch.condition, &is_remainder) || branch.arms.iter().any(|arm| has(&arm.events, &resets_counter))
}

/// Whether the condition is about such a value, and does not merely have one in its past.
fn tests(condition: &Value, is_wanted: &impl Fn(&Value) -> bool) -> bool {
    let mut is_found = false;
    condition.walk(&mut |part| {
        is_found |= is_wanted(part);
        match part.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Add), operands } => {
                operands.iter().any(|step| step.int() == Some(1))
            }
            _ => part.ty == Ty::BOOL,
        }
    });
    is_found
}
