//! A launch's argument, passed as another scalar type.

use super::Editor;
use super::casts::{Converted, number};
use super::statements::statements_of;
use super::syntax::Tree;
use crate::analysis::boundary::launches::JudgedLaunch;
use crate::analysis::boundary::shapes::Passed;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::api::NAMES;
use crate::model::*;

/// How to pass an argument as the type that its kernel takes.
#[derive(Default)]
pub struct Retyping {
    /// The method that pushes it, if that is what fixes its type, and the one to call instead if there is one.
    pub method: Option<(Name, Option<Name>)>,
    pub conversion: Option<Conversion>,
    /// Empty unless they carry out all of it.
    pub edits: Vec<Edit>,
}

pub enum Conversion {
    /// The argument's new text.
    InPlace(String),
    /// The variable that it is has no other use, and gets this value.
    Initial { variable: Name, value: String },
    /// Its address outlives the statement, so it needs a variable.
    Bound { variable: String, statement: String },
    /// C passes its address. The variable may change before the launch, so where to copy it is the user's choice.
    CopiedInC,
}

/// An argument with what takes its address.
struct Written<'t, 'a> {
    tree: &'t Tree<'a>,
    operand: &'a Expr,
    /// Innermost first.
    wrappers: Vec<&'a Expr>,
    /// The call, the tuple or the array that it is given to.
    holder: &'a Expr,
}

impl<'a> Editor<'a> {
    /// `param` names the variable, where one is needed.
    pub fn retype(&self, launch: &JudgedLaunch, argument: &Passed, to: Scalar, param: &str) -> Retyping {
        let home = self.item_around(argument.span).unwrap_or(launch.home);
        if self.analysis.project.language(home.unit) == Language::Cuda {
            return Retyping { conversion: Some(Conversion::CopiedInC), ..Retyping::default() };
        }
        let tree = self.tree(home);
        let Some(written) = tree.as_ref().and_then(|tree| Written::find(tree, argument.span)) else {
            return Retyping::default();
        };
        let (method, renaming) = match &written.holder.kind {
            ExprKind::Method(call) if let [Type::Scalar(old)] = call.type_args[..] => {
                let [old, new] = [old, to].map(|ty| format!("{}::<{}>", call.name, ty.rust_name()));
                let span = Span { end: call.name_span.start + old.len() as u32, ..call.name_span };
                let renaming = (self.sources.text(span) == old).then(|| vec![Edit::replace(span, &new)]);
                (Some((old.into(), Some(new.into()))), renaming)
            }
            ExprKind::Method(call) if self.fixes_type(call, argument, written.tree.id.unit) => {
                let other = self.method_for(&call.name, to, written.tree.id.unit);
                let renaming = other.as_ref().map(|other| vec![Edit::replace(call.name_span, other.as_str())]);
                (Some((call.name.clone(), other)), renaming)
            }
            _ => (None, Some(Vec::new())),
        };
        let (conversion, edits) = self.conversion(&written, launch, argument, to, param, method.is_some()).unzip();
        // A helper or a macro may serve launches that are right.
        let is_own = written.tree.id == launch.home && !written.tree.is_in_macro(written.operand);
        let is_own = is_own && self.analysis.project.item(launch.home).span.contains(written.tree.body.value.span);
        let edits = renaming.zip(edits).filter(|_| is_own).map(|(renaming, edits)| [renaming, edits].concat());
        Retyping { method, conversion, edits: edits.unwrap_or_default() }
    }

