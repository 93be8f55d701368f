//! Restates a callee's terms in those of one call: arguments for parameters, and new identities for what it makes.

use super::{Entry, Guard, Inputs, Key, Kind, List, Makeup, Test, Value, assume_test, call_bit, fold, parameter_bit};
use crate::analysis::memo::with_stack;
use crate::analysis::resolve::Ty;
use crate::model::{ItemId, Name};
use rustc_hash::FxHashMap;

/// Tells what one call makes from what another call of the same function does.
///
/// It is an affine map, so that renaming for a call and then for its caller equals renaming for both at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renaming {
    factor: u64,
    offset: u64,
}

impl Renaming {
    pub const NONE: Renaming = Renaming { factor: 1, offset: 0 };

    pub fn new(site: Key) -> Self {
        Renaming { factor: site.0 | 1, offset: Key::of(site).0 }
    }

    pub fn of(self, key: Key) -> Key {
        Key(key.0.wrapping_mul(self.factor).wrapping_add(self.offset))
    }

    /// The renaming for a call that this one's callee makes.
    pub fn after(self, inner: Renaming) -> Renaming {
        Renaming { factor: self.factor.wrapping_mul(inner.factor), offset: self.of(Key(inner.offset)).0 }
    }
}

pub struct Substitution<'s> {
    pub renaming: Renaming,
    function: ItemId,
    args: &'s [Value],
    bindings: &'s [(Name, Ty)],
    /// The types of the callee's unsuffixed numbers.
    inferred: &'s FxHashMap<Key, Ty>,
    /// What the calls that have been unfolded give, by the key of the term that stood for it.
    results: FxHashMap<Key, Value>,
    /// What it may replace.
    inputs: Inputs,
    /// By the address of each term. `None` is for one that stays as it is.
    done: FxHashMap<usize, Option<Value>>,
    /// Conditions that are deeper than this keep only their identity.
    pub condition_depth: usize,
    /// By the address of each test, which many guards share. `None` is for one that cannot hold.
    tests: FxHashMap<usize, Option<std::ops::Range<usize>>>,
    /// What the `tests` have become.
    restated: Vec<Test>,
}

impl<'s> Substitution<'s> {
    /// The terms that it is given must outlive it.
    pub fn new(
        function: ItemId,
        args: &'s [Value],
        bindings: &'s [(Name, Ty)],
        inferred: &'s FxHashMap<Key, Ty>,
        renaming: Renaming,
    ) -> Self {
        let is_itself = |position: usize, arg: &Value| {
            arg.wraps == 0
                && matches!(*arg.kind(), Kind::Param { function: its, index } if (its, index) == (function, position))
        };
        let replaced = args.iter().enumerate().filter(|&(position, arg)| !is_itself(position, arg));
        Substitution {
            inputs: replaced.fold(0, |all, (position, _)| all | parameter_bit(position)),
            renaming,
            function,
            args,
            bindings,
            inferred,
            results: FxHashMap::default(),
            done: FxHashMap::default(),
            condition_depth: usize::MAX,
            tests: FxHashMap::default(),
            restated: Vec::new(),
        }
    }

    /// From now on, `result` stands for the term of a call.
    pub fn unfold(&mut self, call: &Value, result: Value) {
        self.done.remove(&call.address());
        self.inputs |= call_bit(call.key());
        self.results.insert(call.key(), result);
    }

    pub fn ty(&self, ty: &Ty) -> Ty {
        ty.with(self.bindings)
    }

    pub fn value(&mut self, old: &Value) -> Value {
        let new = self.node(old);
        self.in_place_of(old, new)
    }

