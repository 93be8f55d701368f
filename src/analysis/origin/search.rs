//! One search backwards from a value. Parameters are followed to every caller, and fields by their struct and name.

use super::{Origin, Sources};
use crate::analysis::host::Recursions;
use crate::analysis::limits::Limit;
use crate::analysis::memo::with_stack;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{Entry, Guard, How, Key, Kind, Value};
use crate::model::{ItemId, Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};

type Question<'a> = &'a dyn Fn(&Value) -> bool;

pub struct Search<'a> {
    origin: Origin<'a>,
    start: Span,
    is_enough: Question<'a>,
    /// A source after which no other is of interest.
    settles: Option<Question<'a>>,
    /// What each place has given. One that is being looked behind gives nothing, so that a cycle ends.
    places: FxHashMap<(Key, Aim), Sources>,
    /// The functions whose results are being looked behind.
    callees: Vec<ItemId>,
    /// A list or a struct that a recursion builds has parts from the same call again, without end.
    recursions: Recursions,
    aim: Aim,
    steps: usize,
}

/// What is being looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aim {
    Source,
    /// The object that holds a kernel or a name. Each has its own, so its callers are asked which it is.
    Holder,
    /// The object that holds anything else. A caller's may be any object of its type.
    LocalHolder,
}

impl<'a> Search<'a> {
    pub fn new(origin: Origin<'a>, start: &Value, is_enough: Question<'a>, settles: Option<Question<'a>>) -> Self {
        Search {
            origin,
            start: start.span,
            is_enough,
            settles,
            places: FxHashMap::default(),
            callees: Vec::new(),
            recursions: Recursions::default(),
            aim: Aim::Source,
            steps: 0,
        }
    }

    pub fn sources(&mut self, value: &Value) -> Sources {
        if matches!(value.kind(), Kind::Absent | Kind::Failure | Kind::Null) {
            return Vec::new();
        }
        let itself = || vec![(Guard::default(), value.clone())];
        self.steps += 1;
        if !self.origin.resolver.gaps.allow(Limit::Sources, self.steps, self.start) || (self.is_enough)(value) {
            return itself();
        }
        if value.is_closed() && value.depth() == 0 && !matches!(value.kind(), Kind::Item(_)) {
            return itself();
        }
        let place = (value.key(), self.aim);
        if let Some(known) = self.places.get(&place) {
            self.steps += known.len();
            return known.clone();
        }
        self.places.insert(place, Vec::new());
        let Some(found) = with_stack(|| self.behind(value)) else {
            self.places.remove(&place);
            return itself();
        };
        // A long chain would otherwise keep a long list for each of its links.
        self.steps += found.len().saturating_sub(1);
        if !self.origin.resolver.gaps.allow(Limit::Sources, self.steps, self.start) {
            return itself();
        }
        self.places.insert(place, found.clone());
        found
    }

    fn of_all<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Sources {
        distinct(values.into_iter().flat_map(|value| self.sources(value)).collect())
    }

    fn under(&mut self, guard: &Guard, value: &Value) -> Sources {
        self.sources(value).into_iter().filter_map(|(its, one)| Some((guard.and(&its)?, one))).collect()
    }

    fn behind(&mut self, value: &Value) -> Option<Sources> {
        let origin = self.origin;
        let unless_empty = |found: Sources| (!found.is_empty()).then_some(found);
        match value.kind() {
            Kind::Choice(all) => Some(all.iter().flat_map(|(guard, one)| self.under(guard, one)).collect()),
            Kind::View { base: inner, .. } => Some(self.sources(inner)),
            Kind::Address(_) => unless_empty(self.sources(value.buffer())),
            Kind::Derived { how: How::Varying | How::Widened, operands } => Some(self.of_all(operands)),
            Kind::Derived { how: How::Call { callee: Some(callee), .. }, .. }
                if !self.callees.contains(callee) && !self.recursions.comes_round(origin.host, value) =>
            {
                let result = origin.host.result_of(value)?;
                self.callees.push(*callee);
                let found = self.sources(&result);
                self.callees.pop();
                unless_empty(found)
            }
            Kind::Param { function, index } if self.aim != Aim::LocalHolder => {
                // A caller's operand is outside the calls that have led here.
                let callees = std::mem::take(&mut self.callees);
                let found = self.passed(*function, *index);
                self.callees = callees;
                found
            }
            Kind::Item(id) if origin.project.declaration(*id).function().is_none() => {
                let (writes, initial) = (origin.writes_of_global(*id), origin.host.summary(*id));
                let initial = Some(&initial.result)
                    .filter(|initial| !matches!(initial.kind(), Kind::Opaque | Kind::Derived { .. }));
                unless_empty(self.of_all(writes.iter().map(|write| &write.value).chain(initial)))
            }
            Kind::Field { base, name, .. } => unless_empty(self.field(base, name, &value.ty)),
            Kind::Element { base, index } => unless_empty(self.element(value, base, index.as_ref())),
            _ => None,
        }
    }

