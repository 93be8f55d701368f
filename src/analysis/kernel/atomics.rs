//! Atomic additions and subtractions, in every spelling.

use super::Kernels;
use super::code::{Code, called, descend, plain, same_expression};
use super::instances::TypeParameter;
use super::regions::Regions;
use super::typing::{Base, Ty, Typer};
use crate::model::*;
use std::cell::LazyCell;

#[derive(Clone)]
pub struct AtomicAdd {
    pub span: Span,
    /// The function, operator or instruction.
    pub operation: String,
    /// What is added to, where the code names it.
    pub target: Option<Span>,
    float: Option<Scalar>,
    /// The target's type, if a template leaves it open.
    parameter: Option<TypeParameter>,
    pub function: Name,
}

impl AtomicAdd {
    /// "`sum` adds to `total` with `atomicAdd`"
    pub fn describe(&self, sources: &Sources) -> String {
        let target = self.target.map(|span| sources.excerpt(span)).filter(|text| !text.is_empty());
        let target = target.map(|text| format!(" to `{}`", text.trim_start_matches('&'))).unwrap_or_default();
        format!("`{}` adds atomically{target} with `{}`", self.function, self.operation)
    }
}

impl<'p> Kernels<'p> {
    pub fn atomic_adds(&self) -> Vec<AtomicAdd> {
        let cues = super::code::Cues::of(["atomic", "fetch_add", "fetch_sub"]);
        let sees_type: Vec<_> = self.project.unit_ids().map(|unit| self.sees_atomic_type(unit)).collect();
        let promising = |id: ItemId, function: &Function| {
            cues.seen_in(function)
                || function.mentions(Mention::call("asm")) && function.mentions(Mention::call("ptx.atomic"))
                || sees_type[id.unit.0 as usize]
        };
        self.search_device_code(&self.tables.atomic_adds, promising, |code| {
            let typer = LazyCell::new(|| Typer::new(*self, code));
            let mut found = Vec::new();
            Regions::new(*self).walk_device_half(code, &mut |expr| {
                found.extend(self.atomic_add(expr, code, &|operand| typer.of(operand)))
            });
            found
        })
    }

    /// The type that is added, when it is known to be floating.
    pub fn added_float(&self, add: &AtomicAdd) -> Option<Scalar> {
        add.float.or_else(|| self.floating_argument(add.parameter?))
    }

    /// `+=` on a parameter, a member or a global of such a type is atomic, with no sign of that in the body.
    fn sees_atomic_type(&self, id: UnitId) -> bool {
        let has_type = |unit| ["atomic", "atomic_ref"].iter().any(|word| self.project.has_word(unit, word));
        let is_in =
            |&file: &FileId| self.tables.atomic_types.get(file, || self.units_of(file).into_iter().any(has_type));
        let unit = self.project.unit(id);
        unit.language == Language::Cuda && std::iter::once(&unit.file).chain(&unit.includes).any(is_in)
    }

    fn atomic_add(&self, expr: &Expr, code: Code<'p>, ty: &impl Fn(&Expr) -> Ty) -> Option<AtomicAdd> {
        let floating = |expr: &Expr| ty(expr).element().filter(|scalar| scalar.is_float());
        let (operation, target, float) = match &expr.kind {
            ExprKind::Asm(assembly) => {
                let opcode = adding_opcode(&assembly.template)?;
                (opcode, None, float_named_in(opcode, '.'))
            }
            ExprKind::Macro { name, args } if name.ends_with("asm") => {
                let opcode = args.iter().find_map(opcode_in_text)?;
                (opcode, None, float_named_in(opcode, '.'))
            }
            ExprKind::Assign { op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), target, .. }
                if matches!(ty(target), Ty { base: Base::Atomic(_), depth: 0 }) =>
            {
                (if *op == BinaryOp::Add { "+=" } else { "-=" }, Some(&**target), floating(target))
            }
            _ => {
                let (name, args) = called(expr)?;
                let (target, value) = match &expr.kind {
                    ExprKind::Method(call) => (&call.receiver, args.first()),
                    _ => (args.first()?, args.get(1)),
                };
                let float = || {
                    let by_value = || value.filter(|_| ty(target).element().is_none()).and_then(floating);
                    floating(target).or_else(|| float_named_in(name, '_')).or_else(by_value)
                };
                match mode_of_tile_atomic(name, args) {
                    Some("AddF") => (name, Some(target), float().or(Some(Scalar::F32))),
                    Some(_) => (name, Some(target), None),
                    None if is_adding_exchange(expr, code.root) && !is_adding_name(&code.item.name) => {
                        let mut added = None;
                        args.last()?.walk(&mut |part| added = added.or_else(|| floating(part)));
                        (name, Some(target), added)
                    }
                    None if self.is_adding_call(expr, name, code) => (name, Some(target), float()),
                    None => return None,
                }
            }
        };
        let parameter =
            target.and_then(|target| if let Base::Parameter(it) = ty(target).base { Some(it) } else { None });
        let (operation, target) = (operation.to_owned(), target.map(|target| target.span));
        Some(AtomicAdd { span: expr.span, operation, target, float, parameter, function: code.item.name.clone() })
    }

    /// A wrapper that holds an atomic add is reported there, and one that emulates it, at its calls.
    fn is_adding_call(&self, call: &Expr, name: &str, code: Code) -> bool {
        if !is_adding_name(name) {
            return false;
        }
        let intrinsic =
            matches!(name.trim_end_matches("_block").trim_end_matches("_system"), "atomicAdd" | "atomicSub");
        let callees = match code.language {
            _ if intrinsic => Vec::new(),
            Language::Rust => self.callees(call, code),
            // Which specialisation `Traits::atomic_add` picks does not matter.
            Language::Cuda => self.resolver.index.visible_in_c(name, code.id.unit).collect(),
        };
        let emulates = |callee: Code| {
            let mut exchanges = false;
            callee.root.walk(&mut |expr| exchanges |= called(expr).is_some_and(|(name, _)| is_exchange(name)));
            exchanges
        };
        callees.is_empty() || callees.into_iter().filter_map(|id| self.code(id)).any(emulates)
    }
}

