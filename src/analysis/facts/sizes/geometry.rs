//! Launch sizes that outgrow the hardware's limits, or that stop covering the data.

use super::ranges::{Ranges, home_of, integer};
use super::steps::{Step, leaves, share_a_leaf, step_of};
use super::{BreakingSize, Sizes};
use crate::analysis::boundary::geometry::{DEFAULT_SHARED_BYTES, GRID_LIMITS, MOST_THREADS, MOST_THREADS_IN_Z};
use crate::analysis::facts::passes::varies;
use crate::analysis::facts::prelude::*;

#[derive(Clone)]
pub struct LaunchLimit {
    /// The value.
    pub span: Span,
    pub launch: Span,
    /// Empty if they are unknown.
    pub kernels: Vec<ItemId>,
    pub dimension: Dimension,
    pub shortfall: Shortfall,
}

/// Axes count from 0.
#[derive(Clone, Copy, PartialEq)]
pub enum Dimension {
    Grid(usize),
    Block(usize),
    SharedBytes,
}

#[derive(Clone)]
pub enum Shortfall {
    /// The launch fails once the dimension is past `limit`.
    Outgrows { limit: i128, at: BreakingSize },
    /// The dimension stops at `cap`, and nothing covers the rest.
    Capped { cap: i128, at: BreakingSize },
    /// What is left of `count` after whole steps has no block.
    RoundsDown { count: String, step: String },
}

/// One launch, and what is known where it stands.
struct Site<'s> {
    event: &'s Event,
    launch: &'s Launch,
    summary: &'s Summary,
    kernels: Vec<ItemId>,
    ranges: Ranges<'s>,
}

