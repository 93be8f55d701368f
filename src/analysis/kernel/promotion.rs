//! Finds `float` computations that C's conversions carry out in `double`.

use super::Kernels;
use super::code::{Code, Cues, called, called_path, descend};
use super::regions::Regions;
use super::typing::{Ty, Typer};
use crate::analysis::resolve::vocabulary::{is_overloaded_math, is_single_math};
use crate::model::*;

/// These are reported for any operand that makes them double precision.
const COSTLY: [&str; 5] = ["exp", "log", "sin", "cos", "sqrt"];
/// These mix a `float` with an integer in double precision, with no `double` in sight.
const MIXING: [&str; 9] = ["pow", "fmod", "atan2", "hypot", "fmin", "fmax", "fma", "fdim", "remainder"];

#[derive(Clone, Copy)]
pub enum Promotion {
    /// `operation` is double precision because of its operand `cause`.
    Operand { operation: Span, cause: Span },
    /// The double-precision function is called on `operand`, a run-time double or integer.
    Call {
        call: Span,
        operand: Span,
        /// The operand or the result is declared `double`, which may well be meant.
        is_declared: bool,
    },
}

/// The first promotion in a full expression.
#[derive(Clone)]
pub struct Promoted {
    pub promotion: Promotion,
    pub function: Name,
    /// The operands that, made `float`, end every promotion in the expression. Empty if that may do other harm.
    pub operands: Vec<Span>,
}

impl Promotion {
    pub fn span(self) -> Span {
        let (Promotion::Operand { operation: span, .. } | Promotion::Call { call: span, .. }) = self;
        span
    }
}

#[derive(Clone, Copy)]
enum Precision {
    Unknown,
    /// With its value, if it is a constant.
    Integer(Option<f64>),
    Single,
    /// A double that the compiler knows: a literal, `M_PI`, `sqrt(2.0)`. NaN when the value is not worked out.
    Constant(f64, Span),
    /// A run-time double that nobody declared, made of integers and constants.
    Undeclared(Span),
    /// Double by declaration or by a cast.
    Declared,
    /// Promoted, but in a way that the compiler undoes if the result is used as a `float`.
    Narrowable(Promotion),
    Promoted(Promotion),
}

impl<'p> Kernels<'p> {
    pub fn double_promotions(&self) -> Vec<Promoted> {
        let others = ["double", "rsqrt", "exp2", "log2", "log10", "floor", "ceil", "tan", "tanh"];
        let cues = Cues::of(COSTLY.into_iter().chain(MIXING).chain(others));
        self.search_device_code(
            &self.tables.promotions,
            |_, function| cues.seen_in(function),
            |code| {
                if code.language == Language::Rust || Regions::new(*self).is_silenced_product(code) {
                    return Vec::new();
                }
                let mut search = Search::new(*self, code);
                search.statement(code.root);
                search.found
            },
        )
    }
}

struct Search<'p> {
    code: Code<'p>,
    regions: Regions<'p>,
    typer: Typer<'p>,
    result: Ty,
    double_in_signature: bool,
    /// Those of the expression in hand.
    pending: Vec<Promotion>,
    /// The operands of that expression that are supposed to be `float`.
    singles: Vec<Span>,
    /// Whether a type is deduced from a promoted part of it.
    is_deduced: bool,
    found: Vec<Promoted>,
}

impl<'p> Search<'p> {
    fn new(kernels: Kernels<'p>, code: Code<'p>) -> Self {
        let typer = Typer::new(kernels, code);
        let signature = code.function.signature.get();
        let mut types = signature.params.iter().map(|param| &param.ty).chain([&signature.result]);
        let double_in_signature = types.any(|ty| {
            typer.declared(ty, code.id).element() == Some(Scalar::F64)
                || is_of_doubles(&kernels.resolver.c_abi(ty, code.id))
        });
        let result = if code.is_lambda() { Ty::default() } else { typer.declared(&signature.result, code.id) };
        Search {
            regions: Regions::new(kernels),
            typer,
            result,
            double_in_signature,
            code,
            pending: Vec::new(),
            singles: Vec::new(),
            is_deduced: false,
            found: Vec::new(),
        }
    }

