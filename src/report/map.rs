//! The output of `foxaudit map`.

use super::table;
use super::text::{self, Palette, inert, leading_path};
use crate::model::{Definition, Location, Map, MappedSite};
use serde_json::{Value, json};

/// How many of a site's kernels the table names.
const MOST_NAMED: usize = 3;

pub fn table(map: &Map, palette: Palette) -> String {
    [kernels(map, palette), sites("Launches", &map.launches, palette), sites("FFI declarations", &map.ffi, palette)]
        .join("\n")
}

fn kernels(map: &Map, palette: Palette) -> String {
    let analysed = map.kernels.iter().filter(|(_, kernel)| obstacle(kernel).is_none()).count();
    let mut text = palette.bold(&format!("Kernels: {}, of which {analysed} analysed", map.kernels.len())) + "\n";
    let rows: Vec<_> = map.kernels.iter().map(|(location, kernel)| [place(location), signature(kernel)]).collect();
    for (line, (_, kernel)) in table::render("  ", &rows).split_inclusive('\n').zip(&map.kernels) {
        text += line;
        if let Some(obstacle) = obstacle(kernel) {
            text += &format!("      not analysed: {obstacle}\n");
        }
    }
    text
}

fn obstacle(kernel: &Definition) -> Option<&'static str> {
    kernel.inspection?.obstacle()
}

/// `name(type name, ...)`
pub fn signature(definition: &Definition) -> String {
    let params = definition.params.iter().map(|param| format!("{} {}", param.spelling, param.name));
    let params: Vec<_> = params.map(|param| param.trim_end().to_owned()).collect();
    format!("{}({})", definition.name, params.join(", "))
}

fn sites(title: &str, sites: &[MappedSite], palette: Palette) -> String {
    let checked = sites.iter().filter(|site| site.unchecked.is_none()).count();
    let mut text = palette.bold(&format!("{title}: {checked} of {} checked", sites.len())) + "\n";
    let rows: Vec<_> = sites.iter().map(row).collect();
    for (line, site) in table::render("  ", &rows).split_inclusive('\n').zip(sites) {
        text += line;
        if let Some(unchecked) = &site.unchecked {
            text += &format!("      why: {}\n      to check it: {}\n", inert(&unchecked.reason), unchecked.remedy);
        }
    }
    text
}

fn row(site: &MappedSite) -> [String; 4] {
    let status = if site.unchecked.is_none() { "checked" } else { "UNCHECKED" };
    let mut targets: Vec<_> = site.targets.iter().map(|(target, _)| place(target)).collect();
    targets.dedup();
    let targets = if targets.is_empty() { String::new() } else { format!("-> {}", some_of(&targets, 1)) };
    let names = if site.symbols.is_empty() { "?".to_owned() } else { some_of(&site.symbols, MOST_NAMED) };
    [status.to_owned(), place(&site.location), names, targets]
}

fn some_of(all: &[impl AsRef<str>], most: usize) -> String {
    let named = all.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if all.len() > most { format!("{named} and {} more", all.len() - most) } else { named }
}

fn place(location: &Location) -> String {
    format!("{}:{}", leading_path(&location.path), location.start.line)
}

pub fn json(map: &Map) -> String {
    let kernel = |(location, kernel): &(Location, Definition)| {
        let params = kernel.params.iter();
        let params = params.map(|param| json!({ "name": *param.name, "type": *param.spelling, "size": param.size }));
        let params: Vec<_> = params.collect();
        json!({
            "name": *kernel.name,
            "path": location.path,
            "line": location.start.line,
            "params": params,
            "analysed": obstacle(kernel).is_none(),
            "reason": obstacle(kernel),
        })
    };
    text::json(&json!({
        "version": 1,
        "kernels": map.kernels.iter().map(kernel).collect::<Vec<_>>(),
        "launches": map.launches.iter().map(site).collect::<Vec<_>>(),
        "ffi": map.ffi.iter().map(site).collect::<Vec<_>>(),
    }))
}

fn site(site: &MappedSite) -> Value {
    let targets = site.targets.iter().map(|(target, _)| json!({ "path": target.path, "line": target.start.line }));
    json!({
        "path": site.location.path,
        "line": site.location.start.line,
        "symbols": site.symbols.iter().map(|symbol| symbol.as_str()).collect::<Vec<_>>(),
        "checked": site.unchecked.is_none(),
        "reason": site.unchecked.as_ref().map(|unchecked| &unchecked.reason),
        "remedy": site.unchecked.as_ref().map(|unchecked| unchecked.remedy),
        "targets": targets.collect::<Vec<_>>(),
    })
}
