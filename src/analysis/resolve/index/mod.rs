//! Finds items by name, and functions by what they mention.

mod crates;
mod rust;

use super::Program;
use crate::analysis::memo::{Input, Memo, read};
use crate::model::*;
use crates::Crates;

use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

pub struct Index<'p> {
    project: Program<'p>,
    /// For the tables that record their own reads.
    whole: &'p Project,
    by_name: FxHashMap<&'p str, Vec<ItemId>>,
    /// The items of the units that are evidence. Only those units see them.
    in_evidence: FxHashMap<&'p str, Vec<ItemId>>,
    pub crates: Crates<'p>,
    mentioners: OnceLock<Mentioners>,
    renamings: OnceLock<Renamings>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    members: Memo<Member, Arc<[ItemId]>>,
    /// By a name: the members that have it, sorted by their types' names.
    by_owner: Memo<Name, Arc<[(Name, ItemId)]>>,
    /// The definition of the type that a member belongs to.
    owners: Memo<ItemId, Option<ItemId>>,
}

/// Under its old name and under its new one, each import that renames a function, by its unit and position.
type Renamings = FxHashMap<Name, Vec<(UnitId, usize)>>;

/// A type's name and definition, and the name of a member in one language.
type Member = (Name, Option<ItemId>, Name, Language);

impl<'p> Index<'p> {
    pub fn new(project: &'p Project, tables: &'p Tables) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        by_name.reserve(project.units.iter().map(|unit| unit.items.len()).sum::<usize>() / 2);
        let mut in_evidence = FxHashMap::default();
        for (id, item) in project.items() {
            let table = if project.unit(id.unit).is_evidence { &mut in_evidence } else { &mut by_name };
            table.entry(item.name.as_str()).or_default().push(id);
        }
        Index {
            project: Program::new(project),
            whole: project,
            by_name,
            in_evidence,
            crates: Crates::new(project),
            mentioners: OnceLock::new(),
            renamings: OnceLock::new(),
            tables,
        }
    }

    /// Every item of that name, in either language, in order. Those that are only evidence are left out.
    pub fn named(&self, name: &str) -> &[ItemId] {
        read(Input::Name(name));
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The others, if `from` is evidence itself.
    pub fn beside(&self, name: &str, from: UnitId) -> &[ItemId] {
        read(Input::Name(name));
        self.project.is_evidence(from).then(|| self.in_evidence.get(name)).flatten().map_or(&[], Vec::as_slice)
    }

    pub fn named_in(&self, name: &str, unit: UnitId) -> &[ItemId] {
        let named = if self.project.is_evidence(unit) { self.beside(name, unit) } else { self.named(name) };
        &named[named.partition_point(|id| id.unit < unit)..named.partition_point(|id| id.unit <= unit)]
    }

    /// Whether the unit has a `main` of its own.
    pub fn is_program(&self, unit: UnitId) -> bool {
        !self.named_in("main", unit).is_empty()
    }

    /// The C items of that name that `from` defines, then those that it includes.
    pub fn visible_in_c(&self, name: &str, from: UnitId) -> impl Iterator<Item = ItemId> {
        let includes = &self.project.unit(from).includes;
        let included = self.named(name).iter().chain(self.beside(name, from)).filter(move |id| {
            let unit = self.project.unit(id.unit);
            id.unit != from && unit.language == Language::Cuda && includes.contains(&unit.file)
        });
        self.named_in(name, from).iter().chain(included).copied()
    }

    /// The functions whose bodies have this mention, in order.
    pub fn mentioning(&self, mention: Mention) -> impl Iterator<Item = ItemId> {
        self.all_mentioning(mention).take_while(|user| !self.project.is_evidence(user.unit))
    }

    /// The same among those that are evidence.
    pub fn evidence_mentioning(&self, mention: Mention) -> impl Iterator<Item = ItemId> {
        self.all_mentioning(mention).filter(|user| self.project.is_evidence(user.unit))
    }

    fn all_mentioning(&self, mention: Mention) -> impl Iterator<Item = ItemId> {
        read(Input::Mention(mention));
        let table = self.mentioners.get_or_init(|| Mentioners::new(self.whole));
        let bucket = Mentioners::bucket(mention);
        let entries = &table.entries[table.starts[bucket] as usize..table.starts[bucket + 1] as usize];
        entries.iter().filter(move |(its, _)| *its == mention).map(|(_, id)| *id)
    }

    /// The imports that rename a function from or to `name`, in the files that name a GPU library.
    fn renamings(&self, name: &str) -> impl Iterator<Item = (UnitId, &'p Import)> {
        read(Input::Name(name));
        let whole = self.whole;
        let all = self.renamings.get_or_init(|| {
            let mut all = Renamings::default();
            let names_gpu = |unit: &Unit| whole.sources.get(unit.file).is_some_and(|file| file.words().name_gpu);
            for id in
                whole.unit_ids().filter(|&id| whole.unit(id).language == Language::Rust && names_gpu(whole.unit(id)))
            {
                for (position, import) in whole.unit(id).imports.get().iter().enumerate() {
                    import
                        .renaming()
                        .into_iter()
                        .flatten()
                        .for_each(|name| all.entry(name.clone()).or_default().push((id, position)));
                }
            }
            all
        });
        all.get(name)
            .into_iter()
            .flatten()
            .map(move |&(unit, position)| (unit, &whole.unit(unit).imports.get()[position]))
    }

    pub fn language(&self, id: ItemId) -> Language {
        self.project.language(id.unit)
    }

    /// How close two units are, higher being closer: one crate first, then shared folders.
    pub fn nearness(&self, from: UnitId, to: UnitId) -> (bool, usize) {
        let shared = match (self.project.file(from), self.project.file(to)) {
            (Some(from), Some(to)) => {
                from.path.iter().zip(&to.path).take_while(|(ours, theirs)| ours == theirs).count()
            }
            _ => 0,
        };
        (self.crates.same_package(from, to), shared)
    }

    /// Those of `candidates` that are closest to `from`.
    pub fn nearest(&self, from: UnitId, mut candidates: Vec<ItemId>) -> Vec<ItemId> {
        if candidates.iter().any(|id| id.unit != candidates[0].unit) {
            if candidates.iter().any(|id| self.crates.same_package(from, id.unit)) {
                candidates.retain(|id| self.crates.same_package(from, id.unit));
            }
            let nearness: Vec<_> = candidates.iter().map(|id| self.nearness(from, id.unit)).collect();
            let (best, mut each) = (nearness.iter().max(), nearness.iter());
            candidates.retain(|_| each.next() == best);
        }
        candidates
    }
}

