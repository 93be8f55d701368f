//! What happens before what: streams, events and waits, and the lives of allocations.
//!
//! Only what can be shown counts. A wait on any path is a wait, two streams that may be one are one, and a call that is
//! not understood may wait for everything.

mod assignments;
mod buffers;
mod dangling;
mod declared;
mod drops;
mod exchanges;
mod extents;
mod families;
mod frees;
mod handles;
mod kinds;
mod lanes;
mod logging;
mod members;
mod naming;
mod outputs;
mod overwrites;
mod owners;
mod ownership;
mod pairs;
mod parts;
mod races;
mod regrowth;
mod rings;
mod roots;
mod schedule;
mod sides;
mod streams;
mod switches;
mod touches;
mod uses;
mod waits;

pub use dangling::{Dangling, End};
pub use races::Race;
pub use touches::Mode;

use super::passes::Passes;
use crate::analysis::facts::prelude::*;
use crate::analysis::memo::Recursive;
use crate::analysis::origin::Holders;

pub struct Order<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub linker: Linker<'p>,
    pub passes: Passes<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    holders: Once<Holders>,
    streams: Once<streams::Streams>,
    /// Where the streams in a field come from.
    field_streams: Memo<Place, Option<Arc<[streams::Source]>>>,
    is_made_for_each: Memo<Place, bool>,
    /// Whether the host accesses the memory of an object that may hold either kind.
    is_accessed: Memo<(kinds::Keeper, Key), bool>,
    ordered: Memo<ItemId, Arc<FxHashSet<Key>>>,
    may_wait: Solver<(ItemId, waits::Waiting), bool>,
    works: Solver<ItemId, bool>,
    /// Each key stands for what is known of the project's memory, and then of its streams and of its open functions.
    uses: Solver<(super::passes::Question, Key), bool>,
    use_widths: Recursive<(super::passes::Question, Key), usize>,
    wait_widths: Recursive<ItemId, usize>,
    /// For an open function, whether it orders two streams.
    openness: Memo<(ItemId, Hazard, Key), Option<bool>>,
    races: Memo<(ItemId, Hazard, Key), Arc<[Race]>>,
    freed: Solver<ItemId, BTreeSet<frees::Freed>>,
    is_owning: Solver<ItemId, bool>,
    lives: Memo<(ItemId, Key), Arc<dangling::Lives>>,
    assigns: Solver<super::passes::Question, bool>,
    replaces: Solver<(super::passes::Question, regrowth::When), bool>,
    late_uses: Memo<(ItemId, Key), Arc<[Dangling]>>,
}

/// What work on a stream may race with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hazard {
    OtherStream,
    Host,
}

impl Order<'_> {
    /// Where the memory that the host and the device share is kept.
    fn holders(&self) -> Arc<Holders> {
        self.tables.holders.get(|| self.origin.holders(&[Space::Pinned, Space::Mapped, Space::Managed]))
    }
}

/// The name and the operands of a call whose code is out of sight, and its result.
fn outside_call<'e>(project: Program<'e>, event: &'e Event) -> Option<(&'e str, &'e [Value], &'e Value)> {
    let (name, operands, result) = match &event.kind {
        EventKind::Operation { call, operands, result, .. } => (call.as_str(), operands, &**result),
        EventKind::Call(call) => {
            let declared = || {
                call.callees()
                    .first()
                    .filter(|&&callee| project.declaration(callee).function().is_some_and(|it| it.body.is_none()))
            };
            let name = call.library_name().or_else(|| Some(&project.declaration(*declared()?).name))?;
            (name, &call.args, &call.result)
        }
        _ => return None,
    };
    Some((crate::analysis::resolve::api::unversioned(name), operands, result))
}
