//! The arguments of templates: those that calls and launches write, and those that they leave to deduction.

use super::lowerer::Lowerer;
use super::{Op, Routine, Ty};
use crate::analysis::kernel::Kernels;
use crate::analysis::kernel::code::{called_path, plain};
use crate::analysis::limits::Limit;
use crate::analysis::memo::with_stack;
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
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

/// What is known of the template parameters of the host functions that launch a kernel.
#[derive(Clone, Copy)]
pub enum Launchers {
    /// Each stands for some large number or unknown type.
    Open,
    AsCalled,
}

/// The template arguments that one launch or call writes.
#[derive(Clone)]
pub struct Use {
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

    /// Each launch of a kernel template, with its instance. It has none if its arguments are another overload's.
    pub(in crate::analysis::kernel) fn launched_instances(
        &self,
        kernel: ItemId,
        launchers: Launchers,
    ) -> Vec<(Span, Option<Instance>)> {
        let Some(signature) = self.project.signature(kernel).filter(|its| !its.generics.is_empty()) else {
            return Vec::new();
        };
        let (name, mut found) = (&self.project.declaration(kernel).name, Vec::new());
        let takes = |count: usize| {
            let is_exact = |&other: &ItemId| {
                other.unit == kernel.unit && self.project.signature(other).is_some_and(|it| it.generics.len() == count)
            };
            is_exact(&kernel) || !self.resolver.index.named(name).iter().any(is_exact)
        };
        for caller in self.naming(kernel) {
            let instances = match launchers {
                Launchers::Open => vec![Instance::open(caller)],
                Launchers::AsCalled => self.called_instances(caller).to_vec(),
            };
            for instance in instances {
                let launches = || Arc::new(self.uses_in(&instance, launched));
                let all = self.tables.protocols.launched_instances.get(instance.clone(), launches);
                found.extend(all.get(name).into_iter().flatten().map(|Use { site, written }| {
                    (*site, takes(written.len()).then(|| Instance::written(kernel, signature, written)))
                }));
            }
        }
        found
    }

    /// The functions that may call or launch it.
    fn naming(&self, function: ItemId) -> impl Iterator<Item = ItemId> {
        let (name, file) = (&self.project.declaration(function).name, self.project.unit(function.unit).file);
        let sees = move |id: &ItemId| id.unit == function.unit || self.project.unit(id.unit).includes.contains(&file);
        self.resolver.index.mentioning(Mention::call(name)).filter(sees)
    }

    /// The instances of a host function that its callers write, or else its open one.
    fn called_instances(&self, function: ItemId) -> Arc<[Instance]> {
        let known = self.tables.protocols.called_instances.get(function, || self.written_by_callers(function).into());
        known.filter(|all| !all.is_empty()).unwrap_or_else(|| [Instance::open(function)].into())
    }

    fn written_by_callers(&self, function: ItemId) -> Vec<Instance> {
        let (name, mut found) = (&self.project.declaration(function).name, Vec::new());
        if let Some(signature) = self.project.signature(function).filter(|its| !its.generics.is_empty()) {
            let mut seen = FxHashSet::default();
            for caller in self.naming(function).filter(|&caller| caller != function) {
                for instance in with_stack(|| self.called_instances(caller)).iter() {
                    let calls = self.uses_in(instance, called_path).remove(name).into_iter().flatten();
                    let instances = calls.map(|call| Instance::written(function, signature, &call.written));
                    found.extend(instances.filter(|instance| seen.insert(instance.clone())));
                }
            }
        }
        if !self.resolver.gaps.allow(Limit::Trials, found.len(), self.project.item(function).name_span) {
            found.truncate(Limit::Trials.most());
        }
        found
    }

    /// The template arguments in each path that `named` picks from the code.
    fn uses_in(&self, caller: &Instance, named: fn(&Expr) -> Option<&Path>) -> FxHashMap<Name, Vec<Use>> {
        let mut found: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let Some(code) = self.code(caller.function) else { return found };
        let mut lowerer = Lowerer::outside_functions(*self, caller.function, Some(code.body));
        lowerer.arguments.clone_from(&caller.arguments);
        code.root.walk(&mut |expr| match &expr.kind {
            ExprKind::Let(declaration) => {
                if let (Pattern::Bind(id), Some(value)) = (&declaration.pattern, &declaration.value)
                    && !code.body.local(*id).mutable
                    && let constant @ Op::Number(_) = lowerer.value(value).op
                {
                    lowerer.declare(*id, Some(constant.typed(Ty::Unknown)));
                }
            }
            _ if let Some(path) = named(expr) => {
                let written = path.args.iter().map(|argument| lowerer.argument(argument)).collect();
                found.entry(path.name().into()).or_default().push(Use { site: expr.span, written });
            }
            _ => {}
        });
        found
    }
}

fn launched(expr: &Expr) -> Option<&Path> {
    let ExprKind::Launch(launch) = &expr.kind else { return None };
    if let ExprKind::Path(path) = &plain(&launch.kernel).kind { Some(path) } else { None }
}
