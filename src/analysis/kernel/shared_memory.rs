//! How much shared memory a kernel declares, and whether an instance of it uses the dynamic part.

use super::Kernels;
use super::code::descend;
use crate::analysis::resolve::c_abi::fold;
use crate::model::*;

impl Kernels<'_> {
    /// The bytes of the arrays that every instance declares, as far as they are known.
    pub fn static_shared_bytes(&self, kernel: ItemId) -> i128 {
        let Some(code) = self.code(kernel).filter(|code| code.function.mentions(Mention::call("__shared__"))) else {
            return 0;
        };
        let mut bytes = 0i128;
        descend(code.root, &mut |expr| {
            if let ExprKind::Let(declaration) = &expr.kind
                && let Pattern::Bind(local) = declaration.pattern
                && code.body.local(local).storage == Storage::Shared
            {
                bytes = bytes.saturating_add(self.bytes_of(&code.body.local(local).ty, kernel).unwrap_or(0));
            }
            !matches!(expr.kind, ExprKind::If { .. })
        });
        bytes
    }

    fn bytes_of(&self, ty: &Type, within: ItemId) -> Option<i128> {
        match ty {
            Type::Array { element, length } => {
                self.resolver.c_constant(length.as_ref()?, within)?.checked_mul(self.bytes_of(element, within)?)
            }
            _ => self.resolver.c_abi(ty, within).size().map(i128::from),
        }
    }

    /// False if the array `declared` there is named only under tests of template parameters that `arguments` are not
    /// shown to pass.
    pub fn is_used_by_instance(&self, kernel: ItemId, declared: Span, arguments: &[Option<i128>]) -> bool {
        let Some(code) = self.code(kernel).filter(|code| code.body.locals.iter().any(|local| local.span == declared))
        else {
            return true;
        };
        let generics = &code.function.signature.get().generics;
        let position = |expr: &Expr| {
            generics
                .iter()
                .position(|generic| matches!(&expr.kind, ExprKind::Path(path) if path.name() == generic.name))
        };
        let (mut pending, mut is_used) = (vec![code.root], false);
        while let Some(next) = pending.pop() {
            descend(next, &mut |expr| {
                is_used |= matches!(expr.kind, ExprKind::Local(local) if code.body.local(local).span == declared);
                let ExprKind::If { condition, then, otherwise, .. } = &expr.kind else { return true };
                let mut is_static = false;
                condition.walk(&mut |part| is_static |= position(part).is_some());
                let number = |operand: &Expr| position(operand).map(|at| arguments.get(at).copied().flatten());
                match self.folded(condition, kernel, &number).filter(|_| is_static) {
                    Some(0) => pending.extend(otherwise.as_deref()),
                    Some(_) => pending.push(then),
                    None => {}
                }
                !is_static
            });
        }
        is_used
    }

    /// `given` says what a template parameter stands for.
    fn folded(&self, expr: &Expr, within: ItemId, given: &dyn Fn(&Expr) -> Option<Option<i128>>) -> Option<i128> {
        given(expr).unwrap_or_else(|| {
            self.resolver
                .c_constant(expr, within)
                .or_else(|| fold(expr, &mut |operand| self.folded(operand, within, given)))
        })
    }
}
