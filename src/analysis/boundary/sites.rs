//! The boundary as plain data, for coverage, `map` and navigation.

use super::Linker;
use super::launches::JudgedLaunch;
use crate::model::*;

/// Whether a file is among those that the user has asked about.
pub type Shown<'s> = &'s (dyn Fn(FileId) -> bool + Sync);

/// How much is said of the kernels and functions that a site leads to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Targets {
    LeftOut,
    Defined,
}

impl Linker<'_> {
    /// The kernels, launches and FFI declarations that touch the `shown` files, enough to count them.
    pub fn sites(&self, shown: Shown) -> Boundary {
        self.sites_with(shown, Targets::LeftOut)
    }

    /// The same with the parameters of what they lead to, and with the strings that name kernels.
    pub fn boundary(&self, shown: Shown) -> Boundary {
        let lookups = self.lookups();
        let named = lookups
            .iter()
            .flat_map(|own| own.iter())
            .flat_map(|lookup| &lookup.names)
            .filter(|(_, kernels)| !kernels.is_empty());
        let mut names: Vec<_> =
            named.flat_map(|(text, kernels)| text.literals.iter().map(move |&literal| (literal, kernels))).collect();
        names.retain(|(literal, _)| shown(literal.file));
        names.sort();
        let site =
            |alike: &[(Span, &Vec<ItemId>)]| self.site(alike[0].0, alike.iter().flat_map(|(_, kernels)| *kernels));
        Boundary {
            names: names.chunk_by(|a, b| a.0 == b.0).map(site).collect(),
            ..self.sites_with(shown, Targets::Defined)
        }
    }

    fn sites_with(&self, shown: Shown, targets: Targets) -> Boundary {
        let all = self.launches();
        let mut launches: Vec<_> = all.iter().flat_map(|own| own.iter()).collect();
        launches.sort_by_key(|launch| (launch.span, launch.home));
        // A function that a macro makes several times is one site for each, and a closure that is called twice is one.
        let sites = launches
            .chunk_by(|a, b| a.span == b.span && a.home == b.home)
            .filter_map(|alike| self.launch_site(alike, shown, targets));
        let mut kernels: Vec<_> = self
            .all_kernels()
            .by_name
            .iter()
            .map(|kernel| kernel.id)
            .filter(|id| shown(self.project.unit(id.unit).file))
            .collect();
        kernels.sort_unstable();
        Boundary {
            kernels: kernels.into_iter().map(|id| self.definition(id, targets)).collect(),
            launches: sites.collect(),
            ffi: self.ffi_sites(shown, targets),
            names: Vec::new(),
        }
    }

    fn launch_site(&self, alike: &[&JudgedLaunch], shown: Shown, targets: Targets) -> Option<Site> {
        let first = alike.first()?;
        let kernels = alike.iter().flat_map(|launch| launch.kernels.iter());
        let is_wanted = shown(first.span.file) || kernels.clone().any(|&id| shown(self.project.item(id).span.file));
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
            ..self.site(first.span, kernels.take_while(|_| targets == Targets::Defined))
        })
    }

    fn site<'k>(&self, span: Span, kernels: impl Iterator<Item = &'k ItemId>) -> Site {
        let mut kernels: Vec<_> = kernels.copied().collect();
        kernels.sort_unstable();
        kernels.dedup();
        let mut symbols: Vec<_> = kernels.iter().map(|&id| self.project.item(id).name.clone()).collect();
        symbols.dedup();
        let targets = kernels.into_iter().map(|id| self.definition(id, Targets::Defined)).collect();
        Site { span, symbols, targets, unchecked: None, arguments: 0, arguments_typed: 0 }
    }

    /// A kernel or a C function, as `map` and the editor show it.
    pub(super) fn definition(&self, id: ItemId, targets: Targets) -> Definition {
        let item = self.project.item(id);
        let params = item
            .function()
            .filter(|_| targets == Targets::Defined)
            .into_iter()
            .flat_map(|function| &function.signature.get().params);
        let size = |param: &Param| match self.resolver.index.language(id) {
            Language::Cuda => self.resolver.c_abi(&param.ty, id).size(),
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
