//! Places: variables, elements and fields, and the reads and writes of them.

use super::instances::Argument;
use super::lowerer::{Binding, Lowerer, Typed};
use super::*;
use crate::analysis::kernel::code::{descend, plain, same_expression};
use crate::model::{Constant, Expr, ExprKind, Item, ItemId, ItemKind, Path, Storage, Type, UnaryOp, has_any_of};

pub(super) enum Place {
    Variable(Slot),
    At(Op),
    /// A value that has no address.
    Temporary(Op),
}

pub(super) struct Located {
    pub place: Place,
    pub ty: Ty,
    pub span: Span,
}

impl<'p> Lowerer<'p> {
    pub fn place(&mut self, expr: &Expr) -> Located {
        let (place, ty) = match &expr.kind {
            // A macro that only names a place is the same in all its uses, so the use is what matters.
            ExprKind::Expansion(inner) => return Located { span: expr.span, ..self.place(inner) },
            ExprKind::Local(id) => self.local(Slot(id.0 as usize)),
            ExprKind::Path(path) => self.global(path),
            ExprKind::Unary(UnaryOp::Deref, pointer) => match self.value(pointer) {
                Typed { op, ty: Ty::Pointer(target) } => (Place::At(op), (*target).clone()),
                Typed { op, .. } => (Place::At(op), Ty::Unknown),
            },
            ExprKind::Index { base, index } => self.element(base, index),
            ExprKind::Field { base, name } => match self.builtin(base, name) {
                Some(builtin) => (Place::Temporary(builtin), Ty::Int(Int::UNSIGNED)),
                None => self.field(base, name),
            },
            _ => {
                let Typed { op, ty } = self.value(expr);
                (Place::Temporary(op), ty)
            }
        };
        Located { place, ty, span: expr.span }
    }

    fn local(&mut self, slot: Slot) -> (Place, Ty) {
        let variable = self.variables.get(slot.0).cloned().unwrap_or_default();
        let place = match variable.binding {
            Binding::Unknown => Place::Temporary(Op::Unknown),
            Binding::Value => Place::Variable(slot),
            Binding::Constant(value) => Place::Temporary(Op::Number(value)),
            Binding::Reference => Place::At(Op::Get(slot)),
            Binding::Memory(array) => Place::At(Op::Address(array)),
            Binding::Lambda(lambda) => Place::Temporary(self.lent(&lambda)),
        };
        (place, variable.ty)
    }

    fn global(&mut self, path: &Path) -> (Place, Ty) {
        let number = |value, ty| (Place::Temporary(Op::Number(value)), ty);
        match self.argument_for(path) {
            Some(Argument::Number(value)) => return number(value, Ty::Int(Int::C_INT)),
            Some(Argument::Type(ty)) => return number(ty.size(), Ty::Int(Int::C_INT)),
            None => {}
        }
        let Some((id, item, constant)) = self.definition(path) else {
            if let Some(value) = self.named_constant(path) {
                return number(value, if self.is_rust() { Ty::Unknown } else { Ty::Int(Int::C_INT) });
            }
            // A bare name in a method may be a member.
            let is_member = self.kernels.project.declaration(self.within).owner.is_some()
                && path.segments.len() == 1
                && !self.kernels.resolver.is_template_parameter(path, self.within);
            // A macro from a missing header is a constant, unless its name says that it tells threads apart.
            let is_foreign = !self.kernels.resolver.is_template_parameter(path, self.within);
            if is_member || is_foreign && has_any_of(path.name(), "idx index id tid gid thread lane rank leader") {
                self.note(Traits::IMPURE);
                return (Place::Temporary(Op::Unknown), Ty::Unknown);
            }
            return number(self.symbol_for(path), Ty::Unknown);
        };
        let ty = self.type_of_global(id);
        let is_shared_type = matches!(&constant.ty, Type::Named(named) if named.name() == "SharedArray");
        let space = match constant.storage {
            Storage::DynamicShared => Space::DynamicShared,
            Storage::Shared => Space::Shared,
            _ if is_shared_type => Space::Shared,
            _ if constant.mutable => Space::Global,
            _ if matches!(ty, Ty::Array(..) | Ty::Record(_)) => Space::Constant,
            _ => return number(self.named_constant(path).unwrap_or_else(|| self.symbol_for(path)), ty),
        };
        let array = Array { name: item.name.clone(), declaration: item.name_span, space, ty: ty.clone() };
        (Place::At(Op::Address(Arc::new(array))), ty)
    }

