//! Tests that use the GPU, and the ways in which they lean on the CPU.

mod absence;
mod names;
mod oracles;
mod screen;

pub use absence::Escape;
pub use oracles::Reimplementation;
pub use screen::Cache;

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
        const FARTHEST_PROBE: u8 = 3;
        let tests = self.tests_in_focus();
        if tests.is_empty() {
            return Vec::new();
        }
        let probes =
            self.functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Probe));
        let survey = Survey { analysis: self, probing: self.spread(probes, FARTHEST_PROBE) };
        let examine = |function| {
            let trace = self.test_trace(function);
            GpuTest { function, escape: survey.escape(&trace), reimplementations: survey.reimplementations(&trace) }
        };
        tests.into_par_iter().filter(|&test| survey.is_promising(test)).map(examine).collect()
    }
}

impl Survey<'_> {
    /// Whether the function, which may be a product's, cannot succeed without a GPU.
    fn opens_gpu(&self, function: ItemId) -> bool {
        let item = self.analysis.project.item(function);
        let is_named =
            || names::says_gpu(&item.name) || item.owner.as_ref().is_some_and(|it| names::says_gpu(&it.name));
        match self.probing.get(&function) {
            Some(0 | 1) => true,
            _ => is_named() && self.analysis.may_reach_gpu(function),
        }
    }
}
