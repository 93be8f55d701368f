//! Scalars that a graph has by value, and that the host changes between its replays.

use super::timeline::{Region, Timeline};
use super::{Captures, Chain};
use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::origin::owner_of;
use crate::analysis::reach::Distances;
use crate::analysis::trace::{Arm, Event, EventKind, Launch, Leave, Passing, Target, Variable};
use crate::analysis::value::{Entry, How, Key, Kind, Ty, Value};
use crate::model::api::Operation;
use crate::model::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

pub struct FrozenValue {
    pub argument: Span,
    /// The launch, as a sentence names it.
    pub work: String,
    pub change: Change,
    pub chain: Chain,
}

#[derive(Clone, Copy)]
pub struct Change {
    pub span: Span,
    pub replay: Span,
}

/// A field of any instance of a struct, or with an empty name a global.
type Place = (ItemId, Name);

/// One argument of one captured launch, in one trace.
pub(super) struct Captured {
    root: ItemId,
    argument: Span,
    /// The function that launches, and the kernel.
    launch: (ItemId, Value),
    chain: Chain,
    graphs: Vec<Key>,
    /// Those that it is computed from.
    places: Vec<Place>,
    is_from_caller: bool,
    /// What its own trace shows.
    change: Option<Change>,
}

/// A write of a place, in a function that replays one of `graphs`.
struct Sighting {
    place: Place,
    graphs: Vec<Key>,
    change: Change,
    /// The trace shows the replays around it. Otherwise the function is taken to be called again.
    is_repeated: bool,
    is_stale: bool,
}