    fn definitions(&self, path: &Path) -> Vec<ItemId> {
        let (resolver, is_constant) = (self.kernels.resolver, |kind: &ItemKind| matches!(kind, ItemKind::Constant(_)));
        match self.is_rust() {
            _ if resolver.is_template_parameter(path, self.within) => Vec::new(),
            true => Vec::from_iter(resolver.index.rust_item(&path.segments, self.within, is_constant)),
            false => resolver.c_visible(path, self.within, |item| is_constant(&item.kind)),
        }
    }

    fn definition(&self, path: &Path) -> Option<(ItemId, &'p Item, &'p Constant)> {
        let id = *self.definitions(path).first()?;
        Some((id, self.kernels.project.item(id), self.kernels.project.constant(id)?))
    }

    /// The value of an integer constant on which all its definitions agree.
    pub fn named_constant(&self, path: &Path) -> Option<i64> {
        let mut values = self.definitions(path).into_iter().map(|id| self.value_of_global(id));
        match (values.next(), path.qualifier().map(Name::as_str), path.name()) {
            (Some(first), ..) => first.filter(|_| values.all(|other| other == first)),
            (_, Some("u32"), "MAX") => Some(u32::MAX.into()),
            (_, _, name) => (has_any_of(name, "warp") && has_any_of(name, "size")).then_some(32),
        }
    }

    /// What lies behind any pointers around `base`.
    fn referent(&mut self, base: &Expr) -> Located {
        let mut located = self.place(base);
        while let Ty::Pointer(target) = located.ty.clone() {
            located = Located { place: Place::At(self.read(located).op), ty: (*target).clone(), span: base.span };
        }
        located
    }

    fn element(&mut self, base: &Expr, index: &Expr) -> (Place, Ty) {
        let base = if self.is_rust() { self.referent(base) } else { self.place(base) };
        let is_range = matches!(index.kind, ExprKind::Range { .. });
        let index = match &index.kind {
            ExprKind::Range { start, .. } => start.as_ref().map_or(Op::Number(0), |start| self.value(start).op),
            _ => match self.value(index) {
                // `threadIdx.x - 1` is one before the start.
                Typed { op: difference @ Op::Binary(BinaryOp::Sub, ..), ty: Ty::Int(Int::UNSIGNED) } => {
                    Op::Convert(Int::C_INT, Box::new(difference))
                }
                index => index.op,
            },
        };
        let (start, element) = match base.ty.clone() {
            Ty::Array(element, length) => {
                self.note_extent(&index, length.filter(|_| self.conditions == 0));
                (self.address(base), element)
            }
            Ty::Pointer(element) => (self.read(base).op, element),
            _ => {
                return (
                    Place::Temporary(Op::Sequence(vec![self.read(base).op.escaped(), index.escaped(), self.impure()])),
                    Ty::Unknown,
                );
            }
        };
        let address = start.plus(index.times(Op::Number(element.size())));
        (Place::At(address), if is_range { Ty::Array(element, None) } else { (*element).clone() })
    }

    fn field(&mut self, base: &Expr, name: &str) -> (Place, Ty) {
        let base = self.referent(base);
        let (offset, ty) = base.ty.field(name);
        match base.place {
            Place::Temporary(whole) => (Place::Temporary(Op::Apply(number::symbol(name), vec![whole])), ty),
            _ => (Place::At(self.address(base).plus(Op::Number(offset))), ty),
        }
    }

    pub fn address(&mut self, Located { place, ty, span }: Located) -> Op {
        let private = |this: &Self, slot: Slot| {
            let local = this.body.and_then(|body| body.locals.get(slot.0));
            let (name, declaration) = local.map_or((Name::default(), span), |local| (local.name.clone(), local.span));
            Op::Address(Arc::new(Array { name, declaration, space: Space::Private(slot), ty }))
        };
        match place {
            Place::At(address) => address,
            Place::Variable(slot) => private(self, slot),
            Place::Temporary(value) => {
                let slot = self.temporary();
                Op::Sequence(vec![Op::Let(slot, Box::new(value)), private(self, slot)])
            }
        }
    }

    /// The address of a place that whoever gets it may write.
    pub fn lend(&mut self, located: Located) -> Op {
        let whole = self.address(located);
        let mut address = &whole;
        while let Op::Binary(_, _, operands) = address {
            address = &operands[0];
        }
        if let Op::Address(array) = address
            && let Space::Private(slot) = array.space
        {
            self.assigned.push(slot);
        }
        whole
    }

