//! The functions of a script that have to be traced on their own.

use crate::analysis::Analysis;
use crate::analysis::trace::{EventKind, Target, Trace};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub struct Roots {
    pub traces: Vec<Arc<Trace>>,
    /// The script is so long that some calls were left out, though none that prints a directive for a variable.
    pub is_partial: bool,
}

impl Analysis<'_> {
    /// `mains`, and each function that they may call and that the evaluator did not enter:
    /// one past its budget, behind a trait object, or with a namesake under another `cfg`.
    pub(super) fn roots(&self, script: UnitId, mains: &[Arc<Trace>]) -> Roots {
        const MOST_EVENTS: usize = 3_000;
        let mut unmentioned = self.script_functions(script);
        let mut roots = Roots { traces: mains.to_vec(), is_partial: false };
        let mut entered: FxHashSet<_> = mains.iter().map(|main| main.function).collect();
        let (mut considered, mut next, mut event_count) = (entered.clone(), 0, 0);
        while let Some(trace) = roots.traces.get(next).cloned() {
            let (mut missed, mut run) = (Vec::new(), vec![trace.function]);
            for event in trace.all_events() {
                event_count += 1;
                match &event.kind {
                    EventKind::Call(call) if let Target::Function(callee) = call.target => match call.events[..] {
                        [] => missed.push(callee),
                        _ => run.extend(entered.insert(callee).then_some(callee)),
                    },
                    _ => {}
                }
            }
            while !(run.is_empty() && missed.is_empty()) {
                let mentions =
                    run.drain(..).filter_map(|id| self.project.item(id).function()).flat_map(|it| &it.mentions);
                let named = mentions.filter_map(|mention| unmentioned.remove(mention)).flatten();
                missed.extend(named.filter(|id| !entered.contains(id)));
                for id in missed.drain(..).filter(|&id| self.index.crates.is_script(id.unit) && considered.insert(id)) {
                    let code = self.project.sources.text(self.project.item(id).span);
                    let matters = code.contains("env-changed") || !entered.contains(&id) && code.contains("var");
                    if event_count < MOST_EVENTS || matters {
                        roots.traces.push(self.own_trace(id));
                    } else {
                        roots.is_partial = true;
                        run.push(id);
                    }
                }
            }
            next += 1;
        }
        roots
    }

    /// The functions of a script and its modules, by how a caller would mention them.
    fn script_functions(&self, script: UnitId) -> FxHashMap<Mention, Vec<ItemId>> {
        let crates = &self.index.crates;
        let units = self.project.unit_ids().filter(|&unit| crates.is_script(unit) && crates.same_package(unit, script));
        let mut functions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, item) in units.flat_map(|unit| self.project.items_of(unit)).filter(|(_, it)| it.function().is_some()) {
            let mention = item.owner.is_some().then(|| Mention::method(&item.name));
            mention
                .into_iter()
                .chain([Mention::call(&item.name)])
                .for_each(|it| functions.entry(it).or_default().push(id));
        }
        functions
    }
}