impl Analysis<'_> {
    pub fn frozen_values(&self) -> Vec<FrozenValue> {
        const MOST_CALLS: u8 = 2;
        let Captures { roots, scalars, .. } = self.captures();
        if scalars.is_empty() {
            return Vec::new();
        }
        let replaying =
            self.functions_calling(|api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Replay));
        let replaying = self.spread(replaying, MOST_CALLS + 1);
        let scalars = self.scalars_for_focus(scalars, &replaying);
        let near = |seeds: Vec<ItemId>| BTreeSet::from_iter(self.spread(seeds, MOST_CALLS).into_keys());
        let watchers_of = |places: &FxHashSet<Place>| {
            let near_writers = near(places.iter().flat_map(|place| self.writers_of(place)).collect());
            Vec::from_iter(near_writers.into_iter().filter(|id| replaying.contains_key(id)))
        };
        let callers = |wanted: &dyn Fn(&Captured) -> bool| {
            near(scalars.iter().filter(|it| wanted(it)).map(|it| it.root).collect())
        };

        // A caller may pass the value, or keep the graph.
        let mut more = callers(&|it| it.is_from_caller);
        more.retain(|id| replaying.contains_key(id));
        if !watchers_of(&self.written_places(scalars.iter().copied())).is_empty() {
            more.append(&mut callers(&|it| !self.written_places([it]).is_empty()));
        }
        let more = Vec::from_iter(more.into_iter().filter(|id| !roots.contains(id)));
        let more = self.in_timelines(&more, |timeline| timeline.captured_scalars());
        let captured: Vec<_> = scalars.into_iter().chain(&more).collect();

        let places = self.written_places(captured.iter().copied());
        let graphs = captured.iter().flat_map(|it| it.graphs.iter().copied()).collect();
        let sightings = self.in_timelines(&watchers_of(&places), |timeline| timeline.sightings(&places, &graphs));

        let frozen = captured.iter().filter_map(|it| {
            let change = it.change.or_else(|| stale_change(it, &captured, &sightings))?;
            Some(FrozenValue {
                argument: it.argument,
                work: self.name_of_launch(&it.launch.1, it.launch.0),
                change,
                chain: it.chain.clone(),
            })
        });
        frozen.collect()
    }

    /// Those whose finding could have an end in the focus: the launch, the way there, the change or the replay.
    fn scalars_for_focus<'c>(&self, all: &'c [Captured], replaying: &Distances) -> Vec<&'c Captured> {
        if replaying.keys().any(|&function| self.is_in_focus(function)) {
            return all.iter().collect();
        }
        let has_rust = self.focus_names_rust();
        let is_written_in_focus = |place: &Place| {
            (has_rust || self.index.language(place.0) == Language::Cuda)
                && self.writers_of(place).into_iter().any(|writer| self.is_in_focus(writer))
        };
        let touches = |it: &&Captured| {
            let mut ends = it.chain.spans().chain([it.argument]).chain(it.change.map(|change| change.span));
            ends.any(|end| self.focus.needs(end.file)) || it.places.iter().any(is_written_in_focus)
        };
        let arguments: FxHashSet<_> = all.iter().filter(touches).map(|it| it.argument).collect();
        all.iter().filter(|it| arguments.contains(&it.argument)).collect()
    }

    /// Whether the function has failed before this write if there is a graph, as a careful setter does.
    fn refuses_while_captured(&self, write: &Event) -> bool {
        let has_graph = |condition: &str| {
            (condition.contains("graph") || condition.contains("captur"))
                && !["!", "is_none", "== null", "== NULL", "let "].iter().any(|denial| condition.contains(denial))
        };
        let refuses = |arm: &Arm| matches!(arm.leaves, Some(Leave::Fail | Leave::Panic));
        self.full_trace(write.home).events.iter().any(|event| {
            matches!(&event.kind, EventKind::Branch(branch) if event.span.end <= write.span.start
            && !branch.is_implied
            && branch.arms.first().is_some_and(refuses)
            && has_graph(self.project.sources.text(branch.condition_span)))
        })
    }

    fn written_places<'c>(&self, scalars: impl IntoIterator<Item = &'c Captured>) -> FxHashSet<Place> {
        let mut places: FxHashSet<_> = scalars.into_iter().flat_map(|scalar| scalar.places.iter().cloned()).collect();
        places.retain(|place| !self.writers_of(place).is_empty());
        places
    }

    fn writers_of(&self, (owner, field): &Place) -> Vec<ItemId> {
        let writes = if field.is_empty() { self.writes_of_global(*owner) } else { self.writes(*owner, field) };
        writes.iter().map(|write| write.function).filter(|&writer| !self.is_constructor(writer, *owner)).collect()
    }
}

/// One trace may know where the argument comes from, and another where the graph goes.
fn stale_change(scalar: &Captured, all: &[&Captured], sightings: &[Sighting]) -> Option<Change> {
    let views = || {
        all.iter().filter(|other| other.argument == scalar.argument && other.chain.calls.ends_with(&scalar.chain.calls))
    };
    let is_its = |it: &&Sighting| {
        scalar.places.contains(&it.place)
            && views().any(|view| view.graphs.iter().any(|graph| it.graphs.contains(graph)))
    };
    let is_refuted = |guess: &Sighting| {
        sightings.iter().any(|it| it.is_repeated && !it.is_stale && it.change.span == guess.change.span)
    };
    sightings.iter().filter(is_its).find(|it| it.is_stale && (it.is_repeated || !is_refuted(it))).map(|it| it.change)
}

