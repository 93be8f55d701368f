//! Side streams: all but the one that is used most. Each race has one, so a search starts where they are used.

use super::Order;
use super::pairs::{ordered_by_hand, pool_of};
use super::streams::{Source, identity};
use super::waits::stream_of;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::{ORDER, Ordering};

#[derive(Default, Hash)]
pub struct Sides {
    /// The fields and globals that hold one.
    pub places: BTreeSet<Place>,
    /// The C++ classes of which each object makes one. Those of a function's own variables count.
    classes: BTreeSet<ItemId>,
    /// The default stream is one.
    pub has_default: bool,
    /// The project uses both the default stream and one that it does not wait for.
    pub has_both: bool,
}

impl Sides {
    /// Whether the value is a variable with a stream of its own inside.
    pub fn is_variable_with_one(&self, value: &Value) -> bool {
        matches!(value.kind(), Kind::Opaque)
            && !value.is_global()
            && value.ty.definition().is_some_and(|class| self.classes.contains(&class))
    }
}

/// Streams, by their identities.
type Used = FxHashMap<Key, Stream>;

/// In a project that uses both the default stream and one that it does not wait for, the kind that most work is on.
#[derive(Clone, Copy, PartialEq)]
enum Main {
    Default,
    NonBlocking,
}

impl Order<'_> {
    /// The functions to start from, and the side streams.
    pub(super) fn side_streams(&self) -> (Vec<ItemId>, Sides) {
        let streams = self.streams();
        let recording = ORDER.orderings.iter().filter(|entry| matches!(entry.does, Ordering::Record));
        let names = recording.flat_map(|entry| entry.call.iter());
        let recorders =
            self.resolver.gpu_code_with(names.flat_map(|name| [Mention::call(name), Mention::method(name)]));
        let recorders = self.graph.climb(recorders, |function| self.only_orders(function));
        let mut seeds =
            in_parallel(&recorders, |&function| (!self.ordered_in(function).is_empty()).then_some(function));
        seeds.extend(&streams.makers);
        if seeds.is_empty() {
            return Default::default();
        }
        let is_fill = |api: Api| matches!(api, Api::Operation(entry) if entry.kind == Operation::Fill);
        let workers =
            [&self.linker.launch_homes()[..], &self.queued_copiers(), &self.resolver.functions_calling(is_fill)];
        let workers = self.resolver.host_functions(workers.concat());
        let is_download =
            |api: Api| matches!(api, Api::Copy(entry) if entry.direction != Some(Direction::HostToDevice));
        let downloaders =
            if streams.has_non_blocking() { self.resolver.functions_calling(is_download) } else { Vec::new() };
        let users = self.resolver.host_functions([&workers[..], &downloaders].concat());
        let used = in_parallel(&users, |&function| [(function, own_streams(&self.host.summary(function)))]);
        let is_on_default = |all: &Used| identity(&Stream::Omitted).is_some_and(|key| all.contains_key(&key));
        let has_both = streams.has_non_blocking() && used.iter().any(|(_, all)| is_on_default(all));
        let main = has_both.then(|| self.main_stream(&workers)).flatten();
        let is_of_class = |place: &&Place| self.project.language(place.0.unit) == Language::Cuda;
        let own = streams.places.iter().filter(is_of_class).filter(|place| self.is_made_for_each(place));
        let classes = own.map(|&(class, _)| class).collect();
        let sides =
            Sides { places: self.side_places(main), classes, has_both, has_default: main == Some(Main::NonBlocking) };
        let is_of_slot = |stream: &Stream| matches!(stream, Stream::Given(given) if self.is_of_slot(handle_of(given)));
        let is_seed = |all: &Used| all.len() > 1 || has_both && is_on_default(all) || all.values().any(is_of_slot);
        seeds.extend(used.iter().filter(|(_, all)| is_seed(all)).map(|(function, _)| function));
        seeds.extend(sides.places.iter().flat_map(|place| self.origin.possible_holders(place)));
        if !sides.places.is_empty() && !streams.are_all_tracked() {
            seeds.extend(self.handle_users());
        }
        seeds.extend(sides.classes.iter().flat_map(|&class| self.origin.possible_readers(class, "")));
        (seeds, sides)
    }

    /// The functions that may put a copy on a stream.
    pub(super) fn queued_copiers(&self) -> Vec<ItemId> {
        self.resolver.functions_calling(|api| matches!(api, Api::Copy(entry) if entry.stream.is_some()))
    }

    /// `None` unless half of the `workers` are shown to start on one kind.
    fn main_stream(&self, workers: &[ItemId]) -> Option<Main> {
        let kinds = in_parallel(workers, |&function| {
            let summary = self.host.summary(function);
            let stream = summary.own_events().map(stream_of).find(|stream| !matches!(stream, Stream::None))?;
            Some(match self.sources_of(&stream) {
                Some(all) if all.iter().all(|source| *source == Source::Default) => Some(Main::Default),
                _ => self.run_side_by_side(&stream, &Stream::Omitted, false).then_some(Main::NonBlocking),
            })
        });
        let is_main = |kind: &Main| 2 * kinds.iter().filter(|its| **its == Some(*kind)).count() >= kinds.len();
        [Main::Default, Main::NonBlocking].into_iter().find(is_main)
    }

    fn side_places(&self, main: Option<Main>) -> BTreeSet<Place> {
        let mut places = self.streams().places.clone();
        let owners: BTreeSet<_> = places.iter().map(|&(owner, _)| owner).collect();
        places.extend(owners.into_iter().flat_map(|owner| self.twin_fields(owner)));
        places.extend(self.paired_fields());
        let (mut sides, mut lone) = (BTreeSet::new(), Vec::new());
        for alike in Vec::from_iter(places).chunk_by(|one, other| one.0 == other.0) {
            let (owner, held) = (alike[0].0, self.streams_in(alike[0].0));
            // Raw handles do not show in the types.
            let held = if alike[0].1.is_empty() { held } else { held.max(alike.len()) };
            let (mut own, is_beside_default) = (alike.to_vec(), main == Some(Main::Default));
            if held > 1 || is_beside_default || self.resolver.fields_of(owner).is_empty() {
                own.sort_by_cached_key(|(_, field)| self.origin.possible_readers(owner, field).len());
                if !is_beside_default && self.ends_with_main(&own, held) {
                    own.pop();
                }
                sides.extend(own);
            } else {
                lone.extend(own);
            }
        }
        sides.extend(self.lone_sides(&lone));
        sides.retain(|(owner, name)| {
            let field = self.resolver.fields_of(*owner).iter().find(|field| field.name == *name);
            let span = field.map_or(self.project.item(*owner).name_span, |field| field.span);
            // A pool's users are those of all its members.
            self.streams().are_all_tracked()
                || self.is_pool_in(*owner, name)
                || self.resolver.gaps.allow(Limit::Streams, self.origin.possible_readers(*owner, name).len(), span)
        });
        sides
    }

    /// Whether the busiest of a struct's `fields`, which is the last, is its main stream: it is no pool, and the others
    /// account for the rest of the `held` streams, where a pool counts as two.
    fn ends_with_main(&self, fields: &[Place], held: usize) -> bool {
        let is_pool = |(owner, field): &&Place| self.is_pool_in(*owner, field);
        held == fields.len() + fields.iter().filter(is_pool).count()
            && fields.last().is_some_and(|last| !is_pool(&last))
    }

    fn is_pool_in(&self, owner: ItemId, field: &Name) -> bool {
        is_pool(&self.resolver.field_type(&self.resolver.class_type(owner), None, field))
    }

    /// Where the parts of one struct have a stream each, all but the one that is used most.
    fn lone_sides(&self, lone: &[Place]) -> Vec<Place> {
        let stream_in = |ty: &Ty| lone.iter().find(|(owner, _)| ty.definition() == Some(*owner));
        let names = lone.iter().filter(|_| lone.len() > 1).map(|&(owner, _)| &self.project.declaration(owner).name);
        let parts = names.flat_map(|name| self.repeated_fields(name, &|ty| stream_in(ty).is_some()));
        let wholes = BTreeSet::from_iter(parts.map(|(whole, _)| whole));
        let in_whole = |whole| {
            let own = BTreeSet::from_iter(self.resolver.field_types(whole).iter().filter_map(stream_in).cloned());
            let mut own = Vec::from_iter(own);
            own.sort_by_cached_key(|(owner, field)| self.origin.possible_readers(*owner, field).len());
            own.pop();
            own
        };
        wholes.into_iter().flat_map(in_whole).collect()
    }

    /// The streams that the function orders one after the other, and what it takes them from.
    pub(super) fn ordered_in(&self, function: ItemId) -> Arc<FxHashSet<Key>> {
        self.tables.ordered.get(function, || {
            Arc::new(self.pairs_ordered_by(function, &BTreeSet::new()).into_iter().flatten().flatten().collect())
        })
    }

    /// The same for the function's `callees`. Each race has a stream other than the one that is used most.
    pub(super) fn ordered_below(&self, function: ItemId, callees: &BTreeSet<ItemId>) -> Vec<Key> {
        let summary = self.host.summary(function);
        if !has(&summary.events, &mut |event| event.unfollowed_callees().iter().any(|it| callees.contains(it))) {
            return Vec::new();
        }
        let mut uses = FxHashMap::<Key, usize>::default();
        let args = summary.all_events().into_iter().filter_map(Event::call).flat_map(|call| &call.args);
        args.for_each(|arg| *uses.entry(pool_of(handle_of(arg).buffer())).or_default() += 1);
        let count = |holders: &[Key]| holders.iter().filter_map(|holder| uses.get(holder)).sum::<usize>();
        let less_used = |pair: [Vec<Key>; 2]| {
            let least = count(&pair[0]).min(count(&pair[1]));
            pair.into_iter().filter(move |holders| count(holders) == least).flatten()
        };
        self.pairs_ordered_by(function, callees).into_iter().flat_map(less_used).collect()
    }

    /// Each stream of a pair, with the holders that the other lacks. It looks into `callees`, and into wrappers.
    fn pairs_ordered_by(&self, function: ItemId, callees: &BTreeSet<ItemId>) -> Vec<[Vec<Key>; 2]> {
        let wanted = |_: &Call, callee| callees.contains(&callee) || self.only_orders(callee);
        let summary = self.host.unfolded_for(function, &[], View::Work, &wanted);
        let waits: Vec<_> = summary.all_events().into_iter().filter_map(|event| self.library_wait(event)).collect();
        let own = |stream: &Value, other: &Value| {
            stream.holders().map(pool_of).filter(|&key| other.holders().all(|its| pool_of(its) != key)).collect()
        };
        ordered_by_hand(waits.iter()).into_iter().map(|[one, other]| [own(one, other), own(other, one)]).collect()
    }

    /// The fields of the structs that have more than one stream, bare, in a newtype or in a list, which they may be handed.
    fn paired_fields(&self) -> Vec<Place> {
        let is_newtype = |id| matches!(&self.resolver.field_types(id)[..], [only] if only.is_stream());
        let is_stream = |ty: &Ty| ty.is_stream() || is_pool(ty) || ty.definition().is_some_and(is_newtype);
        NAMES.stream_types.iter().flat_map(|name| self.repeated_fields(name, &is_stream)).collect()
    }

    /// The fields of the structs that have more than one of this type.
    fn twin_fields(&self, inner: ItemId) -> Vec<Place> {
        self.repeated_fields(&self.project.declaration(inner).name, &|ty| ty.definition() == Some(inner))
    }

    fn repeated_fields(&self, name: &str, is_wanted: &dyn Fn(&Ty) -> bool) -> Vec<Place> {
        let units = self.project.unit_ids().filter(|&unit| self.project.names(unit, name));
        let of_type = |outer: ItemId| {
            let types = self.resolver.field_types(outer);
            let fields = self.resolver.fields_of(outer).iter().zip(&*types).filter(|(_, ty)| is_wanted(ty));
            let are_several = fields.clone().count() > 1 || fields.clone().any(|(_, ty)| is_pool(ty));
            are_several.then(|| Vec::from_iter(fields.map(|(field, _)| (outer, field.name.clone()))))
        };
        let records = units
            .flat_map(|unit| self.project.declarations_of(unit))
            .filter(|(_, item)| matches!(item.kind, ItemKind::Record(_)));
        records.filter_map(|(outer, _)| of_type(outer)).flatten().collect()
    }

    /// How many of the struct's fields are a stream, or have one directly inside. A list of them counts as several.
    fn streams_in(&self, owner: ItemId) -> usize {
        let is_stream = |ty: &Ty| ty.is_stream() || ORDER.device_types.has(ty.name());
        let count = |ty: Ty| match ty.definition() {
            _ if is_stream(&ty) => 1,
            Some(inner) => usize::from(self.resolver.field_types(inner).iter().any(is_stream)),
            None if let Ty::Tuple(parts) = ty => parts.iter().filter(|part| is_stream(part)).count(),
            None => 2 * usize::from(is_pool(&ty) || ty.element().is_stream()),
        };
        self.resolver.field_types(owner).iter().copied().map(count).sum()
    }
}

/// Whether it is a list of streams, or a list of such lists.
fn is_pool(ty: &Ty) -> bool {
    matches!(ty, Ty::Sequence(element, _) if element.is_stream() || is_pool(element))
}

/// The streams that the function's own steps run on, or that it hands to a callee.
fn own_streams(summary: &Summary) -> Used {
    let mut all = Vec::new();
    walk(&summary.events, &mut |event| match event.call() {
        Some(call) if call.callees().is_empty() => {}
        Some(call) => all.extend(call.args.iter().filter(|arg| arg.ty.is_stream()).cloned().map(Stream::given)),
        None => all.push(stream_of(event)),
    });
    all.into_iter().filter_map(|stream| Some((identity(&stream)?, stream))).collect()
}
