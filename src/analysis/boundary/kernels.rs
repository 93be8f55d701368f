//! Which kernels a handle or a name may be.

use super::Linker;
use super::spelling::Sketch;
use super::spelling::demangled;
use crate::analysis::host::summary::Launch;
use crate::analysis::origin::Text;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{Guard, How, Key, Kind, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// What a launch may start.
#[derive(Default)]
pub struct Candidates {
    pub kernels: Vec<(Guard, ItemId)>,
    /// The names that were looked up and that no kernel has.
    pub missing: Vec<Text>,
    /// The template arguments that some of the kernels are named with.
    pub(super) instances: Vec<(Guard, ItemId, Arc<Vec<Ty>>)>,
    /// The kernels without their guards, each once.
    pub(super) distinct: std::sync::OnceLock<Arc<[ItemId]>>,
    /// One of the kernels for each list of parameters among them.
    pub(super) samples: std::sync::OnceLock<Vec<(Guard, ItemId)>>,
}

pub struct KernelNames {
    pub by_name: Vec<KernelName>,
    /// Those in format strings whose names have a hole.
    pub(super) generated: Vec<ItemId>,
}

impl KernelNames {
    pub(super) fn starting(&self, prefix: &str) -> &[KernelName] {
        let from_prefix = &self.by_name[self.by_name.partition_point(|kernel| kernel.name.as_str() < prefix)..];
        &from_prefix[..from_prefix.partition_point(|kernel| kernel.name.starts_with(prefix))]
    }
}

pub struct KernelName {
    pub id: ItemId,
    pub name: Name,
    pub(super) sketch: Sketch,
}

impl Linker<'_> {
    /// `from` is the function that launches. Alternatives that are unknown are passed over.
    pub fn kernels_of(&self, function: &Value, from: ItemId) -> Candidates {
        let mut found = Candidates::default();
        self.add_kernels(function, &Guard::default(), from.unit, &mut FxHashSet::default(), &mut found);
        found
    }

    /// The same for a launch in the summary of `from`, less what its guard rules out. Several rules ask.
    pub fn kernels_launched(&self, launch: &Launch, from: ItemId) -> Arc<Candidates> {
        self.kernels_under(&launch.function, &launch.guard, from)
    }

    pub(super) fn kernels_under(&self, function: &Value, known: &Guard, from: ItemId) -> Arc<Candidates> {
        if let Some(table) = self.table_behind(function, from) {
            return self.tables.tabled.get(table, || self.kernels_of(function, from).into());
        }
        let (_, found) = self.tables.launched.get((from.unit, function.address(), known.key()), || {
            let mut found = self.kernels_of(function, from);
            found.kernels.retain(|(guard, _)| guard.allows(known));
            (function.clone(), Arc::new(found))
        });
        found
    }

    /// Equal for the handles that are looked up in one module by any name of one table.
    pub fn table_behind(&self, handle: &Value, from: ItemId) -> Option<Key> {
        let Kind::Handle { name, module } = handle.kind() else { return None };
        name.callee().filter(|_| name.depth() == 0)?;
        let source = module.as_ref().map(|module| self.module_source(module, from.unit)).unwrap_or_default();
        Some(Key::of((name.key(), from.unit, source.units, source.is_uncertain, source.has_foreign_file)))
    }

    /// `seen` holds the wrappers and calls that have been looked into.
    fn add_kernels(
        &self,
        function: &Value,
        outer: &Guard,
        from: UnitId,
        seen: &mut FxHashSet<Key>,
        found: &mut Candidates,
    ) {
        let is_keyed =
            |value: &Value| matches!(value.kind(), Kind::Element { index: Some(key), .. } if key.ty == Ty::Text);
        let is_enough = |value: &Value| is_keyed(value) || self.is_lookup_by_convention(value);
        let sources = self.origin.sources_until(function, &is_enough);
        let is_direct = seen.is_empty();
        for (guard, source) in sources {
            let Some(guard) = outer.and(&guard) else { continue };
            match source.kind() {
                Kind::Handle { name, module } => self.add_named(name, module.as_ref(), &guard, from, found),
                Kind::Text(..) | Kind::Join(_) if is_direct => self.add_named(&source, None, &guard, from, found),
                Kind::Derived { how: How::Instance(types), operands } => {
                    let first = found.kernels.len();
                    self.add_kernels(&operands[0], &guard, from, seen, found);
                    found
                        .instances
                        .extend(found.kernels[first..].iter().map(|(guard, id)| (guard.clone(), *id, types.clone())));
                }
                // A function that gives a kernel's address, passed on to be called.
                Kind::Item(id) if let Some(getter) = self.getter(*id) => {
                    if !seen.insert(source.key()) {
                        continue;
                    }
                    self.add_kernels(&self.host.summary(getter).result, &guard, from, seen, found);
                }
                Kind::Item(id) => {
                    let item = self.project.declaration(*id);
                    let name = if let Some(Function { linkage: Linkage::Imported(symbol), .. }) = item.function() {
                        symbol
                    } else {
                        &item.name
                    };
                    let namesakes = self.resolver.index.nearest(id.unit, self.kernels_named(name).to_vec());
                    found.kernels.extend(namesakes.into_iter().map(|id| (guard.clone(), id)));
                }
                _ if !seen.insert(source.key()) => {}
                Kind::Element { base, index: Some(key) } if is_keyed(&source) => {
                    let mut named = Candidates::default();
                    self.add_named(key, None, &guard, from, &mut named);
                    if named.kernels.is_empty() {
                        let any = Value::new(
                            Key::of((source.key(), "any")),
                            Kind::Element { base: base.clone(), index: None },
                            Ty::Unknown,
                            source.span,
                        );
                        self.add_kernels(&any, &guard, from, seen, found);
                    }
                    found.kernels.append(&mut named.kernels);
                }
                // The project's wrapper of a handle.
                Kind::Record { fields, .. } => {
                    let holds_handle = |field: &&Value| {
                        fields.len() == 1 || field.involves(|part| matches!(part.kind(), Kind::Handle { .. }))
                    };
                    fields
                        .iter()
                        .map(|(_, field)| field)
                        .filter(holds_handle)
                        .for_each(|field| self.add_kernels(field, &guard, from, seen, found));
                }
                // A call that is told a kernel's name looks it up; any other passes on the handle that it is given.
                Kind::Derived { how: How::Call { .. } | How::Other, operands } => {
                    let mut named = Candidates::default();
                    let names = operands.iter().rev().filter(|operand| operand.ty == Ty::Text);
                    for name in names {
                        if named.kernels.is_empty() {
                            self.add_named(name, None, &guard, from, &mut named);
                        }
                    }
                    match operands.first() {
                        Some(receiver)
                            if named.kernels.is_empty()
                                && (operands.len() == 1 || matches!(receiver.kind(), Kind::Handle { .. })) =>
                        {
                            self.add_kernels(receiver, &guard, from, seen, found)
                        }
                        _ => found.kernels.append(&mut named.kernels),
                    }
                }
                _ => {}
            }
        }
    }

    /// A call that was not followed, with a kernel's name among its arguments.
    fn is_lookup_by_convention(&self, value: &Value) -> bool {
        let Kind::Derived { how: How::Call { .. }, operands } = value.kind() else { return false };
        operands
            .iter()
            .any(|operand| matches!(operand.kind(), Kind::Text(name, _) if !self.kernels_named(name).is_empty()))
    }

    fn getter(&self, function: ItemId) -> Option<ItemId> {
        let defined = self.resolver.c_definition(function).unwrap_or(function);
        let gives_address = self.resolver.is_bare_address(&self.resolver.result_type(function, &[]));
        (gives_address && self.resolver.is_host_function(defined) && self.resolver.is_defined(defined))
            .then_some(defined)
    }

    fn add_named(&self, name: &Value, module: Option<&Value>, guard: &Guard, from: UnitId, found: &mut Candidates) {
        let scope =
            std::cell::LazyCell::new(|| module.map(|module| self.module_source(module, from)).unwrap_or_default());
        for text in self.identifying_names(name).iter() {
            let Some(guard) = guard.and(&text.guard) else { continue };
            let mut kernels = self.kernels_matching(text);
            if text.whole().is_some_and(|name| self.is_in_own_string(name, from)) {
                kernels.clear();
            }
            if kernels.iter().any(|id| id.unit != kernels[0].unit) {
                if kernels.iter().any(|&id| self.is_in_module(id, &scope)) {
                    kernels.retain(|&id| self.is_in_module(id, &scope));
                }
                if kernels.iter().any(|&id| self.has_plain_name(id)) {
                    kernels.retain(|&id| self.has_plain_name(id));
                }
                // Namesakes compete; the different names that fit a pattern do not.
                let namesakes =
                    kernels.chunk_by(|a, b| self.project.declaration(*a).name == self.project.declaration(*b).name);
                kernels =
                    namesakes.flat_map(|namesakes| self.resolver.index.nearest(from, namesakes.to_vec())).collect();
            }
            if kernels.is_empty() {
                found.missing.push(text.clone());
            }
            found.kernels.extend(kernels.into_iter().map(|id| (guard.clone(), id)));
        }
    }

    /// Whether C++ host code defines the kernel in a string for NVRTC, which is not parsed. Its namesakes are others'.
    pub(super) fn is_in_own_string(&self, name: &str, from: UnitId) -> bool {
        self.project.language(from) == Language::Cuda
            && !self.resolver.index.visible_in_c(name, from).any(|id| self.project.declaration(id).function().is_some())
            && self.project.names(from, &format!("void {name}("))
    }

    fn kernels_named(&self, name: &str) -> Arc<[ItemId]> {
        let all = || self.resolver.index.named(name).iter().copied().filter(|&id| self.is_kernel(id)).collect();
        self.tables.named.get(name.into(), all)
    }

    pub fn is_kernel(&self, id: ItemId) -> bool {
        self.project
            .declaration(id)
            .function()
            .is_some_and(|function| function.role == Role::Kernel && function.body.is_some())
    }

    pub(super) fn has_plain_name(&self, kernel: ItemId) -> bool {
        self.project.declaration(kernel).function().is_some_and(|function| function.linkage == Linkage::Exported)
    }

    pub fn all_kernels(&self) -> Arc<KernelNames> {
        self.tables.kernels.get(|| {
            let kernels = self.project.declarations().filter(|&(id, _)| self.is_kernel(id));
            let mut by_name: Vec<_> = kernels
                .map(|(id, item)| KernelName { id, name: item.name.clone(), sketch: Sketch::of(&item.name) })
                .collect();
            by_name.sort_by(|a, b| a.name.cmp(&b.name));
            KernelNames {
                generated: by_name
                    .iter()
                    .filter(|kernel| kernel.name.contains(EmbeddedCuda::HOLE))
                    .map(|kernel| kernel.id)
                    .collect(),
                by_name,
            }
        })
    }

    /// The names that a look-up is given and that say which kernels are meant.
    pub(super) fn identifying_names(&self, name: &Value) -> Vec<Text> {
        self.origin.texts(name).into_iter().filter(is_identifying).collect()
    }

    pub(super) fn kernels_matching(&self, text: &Text) -> Vec<ItemId> {
        if let Some(name) = text.whole() {
            return self.kernels_named(demangled(name).unwrap_or(name)).to_vec();
        }
        let mut pieces = text.pieces();
        let (prefix, suffix) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
        let fits = |kernel: &&KernelName| kernel.name.ends_with(suffix) && text.matches(&kernel.name);
        self.all_kernels().starting(prefix).iter().filter(fits).map(|kernel| kernel.id).collect()
    }
}

/// Whether enough of a name is known to say which kernels it may be: a type suffix alone is not.
fn is_identifying(name: &Text) -> bool {
    let is_suffix = |word: &str| {
        word.is_empty()
            || Scalar::from_rust_name(word).is_some()
            || matches!(word, "kernel" | "fp16" | "fp32" | "fp8" | "e4m3" | "e5m2" | "f8")
    };
    name.whole().is_some_and(|name| !name.is_empty())
        || name.pieces().flat_map(|piece| piece.split('_')).any(|word| !is_suffix(word))
}
