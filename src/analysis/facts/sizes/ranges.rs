//! The largest value that an integer term is shown to be able to take. What is not understood counts as 1.

use super::Sizes;
use super::caps::{Caps, Share};
use super::claims::{Bound, Claim};
use super::steps::{Step, share_a_leaf, step_of};
use crate::analysis::facts::prelude::*;
use crate::analysis::term::Measure;

/// A count that only the size of a device's memory bounds.
pub const ANY_COUNT: i128 = 1 << 36;
/// One dimension of a shape. It outgrows a grid's y, but only a product of two outgrows 32 bits.
pub const ANY_DIMENSION: i128 = 1 << 24;
/// A divisor up to this is a block or a tile. A larger one is a size of its own.
const ANY_TILE: i128 = 1 << 16;

/// For a divisor whose value is not kept: a floating literal, or a template's parameter.
const USUAL_TILE: i128 = 1 << 10;

/// What other functions give a value to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// A parameter of the function, or a part of one, by a key of the way to it.
    Parameter(ItemId, Key),
    Field(Place),
    /// Of the buffer in a field.
    Length(Place),
    /// What the struct's validators allow in the field.
    Allowed(Place),
}

/// The ranges of terms at one place in a function.
pub struct Ranges<'r> {
    sizes: &'r Sizes<'r>,
    function: ItemId,
    place: Span,
    /// The function's, once a term may be large.
    caps: Option<Arc<Caps>>,
    known: FxHashMap<Key, i128>,
    /// The functions whose results are being looked into.
    entered: Vec<ItemId>,
}

impl<'r> Ranges<'r> {
    pub fn new(sizes: &'r Sizes<'r>, function: ItemId, place: Span) -> Self {
        Ranges { sizes, function, place, caps: None, known: FxHashMap::default(), entered: Vec::new() }
    }

    pub fn most(&mut self, term: &Value) -> i128 {
        if let Some(known) = term.int().or_else(|| self.known.get(&term.key()).copied()) {
            return known;
        }
        let own = with_stack(|| self.unclaimed(term));
        // Two terms that are claimed to be equal bound each other.
        self.known.insert(term.key(), own);
        if own <= 1 {
            return own;
        }
        let (caps, place) = (self.caps.get_or_insert_with(|| self.sizes.caps(self.function)).clone(), self.place);
        let most = caps.at(term, place).map(|(bound, share)| self.cap(bound, share)).fold(own, i128::min);
        self.known.insert(term.key(), most);
        most
    }

    fn cap(&mut self, bound: &Bound, share: Share) -> i128 {
        let most = if let Bound::AtMost(bound) = bound { self.most(bound).max(1) } else { bound.fixed().unwrap_or(1) };
        let is_fixed = !matches!(bound, Bound::AtMost(bound) if most >= ANY_DIMENSION && !bound.is_closed());
        if !is_fixed {
            return i128::MAX;
        }
        // A bound that is not understood stays at 1.
        if most > 1 { share.of(most) } else { most }
    }

    /// Whether the guard asks for a count above a constant, which is more than that count can be.
    fn rules_out(&mut self, guard: &Guard) -> bool {
        guard.iter().any(|test| {
            let Kind::Derived { how: How::Binary(op), operands } = test.term.kind() else { return false };
            let (count, least) = match (op, &operands[..], test.holds) {
                (BinaryOp::Gt | BinaryOp::Ge, [count, least], true)
                | (BinaryOp::Lt | BinaryOp::Le, [count, least], false) => (count, least),
                (BinaryOp::Lt | BinaryOp::Le, [least, count], true)
                | (BinaryOp::Gt | BinaryOp::Ge, [least, count], false) => (count, least),
                _ => return false,
            };
            let Some(least) = least.int() else { return false };
            let is_strict = matches!(op, BinaryOp::Gt | BinaryOp::Lt) == test.holds;
            self.sizes.largest_constant(count).is_some_and(|most| most < least + i128::from(is_strict))
                || (2..least).contains(&self.most(count))
        })
    }

    /// The most of one alternative of a choice, where its guard holds.
    pub fn most_under(&mut self, guard: &Guard, term: &Value) -> i128 {
        let own = self.most(term);
        if own > 1 && self.rules_out(guard) {
            return 1;
        }
        let claims = if own > 1 && term.int().is_none() { Claim::all_of(self.sizes.host, guard) } else { Vec::new() };
        let related = claims.iter().filter(|claim| share_a_leaf(&claim.subject, term));
        related.map(|claim| self.cap(&claim.bound, Share::WHOLE)).fold(own, i128::min)
    }