    fn conversion(
        &self,
        written: &Written<'_, 'a>,
        launch: &JudgedLaunch,
        argument: &Passed,
        to: Scalar,
        param: &str,
        is_typed_push: bool,
    ) -> Option<(Conversion, Vec<Edit>)> {
        let Written { tree, operand, holder, .. } = *written;
        let from = match argument.ty {
            Ty::Scalar(scalar) | Ty::Number(scalar) => Some(scalar),
            Ty::Unknown => None,
            _ => return None,
        };
        let is_number = match (&holder.kind, written.wrappers.is_empty()) {
            (ExprKind::Method(_) | ExprKind::Array(_) | ExprKind::Tuple(_) | ExprKind::Launch(_), false) => true,
            (ExprKind::Method(_), true) if is_typed_push => true,
            // It may be a reference, or what a wrapper has made of the number.
            (ExprKind::Method(_), true) => from.is_some() && !argument.value.borrowed && !is_call(operand),
            (ExprKind::Tuple(_) | ExprKind::Launch(_), true) => !argument.value.borrowed,
            _ => false,
        };
        let Converted { text, is_atom } = self.converted(operand, tree.body, from, to).filter(|_| is_number)?;
        let mut edits = self.pointer_casts(written, to)?;

        let is_borrowed =
            matches!(written.wrappers[..], [Expr { kind: ExprKind::Unary(op, _), .. }] if *op != UnaryOp::Address);
        let is_temporary = !is_place(operand) && !matches!(operand.kind, ExprKind::Path(_));
        let lives_long_enough = is_borrowed && written.enclosing().any(|outer| outer.span.contains(launch.call));
        if written.wrappers.is_empty() || lives_long_enough || is_temporary || is_borrowed && is_atom {
            let is_bare = is_atom || written.wrappers.is_empty();
            edits.push(Edit::replace(operand.span, if is_bare { text.clone() } else { format!("({text})") }));
            return Some((Conversion::InPlace(text), edits));
        }
        if let Some((variable, initial)) = written.sole_source()
            && let Some(Converted { text: value, .. }) = self.converted(initial, tree.body, from, to)
        {
            edits.push(Edit::replace(initial.span, &value));
            return Some((Conversion::Initial { variable, value }, edits));
        }

        let mut variable = format!("{}_{}", param.trim_matches('_').to_lowercase(), to.rust_name());
        // Two parameters may differ only in case.
        if param.contains(char::is_uppercase) || param.is_empty() {
            variable.insert_str(0, "arg_");
        }
        while tree.body.locals.iter().any(|local| local.name == variable) {
            variable.push('_');
        }
        let is_mutable = written.wrappers.iter().any(|it| {
            self.sources.text(it.span).trim_start_matches(['(', '&']).trim_start_matches("raw ").starts_with("mut ")
        });
        let statement = format!("let {}{variable} = {text};", if is_mutable { "mut " } else { "" });
        edits.extend([self.binding(written, launch, &statement)?, Edit::replace(operand.span, &variable)]);
        Some((Conversion::Bound { variable, statement }, edits))
    }

    /// Before the statement that takes the address, if the variable then lives until the launch.
    fn binding(&self, written: &Written<'_, 'a>, launch: &JudgedLaunch, text: &str) -> Option<Edit> {
        let statement = written.enclosing().last()?;
        let block = written.tree.parent(statement).filter(|block| block.span.contains(launch.call))?;
        let index = statements_of(block).position(|other| std::ptr::eq(other, statement))?;
        // A raw pointer sees what is assigned later, and a copy would not.
        let may_change = matches!(written.operand.kind, ExprKind::Local(id) if written.tree.variable(id).is_assigned);
        self.insert(block, index, text).filter(|_| !may_change || written.wrappers.len() == 1)
    }

    /// `&n as *const i64` names the type again.
    fn pointer_casts(&self, written: &Written, to: Scalar) -> Option<Vec<Edit>> {
        let first = written.wrappers.iter().find(|wrapper| !matches!(wrapper.kind, ExprKind::Unary(..)));
        let Some(cast @ Expr { kind: ExprKind::Cast { ty, .. }, .. }) = first else { return Some(Vec::new()) };
        match &**ty {
            Type::Pointer { to: target, .. } if let Type::Scalar(old) = **target => {
                let before = self.sources.text(cast.span).trim_end_matches(')').strip_suffix(old.rust_name())?;
                let start = cast.span.start as usize + before.len();
                Some(vec![Edit::replace(
                    Span::new(cast.span.file, start..start + old.rust_name().len()),
                    to.rust_name(),
                )])
            }
            Type::Pointer { to: target, .. } if matches!(**target, Type::Unknown) => Some(Vec::new()),
            _ => None,
        }
    }