    fn statement(&mut self, expr: &Expr) {
        match &expr.kind {
            _ if self.regions.is_silenced_expansion(expr) || self.regions.is_host_only(expr) => {}
            ExprKind::Block { .. }
            | ExprKind::If { .. }
            | ExprKind::Loop(_)
            | ExprKind::Match { .. }
            | ExprKind::Expansion(_) => expr.each_child(&mut |child| self.statement(child)),
            _ => {
                let pending = self.promotions_in(expr);
                // What is spelled in a macro's body is an expression of its own.
                for is_own in [true, false] {
                    let group = pending.iter().filter(|it| expr.span.contains(it.span()) == is_own);
                    if let Some(&promotion) = group.min_by_key(|it| it.span().start) {
                        let operands = self.operands_to_narrow(expr).filter(|_| is_own).unwrap_or_default();
                        self.found.push(Promoted { promotion, function: self.code.item.name.clone(), operands });
                    }
                }
            }
        }
    }

    fn promotions_in(&mut self, expr: &Expr) -> Vec<Promotion> {
        let outer = std::mem::take(&mut self.pending);
        self.used_as(expr, Ty::default());
        std::mem::replace(&mut self.pending, outer)
    }

    /// Supposes each cause in turn to be a `float`, until no promotion is left.
    fn operands_to_narrow(&mut self, expr: &Expr) -> Option<Vec<Span>> {
        const MOST_ROUNDS: usize = 32;
        // A macro may serve code that is double precision by design.
        let mut own = Vec::new();
        descend(expr, &mut |part| {
            own.push(part);
            !matches!(part.kind, ExprKind::Expansion(_) | ExprKind::Closure(_) | ExprKind::Block { .. })
        });
        if self.code.is_macro_made() || !self.code.item.span.contains(expr.span) || !self.singles.is_empty() {
            return None;
        }
        let (found, was_deduced) = (self.found.len(), std::mem::take(&mut self.is_deduced));
        let is_settled = (0..MOST_ROUNDS).find_map(|_| {
            let pending = self.promotions_in(expr);
            let causes: Option<Vec<_>> = pending.iter().map(|it| self.source_of_double(*it, &own)).collect();
            match causes {
                Some(causes) if !causes.is_empty() => self.singles.extend(causes),
                settled => return Some(settled.is_some()),
            }
            None
        });
        self.found.truncate(found);
        let is_deduced = std::mem::replace(&mut self.is_deduced, was_deduced);
        let mut singles = std::mem::take(&mut self.singles);
        singles.sort_unstable();
        singles.dedup();
        let are_apart = singles.windows(2).all(|pair| pair[0].end <= pair[1].start);
        (is_settled? && are_apart && !is_deduced).then_some(singles)
    }

    /// The cause, or in `1.0 / n` the literal, so that the division is single precision too.
    fn source_of_double(&self, promotion: Promotion, own: &[&Expr]) -> Option<Span> {
        let Promotion::Operand { cause, .. } = promotion else { return None };
        let whole = own.iter().find(|part| part.span == cause)?;
        let is_double = |part: &&&Expr| {
            matches!(part.kind, ExprKind::Literal(Literal::Float(_, Some(Scalar::F64))))
                && cause.contains(part.span)
                && !self.singles.contains(&part.span)
        };
        let is_arithmetic = matches!(whole.kind, ExprKind::Binary(..)) && !self.typer.is_compile_time(whole);
        Some(own.iter().find(is_double).filter(|_| is_arithmetic).unwrap_or(whole).span)
    }

    fn used_as(&mut self, expr: &Expr, ty: Ty) {
        let (earlier, precision) = (self.pending.len(), self.precision(expr));
        for promotion in self.pending.iter_mut().skip(earlier).filter(|_| ty.scalar() == Some(Scalar::F64)) {
            if let Promotion::Call { is_declared, .. } = promotion {
                *is_declared = true;
            }
        }
        self.convert(precision, ty);
    }

    fn convert(&mut self, precision: Precision, to: Ty) {
        match (precision, to.scalar()) {
            (_, Some(Scalar::F64)) => {}
            (Precision::Narrowable(promotion), Some(scalar)) if !scalar.is_float() => self.pending.push(promotion),
            (Precision::Promoted(promotion), _) => self.pending.push(promotion),
            _ => {}
        }
    }

