//! Every appearance of floating point in device code.

use super::Kernels;
use super::code::{Code, called};
use super::regions::Regions;
use super::typing::{Ty, Typer};
use crate::model::*;

impl<'p> Kernels<'p> {
    /// Each floating parameter, result, variable and expression, with the name of its function.
    pub fn floating_point_uses(&self) -> Vec<(Span, Name)> {
        let search = |code: Code<'p>| self.floats_in(code).into_iter().map(|at| (at, code.item.name.clone())).collect();
        self.search_device_code(&self.tables.floats, |_, _| true, search)
    }

    fn floats_in(&self, code: Code<'p>) -> Vec<Span> {
        let typer = Typer::new(*self, code);
        let is_float = |ty: Ty| ty.element().is_some_and(Scalar::is_float);
        let declares = |ty: &Type| {
            // A Rust kernel's buffers are generic: `DisjointSlice<f32>`, `Tile<f32, S>`.
            let mut inner = ty;
            while let Type::Reference { to, .. } = inner {
                inner = to;
            }
            let arguments = if let Type::Named(path) = inner { &path.args[..] } else { &[] };
            arguments.iter().chain([ty]).any(|ty| is_float(typer.declared(ty, code.id)))
        };
        let mut spans = Vec::new();
        if !code.is_lambda() {
            let signature = code.function.signature.get();
            spans.extend(signature.params.iter().filter(|param| declares(&param.ty)).map(|param| param.span));
            spans.extend(declares(&signature.result).then(|| signature.result_span.unwrap_or(code.item.name_span)));
        }
        Regions::new(*self).walk_device_half(code, &mut |expr| match &expr.kind {
            ExprKind::Let(declaration) => {
                if let Pattern::Bind(id) = declaration.pattern
                    && (is_float(typer.local(id)) || declares(&code.body.local(id).ty))
                {
                    spans.push(code.body.local(id).span);
                }
            }
            ExprKind::Asm(assembly)
                if [".f16", ".bf16", ".f32", ".f64"].iter().any(|it| assembly.template.contains(it)) =>
            {
                spans.push(expr.span);
            }
            // These only pass on the type of something inside them.
            ExprKind::Block { .. } | ExprKind::If { .. } | ExprKind::Expansion(_) => {}
            _ if is_float(typer.of(expr)) || called(expr).is_some_and(|(name, _)| name.starts_with("__float")) => {
                spans.push(expr.span);
            }
            _ => {}
        });
        spans
    }
}
