//! What a function makes sure of its integers: by assertions, early exits, branches and checked conversions.

use super::Sizes;
use super::ranges::integer;
use crate::analysis::facts::prelude::*;
use crate::analysis::term::decided;

#[derive(Clone)]
pub struct Claim {
    pub subject: Value,
    pub bound: Bound,
    /// Where it holds, if not in all of the function.
    within: Option<Span>,
}

#[derive(Clone)]
pub enum Bound {
    AtMost(Value),
    /// It has been converted to a 32-bit type, with a check.
    Fits,
    /// It passes a test that is not understood, and so may be small.
    Unknown,
}

impl Bound {
    /// The most that it lets through, unless that depends on another size.
    pub fn fixed(&self) -> Option<i128> {
        match self {
            Bound::AtMost(bound) => bound.int(),
            Bound::Fits => Some(i32::MAX.into()),
            Bound::Unknown => Some(1),
        }
    }
}

impl Claim {
    pub fn holds_at(&self, place: Span) -> bool {
        self.within.is_none_or(|within| within.contains(place))
    }

    /// Whether it holds to the end of the function.
    pub fn is_lasting(&self) -> bool {
        self.within.is_none_or(|within| within.end == u32::MAX)
    }

    /// Whether it is like `n == 1`, which is a bound only where it is sure to hold.
    fn is_special_case(&self) -> bool {
        matches!(&self.bound, Bound::AtMost(bound) if bound.int().is_some_and(|bound| bound <= 1))
    }

    /// What follows from a guard.
    pub fn all_of(host: Host, guard: &Guard) -> Vec<Claim> {
        let mut all = Vec::new();
        for test in guard.iter().filter(|test| test.aspect == Aspect::Label) {
            if test.is_of_truth() {
                add_claims(host, &test.term, test.holds, Holds::InArm, &mut all);
            } else if test.holds {
                all.push(Claim { subject: test.term.clone(), bound: Bound::Unknown, within: None });
            }
        }
        all
    }
}

fn number(number: i128, like: &Value) -> Value {
    Value::new(Key::of(number), Kind::Int(number), like.ty, like.span)
}

/// Where a condition is known to hold. An assertion is taken for all of its function, though it may lie in an arm.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    InArm,
    Somewhere,
}

