//! Rust's inference for unsuffixed numbers: `0.5` is an `f64` only if nothing says otherwise.

use super::prelude::*;
use rustc_hash::FxHashMap;

/// Numbers that must have one type are in one set.
#[derive(Default)]
pub struct Numbers {
    parents: FxHashMap<Key, Key>,
    uses: Vec<(Key, Ty)>,
}

impl Numbers {
    fn leader(&mut self, key: Key) -> Key {
        let mut leader = key;
        while let Some(&parent) = self.parents.get(&leader).filter(|&&parent| parent != leader) {
            leader = parent;
        }
        self.parents.insert(key, leader);
        leader
    }

    pub fn settle(mut self) -> FxHashMap<Key, Ty> {
        let mut types: FxHashMap<Key, Ty> = FxHashMap::default();
        for (key, ty) in std::mem::take(&mut self.uses) {
            let known = types.entry(self.leader(key)).or_default();
            *known = std::mem::take(known).or(ty);
        }
        let keys: Vec<_> = self.parents.keys().copied().collect();
        keys.into_iter().filter_map(|key| Some((key, *types.get(&self.leader(key))?))).collect()
    }
}

impl Evaluator<'_> {
    /// Notes that `value` is used where a `ty` is needed. An unknown one hides the default type.
    pub(super) fn infer(&mut self, value: &Value, ty: &Ty) {
        match (&value.ty, value.kind()) {
            (Ty::Number(_), _) => {
                let ty = if matches!(ty, Ty::Scalar(_)) { *ty } else { Ty::Unknown };
                self.numbers.uses.push((value.key(), ty));
            }
            (_, Kind::List(list)) if !value.ty.is_concrete() => {
                for (position, entry) in list.entries.iter().enumerate() {
                    let part = match ty {
                        Ty::Tuple(parts) => parts.get(position).cloned().unwrap_or_default(),
                        _ => ty.element(),
                    };
                    // Only one level down: lists share their parts, so a full walk could be exponential.
                    entry.each_value(&mut |element| {
                        if element.ty.is_number() {
                            self.infer(element, &part);
                        }
                    });
                }
            }
            _ => {}
        }
    }

    /// Notes that two values have one type.
    pub(super) fn unify(&mut self, a: &Value, b: &Value) {
        if let (Ty::Number(_), Ty::Number(_)) = (&a.ty, &b.ty) {
            let (a, b) = (self.numbers.leader(a.key()), self.numbers.leader(b.key()));
            self.numbers.parents.insert(b, a);
        } else {
            self.infer(a, &b.ty);
            self.infer(b, &a.ty);
        }
    }

    /// The type that `values` share.
    pub(super) fn common_type<'v>(&mut self, values: impl Iterator<Item = &'v Value> + Clone) -> Ty {
        let values = values.filter(|value| !value.is_nothing() && value.ty != Ty::Void);
        let typed = values.clone().find(|value| value.ty.is_concrete());
        let typed = typed.or_else(|| values.clone().find(|value| !matches!(value.ty, Ty::Number(_) | Ty::Unknown)));
        let Some(model) = typed.or_else(|| values.clone().find(|value| !value.ty.is_known())).or(values.clone().next())
        else {
            return Ty::Unknown;
        };
        values.filter(|value| !value.ty.is_concrete() && !value.is(model)).for_each(|value| self.unify(model, value));
        model.ty
    }

    /// `result`, which has the type of `source`.
    pub(super) fn linked(&mut self, result: Value, source: &Value) -> Value {
        if matches!(result.ty, Ty::Number(_)) {
            self.unify(source, &result);
        }
        result
    }

    pub(super) fn choice(&mut self, alternatives: Vec<(Guard, Value)>, span: Span) -> Value {
        if let Some(list) = self.list_of_choices(&alternatives, span) {
            return list;
        }
        let ty = self.common_type(alternatives.iter().map(|(_, value)| value));
        let number = alternatives.iter().map(|(_, value)| value).find(|value| value.ty == ty).cloned();
        let nested = || {
            alternatives
                .iter()
                .filter_map(|(_, value)| if let Kind::Choice(inner) = value.kind() { Some(inner) } else { None })
        };
        let is_plain = alternatives.windows(2).all(|pair| pair[0].1.is(&pair[1].1));
        let chosen =
            if is_plain || self.allow(Limit::Choices, nested().flatten().map(|(guard, _)| guard.len()).sum(), span) {
                if !is_plain && nested().next().is_some() {
                    self.allow(Limit::Alternatives, nested().map(Vec::len).sum(), span);
                }
                Value::choice(alternatives, span)
            } else {
                Some(Value::widened(alternatives, ty, span))
            };
        match (chosen, number) {
            (Some(chosen), Some(model)) => self.linked(chosen.typed(ty), &model),
            (Some(chosen), None) => chosen,
            (None, _) => self.opaque(ty, span),
        }
    }

    /// `value` as a variable, a parameter or a field of type `ty` holds it.
    pub(super) fn conform(&mut self, value: Value, ty: Ty) -> Value {
        if !ty.is_known() {
            return value;
        }
        self.infer(&value, &ty);
        match (&ty, &value.ty) {
            (Ty::Pointer(_), _) if value.borrowed => self.cast(value.clone(), ty, value.span),
            (Ty::Scalar(scalar), _) if value.int().is_some_and(|number| scalar.wrap(number) != number) => {
                self.cast(value.clone(), ty, value.span)
            }
            (Ty::Named(named), _) if named.name == "dim3" && value.ty.name() != Some("dim3") => {
                let sizes = value.elements().map_or(vec![value.clone()], |all| all.into_iter().cloned().collect());
                self.dim3(sizes, value.span)
            }
            (Ty::Named(_), Ty::Sequence(..)) if let Some(whole) = self.aggregate(ty, &value) => whole,
            (Ty::Sequence(_, None), Ty::Sequence(..)) if value.ty.is_concrete() => value,
            (Ty::Generic(_), Ty::Number(_)) | (_, Ty::Unknown) => value.typed(ty),
            (Ty::Generic(_), _) => value,
            // A template parameter would hide the class.
            (Ty::Named(declared), _) if declared.definition.is_none() && self.is_gpu_functor(&value) => value,
            // A struct's literal does not show its type arguments.
            (Ty::Named(declared), Ty::Named(own)) if own.args.is_empty() && declared.name == own.name => {
                value.typed(ty)
            }
            _ if ty.is_concrete() || !value.ty.is_concrete() => value.typed(ty),
            _ => value,
        }
    }
}
