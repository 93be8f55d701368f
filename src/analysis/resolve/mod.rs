//! What names stand for: items, types, layouts, library calls and callees. No body is evaluated here.

pub mod api;
pub mod c_abi;
mod callees;
mod callers;
mod classes;
mod defines;
mod demand;
pub mod index;
mod interned;
mod owners;
mod program;
mod reach;
mod rust_abi;
mod traits;
mod ty;
mod type_facts;
mod types;
pub mod vocabulary;

pub use demand::Demand;
use interned::Interned;
pub use owners::is_bare;
pub use program::{Program, naming};
pub use reach::{Reach, Reaches};
pub use ty::{Named, Ty};
pub use types::{Bindings, TypeScope};

use super::limits::Gaps;
use crate::analysis::memo::{Memo, Once, Recursive};
use crate::model::{ItemId, Name, Project};
use api::Apis;
use index::Index;

pub struct Resolver<'p> {
    pub project: Program<'p>,
    pub index: Index<'p>,
    pub apis: Apis<'p>,
    pub reaches: Reaches,
    pub demand: Demand,
    pub gaps: Gaps,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    index: index::Tables,
    reaches: reach::Tables,
    type_names: types::Names,
    c_abi: c_abi::Tables,
    ancestors: Memo<ItemId, std::sync::Arc<[ItemId]>>,
    built_aliases: Once<rustc_hash::FxHashMap<ItemId, Vec<Name>>>,
    constructor_names: Memo<Name, std::sync::Arc<[Name]>>,
    is_set_by_build: Memo<Name, bool>,
    argument_types: Memo<ItemId, bool>,
    buffer_like: Memo<Ty, bool>,
    conversions: Memo<ItemId, Vec<ItemId>>,
    addresses: Recursive<ItemId, usize>,
    /// Of a struct's fields, and of a function's result, with their type parameters open.
    field_types: Memo<ItemId, std::sync::Arc<[Ty]>>,
    result_types: Memo<ItemId, Ty>,
    implementors: Memo<ItemId, std::sync::Arc<std::collections::BTreeSet<Name>>>,
}

impl<'p> Resolver<'p> {
    pub fn new(project: &'p Project, tables: &'p Tables) -> Self {
        let (index, apis) = (Index::new(project, &tables.index), Apis::new(project));
        Resolver {
            project: Program::new(project),
            index,
            apis,
            reaches: Reaches::default(),
            demand: Demand::default(),
            gaps: Gaps::default(),
            tables,
        }
    }
}