/// Each side of an `||` counts as if it held, since a check that is half understood may be the one that matters.
fn add_claims(host: Host, condition: &Value, truth: bool, reach: Holds, all: &mut Vec<Claim>) {
    use BinaryOp::*;
    let (mut pending, mut seen) = (vec![(condition.clone(), truth)], FxHashSet::default());
    let mut is_sure = reach == Holds::InArm;
    while let Some((condition, truth)) = pending.pop() {
        if let Kind::Choice(each) = condition.kind()
            && seen.insert((condition.key(), truth))
        {
            all.extend(common_claims(host, each, truth));
        }
        let Kind::Derived { how, operands } = condition.kind() else { continue };
        is_sure &= *how != How::Binary(if truth { Or } else { And });
        let is_exact = is_sure && matches!(how, How::Binary(Eq | Ne));
        let mut at_most = |subject: &Value, bound: &Value| {
            if subject.int().is_none() && bound.int().is_none_or(|bound| bound > 1 || is_exact) {
                all.push(Claim { subject: subject.clone(), bound: Bound::AtMost(bound.clone()), within: None });
            }
        };
        match (how, &operands[..], truth) {
            _ if !seen.insert((condition.key(), truth)) => {}
            (How::Not, [inner], _) => pending.push((inner.clone(), !truth)),
            (How::Binary(And | Or), both, _) => pending.extend(both.iter().map(|side| (side.clone(), truth))),
            (How::Binary(Lt | Le), [small, large], true)
            | (How::Binary(Lt | Le), [large, small], false)
            | (How::Binary(Gt | Ge), [large, small], true)
            | (How::Binary(Gt | Ge), [small, large], false) => {
                let is_strict = matches!(how, How::Binary(Lt | Gt)) == truth;
                let below = large.int().filter(|&bound| is_strict && bound > 2).map(|bound| number(bound - 1, large));
                at_most(small, below.as_ref().unwrap_or(large))
            }
            // A cast is compared with what it was made from.
            (How::Binary(Eq), [one, other], true) if one.is(other) => {
                all.push(Claim { subject: one.clone(), bound: Bound::Fits, within: None })
            }
            (How::Binary(Eq), [one, other], true) | (How::Binary(Ne), [one, other], false) => {
                at_most(one, other);
                at_most(other, one);
            }
            (How::Call { name, callee: None }, [range, subject], true)
                if let Kind::Derived { how: How::Range, operands: ends } = range.kind()
                    && name == "contains" =>
            {
                let is_below = |end: &Value| {
                    Value::derived(How::Binary(Lt), vec![subject.clone(), end.clone()], Ty::BOOL, end.span)
                };
                pending.extend(ends.get(1).map(|end| (is_below(end), true)))
            }
            (How::Call { name, callee: None }, [verdicts], _)
                if let Kind::List(list) = verdicts.kind()
                    && name == if truth { "all" } else { "any" } =>
            {
                pending.extend(Entry::values(&list.entries).into_iter().map(|one| (one.clone(), truth)))
            }
            (How::Call { name, callee: None }, ..) if name != "contains" => {}
            _ if let Some(comparisons) = comparisons_of(host, &condition) => pending.push((comparisons, truth)),
            (How::Matches(None | Some(PatternTest::OneOf(_))) | How::Call { .. }, given, true) => {
                let numbers = given.iter().filter(|operand| operand.ty.is_number());
                all.extend(numbers.map(|it| Claim { subject: it.clone(), bound: Bound::Unknown, within: None }));
            }
            _ => {}
        }
    }
}

/// What follows whichever of the conditions is chosen: for each subject that they all bound, the loosest bound.
fn common_claims(host: Host, conditions: &[(Guard, Value)], truth: bool) -> Vec<Claim> {
    let claims_of = |(_, condition): &(Guard, Value)| {
        let mut own = Vec::new();
        with_stack(|| add_claims(host, condition, truth, Holds::Somewhere, &mut own));
        own
    };
    let most = |claim: &Claim| if let Bound::AtMost(bound) = &claim.bound { bound.int() } else { None };
    let join = |ours: Vec<Claim>, theirs: Vec<Claim>| {
        let looser = |one: Claim| {
            let other = theirs.iter().find(|other| other.subject.key() == one.subject.key())?;
            Some(if most(other) > most(&one) { other.clone() } else { one })
        };
        ours.into_iter().filter_map(looser).collect()
    };
    conditions.iter().filter(|(_, one)| decided(one) != Some(!truth)).map(claims_of).reduce(join).unwrap_or_default()
}

/// What a call of one of the project's predicates stands for, if that only compares numbers.
fn comparisons_of(host: Host, call: &Value) -> Option<Value> {
    let result = host.result_of(Some(call).filter(|call| call.ty == Ty::BOOL)?)?;
    let mut is_plain = true;
    result.walk(&mut |part| match part.kind() {
        Kind::Derived { how: How::Not | How::Binary(BinaryOp::And | BinaryOp::Or), .. } => true,
        kind => {
            is_plain &= matches!(kind, Kind::Derived { how: How::Binary(op), .. } if op.is_comparison());
            false
        }
    });
    is_plain.then_some(result)
}

