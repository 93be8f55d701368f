//! A declared Rust type, changed together with all the code that depends on it.

use super::Editor;
use super::casts::is_primitive;
use super::syntax::Tree;
use crate::analysis::boundary::compare::rust_spelling;
use crate::model::*;
use std::rc::Rc;

/// A name where it stands in a body.
struct Use<'a> {
    tree: Rc<Tree<'a>>,
    /// The innermost one that holds the name.
    expr: &'a Expr,
    span: Span,
}

impl<'a> Editor<'a> {
    /// Changes a parameter of a foreign function, and casts the argument of each call.
    pub fn retype_parameter(&self, function: ItemId, index: usize, from: &Abi, to: &Abi) -> Option<Vec<Edit>> {
        let param = self.analysis.project.signature(function)?.params.get(index)?;
        let mut edits = vec![self.declared_type(function, param.span, &param.ty, to)?];
        for (tree, args) in self.calls(function)? {
            let (Abi::Scalar(from), Abi::Scalar(to), argument) = (from, to, args.get(index)?) else { return None };
            if !matches!(&argument.kind, ExprKind::Cast { ty, .. } if matches!(**ty, Type::Unknown)) {
                edits.push(Edit::replace(argument.span, self.converted(argument, tree.body, Some(*from), *to)?.text));
            }
        }
        Some(edits)
    }

    /// Changes the result of a foreign function that nothing in the project calls.
    pub fn retype_result(&self, function: ItemId, to: &Abi) -> Option<Vec<Edit>> {
        let signature = self.analysis.project.signature(function)?;
        let span = signature.result_span.filter(|&span| self.analysis.project.item(function).span.contains(span))?;
        self.calls(function)?.is_empty().then_some(vec![Edit::replace(span, spelling(&signature.result, to)?)])
    }

    /// Changes a scalar field that Rust only ever initialises, and casts each value that it is given.
    pub fn retype_field(&self, field: &LaidField, to: Scalar) -> Option<Vec<Edit>> {
        let (Abi::Scalar(from), span) = (&field.abi, field.span?) else { return None };
        let id = self.item_around(span)?;
        let name = &self.analysis.project.item(id).name;
        let mut edits = vec![self.declared_type(id, span, &Type::Scalar(*from), &Abi::Scalar(to))?];
        for Use { tree, expr, span } in self.uses(&field.name, id.unit)? {
            let owner = self.analysis.project.item(tree.id).owner.as_ref().map(|owner| owner.name.as_str());
            let is_ours = |path: &Path| path.name() == name || path.name() == "Self" && owner == Some(name);
            let is_short = matches!(expr.kind, ExprKind::Local(_));
            let holder = if is_short { tree.parent(expr)? } else { expr };
            match &holder.kind {
                ExprKind::Record(record) if is_ours(&record.path) => {
                    let (_, value) = record.fields.iter().find(|(name, _)| *name == field.name)?;
                    let has_label = self.line_around(value.span).0.trim_end().ends_with(':');
                    if !is_short || std::ptr::eq(value, expr) && !has_label {
                        let text = self.converted(value, tree.body, Some(*from), to)?.text;
                        edits.push(Edit::replace(
                            value.span,
                            if is_short { format!("{}: {text}", field.name) } else { text },
                        ));
                    }
                }
                _ if is_short || tree.body.locals.iter().any(|local| local.span == span) && binds_one(holder) => {}
                ExprKind::Field { base, .. } if type_name(base, &tree, owner).is_some_and(|other| other != name) => {}
                ExprKind::Record(_) | ExprKind::Method(_) | ExprKind::Path(_) | ExprKind::Literal(_) => {}
                _ => return None,
            }
        }
        Some(edits)
    }

