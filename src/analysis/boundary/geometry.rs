//! Constant launch geometry that cannot work.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::{EventKind, Launch, Trace};
use crate::analysis::value::{Guard, Value};
use crate::model::api::Operation;
use crate::model::*;

pub struct BadGeometry {
    /// The offending value.
    pub span: Span,
    pub launch: Span,
    /// Empty if they are unknown.
    pub kernels: Vec<ItemId>,
    pub kind: GeometryFault,
}

pub enum GeometryFault {
    /// One size of the grid or of the block, which is zero or past its limit.
    Size {
        of_block: bool,
        axis: char,
        size: i128,
        limit: i128,
    },
    Threads(i128),
    /// With the kernel's bound, and where that is written.
    Bounds {
        threads: i128,
        bound: u64,
        at: Span,
    },
    /// More than a kernel gets without opting in.
    SharedBytes(i128),
    /// With the kernel's `extern __shared__`.
    NoSharedBytes(Span),
}

pub const MOST_THREADS: i128 = 1024;
pub const DEFAULT_SHARED_BYTES: i128 = 48 * 1024;

impl Analysis<'_> {
    pub fn bad_geometry(&self) -> Vec<BadGeometry> {
        let homes = self.launch_homes(|id| {
            self.index.language(id) == Language::Rust && self.concerns_focus(id)
                || self.is_in_focus(id)
                || self.may_launch_focused_kernel(id)
        });
        self.in_own_traces(&homes, |trace, event| match &event.kind {
            EventKind::Launch(launch) if !launch.is_disabled => self.geometry_faults(launch, event.span, trace),
            _ => Vec::new(),
        })
    }

    /// C++ launches a kernel of another file only by its name.
    fn may_launch_focused_kernel(&self, function: ItemId) -> bool {
        let mentions = |kernel: &ItemId| {
            self.project
                .item(function)
                .function()
                .is_some_and(|its| its.mentions(Mention::call(&self.project.item(*kernel).name)))
        };
        self.focused_kernels().iter().any(mentions)
    }

    fn geometry_faults(&self, launch: &Launch, at: Span, trace: &Trace) -> Vec<BadGeometry> {
        let is_constant = |value: &Value| value.alternatives().iter().any(|(_, one)| one.int().is_some());
        if !launch.grid.iter().chain(&launch.block).chain(&launch.shared).any(is_constant) {
            return Vec::new();
        }
        let candidates = &self.kernels_launched(launch, trace.function).kernels;
        let reached = |guard: &Guard| {
            candidates.iter().filter(|(its, _)| its.allows(guard)).map(|(_, id)| *id).collect::<Vec<_>>()
        };
        let own = self.project.item(trace.function).span;
        let mut found = Vec::new();
        let mut add = |value: &Value, guard: &Guard, kind| {
            let span = [Some(value.span), launch.config.as_ref().map(|config| config.span)]
                .into_iter()
                .flatten()
                .find(|&span| own.contains(span));
            found.push(BadGeometry { span: span.unwrap_or(at), launch: at, kernels: reached(guard), kind });
        };
        let limits = [
            (false, &launch.grid, [i32::MAX.into(), 65_535, 65_535]),
            (true, &launch.block, [i128::MAX, i128::MAX, 64]),
        ];
        for (of_block, sizes, limits) in limits {
            for ((size, limit), axis) in sizes.iter().zip(limits).zip(['x', 'y', 'z']) {
                // A variable that starts at zero is usually set on the paths that launch.
                let is_bad = |one: i128| one > limit || one == 0 && size.int().is_some();
                for (guard, value, size) in constants(size, &launch.guard).into_iter().filter(|(.., one)| is_bad(*one))
                {
                    add(&value, &guard, GeometryFault::Size { of_block, axis, size, limit });
                }
            }
        }
        for (guard, value, threads) in block_sizes(launch) {
            let bounds: Option<Vec<_>> = reached(&guard).into_iter().map(|kernel| self.launch_bound(kernel)).collect();
            match bounds.and_then(|bounds| bounds.into_iter().max()) {
                _ if threads > MOST_THREADS => add(&value, &guard, GeometryFault::Threads(threads)),
                Some((bound, at)) if threads > bound.into() => {
                    add(&value, &guard, GeometryFault::Bounds { threads, bound, at })
                }
                _ => {}
            }
        }
        let Some(shared) = &launch.shared else { return found };
        let sizes = constants(shared, &launch.guard);
        for (guard, value, bytes) in
            sizes.iter().filter(|(.., bytes)| *bytes > DEFAULT_SHARED_BYTES && !self.opts_in(trace))
        {
            add(value, guard, GeometryFault::SharedBytes(*bytes));
        }
        let is_always_zero = sizes.iter().all(|(.., bytes)| *bytes == 0)
            && sizes.len() == shared.under(&launch.guard).alternatives().len();
        if let Some((_, zero, _)) = sizes.first().filter(|_| is_always_zero) {
            let uses: Option<Vec<_>> = candidates.iter().map(|&(_, kernel)| self.dynamic_shared(kernel)).collect();
            if let Some(&[first, ..]) = uses.as_deref() {
                add(zero, &launch.guard, GeometryFault::NoSharedBytes(first));
            }
        }
        found
    }

    fn launch_bound(&self, kernel: ItemId) -> Option<(u64, Span)> {
        let bound = self.project.item(kernel).function()?.signature.get().launch_bounds.as_ref()?;
        Some((self.c_constant(bound, kernel)?.try_into().ok()?, bound.span))
    }

    fn dynamic_shared(&self, kernel: ItemId) -> Option<Span> {
        let unit = self.project.unit(kernel.unit);
        // With a length, it is allocated like any other shared array.
        let is_unsized = |at: &Span| {
            let rest = self
                .project
                .sources
                .get(at.file)
                .and_then(|file| file.text.get(at.start as usize..))
                .unwrap_or_default();
            rest.split(';').next().is_some_and(|declaration| declaration.contains("[]") || !declaration.contains('['))
        };
        let declares = |file: FileId| {
            self.boundary.extern_shared.get(file, || {
                self.project.sources.get(file).is_some_and(|file| {
                    file.text.contains("extern __shared__") || file.text.contains("__shared__ extern")
                })
            })
        };
        std::iter::once(&unit.file)
            .chain(&unit.includes)
            .any(|&file| declares(file))
            .then(|| self.effects(kernel).dynamic_shared)?
            .filter(is_unsized)
    }

    /// Whether the launching crate, or file, asks for more shared memory anywhere.
    fn opts_in(&self, trace: &Trace) -> bool {
        let setters =
            self.functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::SetAttribute));
        let is_near = |setter: &ItemId| match self.index.language(*setter) {
            Language::Rust => self.index.crates.sees(trace.function.unit, setter.unit),
            Language::Cuda => {
                setter.unit == trace.function.unit
                    || self.project.unit(trace.function.unit).includes.contains(&self.project.unit(setter.unit).file)
            }
        };
        setters.iter().any(is_near)
    }
}

/// The constants that `value` may be where `guard` holds.
fn constants(value: &Value, guard: &Guard) -> Vec<(Guard, Value, i128)> {
    let each = value.alternatives().into_iter();
    each.filter_map(|(its, one)| Some((guard.and(&its)?, one.int()?, one)))
        .map(|(guard, number, one)| (guard, one, number))
        .collect()
}

/// Each number of threads that a block has at least, with the size that contributes most.
fn block_sizes(launch: &Launch) -> Vec<(Guard, Value, i128)> {
    const MOST_COMBINATIONS: usize = 64;
    let mut known = launch.block.iter().map(|size| constants(size, &launch.guard)).filter(|sizes| !sizes.is_empty());
    let first = known.next().unwrap_or_default();
    known.fold(first, |so_far, sizes| {
        let times = |(guard, value, threads): &(Guard, Value, i128), (its, other, size): &(Guard, Value, i128)| {
            Some((guard.and(its)?, if size > threads { other } else { value }.clone(), threads.saturating_mul(*size)))
        };
        so_far
            .iter()
            .flat_map(|ours| sizes.iter().filter_map(|theirs| times(ours, theirs)))
            .take(MOST_COMBINATIONS)
            .collect()
    })
}