impl Timeline<'_> {
    pub(super) fn captured_scalars(&self) -> Vec<Captured> {
        let mut found = Vec::new();
        for (at, event, region) in self.captured() {
            let EventKind::Launch(launch) = &event.kind else { continue };
            let mut scalars = Vec::new();
            add_scalars(launch.arguments.as_deref().unwrap_or_default(), launch, &mut scalars);
            for (value, argument) in scalars.into_iter().filter(|_| self.is_recorded(at, region)) {
                let parts = inputs(value);
                let places = parts.iter().flat_map(|part| self.places_in(part, at, argument)).collect();
                found.push(Captured {
                    root: self.trace.function,
                    argument: self.in_launcher(at, argument),
                    launch: (event.home, launch.function.clone()),
                    chain: self.chain(at, region),
                    graphs: self.marks_of(region),
                    places,
                    is_from_caller: parts.iter().any(|part| matches!(part.kind(), Kind::Param { .. })),
                    change: self.own_change(&parts, (at, argument), region),
                });
            }
        }
        found
    }

    /// Where the launching function uses an argument that it only passes on from its caller.
    fn in_launcher(&self, at: usize, argument: Span) -> Span {
        let event = self.steps[at].event;
        let function = self.analysis.project.item(event.home);
        let find = || {
            let call = self.path(at).find_map(|step| match &self.steps[step].event.kind {
                EventKind::Call(call) if matches!(call.target, Target::Function(callee) if callee == event.home) => {
                    Some(call)
                }
                _ => None,
            })?;
            let body = function.function()?.body.as_ref()?.get();
            // C++ has no parameter for the receiver.
            let mut passed = body.params.iter().rev().zip(call.arg_spans.iter().rev());
            let (Pattern::Bind(param), _) = passed.find(|&(_, &span)| span == argument)? else { return None };
            let mut last = None;
            body.value.walk(&mut |expr| {
                if matches!(expr.kind, ExprKind::Local(local) if local == *param) && expr.span.start < event.span.end {
                    last = Some(expr.span);
                }
            });
            last
        };
        if function.span.contains(argument) { argument } else { find().unwrap_or(argument) }
    }

    /// The fields and globals that hold `value`. A struct that is passed whole holds all its fields.
    fn places_in(&self, value: &Value, at: usize, argument: Span) -> Vec<Place> {
        let fields = value.ty.definition().and_then(|id| match &self.analysis.project.item(id).kind {
            ItemKind::Record(record) => Some(record.get().fields.iter().map(move |field| (id, field.name.clone()))),
            _ => None,
        });
        // A field of a struct that this trace has built has the value that it was given.
        let built = self.trace.constructed.iter().filter_map(|record| match record.kind() {
            Kind::Record { definition: Some(owner), fields, .. } => {
                Some(fields.iter().map(move |(name, _)| (*owner, name.clone())))
            }
            _ => None,
        });
        let is_read = |(_, name): &Place| {
            self.text(argument).ends_with(&format!(".{name}")) && self.steps[at].event.home == self.trace.function
        };
        place_of(value).into_iter().chain(fields.into_iter().flatten()).chain(built.flatten().filter(is_read)).collect()
    }

    /// A change of a variable or a parameter among `parts`.
    fn own_change(&self, parts: &[&Value], (at, argument): (usize, Span), region: &Region) -> Option<Change> {
        let has = |value: &Value| parts.iter().any(|part| part.key() == value.key());
        // Another variable may have begun with the same value.
        let is_named = |variable: &&Variable| {
            let calls = self
                .path(at)
                .map(|step| self.steps[step].event)
                .filter(|event| matches!(event.kind, EventKind::Call(_)));
            let mut uses = calls.map(|event| event.span).chain(parts.iter().map(|part| part.span)).chain([argument]);
            let is_hidden = matches!(variable.value.kind(), Kind::Derived { how: How::Varying, .. });
            is_hidden && has(&variable.value)
                || inputs(&variable.value).into_iter().take(if is_hidden { 2 } else { 1 }).any(has)
                    && uses.any(|span| has_word(self.text(span), &variable.name))
        };
        let variables: Vec<_> = region.variables.iter().filter(is_named).collect();
        // A replay on the path that does not capture launches what an earlier round has kept.
        let is_its = |&(replay, graph): &(usize, &Value)| {
            region.gives(graph)
                || self.regions.len() == 1
                    && self.is_captured_once(region, 0, replay)
                    && !self.steps[replay].known.allows(&self.steps[region.begin].known)
        };
        let replays: Vec<_> = self.replays().filter(is_its).map(|(replay, _)| replay).collect();
        replays.iter().find_map(|&replay| {
            let assigned = variables.iter().find_map(|variable| self.assignment_between(variable, replay, &replays));
            let span = assigned
                .or_else(|| self.change_by_round(&has, replay, region))
                .or_else(|| self.change_by_caller(parts, replay, region))?;
            Some(Change { span, replay: self.steps[replay].event.span })
        })
    }

    /// An assignment in a loop around the replay, or between an earlier one and it.
    fn assignment_between(&self, variable: &Variable, replay: usize, replays: &[usize]) -> Option<Span> {
        let site = |step: usize| self.site_in(step, variable.function);
        let loops = self
            .loops_around(replay)
            .filter(|&repeat| !self.regions.iter().any(|region| self.encloses(repeat, region.begin)));
        let loops = loops.map(|repeat| (self.inside(repeat), Some(self.steps[repeat].event.span)));
        let earlier = replays
            .iter()
            .filter(|&&earlier| earlier < replay && self.steps[earlier].known.allows(&self.steps[replay].known));
        let gaps =
            earlier.map(|&earlier| (earlier..replay, site(earlier).zip(site(replay)).map(|(from, to)| from.to(to))));
        loops.chain(gaps).find_map(|(steps, code)| {
            let assignment =
                variable.assignments.iter().find(|&&assignment| code.is_some_and(|code| code.contains(assignment)))?;
            self.keeps_graph(steps, replay).then_some(*assignment)
        })
    }

    /// A loop that captures in its first round and replays in all, with a value of that round.
    fn change_by_round(&self, has: &impl Fn(&Value) -> bool, replay: usize, region: &Region) -> Option<Span> {
        self.loops_around(replay).filter(|&repeat| self.encloses(repeat, region.begin)).find_map(|at| {
            let (event, EventKind::Loop(repeat)) = (self.steps[at].event, &self.steps[at].event.kind) else {
                return None;
            };
            let is_stale = repeat.varying.iter().any(has) && self.keeps_graph(self.inside(at), replay);
            is_stale.then(|| self.head(event.span, None))
        })
    }

    /// A function that captures on its first call and replays on all, with a parameter that a caller's loop varies.
    fn change_by_caller(&self, parts: &[&Value], replay: usize, region: &Region) -> Option<Span> {
        let is_varying = |value: &Value| matches!(value.kind(), Kind::Derived { how: How::Varying | How::Round, .. });
        let positions = parts
            .iter()
            .filter_map(|part| if let Kind::Param { index, .. } = part.kind() { Some(*index) } else { None });
        let is_lazy = || self.is_captured_once(region, 0, replay) && self.keeps_graph(0..self.steps.len(), replay);
        positions.filter(|_| is_lazy()).find_map(|position| {
            let sites = self.analysis.call_sites(self.trace.function);
            let varies = |arg: &Value| inputs(arg).into_iter().any(is_varying);
            sites.iter().find(|site| site.args.get(position).is_some_and(varies)).map(|site| site.span)
        })
    }

    fn sightings(&self, places: &FxHashSet<Place>, known: &FxHashSet<Key>) -> Vec<Sighting> {
        let writes: Vec<_> = (0..self.steps.len())
            .filter(|&at| self.steps[at].region.is_none() && !self.steps[at].follows_error)
            .flat_map(|at| self.writes_at(at, places))
            .collect();
        let mut found = Vec::new();
        for (replay, graph) in self.replays().filter(|_| !writes.is_empty()) {
            let graphs = self.analysis.graphs_behind(graph, known);
            for (at, place, span) in writes.iter().filter(|_| !graphs.is_empty()) {
                let repeat = self
                    .loops_around(replay)
                    .find(|&repeat| self.encloses(repeat, *at))
                    .map(|repeat| self.inside(repeat));
                let earlier = self
                    .replays()
                    .find(|&(earlier, other)| earlier < *at && *at < replay && other.key() == graph.key());
                let repeated = repeat.or(earlier.map(|(earlier, _)| earlier..replay));
                let outlives_call = || {
                    inputs(graph)
                        .iter()
                        .any(|part| matches!(part.kind(), Kind::Field { .. } | Kind::Item(_) | Kind::Param { .. }))
                };
                let Some(steps) = repeated.clone().or_else(|| outlives_call().then_some(0..self.steps.len())) else {
                    continue;
                };
                let mut captures = self.regions.iter().filter(|region| steps.contains(&region.begin));
                let is_stale = captures.all(|region| self.is_captured_once(region, steps.start, *at))
                    && self.keeps_graph(steps, replay);
                let change = Change { span: *span, replay: self.steps[replay].event.span };
                found.push(Sighting {
                    place: place.clone(),
                    graphs: graphs.clone(),
                    change,
                    is_repeated: repeated.is_some(),
                    is_stale,
                });
            }
        }
        found
    }

    /// What the step writes among `places`. A setter is not followed, so its own trace is asked.
    fn writes_at(&self, at: usize, places: &FxHashSet<Place>) -> Vec<(usize, Place, Span)> {
        let written = |event: &Event| match &event.kind {
            EventKind::Store { place, .. } => {
                let place = place_of(place).filter(|place| places.contains(place))?;
                (!self.analysis.refuses_while_captured(event)).then_some((at, place, event.span))
            }
            _ => None,
        };
        match &self.steps[at].event.kind {
            EventKind::Call(call)
                if let (Target::Function(callee), []) = (&call.target, &call.events[..])
                    && places.iter().any(|place| self.analysis.writers_of(place).contains(callee)) =>
            {
                let trace = self.analysis.trace(*callee);
                let setter = Timeline::of(self.analysis, &trace);
                let sets_flag =
                    |event: &Event| matches!(&event.kind, EventKind::Store { value, .. } if value.ty == Ty::BOOL);
                let is_plain = setter.regions.is_empty()
                    && setter.keeps_graph(0..setter.steps.len(), 0)
                    && !trace.own_events().any(sets_flag);
                trace.own_events().filter(|_| is_plain).filter_map(written).collect()
            }
            _ => Vec::from_iter(written(self.steps[at].event)),
        }
    }
}

