//! What is tied to what across the Rust/CUDA boundary, and where the two sides differ.

pub mod absences;
pub mod compare;
mod conditions;
mod counts;
mod description;
pub mod ffi;
pub mod fit;
pub mod geometry;
mod kernels;
pub mod launches;
pub mod layout;
mod lookups;
pub mod mends;
mod modules;
pub mod shapes;
pub mod sites;
mod spelling;
pub mod structs;
mod threads;
mod typedefs;
mod wrappers;

use super::graph::{Closings, Graph};
use super::host::Host;
use super::host::summary::Launch;
use super::kernel::Kernels;
use super::memo::{Memo, Once};
use super::origin::Origin;
use super::resolve::{Program, Resolver};
use super::term::{Key, Value};
use crate::model::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Ties launches and declarations to their other side.
#[derive(Clone, Copy)]
pub struct Linker<'p> {
    project: Program<'p>,
    resolver: &'p Resolver<'p>,
    host: Host<'p>,
    graph: Graph<'p>,
    origin: Origin<'p>,
    kernels: Kernels<'p>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    kernels: Once<kernels::KernelNames>,
    named: Memo<Name, Arc<[ItemId]>>,
    sources: Once<modules::SourceIndex>,
    aliases: Once<FxHashMap<Name, Vec<Value>>>,
    evidence: Once<absences::Evidence>,
    generators: Once<Vec<crate::model::UnitId>>,
    wanted: Memo<ItemId, Option<Arc<[shapes::Wanted]>>>,
    /// By the launching unit, the address of the kernel's term and the path condition. The term is kept to hold its address.
    launched: Memo<(crate::model::UnitId, usize, Key), (Value, Arc<kernels::Candidates>)>,
    /// By a table of names: its kernels, and the look-up that stands for all.
    tabled: Memo<Key, Arc<kernels::Candidates>>,
    first_lookups: Once<FxHashMap<Key, (ItemId, crate::model::Span)>>,
    askers: Once<mends::Askers>,
    homes: Once<Vec<ItemId>>,
    wrappers: Once<wrappers::Wrappers>,
    launches: Memo<ItemId, Arc<[launches::JudgedLaunch]>>,
    lookups: Memo<ItemId, Arc<[Arc<lookups::NameLookup>]>>,
    requests: Closings<lookups::Request, Arc<lookups::NameLookup>>,
    unknown_kernels: Memo<ItemId, Arc<[absences::UnknownKernel]>>,
    geometry: Memo<ItemId, Arc<[geometry::BadGeometry]>>,
    given_geometry: Closings<Launch, geometry::BadGeometry>,
    threads: threads::Tables,
}

impl<'p> Linker<'p> {
    pub fn new(
        resolver: &'p Resolver<'p>,
        host: Host<'p>,
        graph: Graph<'p>,
        origin: Origin<'p>,
        kernels: Kernels<'p>,
        tables: &'p Tables,
    ) -> Self {
        Linker { project: resolver.project, resolver, host, graph, origin, kernels, tables }
    }
}
