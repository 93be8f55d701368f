//! Values that come from the device, are computed with on the host, and go back.
//!
//! A function is walked once for each source of device data: its own reads, one field, or one parameter.

mod calls;
mod rarity;
mod sizes;
mod values;
mod walk;

use crate::analysis::facts::prelude::*;
use crate::analysis::origin::Holders;
use values::Taint;
use walk::Walk;

pub struct RoundTrips<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    /// The key stands for what is known of mapped memory.
    effects: Solver<(ItemId, Source, Key), BTreeSet<Effect>>,
    mapped: Once<MappedNames>,
    sizes: Memo<ItemId, Arc<sizes::Sizes>>,
    plain_records: Memo<ItemId, bool>,
    plain: Memo<ItemId, bool>,
    periodic_branches: Memo<ItemId, Arc<[rarity::Periodic]>>,
    frequent: Solver<ItemId, bool>,
}

/// Where mapped memory is kept.
pub struct MappedNames {
    holders: Holders,
    /// Its users, and the functions whose names can lead to one.
    reach: FxHashSet<ItemId>,
    /// Equal when the rest is.
    key: Key,
}

#[derive(Clone, Copy)]
pub struct RoundTrip {
    pub read: Span,
    /// The first arithmetic or comparison.
    pub computation: Span,
    pub destination: Destination,
    pub destination_span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    Upload,
    MappedWrite,
    KernelArgument,
    /// It decides whether a kernel is launched.
    Launch,
}

/// Where the device data of one walk comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    /// The reads of the function and of its callees.
    Device,
    /// A field or a global that some function has left it in.
    Place(Place),
    /// The parameter at this position, or one field of it.
    Parameter(usize, Option<Name>),
    /// The parameter at this position is mapped memory.
    Mapped(usize),
    /// It decides whether the function is called.
    Control,
}

/// What a function does with the data of one source. A name narrows the effect to one field.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Returns(Option<Name>, Taint),
    /// It returns mapped memory.
    Lends,
    /// It writes the data through the parameter at this position.
    Writes(usize, Option<Name>, Taint),
    Stores(Place, Taint),
    /// The data goes back to the device. That is a round trip if the host has computed with it, here or before.
    Sends(Taint, Destination, Span),
}

impl RoundTrips<'_> {
    /// One for each computation, and each pair of files that its data comes from and goes to.
    pub fn all(&self) -> Vec<RoundTrip> {
        let mapped = self.tables.mapped.get(|| self.mapped_names());
        let mut readers = self.resolver.functions_calling(|api| match api {
            Api::Copy(entry) => matches!(entry.direction, None | Some(Direction::DeviceToHost)),
            Api::Alloc(entry) => entry.space == Space::Managed,
            _ => false,
        });
        readers.extend(&mapped.holders.users);
        let (mut found, mut reported, mut stored) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
        let mut pending = std::collections::VecDeque::from([(Source::Device, readers, None::<Taint>)]);
        while let Some((source, readers, given)) = pending.pop_front() {
            let effects = |function| self.effects(&mapped, function, source.clone());
            let leaks = |function| {
                self.hands_on(&mapped, function)
                    && effects(function)
                        .iter()
                        .any(|effect| matches!(effect, Effect::Returns(..) | Effect::Writes(..) | Effect::Lends))
            };
            let functions = self.graph.climb(readers, leaks);
            for (function, effect) in
                in_parallel(&functions, |&function| effects(function).into_iter().map(move |effect| (function, effect)))
            {
                let whole = |taint: Taint| given.map_or(taint, |given| given.then(taint));
                match effect {
                    Effect::Sends(taint, destination, destination_span)
                        if let Taint { read, computation: Some(computation), .. } = whole(taint)
                            && reported.insert((computation, read.file, destination_span.file)) =>
                    {
                        found.push(RoundTrip { read, computation, destination, destination_span });
                    }
                    // What one method leaves in a field, another picks up.
                    Effect::Stores(place, taint)
                        if !self.resolver.is_test(function)
                            && stored.insert((place.clone(), whole(taint).computation.is_some())) =>
                    {
                        let readers = self.origin.possible_readers(place.0, &place.1);
                        pending.push_back((Source::Place(place), readers, Some(whole(taint))));
                    }
                    _ => {}
                }
            }
        }
        found
    }

    fn mapped_names(&self) -> MappedNames {
        let holders = self.origin.holders(&[Space::Mapped]);
        let reach = self.resolver.with_possible_callers(holders.users.clone());
        MappedNames { key: Key::of((holders.key, BTreeSet::from_iter(&reach))), holders, reach }
    }

    fn effects(&self, mapped: &MappedNames, function: ItemId, source: Source) -> BTreeSet<Effect> {
        let key = mapped.key;
        self.tables.effects.solve((function, source, key), &|(function, source, _), of| {
            Walk::new(self, mapped, source, &mut |callee, source| of((callee, source, key)))
                .run(&self.host.summary(*function))
        })
    }

    /// Whether what the function reads counts as device data in its callers. A tensor that is built on it does not.
    fn hands_on(&self, mapped: &MappedNames, function: ItemId) -> bool {
        mapped.holders.users.binary_search(&function).is_ok()
            || self.tables.plain.get(function, || {
                let is_read = |event: &Event| {
                    matches!(&event.kind, EventKind::Copy(copy)
                        if matches!(copy.direction, None | Some(Direction::DeviceToHost)))
                        || matches!(event.kind, EventKind::Alloc { space: Space::Managed, .. })
                };
                self.gives_plain_data(function)
                    || self.resolver.may_reach(function, Reach::Readback)
                        && self.host.summary(function).own_events().any(is_read)
            })
    }

    fn is_plain_record(&self, id: ItemId) -> bool {
        self.tables.plain_records.get(id, || self.resolver.field_types(id).iter().all(is_plain))
    }

    /// Whether `function` returns numbers, perhaps in a list or a struct, or can write some through a parameter.
    fn gives_plain_data(&self, function: ItemId) -> bool {
        let result = self.resolver.result_type(function, &[]);
        let is_plain_record = |id| !self.resolver.fields_of(id).is_empty() && self.is_plain_record(id);
        let is_writable = |param: &&Param| {
            matches!(param.ty, Type::Reference { constant: false, .. } | Type::Pointer { constant: false, .. })
        };
        let params = self.project.signature(function).into_iter().flat_map(|its| &its.params);
        is_plain(&result)
            || result.definition().is_some_and(is_plain_record)
            || params.filter(is_writable).any(|param| is_plain(&self.resolver.parameter_type(function, param)))
    }
}

fn is_plain(ty: &Ty) -> bool {
    match ty {
        Ty::Sequence(element, _) | Ty::Pointer(element) => element.is_number(),
        Ty::Tuple(parts) => parts.iter().any(|part| part.is_number() || part.element().is_number()),
        _ => ty.is_number(),
    }
}
