//! How data moves from launch to launch. A pass is one function's work, with the calls that matter unfolded.

mod changes;
mod order;
mod pass;
mod region;
mod statistics;

pub(super) use changes::Question;
pub use order::{EarlyRead, Staleness};
pub(super) use pass::{Operand, Pass, Step, Variant, is_in_memory};
pub(super) use region::{Cells, Overlap, Position, Region, any_element, contains, contents, varies};
pub use statistics::{Repetition, SplitStatistic};

use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::Kernels;
use crate::analysis::memo::Recursive;

#[derive(Clone, Copy)]
pub struct Passes<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub kernels: Kernels<'p>,
    pub linker: Linker<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    changes: Rechecked<changes::Question, bool>,
    read_first: Solver<changes::Question, bool>,
    fills_result: Solver<ItemId, bool>,
    /// By a table of names.
    tabled: Memo<(Key, Purpose), bool>,
    own_launches: Memo<(ItemId, Purpose), bool>,
    launches: Rechecked<(ItemId, Purpose), bool>,
    splits: Recursive<ItemId, Arc<statistics::Splits>>,
    stale_canaries: Memo<ItemId, Arc<[EarlyRead]>>,
    unfilled: Memo<ItemId, Arc<[EarlyRead]>>,
}

impl Tables {
    pub fn forget(&self, upheaval: &Upheaval) -> Vec<Input<'static>> {
        let launches = self.launches.forget(|&(function, _)| upheaval.renumbers(function));
        [launches, self.changes.forget(|question| upheaval.retypes(question.0))].concat()
    }
}

/// What a kernel is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Canary,
    Statistic,
}

impl Passes<'_> {
    pub fn changed_facts(&self) -> Vec<Input<'static>> {
        let launches = self.tables.launches.changed(|&(function, purpose)| self.launches(function, purpose));
        [launches, self.tables.changes.changed(|question| self.is_changed(question.clone()))].concat()
    }

    fn serves(&self, kernel: ItemId, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Statistic => self.kernels.effects(kernel).statistic.is_some(),
            Purpose::Canary => {
                let name = &self.project.declaration(kernel).name;
                let options =
                    [self.project.options.of(self.project.unit(kernel.unit).file), &self.project.options.root];
                has_any_of(name, "canary canaries")
                    || options.iter().any(|options| options.canary_kernels.contains(name))
            }
        }
    }

    /// The functions that may launch such a kernel themselves.
    fn launchers(&self, purpose: Purpose) -> Vec<ItemId> {
        in_parallel(&self.linker.launch_homes(), |&home| self.launches_itself(home, purpose).then_some(home))
    }

    fn may_start(&self, launch: &Launch, from: ItemId, purpose: Purpose) -> bool {
        let ask = || {
            self.linker.kernels_launched(launch, from).kernels.iter().any(|&(_, kernel)| self.serves(kernel, purpose))
        };
        self.linker
            .table_behind(&launch.function, from)
            .map_or_else(ask, |table| self.tables.tabled.get((table, purpose), ask))
    }

    fn launches_itself(&self, function: ItemId, purpose: Purpose) -> bool {
        self.tables.own_launches.get((function, purpose), || {
            has(&self.host.summary(function).events, &mut |event| {
                event.launch().is_some_and(|launch| self.may_start(launch, function, purpose))
            })
        })
    }

    /// Whether it may launch such a kernel, at any distance.
    fn launches(&self, function: ItemId, purpose: Purpose) -> bool {
        let may_launch = |function| self.resolver.may_reach(function, Reach::Launch);
        may_launch(function)
            && self.tables.launches.solve((function, purpose), &|&(function, purpose), of| {
                self.launches_itself(function, purpose)
                    || has(&self.host.summary(function).events, &mut |event| {
                        event.unfollowed_callees().iter().any(|&callee| may_launch(callee) && of((callee, purpose)))
                    })
            })
    }
}
