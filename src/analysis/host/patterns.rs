//! Binding a pattern's variables, and whether a value fits it.

use super::prelude::*;

impl<'a> Evaluator<'a> {
    pub(super) fn bind(&mut self, pattern: &'a Pattern, value: Value) {
        match pattern {
            Pattern::Bind(local) => {
                let value = self.conform(value, self.resolve(&self.frame().body.local(*local).ty));
                let slot = self.slot_of(*local);
                self.state.slots[slot] = super::state::Slot { value: Some(value), ..Default::default() };
            }
            Pattern::Either(alternatives) => alternatives.iter().rev().for_each(|one| self.bind(one, value.clone())),
            _ => {
                for (inner, part) in self.parts(pattern, &value) {
                    let is_lent = part.borrowed || value.borrowed;
                    self.bind(inner, part.lent(is_lent));
                }
            }
        }
    }

    /// The patterns inside `pattern`, each with the part of `value` that it is about.
    fn parts(&mut self, pattern: &'a Pattern, value: &Value) -> Vec<(&'a Pattern, Value)> {
        let is_wanted = |inner: &Pattern| !matches!(inner, Pattern::Any | Pattern::Rest);
        let span = value.span;
        match pattern {
            Pattern::Sequence(all) => {
                let rest = all.iter().position(|inner| matches!(inner, Pattern::Rest | Pattern::Either(_)));
                let wanted = all.iter().enumerate().filter(|(_, inner)| is_wanted(inner));
                let part = |(position, inner): (usize, &'a Pattern)| {
                    let is_slice = matches!(value.ty, Ty::Sequence(..));
                    let part = match rest {
                        Some(rest) if position > rest && matches!(all[rest], Pattern::Rest) => {
                            let ty = if is_slice { value.ty.element() } else { Ty::Unknown };
                            self.made_from(How::Other, vec![value.clone()], super::places::settled(ty), span)
                        }
                        _ if is_slice => {
                            let index = self.fresh(Kind::Int(position as i128), Ty::USIZE, span);
                            self.element(value, Some(index), span)
                        }
                        // C++ binds a struct's fields in their order.
                        _ if let Some(id) = value.ty.definition().filter(|_| self.is_c())
                            && let Some(field) = self.resolver.fields_of(id).get(position) =>
                        {
                            self.field(value, None, &field.name, span)
                        }
                        _ => self.field(value, None, &position.to_string().into(), span),
                    };
                    (inner, part)
                };
                wanted.map(part).collect()
            }
            Pattern::Record { path, fields } => {
                let variant = self.variant_of(path);
                let part = |(name, inner): &'a (Name, Pattern)| {
                    let part = match path.name() {
                        "Some" | "Ok" => value.clone().unwrapped(),
                        "Err" => self.opaque(Ty::Unknown, span),
                        _ => self.field(value, variant, name, span),
                    };
                    (inner, part)
                };
                fields.iter().filter(|(_, inner)| is_wanted(inner)).map(part).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The name of the variant, unless `path` is a struct's.
    fn variant_of(&self, path: &'a Path) -> Option<&'a Name> {
        let is_variant = path.qualifier().is_some_and(|owner| owner.starts_with(char::is_uppercase))
            || path.name() != "Self" && self.resolver.index.rust_type(&path.segments, self.function()).is_none();
        path.segments.last().filter(|_| is_variant)
    }

    /// Whether `value` fits, as a condition.
    pub(super) fn matches(&mut self, pattern: &'a Pattern, value: &Value, span: Span) -> Value {
        let own = match pattern {
            Pattern::Any | Pattern::Rest | Pattern::Bind(_) => return self.truth(true, span),
            Pattern::Either(all) if let [Pattern::Bind(_), inner, Pattern::Other] = &all[..] => {
                return self.matches(inner, value, span);
            }
            Pattern::Either(all) => {
                let labels: Option<Vec<_>> = all.iter().map(|one| self.label_of(one, value)).collect();
                if let Some(labels) = labels {
                    return self.test(PatternTest::OneOf(labels), value, span);
                }
                let none = self.truth(false, span);
                return all.iter().fold(none, |any, one| {
                    let fits = self.matches(one, value, span);
                    self.binary(BinaryOp::Or, any, fits, span)
                });
            }
            Pattern::Value(expr) if matches!(&expr.kind, ExprKind::Path(path) if path.name() == "None") => {
                Some(PatternTest::Present(false))
            }
            Pattern::Value(_) => self.label_of(pattern, value).map(|label| PatternTest::OneOf(vec![label])),
            Pattern::Record { path, .. } => match (path.name(), self.variant_of(path)) {
                ("Some", _) => Some(PatternTest::Present(true)),
                (name @ ("Ok" | "Err"), _) => Some(PatternTest::Success(name == "Ok")),
                (_, Some(variant)) => Some(PatternTest::OneOf(vec![Key::of(variant)])),
                (_, None) => return self.all_parts_match(pattern, value, None, span),
            },
            Pattern::Sequence(_) if !matches!(value.ty, Ty::Sequence(_, None) | Ty::Unknown) => {
                return self.all_parts_match(pattern, value, None, span);
            }
            Pattern::Sequence(_) | Pattern::Other => None,
        };
        let own = match own {
            Some(test) => self.test(test, value, span),
            None => self.made_from(How::Matches(None), vec![value.clone()], Ty::BOOL, span),
        };
        self.all_parts_match(pattern, value, Some(own), span)
    }

    fn all_parts_match(&mut self, pattern: &'a Pattern, value: &Value, own: Option<Value>, span: Span) -> Value {
        let own = own.unwrap_or_else(|| self.truth(true, span));
        self.parts(pattern, value).into_iter().fold(own, |all, (inner, part)| {
            let fits = self.matches(inner, &part, span);
            self.binary(BinaryOp::And, all, fits, span)
        })
    }

    /// The constant or the variant that is all that `pattern` asks for.
    fn label_of(&mut self, pattern: &'a Pattern, value: &Value) -> Option<Key> {
        match pattern {
            Pattern::Value(expr) => {
                let constant = self.eval(expr);
                self.unify(&constant, value);
                constant.label()
            }
            Pattern::Record { path, fields } if !matches!(path.name(), "Some" | "Ok" | "Err") => {
                let is_open =
                    |(_, inner): &(Name, Pattern)| matches!(inner, Pattern::Any | Pattern::Rest | Pattern::Bind(_));
                self.variant_of(path).filter(|_| fields.iter().all(is_open)).map(Key::of)
            }
            _ => None,
        }
    }

    pub(super) fn test(&mut self, test: PatternTest, value: &Value, span: Span) -> Value {
        self.computed(How::Matches(Some(test)), vec![value.clone()], Ty::BOOL, span)
    }
}
