//! The names that are looked up, and that their module does not export.

use super::lookups::NameLookup;
use super::modules::ModuleSource;
use super::spelling::{Sketch, edits_between, is_variant_typo, type_words};
use crate::analysis::Analysis;

use crate::analysis::origin::Text;
use crate::analysis::value::{Key, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

pub struct UnknownKernel {
    pub span: Span,
    pub name: String,
    pub cause: Absence,
    /// The files that the module is made from, if that is known.
    pub module: Vec<UnitId>,
}

pub enum Absence {
    /// It is there, without `extern "C"`.
    Mangled(ItemId),
    /// Another module has it.
    Elsewhere(ItemId),
    NearMiss(ItemId),
    Missing,
}

impl Analysis<'_> {
    pub fn unknown_kernels(&self) -> Vec<UnknownKernel> {
        let lookups = self.lookups();

        let required = lookups.iter().filter(|lookup| !lookup.is_optional);
        let mut found: Vec<_> = required.flat_map(|lookup| self.unknown_in(lookup)).collect();
        // A loader with a cache has two look-ups, and the one that loads knows the module.
        found.sort_by_key(|unknown| unknown.module.is_empty());
        found
    }

    fn unknown_in(&self, lookup: &NameLookup) -> Vec<UnknownKernel> {
        const MOST_ABSENT: usize = 16;
        let from = lookup.function.unit;
        let module = lookup.module.as_ref().map(|module| self.module_source(module, from)).unwrap_or_default();
        let is_sure =
            !module.units.is_empty() && !module.is_uncertain && !module.has_foreign_file && module.unparsed.is_empty();
        let is_export = |id: &ItemId| self.has_plain_name(*id) && (!is_sure || self.is_in_module(*id, &module));
        let (present, absent): (Vec<_>, Vec<_>) =
            lookup.names.iter().partition(|(_, kernels)| kernels.iter().any(is_export));
        let is_ours = || {
            !module.units.is_empty() && !module.has_foreign_file
                || lookup.module.as_ref().is_some_and(|module| self.evidence().known_modules.contains(&module.key()))
                || !module.has_foreign_file && self.evidence().with_kernels.contains(&from)
        };
        let variants: Vec<_> = present.iter().map(|(text, _)| text.to_string()).collect();
        let mut found = Vec::new();
        // When no variant exists, the first few say it all.
        for (text, kernels) in absent.into_iter().take(if present.is_empty() { MOST_ABSENT } else { usize::MAX }) {
            let name = text.to_string();
            let own = kernels.iter().find(|&&id| self.is_in_module(id, &module));
            let namesake = own.or(kernels.iter().find(|&&id| self.has_plain_name(id))).or(kernels.first()).copied();
            let near = match &variants[..] {
                [] => self.near_miss(text, &module, from),
                _ => self.misspelt_variant(&name, &variants, &module),
            };
            let cause = match (namesake, near) {
                (Some(id), _) if !self.has_plain_name(id) => Absence::Mangled(id),
                (_, Some(near)) if kernels.is_empty() || self.is_in_module(near, &module) => Absence::NearMiss(near),
                (Some(id), _) => Absence::Elsewhere(id),
                (None, _) => Absence::Missing,
            };
            let is_evident = match cause {
                Absence::Mangled(id) => {
                    is_ours() || !module.has_foreign_file && self.index.crates.same_package(from, id.unit)
                }
                Absence::NearMiss(near) => {
                    is_ours() || !self.evidence().asked_for.contains(&near) && self.names_gpu(from)
                }
                Absence::Elsewhere(_) | Absence::Missing => {
                    present.is_empty() && is_ours() && !self.is_spelled_in(text, &module)
                }
            };
            let is_excused = || {
                self.evidence().probed.contains(&(from, name.clone()))
                    || name.starts_with("_Z")
                    || self.may_be_generated(text, &module, from)
            };
            if (is_evident || self.focus.removed_kernels.contains(name.as_str())) && !is_excused() {
                found.push(UnknownKernel { span: lookup.span, name, cause, module: module.units.clone() });
            }
        }
        found
    }

    /// Most runs on one file find every name, and never need the rest of the project's look-ups.
    fn evidence(&self) -> Arc<Evidence> {
        self.boundary.names.evidence.get((), || {
            let lookups = if self.concerns_everything() { self.lookups() } else { self.lookups_in(&|_| true).into() };
            let mut evidence = Evidence::default();
            for lookup in lookups.iter() {
                for (text, kernels) in &lookup.names {
                    evidence.probed.extend(lookup.is_optional.then(|| (lookup.function.unit, text.to_string())));
                    if !kernels.is_empty() {
                        evidence.known_modules.extend(lookup.module.as_ref().map(Value::key));
                        evidence.with_kernels.insert(lookup.function.unit);
                        evidence.asked_for.extend(kernels);
                    }
                }
            }
            Arc::new(evidence)
        })
    }

    /// An export that nothing asks for, and that differs from `name` by a slip in the part that the variants differ in.
    fn misspelt_variant(&self, name: &str, variants: &[String], module: &ModuleSource) -> Option<ItemId> {
        let shared =
            |variant: &String| name.bytes().zip(variant.bytes()).take_while(|(ours, theirs)| ours == theirs).count();
        let prefix = name.get(..variants.iter().map(shared).min()?)?;
        let is_reachable = |id: &ItemId| {
            self.has_plain_name(*id)
                && (module.units.is_empty() || module.is_uncertain || self.is_in_module(*id, module))
        };
        let sketch = Sketch::of(name);
        let alike =
            self.kernels_starting(prefix).iter().filter(|it| it.sketch.resembles(sketch) || it.name.starts_with(name));
        let mut close = alike.filter(|it| is_variant_typo(name, &it.name)).map(|it| it.id).filter(is_reachable);
        close.find(|id| {
            !variants.iter().any(|variant| *variant == self.project.item(*id).name)
                && !self.evidence().asked_for.contains(id)
        })
    }

    /// Whether code that was not parsed, or whose names are filled in at run time, may define it.
    fn may_be_generated(&self, name: &Text, module: &ModuleSource, from: UnitId) -> bool {
        let longest = name.pieces().max_by_key(|piece| piece.len()).unwrap_or_default();
        let is_template = |id: &ItemId| {
            let own = &self.project.item(*id).name;
            own.split_once(EmbeddedCuda::HOLE).is_some_and(|(prefix, _)| {
                (module.units.is_empty() && !prefix.is_empty() || module.units.contains(&id.unit))
                    && name.to_string().starts_with(prefix)
            })
        };

        module.unparsed.iter().any(|code| code.contains(longest))
            // Hand-written PTX, in a module that could not be followed.
            || self.names_word(from, &format!(".entry {longest}")) || self.generated_kernels().iter().any(is_template)
    }

    /// The kernels in format strings whose names have a hole.
    fn generated_kernels(&self) -> &[ItemId] {
        let has_hole = |id: &ItemId| self.project.item(*id).name.contains(EmbeddedCuda::HOLE);
        self.boundary
            .generated_kernels
            .get_or_init(|| self.all_kernels().iter().map(|it| it.id).filter(has_hole).collect())
    }

    /// A name that stands in the module's code and is no kernel may be made one by a macro that was not found.
    fn is_spelled_in(&self, name: &Text, module: &ModuleSource) -> bool {
        let Some(name) = name.whole() else { return false };
        let is_argument = |line: &str| {
            !line.trim_start().starts_with("//")
                && line.split(['(', ',', ')']).skip(1).any(|argument| argument.trim() == name)
        };
        let has_flaws = |unit: &UnitId| !self.project.unit(*unit).flaws.is_empty() && self.names_word(*unit, name);
        let is_unexpanded = |unit: &UnitId| {
            let invokes = |line: &str| {
                is_argument(line)
                    && line.starts_with(char::is_uppercase)
                    && !self.project.sources.iter().any(|file| {
                        file.kind != FileKind::Rust
                            && file.text.contains(&format!("define {}", line.split('(').next().unwrap_or(line)))
                    })
            };
            self.names_word(*unit, name) && self.index.file(*unit).is_some_and(|file| file.text.lines().any(invokes))
        };
        module.units.iter().any(|unit| has_flaws(unit) || is_unexpanded(unit))
    }

    /// The export whose name is closest, if it is close. One that nobody asks for comes first.
    fn near_miss(&self, name: &Text, module: &ModuleSource, from: UnitId) -> Option<ItemId> {
        let (wanted, prefix) = (name.to_string(), name.pieces().next().unwrap_or_default());
        let most = (wanted.len() / 5).clamp(1, 4);
        let distance = |id: ItemId| {
            let own = self.project.item(id).name.as_str();
            let is_extension = own
                .strip_prefix(wanted.as_str())
                .or(wanted.strip_prefix(own))
                .is_some_and(|rest| rest.starts_with('_'))
                && !self.evidence().asked_for.contains(&id);
            match name.whole() {
                Some(whole) if own.len().abs_diff(whole.len()) <= most => {
                    edits_between(whole, own, most).filter(|&edits| edits > 0)
                }
                None if prefix.len() > 4 => own
                    .get(..prefix.len())
                    .and_then(|start| edits_between(prefix, start, 1))
                    .filter(|&edits| edits == 1),
                _ => None,
            }
            .or(is_extension.then_some(most))
        };
        let is_reachable = |id: &ItemId| {
            self.has_plain_name(*id)
                && (module.units.is_empty() || module.is_uncertain || self.is_in_module(*id, module))
        };
        let close =
            self.all_kernels().iter().map(|it| it.id).filter(is_reachable).filter_map(|id| Some((id, distance(id)?)));
        // A kernel in use under its own name is a sibling, unless the two differ by one slip outside the type.
        let is_meant = |&(id, edits): &(ItemId, usize)| {
            !self.evidence().asked_for.contains(&id)
                || edits == 1 && type_words(&wanted).eq(type_words(&self.project.item(id).name))
        };
        close
            .filter(is_meant)
            .min_by_key(|&(id, edits)| {
                (self.evidence().asked_for.contains(&id), edits, std::cmp::Reverse(self.index.nearness(from, id.unit)))
            })
            .map(|(id, _)| id)
    }
}

/// What the other look-ups show.
#[derive(Default)]
pub struct Evidence {
    /// The names that a file allows to be missing.
    probed: FxHashSet<(UnitId, String)>,
    /// The modules, and the files, in which some look-up finds one of the project's kernels.
    known_modules: FxHashSet<Key>,
    with_kernels: FxHashSet<UnitId>,
    asked_for: FxHashSet<ItemId>,
}
