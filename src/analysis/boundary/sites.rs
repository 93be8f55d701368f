//! The boundary as plain data, for coverage, `map` and navigation.

use super::Linker;
use super::launches::{JudgedLaunch, Standing, without_callers};
use super::wrappers::WrapperCall;
use crate::model::*;
use std::sync::Arc;

/// Whether a file is among those that the user has asked about.
pub type Shown<'s> = &'s (dyn Fn(FileId) -> bool + Sync);

/// How much is said of the kernels and functions that a site leads to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Targets {
    LeftOut,
    Defined,
}

/// A launch site that may run, and whose arguments could not be checked.
pub struct UnverifiedLaunch {
    pub span: Span,
    pub home: ItemId,
    pub kernels: Vec<Name>,
    pub why: Unchecked,
}

impl Linker<'_> {
    pub fn unverified_launches(&self) -> Vec<UnverifiedLaunch> {
        let all = self.launches();
        let judged = self.counted(&all);
        let judged = judged.chunk_by(is_one_site).filter_map(|alike| {
            let live = alike.iter().find(|launch| launch.standing != Standing::Disabled)?;
            let why = live.unchecked.clone().filter(|_| why_unchecked(alike).is_some())?;
            let kernels = live.kernels.iter().map(|&id| self.project.item(id).name.clone()).collect();
            Some(UnverifiedLaunch { span: live.span, home: live.home, kernels, why })
        });
        let wrappers = self.wrappers();
        let unfollowed = wrappers.unfollowed.iter().map(|call| UnverifiedLaunch {
            span: call.span,
            home: call.home,
            kernels: Vec::new(),
            why: self.why_unfollowed(call),
        });
        judged.chain(unfollowed).collect()
    }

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
        let (judged, wrappers) = (self.counted(&all), self.wrappers());
        let judged = judged.chunk_by(is_one_site).filter_map(|alike| self.launch_site(alike, shown, targets));
        let unfollowed = wrappers.unfollowed.iter().filter(|call| shown(call.span.file)).map(|call| Site {
            unchecked: Some(self.why_unfollowed(call)),
            ..self.site(call.span, std::iter::empty())
        });
        let mut launches: Vec<_> = judged.chain(unfollowed).collect();
        launches.sort_by_key(|site| site.span);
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
            launches,
            ffi: self.ffi_sites(shown, targets),
            names: Vec::new(),
        }
    }

    /// The judged launches for which no caller stands in, site by site.
    fn counted<'l>(&self, all: &'l [Arc<[JudgedLaunch]>]) -> Vec<&'l JudgedLaunch> {
        let wrappers = self.wrappers();
        let mut launches: Vec<_> = all.iter().flat_map(|own| own.iter()).collect();
        launches.retain(|launch| launch.standing != Standing::Forwarded || !wrappers.called.contains(&launch.home));
        launches.sort_by_key(|launch| (launch.span, launch.home));
        launches
    }

    fn why_unfollowed(&self, call: &WrapperCall) -> Unchecked {
        if call.forwards {
            return without_callers();
        }
        Unchecked {
            reason: format!("its arguments could not be followed through `{}`", self.project.item(call.wrapper).name),
            remedy: "Write the list out at the call, and declare the wrapper under `api.launch` in foxaudit.toml.",
        }
    }

    fn launch_site(&self, alike: &[&JudgedLaunch], shown: Shown, targets: Targets) -> Option<Site> {
        let first = alike.first()?;
        let kernels = alike.iter().flat_map(|launch| launch.kernels.iter());
        let is_wanted = shown(first.span.file) || kernels.clone().any(|&id| shown(self.project.item(id).span.file));
        let unchecked = why_unchecked(alike).cloned();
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
        Definition { name: item.name.clone(), span: item.name_span, params: params.collect(), inspection: None }
    }
}

/// A function that a macro makes several times is one site for each, and a closure that is called twice is one.
fn is_one_site(one: &&JudgedLaunch, other: &&JudgedLaunch) -> bool {
    one.span == other.span && one.home == other.home
}

/// A site is checked if any of its launches is.
fn why_unchecked<'l>(alike: &[&'l JudgedLaunch]) -> Option<&'l Unchecked> {
    alike.first()?.unchecked.as_ref().filter(|_| alike.iter().all(|launch| launch.unchecked.is_some()))
}