/// The arguments that are copied into the graph and are no address.
fn add_scalars<'v>(entries: &'v [Entry], launch: &Launch, found: &mut Vec<(&'v Value, Span)>) {
    for entry in entries {
        match entry {
            Entry::One(value, span) => {
                let value = match value.kind() {
                    Kind::Address(target) if launch.passing == Passing::Addresses => target,
                    _ => value,
                };
                let is_address = matches!(value.kind(), Kind::View { .. } | Kind::Memory(_) | Kind::Address(_));
                found.extend(
                    (!is_address && (value.ty.is_number() || value.ty.definition().is_some()))
                        .then_some((value, *span)),
                );
            }
            Entry::Fork(arms) => arms.iter().for_each(|(_, entries)| add_scalars(entries, launch, found)),
            Entry::Many(_) => {}
        }
    }
}

/// The value and those that it is computed from, down to the places that hold them.
fn inputs(value: &Value) -> Vec<&Value> {
    let mut parts = Vec::new();
    value.walk(&mut |part| {
        parts.push(part);
        !matches!(
            part.kind(),
            Kind::Field { .. } | Kind::View { .. } | Kind::Derived { how: How::Size | How::Round, .. }
        )
    });
    parts
}

fn place_of(value: &Value) -> Option<Place> {
    match value.kind() {
        Kind::Field { base, name } => Some((owner_of(base)?, name.clone())),
        Kind::Item(id) => Some((*id, Name::default())),
        _ => None,
    }
}
