//! Which kernels a handle or a name may be.

use super::spelling::Sketch;
use crate::analysis::Analysis;
use crate::analysis::origin::Text;
use crate::analysis::trace::Launch;
use crate::analysis::value::{Guard, How, Kind, Ty, Value};
use crate::model::*;
use std::sync::Arc;

/// What a launch may start.
#[derive(Default)]
pub struct Candidates {
    pub kernels: Vec<(Guard, ItemId)>,
    /// The names that were looked up and that no kernel has.
    pub missing: Vec<Text>,
}

pub struct KernelName {
    pub id: ItemId,
    pub name: Name,
    pub(super) sketch: Sketch,
}

impl Analysis<'_> {
    /// `from` is the function that launches. Alternatives that are unknown are passed over.
    pub fn kernels_of(&self, function: &Value, from: ItemId) -> Candidates {
        let mut found = Candidates::default();
        self.add_kernels(function, &Guard::default(), from.unit, 0, &mut found);
        found
    }

    /// The same for a launch in the own trace of `from`, less what its guard rules out. Several rules ask.
    pub fn kernels_launched(&self, launch: &Launch, from: ItemId) -> Arc<Candidates> {
        self.boundary.launched.get(std::ptr::from_ref(launch).addr(), || {
            let mut found = self.kernels_of(&launch.function, from);
            found.kernels.retain(|(guard, _)| guard.allows(&launch.guard));
            Arc::new(found)
        })
    }

    fn add_kernels(&self, function: &Value, outer: &Guard, from: UnitId, depth: u8, found: &mut Candidates) {
        const MOST_DEPTH: u8 = 3;
        /// Each source may start a search of its own, so very many end it, and at each level fewer do.
        const MOST_SOURCES: usize = 1024;
        let is_keyed =
            |value: &Value| matches!(value.kind(), Kind::Element { index: Some(key), .. } if key.ty == Ty::Text);
        let is_enough = |value: &Value| is_keyed(value) || self.is_lookup_by_convention(value);
        let sources = self.sources_until(function, &is_enough);
        let is_last = depth >= MOST_DEPTH || sources.len() > MOST_SOURCES >> (3 * depth);
        for (guard, source) in sources {
            let Some(guard) = outer.and(&guard) else { continue };
            match source.kind() {
                Kind::Handle { name, module } => self.add_named(name, module.as_ref(), &guard, from, found),
                Kind::Text(..) | Kind::Join(_) if depth == 0 => self.add_named(&source, None, &guard, from, found),
                Kind::Item(id) => {
                    let item = self.project.item(*id);
                    let name = if let Some(Function { linkage: Linkage::Imported(symbol), .. }) = item.function() {
                        symbol
                    } else {
                        &item.name
                    };
                    let namesakes = self.index.nearest(id.unit, self.kernels_named(name).collect());
                    found.kernels.extend(namesakes.into_iter().map(|id| (guard.clone(), id)));
                }
                _ if is_last => {}
                Kind::Element { base, index: Some(key) } if is_keyed(&source) => {
                    let mut named = Candidates::default();
                    self.add_named(key, None, &guard, from, &mut named);
                    if named.kernels.is_empty() {
                        let any = Value::new(
                            source.key(),
                            Kind::Element { base: base.clone(), index: None },
                            Ty::Unknown,
                            source.span,
                        );
                        self.add_kernels(&any, &guard, from, depth + 1, found);
                    }
                    found.kernels.append(&mut named.kernels);
                }
                // The project's wrapper of a handle.
                Kind::Record { fields, .. } => {
                    let holds_handle =
                        |field: &&Value| field.involves(|part| matches!(part.kind(), Kind::Handle { .. }));
                    fields
                        .iter()
                        .map(|(_, field)| field)
                        .filter(holds_handle)
                        .for_each(|field| self.add_kernels(field, &guard, from, depth + 1, found));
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
                        Some(receiver) if named.kernels.is_empty() && operands.len() == 1 => {
                            self.add_kernels(receiver, &guard, from, depth + 1, found)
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
            .any(|operand| matches!(operand.kind(), Kind::Text(name, _) if self.kernels_named(name).next().is_some()))
    }

    fn add_named(&self, name: &Value, module: Option<&Value>, guard: &Guard, from: UnitId, found: &mut Candidates) {
        let scope =
            std::cell::LazyCell::new(|| module.map(|module| self.module_source(module, from)).unwrap_or_default());
        for text in self.telling_names(name).iter() {
            let Some(guard) = guard.and(&text.guard) else { continue };
            let mut kernels = self.kernels_matching(text);
            if kernels.iter().any(|id| id.unit != kernels[0].unit) {
                if kernels.iter().any(|&id| self.is_in_module(id, &scope)) {
                    kernels.retain(|&id| self.is_in_module(id, &scope));
                }
                if kernels.iter().any(|&id| self.has_plain_name(id)) {
                    kernels.retain(|&id| self.has_plain_name(id));
                }
                // Namesakes compete; the different names that fit a pattern do not.
                let namesakes = kernels.chunk_by(|a, b| self.project.item(*a).name == self.project.item(*b).name);
                kernels = namesakes.flat_map(|namesakes| self.index.nearest(from, namesakes.to_vec())).collect();
            }
            if kernels.is_empty() {
                found.missing.push(text.clone());
            }
            found.kernels.extend(kernels.into_iter().map(|id| (guard.clone(), id)));
        }
    }

    fn kernels_named(&self, name: &str) -> impl Iterator<Item = ItemId> {
        self.index.named(name).iter().copied().filter(|&id| self.is_kernel(id))
    }

    pub(super) fn is_kernel(&self, id: ItemId) -> bool {
        self.project
            .item(id)
            .function()
            .is_some_and(|function| function.role == Role::Kernel && function.body.is_some())
    }

    pub(super) fn has_plain_name(&self, kernel: ItemId) -> bool {
        self.project.item(kernel).function().is_some_and(|function| function.linkage == Linkage::Exported)
    }

    /// Every kernel, by name.
    pub fn all_kernels(&self) -> &[KernelName] {
        self.boundary.kernels.get_or_init(|| {
            let kernels = self.project.items().filter(|&(id, _)| self.is_kernel(id));
            let entry =
                |(id, item): (_, &Item)| KernelName { id, name: item.name.clone(), sketch: Sketch::of(&item.name) };
            let mut all: Vec<_> = kernels.map(entry).collect();
            all.sort_by(|a, b| a.name.cmp(&b.name));
            all
        })
    }

    /// The names that a look-up is given and that say which kernels are meant.
    pub(super) fn telling_names(&self, name: &Value) -> Arc<[Text]> {
        let find = || (name.clone(), self.texts(name).into_iter().filter(is_telling).collect());
        self.boundary.names.texts.get(name.address(), find).1
    }

    pub(super) fn kernels_matching(&self, text: &Text) -> Vec<ItemId> {
        if let Some(name) = text.whole() {
            return self.kernels_named(name).collect();
        }
        let mut pieces = text.pieces();
        let (prefix, suffix) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
        let fits = |kernel: &&KernelName| kernel.name.ends_with(suffix) && text.matches(&kernel.name);
        self.kernels_starting(prefix).iter().filter(fits).map(|kernel| kernel.id).collect()
    }

    pub(super) fn kernels_starting(&self, prefix: &str) -> &[KernelName] {
        let all = self.all_kernels();
        let from_prefix = &all[all.partition_point(|kernel| kernel.name.as_str() < prefix)..];
        &from_prefix[..from_prefix.partition_point(|kernel| kernel.name.starts_with(prefix))]
    }
}

/// Whether enough of a name is known to say which kernels it may be: a type suffix alone is not.
fn is_telling(name: &Text) -> bool {
    let is_suffix = |word: &str| {
        word.is_empty()
            || Scalar::from_rust_name(word).is_some()
            || matches!(word, "kernel" | "fp16" | "fp32" | "fp8" | "e4m3" | "e5m2" | "f8")
    };
    name.whole().is_some_and(|name| !name.is_empty())
        || name.pieces().flat_map(|piece| piece.split('_')).any(|word| !is_suffix(word))
}