    /// The `new` term, or else the old one, with what `old` says of its type and its wrapping.
    fn in_place_of(&self, old: &Value, new: Option<Value>) -> Value {
        let ty = match old.ty {
            Ty::Number(default) => self.inferred.get(&old.key()).cloned().unwrap_or(Ty::Scalar(default)),
            _ => self.ty(&old.ty),
        };
        let Some(mut new) = new else { return old.clone().typed(ty) };
        for _ in 0..old.peeled {
            new = new.unwrapped();
        }
        // A number whose type is unknown may have been converted.
        let is_settled =
            ty.is_concrete() || !new.ty.is_concrete() && ty.is_known() || new.ty.is_number() && !ty.is_known();
        let span = if matches!(old.kind(), Kind::Param { .. }) { new.span } else { old.span };
        Value {
            ty: if is_settled { ty } else { new.ty },
            span,
            borrowed: old.borrowed,
            wraps: new.wraps.saturating_add(old.wraps),
            ..new
        }
    }

    /// A field or an element as a place to write to, even where its value is known.
    pub fn place(&mut self, old: &Value) -> Value {
        let kind = match old.kind() {
            Kind::Field { base, variant, name } => {
                let base = self.value(base);
                Kind::Field {
                    base: if let Kind::Address(target) = base.kind() { target.clone() } else { base },
                    variant: variant.clone(),
                    name: name.clone(),
                }
            }
            Kind::Element { base, index } => Kind::Element { base: self.value(base), index: self.optional(index) },
            _ => return self.value(old),
        };
        Value::of(kind, self.ty(&old.ty), old.span)
    }

