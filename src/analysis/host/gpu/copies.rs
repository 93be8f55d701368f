//! Copies, whether their ends are operands, iterators, arrays of addresses or the fields of a descriptor.

use super::super::places::settled;
use super::super::prelude::*;
use super::super::summary;
use super::{constant_name, operand, stream_of, value_of};
use crate::analysis::term::Measure;
use crate::model::api::*;

/// What a call says of a copy.
struct Transfer {
    direction: Option<Direction>,
    from: Option<Argument>,
    to: Option<Argument>,
}

impl Evaluator<'_> {
    pub(super) fn copy(&mut self, entry: &CopyApi, call: &Invocation) -> Value {
        let Transfer { direction, from, to } = match value_of(call, entry.descriptor) {
            Some(descriptor) => self.described_transfer(&descriptor, call.span),
            None => self.transfer(entry, call),
        };
        let element = settled(from.as_ref().map(|from| from.value.ty.element()).unwrap_or_default());
        let made = (entry.to == Some(Operand::Part(CallPart::Result))).then(|| match direction {
            Some(Direction::DeviceToHost) => {
                let ty = if call.name.ends_with("value") { element } else { element.sequence() };
                self.fresh(Kind::Memory(Space::Pageable), ty, call.span)
            }
            _ => {
                let whole = from.as_ref().filter(|_| entry.ends == Ends::Buffers);
                let length = whole.map(|from| (self.length_of(&from.value, call.span), Measure::Elements));
                self.fresh(Kind::Memory(Space::Device), self.buffer_type(call, "CudaSlice", element), call.span)
                    .measured(length)
            }
        });
        let source = from.as_ref().map(|from| self.settle(&from.value));
        to.iter().for_each(|to| self.forget(&to.value));
        let copy = summary::Copy {
            call: call.name.clone(),
            direction,
            from: source,
            to: made.clone().or(to.as_ref().map(|to| self.state.current(to.value.clone()))),
            bytes: value_of(call, entry.bytes),
            from_span: from.map_or(call.span, |from| from.span),
            to_span: to.map_or(call.span, |to| to.span),
            stream: stream_of(call, entry.stream),
        };
        self.emit(call.span, EventKind::Copy(copy.into()));
        made.unwrap_or_else(|| self.status(call))
    }

    fn transfer(&mut self, entry: &CopyApi, call: &Invocation) -> Transfer {
        let [from, to] = [entry.from, entry.to].map(|end| {
            let given = operand(call, end)?;
            let value = match entry.ends {
                Ends::Buffers => given.value.clone(),
                Ends::Arrays => self.any_address(&given.value),
                Ends::Iterators => start_of(&given.value).clone(),
            };
            Some(Argument { value, ..given.clone() })
        });
        let direction = match entry.ends {
            Ends::Iterators => {
                Some(direction_between(self.is_on_device(call, entry.from), self.is_on_device(call, entry.to)))
            }
            _ => value_of(call, entry.kind).and_then(|kind| direction_named(&kind)).or(entry.direction),
        };
        Transfer { direction, from, to }
    }

    /// The runtime's descriptors have a `kind`, and the driver's a memory type for each end.
    fn described_transfer(&mut self, descriptor: &Value, span: Span) -> Transfer {
        let mut field = |base: &Value, name: &str| self.field(base, None, &name.into(), span);
        let named = direction_named(&field(descriptor, "kind"));
        let [(is_from_device, from), (is_to_device, to)] = ["src", "dst"].map(|side| {
            let memory = field(descriptor, &format!("{side}MemoryType"));
            let memory = constant_name(&memory).and_then(|name| name.rsplit('_').next());
            let (is_device, value) = match memory {
                Some("HOST") => (Some(false), field(descriptor, &format!("{side}Host"))),
                Some(memory) => ((memory != "UNIFIED").then_some(true), field(descriptor, &format!("{side}Device"))),
                None => match field(descriptor, &format!("{side}Ptr")) {
                    pitched if pitched.call_name().is_some() => (None, start_of(&pitched).clone()),
                    pitched => (None, field(&pitched, "ptr")),
                },
            };
            (is_device, Some(Argument { value, span, is_writable: false }))
        });
        let by_types = || Some(direction_between(is_from_device?, is_to_device?));
        Transfer { direction: named.or_else(by_types), from, to }
    }

    /// One of the addresses in a batch's array.
    fn any_address(&mut self, array: &Value) -> Value {
        match self.settle(array).elements().filter(|all| !all.is_empty()) {
            Some(all) => self.choice(all.iter().map(|&one| (Guard::default(), one.clone())).collect(), array.span),
            _ => self.deref(array.clone(), array.span),
        }
    }

    /// Whether one of the call's overloads for a range is meant, with the device at an end.
    pub(super) fn copies_range(&self, entry: &CopyApi, call: &Invocation) -> bool {
        let is_range = |first: &Argument| {
            matches!(first.value.ty, Ty::Pointer(_) | Ty::Sequence(..))
                || start_of(&first.value).address() != first.value.address()
                || self.is_device_range(&first.value)
        };
        operand(call, entry.from).is_some_and(is_range)
            && [entry.from, entry.to].into_iter().any(|end| self.is_on_device(call, end))
    }

    fn is_on_device(&self, call: &Invocation, end: Option<Operand>) -> bool {
        operand(call, end).is_none_or(|end| self.is_device_range(&end.value))
    }

    pub(super) fn is_device_range(&self, iterator: &Value) -> bool {
        let start = start_of(iterator);
        NAMES.device_iterators.has(start.call_name())
            || start.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name))
    }

    fn length_of(&mut self, sequence: &Value, span: Span) -> Value {
        let sequence = self.settle(sequence);
        match sequence.elements().filter(|_| matches!(sequence.ty, Ty::Sequence(..))) {
            Some(all) => self.fresh(Kind::Int(all.len() as i128), Ty::USIZE, span),
            None => Value::derived(How::Size, vec![sequence], Ty::USIZE, span),
        }
    }
}

/// The memory that an iterator or a pitched pointer lies in.
fn start_of(iterator: &Value) -> &Value {
    match iterator.kind() {
        Kind::Derived { how: How::Call { name, .. }, operands } if NAMES.range_starts.has(name.as_str()) => {
            operands.first().map_or(iterator, start_of)
        }
        Kind::Derived { how: How::Binary(BinaryOp::Add), operands } if !iterator.ty.is_number() => {
            let start = operands.first().map(start_of).filter(|start| start.ty.is_known() && !start.ty.is_number());
            start.unwrap_or(iterator)
        }
        Kind::View { base, .. } if base.ty.name().is_some() => base,
        _ => iterator,
    }
}

fn direction_between(is_from_device: bool, is_to_device: bool) -> Direction {
    match (is_from_device, is_to_device) {
        (false, false) => Direction::HostToHost,
        (false, true) => Direction::HostToDevice,
        (true, false) => Direction::DeviceToHost,
        (true, true) => Direction::DeviceToDevice,
    }
}

/// What a `cudaMemcpyKind` says.
fn direction_named(kind: &Value) -> Option<Direction> {
    let (from, to) = constant_name(kind)?.rsplit_once("To")?;
    let is_device = |end: &str| (end.ends_with("Device") || end.ends_with("Host")).then(|| end.ends_with("Device"));
    Some(direction_between(is_device(from)?, is_device(to)?))
}