    /// `span` is all of `name: Type`.
    fn declared_type(&self, item: ItemId, span: Span, old: &Type, to: &Abi) -> Option<Edit> {
        let (name, _) = self.sources.text(span).split_once(':')?;
        let item = self.analysis.project.item(item);
        let is_spelled_out = item.span.contains(span) && self.sources.text(item.name_span) == item.name;
        let ty = Span { start: span.start + name.len() as u32 + 1, ..span };
        (is_spelled_out && !self.sources.text(span).contains('$'))
            .then_some(Edit::replace(ty, format!(" {}", spelling(old, to)?)))
    }

    /// The arguments of each call. `None` if the function may be used in any other way.
    fn calls(&self, function: ItemId) -> Option<Vec<(Rc<Tree<'a>>, &'a [Expr])>> {
        let mut calls = Vec::new();
        for Use { tree, expr, .. } in self.uses(&self.analysis.project.item(function).name, function.unit)? {
            match &expr.kind {
                ExprKind::Path(path) => {
                    if self.analysis.resolver.index.rust_function(path, tree.id)? == function {
                        let (_, args) =
                            tree.parent(expr)?.as_call().filter(|(callee, _)| std::ptr::eq(*callee, &**path))?;
                        calls.push((tree, args));
                    }
                }
                ExprKind::Literal(_) | ExprKind::Format(_) | ExprKind::Method(_) | ExprKind::Field { .. } => {}
                _ => return None,
            }
        }
        Some(calls)
    }

    /// Where the Rust code that sees `home` has `name` in a body. `None` if a macro or an import may hide a use.
    fn uses(&self, name: &str, home: UnitId) -> Option<Vec<Use<'a>>> {
        let (project, crates) = (self.analysis.project, &self.analysis.resolver.index.crates);
        let mut found = Vec::new();
        for unit in project.units_in(Language::Rust).filter(|&unit| crates.sees(unit, home)) {
            let file = project.file(unit).filter(|file| file.text.contains(name));
            for (file, start) in
                file.into_iter().flat_map(|file| file.uses_of(name).to_vec().into_iter().map(|start| (file.id, start)))
            {
                let span = Span { file, start, end: start + name.len() as u32 };
                let Some(item) = self.item_around(span) else {
                    let is_imported = project.unit(unit).imports.get().iter().any(|import| import.name == name);
                    (is_imported && self.line_around(span).1.trim_start().starts_with([',', ';', '}'])).then_some(())?;
                    continue;
                };
                let Some(tree) = self.tree(item) else { continue };
                let is_spelled_out = project.item(item).span.contains(tree.body.value.span) && tree.body.flaw.is_none();
                is_spelled_out.then_some(())?;
                found.extend(tree.around(span).map(|expr| Use { tree, expr, span }));
            }
        }
        Some(found)
    }
}

/// Only a type that needs no import. A pointer stays as constant as it was.
fn spelling(old: &Type, new: &Abi) -> Option<String> {
    let is_plain = |abi: &Abi| matches!(abi, Abi::Scalar(scalar) if is_primitive(*scalar));
    match (old, new) {
        (Type::Pointer { constant, .. }, Abi::Pointer(target)) if is_plain(target) => {
            Some(format!("*{} {}", if *constant { "const" } else { "mut" }, rust_spelling(target)))
        }
        (Type::Pointer { .. }, _) => None,
        _ => is_plain(new).then(|| rust_spelling(new)),
    }
}

fn binds_one(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Let(declaration) if matches!(declaration.pattern, Pattern::Bind(_)))
}

/// The declared type of a variable.
fn type_name<'t>(expr: &Expr, tree: &'t Tree, owner: Option<&'t str>) -> Option<&'t str> {
    let ExprKind::Local(id) = expr.kind else { return None };
    let local = tree.body.local(id);
    match if let Type::Reference { to, .. } = &local.ty { to } else { &local.ty } {
        _ if local.name == "self" => owner,
        Type::Named(path) if path.args.is_empty() && path.name() != "Self" => Some(path.name()),
        _ => None,
    }
}