    fn unclaimed(&mut self, term: &Value) -> i128 {
        if let Some((step, operands)) = step_of(term) {
            return self.computed(step, operands).clamp(0, ANY_COUNT);
        }
        match term.kind() {
            Kind::Choice(all) => all.iter().map(|(guard, one)| self.most_under(guard, one)).max().unwrap_or(1),
            Kind::Constant(name) => match (name.as_str(), &term.ty) {
                ("INT_MAX" | "INT32_MAX", _) => i32::MAX.into(),
                // A cast hides whose `MAX` it is, so the code that spells it tells.
                ("MAX", _) => self.sizes.named_maximum(term).unwrap_or(1),
                _ => 1,
            },
            _ if term.ty.is_float() && self.sizes.own_type(term).is_none() => 1,
            _ => {
                let most = self.given_by_callers(term).unwrap_or_else(|| self.leaf(term));
                let allowed = term.place().filter(|_| most > 1).and_then(|place| self.sizes.allowed_in(place));
                most.min(self.sizes.own_type(term).map_or(i128::MAX, Scalar::most)).min(allowed.unwrap_or(i128::MAX))
            }
        }
    }

    fn computed(&mut self, step: Step, operands: &[Value]) -> i128 {
        let mosts: Vec<_> = operands.iter().map(|operand| self.most(operand)).collect();
        let power = |bits: i128| 1 << bits.clamp(0, 48);
        match (step, &mosts[..]) {
            (Step::Add, &[left, right]) => left.saturating_add(right),
            (Step::Sub, &[left, right]) if operands[1].int().is_some() => left - right,
            // What is left of a count in a loop is all of it at first.
            (Step::Sub, &[left, _]) if starts_at_zero(&operands[1]) => left,
            (Step::Mul, _) if let Some(whole) = self.shared_out(operands) => self.most(whole),
            (Step::Mul, &[left, right]) => left.saturating_mul(right),
            (Step::Div | Step::DivCeil, &[left, right]) => match right {
                1 if operands[1].int().is_some() => left,
                1 if matches!(operands[1].kind(), Kind::Float | Kind::Derived { how: How::CompileTime(_), .. }) => {
                    left / USUAL_TILE
                }
                2..=ANY_TILE => (left + if step == Step::DivCeil { right - 1 } else { 0 }) / right,
                _ if right > ANY_TILE && operands[1].int().is_some() => left / right,
                _ if right > ANY_TILE && !share_a_leaf(&operands[0], &operands[1]) => left.min(ANY_DIMENSION),
                _ => 1,
            },
            (Step::Shl, &[left, bits]) if operands[1].int().is_some() => left.saturating_mul(power(bits)),
            (Step::Shr, &[left, bits]) if operands[1].int().is_some() => left / power(bits),
            (Step::Min, &[left, right]) | (Step::Clamp, &[left, _, right]) => left.min(right),
            (Step::Max, &[left, right]) => left.max(right),
            (Step::NextMultiple | Step::NextPower, &[count, ..]) => count,
            _ => 1,
        }
    }

