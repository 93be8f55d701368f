//! Finds the CUDA source that the build needs and the checkout lacks.

mod lack;
mod recipes;

use super::Workspace;
use crate::analysis::Analysis;
use crate::analysis::facts::scripts::{Demand, Input, Script, Supplies};
use crate::model::{FileId, Language, Linkage, Span, UnitId};
use crate::rules::{Lack, MissingSource};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An input that is not there, and the unit that takes it.
struct Hollow {
    unit: UnitId,
    span: Span,
    /// The outermost file or folder that is lacking, from the root.
    path: PathBuf,
}

/// Each cause once, and only if launches that could come to it have no kernel, or imports no C side.
pub fn sources(analysis: &Analysis, workspace: &Workspace) -> Vec<MissingSource> {
    let scripts = analysis.scripts.all();
    let hollows = hollows(analysis, workspace, &scripts);
    if hollows.is_empty() {
        return Vec::from_iter(without_any_source(analysis, workspace, &scripts));
    }
    let (project, crates) = (analysis.project, &analysis.resolver.index.crates);
    let kernelless = kernelless_launches(analysis);
    let units: FxHashMap<FileId, _> = project.unit_ids().map(|unit| (project.unit(unit).file, unit)).collect();
    let missing = |((_, lack), takers): ((PathBuf, Lack), Vec<Hollow>)| {
        let uses = |unit, taker: &Hollow| crates.same_package(unit, taker.unit) || crates.sees(unit, taker.unit);
        let reaches = |span: &Span| units.get(&span.file).is_some_and(|&unit| takers.iter().any(|it| uses(unit, it)));
        let launches: Vec<_> = kernelless.iter().copied().filter(reaches).collect();
        let imports = if launches.is_empty() { unbound_imports(analysis, &takers, lack) } else { Vec::new() };
        let span = takers.first().filter(|_| !launches.is_empty() || !imports.is_empty())?.span;
        let paths: BTreeSet<_> = takers.iter().map(|taker| workspace.shown(&taker.path)).collect();
        Some(MissingSource { span, paths: Vec::from_iter(paths), lack, launches, imports })
    };
    hollows.into_iter().filter_map(missing).collect()
}

/// The functions that the takers' packages import, and that neither the project's C code nor a CUDA library has.
/// A few among many that are bound may be the system's, so they count only when a submodule is lacking.
fn unbound_imports(analysis: &Analysis, takers: &[Hollow], lack: Lack) -> Vec<Span> {
    let (project, index) = (analysis.project, &analysis.resolver.index);
    let is_taker = |&unit: &UnitId| takers.iter().any(|taker| index.crates.same_package(unit, taker.unit));
    let items = project.units_in(Language::Rust).filter(is_taker).flat_map(|unit| project.items_of(unit));
    let imports = items.filter_map(|(_, item)| match &item.function()?.linkage {
        Linkage::Imported(symbol) if !["cu", "nccl", "nvrtc"].iter().any(|library| symbol.starts_with(library)) => {
            Some((item.name_span, symbol))
        }
        _ => None,
    });
    let (unbound, bound): (Vec<_>, Vec<_>) =
        imports.partition(|(_, symbol)| index.named(symbol).iter().all(|&it| index.language(it) == Language::Rust));
    let counts = unbound.len() > bound.len() || lack == Lack::Submodule;
    unbound.into_iter().filter(|_| counts).map(|(span, _)| span).collect()
}

fn kernelless_launches(analysis: &Analysis) -> Vec<Span> {
    let launches = analysis.linker.sites(&|_| true).launches.into_iter();
    launches.filter(|site| site.unchecked.is_some() && site.targets.is_empty()).map(|site| site.span).collect()
}

/// A project that compiles its kernels outside Cargo, and has none. The first launch stands for the place.
fn without_any_source(analysis: &Analysis, workspace: &Workspace, scripts: &[Arc<Script>]) -> Option<MissingSource> {
    let project = analysis.project;
    if project.sources.iter().any(|file| file.path.extension().is_some_and(|extension| extension == "cu"))
        || scripts.iter().any(|script| script.supplies.downloads || script.supplies.runs_generator)
    {
        return None;
    }
    let launches = kernelless_launches(analysis);
    let span = *launches.first().filter(|_| !lack::has_kernel_file(workspace, Path::new("")))?;
    let paths = vec![workspace.shown(&recipes::first(workspace)?)];
    Some(MissingSource { span, paths, lack: Lack::AllOfRecipe, launches, imports: Vec::new() })
}

/// By folder, since files that are lacking side by side have one cause.
fn hollows(
    analysis: &Analysis,
    workspace: &Workspace,
    scripts: &[Arc<Script>],
) -> BTreeMap<(PathBuf, Lack), Vec<Hollow>> {
    let (project, crates) = (analysis.project, &analysis.resolver.index.crates);
    let mut hollows = BTreeMap::<_, Vec<_>>::new();
    let mut judge = |unit: UnitId, input: &Input, supplies: Option<&Supplies>| {
        let (path, lack) = lack::of(workspace, input)?;
        let is_made =
            supplies.is_some_and(|it| it.downloads || it.runs_generator && lack != Lack::Submodule || it.makes(input));
        let name = path.file_stem()?.to_string_lossy();
        let spells_it = |literal: &&Span| project.sources.text(**literal).contains(&*name);
        let span = *input.literals.iter().find(spells_it).or(input.literals.last()).filter(|_| !is_made)?;
        let is_file = input.demand == Demand::File && input.place == path;
        let folder = if is_file { path.with_file_name("") } else { path.clone() };
        hollows.entry((folder, lack)).or_default().push(Hollow { unit, span, path });
        Some(())
    };
    for script in scripts {
        script.supplies.inputs.iter().for_each(|input| _ = judge(script.unit, input, Some(&script.supplies)));
    }
    for unit in project.units_in(Language::Rust) {
        for input in analysis.scripts.included_by(unit) {
            let script = scripts.iter().find(|script| crates.same_package(script.unit, unit));
            judge(unit, &input, script.map(|script| &script.supplies));
        }
    }
    hollows
}
