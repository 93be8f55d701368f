//! Where streams come from, and which two of them are shown to run side by side.

use super::{Order, outside_call};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::{ORDER, StreamApi};

/// The streams that a project makes.
pub struct Streams {
    /// By the call that makes each.
    made: FxHashMap<Span, Made>,
    /// The functions that have one in hand as it is made, in order.
    pub makers: Vec<ItemId>,
    /// The fields and globals that they are kept in.
    pub places: BTreeSet<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Made {
    at: Span,
    is_non_blocking: bool,
    /// Its library orders the uses of its own buffers on it.
    is_tracked: bool,
    is_beside_device: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Default,
    /// `cudaStreamPerThread`, which waits only for the default one.
    PerThread,
    /// The one that a device of cudarc 0.13 stands for.
    Device,
    Made(Made),
    /// Some stream of a type that has none but non-blocking ones.
    NonBlocking,
}

impl Streams {
    /// The stream that this very term makes.
    fn made_by(&self, stream: &Value) -> Option<Made> {
        stream.call_name().and_then(|_| self.made.get(&stream.made_at())).copied()
    }

    pub fn is_new(&self, stream: &Value) -> bool {
        self.made_by(handle_of(stream)).is_some()
    }

    /// Whether it is picked from a list of new streams.
    pub fn is_in_new_pool(&self, stream: &Value) -> bool {
        matches!(handle_of(stream).kind(), Kind::Element { base, .. } if self.holds_new(base.buffer()))
    }

    /// Whether this very term makes one that does not wait for the default one.
    pub fn is_new_non_blocking(&self, stream: &Value) -> bool {
        self.made_by(handle_of(stream)).is_some_and(|made| made.is_non_blocking)
    }

    /// Whether the project makes one that neither the default stream nor its library keeps in order.
    pub fn has_non_blocking(&self) -> bool {
        self.made.values().any(|made| made.is_non_blocking && !made.is_tracked && !made.is_beside_device)
    }

    /// Whether it makes any that a device of cudarc 0.13 waits for as they are dropped.
    pub fn has_forks(&self) -> bool {
        self.made.values().any(|made| made.is_beside_device)
    }

    /// Whether it makes some, and their library orders the uses of its own buffers on each.
    pub fn are_all_tracked(&self) -> bool {
        !self.made.is_empty() && self.made.values().all(|made| made.is_tracked)
    }

    fn holds_new(&self, value: &Value) -> bool {
        let mut holds = false;
        value.walk(&mut |part| {
            holds |= self.is_new(part);
            let is_newtype = matches!(part.kind(), Kind::Record { fields, .. } if fields.len() == 1);
            is_newtype || matches!(part.kind(), Kind::Choice(_) | Kind::List(_))
        });
        holds
    }
}

/// Equal for the terms of one stream. `None` when it is hidden.
pub fn identity(stream: &Stream) -> Option<Key> {
    match stream {
        Stream::None => None,
        Stream::Given(given) if !is_null(given) => Some(handle_of(given).key()),
        _ => Some(Key::of("default stream")),
    }
}

fn is_device(value: &Value) -> bool {
    ORDER.device_types.has(value.ty.name())
}

/// Whether the value is an empty cell or `Option`, which is to get a stream later.
pub fn is_blank(value: &Value) -> bool {
    value.is_nothing()
        || matches!(value.kind(), Kind::Derived { how: How::Call { name, callee: None }, operands }
            if operands.is_empty() && matches!(name.as_str(), "new" | "default"))
}

/// Each stream that the function's own branches may choose, or each holder of one, with what holds then.
pub fn choices(stream: &Value) -> Vec<(Guard, Value)> {
    let stream = handle_of(stream);
    match stream.kind() {
        Kind::Choice(all) => all.clone(),
        Kind::Field { base, variant, name } if base.holders().any(|it| matches!(it.kind(), Kind::Choice(_))) => {
            let field = |one| Value::field(&one, variant.as_ref(), name, stream.ty, stream.span);
            choices(base.buffer()).into_iter().map(|(guard, one)| (guard, field(one))).collect()
        }
        _ => vec![(Guard::default(), stream.clone())],
    }
}

impl Order<'_> {
    pub(super) fn streams(&self) -> Arc<Streams> {
        self.tables.streams.get(|| {
            let makers = self.resolver.gpu_code_with(ORDER.streams.iter().flat_map(StreamApi::mentions));
            let untracking = self.resolver.gpu_code_with(ORDER.untracking_calls.iter().map(Mention::method));
            let untracked: FxHashSet<_> = untracking.iter().flat_map(|&function| self.untracked_in(function)).collect();
            let made = in_parallel(&makers, |&maker| {
                let summary = self.host.summary(maker);
                let is_tracked = |context: &Value| {
                    !ORDER.untracked_crates.iter().any(|library| self.project.names(maker.unit, library))
                        && !untracking.contains(&maker)
                        && (untracked.is_empty() || !self.sites_of(context).iter().any(|site| untracked.contains(site)))
                };
                summary
                    .own_events()
                    .filter_map(|event| Some((maker, self.made_in(event, is_tracked)?)))
                    .collect::<Vec<_>>()
            });
            let mut streams = Streams {
                made: made.iter().map(|&(_, made)| (made.at, made)).collect(),
                makers: Vec::new(),
                places: BTreeSet::new(),
            };
            let gives_one = |function| {
                let summary = self.host.summary(function);
                streams.holds_new(&summary.result)
                    || summary.outputs.iter().any(|(_, output)| streams.holds_new(output))
            };
            streams.makers = self.graph.climb(made.iter().map(|&(maker, _)| maker).collect(), gives_one);
            streams.places = streams
                .makers
                .iter()
                .flat_map(|&maker| self.origin.kept_by(maker, &|value| streams.holds_new(value)))
                .collect();
            streams
        })
    }

