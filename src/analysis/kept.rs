//! What is kept from one audit of a project for the next, and what an edit takes away from it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::memo::{Ledger, Upheaval};
use super::resolve::{Demand, Reaches, Resolver};
use super::{Analysis, Run, Tables, changes};
use crate::model::{FileId, FileKind, Gap, Project, SourceFile, Unit};

#[derive(Default)]
pub struct Kept {
    tables: Tables,
    ledger: Ledger,
    /// The project that the tables are about.
    last: Option<(Project, Reaches)>,
}

impl Kept {
    /// Analyses a project for the only time. Nothing is recorded, and nothing freed, since the process is about to end.
    /// Findings that touch none of the `wanted` files may be left out.
    pub fn once<T>(
        project: &Project,
        run: &Run,
        wanted: &FxHashSet<FileId>,
        work: impl FnOnce(&Analysis) -> T,
    ) -> (T, Vec<Gap>) {
        let tables = std::mem::ManuallyDrop::new(Tables::default());
        let mut resolver = std::mem::ManuallyDrop::new(Resolver::new(project, &tables.resolve));
        resolver.demand = Demand::of(&resolver, wanted);
        (work(&Analysis::new(&resolver, &tables, run)), resolver.gaps.all())
    }

    /// Analyses a project with every earlier result that its edits leave true. The gaps are those of the new work.
    pub fn again<T>(&mut self, project: &Project, run: &Run, work: impl FnOnce(&Analysis) -> T) -> (T, Vec<Gap>) {
        let last = self.last.take().filter(|(last, _)| has_same_frame(last, project) && !self.ledger.is_worn());
        if last.is_none() {
            *self = Kept::default();
        }
        let resolver = Resolver::new(project, &self.tables.resolve);
        let analysis = Analysis::new(&resolver, &self.tables, run);
        if let Some((last, reaches)) = &last {
            let changed = changes::between(last, project);
            let is_function = |id| resolver.project.declaration(id).function().is_some();
            self.ledger
                .invalidate(self.tables.forget_facts(&Upheaval::of(&changed, is_function)).into_iter().chain(changed));
            self.ledger.invalidate(self.ledger.track(|| resolver.reaches_changed_since(reaches)));
            // One fact may rest on another.
            while self.ledger.invalidate(self.ledger.track(|| analysis.changed_facts())) {}
        }
        let result = self.ledger.track(|| work(&analysis));
        self.last = Some((project.clone(), resolver.reaches.clone()));
        (result, resolver.gaps.all())
    }
}

/// Whether the two have the same files, units, modules, packages and options, none of which a result is said to read.
fn has_same_frame(old: &Project, new: &Project) -> bool {
    let lowered: FxHashSet<_> = new.units.iter().map(|unit| unit.file).collect();
    let is_same_file = |(old, new): (&Arc<SourceFile>, &Arc<SourceFile>)| {
        Arc::ptr_eq(old, new)
            || old.id == new.id
                && old.path == new.path
                && old.kind == new.kind
                && (lowered.contains(&new.id) || new.kind == FileKind::Rust || old.text == new.text)
    };
    let is_same_unit = |(old, new): (&Arc<Unit>, &Arc<Unit>)| {
        old.file == new.file && old.language == new.language && old.modules == new.modules
    };
    let is_same_options = |(file, options)| old.options.nested.get(file).is_some_and(|its| Arc::ptr_eq(its, options));
    old.sources.iter().count() == new.sources.iter().count()
        && old.sources.iter().zip(new.sources.iter()).all(is_same_file)
        && old.units.len() == new.units.len()
        && old.units.iter().zip(&new.units).all(is_same_unit)
        && old.packages == new.packages
        && Arc::ptr_eq(&old.options.root, &new.options.root)
        && old.options.nested.len() == new.options.nested.len()
        && new.options.nested.iter().all(is_same_options)
}