    fn precision(&mut self, expr: &Expr) -> Precision {
        match &expr.kind {
            _ if self.singles.contains(&expr.span) => return Precision::Single,
            ExprKind::Literal(Literal::Float(value, Some(Scalar::F64))) => {
                return Precision::Constant(*value, expr.span);
            }
            ExprKind::Literal(Literal::Int(value, _)) => return Precision::Integer(Some(*value as f64)),
            ExprKind::Path(path) if is_double_constant(path.name()) => return Precision::Constant(f64::NAN, expr.span),
            ExprKind::Expansion(_) if self.regions.is_silenced_expansion(expr) => return Precision::Unknown,
            ExprKind::Expansion(inner) => {
                return match self.precision(inner) {
                    Precision::Constant(value, _) => Precision::Constant(value, expr.span),
                    other => other,
                };
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => {
                return match self.precision(inner) {
                    Precision::Constant(value, span) => Precision::Constant(-value, span),
                    Precision::Integer(value) => Precision::Integer(value.map(|value| -value)),
                    other => other,
                };
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div), left, right) => {
                let operands = (self.precision(left), self.precision(right));
                return self.folded(expr, arithmetic(Some(*op), expr, operands));
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                self.narrowed(expr, left, right, Scalar::F32.into())
            }
            ExprKind::Assign { op: Some(_), target, value } => {
                self.narrowed(expr, target, value, self.typer.of(target))
            }
            ExprKind::Assign { op: None, target, value } => {
                self.used_as(target, Ty::default());
                self.used_as(value, self.typer.of(target));
            }
            ExprKind::If { condition, then, otherwise: Some(otherwise), .. } => {
                self.used_as(condition, Ty::default());
                return choice(expr, (self.precision(then), self.precision(otherwise)));
            }
            ExprKind::Cast { value, .. } => self.used_as(value, self.typer.of(expr)),
            ExprKind::Return(Some(value)) => self.used_as(value, self.result),
            ExprKind::Let(declaration) => {
                if let (Pattern::Bind(id), Some(value)) = (&declaration.pattern, &declaration.value) {
                    self.initialise(*id, value);
                }
            }
            ExprKind::Closure(closure) => {
                let result = std::mem::take(&mut self.result);
                self.statement(&closure.body);
                self.result = result;
            }
            ExprKind::Block { .. } | ExprKind::Loop(_) | ExprKind::Match { .. } => self.statement(expr),
            ExprKind::Call { args, .. } => match called_path(expr).map(Path::name) {
                Some(name) if is_overloaded_math(name) => {
                    let precision = self.overloaded(expr, name, args);
                    return self.folded(expr, precision);
                }
                _ => self.arguments(expr, args),
            },
            ExprKind::Method(call) => {
                self.used_as(&call.receiver, Ty::default());
                self.arguments(expr, &call.args);
            }
            _ => expr.each_child(&mut |child| self.used_as(child, Ty::default())),
        }
        match self.typer.of(expr).scalar() {
            Some(Scalar::F32) => Precision::Single,
            Some(Scalar::F64) => Precision::Declared,
            Some(scalar) if !scalar.is_float() => {
                Precision::Integer(self.typer.constant(expr).map(|value| value as f64))
            }
            _ => Precision::Unknown,
        }
    }

    /// A promotion among constants costs nothing, but leaves a double.
    fn folded(&self, expr: &Expr, precision: Precision) -> Precision {
        match precision {
            Precision::Narrowable(promotion) | Precision::Promoted(promotion)
                if promotion.span() == expr.span && self.typer.is_compile_time(expr) =>
            {
                Precision::Constant(f64::NAN, expr.span)
            }
            other => other,
        }
    }

    fn initialise(&mut self, id: LocalId, value: &Expr) {
        let ty = self.typer.annotated(id);
        self.is_deduced |= ty.element().is_none();
        match &value.kind {
            ExprKind::Array(elements) => {
                let element = ty.element().map(Ty::from).unwrap_or_default();
                elements.iter().for_each(|each| self.used_as(each, element));
            }
            _ => self.used_as(value, ty),
        }
    }

    /// An operation whose result is at once converted to `ty`.
    fn narrowed(&mut self, expr: &Expr, left: &Expr, right: &Expr, ty: Ty) {
        let operands = (self.precision(left), self.precision(right));
        self.convert(self.folded(expr, arithmetic(None, expr, operands)), ty);
    }

    fn arguments(&mut self, call: &Expr, args: &[Expr]) {
        let name = called(call).map_or("", |(name, _)| name);
        for (index, arg) in args.iter().enumerate() {
            let precision = self.precision(arg);
            if matches!(precision, Precision::Narrowable(_) | Precision::Promoted(_)) {
                let library = match name {
                    _ if is_single_math(name) => Some(Scalar::F32.into()),
                    _ if name.starts_with("make_double") || name.starts_with("__double") => Some(Scalar::F64.into()),
                    _ => None,
                };
                let declared = || self.typer.in_callees(call, |signature| Some(&signature.params.get(index)?.ty));
                let ty = library.or_else(declared).unwrap_or_default();
                self.is_deduced |= ty.scalar().is_none() && args.len() > 1;
                self.convert(precision, ty);
            }
        }
    }

