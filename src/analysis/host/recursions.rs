//! Ends a search that looks behind one call after another, where those are the calls of a recursion.

use super::Host;
use crate::analysis::term::{Kind, Value};
use crate::model::{ItemId, Span};
use rustc_hash::{FxHashMap, FxHashSet};

/// The calls that a search has met, and from the second time on whether each is a recursion.
#[derive(Default)]
pub struct Recursions(FxHashMap<(Span, ItemId), Option<bool>>);

impl Recursions {
    /// Whether the term is that of a call which has been met before, and whose callee's result has that call again.
    pub fn comes_round(&mut self, host: Host, term: &Value) -> bool {
        let (Some(callee), site) = (term.callee(), term.made_at()) else { return false };
        match self.0.get_mut(&(site, callee)) {
            Some(known) => *known.get_or_insert_with(|| result_leads_to(host, callee, site)),
            None => self.0.insert((site, callee), None).is_some(),
        }
    }
}

/// Whether the function's result is made from that of the call at `site`, or is chosen by it, at any distance.
fn result_leads_to(host: Host, function: ItemId, site: Span) -> bool {
    let result = |function: ItemId| {
        let function = host.resolver.c_definition(function).unwrap_or(function);
        host.resolver.is_defined(function).then(|| host.summary(function).result.clone())
    };
    let (mut pending, mut entered, mut seen) =
        (Vec::from_iter(result(function)), FxHashSet::default(), FxHashSet::default());
    while let Some(term) = pending.pop() {
        let is_site = |part: &Value| {
            pending.extend(part.callee().filter(|&callee| entered.insert(callee)).and_then(result));
            if let Kind::Choice(all) = part.kind() {
                let tests = all.iter().flat_map(|(guard, _)| guard.iter());
                pending.extend(tests.filter(|test| seen.insert(test.term.key())).map(|test| test.term.clone()));
            }
            part.callee().is_some() && part.made_at() == site
        };
        if term.involves(is_site) {
            return true;
        }
    }
    false
}
