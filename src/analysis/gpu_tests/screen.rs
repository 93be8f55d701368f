//! Which tests and helpers are worth evaluating, judged from names and text alone.

use super::{Survey, names};
use crate::analysis::Analysis;
use crate::analysis::memo::Memo;
use crate::model::*;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Cache {
    helpers: Memo<ItemId, bool>,
    test_files: Memo<UnitId, bool>,
    gated_files: Memo<UnitId, bool>,
    /// By the name of their package.
    test_counts: OnceLock<FxHashMap<Name, usize>>,
}

impl Analysis<'_> {
    /// A function marked as a test, or the `main` of a test program in C++.
    pub fn is_test(&self, id: ItemId) -> bool {
        let item = self.project.item(id);
        item.function().is_some_and(|function| function.marks.test)
            || item.name == "main" && self.index.language(id) == Language::Cuda && self.is_test_file(id.unit)
    }

    /// Whether `callee` is code of the tests, and may do more than make data, compute or compare.
    pub fn is_test_helper(&self, callee: ItemId, test: ItemId) -> bool {
        const NEAR: u8 = 2;
        let item = self.project.item(callee);
        let is_test_code = callee.unit == test.unit && item.module == self.project.item(test).module
            || names::says_test(&item.module)
            || self.is_test_file(callee.unit);
        is_test_code
            && self.gpu_tests.helpers.get(callee, || {
                let (code, distance) = (self.project.sources.text(item.span), self.gpu_distance(callee));
                let compares = names::compares(&item.name)
                    && item.function().is_some_and(|it| it.signature.get().params.len() > 1);
                names::says_gpu(code)
                    || distance.is_some_and(|distance| distance <= if compares { 1 } else { NEAR })
                    || !compares && (code.contains("assert") || code.contains("-> ("))
            })
    }

    fn is_test_file(&self, unit: UnitId) -> bool {
        self.gpu_tests.test_files.get(unit, || {
            let package = self.index.crates.package(unit).map_or(0, |package| package.dir.iter().count());
            let parts = self.index.file(unit).into_iter().flat_map(|file| file.path.iter().skip(package));
            parts.filter_map(|part| part.to_str()).any(names::says_test)
        })
    }

    /// Those in the focus, and those that may use its helpers or its macros.
    pub(super) fn tests_in_focus(&self) -> Vec<ItemId> {
        let is_needed = |unit: UnitId| self.focus.needs(self.project.unit(unit).file);
        let (mut modules, mut macros) = (Vec::new(), Vec::new());
        let focused = self.project.unit_ids().filter(|&unit| self.focus.files.is_some() && is_needed(unit));
        for (unit, file) in focused.filter_map(|unit| Some((unit, self.index.file(unit)?))) {
            let module =
                file.path.ancestors().filter_map(|path| path.file_stem()?.to_str()).find(|&stem| stem != "mod");
            modules.extend(module.filter(|_| self.is_test_file(unit)));
            let defined = file.text.split("macro_rules!").skip(1).filter_map(|rest| rest.split(['{', '(']).next());
            macros.extend(defined.map(|name| format!("{}!", name.trim())));
        }
        let tests = self.project.items().filter(|&(id, _)| self.is_test(id)).filter(|(id, item)| {
            is_needed(id.unit)
                || modules.iter().any(|module| self.names_word(id.unit, module))
                || macros.iter().any(|name| self.project.sources.text(item.span).contains(name))
        });
        tests.map(|(id, _)| id).collect()
    }

    /// Whether its package has too many tests to evaluate each that names the GPU.
    fn is_in_large_suite(&self, test: ItemId) -> bool {
        const MOST_TESTS: usize = 100;
        let counts = self.gpu_tests.test_counts.get_or_init(|| {
            let mut counts = FxHashMap::default();
            let packages = self
                .project
                .items()
                .filter(|&(id, _)| self.is_test(id))
                .filter_map(|(id, _)| self.index.crates.package(id.unit));
            packages.for_each(|package| *counts.entry(package.name.clone()).or_default() += 1);
            counts
        });
        self.index.crates.package(test.unit).is_some_and(|package| counts.get(&package.name) > Some(&MOST_TESTS))
    }

    /// Whether the file, or its module of tests, is compiled only for the GPU or is named for it.
    fn is_gpu_test_file(&self, unit: UnitId) -> bool {
        self.gpu_tests.gated_files.get(unit, || {
            self.index.file(unit).is_some_and(|file| {
                let gates = ["#![cfg(", "#[cfg(all(test"].into_iter().flat_map(|start| file.text.split(start).skip(1));
                gates.filter_map(|rest| rest.lines().next()).any(names::says_gpu)
                    || file.path.file_name().is_some_and(|name| names::says_gpu(&name.to_string_lossy()))
            })
        })
    }
}

impl Survey<'_> {
    /// Whether the test, or a helper that it calls to get a GPU, is worded like a skip or a host reference.
    fn has_cue(&self, test: ItemId, code: &str) -> bool {
        let analysis = self.analysis;
        let is_skipping_helper = |id: &ItemId| {
            self.probing.contains_key(id)
                && analysis.is_test_helper(*id, test)
                && names::may_skip(analysis.project.sources.text(analysis.project.item(*id).span))
        };
        let mut called =
            code.split('(').filter_map(|before| before.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next());
        names::may_skip(code)
            || called.any(|name| {
                names::says_reference(name) || analysis.index.named(name).iter().take(8).any(is_skipping_helper)
            })
    }

    /// Where CUDA is one backend of several, nearly every test may reach it by some path. One that means to says so.
    pub(super) fn is_promising(&self, test: ItemId) -> bool {
        const NEAR: u8 = 2;
        let (analysis, item) = (self.analysis, self.analysis.project.item(test));
        let distance = analysis.gpu_distance(test).or_else(|| analysis.may_reach_gpu(test).then_some(u8::MAX));
        let Some(distance) = distance else { return false };
        let features = analysis.index.crates.package(test.unit).map_or(&[][..], |package| &package.features);
        let is_optional = features.iter().any(|(name, _)| name == "cuda");
        // A test that a macro makes has the invocation for its text, which its siblings share.
        let code =
            Some(analysis.project.sources.text(item.span)).filter(|code| code.contains("fn ")).unwrap_or(&item.name);
        if is_optional && analysis.is_in_large_suite(test) && !self.has_cue(test, code) {
            return false;
        }
        distance == 0
            || names::says_gpu(code)
            || (distance <= NEAR || self.probing.contains_key(&test))
                && (!is_optional || names::says_gpu(&item.module) || analysis.is_gpu_test_file(test.unit))
    }
}
