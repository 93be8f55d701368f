//! Looks backwards over finished traces: where a field, a parameter or a result gets its value.

mod images;
mod memory;
mod texts;
mod usage;

pub use texts::Text;

use super::Analysis;
use super::memo::Memo;
use super::value::{Guard, How, Key, Kind, Ty, Value};
use crate::model::{ItemId, Name};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use usage::{CallSite, Write};

#[derive(Default)]
pub struct Cache {
    call_sites: Memo<ItemId, Arc<[CallSite]>>,
    callers: Memo<ItemId, Arc<[ItemId]>>,
    constructions: Memo<ItemId, Arc<[Value]>>,
    writes: Memo<(ItemId, Name), Arc<[Write]>>,
    mapped_types: Memo<ItemId, bool>,
    has_locked_memory: std::sync::OnceLock<bool>,
}

pub type Sources = Vec<(Guard, Value)>;

impl Analysis<'_> {
    /// What `value` may be, as far back as that can be followed. `None` and null are left out.
    /// Where the trail ends, the last value on it is given: a parameter that nobody passes, say.
    pub fn sources(&self, value: &Value) -> Sources {
        self.sources_until(value, &|_| false)
    }

    /// The same, but a value that `is_enough` is not looked behind.
    pub fn sources_until(&self, value: &Value, is_enough: &dyn Fn(&Value) -> bool) -> Sources {
        Search::new(self, is_enough).sources(value)
    }

    /// The same, but callers are left out once one has passed a value that `settles` the question.
    fn sources_until_settled(
        &self,
        value: &Value,
        is_enough: &dyn Fn(&Value) -> bool,
        settles: &dyn Fn(&Value) -> bool,
    ) -> Sources {
        Search { settles: Some(settles), ..Search::new(self, is_enough) }.sources(value)
    }
}

struct Search<'a> {
    analysis: &'a Analysis<'a>,
    is_enough: &'a dyn Fn(&Value) -> bool,
    /// The values being looked behind, so that a cycle ends.
    open: Vec<Key>,
    steps: usize,
    /// The calls whose results are being looked behind, each with its operands.
    calls: Vec<(ItemId, Vec<Value>)>,
    /// A source after which no other is of interest.
    settles: Option<&'a dyn Fn(&Value) -> bool>,
    /// Whether what is found now is a source, and not the object that holds one.
    is_direct: bool,
    /// How many more calls up a parameter may be followed.
    callers_left: u8,
}

impl<'a> Search<'a> {
    const MOST_CALLERS: u8 = 6;
    const MOST_DEPTH: usize = 24;
    const MOST_STEPS: usize = 20_000;

    fn new(analysis: &'a Analysis<'a>, is_enough: &'a dyn Fn(&Value) -> bool) -> Self {
        Search {
            analysis,
            is_enough,
            open: Vec::new(),
            steps: 0,
            calls: Vec::new(),
            settles: None,
            is_direct: true,
            callers_left: Self::MOST_CALLERS,
        }
    }

    fn sources(&mut self, value: &Value) -> Sources {
        self.steps += 1;
        if self.open.contains(&value.key()) || matches!(value.kind(), Kind::Absent | Kind::Failure | Kind::Null) {
            return Vec::new();
        }
        let is_spent = self.open.len() >= Self::MOST_DEPTH || self.steps > Self::MOST_STEPS;
        let mut behind = None;
        if !is_spent && !(self.is_enough)(value) {
            self.open.push(value.key());
            behind = self.behind(value);
            self.open.pop();
        }
        behind.unwrap_or_else(|| vec![(Guard::default(), value.clone())])
    }

    fn of_all<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Sources {
        let mut seen = FxHashSet::default();
        let mut all: Sources = values.into_iter().flat_map(|value| self.sources(value)).collect();
        all.retain(|(guard, value)| !guard.0.is_empty() || seen.insert(value.key()));
        all
    }

    fn under(&mut self, guard: &Guard, value: &Value) -> Sources {
        self.sources(value).into_iter().filter_map(|(its, one)| Some((guard.and(&its)?, one))).collect()
    }

    fn behind(&mut self, value: &Value) -> Option<Sources> {
        let analysis = self.analysis;
        let unless_empty = |found: Sources| (!found.is_empty()).then_some(found);
        match value.kind() {
            Kind::Choice(all) => Some(all.iter().flat_map(|(guard, one)| self.under(guard, one)).collect()),
            Kind::View { base: inner, .. } => Some(self.sources(inner)),
            Kind::Address(_) => unless_empty(self.sources(value.buffer())),
            Kind::Derived { how: How::Varying, operands } => Some(self.of_all(operands)),
            Kind::Derived { how: How::Call { callee: Some(callee), .. }, operands } => {
                analysis.project.item(*callee).function()?.body.as_ref()?;
                self.calls.push((*callee, operands.clone()));
                let found = self.sources(&analysis.own_trace(*callee).result);
                self.calls.pop();
                unless_empty(found)
            }
            Kind::Param { function, index }
                if let Some(level) = self.calls.iter().rposition(|(callee, _)| callee == function) =>
            {
                let inner = self.calls.split_off(level);
                let found = inner[0].1.get(*index).map(|operand| self.sources(operand));
                self.calls.extend(inner);
                found
            }
            Kind::Param { function, index } => {
                self.callers_left = self.callers_left.checked_sub(1)?;
                let found = self.passed(*function, *index);
                self.callers_left += 1;
                found
            }
            Kind::Item(id) if analysis.project.item(*id).function().is_none() => {
                let (writes, initial) = (analysis.writes_of_global(*id), analysis.own_trace(*id));
                let initial = Some(&initial.result)
                    .filter(|initial| !matches!(initial.kind(), Kind::Opaque | Kind::Derived { .. }));
                unless_empty(self.of_all(writes.iter().map(|write| &write.value).chain(initial)))
            }
            Kind::Field { base, name } => unless_empty(self.field(base, name)),
            Kind::Element { base, index } => unless_empty(self.element(value, base, index.as_ref())),
            _ => None,
        }
    }

