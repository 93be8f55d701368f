//! What work whose code is out of sight does to a buffer, going by the signatures that its pointer has come through.

use super::Order;
use super::touches::{Mode, Touch};
use crate::analysis::facts::passes::Pass;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;

/// What one signature or struct says of a pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declared {
    /// Nothing beside it is `const`, so this may be an input too.
    Unmarked,
    Output,
    Input,
}

impl Declared {
    /// `None` unless the type is a pointer. `all` are the types of the parameters or fields that it is one of.
    pub fn of<'t>(ty: &Type, mut all: impl Iterator<Item = &'t Type>) -> Option<Declared> {
        let is_input = |ty: &Type| matches!(ty, Type::Pointer { constant: true, .. });
        match ty {
            _ if is_input(ty) => Some(Declared::Input),
            Type::Pointer { .. } => Some(if all.any(is_input) { Declared::Output } else { Declared::Unmarked }),
            _ => None,
        }
    }

    pub fn mode(self) -> Option<Mode> {
        match self {
            Declared::Unmarked => None,
            Declared::Output => Some(Mode::Write),
            Declared::Input => Some(Mode::Read),
        }
    }
}

impl Order<'_> {
    /// It is read if any signature makes it `const`. It is written if none does, and one makes others `const` or nothing
    /// else can write it. `param` is the kernel's own, if that is in sight.
    pub(super) fn declared_mode(
        &self,
        holders: &Holders,
        pass: &Pass,
        touch: &Touch,
        param: Option<(ItemId, usize)>,
    ) -> Option<Mode> {
        let root = pass.summary.function;
        let own = self.host.parameters(root);
        let calls = pass.steps[touch.step].calls();
        let callees = calls.filter_map(|(_, call)| Some((*call.callees().first()?, &call.args[..])));
        let declared = callees.chain([(root, &own[..])]).flat_map(|(function, args)| {
            let is_it = |(_, arg): &(_, &Value)| self.region(holders, arg, None).buffer.key() == touch.buffer.key();
            args.iter().enumerate().filter(is_it).filter_map(move |(index, _)| self.declared(function, index))
        });
        let by_kernel = param.and_then(|(kernel, index)| self.declared(kernel, index));
        declared.chain(by_kernel).chain(touch.is_output.then_some(Declared::Output)).max()?.mode()
    }

    fn declared(&self, function: ItemId, index: usize) -> Option<Declared> {
        let all = self.project.signature(function)?.params.iter().map(|param| &param.ty);
        Declared::of(&self.resolver.parameter(function, index)?.ty, all)
    }
}
