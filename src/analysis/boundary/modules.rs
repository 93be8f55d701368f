//! Which of the project's files a loaded module is made from.

use super::Linker;
use crate::analysis::limits::Limit;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::api::Api;
use crate::analysis::term::{Key, Kind, Value};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Default)]
pub struct ModuleSource {
    pub units: Vec<UnitId>,
    /// It is read from a file that has no source in the project.
    pub has_foreign_file: bool,
    /// Part of it is unknown, or was only guessed from a name.
    pub is_uncertain: bool,
    /// PTX or CUDA in a string that was not parsed, which may define anything that it spells.
    pub unparsed: Vec<Name>,
}

/// The units of each file stem, and the string literals that are units.
#[derive(Default)]
pub struct SourceIndex {
    by_stem: FxHashMap<String, Vec<UnitId>>,
    embedded: FxHashMap<(FileId, u32), UnitId>,
}

impl Linker<'_> {
    pub(super) fn module_source(&self, module: &Value, from: UnitId) -> ModuleSource {
        let (mut found, mut pending, mut seen) =
            (ModuleSource::default(), vec![module.clone()], FxHashSet::<Key>::default());
        let is_keyed =
            |value: &Value| matches!(value.kind(), Kind::Element { index: Some(key), .. } if key.ty == Ty::Text);
        while let Some(value) = pending.pop() {
            for (_, source) in
                self.origin.sources_until(&value, &is_keyed).into_iter().filter(|(_, source)| seen.insert(source.key()))
            {
                match source.kind() {
                    Kind::Image { content, .. } => pending.push(content.clone()),
                    Kind::File(path) => self.add_files(path, from, &mut found),
                    Kind::Text(_, literal) if let Some(unit) = self.embedded_unit(*literal) => found.units.push(unit),
                    Kind::Text(code, _) if code.contains(['(', '\n']) => found.unparsed.push(code.clone()),
                    Kind::Text(..) | Kind::Join(_)
                        if may_end_as_path(&source)
                            && self.origin.texts(&source).iter().all(|text| file_of(text).is_some()) =>
                    {
                        self.add_files(&source, from, &mut found)
                    }
                    Kind::Derived { .. } if self.origin.exported(&source).is_some() => {
                        self.add_files(&source, from, &mut found)
                    }
                    Kind::Text(alias, _) if let Some(images) = self.module_aliases().get(alias) => {
                        pending.extend(images.iter().cloned())
                    }
                    Kind::Text(name, _) | Kind::Constant(name) | Kind::Record { name, definition: None, .. }
                        if !source.ty.is_number() =>
                    {
                        found.units.extend(self.units_with_stem(&snake_case(name), from));
                        found.is_uncertain |= !name.trim().is_empty();
                    }
                    Kind::Join(parts) => {
                        found.is_uncertain |= parts.iter().any(|part| part.ty.is_number());
                        pending.extend(parts.iter().filter(|part| !part.ty.is_number()).cloned());
                    }
                    Kind::Element { index: Some(key), .. } if is_keyed(&source) => pending.push(key.clone()),
                    kind => {
                        found.is_uncertain = true;
                        if matches!(kind, Kind::Record { .. } | Kind::List(_) | Kind::Derived { .. }) {
                            kind.each_part(&mut |part| {
                                pending.extend(
                                    (!part.ty.is_number()
                                        && !matches!(part.kind(), Kind::Param { .. } | Kind::Field { .. })
                                        || part.ty == Ty::Text)
                                        .then(|| part.clone()),
                                )
                            });
                        }
                    }
                }
            }
            if !self.resolver.gaps.allow(Limit::Sources, seen.len(), module.span) {
                found.is_uncertain = true;
                break;
            }
        }
        found.units.sort_unstable();
        found.units.dedup();
        found
    }

    fn add_files(&self, path: &Value, from: UnitId, found: &mut ModuleSource) {
        for text in self.origin.paths(path) {
            match file_of(&text).flatten().map(|stem| self.units_with_stem(stem, from)) {
                // A namesake without kernels is not what the image was built from.
                Some(units) if !units.iter().any(|&unit| self.may_define_kernels(unit)) => {
                    found.has_foreign_file = true
                }
                Some(units) => found.units.extend(units),
                None => found.is_uncertain = true,
            }
        }
    }

    fn may_define_kernels(&self, unit: UnitId) -> bool {
        let has_host_code = || self.project.declarations_of(unit).any(|(id, _)| self.resolver.is_host_function(id));
        self.project.declarations_of(unit).any(|(id, _)| self.is_kernel(id)) || !has_host_code()
    }

    pub(super) fn is_in_module(&self, kernel: ItemId, module: &ModuleSource) -> bool {
        let own = self.project.unit(kernel.unit);
        module.units.iter().any(|&unit| {
            unit == kernel.unit || own.embedded.is_none() && self.project.unit(unit).includes.contains(&own.file)
        })
    }

    fn source_index(&self) -> Arc<SourceIndex> {
        self.tables.sources.get(|| {
            let mut index = SourceIndex::default();
            for id in self.project.units_in(Language::Cuda) {
                let stem =
                    self.project.file(id).filter(|file| file.kind.is_cuda()).and_then(|file| file.path.file_stem());
                let is_in_rust = self.project.file(id).is_some_and(|file| file.kind == crate::model::FileKind::Rust);
                match (is_in_rust.then(|| self.project.whole_unit(id).embedded).flatten(), stem) {
                    (Some(literal), _) => drop(index.embedded.insert((literal.file, literal.start), id)),
                    (None, Some(stem)) => {
                        index.by_stem.entry(stem.to_string_lossy().to_lowercase()).or_default().push(id)
                    }
                    (None, None) => {}
                }
            }
            index
        })
    }

    fn embedded_unit(&self, literal: Span) -> Option<UnitId> {
        self.source_index().embedded.get(&(literal.file, literal.start)).copied()
    }

    fn units_with_stem(&self, stem: &str, from: UnitId) -> Vec<UnitId> {
        let mut units = self.source_index().by_stem.get(&stem.to_lowercase()).cloned().unwrap_or_default();
        let is_near = |&unit: &UnitId| self.resolver.index.crates.same_package(from, unit);
        if units.iter().any(is_near) {
            units.retain(is_near);
        }
        units
    }

    /// The modules that are loaded under each name.
    fn module_aliases(&self) -> Arc<FxHashMap<Name, Vec<Value>>> {
        self.tables.aliases.get(|| {
            let mut aliases: FxHashMap<Name, Vec<Value>> = FxHashMap::default();
            for loader in
                self.resolver.functions_calling(|api| matches!(api, Api::Load(entry) if entry.module.is_some()))
            {
                for (alias, image) in &self.host.summary(loader).modules {
                    let names = self.origin.texts(alias);
                    // Where both vary together, each name has its own image.
                    let image_of = |name: &crate::analysis::origin::Text| match image.kind() {
                        Kind::Image { content, .. } => content.under(&name.guard),
                        _ => image.clone(),
                    };
                    names
                        .iter()
                        .filter_map(|name| Some((name.whole()?, image_of(name))))
                        .for_each(|(name, image)| aliases.entry(name.into()).or_default().push(image));
                }
            }
            aliases
        })
    }
}