    /// The `n` of `n / parts * k`, where `k` is `parts` or is shown to be no more.
    fn shared_out<'v>(&self, factors: &'v [Value]) -> Option<&'v Value> {
        let [one, other] = factors else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(share, count)| {
            let (Step::Div, [whole, parts]) = step_of(share).filter(|_| count.int().is_none())? else { return None };
            let is_within = |(bound, _): (&Bound, Share)| matches!(bound, Bound::AtMost(bound) if bound.is(parts));
            (count.is(parts) || self.sizes.caps(self.function).at(count, self.place).any(is_within)).then_some(whole)
        })
    }

    /// For a parameter, or a field, an element, a length or a getter of one. `None` when no caller says more.
    fn given_by_callers(&self, term: &Value) -> Option<i128> {
        let (mut part, mut way) = (term, Vec::new());
        let function = loop {
            let (whole, step) = match part.kind() {
                &Kind::Param { function, index } => {
                    way.push(Key::of(index));
                    break function;
                }
                // Further down, a field stands for itself in any struct, which also ends the recursion of linked ones.
                _ if way.len() == 2 => return None,
                Kind::Field { base, name, .. } => (base, Key::of(name)),
                Kind::View { base, offset: None } => (base, Key::of("view")),
                Kind::Element { base, index: Some(index) } => (base, index.label()?),
                Kind::Derived { how: how @ (How::Size | How::Call { .. }), operands } if let [only] = &operands[..] => {
                    (only, Key::of(how))
                }
                _ => return None,
            };
            way.push(step);
            part = whole;
        };
        let sizes = self.sizes;
        let passed = || {
            let summary = sizes.host.summary(function);
            let mut most = sizes.is_dead(function).then_some(1);
            for site in sizes.real_calls(function) {
                let given = summary.at(&site.call).value(term);
                most = most.max(Some(Ranges::new(sizes, site.caller, site.span).most_under(&site.guard, &given)));
                if most >= Some(ANY_COUNT) {
                    break;
                }
            }
            most
        };
        sizes.tables.mosts.get(Source::Parameter(function, Key::of(way)), passed).unwrap_or(Some(1))
    }

    fn leaf(&mut self, term: &Value) -> i128 {
        let is_shape = |value: &Value| {
            value.holders().any(|holder| NAMES.shape_calls.has(holder.call_name()))
                || NAMES.shape_calls.has(value.buffer().call_name())
        };
        match term.kind() {
            Kind::Param { .. } => ANY_COUNT,
            Kind::Derived { how: How::Size, operands } => operands.first().map_or(1, |list| self.length(list)),
            Kind::Element { base, .. } if let Kind::List(list) = base.buffer().kind() => self.most_among(&list.entries),
            Kind::Element { base, .. } | Kind::Field { base, .. } if is_shape(base) => ANY_DIMENSION,
            Kind::Element { base, .. } if base.ty.element() == Ty::USIZE && !base.buffer().is_closed() => ANY_DIMENSION,
            // One of the numbers that a helper gives in a tuple.
            Kind::Field { base, name, .. } if matches!(base.ty, Ty::Tuple(_)) && base.callee().is_some() => {
                self.most_in_result(base, &|result| Value::field(&result, None, name, term.ty, term.span))
            }
            Kind::Field { .. } => term.place().map_or(1, |place| self.sizes.most_in_field(place)),
            Kind::Derived { how: How::Call { name, callee }, operands } => match callee {
                None if let ("sum" | "max", [list]) = (name.as_str(), &operands[..])
                    && let Kind::List(list) = list.kind() =>
                {
                    self.most_among(&list.entries)
                }
                None if NAMES.axis_calls.has(name.as_str()) && operands.len() == 2 => ANY_DIMENSION,
                _ if NAMES.count_calls.has(name.as_str()) && (callee.is_none() || name != "len") => ANY_COUNT,
                _ if NAMES.shape_calls.has(name.as_str()) && !operands.first().is_some_and(|it| it.ty.is_number()) => {
                    ANY_DIMENSION
                }
                _ => self.most_in_result(term, &|result| result),
            },
            _ => 1,
        }
    }

    /// The most of a `part` of what a call of the project's gives.
    fn most_in_result(&mut self, call: &Value, part: &dyn Fn(Value) -> Value) -> i128 {
        let Some(callee) = call.callee().filter(|callee| !self.entered.contains(callee)) else { return 1 };
        let Some(result) = self.sizes.host.result_of(call) else { return 1 };
        self.entered.push(callee);
        let most = self.most(&part(result));
        self.entered.pop();
        most
    }

    fn most_among(&mut self, entries: &[Entry]) -> i128 {
        Entry::values(entries).into_iter().map(|one| self.most(one)).max().unwrap_or(1)
    }

    fn length(&mut self, list: &Value) -> i128 {
        match (list.kind(), list.length(), &list.ty) {
            _ if let Some(count) = list.grows_with() => self.most(count),
            (_, Some((length, Measure::Elements)), _) => self.most(length),
            (.., Ty::Sequence(_, Some(length))) => (*length).into(),
            (Kind::Derived { how: How::Range, operands }, ..) => match &operands[..] {
                [start, end] if start.int().is_some() => self.most(end),
                _ => 1,
            },
            (Kind::Derived { operands, .. }, ..)
                if let (Some("flat_map"), [all]) = (list.call_name(), &operands[..]) =>
            {
                self.length(all)
            }
            // The length of a shape is a rank.
            (.., Ty::Sequence(element, _)) if **element == Ty::USIZE => 1,
            (Kind::View { base, offset: None }, ..) => self.length(base),
            (Kind::View { base, offset: Some(part) }, ..)
                if let Kind::Derived { how: How::Range, operands } = part.kind() =>
            {
                if matches!(&operands[..], [start] if start.int().is_some()) {
                    self.most(&Value::derived(How::Size, vec![base.clone()], Ty::USIZE, list.span))
                } else {
                    self.length(part)
                }
            }
            (Kind::Element { base, .. }, _, Ty::Sequence(..)) if self.are_rows_free(base.buffer()) => ANY_DIMENSION,
            // One of several results of a library's call, such as `unzip`.
            (Kind::Field { base, .. }, ..)
                if base.call_name().is_some() && base.callee().is_none() && base.owner().is_none() =>
            {
                1
            }
            (Kind::Field { .. }, _, ty)
                if let Some(place) = list.place()
                    && ty.name().is_some_and(|name| self.sizes.resolver.apis.is_buffer_type(name)) =>
            {
                self.sizes.longest_in_field(place)
            }
            (Kind::Param { .. } | Kind::Field { .. }, _, ty) if ty.is_known() && *ty != Ty::Text => ANY_COUNT,
            _ => 1,
        }
    }

    /// Whether the list of lists is a parameter that only code outside passes, and no check is about a row of it.
    fn are_rows_free(&self, rows: &Value) -> bool {
        let is_row = |part: &Value| matches!(part.kind(), Kind::Element { base, .. } if base.buffer().is(rows));
        matches!(rows.kind(), &Kind::Param { function, .. } if self.sizes.real_calls(function).is_empty())
            && !self.sizes.claims(self.function).iter().any(|claim| claim.subject.involves(is_row))
    }

    pub fn function(&self) -> ItemId {
        self.function
    }
}

