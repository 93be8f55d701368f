//! Finds the CUDA source that the build needs and the checkout lacks.

mod inputs;
mod spelling;

use super::Workspace;
use crate::analysis::Analysis;
use crate::model::{FileId, Language, Package, Span, UnitId};
use crate::rules::{Lack, MissingSource};
use crate::source::root;
use inputs::{Build, Input};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// An input that is not there, and the unit that takes it.
struct Hollow {
    unit: UnitId,
    span: Span,
    /// The outermost file or folder that is lacking, from the root.
    path: PathBuf,
}

/// Each cause once, and only if launches that could come to it have no kernel.
pub fn sources(analysis: &Analysis, workspace: &Workspace) -> Vec<MissingSource> {
    let hollows = hollows(analysis, workspace);
    if hollows.is_empty() {
        return Vec::new();
    }
    let (project, crates) = (analysis.project, &analysis.resolver.index.crates);
    let boundary = analysis.linker.sites(&|_| true);
    let units: FxHashMap<FileId, _> = project.unit_ids().map(|unit| (project.unit(unit).file, unit)).collect();
    let kernelless = boundary.launches.iter().filter(|site| site.unchecked.is_some() && site.targets.is_empty());
    let missing = |((_, lack), takers): ((PathBuf, Lack), Vec<Hollow>)| {
        let uses = |unit, taker: &Hollow| crates.same_package(unit, taker.unit) || crates.sees(unit, taker.unit);
        let reaches = |span: &Span| units.get(&span.file).is_some_and(|&unit| takers.iter().any(|it| uses(unit, it)));
        let launches: Vec<_> = kernelless.clone().map(|site| site.span).filter(reaches).collect();
        let span = takers.first().filter(|_| !launches.is_empty())?.span;
        let paths: BTreeSet<_> = takers.iter().map(|taker| workspace.shown(&taker.path)).collect();
        Some(MissingSource { span, paths: Vec::from_iter(paths), lack, launches })
    };
    hollows.into_iter().filter_map(missing).collect()
}

/// By folder, since files that are lacking side by side have one cause.
fn hollows(analysis: &Analysis, workspace: &Workspace) -> BTreeMap<(PathBuf, Lack), Vec<Hollow>> {
    let (project, crates) = (analysis.project, &analysis.resolver.index.crates);
    let mut hollows = BTreeMap::<_, Vec<_>>::new();
    let mut judge = |unit: UnitId, input: &Input, build: &Build| {
        let lacks: Option<Vec<_>> = input.places.iter().map(|place| lack(workspace, place, input.is_folder)).collect();
        let (path, lack) = lacks?.pop()?;
        let is_made = build.downloads
            || build.runs_generator && lack != Lack::Submodule
            || input.places.iter().any(|place| build.writes(place));
        let name = path.file_stem()?.to_string_lossy();
        let spells_it = |literal: &&Span| project.sources.text(**literal).contains(&*name);
        let span = *input.literals.iter().find(spells_it).or(input.literals.last()).filter(|_| !is_made)?;
        let is_file = !input.is_folder && input.places.contains(&path);
        let folder = if is_file { path.with_file_name("") } else { path.clone() };
        hollows.entry((folder, lack)).or_default().push(Hollow { unit, span, path });
        Some(())
    };
    let script_units: Vec<_> = project.unit_ids().filter(|&unit| crates.is_script(unit)).collect();
    let mut builds = FxHashMap::default();
    for &(script, package) in &crates.scripts {
        let units = script_units.iter().filter(|&&unit| crates.same_package(unit, script));
        let build = Build::of(package, units.map(|&unit| project.unit(unit)));
        build.inputs.iter().for_each(|input| _ = judge(script, input, &build));
        builds.insert(&package.dir, build);
    }
    let (no_package, no_build) = (Package::default(), Build::default());
    for unit in project.unit_ids().filter(|&unit| project.unit(unit).language == Language::Rust) {
        let file = project.sources.get(project.unit(unit).file);
        let Some(file) = file.filter(|file| file.text.contains("include_") && file.text.contains(".cu")) else {
            continue;
        };
        let package = crates.package(unit).unwrap_or(&no_package);
        for input in Input::included_by(project.unit(unit), &file.path.with_file_name(""), package) {
            judge(unit, &input, builds.get(&package.dir).unwrap_or(&no_build));
        }
    }
    hollows
}

/// If `place` has no content, the outermost file or folder on the way to it that has none.
fn lack(workspace: &Workspace, place: &Path, is_folder: bool) -> Option<(PathBuf, Lack)> {
    if let Some(file) = workspace.tree.get(place) {
        return file.text.trim().is_empty().then(|| (place.to_owned(), Lack::Empty));
    }
    let is_there = |full: &Path| workspace.snapshot.exists(full) && !workspace.snapshot.lacks_source(full);
    let has_content = |folder: &Path| {
        let is_visible = |path: &PathBuf| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
        let entries = workspace.root.join(folder).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(is_visible).any(|entry| is_there(&entry))
            || workspace.tree.paths().any(|path| path.starts_with(folder))
    };
    if if is_folder { has_content(place) } else { is_there(&workspace.root.join(place)) } {
        return None;
    }
    let above = place.ancestors().skip(1).take_while(|folder| folder.file_name().is_some() && !has_content(folder));
    let outermost = above.last().unwrap_or(place);
    // The folders above a submodule may be absent with it.
    let submodule =
        place.ancestors().find(|it| it.starts_with(outermost) && root::is_submodule(&workspace.root.join(it)));
    Some(match submodule {
        Some(submodule) => (submodule.to_owned(), Lack::Submodule),
        None if is_there(&workspace.root.join(outermost)) => (outermost.to_owned(), Lack::Empty),
        None => (outermost.to_owned(), Lack::Absent),
    })
}
