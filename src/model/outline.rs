//! Lowered code on one line, for tests to compare.

use crate::model::*;

pub struct Outline<'b>(pub &'b [Local]);

impl Outline<'_> {
    fn list<'e>(&self, head: &str, parts: impl IntoIterator<Item = &'e Expr>) -> String {
        let parts: String = parts.into_iter().map(|part| format!(" {}", self.expr(part))).collect();
        format!("({head}{parts})")
    }

    pub fn expr(&self, expr: &Expr) -> String {
        let head = match &expr.kind {
            ExprKind::Local(id) => return format!("{}#{}", self.0[id.0 as usize].name, id.0),
            ExprKind::Path(path) => return self.path(path),
            ExprKind::Literal(Literal::Int(value, Some(scalar))) => return format!("{value}:{scalar:?}"),
            ExprKind::Literal(Literal::Float(value, Some(scalar))) => return format!("{value}:{scalar:?}"),
            ExprKind::Literal(literal) => return format!("{literal:?}"),
            ExprKind::Field { name, .. } => format!(".{name}"),
            ExprKind::Method(call) => format!(".{}()", call.name),
            ExprKind::Unary(op, _) => format!("{op:?}"),
            ExprKind::Binary(op, ..) => format!("{op:?}"),
            ExprKind::Assign { op, target, value } => {
                return self.list(&op.map_or("=".into(), |op| format!("{op:?}=")), [&**target, value]);
            }
            ExprKind::Cast { ty, .. } => format!("as {}", self.ty(ty)),
            ExprKind::SizeOf(ty) => format!("sizeof {}", self.ty(ty)),
            ExprKind::New { ty, placement, .. } => format!("new{} {}", if *placement { "@" } else { "" }, self.ty(ty)),
            ExprKind::Let(declaration) => format!("let {}", self.pattern(&declaration.pattern)),
            ExprKind::If { form: IfForm::CompileTime, .. } => "#If".into(),
            ExprKind::Asm(assembly) => format!("Asm {:?}", assembly.template),
            ExprKind::Closure(closure) if closure.device => "DeviceClosure".into(),
            ExprKind::Match { subject, arms } => {
                let arms: String = arms.iter().map(|arm| self.list(&self.pattern(&arm.pattern), [&arm.body])).collect();
                return format!("(Match {} {arms})", self.expr(subject));
            }
            other => format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
        };
        let mut children = Vec::new();
        expr.each_child(&mut |child| children.push(child));
        self.list(&head, children)
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Bind(id) => {
                let local = &self.0[id.0 as usize];
                let storage =
                    if local.storage == Storage::Plain { String::new() } else { format!("{:?} ", local.storage) };
                format!("{storage}{}#{}:{}", local.name, id.0, self.ty(&local.ty))
            }
            Pattern::Value(value) => self.expr(value),
            Pattern::Either(all) | Pattern::Sequence(all) => {
                all.iter().map(|one| self.pattern(one)).collect::<Vec<_>>().join("|")
            }
            _ => "_".into(),
        }
    }

    fn path(&self, path: &Path) -> String {
        let args: Vec<_> = path.args.iter().map(|arg| self.ty(arg)).collect();
        path.segments.join("::") + &if args.is_empty() { String::new() } else { format!("<{}>", args.join(",")) }
    }

    pub fn ty(&self, ty: &Type) -> String {
        let qualifier = |constant: &bool| if *constant { "const " } else { "" };
        match ty {
            Type::Scalar(scalar) => format!("{scalar:?}"),
            Type::Named(path) => self.path(path),
            Type::Pointer { to, constant } => format!("*{}{}", qualifier(constant), self.ty(to)),
            Type::Reference { to, constant } => format!("&{}{}", qualifier(constant), self.ty(to)),
            Type::Array { element, length } => {
                format!("[{};{}]", self.ty(element), length.as_ref().map(|n| self.expr(n)).unwrap_or_default())
            }
            Type::Constant(value) => self.expr(value),
            other => format!("{other:?}"),
        }
    }
}