    /// What the callers pass. They are evaluated one by one, since the first may settle the question.
    fn passed(&mut self, function: ItemId, index: usize) -> Option<Sources> {
        let Some(settles) = self.settles.filter(|_| self.is_direct) else {
            let sites = self.analysis.call_sites(function);
            return (!sites.is_empty()).then(|| self.of_all(sites.iter().filter_map(|site| site.args.get(index))));
        };
        let mut found: Option<Sources> = None;
        for &caller in self.analysis.callers(function).iter() {
            for site in self.analysis.call_sites_in(caller, function) {
                let more = self.of_all(site.args.get(index));
                if more.iter().any(|(_, source)| settles(source)) {
                    return Some(more);
                }
                found.get_or_insert_default().extend(more);
            }
        }
        found
    }

    fn field(&mut self, base: &Value, name: &Name) -> Sources {
        let owner = owner_of(base);
        let built = owner.map(|owner| self.analysis.constructions(owner)).unwrap_or_default();
        let own: Vec<_> = built.iter().filter_map(|record| part(record, name)).collect();
        // With one constructor that is told nothing, every instance is alike.
        let is_told =
            |value: &&Value| is_parameter(value) || value.involves(|part| is_parameter(part) && part.ty == Ty::Text);
        let mut found = Vec::new();
        let differs = own.len() > 1 || own.iter().any(is_told);
        let is_bound = match base.kind() {
            Kind::Param { function, .. } => self.calls.iter().any(|(callee, _)| callee == function),
            _ => false,
        };
        if differs || is_bound || own.is_empty() && !is_parameter(base) {
            for (guard, instance) in self.instances(base) {
                match part(&instance, name) {
                    Some(value) => found.extend(self.under(&guard, value)),
                    None if (self.is_enough)(&instance) => found.push((guard, instance)),
                    None => {}
                }
            }
        }
        // The instance is unknown, so it may be any; but that is only worth saying if all of them are known.
        if found.is_empty() && own.iter().all(|value| self.are_callers_known(value)) {
            found = self.of_all(own);
        }
        let writes = owner.map(|owner| self.analysis.writes(owner, name)).unwrap_or_default();
        found.extend(self.of_all(writes.iter().filter(|write| !write.is_element).map(|write| &write.value)));
        found
    }

    /// Whether every call that may tell a constructor the text in `value` has been recognised as one.
    fn are_callers_known(&self, value: &Value) -> bool {
        !value.involves(|part| match part.kind() {
            Kind::Param { function, .. } if part.ty == Ty::Text => {
                let sites = self.analysis.call_sites(*function);
                let seen: FxHashSet<_> = sites.iter().map(|site| site.caller).collect();
                self.analysis.index.named(&self.analysis.project.item(*function).name).len() == 1
                    && self.analysis.callers(*function).len() > seen.len()
            }
            _ => false,
        })
    }

    /// An object such as a device is handed down through the whole project, so its callers are asked only so far.
    fn instances(&mut self, base: &Value) -> Sources {
        let most = if self.analysis.holds_handles(&base.ty) { 4 } else { 2 };
        let outer = (self.callers_left, self.is_direct);
        (self.callers_left, self.is_direct) = (outer.0.min(most), false);
        let found = self.sources(base);
        (self.callers_left, self.is_direct) = outer;
        found
    }

    fn element(&mut self, whole: &Value, base: &Value, index: Option<&Value>) -> Sources {
        let position = index.and_then(|index| usize::try_from(index.int()?).ok());
        let mut found = Vec::new();
        for (guard, list) in self.sources(base) {
            match (list.kind(), position.and_then(|position| list.elements()?.get(position).copied())) {
                (_, Some(one)) => found.extend(self.under(&guard, one)),
                (Kind::List(list), None) => {
                    let mut all = Vec::new();
                    list.entries.iter().for_each(|entry| entry.each_value(&mut |one| all.push(one)));
                    found.extend(all.into_iter().flat_map(|one| self.under(&guard, one)));
                }
                _ if (self.is_enough)(&list) => found.push((guard, list)),
                _ => found.push((guard, whole.clone())),
            }
        }
        if let Kind::Field { base, name } = base.buffer().kind()
            && let Some(owner) = owner_of(base)
        {
            let writes = self.analysis.writes(owner, name);
            found.extend(self.of_all(writes.iter().filter(|write| write.is_element).map(|write| &write.value)));
        }
        found
    }
}

/// The struct or the enum that `value` is or points to.
pub fn owner_of(value: &Value) -> Option<ItemId> {
    if let Ty::Pointer(target) = &value.ty { target.definition() } else { value.ty.definition() }
}

fn is_parameter(value: &Value) -> bool {
    matches!(value.kind(), Kind::Param { .. })
}

/// The field `name` of a record or a tuple.
fn part<'v>(whole: &'v Value, name: &Name) -> Option<&'v Value> {
    match whole.kind() {
        Kind::Record { fields, .. } => fields.iter().find(|(its, _)| its == name).map(|(_, value)| value),
        _ => whole.elements()?.get(name.parse::<usize>().ok()?).copied(),
    }
}
