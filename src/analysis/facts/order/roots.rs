//! The functions whose passes may hold a race, and the calls that are unfolded to see it.
//!
//! A function is *open* while it leaves work that a caller could race with. Only open functions are climbed from.

use super::pairs::pool_of;
use super::schedule::{Precedence, Schedule, Way};
use super::sides::Sides;
use super::streams::{choices, identity};
use super::touches::{Touch, may_point};
use super::uses::Watched;
use super::{Hazard, Order, Race, outside_call};
use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use crate::analysis::resolve::api::order::ORDER;

/// One search for races.
struct Search<'s> {
    order: &'s Order<'s>,
    hazard: Hazard,
    holders: &'s Holders,
    sides: Sides,
    open: BTreeSet<ItemId>,
    /// Those of them that order two streams, themselves or in a callee.
    ordering: BTreeSet<ItemId>,
}

/// The search from one function.
struct Root<'s> {
    search: &'s Search<'s>,
    function: ItemId,
    /// The streams that it takes for two, and what it takes them from.
    ordered: FxHashSet<Key>,
    /// The libraries' handles that it gives a side stream, and what holds them.
    handles: FxHashSet<Key>,
    /// Its summary, with the calls unfolded that may start such work.
    work: Arc<Summary>,
}

impl Order<'_> {
    pub fn races(&self, hazard: Hazard) -> Vec<Race> {
        let holders = self.holders();
        let (seeds, sides) = match hazard {
            Hazard::OtherStream => self.side_streams(),
            Hazard::Host if holders.users.is_empty() && !self.copies_pinned_type() => Default::default(),
            Hazard::Host => ([&holders.users[..], &self.queued_copiers()].concat(), Sides::default()),
        };
        let (open, ordering) = Default::default();
        let mut search = Search { order: self, hazard, holders: &holders, sides, open, ordering };
        let (mut level, mut roots) = (self.resolver.host_functions(seeds), Vec::new());
        while !level.is_empty() {
            let key = search.key();
            let opened = in_parallel(&level, |&root| {
                let judge = || {
                    Some(search.at(root)).filter(|it| it.is_open() && it.is_narrow()).map(|it| !it.ordered.is_empty())
                };
                self.tables.openness.get((root, hazard, key), judge).map(|orders| (root, orders))
            });
            search.ordering.extend(opened.iter().filter(|(_, orders)| *orders).map(|(root, _)| root));
            let opened = Vec::from_iter(opened.into_iter().map(|(root, _)| root));
            search.open.extend(&opened);
            roots.append(&mut level);
            level = self.graph.callers(&opened, |caller| !search.open.contains(&caller));
        }
        let key = search.key();
        let mut found = in_parallel(&self.resolver.host_functions(roots), |&root| {
            let races = self.tables.races.get((root, hazard, key), || search.at(root).races().into());
            races.iter().map(|race| (race.wait.1 != root, race.clone())).collect::<Vec<_>>()
        });
        // The function that lacks the wait has the best names for it, so its callers come later.
        found.sort_by_key(|&(is_from_caller, _)| is_from_caller);
        one_for_each_wait(found.into_iter().map(|(_, race)| race))
    }

    /// Whether a library's pinned buffer may be copied, though the project allocates none.
    fn copies_pinned_type(&self) -> bool {
        let names_one = |unit| self.resolver.apis.pinned_types().any(|name| self.project.names(unit, name));
        // The alias of a vector with a library's allocator may lie in any header.
        let names_allocator = |unit| self.project.names(unit, "allocator") && self.project.names(unit, "pinned");
        self.queued_copiers().iter().any(|copier| names_one(copier.unit))
            || self.project.units_in(Language::Cuda).any(names_allocator)
    }
}

impl Search<'_> {
    fn key(&self) -> Key {
        Key::of((self.holders.key, &self.sides, &self.open, &self.ordering))
    }

    fn at(&self, root: ItemId) -> Root<'_> {
        let (ordered, work) = (self.ordered_in(root), self.order.host.summary(root));
        let mut found = Root { search: self, function: root, ordered, handles: Default::default(), work };
        found.add_handles();
        loop {
            found.work = found.with_work();
            if !found.add_handles() {
                return found;
            }
        }
    }

    fn ordered_in(&self, root: ItemId) -> FxHashSet<Key> {
        if self.hazard == Hazard::Host {
            return FxHashSet::default();
        }
        self.order.ordered_in(root).iter().copied().chain(self.order.ordered_below(root, &self.ordering)).collect()
    }
}

