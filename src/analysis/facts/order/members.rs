//! What a kernel gets at without a pointer parameter of its own: members of structs, and the device's variables.

use super::Order;
use super::declared::Declared;
use super::touches::{Mode, Touch};
use crate::analysis::facts::passes::{Cells, Pass, Position};
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::{ParamEffects, Slot, Subject};
use crate::analysis::origin::Holders;

impl Order<'_> {
    /// The pointer to the struct in shared memory that `member` is a field of.
    pub(super) fn struct_around(&self, holders: &Holders, member: &Value) -> Option<Value> {
        let Kind::Field { base, .. } = member.kind() else { return None };
        let pointer = match base.kind() {
            _ if !self.resolver.is_plain_data(&base.ty) => return None,
            Kind::Element { .. } => Value::address_of(base.clone(), base.span),
            _ => Some(base).filter(|base| matches!(base.ty, Ty::Pointer(_)))?.clone(),
        };
        self.is_shared(holders, &self.region(holders, &pointer, None).buffer).then_some(pointer)
    }

    /// Whether the copy is not shown to end inside the first struct that `pointer` points to.
    pub(super) fn copies_whole(&self, copy: &Copy, pointer: &Value) -> bool {
        let size = |ty: &Ty| match ty {
            Ty::Scalar(scalar) => scalar.size(),
            Ty::Sequence(element, Some(count)) if let Ty::Scalar(scalar) = **element => {
                scalar.size().saturating_mul((*count).into())
            }
            _ => 0,
        };
        let fields = pointer.ty.element().definition().map(|id| self.resolver.field_types(id));
        let least = fields.map_or(0, |all| all.iter().map(|ty| i128::from(size(ty))).sum());
        copy.bytes.as_ref().and_then(Value::int).is_none_or(|bytes| bytes >= least)
    }

    /// What each kernel that the step may start does to one member of the structs that `touch` points to.
    pub(super) fn member_accesses(&self, pass: &Pass, touch: &Touch, start: Position, member: &Name) -> Accesses {
        let each = pass.variants(touch.step).iter().map(|variant| {
            let params = (0..variant.operands.len()).filter(|&param| variant.operands[param].span == touch.span);
            let accesses = |param| {
                let kernels = self.passes.kernels;
                let cells = if kernels.indexes(variant.kernel, param) { Cells::From(start) } else { Cells::One(start) };
                let effects = kernels.effects_on(variant.kernel, &Subject::Member(param, member.clone()));
                // One element of an array says nothing of the others.
                let modes = modes_of(&effects).filter(|&(_, slot)| slot == Slot::Anywhere).map(|(mode, _)| mode);
                modes.chain(effects.escapes.then_some(Mode::Read)).map(|mode| (mode, cells)).collect::<Vec<_>>()
            };
            params.flat_map(accesses).collect()
        });
        each.collect()
    }

    /// What the kernel does to the touched buffer, whose address is in the `argument` for its parameter.
    pub(super) fn accesses_in_struct(
        &self,
        holders: &Holders,
        (kernel, param): (ItemId, usize),
        argument: &Value,
        touch: &Touch,
    ) -> Vec<(Mode, Cells)> {
        let Some(declared) = self.resolver.parameter(kernel, param) else { return Vec::new() };
        let ty = Some(self.resolver.parameter_type(kernel, declared)).filter(|ty| ty.definition().is_some());
        let mut all = Vec::new();
        for (steps, address) in addresses_in(self.resolver, argument) {
            if self.region(holders, &address, None).buffer.key() == touch.buffer.key()
                && let Some(member) = self.member_at(ty.unwrap_or(argument.ty), &steps)
            {
                let region = self.region(holders, &address, member.element_size);
                let effects = self.passes.kernels.effects_on(kernel, &Subject::Pointee(param, member.path));
                let seen = all.len();
                all.extend(cells_of(&effects, region.start));
                let declared = member.declared.mode().filter(|_| all.len() == seen && effects.escapes);
                all.extend(declared.map(|mode| (mode, Cells::From(region.start))));
            }
        }
        all
    }

    /// The pointer that the `steps` lead to in the kernel's struct. A Rust struct may have other names for the fields.
    fn member_at(&self, mut ty: Ty, steps: &[FieldStep]) -> Option<PointerMember> {
        let (mut path, mut declared) = (Vec::new(), Declared::Unmarked);
        for step in steps {
            let fields = self.resolver.fields_of(ty.definition()?);
            let by_position = || fields.get(step.position).filter(|_| fields.len() == step.count);
            let field = fields.iter().find(|field| field.name == step.name).or_else(by_position)?;
            declared = Declared::of(&field.ty, fields.iter().map(|other| &other.ty)).unwrap_or(Declared::Unmarked);
            ty = self.resolver.field_type(&ty, None, &field.name);
            path.push(field.name.clone());
        }
        let element_size = if let Ty::Scalar(element) = ty.element() { Some(element.size()) } else { None };
        // What is written through a table of pointers lies elsewhere.
        (!matches!(ty.element(), Ty::Pointer(_))).then_some(PointerMember { path, declared, element_size })
    }

    /// The variables of the device that the kernel of a C++ launch names.
    pub(super) fn symbols(&self, event: &Event) -> Vec<Value> {
        let Some(kernel) = compiled_kernel(event) else { return Vec::new() };
        let term = |&id: &ItemId| Value::of(Kind::Item(id), Ty::Unknown, self.project.declaration(id).name_span);
        self.passes.kernels.symbols(kernel).iter().map(term).collect()
    }

    /// `None` unless the touch is one of the launch's [`Self::symbols`].
    pub(super) fn symbol_accesses(&self, pass: &Pass, touch: &Touch) -> Option<Accesses> {
        let event = pass.steps[touch.step].event;
        let (&Kind::Item(symbol), true) = (touch.buffer.kind(), touch.span == event.span) else { return None };
        let effects = self.passes.kernels.effects_on(compiled_kernel(event)?, &Subject::Symbol(symbol));
        Some(vec![cells_of(&effects, Position::default()).collect()])
    }
}

