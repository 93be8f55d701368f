//! Pairs each kernel with what its launches give it, and runs its threads under those.

use super::Linker;
use super::counts::Supposition;
use super::description::{Describer, element_size};
use super::geometry::openness;
use super::kernels::Candidates;
use super::shapes::{Passed, Shape, Wanted};
use crate::analysis::graph::{CallSite, Closing, Closings};
use crate::analysis::host::summary::{Event, EventKind, Launch, Passing, Stream, Summary};
use crate::analysis::kernel::Divergence;
use crate::analysis::kernel::witness::{self, Verdict, Witness};
use crate::analysis::limits::Limit;
use crate::analysis::memo::{Memo, Once, in_parallel};
use crate::analysis::resolve::api::NAMES;
use crate::analysis::resolve::{Demand, Ty};
use crate::analysis::term::{Guard, How, Kind, Substitution, Value};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub struct Tables {
    /// By the launching function.
    launches: Memo<ItemId, Arc<[Described]>>,
    assertions: Memo<ItemId, Arc<[Value]>>,
    verdicts: Memo<(ItemId, Vec<witness::Launch>), Arc<Verdict>>,
    given_launches: Closings<Launch, Described>,
    by_kernel: Once<FxHashMap<ItemId, Vec<witness::Launch>>>,
    all: Once<Vec<(ItemId, Arc<Verdict>)>>,
}

/// What one launch gives to some of the kernels that it can reach.
#[derive(Clone)]
struct Described {
    reached: Arc<Candidates>,
    kernels: Range<usize>,
    launches: Arc<[witness::Launch]>,
    passing: Passing,
    /// Of each argument that is a buffer.
    element_sizes: Vec<Option<u64>>,
}

