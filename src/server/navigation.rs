//! From a launch, a kernel's name or an FFI declaration to the CUDA source.

use super::positions;
use crate::audit::{self, Scope, Workspace};
use crate::model::{Definition, Location, Map, MappedSite, Report};
use crate::report::map::signature;
use lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind, Position};
use std::path::Path;

/// A launch that is generic over types reaches many kernels, and they look alike.
const MOST_SHOWN: usize = 8;

/// The definitions that the code at `position` stands for. `path` is relative to the root.
pub fn targets(workspace: &mut Workspace, path: &Path, position: Position) -> Vec<(Location, Definition)> {
    let Some(file) = workspace.tree.get(path).cloned() else { return Vec::new() };
    let offset = positions::offset(&file.text, position) as u32;
    let mut map = Map::default();
    audit::add_to_map(workspace, &Scope::from_iter([path.to_owned()]), &mut map, &mut Report::default());

    let is_here = |place: &Location| place.file.id == file.id && (place.span.start..=place.span.end).contains(&offset);
    let is_on_line = |place: &Location| place.file.id == file.id && place.start.line == position.line.saturating_add(1);
    let sites = map.names.iter().chain(&map.launches).chain(&map.ffi).filter(|site| !site.targets.is_empty());
    let narrowest = |fits: &dyn Fn(&Location) -> bool| -> Option<&MappedSite> {
        sites.clone().filter(|site| fits(&site.location)).min_by_key(|site| site.location.span.len())
    };
    match narrowest(&is_here).or_else(|| narrowest(&is_on_line)) {
        Some(site) => site.targets.clone(),
        None => map.kernels.iter().filter(|(place, _)| is_here(place)).cloned().collect(),
    }
}

pub fn hover(targets: &[(Location, Definition)]) -> Option<Hover> {
    let describe = |(place, definition): &(Location, Definition)| {
        format!("// {}:{}\n{}", place.file.display_path(), place.start.line, signature(definition))
    };
    let mut parts: Vec<_> = targets.iter().take(MOST_SHOWN).map(describe).collect();
    parts.extend((targets.len() > MOST_SHOWN).then(|| format!("// and {} more", targets.len() - MOST_SHOWN)));
    // A backtick in a path must not end the block.
    let value = format!("```cpp\n{}\n```", parts.join("\n").replace('`', "'"));
    let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value });
    (!targets.is_empty()).then_some(Hover { contents, range: None })
}
