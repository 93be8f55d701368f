//! Constant launch geometry that cannot work.

use super::Linker;
use super::conditions::{may_limit, passing};
use super::kernels::Candidates;
use crate::analysis::graph::{CallSite, Closing};
use crate::analysis::host::summary::Stream;
use crate::analysis::host::summary::{Event, Launch, Summary};
use crate::analysis::kernel::witness;
use crate::analysis::limits::{Gaps, Limit};
use crate::analysis::memo::in_parallel;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::api::{Api, NAMES};
use crate::analysis::term::{Guard, How, Key, Kind, Substitution, Value};
use crate::model::api::Operation;
use crate::model::*;
use std::sync::Arc;

#[derive(Clone)]
pub struct BadGeometry {
    /// The offending value.
    pub span: Span,
    pub launch: Span,
    /// Empty if they are unknown.
    pub kernels: Vec<ItemId>,
    pub kind: GeometryFault,
}

#[derive(Clone)]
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
    /// More than a kernel gets without opting in, with its static bytes.
    SharedBytes {
        dynamic: i128,
        fixed: i128,
    },
    /// A size of the grid that is no multiple of the cluster's, with where that is written.
    Cluster {
        axis: char,
        size: i128,
        cluster: i128,
        at: Span,
    },
    /// With the kernel's `extern __shared__`.
    NoSharedBytes(Span),
}

pub use witness::GRID_LIMITS;
pub const MOST_THREADS: i128 = witness::MOST_THREADS as i128;
pub const MOST_THREADS_IN_Z: i128 = 64;
pub const DEFAULT_SHARED_BYTES: i128 = 48 * 1024;