impl Linker<'_> {
    /// What `make` makes of each witness in the project.
    pub fn each_witness<T>(&self, make: impl Fn(&Witness) -> Option<T>) -> Vec<T> {
        self.verdicts().iter().flat_map(|(_, verdict)| &verdict.witnesses).filter_map(make).collect()
    }

    /// Less those whose condition every thread of every launch passes.
    pub fn divergent_barriers(&self) -> Vec<Divergence> {
        let is_passed = |&(kernel, bound): &(ItemId, i128)| {
            let fits = |launch: &witness::Launch| {
                matches!(launch.block[0], witness::Extent::Exactly(size) | witness::Extent::AtMost(size)
                    if i128::from(size) <= bound)
            };
            self.launch_bound(kernel).is_some_and(|(most, _)| i128::from(most) <= bound)
                || self.launches_by_kernel().get(&kernel).is_some_and(|all| !all.is_empty() && all.iter().all(fits))
        };
        let mut all = self.kernels.divergent_barriers();
        all.retain(|found| !found.passed_below.as_ref().is_some_and(is_passed));
        all
    }

    /// Says of each of the boundary's kernels how far its threads could be run.
    pub fn inspected(&self, mut boundary: Boundary) -> Boundary {
        let verdicts = self.verdicts();
        let entry = |(id, verdict): &(ItemId, Arc<Verdict>)| {
            let item = self.project.item(*id);
            ((item.name_span, &item.name), verdict.inspection)
        };
        let inspections: FxHashMap<_, _> = verdicts.iter().map(entry).collect();
        for kernel in &mut boundary.kernels {
            kernel.inspection = inspections.get(&(kernel.span, &kernel.name)).copied();
        }
        boundary
    }

    pub(super) fn launches_by_kernel(&self) -> Arc<FxHashMap<ItemId, Vec<witness::Launch>>> {
        let tables = &self.tables.threads;
        tables.by_kernel.get(|| {
            let in_home = |home| self.graph.in_events(home, |summary, event| self.described(event, summary));
            self.by_kernel(&in_parallel(&self.launch_homes(), |&home| [tables.launches.get(home, || in_home(home))]))
        })
    }

    fn verdicts(&self) -> Arc<Vec<(ItemId, Arc<Verdict>)>> {
        self.tables.threads.all.get(|| {
            let demand = &self.resolver.demand;
            let verdicts = self.verdicts_under(demand);
            // A finding speaks for every kernel that runs its code, asked about or not.
            let witnesses = verdicts.iter().flat_map(|(_, verdict)| &verdict.witnesses);
            let faulty = witnesses.flat_map(|witness| witness.fault.spans()).map(|span| span.file);
            demand.with_files(self.resolver, faulty).map_or(verdicts, |wider| self.verdicts_under(&wider))
        })
    }

    fn verdicts_under(&self, demand: &Demand) -> Vec<(ItemId, Arc<Verdict>)> {
        let launches = self.launches_by_kernel();
        let mut kernels: Vec<_> = self.all_kernels().by_name.iter().map(|kernel| kernel.id).collect();
        kernels.sort_unstable();
        in_parallel(&kernels, |&kernel| {
            let mut own = launches.get(&kernel).cloned().unwrap_or_default();
            if self.project.language(kernel.unit) == Language::Rust {
                own.extend(self.typed_launches(kernel));
            } else if !demand.wants_device_code(kernel.unit, own.iter().filter_map(|it| it.origin.span())) {
                return None;
            }
            let verdict = || Arc::new(self.kernels.verdict(kernel, &own));
            Some((kernel, self.tables.threads.verdicts.get((kernel, own.clone()), verdict)))
        })
    }

    /// A launch whose block its callers size is described once for each of them.
    fn described(&self, event: &Event, summary: &Summary) -> Vec<Described> {
        let Some(launch) = event.launch().filter(|it| !it.is_disabled && !self.is_seen_by_callers(it, event.home))
        else {
            return Vec::new();
        };
        let is_open = |launch: &Launch| openness(&launch.block, &[]);
        if is_open(launch).is_none() {
            return self.described_in(summary, launch);
        }
        let restate = |launch: &Launch, at: &CallSite, terms: &mut Substitution| {
            launch.restated(terms, &at.call.site.as_ref()?.guard)
        };
        let answer = |caller, launch: &Launch| self.described_in(&self.host.summary(caller), launch);
        let table = &self.tables.threads.given_launches;
        self.graph.close(
            event,
            launch.clone(),
            &Closing { openness: &is_open, restate: &restate, answer: &answer, table },
        )
    }

    fn described_in(&self, summary: &Summary, launch: &Launch) -> Vec<Described> {
        let reached = self.kernels_launched(launch, summary.function);
        let shapes = launch.arguments.as_ref().and_then(|entries| self.shapes(launch, entries, summary));
        let mut shapes = shapes.unwrap_or_default();
        if shapes.is_empty() || shapes.iter().any(|shape| !shape.is_exact()) {
            shapes = vec![Shape { guard: launch.guard.clone(), ..Shape::default() }];
        }
        let describe = |shape: &Shape, kernels: Range<usize>, guard: Guard, is_guessed: bool| {
            let describer = self.describer(summary.function, launch, &shape.arguments);
            // What picks among several kernels is out of sight, and may well be what picks the block.
            let launches =
                describer.all(Supposition::new(self.host, guard), if is_guessed { 1 } else { Limit::Shapes.most() });
            let element_sizes = shape.arguments.iter().map(|passed| element_size(&passed.abi)).collect();
            Described {
                reached: reached.clone(),
                kernels,
                launches: launches.into(),
                passing: launch.passing,
                element_sizes,
            }
        };
        match (&shapes[..], reached.kernels.first()) {
            (_, None) => return Vec::new(),
            ([shape], Some((guard, _))) if !depends_on(guard, launch, shape) => {
                return vec![describe(shape, 0..reached.kernels.len(), shape.guard.clone(), false)];
            }
            _ => {}
        }
        let (mut found, mut start) = (Vec::new(), 0);
        for alike in reached.kernels.chunk_by(|a, b| a.0.key() == b.0.key()) {
            let kernels = start..start + alike.len();
            found.extend(shapes.iter().filter_map(|shape| {
                Some(describe(shape, kernels.clone(), shape.guard.and(&alike[0].0)?, alike.len() > 1))
            }));
            start = kernels.end;
        }
        found
    }

    fn describer<'d>(&'d self, function: ItemId, launch: &'d Launch, arguments: &'d [Passed]) -> Describer<'d> {
        let assertions =
            self.tables.threads.assertions.get(function, || self.graph.in_events(function, |_, event| claim(event)));
        Describer { project: self.project, function, assertions, launch, arguments }
    }

    /// The launches of each kernel. Of those that reach the same kernels in the same way, the first stands for all.
    fn by_kernel(&self, all: &[Arc<[Described]>]) -> FxHashMap<ItemId, Vec<witness::Launch>> {
        let (mut found, mut seen) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for described in all.iter().flat_map(|own| own.iter()) {
            let Described { reached, kernels, launches, passing, element_sizes } = described;
            let forms: Vec<_> = launches.iter().map(witness::Launch::form).collect();
            if *passing != Passing::Compiled && !seen.insert((Arc::as_ptr(reached), kernels, forms, element_sizes)) {
                continue;
            }
            for group in reached.kernels[kernels.clone()].chunk_by(|a, b| a.0.key() == b.0.key()) {
                for &(_, kernel) in
                    group.iter().filter(|(_, kernel)| group.len() == 1 || self.takes(*kernel, element_sizes))
                {
                    found
                        .entry(kernel)
                        .or_default()
                        .extend(launches.iter().filter_map(|one| self.fitted(one, *passing, kernel)));
                }
            }
        }
        found
    }

    /// Whether no buffer has elements of another size than the kernel declares.
    fn takes(&self, kernel: ItemId, element_sizes: &[Option<u64>]) -> bool {
        let differs =
            |(size, wanted): (&Option<u64>, &Wanted)| size.zip(element_size(&wanted.abi)).is_some_and(|(a, b)| a != b);
        !self.wanted(kernel).is_some_and(|wanted| element_sizes.iter().zip(&*wanted).any(differs))
    }

    /// The launches through the method that a library generates for a Rust kernel, which the compiler checks.
    fn typed_launches(&self, kernel: ItemId) -> Vec<witness::Launch> {
        let name = &self.project.declaration(kernel).name;
        let is_near = |caller: &ItemId| {
            self.project.language(caller.unit) == Language::Rust
                && self.resolver.index.crates.sees(caller.unit, kernel.unit)
        };
        let callers = self.resolver.index.mentioning(Mention::method(name)).filter(is_near).collect();
        let describe = |summary: &Summary, event: &Event| {
            let call =
                event.call().filter(|call| call.library_name() == Some(name) || call.callees().contains(&kernel))?;
            let config = call.args.iter().find(|arg| NAMES.kernel_types.has(arg.ty.name()))?;
            let field = |name: &str| Value::field(config, None, &name.into(), Ty::Unknown, config.span);
            let sizes = |name| match field(name) {
                size if size.ty.is_number() => vec![size],
                sizes => vec![Value::derived(How::Other, vec![sizes], Ty::Unknown, config.span)],
            };
            let launch = Launch {
                function: call.result.clone(),
                instance: None,
                zero_arguments: 0,
                arguments: None,
                passing: Passing::Compiled,
                packed_bytes: None,
                forwards: false,
                is_disabled: false,
                start: event.span,
                invocation: None,
                grid: sizes("grid_dim"),
                block: sizes("block_dim"),
                shared: Some(field("shared_mem_bytes")),
                config: None,
                stream: Stream::None,
                guard: Guard::default(),
            };
            let describer = self.describer(summary.function, &launch, &[]);
            Some(describer.all(Supposition::new(self.host, Guard::default()), Limit::Shapes.most()))
        };
        self.resolver
            .host_functions(callers)
            .into_iter()
            .flat_map(|caller| self.graph.in_events(caller, describe).concat())
            .collect()
    }

    /// With its arguments by the kernel's parameters. `None` if they are another kernel's.
    fn fitted(&self, launch: &witness::Launch, passing: Passing, kernel: ItemId) -> Option<witness::Launch> {
        let (given, declared) = (launch.arguments.len(), self.project.signature(kernel)?.params.len());
        match self.project.language(kernel.unit) {
            _ if given == declared || given == 0 => Some(launch.clone()),
            Language::Cuda => {
                let has_default = || self.project.signature(kernel)?.params.get(given)?.default.as_ref();
                (passing == Passing::Compiled && has_default().is_some()).then(|| launch.clone())
            }
            Language::Rust => Some(witness::Launch { arguments: Vec::new(), ..launch.clone() }),
        }
    }
}

/// Whether what picks a kernel may have a say in the sizes or the arguments too.
fn depends_on(picks: &Guard, launch: &Launch, shape: &Shape) -> bool {
    let is_open =
        |part: &Value| matches!(part.kind(), Kind::Choice(_)) || picks.iter().any(|test| test.subject == part.key());
    let sizes = launch.block.iter().chain(&launch.grid).chain(&launch.shared);
    sizes.chain(shape.arguments.iter().map(|passed| &passed.value)).any(|term| term.involves(is_open))
}

/// What the event claims, if it is an assertion.
fn claim(event: &Event) -> Option<Value> {
    let (name, args) = match &event.kind {
        EventKind::Macro { name, args } => (name.as_str(), args),
        EventKind::Call(call) => (call.library_name()?, &call.args),
        _ => return None,
    };
    match (name.trim_start_matches("debug_"), &args[..]) {
        ("assert" | "ensure", [condition, ..]) => Some(condition.clone()),
        ("assert_eq", [left, right, ..]) => {
            Some(Value::derived(How::Binary(BinaryOp::Eq), vec![left.clone(), right.clone()], Ty::BOOL, event.span))
        }
        _ => None,
    }
}
