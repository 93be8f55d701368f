//! The names that are looked up, and that their module does not export.

use super::Linker;
use super::kernels::KernelName;
use super::lookups::NameLookup;
use super::modules::ModuleSource;
use super::spelling::{Sketch, edits_between, is_variant_typo, type_words};
use crate::analysis::memo::in_parallel;

use crate::analysis::origin::Text;
use crate::analysis::resolve::api::NAMES;
use crate::analysis::term::{Key, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

#[derive(Clone)]
pub struct UnknownKernel {
    pub span: Span,
    pub name: String,
    /// The one string that spells the name, if there is one.
    pub literal: Option<Span>,
    pub cause: Absence,
    /// The files that the module is made from, if that is known.
    pub module: Vec<UnitId>,
}

#[derive(Clone)]
pub enum Absence {
    /// It is there, without `extern "C"`.
    Mangled(ItemId),
    /// Another module has it.
    Elsewhere(ItemId),
    NearMiss(ItemId),
    Missing,
}

impl Linker<'_> {
    /// `removed` are the kernels that the change under audit has taken out of the project.
    pub fn unknown_kernels(&self, removed: &FxHashSet<Name>) -> Vec<UnknownKernel> {
        let in_loader = |loader| {
            self.lookups_in(loader)
                .iter()
                .filter(|lookup| !lookup.is_optional)
                .flat_map(|lookup| self.unknown_in(lookup, removed))
                .collect()
        };
        let mut found = in_parallel(&self.loaders(), |&loader| {
            self.tables.unknown_kernels.get(loader, || in_loader(loader)).to_vec()
        });
        // A loader with a cache has two look-ups, and the one that loads knows the module.
        found.sort_by_key(|unknown| unknown.module.is_empty());
        found
    }

    fn unknown_in(&self, lookup: &NameLookup, removed: &FxHashSet<Name>) -> Vec<UnknownKernel> {
        if lookup.names.is_empty() {
            return Vec::new();
        }
        let from = lookup.function.unit;
        let module = lookup.module.as_ref().map(|module| self.module_source(module, from)).unwrap_or_default();
        let is_sure =
            !module.units.is_empty() && !module.is_uncertain && !module.has_foreign_file && module.unparsed.is_empty();
        let is_export = |id: &ItemId| self.has_plain_name(*id) && (!is_sure || self.is_in_module(*id, &module));
        let (present, absent): (Vec<_>, Vec<_>) =
            lookup.names.iter().partition(|(_, kernels)| kernels.iter().any(is_export));
        // Source that is put together at run time may define anything in its unknown parts.
        let is_assembled =
            module.is_uncertain && module.units.iter().any(|&unit| self.project.unit(unit).embedded.is_some());
        let is_ours = || {
            !module.units.is_empty() && !module.has_foreign_file
                || lookup.module.as_ref().is_some_and(|module| self.evidence().known_modules.contains(&module.key()))
                || !module.has_foreign_file && self.evidence().with_kernels.contains(&from)
        };
        let variants: Vec<_> = present.iter().map(|(text, _)| text.to_string()).collect();
        let mut found = Vec::new();
        for (text, kernels) in absent {
            let name = text.to_string();
            let own = kernels.iter().find(|&&id| self.is_in_module(id, &module));
            let namesake = own.or(kernels.iter().find(|&&id| self.has_plain_name(id))).or(kernels.first()).copied();
            let is_excused = || {
                self.evidence().probed.contains(&(from, name.clone()))
                    || name.starts_with("_Z")
                    || self.is_entry_point(&name)
                    || self.may_be_generated(text, &module, from)
            };
            let near = match &variants[..] {
                // The search among all kernels is the dearer test.
                [] if is_excused() => continue,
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
                    is_ours() || !module.has_foreign_file && self.resolver.index.crates.same_package(from, id.unit)
                }
                Absence::NearMiss(near) => {
                    is_ours() || !self.evidence().asked_for.contains(&near) && self.project.names_gpu(from)
                }
                Absence::Elsewhere(_) | Absence::Missing => {
                    present.is_empty() && !is_assembled && is_ours() && !self.is_spelled_in(text, &module)
                }
            };
            if (is_evident || removed.contains(name.as_str())) && !is_excused() {
                let literal = if let [only] = text.literals[..] { Some(only) } else { None };
                found.push(UnknownKernel { span: lookup.span, name, literal, cause, module: module.units.clone() });
            }
        }
        found
    }

    fn evidence(&self) -> Arc<Evidence> {
        self.tables.evidence.get(|| {
            let lookups = self.lookups();
            let mut evidence = Evidence::default();
            for lookup in lookups.iter().flat_map(|own| own.iter()) {
                for (text, kernels) in &lookup.names {
                    evidence.probed.extend(lookup.is_optional.then(|| (lookup.function.unit, text.to_string())));
                    if !kernels.is_empty() {
                        evidence.known_modules.extend(lookup.module.as_ref().map(Value::key));
                        evidence.with_kernels.insert(lookup.function.unit);
                        evidence.asked_for.extend(kernels);
                    }
                }
            }
            evidence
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
        let all = self.all_kernels();
        let alike = all.starting(prefix).iter().filter(|it| it.sketch.resembles(sketch) || it.name.starts_with(name));
        let mut close = alike.filter(|it| is_variant_typo(name, &it.name)).map(|it| it.id).filter(is_reachable);
        close.find(|id| {
            !variants.iter().any(|variant| *variant == self.project.declaration(*id).name)
                && !self.evidence().asked_for.contains(id)
        })
    }

    /// Whether code that was not parsed, or whose names are filled in at run time, may define it.
    fn may_be_generated(&self, name: &Text, module: &ModuleSource, from: UnitId) -> bool {
        let longest = name.pieces().max_by_key(|piece| piece.len()).unwrap_or_default();
        let is_template = |id: &ItemId| {
            let own = &self.project.declaration(*id).name;
            own.split_once(EmbeddedCuda::HOLE).is_some_and(|(prefix, _)| {
                let is_near = !prefix.is_empty() || self.resolver.index.crates.same_package(from, id.unit);
                (module.units.is_empty() && is_near || module.units.contains(&id.unit))
                    && name.to_string().starts_with(prefix)
            })
        };
        // Hand-written PTX, in a module that could not be followed.
        let is_ptx = || self.project.names(from, &format!(".entry {longest}"));
        module.unparsed.iter().any(|code| code.contains(longest))
            || is_ptx()
            || self.is_in_own_string(longest, from)
            || self.all_kernels().generated.iter().any(is_template)
            || module.units.is_empty()
                && self.generators().iter().any(|&unit| self.resolver.index.crates.sees(from, unit))
    }

    /// The Rust files that write CUDA or PTX for a kernel of any name.
    fn generators(&self) -> Arc<Vec<UnitId>> {
        self.tables.generators.get(|| {
            let writes = |&unit: &UnitId| NAMES.generated_heads.iter().any(|head| self.project.names(unit, head));
            self.project.units_in(Language::Rust).filter(writes).collect()
        })
    }

    /// Whether a library's macro makes this name for a kernel written in Rust.
    fn is_entry_point(&self, name: &str) -> bool {
        let stems = NAMES.entry_suffixes.iter().filter_map(|suffix| name.strip_suffix(suffix));
        stems.flat_map(|stem| self.resolver.index.named(stem)).any(|&id| {
            self.resolver.index.language(id) == Language::Rust
                && self.project.declaration(id).function().is_some_and(|function| function.role == Role::Kernel)
        })
    }

    /// A name that stands in the module's code and is no kernel may be made one by a macro that was not found.
    fn is_spelled_in(&self, name: &Text, module: &ModuleSource) -> bool {
        let Some(name) = name.whole() else { return false };
        module.units.iter().any(|&id| {
            let unit = self.project.whole_unit(id);
            let is_outside_items = |at: u32| !unit.items.iter().any(|item| item.span.range().contains(&(at as usize)));
            !unit.flaws.is_empty() && self.project.names(id, name)
                || unit.embedded.is_none()
                    && self.project.file(id).is_some_and(|file| file.operands_spelled(name).any(is_outside_items))
        })
    }

    /// The export whose name is closest, if it is close. One that nobody asks for comes first.
    fn near_miss(&self, name: &Text, module: &ModuleSource, from: UnitId) -> Option<ItemId> {
        let (wanted, prefix) = (name.to_string(), name.pieces().next().unwrap_or_default());
        let (all, evidence, whole) = (self.all_kernels(), self.evidence(), name.whole());
        let (most, is_asked_for) = ((wanted.len() / 5).clamp(1, 4), |id| evidence.asked_for.contains(&id));
        let distance = |KernelName { id, name: own, .. }: &KernelName, bound: usize| {
            let edits = match whole {
                Some(whole) => edits_between(whole, own, bound),
                None => own
                    .get(..prefix.len())
                    .filter(|_| prefix.len() > 4)
                    .and_then(|start| edits_between(prefix, start, 1)),
            };
            let extends = || {
                own.strip_prefix(wanted.as_str())
                    .or(wanted.strip_prefix(own.as_str()))
                    .is_some_and(|rest| rest.starts_with('_'))
            };
            edits
                .filter(|&edits| edits > 0)
                .or_else(|| (bound == most && extends() && !is_asked_for(*id)).then_some(most))
        };
        let is_reachable = |id| {
            self.has_plain_name(id) && (module.units.is_empty() || module.is_uncertain || self.is_in_module(id, module))
        };
        // A kernel in use under its own name is a sibling, unless the two differ by one slip outside the type.
        let is_meant = |&(kernel, edits): &(&KernelName, usize)| {
            is_reachable(kernel.id)
                && (!is_asked_for(kernel.id) || edits == 1 && type_words(&wanted).eq(type_words(&kernel.name)))
        };
        let closest = |bound| {
            let close =
                all.by_name.iter().filter_map(|kernel| Some((kernel, distance(kernel, bound)?))).filter(is_meant);
            close.map(|(kernel, edits)| (kernel.id, edits)).min_by_key(|&(id, edits)| {
                (is_asked_for(id), edits, std::cmp::Reverse(self.resolver.index.nearness(from, id.unit)))
            })
        };
        // One slip is far cheaper to look for, and nothing is closer.
        closest(1).filter(|&(id, _)| !is_asked_for(id)).or_else(|| closest(most)).map(|(id, _)| id)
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