    /// Whether the method's name or its declaration says what type it pushes.
    fn fixes_type(&self, call: &MethodCall, argument: &Passed, from: UnitId) -> bool {
        let takes_it = |id: ItemId| {
            let last = self.analysis.project.signature(id).and_then(|signature| signature.params.last());
            last.is_some_and(
                |param| matches!(referent(&param.ty), Type::Scalar(own) if argument.ty == Ty::Scalar(*own)),
            )
        };
        prefix_of(&call.name).is_some() || self.methods(&call.name, from).any(takes_it)
    }

    /// The sibling of `method` for `to`. One from another crate is taken to have the usual ones.
    fn method_for(&self, method: &str, to: Scalar, from: UnitId) -> Option<Name> {
        let (prefix, name) = (prefix_of(method)?, to.rust_name());
        let owner = |id: ItemId| self.analysis.project.declaration(id).owner.as_ref().map(|owner| &owner.name);
        let owners: Vec<_> = self.methods(method, from).map(owner).collect();
        let sibling = Name::from(format!("{prefix}{name}"));
        let exists = match owners[..] {
            [] => to.size() >= 4,
            _ => self.methods(&sibling, from).any(|id| owners.contains(&owner(id))),
        };
        exists.then_some(sibling)
    }

    fn methods(&self, name: &str, from: UnitId) -> impl Iterator<Item = ItemId> {
        let (project, index) = (self.analysis.project, &self.analysis.resolver.index);
        let is_method = move |id: &ItemId| project.declaration(*id).owner.is_some() && index.crates.sees(from, id.unit);
        index.named(name).iter().copied().filter(is_method)
    }
}

impl<'t, 'a> Written<'t, 'a> {
    fn find(tree: &'t Tree<'a>, span: Span) -> Option<Self> {
        let (operand, mut wrappers) = (tree.at(span)?, Vec::new());
        let mut inner = operand;
        loop {
            let outer = tree.parent(inner)?;
            match &outer.kind {
                ExprKind::Unary(UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address, _) | ExprKind::Cast { .. } => {
                }
                ExprKind::Method(call) if std::ptr::eq(&call.receiver, inner) => {}
                _ => return Some(Written { tree, operand, wrappers, holder: outer }),
            }
            wrappers.push(outer);
            inner = outer;
        }
    }

    /// The holder and what is around it, as far as its temporaries live and nothing is conditional.
    fn enclosing(&self) -> impl Iterator<Item = &'a Expr> {
        use ExprKind::*;
        self.tree.outwards(self.holder).take_while(|outer| {
            matches!(
                outer.kind,
                Method(_)
                    | Call { .. }
                    | Launch(_)
                    | Try(_)
                    | Let(_)
                    | Array(_)
                    | Tuple(_)
                    | Unary(..)
                    | Cast { .. }
                    | Assign { .. }
            )
        })
    }

    /// The variable that the argument is, with its value, if that alone gives it its type and nothing else uses it.
    fn sole_source(&self) -> Option<(Name, &'a Expr)> {
        let ExprKind::Local(id) = self.operand.kind else { return None };
        let (local, variable) = (self.tree.body.local(id), self.tree.variable(id));
        let initial = variable.initial.filter(|it| number(it).is_some() || matches!(it.kind, ExprKind::Cast { .. }))?;
        let says_type = local.name.split('_').any(|word| Scalar::from_rust_name(word).is_some());
        (variable.uses == 1 && matches!(local.ty, Type::Unknown) && !says_type && !self.tree.is_in_macro(initial))
            .then(|| (local.name.clone(), initial))
    }
}

/// The `push_` of `push_f64` and `push_ptr`.
fn prefix_of(method: &str) -> Option<&'static str> {
    let is_type = |rest: &str| Scalar::from_rust_name(rest).is_some() || rest.ends_with("ptr");
    NAMES.push_prefixes.iter().find(|prefix| method.strip_prefix(prefix).is_some_and(is_type))
}

fn referent(ty: &Type) -> &Type {
    if let Type::Reference { to, .. } = ty { to } else { ty }
}

fn is_call(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Method(_) | ExprKind::Macro { .. } | ExprKind::Expansion(_))
}

fn is_place(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Local(_) | ExprKind::Field { .. } | ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _)
    )
}