    /// What the callers pass. Where the first may settle the question, they are evaluated one by one.
    fn passed(&mut self, function: ItemId, index: usize) -> Option<Sources> {
        let Some(settles) = self.settles.filter(|_| self.aim == Aim::Source) else {
            let sites = self.origin.graph.call_sites(function);
            return (!sites.is_empty()).then(|| self.of_all(sites.iter().filter_map(|site| site.call.args.get(index))));
        };
        let mut found: Option<Sources> = None;
        for caller in self.origin.resolver.possible_callers(function) {
            for site in self.origin.graph.calls_between(caller, function) {
                let more = self.of_all(site.call.args.get(index));
                if more.iter().any(|(_, source)| settles(source)) {
                    return Some(more);
                }
                found.get_or_insert_default().extend(more);
            }
        }
        found.map(distinct)
    }

    fn field(&mut self, base: &Value, name: &Name, ty: &Ty) -> Sources {
        let (origin, owner) = (self.origin, base.owner());
        let initial = owner.map(|owner| origin.initial_values(owner, name)).unwrap_or_default();
        let (own, mut found) = (&initial.values, Vec::new());
        // With one constructor that is given nothing, every instance is alike.
        if own.len() > 1 || initial.is_given || own.is_empty() && !base.is_param() {
            let names_kernel = self.aim != Aim::LocalHolder
                && (*ty == Ty::Text || !ty.is_known() || origin.resolver.holds_handles(ty) || initial.has_handle);
            let outer = std::mem::replace(&mut self.aim, if names_kernel { Aim::Holder } else { Aim::LocalHolder });
            let instances = self.sources(base);
            self.aim = outer;
            for (guard, instance) in instances {
                match instance.part(name) {
                    Some(value) => found.extend(self.under(&guard, value)),
                    None if (self.is_enough)(&instance) => found.push((guard, instance)),
                    None => {}
                }
            }
        }
        // The instance is unknown, so it may be any; but that is only worth saying if all of them are known.
        if found.is_empty() && initial.naming.iter().all(|&constructor| self.are_callers_known(constructor)) {
            found = self.of_all(own);
        }
        let writes = owner.map(|owner| origin.writes(owner, name)).unwrap_or_default();
        found.extend(self.of_all(writes.iter().filter(|write| !write.is_element).map(|write| &write.value)));
        distinct(found)
    }

    /// Whether every call of the function has been recognised as one, as far as its name can show.
    fn are_callers_known(&self, function: ItemId) -> bool {
        let Origin { resolver, graph, project, .. } = self.origin;
        resolver.index.named(&project.declaration(function).name).len() != 1 || {
            let seen: FxHashSet<_> = graph.call_sites(function).iter().map(|site| site.caller).collect();
            resolver.possible_callers(function).len() <= seen.len()
        }
    }

    fn element(&mut self, whole: &Value, base: &Value, index: Option<&Value>) -> Sources {
        let (position, mut found) = (index.and_then(Value::position), Vec::new());
        for (guard, list) in self.sources(base) {
            match (list.kind(), position.and_then(|position| list.nth(position))) {
                (_, Some(one)) => found.extend(self.under(&guard, one)),
                (Kind::List(list), None) => {
                    found.extend(Entry::values(&list.entries).into_iter().flat_map(|one| self.under(&guard, one)))
                }
                _ if (self.is_enough)(&list) => found.push((guard, list)),
                _ => found.push((guard, whole.clone())),
            }
        }
        if let Kind::Field { base, name, .. } = base.buffer().kind()
            && let Some(owner) = base.owner()
        {
            let writes = self.origin.writes(owner, name);
            found.extend(self.of_all(writes.iter().filter(|write| write.is_element).map(|write| &write.value)));
        }
        distinct(found)
    }
}

fn distinct(mut all: Sources) -> Sources {
    if all.len() > 1 {
        let mut seen = FxHashSet::default();
        all.retain(|(guard, value)| seen.insert((guard.key(), value.key())));
    }
    all
}
