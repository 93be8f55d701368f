//! Every look-up of a kernel by name.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::origin::Text;
use crate::analysis::trace::{Event, EventKind, Lookup, Trace};
use crate::analysis::value::{Kind, Ty, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// One look-up, with the names that one caller can give it.
pub struct NameLookup {
    pub span: Span,
    pub function: ItemId,
    pub names: Vec<(Text, Vec<ItemId>)>,
    pub module: Option<Value>,
    /// The code goes on if it fails.
    pub is_optional: bool,
}

impl Analysis<'_> {
    /// Those that may touch the focus, at least.
    pub fn lookups(&self) -> Arc<[NameLookup]> {
        self.boundary.lookups.get((), || self.lookups_in(&|id| self.concerns_focus(id)).into())
    }

    pub(super) fn lookups_in(&self, is_wanted: &dyn Fn(ItemId) -> bool) -> Vec<NameLookup> {
        const FORWARD_LEVELS: usize = 2;
        let mut level = self.functions_calling(|api| {
            matches!(api, Api::Lookup(_)) || matches!(api, Api::Load(entry) if entry.names.is_some())
        });
        let (mut seen, mut all) = (FxHashSet::from_iter(level.iter().copied()), Vec::new());
        for depth in 0..=FORWARD_LEVELS {
            level.retain(|&id| is_wanted(id));
            // A helper that is told the name is judged in each caller, which knows the module and may allow failure.
            let found = self.in_own_traces(&level, |trace, event| match &event.kind {
                EventKind::Lookup(lookup) if depth < FORWARD_LEVELS && is_told(lookup) => vec![Err(trace.function)],
                EventKind::Lookup(lookup) => self.name_lookups(lookup, event, trace).into_iter().map(Ok).collect(),
                _ => Vec::new(),
            });
            let mut helpers: Vec<_> =
                found.into_iter().filter_map(|found| found.map(|lookup| all.push(lookup)).err()).collect();
            helpers.dedup();
            level = helpers
                .into_iter()
                .flat_map(|helper| self.possible_callers(helper))
                .filter(|&id| seen.insert(id))
                .collect();
        }
        all
    }

    fn name_lookups(&self, lookup: &Lookup, event: &Event, trace: &Trace) -> Vec<NameLookup> {
        let Kind::Handle { name, module } = lookup.handle.kind() else { return Vec::new() };
        let all = self.telling_names(name);
        let mut texts: Vec<_> = all.iter().filter(|text| text.guard.allows(&lookup.guard)).collect();
        // A whole literal stands alone; names that are put together stand or fall with the others from the same caller.
        let group = |text: &&'_ Text| -> Vec<Span> {
            let is_alone = text.literals.len() == 1 && text.whole().is_some() && !matches!(name.kind(), Kind::Join(_));
            if is_alone { text.literals.clone() } else { text.given.clone() }
        };
        texts.sort_by_cached_key(group);
        let has_worked = |failed: &Value| !self.kernels_of(failed, trace.function).kernels.is_empty();
        let is_optional =
            trace.probed.contains(&lookup.handle.key()) || lookup.fallback_for.as_ref().is_some_and(has_worked);
        let own = self.project.item(trace.function).span;
        let of_group = |texts: &[&Text]| {
            let written = group(&texts[0]).into_iter().next().filter(|literal| {
                own.contains(*literal)
                    || texts.len() == 1 && texts[0].literals.len() == 1 && self.is_one_of_several(name)
                    || !texts[0].given.is_empty()
            });
            let names = texts.iter().map(|&text| (text.clone(), self.kernels_matching(text))).collect();
            NameLookup {
                span: written.unwrap_or(event.span),
                function: trace.function,
                names,
                module: module.clone(),
                is_optional,
            }
        };
        texts.chunk_by(|a, b| group(a) == group(b)).map(of_group).collect()
    }

    fn is_one_of_several(&self, name: &Value) -> bool {
        matches!(name.kind(), Kind::Choice(_) | Kind::Element { .. })
    }
}

fn is_told(lookup: &Lookup) -> bool {
    let Kind::Handle { name, .. } = lookup.handle.kind() else { return false };
    name.involves(|part| {
        matches!(part.kind(), Kind::Param { .. })
            && (part.ty == Ty::Text
                || part.ty.element() == Ty::Text
                || matches!(part.ty, Ty::Pointer(_))
                || part.key() == name.key())
    })
}
