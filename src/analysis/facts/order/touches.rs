//! Which buffers a step is given, and what it does to them.

use super::Order;
use super::extents::sweeps;
use super::members::{Accesses, addresses_in};
use super::waits::only_queues;
use crate::analysis::facts::passes::{Cells, Pass, Position, Region, contains, is_in_memory};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::{AccessApi, ORDER};
use crate::analysis::resolve::api::unversioned;
use crate::analysis::term::decided;
use std::cell::OnceCell;

/// One buffer that one step is given.
#[derive(Clone)]
pub struct Touch {
    pub step: usize,
    /// The same for every pointer into one allocation.
    pub buffer: Value,
    /// The field that the pass keeps the buffer in, by which its callers know it. Else the buffer.
    pub holder: Value,
    /// The pointer as the step is given it.
    pub pointer: Value,
    pub span: Span,
    pub role: Role,
    /// The one member of the buffer's structs that the host accesses.
    pub member: Option<Name>,
    /// Nothing but this step can be what writes the buffer.
    pub is_output: bool,
    /// Whether the step may change the buffer, once that has been asked.
    pub changes: OnceCell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The kernel's body says what happens to it, or else the signatures on the way there.
    Argument,
    Device(Mode),
    Host(Mode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    /// It needs the old value, and changes it.
    Update,
    Free,
}

impl Touch {
    pub fn is_host(&self) -> bool {
        matches!(self.role, Role::Host(_))
    }

    /// The pointer, or the one that the host indexes.
    pub fn start(&self) -> &Value {
        self.element().map_or(&self.pointer, |(base, _)| base)
    }

    /// The base and the index of the element that the host accesses.
    pub fn element(&self) -> Option<(&Value, Option<&Value>)> {
        let Kind::Address(place) = self.pointer.kind() else { return None };
        let Kind::Element { base, index } = place.kind() else { return None };
        self.is_host().then_some((base, index.as_ref()))
    }
}

/// The pointers that the event is given, each with where it is written.
pub fn pointers(resolver: &Resolver, event: &Event) -> Vec<(Value, Span, Role)> {
    let host = |place: &Value, mode| {
        let walked = if let Kind::Element { base, .. } = place.kind() { start_of_walk(base) } else { None };
        let place = walked.map_or(place.clone(), |start| some_element(start, place.span));
        vec![(Value::address_of(place, event.span), event.span, Role::Host(mode))]
    };
    match &event.kind {
        EventKind::Launch(launch) => {
            let mut all = Vec::new();
            add_arguments(resolver, launch.arguments.as_deref().unwrap_or_default(), launch.passing, &mut all);
            all
        }
        EventKind::Copy(copy) => {
            let ends = [(&copy.from, copy.from_span, Mode::Read), (&copy.to, copy.to_span, Mode::Write)];
            ends.into_iter().filter_map(|(end, span, mode)| Some((end.clone()?, span, Role::Device(mode)))).collect()
        }
        EventKind::Alloc { call, memory, space: Space::Device, stream: Stream::Given(_) } if call.contains("zero") => {
            vec![(memory.clone(), event.span, Role::Device(Mode::Write))]
        }
        EventKind::Operation { kind: kind @ (Operation::Fill | Operation::Free), target: Some(target), .. } => {
            vec![(
                Value::clone(target),
                event.span,
                Role::Device(if *kind == Operation::Fill { Mode::Write } else { Mode::Free }),
            )]
        }
        EventKind::Operation { kind: Operation::Work, call, operands, .. } => {
            let accessed = accessed(&ORDER.device_accesses, unversioned(call), operands);
            accessed.map(|(pointer, mode)| (pointer.clone(), event.span, Role::Device(mode))).collect()
        }
        EventKind::Call(call) if only_queues(call) => {
            let given = call.args.iter().zip(&call.arg_spans).filter(|(arg, _)| may_point(arg) && !arg.ty.is_stream());
            given.map(|(arg, &span)| (arg.clone(), span, Role::Argument)).collect()
        }
        EventKind::Call(call) if let Some(name) = call.library_name() => {
            let table = if let Target::Method(_) = call.target { &ORDER.host_methods } else { &ORDER.host_accesses };
            let accessed = accessed(table, name, &call.args);
            accessed.flat_map(|(pointer, mode)| host(&some_element(pointer, event.span), mode)).collect()
        }
        EventKind::Read { place } => host(place, Mode::Read),
        EventKind::Store { place, .. } if is_in_memory(place) => host(place, Mode::Write),
        _ => Vec::new(),
    }
}

fn accessed<'v>(
    table: &'v [AccessApi],
    name: &'v str,
    operands: &'v [Value],
) -> impl Iterator<Item = (&'v Value, Mode)> {
    let entry = table.iter().find(|entry| entry.call.has(name));
    let modes = entry.into_iter().flat_map(|entry| [(&entry.reads, Mode::Read), (&entry.writes, Mode::Write)]);
    let each = modes
        .flat_map(move |(positions, mode)| positions.iter().filter_map(move |&at| Some((operands.get(at)?, mode))));
    each.filter(|(pointer, _)| may_point(pointer))
}