    /// Where the contexts are made whose tracking the function turns off.
    fn untracked_in(&self, function: ItemId) -> Vec<Span> {
        let summary = self.host.summary(function);
        let calls = summary.own_events().filter_map(|event| outside_call(self.project, event));
        let contexts = calls
            .filter(|(name, ..)| ORDER.untracking_calls.has(*name))
            .filter_map(|(_, operands, _)| operands.first());
        contexts.flat_map(|context| self.sites_of(context)).collect()
    }

    fn sites_of(&self, value: &Value) -> Vec<Span> {
        self.origin.sources(value).iter().map(|(_, source)| source.made_at()).collect()
    }

    fn made_in(&self, event: &Event, is_tracked: impl Fn(&Value) -> bool) -> Option<Made> {
        let (name, operands, result) = outside_call(self.project, event)?;
        let is_meant = |entry: &&StreamApi| match (&event.kind, event.call().map(|call| &call.target)) {
            (EventKind::Operation { kind, .. }, _) => *kind == Operation::NewStream,
            (_, Some(Target::Library(path))) => {
                entry.on.as_ref().is_none_or(|on| path.iter().nth_back(1).is_some_and(|its| its == on))
            }
            _ => entry.on.is_none() && !NAMES.new_streams.has(name),
        };
        let entry = ORDER.streams.iter().filter(|entry| entry.call.has(name)).find(is_meant)?;
        let is_flag = |part: &Value| match part.kind() {
            Kind::Constant(name) | Kind::Record { name, .. } => ORDER.non_blocking_flags.has(name.as_str()),
            _ => false,
        };
        let has_flag = || {
            operands.iter().any(|operand| !matches!(operand.kind(), Kind::Choice(_)) && operand.involves(is_flag))
                || operands.get(1).is_some_and(|flags| flags.int() == Some(1))
        };
        Some(Made {
            at: result.made_at(),
            is_non_blocking: entry.non_blocking || has_flag(),
            is_tracked: entry.tracked && operands.first().is_none_or(is_tracked),
            is_beside_device: entry.beside_device,
        })
    }

    /// All that the stream may be. `None` if any of that is unknown.
    pub(super) fn sources_of(&self, stream: &Stream) -> Option<Arc<[Source]>> {
        let given = match stream {
            Stream::None => return None,
            Stream::Omitted => return Some([Source::Default].into()),
            Stream::Given(given) => handle_of(given),
        };
        let traced = match (given.kind(), given.place()) {
            (Kind::Constant(name), _) if ORDER.per_thread_streams.has(name.as_str()) => {
                Some([Source::PerThread].into())
            }
            _ if is_device(given) => Some([Source::Device].into()),
            (Kind::Field { base, name, .. }, Some(place)) => self.tables.field_streams.get(place.clone(), || {
                let any = Value::new(Key::of(place.0), Kind::Opaque, base.ty, self.project.item(place.0).name_span);
                self.traced(&Value::field(&any, None, name, given.ty, any.span))
            }),
            _ => self.traced(given),
        };
        traced.or_else(|| self.resolver.is_never_blocking(&given.ty).then(|| [Source::NonBlocking].into()))
    }

