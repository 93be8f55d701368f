//! Sizes that lose bits on their way to a grid or an allocation, and what launches give their kernels.

use super::Sizes;
use super::ranges::{Ranges, integer};
use super::steps::{Step, step_of};
use crate::analysis::boundary::geometry::GRID_LIMITS;
use crate::analysis::facts::passes::Pass;
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::{Given, Overflow, Wrap};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sink {
    Grid,
    Allocation,
    /// Of a kernel, a copy or a fill. Only a product that is widened counts here, since many arguments size nothing.
    Argument,
}

/// One search back from the sizes that a function uses.
struct Search<'s> {
    sizes: &'s Sizes<'s>,
    seen: FxHashSet<(ItemId, Key, Option<Scalar>, Sink)>,
    found: Vec<Overflow>,
    /// It is in the result of a helper, whose other callers size something else.
    is_in_helper: bool,
}

impl Sizes<'_> {
    pub fn overflows(&self) -> Vec<Overflow> {
        let allocators = self.resolver.functions_calling(|api| matches!(api, Api::Alloc(_)));
        let gives_memory = |function| allocated_length(&self.host.summary(function).result).is_some();
        let movers = self.resolver.functions_calling(|api| match api {
            Api::Operation(entry) => entry.kind == Operation::Fill,
            _ => matches!(api, Api::Copy(_)),
        });
        let homes = [&self.graph.climb(allocators, gives_memory)[..], &movers, &self.linker.launch_homes()].concat();
        let homes = self.resolver.host_functions(homes);
        let mut found =
            in_parallel(&homes, |&home| self.tables.overflows.get(home, || self.overflows_from(home).into()).to_vec());
        let mut given = FxHashMap::<ItemId, Given>::default();
        for (kernel, more) in in_parallel(&self.linker.launch_homes(), |&home| {
            self.tables.given.get(home, || self.given_in(home).into()).to_vec()
        }) {
            given.entry(kernel).or_default().join(&more);
        }
        found.extend(self.kernels.overflows(given));
        found
    }

    fn overflows_from(&self, home: ItemId) -> Vec<Overflow> {
        let (summary, mut search) = (
            self.host.summary(home),
            Search { sizes: self, seen: FxHashSet::default(), found: Vec::new(), is_in_helper: false },
        );
        for event in summary.own_events().filter(|_| !self.resolver.is_test(home)) {
            let sinks: Vec<_> = match &event.kind {
                EventKind::Launch(launch) if !launch.is_disabled => {
                    let arguments = Entry::values(launch.arguments.as_deref().unwrap_or_default())
                        .into_iter()
                        .flat_map(|arg| offsets_in(arg).into_iter().chain(Some(arg).filter(|it| it.ty.is_number())));
                    launch
                        .grid
                        .first()
                        .map(|blocks| (blocks, Sink::Grid))
                        .into_iter()
                        .chain(arguments.map(|arg| (arg, Sink::Argument)))
                        .collect()
                }
                EventKind::Alloc { memory, .. } => {
                    Vec::from_iter(allocated_length(memory).map(|length| (length, Sink::Allocation)))
                }
                EventKind::Copy(copy) => {
                    let offsets = copy.from.iter().chain(&copy.to).flat_map(offsets_in);
                    copy.bytes.iter().chain(offsets).map(|size| (size, Sink::Argument)).collect()
                }
                EventKind::Operation { kind: Operation::Fill, operands, .. } => {
                    operands.iter().filter(|it| it.ty.is_number()).map(|size| (size, Sink::Argument)).collect()
                }
                EventKind::Call(call) if !call.callees().is_empty() => {
                    Vec::from_iter(allocated_length(&call.result).map(|length| (length, Sink::Allocation)))
                }
                _ => continue,
            };
            let mut ranges = Ranges::new(self, home, event.span);
            for (size, sink) in sinks.into_iter().filter(|(size, _)| size.int().is_none()) {
                search.back_from(size, event.span, sink, sink == Sink::Allocation, &mut ranges);
            }
        }
        search.found
    }

    /// Whether the Rust function has no cast at `span`: a helper that casts its parameter leaves the argument's place.
    fn is_cast_elsewhere(&self, span: Span, function: ItemId) -> bool {
        let is_rust = self.resolver.index.language(function) == Language::Rust;
        let Some(body) = self.project.body(function).filter(|_| is_rust) else { return false };
        body.value.span.contains(span) && cast_at(body, span).is_none()
    }

    /// The 32-bit type that the cast at `span` names, which a later one may have changed the sign of.
    fn cast_type(&self, span: Span, function: ItemId) -> Option<Scalar> {
        let (_, &Type::Scalar(ty)) = cast_at(self.project.body(function)?, span)? else { return None };
        (ty.size() == 4 && !ty.is_float()).then_some(ty)
    }

    /// What the cast at `span` is applied to.
    fn cast_operand(&self, span: Span, function: ItemId) -> Option<String> {
        let (value, _) = cast_at(self.project.body(function)?, span)?;
        let text = self.project.sources.excerpt(value.span);
        let bare = text
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'))
            .filter(|bare| !bare.starts_with('(') && bare.find(')') >= bare.find('('));
        (span.contains(value.span) && span != value.span).then(|| bare.unwrap_or(&text).to_string())
    }

    fn integers_in(&self, whole: &Value) -> Vec<(Name, Value)> {
        let Some(owner) = whole.owner() else { return Vec::new() };
        let types = self.resolver.field_types(owner);
        let fields = self.resolver.fields_of(owner).iter().zip(&*types).filter(|(_, ty)| integer(ty).is_some());
        fields
            .map(|(field, ty)| (field.name.clone(), Value::field(whole, None, &field.name, *ty, whole.span)))
            .collect()
    }

    /// The most that each launch of the function gives each kernel.
    fn given_in(&self, home: ItemId) -> Vec<(ItemId, Given)> {
        let summary = self.host.summary(home);
        let (pass, mut all) = (Pass::new(&self.passes, &summary), Vec::new());
        for (at, step) in
            pass.steps.iter().enumerate().filter(|(_, step)| step.event.home == home && !self.resolver.is_test(home))
        {
            let Some(launch) = step.launch().filter(|launch| !self.linker.is_seen_by_callers(launch, home)) else {
                continue;
            };
            let mut ranges = Ranges::new(self, home, step.event.span);
            let grid =
                [0, 1, 2].map(|axis| launch.grid.get(axis).map_or(1, |size| ranges.most(size).min(GRID_LIMITS[axis])));
            // A launch whose arguments are unknown may give anything, but shows nothing.
            let kernels = self.linker.kernels_launched(launch, home);
            all.extend(kernels.kernels.iter().map(|&(_, kernel)| (kernel, Given { grid, ..Given::default() })));
            for variant in pass.variants(at) {
                let params = variant
                    .operands
                    .iter()
                    .map(|operand| if operand.region.is_some() { 1 } else { ranges.most(&operand.value) });
                let (params, mut fields) = (params.collect(), std::collections::BTreeMap::new());
                for (at, operand) in variant.operands.iter().enumerate().filter(|(_, it)| it.region.is_none()) {
                    let sizes = self.integers_in(&operand.value).into_iter();
                    fields.extend(sizes.map(|(name, size)| ((at, name), ranges.most(&size))));
                }
                all.push((variant.kernel, Given { params, fields, grid }));
            }
        }
        all
    }
}