/// Every mention in the project, bucketed by a counting sort: far cheaper to build than a map of lists.
struct Mentioners {
    starts: Vec<u32>,
    entries: Vec<(Mention, ItemId)>,
}

impl Mentioners {
    const BUCKETS: usize = 1 << 15;

    fn new(project: &Project) -> Self {
        let all = || {
            project
                .items()
                .filter_map(|(id, item)| Some((id, item.function()?)))
                .flat_map(|(id, function)| function.mentions.iter().map(move |&mention| (mention, id)))
        };
        let mut starts = vec![0u32; Self::BUCKETS + 1];
        all().for_each(|(mention, _)| starts[Self::bucket(mention) + 1] += 1);
        for bucket in 0..Self::BUCKETS {
            starts[bucket + 1] += starts[bucket];
        }
        let mut entries =
            vec![(Mention::chevrons(), ItemId { unit: UnitId(0), index: 0 }); starts[Self::BUCKETS] as usize];
        let mut next = starts.clone();
        all().for_each(|entry| {
            let slot = &mut next[Self::bucket(entry.0)];
            entries[*slot as usize] = entry;
            *slot += 1;
        });
        Mentioners { starts, entries }
    }

    fn bucket(mention: Mention) -> usize {
        mention.bits() as usize % Self::BUCKETS
    }
}