impl Sizes<'_> {
    pub fn launch_limits(&self) -> Vec<LaunchLimit> {
        let in_launch = |summary: &Summary, event: &Event| {
            let Some(launch) =
                event.launch().filter(|it| !it.is_disabled && !self.linker.is_seen_by_callers(it, event.home))
            else {
                return Vec::new();
            };
            let launched = self.linker.kernels_launched(launch, event.home);
            let limits = |launch: &Launch, ranges| {
                let kernels = launched.kernels.iter().map(|&(_, kernel)| kernel).collect();
                self.limits_at(Site { event, launch, summary, kernels, ranges })
            };
            let mut found = limits(launch, Ranges::new(self, event.home, event.span));
            // The rest of the launch is in other terms than a geometry that is written elsewhere.
            let bare = || Launch {
                grid: Vec::new(),
                block: Vec::new(),
                shared: None,
                arguments: None,
                guard: Guard::default(),
                ..launch.clone()
            };
            for (grid, ranges) in self.handed_sizes(&launch.grid, event) {
                found.extend(limits(&Launch { grid, ..bare() }, ranges));
            }
            for (block, ranges) in self.handed_sizes(&launch.block, event) {
                found.extend(limits(&Launch { block, ..bare() }, ranges));
            }
            found
        };
        in_parallel(&self.linker.launch_homes(), |&home| {
            if self.resolver.is_test(home) {
                Vec::new()
            } else {
                self.tables.limits.get(home, || self.graph.in_events(home, in_launch)).to_vec()
            }
        })
    }

    fn limits_at(&self, mut site: Site) -> Vec<LaunchLimit> {
        let launch = site.launch;
        let fixed_threads = launch.block.iter().filter_map(Value::int).fold(1, i128::saturating_mul).max(1);
        let grid = (0..3).zip(&launch.grid).map(|(axis, size)| (Dimension::Grid(axis), size, GRID_LIMITS[axis]));
        let block = (0..3).zip(&launch.block).map(|(axis, size)| {
            (
                Dimension::Block(axis),
                size,
                (MOST_THREADS / fixed_threads).min(if axis == 2 { MOST_THREADS_IN_Z } else { MOST_THREADS }),
            )
        });
        let shared = launch.shared.iter().filter(|size| size.int().is_none() && !self.linker.opts_in(site.event.home));
        let shared = shared.map(|size| {
            let fixed = site.kernels.iter().map(|&kernel| self.kernels.static_shared_bytes(kernel)).min();
            (Dimension::SharedBytes, size, (DEFAULT_SHARED_BYTES - fixed.unwrap_or(0)).max(1))
        });
        let all: Vec<_> = grid.chain(block).chain(shared).collect();
        let (mut found, mut causes) = (Vec::new(), Vec::<Value>::new());
        for (dimension, size, limit) in all {
            let size = size.under(&launch.guard);
            let size = as_minimum(&size, &mut site.ranges).unwrap_or(size);
            for (guard, value) in size.alternatives().into_iter().filter(|(_, one)| one.int().is_none()) {
                if self.is_idle_fallback(&guard, site.event.home) {
                    continue;
                }
                // A grid's x is narrowed to 32 bits long before it is too large, and shared bytes follow their block.
                let is_new =
                    dimension != Dimension::SharedBytes || !causes.iter().any(|cause| share_a_leaf(cause, &value));
                let shortfall = match dimension {
                    Dimension::Grid(axis) if let Some(shortfall) = self.uncovered(&mut site, axis, &value) => shortfall,
                    _ if dimension != Dimension::Grid(0)
                        && is_new
                        && site.ranges.most_under(&guard, &value) > limit
                        && site.ranges.most(&size) > limit =>
                    {
                        let at = self.breaking_size(&value, limit, &mut site.ranges);
                        // Whoever sets a block's size by that name knows its limit, and no data makes it grow.
                        if !matches!(dimension, Dimension::Grid(_))
                            && has_any_of(
                                &at.size,
                                "block blocksize blockdim thread threads nthreads warp warps nwarps smem shared",
                            )
                        {
                            continue;
                        }
                        let at = self.across_axes(launch, dimension, &value, limit, &mut site.ranges).unwrap_or(at);
                        Shortfall::Outgrows { limit, at }
                    }
                    _ => continue,
                };
                let is_written = !self.project.sources.text(value.span).is_empty()
                    && (!value.is_param() || value.span != value.made_at());
                let span = if is_written { self.outside_macro(value.span, site.event) } else { site.event.span };
                let launched = self.linker.kernels_launched(launch, site.event.home);
                let meant = launched.kernels.iter().filter(|(its, _)| its.allows(&guard));
                found.push(LaunchLimit {
                    span,
                    launch: site.event.span,
                    kernels: meant.map(|&(_, kernel)| kernel).collect(),
                    dimension,
                    shortfall,
                });
                causes.push(value);
            }
        }
        found
    }

    /// The function's own code around a value that a macro for arithmetic spells, since all its users share that.
    fn outside_macro(&self, value: Span, launch: &Event) -> Span {
        let whole = self.project.item(launch.home).span;
        let Some(body) =
            self.project.body(launch.home).filter(|_| whole.contains(launch.span) && !whole.contains(value))
        else {
            return value;
        };
        match &paths_to(&body.value, &|expr| expr.span == value)[..] {
            [] => value,
            [path] => {
                path.iter().rev().map(|outer| outer.span).find(|&outer| whole.contains(outer)).unwrap_or(launch.span)
            }
            _ => launch.span,
        }
    }

    /// Whether the guard needs the look-up of a kernel to fail, which the project has.
    fn is_idle_fallback(&self, guard: &Guard, from: ItemId) -> bool {
        guard.iter().any(|test| {
            test.aspect != Aspect::Label
                && !test.holds
                && matches!(test.term.kind(), Kind::Handle { .. })
                && !self.linker.kernels_of(&test.term, from).kernels.is_empty()
        })
    }

    /// A block's limit is on the product of its axes, so the others count where they are not constants.
    fn across_axes(
        &self,
        launch: &Launch,
        dimension: Dimension,
        value: &Value,
        limit: i128,
        ranges: &mut Ranges,
    ) -> Option<BreakingSize> {
        let Dimension::Block(axis) = dimension else { return None };
        let is_factor = |&(other, size): &(usize, &Value)| other != axis && size.int().is_none();
        let others = Vec::from_iter(launch.block.iter().enumerate().filter(is_factor).map(|(_, size)| size));
        let spelled = |size| {
            let name = self.spelled(size, ranges.function());
            if name.contains(' ') { format!("({name})") } else { name }
        };
        let factors = Vec::from_iter(others.iter().copied().chain([value]).map(spelled));
        (!others.is_empty() && axis != 2).then(|| BreakingSize { size: factors.join(" * "), most: limit })
    }

    /// What the helpers that give the number of blocks make it from.
    fn as_computed(&self, blocks: &Value, ranges: &mut Ranges) -> Value {
        let (mut blocks, mut entered) = (blocks.clone(), FxHashSet::default());
        while blocks.callee().is_some_and(|helper| entered.insert(helper))
            && step_of(&blocks).is_none()
            && let Some(result) = self.host.result_of(&blocks)
        {
            blocks = as_minimum(result.held(), ranges).unwrap_or_else(|| result.held().clone());
        }
        blocks
    }

    /// A grid that is capped or rounds down, where neither the kernel nor the host goes round for the rest.
    fn uncovered(&self, site: &mut Site, axis: usize, blocks: &Value) -> Option<Shortfall> {
        let (written, blocks) = (blocks, &self.as_computed(blocks, &mut site.ranges));
        let blocks = match (step_of(blocks), blocks.kind()) {
            (Some((Step::Max, [inner, least] | [least, inner])), _) if least.int() == Some(1) => inner,
            // A quotient of integers has lost its remainder before it is rounded up.
            (_, Kind::Derived { operands, .. })
                if let ([inner], Some("ceil" | "ceilf")) = (&operands[..], blocks.call_name())
                    && step_of(inner)
                        .is_some_and(|(_, parts)| parts.iter().all(|part| integer(&part.ty).is_some())) =>
            {
                inner
            }
            _ => blocks,
        };
        let quotient = as_quotient(blocks);
        let (step, operands) = step_of(quotient.as_ref().unwrap_or(blocks))?;
        let arguments = Entry::values(site.launch.arguments.as_deref()?);
        let is_passed = |term: &Value| arguments.iter().any(|arg| arg.involves(|part| part.key() == term.key()));
        let (count, shortfall) = match (step, operands) {
            (Step::Min, [count, cap] | [cap, count]) | (Step::Clamp, [count, _, cap]) if cap.int().is_some() => {
                let cap = cap
                    .int()
                    .filter(|&cap| site.ranges.most(count) > cap && !is_passed(blocks) && !is_passed(written))?;
                (count, Shortfall::Capped { cap, at: self.breaking_size(count, cap, &mut site.ranges) })
            }
            (Step::Div, [count, divisor]) if step_of(count).is_none_or(|(step, _)| step == Step::Mul) => {
                let threads = site.launch.block.get(axis)?;
                let is_block = divisor.is(threads)
                    || divisor
                        .int()
                        .zip(threads.int())
                        .is_some_and(|(step, threads)| threads > 1 && step % threads == 0);
                let is_scaled = count.involves(|part| {
                    part.int().zip(divisor.int()).is_some_and(|(factor, step)| factor.checked_rem(step) == Some(0))
                });
                let is_any = site.ranges.most(count) > MOST_THREADS
                    && !self.is_tested_for_remainder(site.summary.function, count, &mut FxHashSet::default());
                (is_block && !is_scaled && is_any && is_passed(count)).then_some(())?;
                let step =
                    divisor.int().map_or_else(|| self.spelled(divisor, site.summary.function), |step| step.to_string());
                (count, Shortfall::RoundsDown { count: self.spelled(count, site.summary.function), step })
            }
            _ => return None,
        };
        let is_split =
            site.launch.grid.iter().enumerate().any(|(other, size)| other != axis && share_a_leaf(size, count));
        let is_one_step = |&kernel: &ItemId| self.kernels.takes_one_step(kernel, axis);
        let is_repeated =
            has(&site.summary.events, &mut |event| event.repeats(|inner| std::ptr::eq(inner, site.event)))
                || self.is_given_in_parts(site.summary, count);
        (!is_split && !is_repeated && !site.kernels.is_empty() && site.kernels.iter().all(is_one_step))
            .then_some(shortfall)
    }

    /// Whether every caller has a loop that changes the count, as one does that hands on what is left.
    fn is_given_in_parts(&self, summary: &Summary, count: &Value) -> bool {
        let sites = self.real_calls(summary.function);
        let is_rest = |part: &Value| matches!(step_of(part), Some((Step::Sub, [_, done])) if varies(done));
        !sites.is_empty() && sites.iter().all(|site| summary.at(&site.call).value(count).involves(is_rest))
    }

    /// Whether the function, or a helper that it hands the count to, looks at a remainder of it.
    fn tests_remainder(&self, function: ItemId, count: &Value, seen: &mut FxHashSet<(ItemId, usize)>) -> bool {
        let is_remainder = |part: &Value| match part.kind() {
            Kind::Derived { how: How::Binary(BinaryOp::Rem | BinaryOp::BitAnd), operands } => {
                share_a_leaf(&operands[0], count)
            }
            // The whole steps are multiplied out again.
            Kind::Derived { how: How::Binary(BinaryOp::Mul), operands } => operands.iter().any(|factor| {
                let given = factor.involves(|it| it.is(count)).then(|| self.host.result_of(factor)).flatten();
                matches!(step_of(given.as_ref().unwrap_or(factor)), Some((Step::Div, [whole, _])) if whole.is(count))
            }),
            Kind::Derived { how: How::Call { name, .. }, operands } => {
                has_any_of(name, "multiple power aligned") && operands.iter().any(|it| share_a_leaf(it, count))
            }
            _ => false,
        };
        let mut in_helper = |call: &Call, callee: ItemId| {
            let params = self.host.parameters(callee);
            let mut given = call.args.iter().zip(&*params).enumerate();
            self.resolver.is_defined(callee)
                && !self.resolver.may_reach(callee, Reach::Launch)
                && given.any(|(at, (arg, param))| {
                    arg.ty.is_number()
                        && share_a_leaf(arg, count)
                        && seen.insert((callee, at))
                        && with_stack(|| self.tests_remainder(callee, param, seen))
                })
        };
        let summary = self.host.summary(function);
        summary.result.ty == Ty::BOOL && summary.result.involves(is_remainder)
            || has(&summary.events, &mut |event| match &event.kind {
                EventKind::Branch(branch) => branch.condition.involves(is_remainder),
                EventKind::Macro { args, .. } => args.iter().any(|arg| arg.involves(is_remainder)),
                EventKind::Call(call) => {
                    call.args.iter().any(|arg| arg.involves(is_remainder))
                        || event.unfollowed_callees().iter().any(|&callee| in_helper(call, callee))
                }
                _ => false,
            })
    }

    /// Whether the function, a caller or a constructor looks at a remainder of the count, or makes it a multiple of something.
    fn is_tested_for_remainder(&self, function: ItemId, count: &Value, seen: &mut FxHashSet<ItemId>) -> bool {
        let (summary, is_tested) =
            (self.host.summary(function), self.tests_remainder(function, count, &mut FxHashSet::default()));
        let is_rounded = count.involves(|part| {
            matches!(
                step_of(part),
                Some((Step::NextMultiple | Step::NextPower | Step::Shl | Step::Div | Step::DivCeil, _))
            )
        });
        let in_field = |place: Place, seen: &mut FxHashSet<ItemId>| {
            self.values_in(&place).iter().any(|value| {
                let home = home_of(value).filter(|home| !seen.contains(home));
                home.is_some_and(|home| with_stack(|| self.is_tested_for_remainder(home, value, seen)))
            })
        };
        if is_tested || is_rounded {
            return true;
        }
        let is_new = seen.insert(function);
        if is_new && leaves(count).iter().filter_map(|leaf| leaf.place()).any(|place| in_field(place, seen)) {
            return true;
        }
        let in_caller = |site: &crate::analysis::graph::CallSite| {
            let given = summary.at(&site.call).value(count);
            given.int().is_some() || with_stack(|| self.is_tested_for_remainder(site.caller, &given, seen))
        };
        is_new && leaves(count).iter().any(|leaf| leaf.is_param()) && self.real_calls(function).iter().any(in_caller)
    }
}

