//! What a C++ call leaves unsaid: its overload, its `this`, the types of its braces and its default arguments.

use super::prelude::*;
use std::borrow::Cow;

impl Evaluator<'_> {
    /// Less the C++ overloads that want a pointer where the call gives a number, or the reverse.
    pub(super) fn overloads_for<'t>(&self, all: &'t [ItemId], call: &Invocation) -> Cow<'t, [ItemId]> {
        let fits = |&overload: &ItemId| {
            let params = self.project.signature(overload).map_or(&[][..], |signature| &signature.params);
            params.iter().zip(&call.args).all(|(param, Argument { value, .. })| match (&param.ty, value.ty) {
                (Type::Pointer { .. }, Ty::Scalar(_)) => value.int() == Some(0),
                (Type::Scalar(wanted), Ty::Pointer(_)) => *wanted == Scalar::Bool,
                _ => true,
            })
        };
        let fitting = (self.is_c() && all.len() > 1).then(|| Vec::from_iter(all.iter().copied().filter(fits)));
        fitting.filter(|some| !some.is_empty()).map_or(all.into(), Cow::from)
    }

    /// A C++ method always has its `this` among its operands, written or not.
    pub(super) fn with_receiver<'c>(&mut self, callee: ItemId, call: &'c Invocation) -> Cow<'c, Invocation> {
        let mut call = Cow::Borrowed(call);
        if call.receiver.is_none() && self.resolver.hidden_parameters(callee) > 0 {
            let this = self.frame().this.clone().unwrap_or_else(|| self.opaque(Ty::Unknown, call.span));
            call.to_mut().receiver = Some(Argument::of(this));
        }
        call
    }

    /// In `f({a, b})` only the parameter says which struct is meant, and only it says that a pinned vector is copied.
    pub(super) fn build_operands(&mut self, callee: ItemId, call: &mut Cow<Invocation>) {
        let Some(signature) = self.project.signature(callee).filter(|_| self.is_c()) else { return };
        for (position, param) in signature.params.iter().enumerate() {
            if let Some(list) = call.args.get(position).filter(|arg| matches!(arg.value.kind(), Kind::List(_)))
                && let Some(whole) = self.aggregate(self.resolver.parameter_type(callee, param), &list.value)
            {
                call.to_mut().args[position].value = whole;
            } else if let Some(&Argument { value: Value { ty, .. }, span, .. }) = call.args.get(position)
                && self.takes_own_vector(&param.ty, callee, &ty)
            {
                call.to_mut().args[position].value = self.opaque(ty, span);
            }
        }
    }

    /// Gives the parameters that the call leaves out their defaults, as far as those are literals.
    pub(super) fn add_default_operands(&mut self, callee: ItemId, call: &mut Cow<Invocation>) {
        let Some(signature) = self.project.signature(callee).filter(|_| self.is_c()) else { return };
        for param in signature.params.iter().skip(call.args.len()) {
            let Some(ExprKind::Literal(literal)) = param.default.as_ref().map(|default| &default.kind) else { return };
            let value = self.literal(literal, call.span);
            call.to_mut().args.push(Argument::of(value));
        }
    }
}