    fn traced(&self, stream: &Value) -> Option<Arc<[Source]>> {
        let (streams, mut pending, mut seen, mut found) =
            (self.streams(), vec![stream.clone()], FxHashSet::default(), Vec::new());
        // A null among the sources is passed over, and is the default stream.
        let is_enough = |value: &Value| streams.is_new(value) || is_null(value) || is_device(value);
        while let Some(next) = pending.pop() {
            let sources = if is_enough(&next) {
                vec![(Guard::default(), next)]
            } else {
                self.origin.sources_until(&next, &is_enough)
            };
            for (_, source) in sources {
                let inner = handle_of(&source);
                match streams.made_by(inner) {
                    Some(made) => found.push(Source::Made(made)),
                    None if is_null(inner) => found.push(Source::Default),
                    None if is_device(inner) => found.push(Source::Device),
                    None if is_blank(inner) || self.is_filled_list_member(inner) => {}
                    None if inner.key() == source.key() => return None,
                    None => pending.extend(seen.insert(inner.key()).then(|| inner.clone())),
                }
            }
        }
        // An array of streams is blank until it is filled.
        if matches!(stream.kind(), Kind::Element { .. }) && found.iter().any(|source| *source != Source::Default) {
            found.retain(|source| *source != Source::Default);
        }
        found.dedup();
        (!found.is_empty()).then(|| found.into())
    }

    /// Whether it is an element of a C++ field or global that has no other streams than those stored in it one by one.
    fn is_filled_list_member(&self, stream: &Value) -> bool {
        let Kind::Element { base, .. } = stream.kind() else { return false };
        base.buffer().place().is_some_and(|(owner, field)| {
            self.project.language(owner.unit) == Language::Cuda
                && self.origin.writes(owner, &field).iter().all(|write| write.is_element)
        })
    }

    /// Whether work on the two is shown to be in no order, unless something waits. `are_apart` says that the code takes them for two.
    pub(super) fn run_side_by_side(&self, one: &Stream, other: &Stream, are_apart: bool) -> bool {
        if identity(one) == identity(other) {
            return false;
        }
        let Some((ours, theirs)) = self.sources_of(one).and_then(|ours| Some((ours, self.sources_of(other)?))) else {
            return are_apart;
        };
        let are_two = || {
            matches!((one, other), (Stream::Given(one), Stream::Given(other))
                if self.are_two(handle_of(one), handle_of(other)))
        };
        let differ = |pair| match pair {
            (Source::Made(ours), Source::Made(theirs)) => ours.at != theirs.at || are_apart || are_two(),
            (Source::Made(made), Source::Default) | (Source::Default, Source::Made(made)) => made.is_non_blocking,
            (Source::Made(made), Source::Device) | (Source::Device, Source::Made(made)) => made.is_beside_device,
            (Source::Made(_), Source::PerThread) | (Source::PerThread, Source::Made(_)) => true,
            (Source::NonBlocking, Source::Default) | (Source::Default, Source::NonBlocking) => true,
            (Source::NonBlocking, _) | (_, Source::NonBlocking) => are_apart,
            _ => false,
        };
        ours.iter().all(|&ours| theirs.iter().all(|&theirs| differ((ours, theirs))))
    }

    /// Whether each stream that this may be is one that the project makes.
    pub(super) fn is_made_pool(&self, stream: &Value) -> bool {
        let sources = self.sources_of(&Stream::given(stream.clone()));
        sources.is_some_and(|all| all.iter().all(|source| matches!(source, Source::Made(_))))
    }

    /// Whether the library itself may order the uses of `buffer` on this stream.
    pub(super) fn tracks(&self, stream: &Stream, buffer: &Value) -> bool {
        let is_raw = matches!(buffer.ty, Ty::Scalar(_) | Ty::Pointer(_)) && !matches!(buffer.kind(), Kind::Memory(_))
            || !buffer.ty.is_known() && matches!(buffer.kind(), Kind::Memory(_))
            || ORDER.untracked_types.has(buffer.ty.name());
        let may_track =
            || matches!(stream, Stream::Given(given) if ORDER.tracking_types.has(handle_of(given).ty.name()));
        !is_raw && (self.is_tracked(stream) || self.sources_of(stream).is_none() && may_track())
    }

    /// Whether each stream that this may be is made by the project, and by a call that orders nothing.
    pub(super) fn is_untracked(&self, stream: &Stream) -> bool {
        self.sources_of(stream)
            .is_some_and(|all| all.iter().all(|source| matches!(source, Source::Made(made) if !made.is_tracked)))
    }

    pub(super) fn is_tracked(&self, stream: &Stream) -> bool {
        self.sources_of(stream)
            .is_some_and(|all| all.iter().any(|source| matches!(source, Source::Made(made) if made.is_tracked)))
    }
}
