//! Which kernels and tests can have a finding that touches the files asked about.
//!
//! Such findings lie in the code that the kernel or the test runs, so the others need not be run. In doubt, all are.

use super::Resolver;
use super::vocabulary::says_test;
use crate::model::{FileId, Item, ItemId, Language, Role, Span, UnitId};
use rustc_hash::FxHashSet;

/// With more units than this, a search for the users of their helpers would cost more than it spares, so
/// every test is run. It changes no finding.
const FEW: usize = 16;

/// The default wants everything.
#[derive(Default)]
pub struct Demand {
    files: FxHashSet<FileId>,
    /// The units that are in those files or include one, unless code elsewhere may run their device code.
    kernels: Option<FxHashSet<UnitId>>,
    /// The same, unless tests elsewhere may run their code.
    tests: Option<FxHashSet<UnitId>>,
}

impl Demand {
    pub fn of(resolver: &Resolver, files: &FxHashSet<FileId>) -> Demand {
        let project = resolver.project;
        let is_touched = |&id: &UnitId| {
            let unit = project.unit(id);
            files.contains(&unit.file) || unit.includes.iter().any(|file| files.contains(file))
        };
        let (touched, others): (Vec<_>, Vec<_>) = project.unit_ids().partition(is_touched);
        let defined = || {
            touched.iter().flat_map(|&unit| project.declarations_of(unit)).filter(|(id, _)| resolver.is_defined(*id))
        };
        // Device code reaches another translation unit through a prototype.
        let is_linked = |(id, item): (ItemId, &Item)| {
            let is_prototype =
                |other: &ItemId| project.language(other.unit) == Language::Cuda && !resolver.is_defined(*other);
            project.language(id.unit) == Language::Cuda
                && item.function().is_some_and(|function| function.role != Role::Kernel)
                && resolver.index.named(&item.name).iter().any(is_prototype)
        };
        let is_lent_to_tests = |(id, item): (ItemId, &Item)| {
            let is_helper = item.function().is_some_and(|function| !function.marks.test)
                && (says_test(&item.module) || resolver.is_test_file(id.unit));
            let may_call =
                |&other: &UnitId| resolver.index.crates.sees(other, id.unit) && project.has_word(other, &item.name);
            is_helper && (touched.len() > FEW || others.iter().any(may_call))
        };
        let has_macros = || touched.iter().any(|&unit| project.has_word(unit, "macro_rules"));
        let unless = |is_shared: bool| (!is_shared).then(|| touched.iter().copied().collect());
        Demand {
            files: files.clone(),
            kernels: unless(others.is_empty() || defined().any(is_linked)),
            tests: unless(others.is_empty() || has_macros() || defined().any(is_lent_to_tests)),
        }
    }

    /// The demand for these files too, if that may want more kernels.
    pub fn with_files(&self, resolver: &Resolver, more: impl Iterator<Item = FileId>) -> Option<Demand> {
        self.kernels.as_ref()?;
        let files: FxHashSet<_> = self.files.iter().copied().chain(more).collect();
        (files.len() > self.files.len()).then(|| Demand::of(resolver, &files))
    }

    /// For CUDA C++, with the `launches` that a finding may name.
    pub fn wants_device_code(&self, unit: UnitId, mut launches: impl Iterator<Item = Span>) -> bool {
        self.kernels.as_ref().is_none_or(|units| units.contains(&unit))
            || launches.any(|site| self.files.contains(&site.file))
    }

    pub fn wants_tests(&self, unit: UnitId) -> bool {
        self.tests.as_ref().is_none_or(|units| units.contains(&unit))
    }
}