impl Sizes<'_> {
    /// With those that its callees make of their operands, at any distance.
    pub(super) fn claims(&self, function: ItemId) -> Arc<[Claim]> {
        let gather = || {
            let (summary, mut all, mut arms) = (self.host.summary(function), Vec::new(), Vec::new());
            walk(&summary.events, &mut |event| match &event.kind {
                EventKind::Branch(branch) => {
                    if let Kind::Derived { operands, .. } = branch.condition.kind() {
                        operands.iter().for_each(|tested| add_checked_product(tested, &mut all));
                    }
                    let first = all.len();
                    self.add_arms(branch, event, function, &mut all);
                    let is_nested = || arms.iter().any(|arm: &Span| arm.contains(event.span));
                    let outlasts_its_arm =
                        |claim: &mut Claim| claim.is_special_case() && claim.is_lasting() && is_nested();
                    all.extract_if(first.., outlasts_its_arm).for_each(drop);
                    arms.extend(branch.arms.iter().map(|arm| arm.span).filter(|span| *span != event.span));
                }
                EventKind::Macro { name, args } => add_assertion(self.host, name, args, &mut all),
                EventKind::Exit(Exit::Try(tried)) => {
                    add_checked_product(tried, &mut all);
                    add_tried(self.host, tried, event.span, &arms, &mut all)
                }
                EventKind::Call(call)
                    if let (Some("try_from"), [subject]) = (call.library_name(), &call.args[..])
                        && let Some(narrow) = integer(&call.result.ty).filter(|ty| ty.size() < 4) =>
                {
                    let bound = Bound::AtMost(number(narrow.most(), subject));
                    all.push(Claim { subject: subject.clone(), bound, within: None })
                }
                EventKind::Call(call) if self.is_unseen_check(call) => {
                    let numbers = call.args.iter().filter(|arg| arg.ty.is_number() && arg.ty != Ty::BOOL);
                    all.extend(numbers.map(|it| Claim { subject: it.clone(), bound: Bound::Unknown, within: None }))
                }
                EventKind::Call(call) if let Some(name) = call.library_name() => {
                    add_assertion(self.host, name, &call.args, &mut all)
                }
                EventKind::Call(call) if let &[callee] = event.unfollowed_callees() => {
                    self.add_checks(call, callee, &mut all)
                }
                _ => {}
            });
            let mut seen = FxHashSet::default();
            all.retain(|Claim { subject, bound, within }| {
                let bound = if let Bound::AtMost(bound) = bound { bound.label().or(Some(bound.key())) } else { None };
                seen.insert((subject.key(), bound, *within))
            });
            all.into()
        };
        self.tables.claims.get(function, gather).unwrap_or_default()
    }

    /// Whether it calls a function that is out of sight, is named as a check, and is given no condition.
    fn is_unseen_check(&self, call: &Call) -> bool {
        !call.args.iter().any(|arg| arg.ty == Ty::BOOL)
            && call.callees().iter().all(|&callee| !self.resolver.is_defined(callee))
            && (call.library_name().or_else(|| Some(&self.project.declaration(*call.callees().first()?).name)))
                .is_some_and(|name| has_any_of(name, "check validate"))
    }

    /// An arm's conditions hold inside it, and from there on if no other arm goes on.
    fn add_arms(&self, branch: &Branch, event: &Event, function: ItemId, all: &mut Vec<Claim>) {
        let going_on = branch.arms.iter().filter(|arm| arm.leaves.is_none()).count();
        let is_own = self.project.item(function).span.contains(event.span);
        for arm in &branch.arms {
            let within = match (going_on, arm.leaves) {
                (1, None) => is_own.then_some(Span { start: event.span.end, end: u32::MAX, ..event.span }),
                _ => Some(arm.span),
            };
            let places = [Some(within), (within != Some(arm.span)).then_some(Some(arm.span))];
            // The missing `else` of an `if` has the whole branch's span.
            for within in places.into_iter().flatten().filter(|within| *within != Some(event.span)) {
                all.extend(Claim::all_of(self.host, &arm.guard).into_iter().map(|claim| Claim { within, ..claim }));
            }
        }
    }

    /// What a callee insists on, if it starts no work and gives at most numbers or a buffer.
    fn add_checks(&self, call: &Call, callee: ItemId, all: &mut Vec<Claim>) {
        let gives_sizes = matches!(call.result.ty, Ty::Void | Ty::Scalar(_) | Ty::Tuple(_))
            || NAMES.kernel_types.has(call.result.ty.name())
            || NAMES.status_types.has(call.result.ty.name())
            || call.result.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name));
        let is_about_sizes = gives_sizes && call.args.iter().any(|arg| !arg.is_closed() && arg.ty != Ty::Text);
        if !is_about_sizes || !self.resolver.is_defined(callee) || self.resolver.may_reach(callee, Reach::Launch) {
            return;
        }
        let (theirs, summary) = (self.claims(callee), self.host.summary(callee));
        let mut terms = summary.at(call);
        let is_lasting = |claim: &&Claim| claim.is_lasting() && !claim.is_special_case();
        let is_about_operand = |Claim { subject, .. }: &&Claim| {
            (subject.ty.is_number() || !subject.ty.is_known()) && subject.has_parameters() && is_formula(subject)
        };
        for claim in theirs.iter().filter(is_lasting).filter(is_about_operand) {
            let bound = match &claim.bound {
                Bound::AtMost(bound) if is_formula(bound) => Bound::AtMost(terms.value(bound)),
                Bound::AtMost(_) => Bound::Unknown,
                other => other.clone(),
            };
            all.push(Claim { subject: terms.value(&claim.subject), bound, within: None });
        }
    }
}

