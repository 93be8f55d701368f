//! What is tied to what across the Rust/CUDA boundary, and where the two sides differ.

pub mod absences;
pub mod compare;
pub mod ffi;
pub mod fit;
pub mod geometry;
mod kernels;
pub mod launches;
pub mod layout;
mod lookups;
mod modules;
pub mod shapes;
mod spelling;
pub mod structs;
mod typedefs;

use super::Analysis;
use super::memo::Memo;
use super::origin::Text;
use super::value::Value;
use crate::model::*;
use launches::JudgedLaunch;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use structs::Crossing;

#[derive(Default)]
pub struct Cache {
    pub names: Names,
    kernels: OnceLock<Vec<kernels::KernelName>>,
    focused_kernels: OnceLock<Vec<ItemId>>,
    generated_kernels: OnceLock<Vec<ItemId>>,
    sources: OnceLock<modules::SourceIndex>,
    aliases: Memo<(), Arc<FxHashMap<Name, Vec<Value>>>>,
    wanted: Memo<ItemId, Option<Arc<[shapes::Wanted]>>>,
    /// By the address of the launch in its trace.
    launched: Memo<usize, Arc<kernels::Candidates>>,
    extern_shared: Memo<FileId, bool>,
    launches: Memo<(), Arc<[JudgedLaunch]>>,
    lookups: Memo<(), Arc<[lookups::NameLookup]>>,
}

/// What is known of the names that are looked up.
#[derive(Default)]
pub struct Names {
    /// By the address of the value, which is held so that the address stays its own.
    pub texts: Memo<usize, (Value, Arc<[Text]>)>,
    pub evidence: Memo<(), Arc<absences::Evidence>>,
}

impl Analysis<'_> {
    /// The launches and the FFI declarations, for coverage.
    pub fn sites(&self) -> Boundary {
        let launches = self.launches();
        // A function that a macro makes several times is one site for each, and a closure that is called twice is one.
        let sites =
            launches.chunk_by(|a, b| a.span == b.span && a.home == b.home).filter_map(|alike| self.launch_site(alike));
        let kernel = |&id: &ItemId| Definition {
            name: self.project.item(id).name.clone(),
            span: self.project.item(id).name_span,
            params: Vec::new(),
        };
        Boundary {
            kernels: self.focused_kernels().iter().map(kernel).collect(),
            launches: sites.collect(),
            ffi: self.ffi_sites(),
            names: Vec::new(),
        }
    }

    /// The same with every kernel's parameters, and the strings that name kernels.
    pub fn boundary(&self) -> Boundary {
        let lookups = self.lookups();
        let named = lookups.iter().flat_map(|lookup| &lookup.names).filter(|(_, kernels)| !kernels.is_empty());
        let mut names: Vec<_> =
            named.flat_map(|(text, kernels)| text.literals.iter().map(move |&literal| (literal, kernels))).collect();
        names.retain(|(literal, _)| self.focus.includes(literal.file));
        names.sort();
        let site =
            |alike: &[(Span, &Vec<ItemId>)]| self.site(alike[0].0, alike.iter().flat_map(|(_, kernels)| *kernels));
        Boundary {
            kernels: self.focused_kernels().iter().map(|&id| self.definition(id)).collect(),
            names: names.chunk_by(|a, b| a.0 == b.0).map(site).collect(),
            ..self.sites()
        }
    }

    fn focused_kernels(&self) -> &[ItemId] {
        self.boundary.focused_kernels.get_or_init(|| {
            let units = self.project.unit_ids().filter(|&unit| self.focus.includes(self.project.unit(unit).file));
            units
                .flat_map(|unit| self.project.items_of(unit))
                .map(|(id, _)| id)
                .filter(|&id| self.is_kernel(id))
                .collect()
        })
    }

    fn launch_site(&self, alike: &[JudgedLaunch]) -> Option<Site> {
        let first = alike.first()?;
        let kernels = alike.iter().flat_map(|launch| &launch.kernels);
        let is_wanted = self.focus.includes(first.span.file)
            || kernels.clone().any(|&id| self.focus.includes(self.project.item(id).span.file));
        let unchecked = alike
            .iter()
            .map(|launch| launch.unchecked.clone())
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().next());
        let arguments = if unchecked.is_none() { &first.arguments[..] } else { &[] };
        is_wanted.then(|| Site {
            unchecked,
            arguments: arguments.len(),
            arguments_typed: arguments.iter().filter(|argument| argument.abi.size().is_some()).count(),
            ..self.site(first.span, kernels)
        })
    }

    fn site<'k>(&self, span: Span, kernels: impl Iterator<Item = &'k ItemId>) -> Site {
        let mut kernels: Vec<_> = kernels.copied().collect();
        kernels.sort_unstable();
        kernels.dedup();
        let mut symbols: Vec<_> = kernels.iter().map(|&id| self.project.item(id).name.clone()).collect();
        symbols.dedup();
        let targets = kernels.into_iter().map(|id| self.definition(id)).collect();
        Site { span, symbols, targets, unchecked: None, arguments: 0, arguments_typed: 0 }
    }

    /// The arguments of launches that are structs, or buffers of them.
    fn launch_crossings(&self) -> Vec<Crossing> {
        self.launches().iter().flat_map(|launch| launch.crossings.clone()).collect()
    }

    /// A kernel or a C function, as `map` and the editor show it.
    fn definition(&self, id: ItemId) -> Definition {
        let item = self.project.item(id);
        let params = item.function().into_iter().flat_map(|function| &function.signature.get().params);
        let size = |param: &Param| match self.index.language(id) {
            Language::Cuda => self.c_abi(&param.ty, id).size(),
            Language::Rust => self.rust_kernel_abis(&param.ty, id)?.iter().map(Abi::size).sum(),
        };
        let params = params.map(|param| DefinedParam {
            name: param.name.clone(),
            spelling: param.spelling.clone(),
            size: size(param),
        });
        Definition { name: item.name.clone(), span: item.name_span, params: params.collect() }
    }
}