/// Where a pointer that a loop moves has started.
fn start_of_walk(pointer: &Value) -> Option<&Value> {
    match pointer.buffer().kind() {
        Kind::Derived { how: How::Varying, operands }
            if let [start] = &operands[..]
                && matches!(start.ty, Ty::Pointer(_)) =>
        {
            Some(start_of_walk(start).unwrap_or(start))
        }
        _ => None,
    }
}

/// The container or the pointer that a C++ library makes an iterator of.
fn range_started_by(iterator: &Value) -> Option<&Value> {
    let Kind::Derived { how: How::Call { name, callee: None }, operands } = iterator.kind() else { return None };
    let [range] = &operands[..] else { return None };
    (NAMES.range_starts.has(name.as_str()) || NAMES.device_iterators.has(name.as_str())).then_some(range)
}

/// The one alternative of a choice that is set.
fn only_address(pointer: &Value) -> Option<&Value> {
    let only = pointer.sole_alternative(|one| !matches!(one.kind(), Kind::Null | Kind::Opaque));
    only.filter(|only| matches!(only.buffer().kind(), Kind::Memory(_) | Kind::Choice(_)))
}

/// One that is not known, which stands for a sweep of them all.
fn some_element(base: &Value, span: Span) -> Value {
    let index = Value::new(Key::of(span), Kind::Opaque, Ty::USIZE, span);
    Value::of(Kind::Element { base: base.clone(), index: Some(index) }, base.ty.element(), span)
}

fn add_arguments(resolver: &Resolver, entries: &[Entry], passing: Passing, all: &mut Vec<(Value, Span, Role)>) {
    for entry in entries {
        match entry {
            Entry::One(given, span) => {
                let value = match given.kind() {
                    Kind::Address(target) if passing == Passing::Addresses => target,
                    _ => given,
                };
                let held = addresses_in(resolver, value).into_iter().map(|(_, address)| address);
                let pointers = held.chain([value.clone()]).filter(may_point);
                all.extend(pointers.map(|pointer| (pointer, *span, Role::Argument)));
            }
            Entry::Many(_) => {}
            Entry::Fork(arms) => arms.iter().for_each(|(_, inner)| add_arguments(resolver, inner, passing, all)),
        }
    }
}

/// Whether the value may be an address, or a buffer.
pub fn may_point(value: &Value) -> bool {
    let is_small = matches!(value.ty, Ty::Scalar(scalar) if scalar.size() < 8 || scalar.is_float());
    !is_small
        && value.label().is_none()
        && !matches!(value.kind(), Kind::Null | Kind::Float | Kind::Derived { how: How::Size, .. })
}

