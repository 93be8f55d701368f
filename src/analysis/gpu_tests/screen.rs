//! Which tests and helpers are worth evaluating, judged from names and text alone.

use super::{Survey, names};
use crate::analysis::Analysis;
use crate::analysis::memo::Memo;
use crate::model::*;

#[derive(Default)]
pub struct Cache {
    helpers: Memo<ItemId, bool>,
    test_files: Memo<UnitId, bool>,
    gated_files: Memo<UnitId, bool>,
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
    /// Where CUDA is one backend of several, nearly every test may reach it by some path. One that means to says so.
    pub(super) fn is_promising(&self, test: ItemId) -> bool {
        const NEAR: u8 = 2;
        let (analysis, item) = (self.analysis, self.analysis.project.item(test));
        let Some(distance) = analysis.gpu_distance(test) else { return false };
        let features = analysis.index.crates.package(test.unit).map_or(&[][..], |package| &package.features);
        let is_optional = features.iter().any(|(name, _)| name == "cuda");
        distance == 0
            || names::says_gpu(analysis.project.sources.text(item.span))
            || (distance <= NEAR || self.probing.contains_key(&test))
                && (!is_optional || names::says_gpu(&item.module) || analysis.is_gpu_test_file(test.unit))
    }
}
