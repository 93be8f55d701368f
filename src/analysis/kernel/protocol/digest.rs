//! A hash of all that running a routine can depend on. Code that has only moved keeps its digest.

use super::{Access, Array, Branch, Content, Counter, Loop, Op, Parameter, Routine, Ty, WarpCall};
use crate::analysis::memo::with_stack;
use crate::model::Span;
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

pub struct Digest {
    pub hash: u64,
    /// In the order in which they are met, so that those of routines with one hash correspond.
    pub spans: Vec<Span>,
}

impl Routine {
    pub fn digest(&self) -> Digest {
        let mut digester = Digester::default();
        digester.span(Span::default());
        digester.routine(self);
        Digest { hash: digester.hasher.finish(), spans: digester.spans }
    }
}

/// A run only asks whether two spans, or two callees, are the same. So each is numbered as it is first met.
#[derive(Default)]
struct Digester {
    hasher: DefaultHasher,
    spans: Vec<Span>,
    span_numbers: FxHashMap<Span, usize>,
    shared: FxHashMap<usize, usize>,
}

impl Digester {
    fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.hasher);
    }

    fn span(&mut self, span: Span) {
        let next = self.spans.len();
        let number = *self.span_numbers.entry(span).or_insert(next);
        self.spans.extend((number == next).then_some(span));
        self.add(number);
    }

    fn once<T>(&mut self, part: &Arc<T>, digest: fn(&mut Self, &T)) {
        let next = self.shared.len();
        let number = *self.shared.entry(Arc::as_ptr(part).addr()).or_insert(next);
        self.add(number);
        if number == next {
            with_stack(|| digest(self, part));
        }
    }

    fn routine(&mut self, Routine { params, result, slots, body, traits, hints, bound }: &Routine) {
        self.add((params.len(), slots, traits, hints, bound.map(|(threads, _)| threads)));
        bound.iter().for_each(|&(_, span)| self.span(span));
        for Parameter { name, slot, ty } in params {
            self.add((name, slot));
            self.ty(ty);
        }
        self.ty(result);
        self.op(body);
    }

    fn ty(&mut self, ty: &Ty) {
        self.add((ty, ty.size()));
        if let Ty::Pointer(inner) | Ty::Array(inner, _) = ty {
            self.ty(inner);
        }
    }

    fn array(&mut self, Array { name, declaration, space, ty }: &Array) {
        self.add((name, space));
        self.span(*declaration);
        self.ty(ty);
    }

    fn access(&mut self, Access { span, address, width, mode, content }: &Access) {
        self.add((mode, discriminant(content)));
        self.span(*span);
        self.op(address);
        self.op(width);
        if let Content::Pointer(target, name) = content {
            self.add(name);
            self.ty(target);
        }
    }

    fn repeat(&mut self, Loop { span, condition, tests_last, body, step, counter, assigned, traits }: &Loop) {
        self.add((tests_last, assigned, traits, counter.as_ref().map(|counter| counter.slot)));
        self.span(*span);
        let counted = counter.iter().flat_map(|Counter { slot: _, stride, last }| [stride, last]);
        [condition, body, step].into_iter().chain(counted).for_each(|op| self.op(op));
    }

    fn node<'o>(&mut self, own: impl Hash, operands: impl IntoIterator<Item = &'o Op>) {
        self.add(own);
        operands.into_iter().for_each(|operand| self.op(operand));
    }

    fn op(&mut self, op: &Op) {
        self.add(discriminant(op));
        match op {
            Op::Unknown | Op::Undefined => {}
            Op::Number(value) => self.add(value),
            Op::Builtin(builtin, axis) => self.add((builtin, axis)),
            Op::Get(slot) => self.add(slot),
            Op::Cap(slot, most) => self.add((slot, most)),
            Op::Let(slot, value) | Op::Set(slot, value) => self.node(slot, [&**value]),
            Op::Binary(how, int, operands) | Op::Pick(how, int, operands) => self.node((how, int), &**operands),
            Op::Convert(int, value) => self.node(int, [&**value]),
            Op::Apply(function, operands) => self.node((function, operands.len()), operands),
            Op::Length(value) | Op::Escape(value) | Op::Require(value) => self.op(value),
            Op::Sequence(steps) => self.node(steps.len(), steps),
            Op::Catch(exit, inner) | Op::Leave(exit, inner) => self.node(exit, [&**inner]),
            Op::Address(array) => self.array(array),
            Op::Load(access) => self.access(access),
            Op::Store(access, value) => {
                self.access(access);
                self.op(value);
            }
            Op::Branch(branch) => {
                let Branch { condition, arms: [first, second], traits } = &**branch;
                self.node(traits, [condition, first, second]);
            }
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Call(callee, arguments) => {
                self.once(callee, Self::routine);
                self.node(arguments.len(), arguments);
            }
            Op::Inline(body) => self.once(body, Self::op),
            Op::Sync(sync, span) => {
                self.add(sync);
                self.span(*span);
            }
            Op::Warp(call) => {
                let WarpCall { span, name, mask, operand, kind } = &**call;
                self.span(*span);
                self.node((name, kind), [mask, operand]);
            }
        }
    }
}
