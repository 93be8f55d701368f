//! Graph capture: which work is recorded, and what goes wrong with it.
//!
//! A root is a function that begins a capture, itself or through a wrapper. The helpers that begin and end it are
//! unfolded into the root's timeline, and every other callee has a timeline of its own.

pub mod branches;
mod callees;
mod changes;
pub mod exits;
mod failure;
pub mod frozen;
mod guards;
pub mod illegal;
mod lifetime;
mod replays;
mod scope;
mod state;
mod streams;
mod timeline;
mod uses;
mod warm_up;

use crate::analysis::facts::prelude::*;
use timeline::Timeline;
use uses::Use;

pub struct Captures<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub linker: Linker<'p>,
    pub scripts: super::scripts::Scripts<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    uses: Rechecked<ItemId, BTreeSet<Use>>,
    /// By the key of a context.
    visits: Memo<Key, Arc<Findings>>,
    timelines: Memo<ItemId, Arc<Findings>>,
    roots: Memo<ItemId, Arc<Findings>>,
    unbalanced: crate::analysis::memo::Recursive<ItemId, bool>,
    all_roots: Once<Vec<ItemId>>,
    exchangers: Once<Vec<ItemId>>,
    static_initialisers: Memo<ItemId, Arc<[Span]>>,
    scalars: Memo<ItemId, Arc<[frozen::Captured]>>,
    passed_places: Solver<(ItemId, usize), BTreeSet<Place>>,
    writes: Memo<Place, Arc<[(ItemId, Span)]>>,
    discards: Solver<ItemId, bool>,
    launched_buffers: Solver<(ItemId, usize), bool>,
    many_instances: Memo<ItemId, bool>,
    rounds: Memo<ItemId, Arc<changes::Rounds>>,
    sightings: Memo<Place, Arc<[changes::Sighting]>>,
}

impl Tables {
    pub fn forget(&self, upheaval: &Upheaval) -> Vec<Input<'static>> {
        self.uses.forget(|&function| upheaval.renumbers(function))
    }
}

/// What one timeline shows.
#[derive(Clone, Default)]
struct Findings {
    /// It leaves a capture's contents to its callers.
    is_wrapper: bool,
    branches: Vec<branches::FrozenBranch>,
    illegal_calls: Vec<illegal::IllegalCall>,
    exits: Vec<exits::OpenExit>,
    scalars: Vec<frozen::Captured>,
    descents: Vec<callees::Descent>,
    /// What tells the graphs that its captures give.
    graphs: Vec<Span>,
}

impl Findings {
    fn of(timeline: &Timeline) -> Findings {
        if timeline.regions.is_empty() {
            return Findings::default();
        }
        let judge = branches::Judge::new(timeline);
        Findings {
            is_wrapper: timeline.is_left_open || timeline.captures.takes_code(timeline.summary.function),
            branches: judge.frozen_branches(),
            illegal_calls: timeline.illegal_calls(),
            exits: timeline.open_exits(),
            scalars: timeline.captured_scalars(),
            descents: timeline.descents(&judge),
            graphs: timeline.regions.iter().flat_map(|region| timeline.marks_of(region).to_vec()).collect(),
        }
    }
}

/// How a capture comes to a place.
#[derive(Clone)]
pub struct Chain {
    pub begin: Span,
    /// The calls down to the place, outermost first, each with the function that it enters; a closure has no name.
    pub calls: Vec<(Span, Option<Name>)>,
    /// How many other calls and captures lead into this way.
    joins: u32,
}

impl Chain {
    fn join(&mut self, other: &Chain) {
        self.joins += other.joins + 1;
    }

    pub fn shown_in(&self, violation: Violation) -> Violation {
        let begun = (violation.span != self.begin).then(|| (self.begin, "capture begins here".into()));
        let calls = self.calls.iter().map(|(span, callee)| match callee {
            Some(callee) => (*span, format!("through this call of `{callee}`")),
            None => (*span, "through this call of the closure".into()),
        });
        let violation = Violation { other_routes: self.joins, ..violation };
        begun.into_iter().chain(calls).fold(violation, |violation, (span, message)| violation.related(span, message))
    }
}

