//! Which buffer a pointer is in, and whether the host shares that with the device.

use super::Order;
use crate::analysis::facts::passes::{Position, Region, contains};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;

impl Order<'_> {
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
            Kind::Field { base, .. } if let Some((wrapper, ty)) = self.wrapper_beside(holders, &region.buffer) => {
                Value::field(base, None, &wrapper, ty, region.buffer.span)
            }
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

    /// The field with mapped memory, and its type, whose address every literal of the struct puts in this field.
    fn wrapper_beside(&self, holders: &Holders, address: &Value) -> Option<(Name, Ty)> {
        let (owner, field) = address.place().filter(|_| self.resolver.is_address(&address.ty))?;
        let types = self.resolver.field_types(owner);
        let mut wrappers = self.resolver.fields_of(owner).iter().zip(&*types).filter(|(_, ty)| holders.is_type(ty));
        let (wrapper, ty) = wrappers.find(|(wrapper, _)| {
            let is_its_address = |record: &Value| {
                let (Some(address), Some(wrapper)) = (record.part(&field), record.part(&wrapper.name)) else {
                    return false;
                };
                let address = self.lent_by(address).unwrap_or_else(|| address.clone());
                let memory = Region::of(&address, None);
                let is_inside = contains(wrapper, &memory.buffer) && matches!(memory.buffer.kind(), Kind::Memory(_));
                memory.start == Position::default() && (is_inside || memory.buffer.holders().any(|it| it.is(wrapper)))
            };
            let built = self.origin.constructions(owner);
            !built.is_empty() && built.iter().all(is_its_address)
        })?;
        self.origin.writes(owner, &field).is_empty().then(|| (wrapper.name.clone(), *ty))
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
            _ => {
                buffer.place().is_some_and(|place| holders.first_beside(&place).is_some())
                    && !self.is_self_waiting(buffer)
                    && !self.is_left_to_device(holders, buffer)
            }
        }
    }

    /// The same for a buffer that the `event` works on. Its type cannot wait for a copy that only the driver sees.
    pub(super) fn is_shared_by(&self, holders: &Holders, event: &Event, buffer: &Value) -> bool {
        self.is_shared(holders, buffer)
            || matches!(&event.kind, EventKind::Copy(copy) if copy.call.contains("Async") || copy.call.contains("async"))
                && self.is_self_waiting(buffer)
    }

    /// By a field's own type too, since an iterator or a cast hides that.
    fn is_self_waiting(&self, buffer: &Value) -> bool {
        ORDER.self_waiting_types.has(buffer.ty.name())
            || matches!(buffer.kind(), Kind::Field { base, name, .. }
            if ORDER.self_waiting_types.has(self.resolver.field_type(&base.ty, None, name).name()))
    }
}

/// Where a pointer that a loop moves has started.
pub fn start_of_walk(pointer: &Value) -> Option<&Value> {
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

/// The memory that a value may be, where that is all that counts: the one alternative that is set, the field that is
/// filled on first use, or what a loop leaves in a variable.
fn only_address(pointer: &Value) -> Option<&Value> {
    let is_memory = |one: &Value| matches!(one.buffer().kind(), Kind::Memory(_));
    if let Kind::Derived { how, operands } = pointer.kind() {
        let last = match (how, &operands[..], pointer.call_name()) {
            (How::Varying, [before, last], _) if matches!(before.kind(), Kind::Derived { how: How::Varying, .. }) => {
                last
            }
            (_, [results, _], Some("fold" | "try_fold")) if let Kind::List(results) = results.kind() => {
                Entry::values(&results.entries).last()?.held()
            }
            _ => return None,
        };
        return is_memory(last).then_some(last);
    }
    let only = pointer.sole_alternative(|one| !matches!(one.kind(), Kind::Null | Kind::Opaque));
    only.filter(|only| is_memory(only) || matches!(only.buffer().kind(), Kind::Choice(_)))
        .or_else(|| pointer.sole_alternative(|one| !is_memory(one)).filter(|field| field.place().is_some()))
}