impl Sizes<'_> {
    pub(super) fn ranges_at_end(&self, function: ItemId) -> Ranges<'_> {
        Ranges::new(self, function, self.end_of(function))
    }

    pub(super) fn end_of(&self, function: ItemId) -> Span {
        let whole = self.project.item(function).span;
        Span { start: whole.end, ..whole }
    }

    fn named_maximum(&self, constant: &Value) -> Option<i128> {
        let path = self.project.sources.excerpt(constant.made_at());
        Scalar::from_rust_name(path.rsplit("::").nth(1)?).map(Scalar::most)
    }

    /// The integer type that the term had before any cast.
    pub(super) fn own_type(&self, term: &Value) -> Option<Scalar> {
        let ty = match (term.kind(), step_of(term)) {
            (Kind::Derived { how: How::Call { callee: Some(callee), .. }, .. }, _) => {
                self.resolver.result_type(*callee, &[])
            }
            (_, Some((step, operands))) => {
                let typed = &operands[..if matches!(step, Step::Shl | Step::Shr) { 1 } else { operands.len() }];
                let scalars: Option<Vec<_>> =
                    typed.iter().filter(|it| !matches!(it.ty, Ty::Number(_))).map(|it| integer(&it.ty)).collect();
                return scalars?.into_iter().max_by_key(|scalar| scalar.most());
            }
            (Kind::Param { function, index }, _) => {
                self.resolver.parameter_type(*function, self.resolver.parameter(*function, *index)?)
            }
            (Kind::Field { base, variant, name }, _) => self.resolver.field_type(&base.ty, variant.as_deref(), name),
            (Kind::Element { base, .. }, _) => base.ty.element(),
            (Kind::Derived { how: How::Size, .. }, _) => Ty::USIZE,
            (Kind::Derived { how: How::Call { name, .. }, .. }, _) if NAMES.count_calls.has(name.as_str()) => Ty::USIZE,
            _ => return None,
        };
        integer(&ty)
    }
}

/// The function whose parameters the value is made from.
pub fn home_of(value: &Value) -> Option<ItemId> {
    let mut home = None;
    value.involves(|part| {
        home = if let Kind::Param { function, .. } = part.kind() { Some(*function) } else { None };
        home.is_some()
    });
    home
}

/// Whether it is a loop's counter, and 0 in the first round.
fn starts_at_zero(counter: &Value) -> bool {
    let Kind::Derived { how: How::Round | How::Varying | How::Range, operands } = counter.kind() else { return false };
    match (operands.first().map(Value::kind), operands.len()) {
        (Some(Kind::Int(0)), count) => count == 1 || !matches!(counter.kind(), Kind::Derived { how: How::Varying, .. }),
        (Some(Kind::Derived { how: How::Range, .. }), 1) => starts_at_zero(&operands[0]),
        _ => false,
    }
}

pub fn integer(ty: &Ty) -> Option<Scalar> {
    if let Ty::Scalar(scalar) = ty { Some(*scalar).filter(|scalar| !scalar.is_float()) } else { None }
}