    /// What a C++ reference of type `declared` holds once it is bound to `expr`, and the type of `expr`.
    pub fn reference_to(&mut self, expr: &Expr, declared: &Type) -> (Op, Ty) {
        let located = self.place(expr);
        let ty = located.ty.clone();
        (self.bound(located, declared), ty)
    }

    pub fn bound(&mut self, located: Located, declared: &Type) -> Op {
        match declared {
            Type::Reference { constant: true, .. } => self.address(located),
            _ => self.lend(located),
        }
    }

    /// A C array gives the address of its first element.
    pub fn read(&mut self, located: Located) -> Typed {
        let (ty, span) = (located.ty.clone(), located.span);
        match (located.place, &ty) {
            (place, Ty::Array(element, _)) if !self.is_rust() => {
                self.lend(Located { place, ty: ty.clone(), span }).typed(Ty::Pointer(element.clone()))
            }
            (Place::Variable(slot), _) => Op::Get(slot).typed(ty),
            (Place::Temporary(value), _) => value.typed(ty),
            (Place::At(address), _) => Op::Load(self.access(span, address, &ty, Mode::Read)).typed(ty),
        }
    }

    pub fn access(&mut self, span: Span, address: Op, ty: &Ty, mode: Mode) -> Box<Access> {
        self.note(Traits::MEMORY);
        let content = match ty {
            Ty::Int(_) => Content::Integer,
            Ty::Pointer(target) => Content::Pointer(target.clone(), self.kernels.project.sources.excerpt(span).into()),
            _ => Content::Data,
        };
        let mode = if *ty == Ty::Atomic { Mode::Atomic } else { mode };
        Box::new(Access { span, address, width: Op::Number(ty.size()), mode, content })
    }

    pub fn write(&mut self, located: Located, value: Typed, mode: Mode) -> Typed {
        let (ty, span) = (located.ty.clone(), located.span);
        let Typed { op: value, ty: its } = self.converted(value, &ty);
        match located.place {
            Place::Variable(slot) => {
                self.assigned.push(slot);
                self.variables[slot.0].ty = ty.clone().or(its);
                Op::Set(slot, Box::new(value))
            }
            Place::Temporary(target) => Op::Sequence(vec![target, value.escaped()]),
            Place::At(_) => {
                let address = self.lend(located);
                Op::Store(self.access(span, address, &ty, mode), Box::new(value))
            }
        }
        .typed(ty)
    }

    pub fn assign(&mut self, op: Option<BinaryOp>, target: &Expr, source: &Expr) -> Typed {
        let (value, located) = (self.value(source), self.place(target));
        let Some(op) = op else {
            let mut rereads = false;
            if matches!(located.place, Place::At(_)) {
                descend(source, &mut |part| {
                    rereads |= same_expression(part, target);
                    !rereads
                });
            }
            let counts = matches!(&plain(source).kind, ExprKind::Binary(BinaryOp::Add, old, step)
                if same_expression(old, target) && matches!(step.kind, ExprKind::Literal(_)));
            return self.write(
                located,
                value,
                if counts {
                    Mode::Count
                } else if rereads {
                    Mode::Update
                } else {
                    Mode::Write
                },
            );
        };
        let (Located { place, ty, span }, mut steps) = (located, Vec::new());
        let at = |place| Located { place, ty: ty.clone(), span };
        // The address is computed once.
        let (old, new) = match place {
            Place::Variable(slot) => (Place::Variable(slot), Place::Variable(slot)),
            Place::Temporary(target) => return Op::Sequence(vec![value.op.escaped(), target, Op::Unknown]).untyped(),
            place => {
                let (address, slot) = (self.lend(at(place)), self.temporary());
                steps.push(Op::Let(slot, Box::new(address)));
                (Place::At(Op::Get(slot)), Place::At(Op::Get(slot)))
            }
        };
        let counts = matches!(op, BinaryOp::Add | BinaryOp::Sub) && matches!(plain(source).kind, ExprKind::Literal(_));
        let old = self.read(at(old));
        let updated = self.operate(op, old, value);
        let written = self.write(at(new), updated, if counts { Mode::Count } else { Mode::Update });
        if steps.is_empty() {
            return written;
        }
        steps.push(written.op);
        Op::Sequence(steps).typed(written.ty)
    }
}
