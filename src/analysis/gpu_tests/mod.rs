//! Tests that use the GPU, and the ways in which they lean on the CPU.

mod absence;
mod names;
mod oracles;

pub use absence::Escape;
pub use oracles::Reimplementation;

use super::Analysis;
use super::api::Api;
use super::reach::Distances;
use crate::model::api::Operation;
use crate::model::*;
use rayon::prelude::*;

pub struct GpuTest {
    pub function: ItemId,
    /// What it does when there is no GPU, if that is not to fail.
    pub escape: Option<Escape>,
    pub reimplementations: Vec<Reimplementation>,
}

/// What the questions about all tests share.
struct Survey<'a> {
    analysis: &'a Analysis<'a>,
    /// The functions that may open or count devices.
    probing: Distances,
}

impl Analysis<'_> {
    /// The tests that may use the GPU and may have a finding in the focus.
    pub fn gpu_tests(&self) -> Vec<GpuTest> {
        const FARTHEST_PROBE: u8 = 4;
        let has_helpers = self
            .project
            .unit_ids()
            .any(|unit| self.focus.needs(self.project.unit(unit).file) && self.is_test_file(unit));
        let tests = self.project.items().map(|(id, _)| id).filter(|&id| self.is_test(id));
        let tests: Vec<_> = tests.filter(|&test| has_helpers || self.is_in_focus(test)).collect();
        if tests.is_empty() {
            return Vec::new();
        }
        let probes =
            self.functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Probe));
        let survey = Survey { analysis: self, probing: self.spread(probes, FARTHEST_PROBE) };
        let candidates: Vec<_> = tests.into_iter().filter(|&test| survey.may_use_gpu(test)).collect();
        let examine = |function| {
            let trace = self.test_trace(function);
            GpuTest { function, escape: survey.escape(&trace), reimplementations: survey.reimplementations(&trace) }
        };
        candidates.into_par_iter().map(examine).collect()
    }

    /// A function marked as a test, or the `main` of a test program in C++.
    pub fn is_test(&self, id: ItemId) -> bool {
        let item = self.project.item(id);
        item.function().is_some_and(|function| function.marks.test)
            || item.name == "main" && self.index.language(id) == Language::Cuda && self.is_test_file(id.unit)
    }

    /// Whether `callee` is code of the tests and not of the product.
    pub fn is_test_helper(&self, callee: ItemId, test: ItemId) -> bool {
        let module = &self.project.item(callee).module;
        callee.unit == test.unit && *module == self.project.item(test).module
            || names::says_test(module)
            || self.is_test_file(callee.unit)
    }

    fn is_test_file(&self, unit: UnitId) -> bool {
        let Some(file) = self.index.file(unit) else { return false };
        let package = self.index.crates.package(unit).map_or(0, |package| package.dir.iter().count());
        file.path.iter().skip(package).any(|part| names::says_test(&part.to_string_lossy()))
    }
}

impl Survey<'_> {
    /// Much of a library may reach the GPU by some path. A test that means to is near it, or names it.
    fn may_use_gpu(&self, test: ItemId) -> bool {
        const NEAR: u8 = 2;
        let (analysis, item) = (self.analysis, self.analysis.project.item(test));
        analysis.gpu_distance(test).is_some_and(|distance| {
            distance <= NEAR
                || self.probing.contains_key(&test)
                || names::says_gpu(analysis.project.sources.text(item.span))
        })
    }

    /// Whether the function, which may be a product's, cannot succeed without a GPU.
    fn opens_gpu(&self, function: ItemId) -> bool {
        let item = self.analysis.project.item(function);
        let is_named =
            || names::says_gpu(&item.name) || item.owner.as_ref().is_some_and(|it| names::says_gpu(&it.name));
        match self.probing.get(&function) {
            Some(0 | 1) => true,
            _ => is_named() && self.analysis.gpu_distance(function).is_some(),
        }
    }
}
