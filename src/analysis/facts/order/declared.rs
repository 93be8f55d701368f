//! What work whose code is out of sight does to a buffer, going by the signatures that its pointer has come through.

use super::Order;
use super::touches::{Mode, Touch};
use crate::analysis::facts::passes::Pass;
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;

/// What one signature says of a pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Declared {
    /// Nothing in the signature is `const`, so this may be an input too.
    Unmarked,
    Output,
    Input,
}

impl Order<'_> {
    /// It is read if any signature makes it `const`. It is written if none does, and one makes others `const`.
    /// `param` is the kernel's own, if that is in sight.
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
        match declared.chain(param.and_then(|(kernel, index)| self.declared(kernel, index))).max()? {
            Declared::Unmarked => None,
            Declared::Output => Some(Mode::Write),
            Declared::Input => Some(Mode::Read),
        }
    }

    fn declared(&self, function: ItemId, index: usize) -> Option<Declared> {
        let is_input = |param: &Param| match param.ty {
            Type::Pointer { constant, .. } => Some(constant),
            _ => None,
        };
        let has_inputs = self.project.signature(function)?.params.iter().any(|param| is_input(param) == Some(true));
        Some(match is_input(self.resolver.parameter(function, index)?)? {
            true => Declared::Input,
            false if has_inputs => Declared::Output,
            false => Declared::Unmarked,
        })
    }
}