    pub fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|value| self.value(value)).collect()
    }

    pub fn optional(&mut self, old: &Option<Value>) -> Option<Value> {
        old.as_ref().map(|value| self.value(value))
    }

    /// `None` when the arguments rule it out.
    pub fn guard(&mut self, old: &Guard) -> Option<Guard> {
        if self.leaves_alone(old.makeup()) && usize::from(old.makeup().depth) <= self.condition_depth {
            return Some(old.clone());
        }
        let (mut tests, mut has_changed) = (Vec::with_capacity(old.len()), false);
        for test in old.iter() {
            let (address, first) = (std::ptr::from_ref(&**test).addr(), tests.len());
            if let Some(known) = self.tests.get(&address) {
                tests.extend(known.clone()?);
            } else {
                let mut own = Vec::with_capacity(1);
                let can_hold = self.test(test, &mut own);
                let start = self.restated.len();
                self.restated.append(&mut own);
                self.tests.insert(address, can_hold.then_some(start..self.restated.len()));
                tests.extend(can_hold.then_some(start..self.restated.len())?);
            }
            has_changed =
                has_changed || !matches!(tests[first..], [only] if std::ptr::eq(&*self.restated[only], &**test));
        }
        if has_changed { Guard::of(tests.iter().map(|&at| &self.restated[at])) } else { Some(old.clone()) }
    }

    fn test(&mut self, test: &Test, tests: &mut Vec<Test>) -> bool {
        if test.term.depth() > self.condition_depth && !test.term.is_closed() {
            tests.push(test.of(&Value::new(
                self.renaming.of(test.term.key()),
                Kind::Opaque,
                test.term.ty,
                test.term.span,
            )));
            return true;
        }
        let Some(new) = self.node(&test.term) else {
            tests.push(test.clone());
            return true;
        };
        assume_test(test, &self.in_place_of(&test.term, Some(new)), tests)
    }

    pub fn entries(&mut self, old: &[Entry]) -> Vec<Entry> {
        let mut new = Vec::with_capacity(old.len());
        for entry in old {
            match entry {
                Entry::One(value, span) => new.push(Entry::One(self.value(value), *span)),
                Entry::Many(value) => new.push(Entry::Many(self.value(value))),
                Entry::Fork(arms) => {
                    let possible = |(guard, entries): &(_, Vec<_>)| Some((self.guard(guard)?, self.entries(entries)));
                    let mut left: Vec<_> = arms.iter().filter_map(possible).collect();
                    match &mut left[..] {
                        [] => {}
                        [(guard, only)] if guard.is_empty() || arms.len() > 1 => new.append(only),
                        _ => new.push(Entry::Fork(left)),
                    }
                }
            }
        }
        new
    }

    fn leaves_alone(&self, terms: Makeup) -> bool {
        !terms.is_open || self.renaming == Renaming::NONE && terms.inputs & self.inputs == 0
    }

    fn node(&mut self, old: &Value) -> Option<Value> {
        if self.leaves_alone(old.node.makeup) {
            return None;
        } else if let Kind::Param { function, index } = old.kind()
            && *function == self.function
        {
            return self.args.get(*index).cloned();
        }
        // Without a renaming, each part is asked for twice.
        let is_remembered = old.is_shared() || self.renaming == Renaming::NONE;
        if is_remembered && let Some(known) = self.done.get(&old.address()) {
            return known.clone();
        }
        let new = match (old.kind(), self.results.get(&old.key())) {
            (Kind::Derived { .. }, Some(result)) => Some(result.clone()),
            _ if old.depth() % 256 == 255 => with_stack(|| self.rebuilt(old)),
            _ => self.rebuilt(old),
        };
        self.done.extend(is_remembered.then(|| (old.address(), new.clone())));
        new
    }

    fn rebuilt(&mut self, old: &Value) -> Option<Value> {
        let mut has_changed = self.renaming != Renaming::NONE;
        if !has_changed {
            old.kind().each_input(&mut |part| has_changed = has_changed || self.node(part).is_some());
        }
        if !has_changed {
            return None;
        }
        let (ty, span) = (self.ty(&old.ty), old.made_at());
        let kind = match old.kind() {
            Kind::Choice(all) => {
                let left = all.iter().filter_map(|(guard, one)| Some((self.guard(guard)?, self.value(one)))).collect();
                let none = || Value::new(self.renaming.of(old.key()), Kind::Opaque, ty, span);
                return Some(Value::choice(left, span).unwrap_or_else(none));
            }
            Kind::Field { base, variant, name } => {
                return Some(Value::field(&self.value(base), variant.as_ref(), name, ty, span));
            }
            Kind::Element { base, index } => {
                return Some(Value::element(&self.value(base), self.optional(index), ty, span));
            }
            Kind::View { base, offset } => {
                return Some(Value::view(&self.value(base), self.optional(offset), ty, span));
            }
            Kind::Derived { how, operands } => {
                let operands = self.values(operands);
                if let Some(folded) = fold(how, &operands, self.renaming.of(old.key()), &ty, span) {
                    return Some(folded);
                }
                Kind::Derived { how: how.clone(), operands }
            }
            Kind::Join(parts) => Kind::Join(self.values(parts)),
            Kind::File(path) => Kind::File(self.value(path)),
            Kind::Address(target) => Kind::Address(self.value(target)),
            Kind::List(list) => Kind::List(List { entries: self.entries(&list.entries), made_in: 0, absorbed: 0 }),
            Kind::Record { name, definition, fields } => {
                let fields = fields.iter().map(|(name, value)| (name.clone(), self.value(value))).collect();
                Kind::Record { name: name.clone(), definition: *definition, fields }
            }
            Kind::Handle { name, module } => Kind::Handle { name: self.value(name), module: self.optional(module) },
            Kind::Image { content, format, compiled } => {
                Kind::Image { content: self.value(content), format: *format, compiled: *compiled }
            }
            Kind::Builder { function, stream } => {
                Kind::Builder { function: self.value(function), stream: self.optional(stream) }
            }
            // Its code ran in the callee's evaluation, and cannot run again.
            Kind::Closure(_) => Kind::Opaque,
            leaf => leaf.clone(),
        };
        Some(if old.node.is_structural {
            Value::of(kind, ty, span)
        } else {
            let length = old.length().map(|(length, measure)| (self.value(length), *measure));
            let count = old.grows_with().map(|count| self.value(count));
            Value::new(self.renaming.of(old.key()), kind, ty, span).measured(length).growing_with(count)
        })
    }
}