    fn overloaded(&mut self, call: &Expr, name: &str, args: &[Expr]) -> Precision {
        use Precision::*;
        let keeps_integers = matches!(name, "min" | "max" | "abs");
        let operands: Vec<_> = args.iter().map(|arg| (self.precision(arg), arg.span)).collect();
        if let [(precision @ (Integer(None) | Undeclared(_) | Declared), operand)] = operands[..]
            && COSTLY.contains(&name)
            && !self.double_in_signature
            && !self.typer.is_compile_time(call)
        {
            self.pending.push(Promotion::Call { call: call.span, operand, is_declared: matches!(precision, Declared) });
            return Declared;
        }
        let widened = operands.into_iter().map(|(precision, span)| match precision {
            Integer(Some(value)) if !keeps_integers => Constant(value, span),
            Integer(None) if !keeps_integers => Undeclared(span),
            other => other,
        });
        match widened.reduce(|left, right| arithmetic(None, call, (left, right))) {
            Some(Narrowable(promotion)) => Promoted(promotion),
            Some(Constant(value, _)) => Constant(if name == "sqrt" { value.sqrt() } else { f64::NAN }, call.span),
            Some(Undeclared(_)) => Undeclared(call.span),
            other => other.unwrap_or(Unknown),
        }
    }
}

fn arithmetic(op: Option<BinaryOp>, expr: &Expr, operands: (Precision, Precision)) -> Precision {
    use Precision::*;
    let promoted = |cause| Promotion::Operand { operation: expr.span, cause };
    let value = |left: f64, right: f64| match op {
        Some(BinaryOp::Add) => left + right,
        Some(BinaryOp::Sub) => left - right,
        Some(BinaryOp::Mul) => left * right,
        Some(BinaryOp::Div) => left / right,
        _ => f64::NAN,
    };
    match operands {
        (Declared, _) | (_, Declared) => Declared,
        (Promoted(promotion), _) | (_, Promoted(promotion)) => Promoted(promotion),
        (Unknown, _) | (_, Unknown) => Unknown,
        (Narrowable(promotion), _) | (_, Narrowable(promotion)) => Promoted(promotion),
        (Single, Constant(value, cause)) | (Constant(value, cause), Single) => {
            if f64::from(value as f32) == value {
                Narrowable(promoted(cause))
            } else {
                Promoted(promoted(cause))
            }
        }
        (Single, Undeclared(cause)) | (Undeclared(cause), Single) => Promoted(promoted(cause)),
        (Single, _) | (_, Single) => Single,
        (Integer(left), Integer(right)) => Integer(left.zip(right).map(|(left, right)| value(left, right).trunc())),
        (Constant(left, _) | Integer(Some(left)), Constant(right, _) | Integer(Some(right))) => {
            Constant(value(left, right), expr.span)
        }
        _ => Undeclared(expr.span),
    }
}

/// `?:`, where a constant arm is narrowed whatever its value.
fn choice(expr: &Expr, arms: (Precision, Precision)) -> Precision {
    use Precision::*;
    match arms {
        (Single, Constant(_, cause)) | (Constant(_, cause), Single) => {
            Narrowable(Promotion::Operand { operation: expr.span, cause })
        }
        (kept @ Narrowable(_), Constant(..) | Integer(Some(_)))
        | (Constant(..) | Integer(Some(_)), kept @ Narrowable(_)) => kept,
        _ => match arithmetic(None, expr, arms) {
            Constant(..) => Undeclared(expr.span),
            Integer(_) => Integer(None),
            other => other,
        },
    }
}

fn is_double_constant(name: &str) -> bool {
    const MATH: [&str; 13] =
        ["E", "LOG2E", "LOG10E", "LN2", "LN10", "PI", "PI_2", "PI_4", "1_PI", "2_PI", "2_SQRTPI", "SQRT2", "SQRT1_2"];
    const CUDA: [&str; 10] =
        ["PI", "PIO2", "PIO4", "2_OVER_PI", "SQRT_TWO", "SQRT_HALF", "SQRT_2PI", "L2E", "LN2", "LG2"];
    name.strip_prefix("M_").is_some_and(|rest| MATH.contains(&rest))
        || name.strip_prefix("CUDART_").is_some_and(|rest| CUDA.contains(&rest))
}

/// Whether the type is, or points to, a struct of nothing but doubles.
fn is_of_doubles(abi: &Abi) -> bool {
    match abi {
        Abi::Pointer(inner) | Abi::Array(inner, _) => is_of_doubles(inner),
        Abi::Record(layout) => !layout.fields.is_empty() && layout.fields.iter().all(|field| is_of_doubles(&field.abi)),
        other => matches!(other, Abi::Scalar(Scalar::F64)),
    }
}
