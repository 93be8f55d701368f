//! How the arguments of launches are written, which can show that two are swapped.

use super::prelude::*;
use super::summary::{self, Lending, Written};
use rustc_hash::{FxHashMap, FxHashSet};

impl Evaluator<'_> {
    pub(super) fn written_arguments(&self) -> FxHashMap<Span, Written> {
        let (mut wanted, mut searched) = (FxHashSet::default(), FxHashSet::default());
        summary::walk(&self.events, &mut |event| {
            add_spans(event.launch().and_then(|launch| launch.arguments.as_deref()).unwrap_or_default(), &mut wanted)
        });
        let mut found = FxHashMap::default();
        for frame in self.frames.iter().filter(|frame| !wanted.is_empty() && searched.insert(frame.item)) {
            frame.body.value.walk(&mut |expr| {
                let (lending, operand) = match &expr.kind {
                    ExprKind::Unary(UnaryOp::Borrow, operand) => (Some(Lending::Shared), &**operand),
                    ExprKind::Unary(UnaryOp::BorrowMut, operand) => (Some(Lending::Exclusive), &**operand),
                    _ => (None, expr),
                };
                if wanted.contains(&operand.span)
                    && let Some(name) = written_name(operand, frame.body)
                {
                    found.entry(operand.span).or_insert_with(|| Written { name: name.clone(), lending });
                }
            });
        }
        found
    }
}

fn add_spans(entries: &[Entry], spans: &mut FxHashSet<Span>) {
    for entry in entries {
        match entry {
            Entry::One(_, span) => _ = spans.insert(*span),
            Entry::Many(_) => {}
            Entry::Fork(arms) => arms.iter().for_each(|(_, inner)| add_spans(inner, spans)),
        }
    }
}

/// Casts and the like aside: `xs.len()` is not `xs`, though `xs.device_ptr(stream).0` is.
fn written_name<'e>(expr: &'e Expr, body: &'e Body) -> Option<&'e Name> {
    match &expr.kind {
        ExprKind::Local(local) => Some(&body.local(*local).name),
        ExprKind::Field { base, name } if name == "0" => written_name(base, body),
        ExprKind::Field { name, .. } => Some(name),
        ExprKind::Path(path) if let [only] = &path.segments[..] => Some(only),
        ExprKind::Cast { value: inner, .. }
        | ExprKind::Unary(UnaryOp::Deref | UnaryOp::Borrow | UnaryOp::BorrowMut | UnaryOp::Address, inner) => {
            written_name(inner, body)
        }
        ExprKind::Method(call) if call.name.starts_with("as_") || has_any_of(&call.name, "ptr") => {
            written_name(&call.receiver, body)
        }
        _ => None,
    }
}
