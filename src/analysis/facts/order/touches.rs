//! Which buffers a step is given, and what it does to them.

use super::Order;
use super::buffers::start_of_walk;
use super::extents::sweeps;
use super::members::{Accesses, addresses_in};
use super::waits::only_queues;
use crate::analysis::facts::passes::{Cells, Pass, Position, is_in_memory};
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

    pub fn is_from_start(&self) -> bool {
        without_ends(self.start()).key() == self.buffer.key()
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

/// The slice that `pointer` is the first part of, however long that is.
pub fn without_ends(mut pointer: &Value) -> &Value {
    while let Kind::View { base, offset } = pointer.kind()
        && offset.as_ref().is_none_or(|part| {
            matches!(part.kind(), Kind::Derived { how: How::Range, operands }
                if operands.first().is_some_and(|start| start.int() == Some(0)))
        })
    {
        pointer = base;
    }
    pointer
}
