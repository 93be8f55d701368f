//! The one form that Rust and CUDA function bodies are lowered to. Statements are expressions.
//!
//! A span is where its tokens are spelled: inside the macro's body for code that a macro supplies.

use super::{Flaw, Name, Path, Scalar, Span, Type};

#[derive(Debug, Default)]
pub struct Body {
    /// Every variable of the function, those of its closures included. Shadowing is resolved.
    pub locals: Box<[Local]>,
    /// One for each parameter of the signature.
    pub params: Vec<Pattern>,
    pub value: Expr,
    /// Rust's `const { .. }` blocks.
    pub const_blocks: Box<[Span]>,
    /// The name of the macro behind each [`ExprKind::Expansion`] of a Rust body, sorted by span.
    pub macros: Box<[(Span, Name)]>,
    /// C's jumps to a later label, which the expressions do not show.
    pub gotos: Box<[Goto]>,
    /// Set when part of the body was left out.
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug)]
pub struct Goto {
    pub keyword: Span,
    pub label: Span,
}

impl Body {
    pub fn local(&self, id: LocalId) -> &Local {
        &self.locals[id.0 as usize]
    }

    pub fn macro_at(&self, invocation: Span) -> Option<&Name> {
        Some(&self.macros[self.macros.binary_search_by_key(&invocation, |(span, _)| *span).ok()?].1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);

#[derive(Debug)]
pub struct Local {
    pub name: Name,
    pub span: Span,
    /// As declared, or `Unknown`.
    pub ty: Type,
    pub storage: Storage,
    /// False for `const` in C and without `mut` in Rust.
    pub mutable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Plain,
    /// `static` and `thread_local`.
    Static,
    /// `__device__` and `__constant__`.
    Device,
    /// `__managed__`, which the host uses too.
    Managed,
    /// `__shared__` with a size of its own, `extern` or not.
    Shared,
    /// `extern __shared__ T name[]`, which the launch sizes.
    DynamicShared,
}

impl Storage {
    /// Whether it is a global variable of the device.
    pub fn is_symbol(self) -> bool {
        matches!(self, Storage::Device | Storage::Managed)
    }
}

#[derive(Debug, Default)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    /// Anything that is not modelled, with the expressions inside it.
    Other(Vec<Expr>),
    Literal(Literal),
    Local(LocalId),
    /// A name that is not a local. In a C++ method, `this` and bare member names are paths too.
    Path(Box<Path>),
    /// `base.name`, `base->name` and `base.0`.
    Field {
        base: Box<Expr>,
        name: Name,
    },
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Call {
        callee: Box<Expr>,
        args: Vec<Expr>,
    },
    Method(Box<MethodCall>),
    /// A Rust macro that is not the project's own, such as `println!`.
    Macro {
        name: Name,
        args: Box<[Expr]>,
    },
    /// What one of the project's macros expanded to. The span is the invocation.
    Expansion(Box<Expr>),
    /// A Rust format string with its operands in place: the parts, to be joined.
    Format(Vec<Expr>),
    /// `kernel<<<config>>>(args)`, in CUDA or in Rust's `launch!`.
    Launch(Box<ChevronLaunch>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `=`, or with `op` a compound assignment. `x++` is `x += 1`.
    Assign {
        op: Option<BinaryOp>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    /// Every cast syntax, `float(x)` included.
    Cast {
        value: Box<Expr>,
        ty: Box<Type>,
    },
    Tuple(Vec<Expr>),
    /// `[a, b]`, `vec![a, b]` and C's `{a, b}`.
    Array(Vec<Expr>),
    /// `[element; length]` and `vec![element; length]`.
    Repeat {
        element: Box<Expr>,
        length: Box<Expr>,
    },
    Record(Box<RecordLiteral>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Block {
        statements: Vec<Expr>,
        tail: Option<Box<Expr>>,
    },
    /// A declaration. C++'s `T x(a, b)` has the value `T(a, b)`.
    Let(Box<Let>),
    /// The condition of `if let`, and `matches!`.
    Matches {
        pattern: Box<Pattern>,
        value: Box<Expr>,
    },
    /// `if` and `?:`, and what is lowered to them.
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
        form: IfForm,
    },
    /// `match` and `switch`. An arm does not hold the `break` that ends it.
    Match {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    Loop(Box<Loop>),
    Closure(Box<Closure>),
    Return(Option<Box<Expr>>),
    /// The exception that C++'s `throw` returns with, made of these.
    Exception(Vec<Expr>),
    Break(Option<Box<Expr>>),
    Continue,
    /// Rust's `?`.
    Try(Box<Expr>),
    New {
        ty: Box<Type>,
        /// The place, the length, and then the constructor's.
        args: Box<[Expr]>,
        constructor_arity: u32,
        placement: bool,
    },
    Delete(Box<Expr>),
    SizeOf(Box<Type>),
    Asm(Box<Assembly>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfForm {
    Plain,
    /// `if constexpr`, `#if` and `#[cfg]`.
    CompileTime,
    /// C++'s `catch`, whose condition is not modelled.
    Handler,
}

impl Default for ExprKind {
    fn default() -> Self {
        ExprKind::Other(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub enum Literal {
    /// An unsuffixed Rust number has no type yet. A C number always has one.
    Int(u64, Option<Scalar>),
    Float(f64, Option<Scalar>),
    Bool(bool),
    Text(Name),
    /// `nullptr` and `NULL`.
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    /// `!`
    Not,
    /// C's `~`.
    Complement,
    Deref,
    /// C's `&x` and Rust's `&raw`: a pointer.
    Address,
    /// Rust's `&x`.
    Borrow,
    /// Rust's `&mut x`.
    BorrowMut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

/// Inline assembly, with the pieces of its template joined.
#[derive(Debug)]
pub struct Assembly {
    pub template: String,
    pub outputs: Vec<Expr>,
    pub inputs: Vec<Expr>,
}

#[derive(Debug)]
pub struct MethodCall {
    pub receiver: Expr,
    pub name: Name,
    pub name_span: Span,
    pub type_args: Vec<Type>,
    pub args: Vec<Expr>,
}

#[derive(Debug)]
pub struct ChevronLaunch {
    pub kernel: Expr,
    /// Grid, block, shared bytes and stream, as far as they are given.
    pub config: Vec<Expr>,
    pub args: Vec<Expr>,
}

#[derive(Debug)]
pub struct RecordLiteral {
    pub path: Path,
    pub fields: Vec<(Name, Expr)>,
    pub rest: Option<Expr>,
}

#[derive(Debug)]
pub struct Let {
    pub pattern: Pattern,
    /// The annotation of a pattern that is not one variable; a variable has its own.
    pub ty: Type,
    pub value: Option<Expr>,
    /// The `else` of `let ... else`.
    pub otherwise: Option<Expr>,
}

#[derive(Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// C's `for (init; ...)` is a block of `init` and a `While` with a step.
#[derive(Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub body: Expr,
}

#[derive(Debug)]
pub enum LoopKind {
    Each { pattern: Pattern, over: Expr },
    While { condition: Expr, step: Option<Expr> },
    Forever,
}

#[derive(Debug)]
pub struct Closure {
    pub params: Vec<Pattern>,
    pub body: Expr,
    /// A lambda marked `__device__`.
    pub device: bool,
}

#[derive(Debug)]
pub enum Pattern {
    /// `_`, `default:`, or an unnamed parameter.
    Any,
    /// `..` in a tuple or a slice.
    Rest,
    Bind(LocalId),
    /// A literal, a constant, a unit variant or a `case` label.
    Value(Expr),
    /// A tuple or a slice.
    Sequence(Vec<Pattern>),
    /// `Some(x)` and `Point { x, .. }`. Positional fields are named `0`, `1` and so on.
    Record {
        path: Path,
        fields: Vec<(Name, Pattern)>,
    },
    Either(Vec<Pattern>),
    /// A pattern that may fail and is not modelled, such as a range.
    Other,
}

impl Expr {
    /// Bodies are the largest part of a run's memory, so their lists keep no room to grow.
    pub fn new(span: Span, mut kind: ExprKind) -> Self {
        use ExprKind::*;
        match &mut kind {
            Other(all)
            | Format(all)
            | Tuple(all)
            | Array(all)
            | Call { args: all, .. }
            | Block { statements: all, .. } => all.shrink_to_fit(),
            Method(call) => call.args.shrink_to_fit(),
            Path(path) => path.segments.shrink_to_fit(),
            Match { arms, .. } => arms.shrink_to_fit(),
            _ => {}
        }
        Expr { span, kind }
    }

    /// Calls `visit` on each direct child, in the order of evaluation.
    pub fn each_child<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        use ExprKind::*;
        match &self.kind {
            Literal(_) | Local(_) | Path(_) | Continue | SizeOf(_) => {}
            Other(all) | Format(all) | Tuple(all) | Array(all) | Exception(all) => all.iter().for_each(visit),
            Macro { args, .. } | New { args, .. } => args.iter().for_each(visit),
            Field { base: one, .. } | Cast { value: one, .. } | Matches { value: one, .. } => visit(one),
            Expansion(one) | Unary(_, one) | Try(one) | Delete(one) => visit(one),
            Index { base: first, index: second }
            | Binary(_, first, second)
            | Assign { value: first, target: second, .. }
            | Repeat { element: first, length: second } => [&**first, &**second].into_iter().for_each(visit),
            Call { callee, args } => std::iter::once(&**callee).chain(args).for_each(visit),
            Method(call) => std::iter::once(&call.receiver).chain(&call.args).for_each(visit),
            Launch(launch) => std::iter::once(&launch.kernel).chain(&launch.config).chain(&launch.args).for_each(visit),
            Record(record) => record.fields.iter().map(|(_, value)| value).chain(&record.rest).for_each(visit),
            Range { start, end, .. } => start.as_deref().into_iter().chain(end.as_deref()).for_each(visit),
            Block { statements, tail } => statements.iter().chain(tail.as_deref()).for_each(visit),
            Let(declaration) => declaration.value.iter().chain(&declaration.otherwise).for_each(visit),
            If { condition, then, otherwise, .. } => {
                [&**condition, &**then].into_iter().chain(otherwise.as_deref()).for_each(visit);
            }
            Match { subject, arms } => {
                let arms = arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]));
                std::iter::once(&**subject).chain(arms).for_each(visit);
            }
            Loop(repeat) => match &repeat.kind {
                LoopKind::Each { over, .. } => [over, &repeat.body].into_iter().for_each(visit),
                LoopKind::While { condition, step } => {
                    [condition, &repeat.body].into_iter().chain(step).for_each(visit)
                }
                LoopKind::Forever => visit(&repeat.body),
            },
            Closure(closure) => visit(&closure.body),
            Return(value) | Break(value) => value.as_deref().into_iter().for_each(visit),
            Asm(assembly) => assembly.inputs.iter().chain(&assembly.outputs).for_each(visit),
        }
    }

    /// Calls `visit` on this expression and on everything inside it, parents first.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        self.each_child(&mut |child| child.walk(visit));
    }

    /// The operator of `x++` or `x--`, which gives the old value. It is told by being spelled last.
    pub fn postfix(&self) -> Option<BinaryOp> {
        let ExprKind::Assign { op, target, value } = &self.kind else { return None };
        let is_operator = value.span.len() == 2 && matches!(value.kind, ExprKind::Literal(Literal::Int(1, _)));
        op.filter(|_| is_operator && value.span.start >= target.span.end)
    }

    /// The path of a call to a named function, and its arguments.
    pub fn as_call(&self) -> Option<(&Path, &[Expr])> {
        let ExprKind::Call { callee, args } = &self.kind else { return None };
        let ExprKind::Path(path) = &callee.kind else { return None };
        Some((path, args))
    }

    /// The name of the method or the function that it calls.
    pub fn called_name(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Method(call) => Some(&call.name),
            _ => self.as_call().map(|(callee, _)| callee.name()),
        }
    }

    /// Whether each use of the variable in it is the first operand of an expression that `is_allowed`.
    pub fn only_uses(&self, variable: LocalId, is_allowed: impl Fn(&Expr) -> bool) -> bool {
        let is_it = |expr: &Expr| matches!(expr.kind, ExprKind::Local(local) if local == variable);
        let (mut uses, mut allowed) = (0, 0);
        self.walk(&mut |expr| {
            let first = match &expr.kind {
                ExprKind::Method(call) => Some(&call.receiver),
                ExprKind::Field { base, .. } | ExprKind::Index { base, .. } | ExprKind::Unary(_, base) => Some(&**base),
                ExprKind::Assign { target, .. } => Some(&**target),
                _ => None,
            };
            uses += usize::from(is_it(expr));
            allowed += usize::from(first.is_some_and(is_it) && is_allowed(expr));
        });
        uses == allowed
    }
}

impl Pattern {
    /// The constants that it compares with, alone or as alternatives.
    pub fn labels(&self) -> Vec<&Expr> {
        match self {
            Pattern::Value(label) => vec![label],
            Pattern::Either(all) => all.iter().flat_map(Pattern::labels).collect(),
            _ => Vec::new(),
        }
    }
}
