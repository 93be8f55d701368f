//! How bad a finding is, so that a baseline can tell when a known one has become something else.

use crate::model::{Gravity, Name, Severity, Span, Violation};
use rustc_hash::FxHashMap;

/// What one rule's violations are merged by.
type Place = (Span, Vec<Name>);

/// For each place, the distinct chains of related spans that lead to it, each with the routes that it stands for.
#[derive(Default)]
pub struct Routes(FxHashMap<Place, FxHashMap<Vec<Span>, u32>>);

impl Routes {
    /// Of one rule's violations, before those at one place are merged.
    pub fn of(violations: &[Violation]) -> Self {
        let mut routes = Routes::default();
        for violation in violations {
            let route = violation.related.iter().map(|related| related.span).collect();
            routes.0.entry(place(violation)).or_default().insert(route, 1 + violation.other_routes);
        }
        routes
    }

    pub fn gravity(&self, violation: &Violation, severity: Severity) -> Gravity {
        let kind = violation.kind.clone();
        Gravity { severity, kind, routes: self.0.get(&place(violation)).map_or(1, |routes| routes.values().sum()) }
    }
}

fn place(violation: &Violation) -> Place {
    (violation.span, if violation.is_per_symbol { violation.symbols.clone() } else { Vec::new() })
}