impl Order<'_> {
    pub(super) fn touches(&self, holders: &Holders, step: usize, event: &Event) -> Vec<Touch> {
        let touch = |(pointer, span, role): (Value, _, _)| {
            let buffer = self.region(holders, &pointer, None).buffer;
            let (holder, changes) = (buffer.clone(), OnceCell::new());
            Touch { step, buffer, holder, pointer, span, role, member: None, is_output: false, changes }
        };
        let symbols = self.symbols(event).into_iter().map(|symbol| (symbol, event.span, Role::Argument));
        let mut all: Vec<_> = pointers(self.resolver, event).into_iter().chain(symbols).map(touch).collect();
        // The host's access to a member is also one to its struct, which a copy or a kernel may be given whole.
        let whole = |part: &Touch| {
            let Kind::Field { name, .. } = part.buffer.kind() else { return None };
            let pointer = part.is_host().then(|| self.struct_around(holders, &part.buffer))??;
            Some(Touch { member: Some(name.clone()), ..touch((pointer, part.span, part.role)) })
        };
        all.extend(all.iter().filter_map(whole).collect::<Vec<_>>());
        all
    }

    /// Where `pointer` points, through getters. The two addresses of mapped memory give one buffer.
    pub(super) fn region(&self, holders: &Holders, pointer: &Value, element_size: Option<u64>) -> Region {
        let mut region = Region::of(pointer, element_size);
        loop {
            let inner = match (start_of_walk(&region.buffer), self.lent_by(&region.buffer)) {
                (Some(start), _) => {
                    let inner = Region::of(start, element_size);
                    Region { start: inner.start.plus(Position::of(&region.buffer)), ..inner }
                }
                (_, Some(lent)) => Region::of(&lent, element_size),
                _ if let Some(range) = range_started_by(&region.buffer) => Region::of(range, element_size),
                _ if let Some(only) = only_address(&region.buffer) => Region::of(only, element_size),
                _ => break,
            };
            region = Region { start: region.start.plus(inner.start), ..inner };
        }
        let buffer = match region.buffer.kind() {
            Kind::Field { base, .. } if holders.is_type(&base.ty) && self.resolver.is_address(&region.buffer.ty) => {
                base.clone()
            }
            Kind::Derived { how: How::Call { callee: None, .. }, operands }
                if let [whole] = &operands[..]
                    && holders.is_type(&whole.ty) =>
            {
                whole.clone()
            }
            Kind::Field { base, variant: Some(variant), .. } if self.is_typed_buffer(&base.ty, variant) => base.clone(),
            Kind::Field { base, name, .. } => {
                match region.buffer.place().and_then(|place| holders.first_beside(&place)) {
                    Some(first) if first != name => {
                        Value::field(base, None, first, region.buffer.ty, region.buffer.span)
                    }
                    _ => return region,
                }
            }
            // The wrapper, where the pass itself has built it.
            Kind::Record { name, fields, .. }
                if holders.is_type(&region.buffer.ty) || holders.is_type(&Ty::library(name, Vec::new())) =>
            {
                match fields
                    .iter()
                    .map(|(_, field)| field.buffer())
                    .find(|field| matches!(field.kind(), Kind::Memory(_)))
                {
                    Some(memory) => memory.clone(),
                    None => return region,
                }
            }
            _ => return region,
        };
        Region { buffer, ..region }
    }

    /// Whether the variant holds a library's device buffer and nothing else, as in an enum with one for each element type.
    fn is_typed_buffer(&self, choice: &Ty, variant: &Name) -> bool {
        let part = |position| self.resolver.field_type(choice, Some(variant), position);
        part("0").name().is_some_and(|name| self.resolver.apis.is_buffer_type(name)) && !part("1").is_known()
    }

    /// The pointer that a getter gives, if that is a part of what the getter is given.
    fn lent_by(&self, call: &Value) -> Option<Value> {
        let Kind::Derived { how: How::Call { callee: Some(_), .. }, operands } = call.kind() else { return None };
        let is_given = |holder: &Value| operands.iter().any(|operand| operand.buffer().key() == holder.key());
        let result = Some(call)
            .filter(|call| self.resolver.is_address(&call.ty) && !operands.is_empty())
            .and_then(|call| self.host.result_of(call))?;
        let buffer = Region::of(&result, None).buffer;
        let has_made = |operand: &Value| matches!(operand.kind(), Kind::Record { .. }) && contains(operand, &buffer);
        // A getter that calls itself never gets any nearer.
        (buffer.callee() != call.callee()
            && buffer.depth() <= Limit::Term.most()
            && (buffer.holders().any(is_given) || operands.iter().any(has_made))
            && (buffer.callee().is_none() || buffer.depth() > call.depth()))
        .then_some(result)
    }

    /// Whether the host and the device share the buffer, and its own type does not make the host wait.
    pub(super) fn is_shared(&self, holders: &Holders, buffer: &Value) -> bool {
        let name = buffer.ty.name();
        match buffer.kind() {
            _ if ORDER.self_waiting_types.has(name) => false,
            Kind::Memory(space) => matches!(space, Space::Pinned | Space::Mapped | Space::Managed),
            &Kind::Item(id) if self.resolver.is_managed(id) => true,
            Kind::Choice(all) => all.iter().any(|(_, one)| {
                matches!(one.buffer().kind(), Kind::Memory(_)) && self.is_shared(holders, one.buffer())
            }),
            _ if holders.is_type(&buffer.ty) || name.is_some_and(|name| self.resolver.apis.is_pinned_type(name)) => {
                true
            }
            // One of several buffers, as for double buffering.
            Kind::Element { base, .. } if matches!(buffer.ty, Ty::Pointer(_)) => match base.buffer().kind() {
                Kind::List(list) => Entry::values(&list.entries).into_iter().any(|one| self.is_shared(holders, one)),
                _ => base.buffer().place().is_some_and(|place| holders.lists(&place)),
            },
            Kind::Field { .. } if self.struct_around(holders, buffer).is_some() => true,
            _ => buffer
                .place()
                .is_some_and(|place| holders.first_beside(&place).is_some() && !self.is_self_waiting(buffer)),
        }
    }

    /// By the field's own type, since an iterator or a cast hides that.
    fn is_self_waiting(&self, buffer: &Value) -> bool {
        matches!(buffer.kind(), Kind::Field { base, name, .. }
            if ORDER.self_waiting_types.has(self.resolver.field_type(&base.ty, None, name).name()))
    }

    /// With a `member`, a kernel's accesses to the others are left out.
    pub(super) fn accesses(&self, holders: &Holders, pass: &Pass, touch: &Touch, member: Option<&Name>) -> Accesses {
        let (Role::Device(mode) | Role::Host(mode)) = touch.role else {
            return match member {
                _ if let Some(accesses) = self.symbol_accesses(pass, touch) => accesses,
                Some(name) => self.member_accesses(pass, touch, self.region(holders, &touch.pointer, None).start, name),
                None => self.kernel_accesses(holders, pass, touch),
            };
        };
        let root = touch.start();
        let size = Some(if let Ty::Scalar(element) = root.ty.element() { element.size() } else { 1 });
        let start = self.region(holders, root, size).start;
        let cells = match touch.element().map(|(_, index)| index) {
            Some(_)
                if let Kind::View { base, offset: Some(offset) } = root.kind()
                    && matches!(offset.kind(), Kind::Derived { how: How::Round, .. }) =>
            {
                Cells::From(self.region(holders, base, size).start)
            }
            Some(None) if matches!(root.ty, Ty::Pointer(_)) => Cells::One(start),
            Some(Some(index)) if !sweeps(index) => Cells::One(start.plus(Position::of(index))),
            _ => Cells::From(start),
        };
        vec![vec![(mode, cells)]]
    }

    fn kernel_accesses(&self, holders: &Holders, pass: &Pass, touch: &Touch) -> Accesses {
        if pass.variants(touch.step).is_empty() {
            let cells = Cells::From(self.region(holders, &touch.pointer, None).start);
            return Vec::from_iter(self.declared_mode(holders, pass, touch, None).map(|mode| vec![(mode, cells)]));
        }
        let each = pass.variants(touch.step).iter().map(|variant| {
            let (wanted, mut all) = (self.linker.wanted(variant.kernel).unwrap_or_default(), Vec::new());
            for (param, operand) in
                variant.operands.iter().enumerate().filter(|(_, operand)| operand.span == touch.span)
            {
                let Some(Abi::Pointer(element)) = wanted.iter().find(|its| its.param == param).map(|its| &its.abi)
                else {
                    all.extend(self.accesses_in_struct(holders, (variant.kernel, param), &operand.value, touch));
                    continue;
                };
                let region = self.region(holders, &operand.value, element.size());
                if region.buffer.key() == touch.buffer.key() {
                    let cells = |mode, kind| {
                        pass.cells_at(variant, param, region.start, kind).into_iter().map(move |cells| (mode, cells))
                    };
                    let (seen, effects) = (all.len(), self.passes.kernels.effects(variant.kernel));
                    let declared = effects.params.len();
                    let Some(effects) = effects.params.get(param) else { continue };
                    let is_off = |flag: usize| match flag.checked_sub(declared) {
                        Some(bit) => {
                            pass.steps[touch.step].launch().is_some_and(|it| it.zero_arguments >> bit & 1 == 1)
                        }
                        None => variant.operands.get(flag).is_some_and(|it| decided(&it.value) == Some(false)),
                    };
                    if !effects.flags_for_changing().any(is_off) {
                        all.extend(
                            cells(Mode::Write, |its| &its.writes).chain(cells(Mode::Update, |its| &its.accumulates)),
                        );
                    }
                    if !effects.flags_for_reading().any(is_off) {
                        all.extend(cells(Mode::Read, |its| &its.reads));
                    }
                    if all.len() == seen && effects.escapes {
                        let mode = self.declared_mode(holders, pass, touch, Some((variant.kernel, param)));
                        all.extend(mode.map(|mode| (mode, Cells::From(region.start))));
                    }
                }
            }
            all
        });
        each.collect()
    }
}
