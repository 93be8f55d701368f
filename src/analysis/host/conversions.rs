//! C++'s conversion operators and Rust's `Deref`, by which a wrapper stands for the stream, the event or the address in it.

use super::prelude::*;
use crate::analysis::term::{Renaming, Substitution};
use std::borrow::Cow;

impl Evaluator<'_> {
    /// What the one conversion that gives no number, or in Rust gives a stream, makes of the value. Else the value.
    pub(super) fn converted(&mut self, value: Value) -> Value {
        let args = [value.clone()];
        let restate = |operator| {
            let (summary, renaming) = (self.host.unless_recursive(operator, &[])?, Renaming::new(value.key()));
            Some(Substitution::new(operator, &args, &[], &summary.inferred, renaming).value(&summary.result))
        };
        let results = self.conversions(&value).into_iter().filter_map(restate);
        let mut results = results.filter(|it| if self.is_c() { !it.ty.is_number() } else { it.ty.is_stream() });
        match (results.next(), results.next()) {
            (Some(only), None) => self.state.at_place(only).at(value.span),
            _ => value,
        }
    }

    fn conversions(&self, value: &Value) -> Vec<ItemId> {
        let class = value.ty.definition().filter(|_| self.is_c() || self.resolver.holds_order(&value.ty));
        class.map(|class| self.resolver.conversions_of(class)).unwrap_or_default()
    }

    /// For a parameter of this type.
    pub(super) fn converted_for(&mut self, value: Value, wanted: Ty) -> Value {
        let is_handle = matches!(wanted, Ty::Pointer(_)) || wanted.name().is_some() && wanted.definition().is_none();
        if is_handle { self.converted(value) } else { value }
    }

    /// For a call of a library.
    pub(super) fn convert_all(&mut self, call: &mut Invocation) {
        for arg in call.receiver.iter_mut().chain(&mut call.args).filter(|arg| arg.value.ty.definition().is_some()) {
            arg.value = self.converted(arg.value.clone());
        }
    }

    pub(super) fn convert_operands(&mut self, callee: ItemId, call: &mut Cow<Invocation>) {
        if call.args.iter().any(|arg| !self.conversions(&arg.value).is_empty()) {
            self.convert_arguments(callee, &mut call.to_mut().args);
        }
    }

    pub(super) fn convert_arguments(&mut self, callee: ItemId, args: &mut [Argument]) {
        let params = self.project.signature(callee).map_or(&[][..], |signature| &signature.params);
        // A Rust method's receiver is a parameter, and no argument.
        let receivers = if self.is_c() { 0 } else { params.len().saturating_sub(args.len()) };
        for (arg, param) in args.iter_mut().zip(&params[receivers..]) {
            if !self.conversions(&arg.value).is_empty() {
                arg.value = self.converted_for(arg.value.clone(), self.resolver.parameter_type(callee, param));
            }
        }
    }
}
