//! The functions of a script that are run, though no summary shows by which call.

use super::Scripts;
use crate::analysis::facts::prelude::*;

impl Scripts<'_> {
    /// `mains`, and each function that they name and do not enter: one behind a trait object, say.
    pub(super) fn roots(&self, script: UnitId, mains: &[Arc<Summary>]) -> Vec<Arc<Summary>> {
        let (mut unmentioned, mut roots, mut entered) =
            (self.script_functions(script), mains.to_vec(), FxHashSet::default());
        for next in 0.. {
            let Some(summary) = roots.get(next).cloned() else { break };
            let followed = summary
                .all_events()
                .into_iter()
                .filter_map(Event::call)
                .filter(|call| call.is_followed)
                .flat_map(Call::callees);
            let run: Vec<_> = followed.copied().chain([summary.function]).collect();
            entered.extend(run.iter().copied());
            let mentions = BTreeSet::from_iter(run)
                .into_iter()
                .filter_map(|id| self.project.item(id).function())
                .flat_map(|it| &it.mentions);
            let missed =
                mentions.filter_map(|mention| unmentioned.remove(mention)).flatten().filter(|&id| entered.insert(id));
            roots.extend(missed.map(|id| self.host.unfolded(id, &|_, _| true)));
        }
        roots
    }

    /// The functions of a script and its modules, by how a caller would mention them.
    fn script_functions(&self, script: UnitId) -> FxHashMap<Mention, Vec<ItemId>> {
        let crates = &self.resolver.index.crates;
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