/// `atomicAdd_block`, `__nv_atomic_fetch_sub`, `fetch_add`, `atom_add_f16x2`, `atomicAddHalf`.
pub fn is_adding_name(name: &str) -> bool {
    if !name
        .as_bytes()
        .windows(3)
        .any(|letters| matches!(letters, b"add" | b"Add" | b"sub" | b"Sub" | b"Inc" | b"Dec" | b"inc" | b"dec"))
    {
        return false;
    }
    let after = |word: &str| name.split_once(word).map(|(_, rest)| rest.trim_start_matches('_'));
    let operation = after("atomic").or_else(|| after("Atomic")).or_else(|| name.strip_prefix("atom_"));
    let operation = operation.map(|rest| rest.trim_start_matches("fetch_")).or_else(|| name.strip_prefix("fetch_"));
    let rest = operation.and_then(|rest| {
        ["add", "Add", "sub", "Sub", "xadd", "xsub", "inc", "Inc", "dec", "Dec"]
            .iter()
            .find_map(|verb| rest.strip_prefix(verb))
    });
    rest.is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_lowercase()))
}

fn is_exchange(name: &str) -> bool {
    name.starts_with("atomicCAS") || name.starts_with("compare_exchange")
}

/// `atomicCAS(p, seen, seen + x)`, through any conversions and variables.
fn is_adding_exchange<'e>(call: &'e Expr, body: &'e Expr) -> bool {
    fn unconverted(expr: &Expr) -> &Expr {
        match (&plain(expr).kind, called(plain(expr))) {
            (ExprKind::Cast { value, .. }, _) => unconverted(value),
            (_, Some((name, [value]))) if name.contains("_as_") => unconverted(value),
            _ => plain(expr),
        }
    }
    let Some((name, [_, seen, new])) = called(call) else { return false };
    if !name.starts_with("atomicCAS") {
        return false;
    }
    // The expression, and all that the variables which it only converts are given.
    let values_of = |start: &'e Expr| {
        let (mut all, mut next) = (vec![unconverted(start)], 0);
        while let Some(&value) = all.get(next) {
            next += 1;
            let ExprKind::Local(variable) = value.kind else { continue };
            body.walk(&mut |expr| {
                let given = match &expr.kind {
                    ExprKind::Let(declaration)
                        if matches!(declaration.pattern, Pattern::Bind(its) if its == variable) =>
                    {
                        declaration.value.as_ref()
                    }
                    ExprKind::Assign { op: None, target, value: new } if same_expression(target, value) => Some(&**new),
                    _ => None,
                };
                all.extend(
                    given.map(unconverted).filter(|given| !all.iter().any(|known| std::ptr::eq(*known, *given))),
                );
            });
        }
        all
    };
    let is_seen = |side: &'e Expr| values_of(side).iter().any(|value| same_expression(value, unconverted(seen)));
    values_of(new).iter().any(|value| {
        matches!(&value.kind, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right)
            if is_seen(left) || is_seen(right))
    })
}

/// cutile names the operation in an argument.
fn mode_of_tile_atomic<'e>(name: &str, args: &'e [Expr]) -> Option<&'e str> {
    let args = if name.starts_with("atomic_r") { args } else { &[] };
    args.iter().find_map(|arg| match &plain(arg).kind {
        ExprKind::Path(path) => Some(path.name()).filter(|mode| matches!(*mode, "Add" | "AddF")),
        ExprKind::Literal(Literal::Text(mode)) if mode == "add" => Some("Add"),
        ExprKind::Literal(Literal::Text(mode)) if mode == "addf" => Some("AddF"),
        _ => None,
    })
}

fn opcode_in_text(expr: &Expr) -> Option<&str> {
    let mut found = None;
    descend(expr, &mut |part| {
        if let ExprKind::Literal(Literal::Text(text)) = &part.kind {
            found = adding_opcode(text);
        }
        found.is_none()
    });
    found
}

/// The first atomic or reducing instruction that has `add`, `inc` or `dec` among its dotted parts.
fn adding_opcode(template: &str) -> Option<&str> {
    let code = template.lines().filter_map(|line| line.split("//").next());
    let mut words = code.flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || matches!(c, '.' | '_' | ':'))));
    words.find(|word| {
        let label = word.split('.').next().and_then(|first| first.rfind(':'));
        let opcode = &word[label.map_or(0, |colon| colon + 1)..];
        ["atom.", "red.", "multimem.red.", "cp.reduce.", "sured."].iter().any(|start| opcode.starts_with(start))
            && opcode.split('.').any(|part| matches!(part, "add" | "inc" | "dec"))
    })
}

fn float_named_in(name: &str, separator: char) -> Option<Scalar> {
    let mut named = name.split(separator).filter_map(|part| Scalar::from_rust_name(part.trim_end_matches("x2")));
    named.find(|scalar| scalar.is_float())
}
