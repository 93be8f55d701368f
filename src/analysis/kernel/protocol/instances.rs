//! The arguments of templates: those that calls and launches write, and those that they leave to deduction.

use super::lowerer::Lowerer;
use super::{Op, Routine, Ty};
use crate::analysis::kernel::Kernels;
use crate::analysis::kernel::code::plain;
use crate::analysis::memo::with_stack;
use crate::model::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A function, with those of its template's parameters that are known.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Instance {
    pub function: ItemId,
    pub(super) arguments: Vec<(Name, Argument)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Argument {
    Type(Ty),
    Number(i64),
}

/// The template arguments that one launch writes.
#[derive(Clone)]
pub struct LaunchedInstance {
    site: Span,
    written: Vec<Argument>,
}

impl Instance {
    pub fn open(function: ItemId) -> Self {
        Instance { function, arguments: Vec::new() }
    }

    pub(super) fn written(function: ItemId, signature: &Signature, written: &[Argument]) -> Self {
        let names = signature.generics.iter().map(|generic| generic.name.clone());
        Instance { function, arguments: names.zip(written.iter().cloned()).collect() }
    }

    /// Binds the open parameters that occur in `declared` to the matching parts of `actual`.
    pub(super) fn deduce(&mut self, generics: &[Generic], declared: &Type, actual: &Ty) {
        let mut bind = |path: &Path, argument| {
            let is_open = |generic: &&Generic| self.arguments.iter().all(|(name, _)| *name != generic.name);
            let named = generics.iter().filter(is_open).find(|generic| path.segments == [generic.name.clone()]);
            self.arguments.extend(named.map(|generic| (generic.name.clone(), argument)));
        };
        match (declared, actual) {
            (_, Ty::Unknown) => {}
            (Type::Named(path), Ty::Array(element, _)) => bind(path, Argument::Type(Ty::Pointer(element.clone()))),
            (Type::Named(path), _) => bind(path, Argument::Type(actual.clone())),
            (Type::Array { element, length }, Ty::Array(inner, count)) => {
                if let (Some(ExprKind::Path(path)), Some(count)) = (length.as_ref().map(|it| &it.kind), count) {
                    bind(path, Argument::Number(*count));
                }
                self.deduce(generics, element, inner);
            }
            (Type::Pointer { to, .. }, Ty::Pointer(inner) | Ty::Array(inner, _)) => self.deduce(generics, to, inner),
            (Type::Reference { to, .. }, _) => self.deduce(generics, to, actual),
            _ => {}
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn argument_for(&self, path: &Path) -> Option<Argument> {
        let [name] = &path.segments[..] else { return None };
        self.arguments.iter().find(|(its, _)| its == name).map(|(_, argument)| argument.clone())
    }

    /// The parser cannot tell a constant's name from a type's.
    pub(super) fn argument(&mut self, written: &Type) -> Argument {
        match written {
            Type::Constant(value) => Argument::Number(self.compile_time(value)),
            Type::Named(path) if let Some(bound) = self.argument_for(path) => bound,
            Type::Named(path) if let Some(value) = self.named_constant(path) => Argument::Number(value),
            _ => Argument::Type(self.ty(written)),
        }
    }
}

impl Kernels<'_> {
    pub(in crate::analysis::kernel) fn lowered(&self, instance: &Instance) -> Option<Routine> {
        with_stack(|| Some(Lowerer::routine(*self, self.code(instance.function)?, instance)))
    }

    /// The same for a helper, which is remembered.
    pub(super) fn routine(&self, instance: &Instance) -> Option<Arc<Routine>> {
        self.tables.protocols.routines.get(instance.clone(), || self.lowered(instance).map(Arc::new))
    }

    /// Each launch of a kernel template that writes its arguments.
    pub(in crate::analysis::kernel) fn launched_instances(&self, kernel: ItemId) -> Vec<(Span, Instance)> {
        let Some(signature) = self.project.signature(kernel).filter(|its| !its.generics.is_empty()) else {
            return Vec::new();
        };
        let (name, file) = (&self.project.declaration(kernel).name, self.project.unit(kernel.unit).file);
        let sees = |id: &ItemId| id.unit == kernel.unit || self.project.unit(id.unit).includes.contains(&file);
        let mut found = Vec::new();
        for caller in self.resolver.index.mentioning(Mention::call(name)).filter(sees) {
            let all = self.tables.protocols.launched_instances.get(caller, || Arc::new(self.instances_in(caller)));
            let launches = all.get(name).into_iter().flatten();
            found.extend(launches.map(|it| (it.site, Instance::written(kernel, signature, &it.written))));
        }
        found
    }

    fn instances_in(&self, caller: ItemId) -> FxHashMap<Name, Vec<LaunchedInstance>> {
        let mut found: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let Some(code) = self.code(caller) else { return found };
        let mut lowerer = Lowerer::outside_functions(*self, caller, Some(code.body));
        code.root.walk(&mut |expr| match &expr.kind {
            ExprKind::Let(declaration) => {
                if let (Pattern::Bind(id), Some(value)) = (&declaration.pattern, &declaration.value)
                    && !code.body.local(*id).mutable
                    && let constant @ Op::Number(_) = lowerer.value(value).op
                {
                    lowerer.declare(*id, Some(constant.typed(Ty::Unknown)));
                }
            }
            ExprKind::Launch(launch) if let ExprKind::Path(path) = &plain(&launch.kernel).kind => {
                let written = path.args.iter().map(|argument| lowerer.argument(argument)).collect();
                found.entry(path.name().into()).or_default().push(LaunchedInstance { site: expr.span, written });
            }
            _ => {}
        });
        found
    }
}
