//! Which functions use a number, on either side.

use super::{Mirrors, Number, Pair};
use crate::analysis::facts::prelude::*;

/// Where Rust computes with a number, or with a constant that is made from it.
#[derive(Default)]
pub(super) struct Usage {
    /// The host functions, in order.
    pub functions: Vec<ItemId>,
    /// Where the names stand.
    spellings: Vec<Span>,
    number: Option<i128>,
    /// The constant's own value. A variant has none: its number is made where it is cast.
    written: Option<Span>,
}

/// Where a use of the Rust number counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelt {
    InComputations,
    /// Also in a test for equality, in a pattern and in an assertion.
    Anywhere,
}

impl Usage {
    /// An equal number that is written elsewhere is another.
    pub fn is_number(&self, term: &Value) -> bool {
        term.int() == self.number && self.written.is_none_or(|written| term.made_at() == written)
    }

    /// Whether the term is the number, or a constant that has been worked out from it.
    pub fn goes_into(&self, term: &Value) -> bool {
        self.is_number(term) || term.int().is_some() && self.spellings.iter().any(|&name| term.made_at().contains(name))
    }
}

impl Mirrors<'_> {
    pub(super) fn usage(&self, pair: &Pair, spelt: Spelt) -> Usage {
        let (project, crates) = (self.project, &self.resolver.index.crates);
        let (mut pending, mut seen) = (vec![(pair.item, pair.rust.name.clone())], FxHashSet::from_iter([pair.item]));
        let written = project.constant(pair.item).map(|_| self.host.summary(pair.item).result.made_at());
        let mut usage = Usage { number: pair.rust.value, written, ..Usage::default() };
        let is_looser = pair.namesakes().all(|cuda| cuda.value < pair.rust.value);
        while let Some((item, name)) = pending.pop() {
            for unit in project
                .units_in(Language::Rust)
                .filter(|&unit| crates.sees(unit, item.unit) && project.has_word(unit, &name))
            {
                let constants = project
                    .declarations_of(unit)
                    .filter(|(_, item)| matches!(item.kind, ItemKind::Constant(_)))
                    .map(|(id, _)| id);
                for user in project.functions_naming(unit, &name).into_iter().chain(constants) {
                    let mut spellings = self.computations(user, item, &name, is_looser, spelt);
                    match project.declaration(user) {
                        _ if spellings.is_empty() => {}
                        Item { kind: ItemKind::Function(_), .. } => usage.functions.push(user),
                        constant => pending.extend(seen.insert(user).then(|| (user, constant.name.clone()))),
                    }
                    usage.spellings.append(&mut spellings);
                }
            }
        }
        Usage { functions: self.resolver.host_functions(usage.functions), ..usage }
    }

    /// The functions that hand the GPU a field which the number has sized, or any value of its enum.
    pub(super) fn users_without_name(&self, pair: &Pair, usage: &Usage) -> Vec<ItemId> {
        let is_sized = |value: &Value| {
            let size = value.buffer().length().map_or(value, |(length, _)| length);
            size.ty.is_number() && size.involves(|part| usage.goes_into(part))
        };
        let places = BTreeSet::from_iter(usage.functions.iter().flat_map(|&user| self.origin.kept_by(user, &is_sized)));
        let mut all = Vec::from_iter(places.iter().flat_map(|place| self.origin.possible_holders(place)));
        if let Item { kind: ItemKind::Enum(_), name, .. } = self.project.declaration(pair.item) {
            let units = self.project.units_in(Language::Rust).filter(|&unit| self.project.has_word(unit, name));
            all.extend(units.flat_map(|unit| self.project.functions_naming(unit, name)));
            all.extend(self.linker.launch_homes().iter());
        }
        let is_carrier = |operand: &Value| {
            let value = if let Kind::Address(target) = operand.kind() { target } else { operand };
            value.buffer().place().is_some_and(|place| places.contains(&place))
                || self.declared_type(value).is_some_and(|ty| ty.definition() == Some(pair.item))
        };
        let hands_over = |event: &Event| match (event.launch(), event.call()) {
            (Some(launch), _) => Entry::values(launch.arguments.as_deref().unwrap_or_default())
                .into_iter()
                .chain(&launch.grid)
                .any(is_carrier),
            (_, Some(call)) => {
                call.callees().iter().any(|callee| self.project.language(callee.unit) == Language::Cuda)
                    && call.args.iter().any(is_carrier)
            }
            _ => false,
        };
        let mut all = self.resolver.host_functions(all);
        all.retain(|&user| {
            self.resolver.may_reach(user, Reach::Launch)
                && has(&self.host.summary(user).events, &mut |it| hands_over(it))
        });
        all
    }

    /// That of a parameter or a field, whatever it has been cast to.
    pub(super) fn declared_type(&self, value: &Value) -> Option<Ty> {
        match value.kind() {
            &Kind::Param { function, index } => {
                Some(self.resolver.parameter_type(function, self.resolver.parameter(function, index)?))
            }
            Kind::Field { base, variant, name } => Some(self.resolver.field_type(&base.ty, variant.as_deref(), name)),
            _ => None,
        }
    }

    /// Where `user` computes with the item. A comparison or a `min` counts only for a number that `is_looser` than CUDA's: a stricter limit does no harm.
    fn computations(&self, user: ItemId, item: ItemId, name: &str, is_looser: bool, spelt: Spelt) -> Vec<Span> {
        let Some(body) = self.project.body(user) else { return Vec::new() };
        let declared = self.project.declaration(item);
        let is_it = |expr: &Expr| match &expr.kind {
            ExprKind::Path(path) if path.name() == name => match declared
                .owner
                .as_ref()
                .map(|owner| &owner.name)
                .or((declared.name != name).then_some(&declared.name))
            {
                Some(owner) => path.qualifier().is_some_and(|it| it == owner || it == "Self"),
                None => {
                    self.resolver.index.rust_item(&path.segments, user, |kind| matches!(kind, ItemKind::Constant(_)))
                        == Some(item)
                }
            },
            _ => false,
        };
        let is_aside = |outer: &&Expr| match &outer.kind {
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, ..) | ExprKind::Macro { .. } => spelt != Spelt::Anywhere,
            ExprKind::Binary(op, ..) => op.is_comparison() && !is_looser,
            kind => matches!(kind, ExprKind::Format(_)),
        };
        let paths = paths_to(&body.value, &is_it)
            .into_iter()
            .filter(|path| !path.iter().any(is_aside) && (is_looser || !is_cap(path)));
        let mut spellings = Vec::from_iter(paths.filter_map(|path| Some(path.last()?.span)));
        // A variant in a pattern is no use of its number.
        if spelt == Spelt::Anywhere && declared.name == name {
            body.value.walk(&mut |expr| {
                let labels = match &expr.kind {
                    ExprKind::Match { arms, .. } => arms.iter().flat_map(|arm| arm.pattern.labels()).collect(),
                    ExprKind::Matches { pattern, .. } => pattern.labels(),
                    _ => Vec::new(),
                };
                spellings.extend(labels.into_iter().filter(|label| is_it(label)).map(|label| label.span));
            });
        }
        spellings
    }

    pub(super) fn uses(&self, function: ItemId, number: &Number) -> bool {
        self.sees(function, number) && self.mentions(function, number)
    }

    pub(super) fn sees(&self, user: ItemId, number: &Number) -> bool {
        user.unit == number.unit || self.project.unit(user.unit).includes.contains(&number.span.file)
    }

    /// Whether the C++ function names the number, or has code that its macro supplies.
    pub(super) fn mentions(&self, function: ItemId, number: &Number) -> bool {
        self.tables.mentions.get((function, number.clone()), || {
            let Some(body) = self.project.body(function) else { return false };
            let mut locals = body.locals.iter().filter(|local| local.name == number.name).peekable();
            if locals.peek().is_some() || self.locals(&number.name).contains(number) {
                locals.any(|local| local.span == number.span)
            } else {
                self.project.functions_naming(function.unit, &number.name).contains(&function)
                    || self.computes_with(function, number, &mut FxHashSet::default())
            }
        })
    }

    /// Whether the kernel has the number in nothing but its `__launch_bounds__` and the extents of its arrays.
    pub(super) fn only_makes_room(&self, kernel: ItemId, number: &Number) -> bool {
        let (Some(body), Some(function)) = (self.project.body(kernel), self.project.item(kernel).function()) else {
            return false;
        };
        let has_it = |expr: &Expr| !paths_to(expr, &|part| self.spells(part, body, number)).is_empty();
        let is_room = |local: &Local| matches!(&local.ty, Type::Array { length: Some(length), .. } if has_it(length));
        (function.signature.get().launch_bounds.iter().any(has_it) || body.locals.iter().any(is_room))
            && !self.computes_with(kernel, number, &mut FxHashSet::default())
            && self.kernels.code_behind(kernel).into_iter().all(|it| it == kernel || !self.mentions(it, number))
    }

    /// Whether the code of a function or a constant spells the number, or names a constant that is made from it.
    fn computes_with(&self, user: ItemId, number: &Number, seen: &mut FxHashSet<ItemId>) -> bool {
        let Some(body) = self.project.body(user) else { return false };
        let (mut is_spelt, mut constants) = (false, Vec::new());
        body.value.walk(&mut |expr| {
            is_spelt |= self.spells(expr, body, number);
            if let ExprKind::Path(path) = &expr.kind {
                constants
                    .extend(self.resolver.c_visible(path, user, |item| matches!(item.kind, ItemKind::Constant(_))));
            }
        });
        let is_beside = |constant: &ItemId| self.sees(*constant, number);
        is_spelt
            || constants
                .into_iter()
                .filter(is_beside)
                .any(|it| seen.insert(it) && with_stack(|| self.computes_with(it, number, seen)))
    }

    /// Whether the expression is the number's name, or a part of its macro.
    pub(super) fn spells(&self, expr: &Expr, body: &Body, number: &Number) -> bool {
        let is_on_its_line = || {
            let file = self.project.sources.get(number.span.file);
            file.is_some_and(|file| file.line(expr.span.start) == file.line(number.span.start))
        };
        match &expr.kind {
            ExprKind::Path(path) if path.name() == number.name => true,
            ExprKind::Local(local) if body.local(*local).span == number.span => true,
            _ => expr.span.file == number.span.file && expr.span.start > number.span.start && is_on_its_line(),
        }
    }
}

/// Whether the expression that the `path` ends with is the upper bound of a `min` or a `clamp`.
fn is_cap(path: &[&Expr]) -> bool {
    let is_user = |pair: &&[&Expr]| !matches!(pair[0].kind, ExprKind::Cast { .. });
    let Some(&[user, operand]) = path.windows(2).rfind(is_user) else { return false };
    match (user.called_name(), &user.kind) {
        (Some("clamp"), ExprKind::Method(call)) => call.args.last().is_some_and(|last| std::ptr::eq(last, operand)),
        (name, _) => name == Some("min"),
    }
}