impl Linker<'_> {
    pub fn bad_geometry(&self) -> Vec<BadGeometry> {
        let in_launch = |summary: &Summary, event: &Event| {
            let Some(launch) = event.launch().filter(|launch| !launch.is_disabled) else { return Vec::new() };
            let own = self.geometry_faults(launch, event.span, summary.function, &|| {
                self.kernels_launched(launch, summary.function)
            });
            if own.is_empty() && open_sizes(launch).is_some() { self.faults_of_callers(launch, event) } else { own }
        };
        in_parallel(&self.launch_homes(), |&home| {
            self.tables.geometry.get(home, || self.graph.in_events(home, in_launch)).to_vec()
        })
    }

    /// The faults that come of the sizes which callers give.
    fn faults_of_callers(&self, launch: &Launch, event: &Event) -> Vec<BadGeometry> {
        let is_named =
            |launch: &Launch| matches!(launch.function.kind(), Kind::Handle { name, .. } if name.depth() == 0);
        let is_given =
            is_named(launch) && !matches!(launch.function.kind(), Kind::Handle { name, .. } if name.is_closed());
        let restate = |inner: &Launch, at: &CallSite, terms: &mut Substitution| {
            let outer = inner.restated(terms, &at.call.site.as_ref()?.guard)?;
            let is_named = is_named(&outer);
            Some(Launch { start: at.span, ..sizes_of(outer, is_named, &self.resolver.gaps) })
        };
        let answer = |caller, given: &Launch| {
            self.geometry_faults(given, given.start, caller, &|| match given.function.depth() {
                0 => self.kernels_under(&launch.function, &Guard::default(), event.home),
                _ => self.kernels_of(&given.function, event.home).into(),
            })
        };
        let closing =
            Closing { openness: &open_sizes, restate: &restate, answer: &answer, table: &self.tables.given_geometry };
        let faults =
            self.graph.close(event, sizes_of(launch.clone(), is_given, &self.resolver.gaps), &closing).into_iter();
        // A caller that passes zero means that nothing is needed, which only a run can show to be wrong.
        faults
            .filter(|fault| match fault.kind {
                GeometryFault::SharedBytes { .. } => !self.opts_in(event.home),
                _ => !matches!(fault.kind, GeometryFault::Size { size: 0, .. } | GeometryFault::NoSharedBytes(_)),
            })
            .map(|fault| BadGeometry { launch: event.span, ..fault })
            .collect()
    }

    fn geometry_faults(
        &self,
        launch: &Launch,
        at: Span,
        from: ItemId,
        kernels: &dyn Fn() -> Arc<Candidates>,
    ) -> Vec<BadGeometry> {
        let is_constant = |value: &Value| value.alternatives().iter().any(|(_, one)| one.int().is_some());
        if !launch.grid.iter().chain(&launch.block).chain(&launch.shared).any(is_constant) {
            return Vec::new();
        }
        let launched = std::cell::LazyCell::new(kernels);
        let reached = |guard: &Guard| {
            launched.kernels.iter().filter(|(its, _)| its.allows(guard)).map(|(_, id)| *id).collect::<Vec<_>>()
        };
        let (own, gaps) = (self.project.item(from).span, &self.resolver.gaps);
        let mut found = Vec::new();
        let mut add = |value: &Value, guard: &Guard, kind| {
            let span = [Some(value.span), launch.config.as_ref().map(|config| config.span)]
                .into_iter()
                .flatten()
                .find(|&span| own.contains(span));
            found.push(BadGeometry { span: span.unwrap_or(at), launch: at, kernels: reached(guard), kind });
        };
        let limits =
            [(false, &launch.grid, GRID_LIMITS), (true, &launch.block, [i128::MAX, i128::MAX, MOST_THREADS_IN_Z])];
        for (of_block, sizes, limits) in limits {
            for ((size, limit), axis) in sizes.iter().zip(limits).zip(['x', 'y', 'z']) {
                // A variable that starts at zero is usually set on the paths that launch.
                let is_bad = |one: i128| one > limit || one == 0 && size.int().is_some();
                for (guard, value, size) in
                    constants(size, &launch.guard, gaps).into_iter().filter(|(.., one)| is_bad(*one))
                {
                    add(&value, &guard, GeometryFault::Size { of_block, axis, size, limit });
                }
            }
        }
        for (guard, value, threads) in block_sizes(launch, gaps) {
            let bounds: Option<Vec<_>> = reached(&guard).into_iter().map(|kernel| self.launch_bound(kernel)).collect();
            match bounds.and_then(|bounds| bounds.into_iter().max()) {
                _ if threads > MOST_THREADS => add(&value, &guard, GeometryFault::Threads(threads)),
                Some((bound, at)) if threads > bound.into() => {
                    add(&value, &guard, GeometryFault::Bounds { threads, bound, at })
                }
                _ => {}
            }
        }
        for (position, (size, axis)) in launch.grid.iter().zip(['x', 'y', 'z']).enumerate() {
            for (guard, value, size) in constants(size, &launch.guard, gaps).into_iter() {
                let clusters: Option<Vec<_>> = reached(&guard)
                    .into_iter()
                    .map(|kernel| self.cluster_size(kernel, position).filter(|(cluster, _)| size % cluster != 0))
                    .collect();
                if let Some(&[(cluster, at), ..]) = clusters.as_deref() {
                    add(&value, &guard, GeometryFault::Cluster { axis, size, cluster, at });
                }
            }
        }
        let Some(shared) = &launch.shared else { return found };
        let sizes = constants(shared, &launch.guard, gaps);
        for (guard, value, dynamic) in sizes.iter().filter(|(.., bytes)| *bytes > 0) {
            let fixed =
                reached(guard).into_iter().map(|kernel| self.kernels.static_shared_bytes(kernel)).min().unwrap_or(0);
            if dynamic.saturating_add(fixed) > DEFAULT_SHARED_BYTES && !self.opts_in(from) {
                add(value, guard, GeometryFault::SharedBytes { dynamic: *dynamic, fixed });
            }
        }
        let is_always_zero = sizes.iter().all(|(.., bytes)| *bytes == 0)
            && sizes.len() == shared.under(&launch.guard).alternatives().len();
        if let Some((_, zero, _)) = sizes.first().filter(|_| is_always_zero) {
            let uses: Option<Vec<_>> = launched
                .kernels
                .iter()
                .map(|&(_, kernel)| {
                    self.dynamic_shared(kernel).filter(|&declared| {
                        self.kernels.is_used_by_instance(kernel, declared, &self.template_arguments(at, from))
                    })
                })
                .collect();
            if let Some(&[first, ..]) = uses.as_deref() {
                add(zero, &launch.guard, GeometryFault::NoSharedBytes(first));
            }
        }
        found
    }

    pub(super) fn launch_bound(&self, kernel: ItemId) -> Option<(u64, Span)> {
        let bound = self.project.item(kernel).function()?.signature.get().launch_bounds.as_ref()?;
        Some((self.resolver.c_constant(bound, kernel)?.try_into().ok()?, bound.span))
    }

    fn cluster_size(&self, kernel: ItemId, axis: usize) -> Option<(i128, Span)> {
        let size = self.project.item(kernel).function()?.signature.get().cluster_dims.get(axis)?;
        Some((self.resolver.c_constant(size, kernel).filter(|&size| size > 0)?, size.span))
    }

    /// The numbers among the template arguments of the `<<<>>>` at `launch`.
    fn template_arguments(&self, launch: Span, from: ItemId) -> Vec<Option<i128>> {
        let number = |arg: &Type| match arg {
            Type::Constant(value) => self.resolver.c_constant(value, from),
            Type::Named(path) => {
                self.resolver.c_constant(&Expr::new(launch, ExprKind::Path(path.clone().into())), from)
            }
            _ => None,
        };
        let mut numbers = Vec::new();
        self.project.body(from).into_iter().for_each(|body| {
            body.value.walk(&mut |expr| {
                if let ExprKind::Launch(written) = &expr.kind
                    && let ExprKind::Path(kernel) = &written.kernel.kind
                    && expr.span == launch
                {
                    numbers = kernel.args.iter().map(number).collect();
                }
            })
        });
        numbers
    }

    fn dynamic_shared(&self, kernel: ItemId) -> Option<Span> {
        self.project.declares_dynamic_shared(kernel.unit).then(|| self.kernels.effects(kernel).dynamic_shared)?
    }

    /// Whether the launching crate, or a translation unit with the launch, asks for more shared memory anywhere.
    pub fn opts_in(&self, from: ItemId) -> bool {
        let setters = self
            .resolver
            .functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::SetAttribute));
        let is_near = |setter: &ItemId| match self.resolver.index.language(*setter) {
            Language::Rust => self.resolver.index.crates.sees(from.unit, setter.unit),
            Language::Cuda => {
                let [ours, its] = [from, *setter].map(|function| self.project.unit(function.unit));
                setter.unit == from.unit || ours.includes.contains(&its.file) || its.includes.contains(&ours.file)
            }
        };
        setters.iter().any(is_near)
    }
}