/// `(n <= MOST).then_some(()).ok_or(..)?` goes on only where its condition holds, until the arm around it ends.
fn add_tried(host: Host, tried: &Value, place: Span, arms: &[Span], all: &mut Vec<Claim>) {
    let [(guard, _)] = &tried.alternatives()[..] else { return };
    let end = arms.iter().filter(|arm| arm.contains(place)).map(|arm| arm.end).min().unwrap_or(u32::MAX);
    let within = Some(Span { start: place.end, end, ..place });
    // What a callee tests is for `add_checks` to judge.
    if guard.iter().all(|test| place.contains(test.term.span)) {
        all.extend(Claim::all_of(host, guard).into_iter().map(|claim| Claim { within, ..claim }));
    }
}

/// The code goes on only if `value` is there, and so only if a checked product in 32 bits has fitted.
fn add_checked_product(value: &Value, all: &mut Vec<Claim>) {
    if value.call_name() == Some("checked_mul") && integer(&value.ty).is_some_and(|ty| ty.size() == 4) {
        all.push(Claim { subject: value.clone(), bound: Bound::Fits, within: None });
    }
}

/// A library's macro or function that is given a comparison is taken to assert it.
fn add_assertion(host: Host, name: &str, args: &[Value], all: &mut Vec<Claim>) {
    match (name.trim_start_matches("debug_"), args) {
        ("assert_eq", [left, right, ..]) => {
            let operands = vec![left.clone(), right.clone()];
            add_claims(
                host,
                &Value::derived(How::Binary(BinaryOp::Eq), operands, Ty::BOOL, left.span),
                true,
                Holds::Somewhere,
                all,
            );
        }
        ("try_from" | "try_into", [subject]) => {
            all.push(Claim { subject: subject.clone(), bound: Bound::Fits, within: None })
        }
        ("unwrap" | "expect", [value, ..]) => add_checked_product(value, all),
        (_, [condition, ..]) => add_claims(host, condition, true, Holds::Somewhere, all),
        _ => {}
    }
}

/// Whether the term is a short one in parameters and constants, and so means the same in each call.
fn is_formula(term: &Value) -> bool {
    let is_own = |part: &Value| {
        !part.is_closed()
            && matches!(
                part.kind(),
                Kind::Opaque
                    | Kind::Choice(_)
                    | Kind::List(_)
                    | Kind::Derived { how: How::Varying | How::Round | How::Other, .. }
            )
            || part.call_name().is_some() && !part.ty.is_number() && (part.ty.is_known() || !part.is_structural())
    };
    term.depth() <= crate::analysis::limits::SHALLOW_CONDITION && !term.involves(is_own)
}