fn allocated_length(memory: &Value) -> Option<&Value> {
    match memory.buffer().kind() {
        Kind::Choice(all) => all.iter().find_map(|(_, one)| Some(&one.buffer().length()?.0)),
        _ => Some(&memory.buffer().length()?.0),
    }
}

impl Search<'_> {
    fn back_from_result(&mut self, helper: ItemId, sink: Sink, is_widened: bool) {
        let (summary, was_in_helper) =
            (self.sizes.host.summary(helper), std::mem::replace(&mut self.is_in_helper, true));
        let ranges = &mut self.sizes.ranges_at_end(helper);
        with_stack(|| self.back_from(&summary.result, summary.result.span, sink, is_widened, ranges));
        self.is_in_helper = was_in_helper;
    }

    /// `user` is the expression that takes the term. `is_widened` says whether the term, or what is made of it,
    /// becomes a 64-bit value.
    fn back_from(&mut self, term: &Value, user: Span, sink: Sink, is_widened: bool, ranges: &mut Ranges) {
        let (sizes, function, now) = (self.sizes, ranges.function(), integer(&term.ty));
        if term.int().is_some() || !self.seen.insert((function, term.key(), now, sink)) {
            return;
        }
        let (own, is_widened) = (sizes.own_type(term), is_widened || now.is_some_and(|now| now.size() == 8));
        let is_narrowed = |part: &Value| {
            integer(&part.ty).zip(sizes.own_type(part)).is_some_and(|(now, own)| now.size() == 4 && own.size() == 8)
        };
        let mut report = |span, wrap, ty: Scalar, ranges: &mut Ranges| {
            // The variable that takes the result is too narrow to exceed anything.
            let is_made_here = span == term.made_at() && !term.is_param();
            let written = || is_made_here.then(|| sizes.project.sources.excerpt(span));
            let size =
                || sizes.cast_operand(span, function).or_else(written).unwrap_or_else(|| sizes.spelled(term, function));
            (ranges.most(term) > ty.most())
                .then(|| self.found.push(Overflow { span, function, wrap, ty, size: size() }))
                .is_some()
        };
        let is_reported = match (step_of(term), now, own) {
            (_, Some(now), _) if sink != Sink::Argument && is_narrowed(term) => {
                let is_written = !term.is_param() || term.span != term.made_at();
                let cast = || if sizes.is_cast_elsewhere(term.span, function) { user } else { term.span };
                // C narrows without a word.
                let is_c = sizes.resolver.index.language(function) == Language::Cuda;
                let span = if is_written { cast() } else { user };
                (is_written || is_c)
                    && report(span, Wrap::Narrowed, sizes.cast_type(span, function).unwrap_or(now), ranges)
            }
            (Some((Step::Mul, factors)), _, Some(own))
                if own.size() == 4 && (is_widened || sink == Sink::Grid && factors.iter().any(is_narrowed)) =>
            {
                factors.iter().all(|factor| factor.int().is_none() && ranges.most(factor) > 1)
                    && report(
                        term.made_at(),
                        if is_widened { Wrap::Product } else { Wrap::ProductOfNarrowed },
                        own,
                        ranges,
                    )
            }
            _ => false,
        };
        let here = term.made_at();
        match (term.kind(), step_of(term)) {
            _ if is_reported => {}
            (_, Some((Step::Div | Step::DivCeil | Step::Shr | Step::Shl | Step::Sub, operands))) => {
                with_stack(|| self.back_from(&operands[0], here, sink, is_widened, ranges))
            }
            (_, Some((_, operands))) => operands
                .iter()
                .for_each(|operand| with_stack(|| self.back_from(operand, here, sink, is_widened, ranges))),
            (Kind::Choice(all), _) => {
                all.iter().for_each(|(_, one)| self.back_from(one, user, sink, is_widened, ranges))
            }
            (&Kind::Derived { how: How::Call { callee: Some(callee), .. }, ref operands }, _) => {
                if sizes.resolver.is_defined(callee) && ranges.most(term) > i32::MAX.into() {
                    self.back_from_result(callee, sink, is_widened);
                }
                operands
                    .iter()
                    .filter(|operand| operand.ty.is_number())
                    .take(1)
                    .for_each(|count| with_stack(|| self.back_from(count, here, sink, false, ranges)));
            }
            (&Kind::Param { function, index }, _) if sink != Sink::Argument && !self.is_in_helper => {
                for site in sizes.real_calls(function).iter().filter(|site| !sizes.resolver.is_test(site.caller)) {
                    let Some(given) = site.call.args.get(index).filter(|given| given.int().is_none()) else { continue };
                    with_stack(|| {
                        self.back_from(
                            given,
                            site.span,
                            sink,
                            is_widened,
                            &mut Ranges::new(sizes, site.caller, site.span),
                        )
                    });
                }
            }
            _ => {}
        }
    }
}

/// The operand and the type of the cast that is written at `span`.
fn cast_at(body: &Body, span: Span) -> Option<(&Expr, &Type)> {
    let is_cast = |expr: &Expr| expr.span == span && matches!(expr.kind, ExprKind::Cast { .. });
    let cast = paths_to(&body.value, &is_cast).pop()?.pop()?;
    if let ExprKind::Cast { value, ty } = &cast.kind { Some((value, ty)) } else { None }
}

/// What has been added to the start of a buffer to give the pointer or the slice.
fn offsets_in(pointer: &Value) -> Vec<&Value> {
    match pointer.kind() {
        Kind::View { base, offset } => {
            let own = offset.iter().flat_map(|offset| match offset.kind() {
                Kind::Derived { how: How::Range, operands } => &operands[..],
                _ => std::slice::from_ref(offset),
            });
            own.chain(with_stack(|| offsets_in(base))).collect()
        }
        Kind::Derived { how: How::Binary(BinaryOp::Add), .. } if pointer.ty.is_number() => vec![pointer],
        _ => Vec::new(),
    }
}