/// The constants that `value` may be where `guard` holds.
fn constants(value: &Value, guard: &Guard, gaps: &Gaps) -> Vec<(Guard, Value, i128)> {
    let each = passing(value, guard, gaps).into_iter();
    each.filter_map(|(its, one)| Some((guard.and(&its)?, one.int()?, one)))
        .map(|(guard, number, one)| (guard, one, number))
        .collect()
}

/// Each number of threads that a block has at least, with the size that contributes most.
fn block_sizes(launch: &Launch, gaps: &Gaps) -> Vec<(Guard, Value, i128)> {
    let mut known =
        launch.block.iter().map(|size| constants(size, &launch.guard, gaps)).filter(|sizes| !sizes.is_empty());
    let first = known.next().unwrap_or_default();
    known.fold(first, |so_far, sizes| {
        let times = |(guard, value, threads): &(Guard, Value, i128), (its, other, size): &(Guard, Value, i128)| {
            Some((guard.and(its)?, if size > threads { other } else { value }.clone(), threads.saturating_mul(*size)))
        };
        so_far
            .iter()
            .flat_map(|ours| sizes.iter().filter_map(|theirs| times(ours, theirs)))
            .zip(1..)
            .map_while(|(size, count)| gaps.allow(Limit::Alternatives, count, launch.start).then_some(size))
            .collect()
    })
}

fn open_sizes(launch: &Launch) -> Option<Key> {
    openness(&launch.block, &Vec::from_iter(launch.grid.iter().chain(&launch.shared)))
}

/// Open while a parameter is one of the sizes, or is all that keeps a block's size from being a constant.
pub(super) fn openness(block: &[Value], others: &[&Value]) -> Option<Key> {
    let sizes = others.iter().copied().chain(block);
    (sizes.clone().any(is_given) || block.iter().any(|size| !size.is_closed() && is_formula(size)))
        .then(|| Key::of(sizes.map(Value::key).collect::<Vec<_>>()))
}

/// A parameter, or a part of a parameter that is geometry itself.
fn is_given(size: &Value) -> bool {
    match size.kind() {
        Kind::Field { base, .. } => {
            base.ty.definition().is_none()
                && base.ty.name().is_none_or(|name| NAMES.kernel_types.has(name))
                && is_given(base)
        }
        Kind::Derived { how: How::Other, operands } => operands.iter().any(is_given),
        _ => size.is_param(),
    }
}

/// Whether it is made of constants and parameters alone.
fn is_formula(size: &Value) -> bool {
    let mut is_formula = true;
    size.walk(&mut |part| {
        let is_operation = matches!(part.kind(), Kind::Derived { how: How::Binary(_) | How::Not, .. });
        is_formula &= is_operation || part.label().is_some() || is_given(part);
        is_formula && is_operation
    });
    is_formula
}

/// The launch without what no caller can make a constant, which would only grow from call to call.
/// Its kernel is kept if it `is_named` by a caller.
fn sizes_of(launch: Launch, is_named: bool, gaps: &Gaps) -> Launch {
    let unknown = Value::new(Key::of("unknown"), Kind::Opaque, Ty::Unknown, launch.start);
    let (formulas, lost): (Vec<_>, Vec<_>) = launch.guard.iter().partition(|test| is_formula(&test.term));
    let is_limited = |size: &Value| {
        let is_part = |part: &Value| is_given(part) && size.involves(|own| own.key() == part.key());
        size.involves(is_given) && lost.iter().any(|test| may_limit(test, &is_part))
    };
    // The guard loses tests, so it must first choose among the sizes.
    let kept = |size: Value| {
        let left = match size.kind() {
            Kind::Choice(_) => {
                Value::choice(passing(&size, &launch.guard, gaps), size.span).map(|left| left.typed(size.ty))
            }
            _ => Some(size),
        };
        left.filter(|size| size.alternatives().iter().all(|(_, one)| is_formula(one)) && !is_limited(size))
            .unwrap_or_else(|| unknown.clone())
    };
    Launch {
        function: if is_named { launch.function } else { unknown.clone() },
        arguments: None,
        grid: launch.grid.into_iter().map(kept).collect(),
        block: launch.block.into_iter().map(kept).collect(),
        shared: launch.shared.map(kept),
        config: launch.config.map(|config| unknown.clone().at(config.span)),
        stream: Stream::None,
        guard: formulas.into_iter().collect(),
        ..launch
    }
}