/// A choice between a constant and a count that is no larger there, as `min` of the two.
fn as_minimum(size: &Value, ranges: &mut Ranges) -> Option<Value> {
    let Kind::Choice(all) = size.kind() else { return None };
    let [one, other] = &all[..] else { return None };
    let ((_, cap), (guard, count)) = if one.1.int().is_some() { (one, other) } else { (other, one) };
    let (most, is_compared) = (cap.int()?, |test: &Test| test.term.involves(|part| part.key() == count.key()));
    let is_capped = guard.iter().any(is_compared) && (most - 1..=most).contains(&ranges.most_under(guard, count));
    let how = How::Call { name: "min".into(), callee: None };
    (count.int().is_none() && is_capped)
        .then(|| Value::derived(how, vec![count.clone(), cap.clone()], size.ty, count.span))
}

/// A shift to the right by a constant, as a division.
fn as_quotient(blocks: &Value) -> Option<Value> {
    let (Step::Shr, [count, bits]) = step_of(blocks)? else { return None };
    let divisor = Value::of(Kind::Int(1i128.checked_shl(bits.int()?.try_into().ok()?)?), bits.ty, bits.span);
    Some(Value::derived(How::Binary(BinaryOp::Div), vec![count.clone(), divisor], blocks.ty, blocks.span))
}
