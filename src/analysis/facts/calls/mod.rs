//! Library calls that are judged one by one, in the function that makes them.

pub mod copies;
pub mod default_stream;
pub mod failures;
pub mod images;
mod results;

use crate::analysis::facts::prelude::*;

pub struct Calls<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub linker: Linker<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    copies: Memo<ItemId, Arc<[copies::HostCopy]>>,
    asks: Solver<ItemId, bool>,
    passes_failure_on: Solver<ItemId, bool>,
    compiles: Memo<ItemId, Arc<[images::RunTimeCompile]>>,
    ignored_streams: Memo<ItemId, Option<default_stream::IgnoredStream>>,
}
