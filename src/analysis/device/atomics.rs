//! Atomic additions and subtractions, in every spelling.

use super::code::{Code, called, descend, plain, same_expression};
use super::instances::TypeParameter;
use super::typing::{Base, Ty, Typer};
use crate::analysis::Analysis;
use crate::model::*;
use memchr::memmem::find_iter;
use std::cell::LazyCell;

pub struct AtomicAdd<'p> {
    pub span: Span,
    /// The function, operator or instruction.
    pub operation: String,
    /// What is added to, where the code names it.
    pub target: Option<Span>,
    float: Option<Scalar>,
    /// The target's type, if a template leaves it open.
    parameter: Option<TypeParameter>,
    pub function: &'p Name,
}

/// What may add atomically with no sign of it in the body that uses it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hidden {
    /// `+=` on a parameter, member or global of an atomic type.
    Type,
    /// An instruction in a macro.
    Instruction,
}

impl Hidden {
    fn is_in(self, text: &str) -> bool {
        let is_type = |at: usize| text[at + "atomic".len()..].trim_start_matches("_ref").trim_start().starts_with('<');
        let is_in_macro = |at: usize| {
            let (earlier, line) = text[..at].rsplit_once('\n').unwrap_or(("", &text[..at]));
            earlier.trim_end().ends_with('\\') || line.trim_start().starts_with('#')
        };
        match self {
            Hidden::Type => find_iter(text.as_bytes(), "atomic").any(is_type),
            Hidden::Instruction => reducing_opcodes(text).any(is_in_macro),
        }
    }
}

impl AtomicAdd<'_> {
    /// "`sum` adds to `total` with `atomicAdd`"
    pub fn describe(&self, sources: &Sources) -> String {
        let target = self.target.map(|span| sources.excerpt(span)).filter(|text| !text.is_empty());
        let target = target.map(|text| format!(" to `{}`", text.trim_start_matches('&'))).unwrap_or_default();
        format!("`{}` adds atomically{target} with `{}`", self.function, self.operation)
    }
}

impl<'p> Analysis<'p> {
    pub fn atomic_adds(&self) -> Vec<AtomicAdd<'p>> {
        let cues = super::code::Cues::of(["atomic", "fetch_add", "fetch_sub"]);
        let promising = |id: ItemId, function: &Function| {
            let has_instruction = || {
                reducing_opcodes(self.project.sources.text(self.project.item(id).span)).next().is_some()
                    || self.sees_hidden(Hidden::Instruction, id.unit)
            };
            cues.seen_in(function)
                || function.mentions(Mention::call("asm")) && has_instruction()
                || self.sees_hidden(Hidden::Type, id.unit)
        };
        self.search_device_code(promising, |code| {
            let typer = LazyCell::new(|| Typer::new(self, code));
            let mut found = Vec::new();
            self.walk_device_half(code, &mut |expr| {
                found.extend(self.atomic_add(expr, code, &|operand| typer.of(operand)))
            });
            found
        })
    }

    /// The type that is added, when it is known to be floating.
    pub fn added_float(&self, add: &AtomicAdd) -> Option<Scalar> {
        add.float.or_else(|| self.floating_argument(add.parameter?))
    }

    fn sees_hidden(&self, hidden: Hidden, id: UnitId) -> bool {
        let is_in = |&file: &FileId| {
            let search = || self.project.sources.get(file).is_some_and(|file| hidden.is_in(&file.text));
            self.device.hidden_in_file.get((hidden, file), search)
        };
        let unit = self.project.unit(id);
        self.device.hidden_in_unit.get((hidden, id), || std::iter::once(&unit.file).chain(&unit.includes).any(is_in))
    }

    fn atomic_add(&self, expr: &Expr, code: Code<'p>, ty: &impl Fn(&Expr) -> Ty) -> Option<AtomicAdd<'p>> {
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
                    None if is_adding_exchange(expr) && !is_adding_name(&code.item.name) => {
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
        Some(AtomicAdd { span: expr.span, operation, target, float, parameter, function: &code.item.name })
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
            Language::Cuda => self.index.visible_in_c(name, code.id.unit).collect(),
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
    if !name.as_bytes().windows(3).any(|letters| matches!(letters, b"add" | b"Add" | b"sub" | b"Sub")) {
        return false;
    }
    let after = |word: &str| name.split_once(word).map(|(_, rest)| rest.trim_start_matches('_'));
    let operation = after("atomic").or_else(|| after("Atomic")).or_else(|| name.strip_prefix("atom_"));
    let operation = operation.map(|rest| rest.trim_start_matches("fetch_")).or_else(|| name.strip_prefix("fetch_"));
    let rest = operation
        .and_then(|rest| ["add", "Add", "sub", "Sub", "xadd", "xsub"].iter().find_map(|verb| rest.strip_prefix(verb)));
    rest.is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_lowercase()))
}

fn is_exchange(name: &str) -> bool {
    name.starts_with("atomicCAS") || name.starts_with("compare_exchange")
}

/// `atomicCAS(p, seen, seen + x)`, through any conversions.
fn is_adding_exchange(call: &Expr) -> bool {
    fn unconverted(expr: &Expr) -> &Expr {
        match (&plain(expr).kind, called(plain(expr))) {
            (ExprKind::Cast { value, .. }, _) => unconverted(value),
            (_, Some((name, [value]))) if name.contains("_as_") => unconverted(value),
            _ => plain(expr),
        }
    }
    let Some((name, [_, seen, new])) = called(call) else { return false };
    let ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) = &unconverted(new).kind else { return false };
    name.starts_with("atomicCAS")
        && [left, right].iter().any(|side| same_expression(unconverted(side), unconverted(seen)))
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

/// Where `text` may spell the start of an atomic or reducing instruction, perhaps as a piece of a string.
fn reducing_opcodes(text: &str) -> impl Iterator<Item = usize> {
    ["atom", "red", "reduce", "sured"].into_iter().flat_map(move |word| {
        find_iter(text.as_bytes(), word).filter(move |&at| {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let is_inside_word =
                before.ends_with(char::is_alphabetic) && !before.ends_with("\\n") && !before.ends_with("\\t");
            after.starts_with(['.', '"']) && !is_inside_word
        })
    })
}

/// The first atomic or reducing instruction that has `add` among its dotted parts.
fn adding_opcode(template: &str) -> Option<&str> {
    let code = template.lines().filter_map(|line| line.split("//").next());
    let mut words = code.flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || matches!(c, '.' | '_' | ':'))));
    words.find(|word| {
        let label = word.split('.').next().and_then(|first| first.rfind(':'));
        let opcode = &word[label.map_or(0, |colon| colon + 1)..];
        ["atom.", "red.", "multimem.red.", "cp.reduce.", "sured."].iter().any(|start| opcode.starts_with(start))
            && opcode.split('.').any(|part| part == "add")
    })
}

fn float_named_in(name: &str, separator: char) -> Option<Scalar> {
    let mut named = name.split(separator).filter_map(|part| Scalar::from_rust_name(part.trim_end_matches("x2")));
    named.find(|scalar| scalar.is_float())
}
