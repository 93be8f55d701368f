//! The stretches of source that the preprocessor or a comment sets apart.

use super::Kernels;
use super::code::{Code, descend};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::sync::Arc;

pub struct FileRegions {
    host_only: Extents<()>,
    debug_only: Extents<()>,
    /// The lines with a `cuda-ok` or a `debug-only` comment.
    silenced_lines: FxHashSet<u32>,
}

/// Answers for one search, which mostly stays in one file.
pub struct Regions<'p> {
    kernels: Kernels<'p>,
    latest: RefCell<Option<(FileId, Arc<FileRegions>)>>,
}

impl<'p> Regions<'p> {
    pub fn new(kernels: Kernels<'p>) -> Self {
        Regions { kernels, latest: RefCell::default() }
    }

    /// Whether `expr` is compiled only when `__CUDA_ARCH__` is not defined.
    pub fn is_host_only(&self, expr: &Expr) -> bool {
        // An `#if` has the place of its first branch.
        !matches!(expr.kind, ExprKind::If { form: IfForm::CompileTime, .. })
            && self.in_file(expr.span.file, |file| file.host_only.around(expr.span.start).next().is_some())
    }

    /// Visits what the device runs of `code`.
    pub fn walk_device_half<'c>(&self, code: Code<'c>, visit: &mut impl FnMut(&'c Expr)) {
        descend(code.root, &mut |expr| (!self.is_host_only(expr)).then(|| visit(expr)).is_some());
    }

    /// Whether a comment or a debug macro silences the `guard` set here.
    pub fn is_silenced(&self, span: Span) -> bool {
        let line = || self.kernels.project.sources.get(span.file).map(|file| file.line(span.start));
        self.in_file(span.file, |file| {
            file.debug_only.around(span.start).next().is_some()
                || !file.silenced_lines.is_empty() && line().is_some_and(|line| file.silenced_lines.contains(&line))
        })
    }

    /// Whether the function itself comes from a macro whose invocation is silenced.
    pub fn is_silenced_product(&self, code: Code) -> bool {
        code.is_macro_made() && self.is_silenced(code.item.span)
    }

    pub fn is_silenced_expansion(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Expansion(_)) && self.is_silenced(expr.span)
    }

    fn in_file(&self, file: FileId, ask: impl FnOnce(&FileRegions) -> bool) -> bool {
        let mut latest = self.latest.borrow_mut();
        latest.take_if(|(known, _)| *known != file);
        ask(&latest.get_or_insert_with(|| (file, self.kernels.regions_of(file))).1)
    }
}

impl Kernels<'_> {
    fn regions_of(&self, file: FileId) -> Arc<FileRegions> {
        self.tables.regions.get(file, || {
            let units: Vec<_> = self.units_of(file).into_iter().map(|unit| self.project.whole_unit(unit)).collect();
            let extents = |pick: fn(&Unit) -> &[Span]| {
                units.iter().flat_map(|unit| pick(unit)).map(|span| (span.start..span.end, ())).collect()
            };
            let sources = self.project.sources;
            let comments = units.iter().flat_map(|unit| &unit.comments).filter(|it| it.silences_guard(sources));
            Arc::new(FileRegions {
                host_only: extents(|unit| &unit.host_regions),
                debug_only: extents(|unit| &unit.debug_regions),
                silenced_lines: comments.filter_map(|it| Some(sources.get(file)?.line(it.span.start))).collect(),
            })
        })
    }
}