const ENDINGS: [&str; 5] = ["ptx", "cubin", "fatbin", "cu", "cuh"];

/// False if its last literal shows that no spelling is a path, which spares the search for its other parts.
fn may_end_as_path(text: &Value) -> bool {
    let Kind::Join(parts) = text.kind() else { return true };
    let Some(Kind::Text(last, _)) = parts.last().map(Value::kind) else { return true };
    let last = last.trim_end_matches('\0');
    ENDINGS.iter().any(|ending| last.ends_with(ending) || ending.ends_with(last))
}

/// `Some` if the text is the path of device code, with the file's stem if that is known.
fn file_of(path: &crate::analysis::origin::Text) -> Option<Option<&str>> {
    let ending = path.pieces().next_back()?;
    let (before, _) = ending.rsplit_once('.').filter(|(_, kind)| ENDINGS.contains(kind))?;
    let file = before.rsplit_once(['/', '\\']).map(|(_, file)| file).or(path.whole().map(|_| before));
    Some(file.and_then(|file| file.split('.').next()))
}

/// `FlashAttn` and `FLASH_ATTN_PTX` as `flash_attn`.
fn snake_case(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !words.is_empty() && name.contains(char::is_lowercase) {
            words.push('_');
        }
        words.extend(letter.to_lowercase());
    }
    words.trim_end_matches("_ptx").trim_end_matches("_cubin").into()
}