impl Captures<'_> {
    fn roots(&self) -> Arc<Vec<ItemId>> {
        self.tables.all_roots.get(|| {
            let beginners = self.resolver.functions_calling(|api| {
                matches!(api, Api::Capture(entry) if matches!(entry.phase, CapturePhase::Begin | CapturePhase::Around))
            });
            self.graph.climb(beginners, |function| self.own_findings(function).is_wrapper)
        })
    }

    /// With what lies below its calls.
    fn root(&self, function: ItemId) -> Arc<Findings> {
        self.tables.roots.get(function, || {
            let mut found = Findings::clone(&self.own_findings(function));
            self.descend(&mut found);
            found.into()
        })
    }

    fn own_findings(&self, function: ItemId) -> Arc<Findings> {
        self.tables.timelines.get(function, || {
            let only_replays =
                |callee| self.graph.reaches(callee, Goal::Replay) && !self.graph.reaches(callee, Goal::Capture);
            let wanted = |call: &Call, callee| {
                self.begins_or_ends(callee)
                    || only_replays(callee)
                    || self.copies_local(call, callee)
                    || self.sets_flag(call, callee)
            };
            Findings::of(&Timeline::of(self, &self.host.unfolded(function, &wanted))).into()
        })
    }

    /// Whether the function leaves a capture open, or ends one that it has not begun.
    fn begins_or_ends(&self, function: ItemId) -> bool {
        let judge = || {
            let summary = self.host.unfolded_for(function, &[], View::All, &|_, callee| self.begins_or_ends(callee));
            let timeline = Timeline::of(self, &summary);
            let first = timeline.steps.iter().find_map(|step| {
                if let EventKind::Capture { phase, .. } = step.event.kind { Some(phase) } else { None }
            });
            timeline.is_left_open
                || first == Some(CapturePhase::End)
                || timeline.regions.iter().any(|region| region.ends.is_empty())
        };
        self.graph.reaches(function, Goal::Capture) && self.tables.unbalanced.get(function, judge).unwrap_or_default()
    }

    /// What `pick` takes from each root. Of those with one `key`, the first from each file stands for the others.
    fn distinct<T: Clone>(&self, pick: fn(&Findings) -> &[T], key: fn(&T) -> Key, join: fn(&mut T, &T)) -> Vec<T> {
        let (mut all, mut positions) = (Vec::new(), FxHashMap::default());
        for (root, its) in in_parallel(&self.roots(), |&root| [(root, self.root(root))]) {
            for found in pick(&its) {
                let position = *positions.entry((root.unit, key(found))).or_insert(all.len());
                match all.get_mut(position) {
                    Some(first) => join(first, found),
                    None => all.push(found.clone()),
                }
            }
        }
        all
    }

    /// Whether the callee copies a buffer that a running function may own, so that its life matters.
    fn copies_local(&self, call: &Call, callee: ItemId) -> bool {
        let may_be_local = |arg: &Value| match arg.buffer().kind() {
            Kind::List(_) => true,
            Kind::Memory(space) => *space != Space::Device,
            Kind::Derived { .. } if matches!(arg.buffer().ty, Ty::Sequence(..)) => true,
            _ => matches!(arg.kind(), Kind::Address(_) | Kind::View { .. }) && arg.buffer().ty.is_number(),
        };
        call.args
            .iter()
            .enumerate()
            .any(|(index, arg)| may_be_local(arg) && self.uses(callee).contains(&Use::Copies(index)))
    }

    /// Whether the callee does nothing but keep the truth value that it is given.
    fn sets_flag(&self, call: &Call, callee: ItemId) -> bool {
        let is_store = |event: &Event| matches!(&event.kind, EventKind::Store { value, .. } if value.ty == Ty::BOOL);
        matches!(&call.args[..], [_, flag] if matches!(flag.kind(), Kind::Bool(_)))
            && matches!(&self.host.summary(callee).events[..], [only] if is_store(only))
    }

    /// Whether a parameter is a closure, a function, or of a type that the caller chooses.
    fn takes_code(&self, function: ItemId) -> bool {
        let Some(signature) = self.project.signature(function) else { return false };
        let is_generic = |name: &str| signature.generics.iter().any(|generic| generic.name == name);
        signature.params.iter().any(|param| match self.resolver.parameter_type(function, param) {
            Ty::Generic(generic) => {
                is_generic(&generic.name)
                    || param.spelling.contains("impl")
                    || generic.args.iter().filter_map(Ty::name).any(|bound| bound.starts_with("Fn"))
            }
            Ty::Named(named) => named.name == "function" || is_generic(&named.name),
            Ty::Pointer(target) => !target.is_known(),
            ty => !ty.is_known() && self.resolver.index.language(function) == Language::Cuda,
        })
    }
}
