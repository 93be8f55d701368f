//! What is kept from one audit of a project for the next, and what an edit takes away from it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::memo::{Input, Ledger};
use super::resolve::{Demand, Reaches, Resolver};
use super::{Analysis, Graph, Host, Run, Tables};
use crate::model::{FileId, Gap, Item, Language, Mention, Project, SourceFile, Span, Unit, UnitId};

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
        let mut resolver = Resolver::new(project, &self.tables.resolve);
        if let Some((last, reaches)) = &last {
            let changed: Vec<_> = project.unit_ids().flat_map(|unit| changes_of(unit, last, project)).collect();
            let keeps_names = changed.iter().all(|input| matches!(input, Input::Text(_) | Input::Item(_)));
            let renumbered: FxHashSet<_> = changed
                .iter()
                .filter_map(|input| if let Input::Interface(unit) = input { Some(*unit) } else { None })
                .collect();
            self.ledger.invalidate(changed);
            if keeps_names {
                resolver.reaches = reaches.clone();
            } else {
                self.ledger.invalidate(self.ledger.track(|| resolver.reaches_changed_since(reaches)));
            }
            let graph = Graph::new(&resolver, Host::new(&resolver, &self.tables.host), &self.tables.graph);
            self.ledger
                .invalidate(self.ledger.track(|| graph.goals_changed(|function| renumbered.contains(&function.unit))));
        }
        let result = self.ledger.track(|| work(&Analysis::new(&resolver, &self.tables, run)));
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
                && (lowered.contains(&new.id) || old.text == new.text)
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

fn changes_of<'p>(id: UnitId, before: &'p Project, after: &'p Project) -> Vec<Input<'p>> {
    let (old, new) = (before.unit(id), after.unit(id));
    let (Some(old_file), Some(new_file)) = (before.sources.get(old.file), after.sources.get(new.file)) else {
        return Vec::new();
    };
    if std::ptr::eq(old, new) && Arc::ptr_eq(old_file, new_file) {
        return Vec::new();
    }
    let mut changed = vec![Input::Text(id)];
    changed.extend((!old_file.words().is_like(new_file.words())).then_some(Input::Words(id)));
    let mentions = |item: &Item| {
        item.function().into_iter().flat_map(|function| &function.mentions).copied().collect::<FxHashSet<Mention>>()
    };
    let (old_range, new_range) = difference(&old_file.text, &new_file.text);
    let (start, end, has_moved) = (old_range.start, old_range.end, old_range.end != new_range.end);
    let is_alike = |(old, new): (&Item, &Item)| old.name == new.name && old.module == new.module;
    let keeps_interface = old_file.text != new_file.text
        && is_in_one_body(old, old_file, old_range)
        && is_in_one_body(new, new_file, new_range)
        && old.items.len() == new.items.len()
        && old.items.iter().zip(&new.items).all(is_alike)
        && old.imports.get() == new.imports.get();
    if !keeps_interface || changed.len() > 1 {
        let imports =
            [old, new].into_iter().filter(|unit| unit.language == Language::Rust).flat_map(|unit| unit.imports.get());
        changed.extend(imports.filter_map(crate::model::Import::renaming).flatten().map(|name| Input::Name(name)));
    }
    if keeps_interface {
        // An item before the edit keeps its positions, and so do the macros that it uses.
        let is_touched =
            |item: &Item| item.span.file != old.file || start <= item.span.end && (has_moved || item.span.start <= end);
        changed.extend(before.items_of(id).filter(|(_, item)| is_touched(item)).map(|(item, _)| Input::Item(item)));
        let differing = old
            .items
            .iter()
            .zip(&new.items)
            .filter(|(old, new)| old.function().map(|it| &it.mentions) != new.function().map(|it| &it.mentions));
        changed.extend(differing.flat_map(|(old, new)| &mentions(old) ^ &mentions(new)).map(Input::Mention));
    } else {
        changed.extend([Input::Interface(id), Input::AnyInterface]);
        changed.extend(before.items_of(id).map(|(item, _)| Input::Item(item)));
        for item in old.items.iter().chain(&new.items) {
            changed.extend(mentions(item).into_iter().map(Input::Mention).chain([Input::Name(&item.name)]));
        }
    }
    changed
}

/// The one stretch of each text in which they differ.
fn difference(old: &str, new: &str) -> (Range<u32>, Range<u32>) {
    let is_same = |(before, after): &(&u8, &u8)| before == after;
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let head = old.iter().zip(new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    (head as u32..(old.len() - tail) as u32, head as u32..(new.len() - tail) as u32)
}

/// Whether the stretch lies between the braces of each item that it touches, and touches one.
fn is_in_one_body(unit: &Unit, file: &SourceFile, edit: Range<u32>) -> bool {
    let braces = |item: &Item| match unit.language {
        Language::Rust => item.function()?.braces,
        Language::Cuda => item
            .function()
            .filter(|function| function.body.is_some() && unit.embedded.is_none())
            .and_then(|_| file.c_body(Span { start: item.name_span.end, ..item.span })),
    };
    let mut touched = unit
        .items
        .iter()
        .filter(|item| item.span.file == unit.file && item.span.start <= edit.end && edit.start <= item.span.end)
        .peekable();
    touched.peek().is_some()
        && touched.all(|item| braces(item).is_some_and(|braces| braces.start < edit.start && edit.end < braces.end))
}