impl Root<'_> {
    fn is_side(&self, stream: &Value) -> bool {
        // The list that it is picked from may lie in another, or in an object.
        let is_member = matches!(handle_of(stream).kind(), Kind::Element { .. });
        let (mut holders, sides) = (handle_of(stream).holders().take(2 + usize::from(is_member)), &self.search.sides);
        self.search.order.streams().is_new(stream)
            || self.search.order.streams().is_in_new_pool(stream)
            || self.search.order.is_of_slot(handle_of(stream))
            || self.ordered.contains(&pool_of(handle_of(stream)))
            || holders.any(|holder| {
                sides.is_variable_with_one(holder) || holder.place().is_some_and(|place| sides.places.contains(&place))
            })
    }

    /// Whether it is a side stream that no library keeps in order.
    fn is_own_lane(&self, stream: &Value) -> bool {
        self.is_side(stream) && !self.search.order.is_tracked(&Stream::given(stream.clone()))
    }

    /// Whether its work so far gives a side stream to any more handles.
    fn add_handles(&mut self) -> bool {
        let (known, mut found) = (self.handles.len(), Vec::new());
        if self.search.hazard == Hazard::OtherStream {
            walk(&self.work.events, &mut |event| {
                if let Some((name, [handle, stream], _)) = outside_call(self.search.order.project, event)
                    && ORDER.stream_setters.has(name)
                    && self.is_side(stream)
                {
                    found.extend(handle.holders().map(Value::key));
                }
            });
        }
        self.handles.extend(found);
        self.handles.len() > known
    }

    fn is_shared(&self, pointer: &Value) -> bool {
        let Search { order, holders, .. } = self.search;
        may_point(pointer) && order.is_shared(holders, &order.region(holders, pointer, None).buffer)
    }

    /// Whether the call may start the work that a race begins or ends with, or make its streams.
    fn starts_work(&self, call: &Call, callee: ItemId) -> bool {
        let is_suspect = |arg: &Value| match self.search.hazard {
            Hazard::Host => self.is_shared(arg) || self.search.order.is_of_shared_kind(self.search.holders, arg),
            Hazard::OtherStream if self.handles.contains(&arg.buffer().key()) => true,
            // Its type says nothing where there are two of one struct, each with a stream.
            Hazard::OtherStream
                if let Kind::Record { fields, .. } = arg.buffer().kind()
                    && self.search.order.resolver.carries_addresses(&arg.buffer().ty)
                    && fields.iter().any(|(_, field)| self.is_own_lane(field)) =>
            {
                true
            }
            Hazard::OtherStream if let Kind::List(pool) = arg.buffer().kind() => {
                Entry::values(&pool.entries).into_iter().any(|one| self.is_own_lane(one))
            }
            Hazard::OtherStream => choices(arg).iter().any(|(_, one)| self.is_own_lane(one)),
        };
        let gives_several = || {
            self.search.hazard == Hazard::OtherStream
                && matches!(call.result.ty, Ty::Tuple(_))
                && self.search.order.streams().makers.binary_search(&callee).is_ok()
        };
        let sets_stream = || {
            let project = self.search.order.project;
            let is_setter = |name| project.item(callee).function().is_some_and(|it| it.mentions(Mention::call(name)));
            call.args.len() > 1 && ORDER.stream_setters.iter().any(is_setter)
        };
        self.search.open.contains(&callee)
            || gives_several()
            || (self.search.order.resolver.may_reach(callee, Reach::Gpu) || sets_stream())
                && call.args.iter().any(is_suspect)
    }

    fn is_suspect(&self, schedule: &Schedule, touch: &Touch) -> bool {
        match (self.search.hazard, schedule.stream(touch.step)) {
            _ if touch.is_host() => false,
            (Hazard::Host, _) => schedule.is_on_shared(touch),
            (Hazard::OtherStream, stream) if identity(&stream) == identity(&Stream::Omitted) => {
                self.search.sides.has_default
            }
            (Hazard::OtherStream, Stream::Given(given)) => choices(&given)
                .into_iter()
                .any(|(_, one)| self.is_side(&one) && !self.search.order.tracks(&Stream::given(one), &touch.buffer)),
            _ => false,
        }
    }

    fn with_work(&self) -> Arc<Summary> {
        let graph = self.search.order.graph;
        let replays = self.search.hazard == Hazard::Host && graph.reaches(self.function, Goal::Replay);
        let records = |callee| replays && graph.reaches(callee, Goal::Capture);
        let wanted = |call: &Call, callee| self.starts_work(call, callee) || self.orders(callee) || records(callee);
        self.search.order.host.unfolded_for(self.function, &[], View::Work, &wanted)
    }

    /// Whether it matters which streams the callee orders. For the host, that it may wait is enough.
    fn orders(&self, callee: ItemId) -> bool {
        self.search.hazard == Hazard::OtherStream && self.search.order.only_orders(callee)
    }

    fn is_open(&self) -> bool {
        let summary = &self.work;
        let schedule = Schedule::new(self.search.order, self.search.holders, summary);
        let is_outer = |value: &Value| value.is_global() || value.holders().any(Value::is_param);
        let is_visible =
            |buffer: &Value| is_outer(buffer) || summary.result.ty != Ty::Void && holds(&summary.result, buffer);
        let is_pending = |step: usize| {
            schedule.precedence((step, &schedule.stream(step)), None, None, Way::Onward) == Precedence::None
        };
        let mut asked = FxHashSet::default();
        schedule
            .touches
            .iter()
            .rev()
            .filter(|touch| (is_visible(&touch.buffer) || is_outer(&touch.holder)) && self.is_suspect(&schedule, touch))
            .filter(|touch| asked.insert(touch.step))
            .any(|touch| match self.search.hazard {
                Hazard::Host => schedule.start_of(touch.step).is_some_and(is_pending),
                Hazard::OtherStream => schedule.is_exposed(touch.step) || is_pending(touch.step),
            })
    }

    /// Each caller would hold all of its work again, and so would theirs.
    fn is_narrow(&self) -> bool {
        self.search.order.resolver.possible_callers(self.function).is_empty()
            || self.allows(self.function, self.work.all_events().len())
    }

    fn allows(&self, callee: ItemId, width: usize) -> bool {
        let order = self.search.order;
        order.resolver.gaps.allow(Limit::Schedule, width, order.project.item(callee).name_span)
    }

    /// The callees that its work unfolds, and those of the others that would be too wide with all uses of the buffers.
    fn starters_and_wide(&self, watched: &Watched) -> [FxHashSet<ItemId>; 2] {
        let [mut starters, mut wide] = [FxHashSet::default(), FxHashSet::default()];
        walk(&self.work.events, &mut |event| match event.call() {
            Some(call) if call.is_followed => starters.extend(call.callees()),
            Some(call) => wide.extend(call.callees().iter().filter(|&&callee| {
                !self.allows(callee, self.search.order.width_for_any(self.search.holders, call, callee, watched))
            })),
            None => {}
        });
        [starters, wide]
    }

    fn races(&self) -> Vec<Race> {
        let order = self.search.order;
        let schedule = Schedule::new(order, self.search.holders, &self.work);
        // The function's own memory is cheap to follow, whichever stream is the main one.
        let is_own = |touch: &Touch| {
            self.search.sides.has_both
                && identity(&schedule.stream(touch.step)) == identity(&Stream::Omitted)
                && touch.buffer.alternatives().iter().all(|(_, one)| matches!(one.kind(), Kind::Memory(Space::Device)))
        };
        let suspects = schedule.touches.iter().filter(|touch| self.is_suspect(&schedule, touch) || is_own(touch));
        let watched: Watched = suspects.flat_map(|touch| [&touch.buffer, &touch.holder]).collect();
        if watched.is_empty() {
            return if self.search.hazard == Hazard::OtherStream {
                schedule.races(self.search.hazard)
            } else {
                Vec::new()
            };
        }
        let [starters, wide] = self.starters_and_wide(&watched);
        let matters = |call: &Call, callee| {
            order.graph.reaches(callee, Goal::Capture)
                || self.search.hazard == Hazard::Host && order.graph.reaches(callee, Goal::Replay)
                || order.may_use_any(self.search.holders, call, callee, &watched)
                || order.resolver.may_reach(callee, Reach::Gpu) && watched.are_given_by(call)
                || self.orders(callee)
        };
        // Any other callee's work on buffers that are not watched is searched from that callee.
        let wanted = |call: &Call, callee| {
            starters.contains(&callee) && self.starts_work(call, callee)
                || !wide.contains(&callee) && matters(call, callee)
        };
        let (races, mut deciding) = self.races_with(&wanted);
        deciding.retain(|&callee| !wide.contains(&callee) && self.allows(callee, order.width_for_waits(callee)));
        if deciding.is_empty() {
            return races;
        }
        let waiting = order.waiting_below(deciding);
        self.races_with(&|call, callee| waiting.contains(&callee) || wanted(call, callee)).0
    }

    /// Also gives the callees whose waits, once they are seen, may prove to order less than has been assumed.
    fn races_with(&self, wanted: &dyn Fn(&Call, ItemId) -> bool) -> (Vec<Race>, Vec<ItemId>) {
        let order = self.search.order;
        let summary = order.host.unfolded_for(self.function, &[], View::Work, wanted);
        let schedule = Schedule::new(order, self.search.holders, &summary);
        let (races, steps) = (schedule.races(self.search.hazard), schedule.deciding_calls.take());
        (races, steps.into_iter().flat_map(|step| schedule.event(step).unfollowed_callees()).copied().collect())
    }
}

/// A use in a helper may lack a wait in several callers. The first is reported at the use, and the others at their calls.
fn one_for_each_wait(races: impl Iterator<Item = Race>) -> Vec<Race> {
    let mut waits = FxHashMap::<Span, Vec<Span>>::default();
    let place = |mut race: Race| {
        let (known, wait) = (waits.entry(race.later.span).or_default(), race.wait.0);
        let is_first = known.is_empty();
        (!known.contains(&wait)).then(|| known.push(wait))?;
        race.later.span = if is_first { race.later.span } else { wait };
        Some(race)
    };
    races.filter_map(place).collect()
}

/// Whether `whole` is the buffer or has it inside.
fn holds(whole: &Value, buffer: &Value) -> bool {
    let mut is_found = false;
    whole.walk(&mut |part| {
        is_found |= part.key() == buffer.key();
        matches!(part.kind(), Kind::Record { .. } | Kind::List(_) | Kind::Choice(_) | Kind::View { .. })
    });
    is_found
}
