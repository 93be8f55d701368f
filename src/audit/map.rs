//! Locates the boundary of one project.

use super::locate::Locator;
use super::panics::{contained, or_failure};
use super::{Scope, Workspace, trouble};
use crate::analysis::Run;
use crate::model::{Definition, Location, Map, MappedSite, Report, Site};

pub fn add_to_map(workspace: &mut Workspace, scope: &Scope, map: &mut Map, report: &mut Report) {
    let project = workspace.project();
    let shown = scope.files(&project.sources);
    let (boundary, gaps) = workspace.analyse(&project, &Run::default(), &shown, |analysis, _| {
        contained(|| analysis.linker.inspected(analysis.linker.boundary(&|file| shown.contains(&file))))
    });
    let boundary = or_failure(boundary, "the map of the boundary", report);
    trouble::parse_named(workspace, &project, scope);
    trouble::add(workspace, &project, scope, report);
    report.coverage.add(trouble::files_audited(&project, &shown).count(), &boundary);

    let locator = Locator::new(workspace, &project);
    trouble::add_gaps(gaps, &project, &locator, report);
    let define = |definition: Definition| Some((locator.location(definition.span)?, definition));
    let locate = |site: Site| {
        let targets = site.targets.into_iter().filter_map(define).collect();
        let location = locator.location(site.span)?;
        Some(MappedSite { location, symbols: site.symbols, targets, unchecked: site.unchecked })
    };
    map.kernels.extend(boundary.kernels.into_iter().filter_map(define));
    map.launches.extend(boundary.launches.into_iter().filter_map(locate));
    map.names.extend(boundary.names.into_iter().filter_map(locate));
    map.ffi.extend(boundary.ffi.into_iter().filter_map(locate));

    let order = |location: &Location| (location.path.clone(), location.start);
    map.kernels.sort_by_cached_key(|(location, kernel)| (order(location), kernel.name.clone()));
    for sites in [&mut map.launches, &mut map.ffi] {
        sites.sort_by_cached_key(|site| (order(&site.location), site.symbols.clone()));
    }
}