/// What a step does to which elements, once for each kernel that it may start. Empty when that is unknown.
pub type Accesses = Vec<Vec<(Mode, Cells)>>;

/// One of the `count` fields of a struct.
#[derive(Clone)]
pub struct FieldStep {
    name: Name,
    position: usize,
    count: usize,
}

struct PointerMember {
    path: Vec<Name>,
    declared: Declared,
    element_size: Option<u64>,
}

/// The addresses in a struct, each with the fields that lead to it.
pub fn addresses_in(resolver: &Resolver, whole: &Value) -> Vec<(Vec<FieldStep>, Value)> {
    let is_known = matches!(whole.kind(), Kind::Record { .. }) || resolver.carries_addresses(&whole.ty);
    let Some(id) = whole.ty.definition().filter(|_| is_known) else { return Vec::new() };
    let (fields, mut all) = (resolver.fields_of(id), Vec::new());
    for (position, (field, ty)) in fields.iter().zip(&*resolver.field_types(id)).enumerate() {
        let step = FieldStep { name: field.name.clone(), position, count: fields.len() };
        let value = Value::field(whole, None, &field.name, *ty, whole.span);
        if resolver.is_address(ty) || resolver.is_address(&value.ty) {
            all.push((vec![step], value));
        } else if resolver.carries_addresses(ty) {
            let inner = addresses_in(resolver, &value.typed(*ty)).into_iter();
            all.extend(inner.map(|(steps, address)| ([vec![step.clone()], steps].concat(), address)));
        }
    }
    all
}

fn compiled_kernel(event: &Event) -> Option<ItemId> {
    let launch = event.launch().filter(|launch| launch.passing == Passing::Compiled)?;
    if let Kind::Item(kernel) = launch.function.kind() { Some(*kernel) } else { None }
}

fn modes_of(effects: &ParamEffects) -> impl Iterator<Item = (Mode, Slot)> {
    let sets = [(Mode::Write, &effects.writes), (Mode::Update, &effects.accumulates), (Mode::Read, &effects.reads)];
    sets.into_iter().flat_map(|(mode, slots)| slots.iter().map(move |&slot| (mode, slot)))
}

fn cells_of(effects: &ParamEffects, start: Position) -> impl Iterator<Item = (Mode, Cells)> {
    modes_of(effects).map(move |(mode, slot)| match slot {
        Slot::Constant(at) => (mode, Cells::One(start.plus(Position::at(at.into())))),
        _ => (mode, Cells::From(start)),
    })
}
