//! The types that the project gives to a function template's parameters.

use super::Kernels;
use super::code::{called_path, plain};
use super::typing::{Base, Ty, Typer};
use crate::model::*;
use rustc_hash::FxHashSet;

/// A parameter of a function template, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeParameter {
    pub function: ItemId,
    pub index: usize,
}

impl Kernels<'_> {
    /// A floating type that some call or launch gives it, through any other templates.
    pub(super) fn floating_argument(&self, parameter: TypeParameter) -> Option<Scalar> {
        let (mut seen, mut pending) = (FxHashSet::from_iter([parameter]), vec![parameter]);
        while let Some(parameter) = pending.pop() {
            for ty in self.arguments_of(parameter) {
                match ty.base {
                    Base::Parameter(outer) if seen.insert(outer) => pending.push(outer),
                    _ if ty.element().is_some_and(Scalar::is_float) => return ty.element(),
                    _ => {}
                }
            }
        }
        None
    }

    fn arguments_of(&self, parameter: TypeParameter) -> Vec<Ty> {
        let TypeParameter { function, index } = parameter;
        let (name, file) = (&self.project.item(function).name, self.project.unit(function.unit).file);
        let (Some(code), Some(signature)) = (self.code(function), self.project.signature(function)) else {
            return vec![];
        };
        let typer = Typer::new(*self, code);
        let is_it = |param: &Param| typer.declared(&param.ty, function).base == Base::Parameter(parameter);
        let deduced_from = signature.params.iter().position(is_it);
        let sees = |id: &ItemId| id.unit == function.unit || self.project.unit(id.unit).includes.contains(&file);

        let mut found = Vec::new();
        for caller in self.resolver.index.mentioning(Mention::call(name)).filter(sees).filter_map(|id| self.code(id)) {
            let typer = Typer::new(*self, caller);
            caller.root.walk(&mut |expr| {
                let Some((path, args)) = call_or_launch(expr).filter(|(path, _)| path.name() == name) else { return };
                found.extend(match path.args.get(index) {
                    Some(written) => Some(typer.declared(written, caller.id)),
                    None => deduced_from.and_then(|position| args.get(position)).map(|arg| typer.of(arg)),
                });
            });
        }
        found
    }
}

fn call_or_launch(expr: &Expr) -> Option<(&Path, &[Expr])> {
    match &expr.kind {
        ExprKind::Call { args, .. } => Some((called_path(expr)?, args)),
        ExprKind::Launch(launch) if let ExprKind::Path(path) = &plain(&launch.kernel).kind => {
            Some((path, &launch.args))
        }
        _ => None,
    }
}
