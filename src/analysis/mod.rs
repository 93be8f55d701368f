//! Facts about the project, computed on demand and remembered. Rules read them; none has its own resolver.

mod api;
pub mod boundary;
pub mod c_abi;
mod callers;
pub mod capture;
pub mod dataflow;
pub mod device;
mod eval;
pub mod gpu_tests;
pub mod index;
mod kept;
mod memo;
pub mod origin;
mod passes;
mod reach;
mod rust_abi;
pub mod scripts;
mod suppose;
pub mod trace;
mod type_facts;
mod types;
pub mod value;
mod vocabulary;

use crate::model::{Focus, Project, RuleInfo};
use api::Apis;
use index::Index;
pub use kept::Kept;

pub struct Analysis<'p> {
    pub project: &'p Project,
    pub focus: &'p Focus,
    pub index: Index<'p>,
    /// The rules that run, for one that leaves a finding to another.
    selected: Vec<&'static RuleInfo>,
    apis: Apis<'p>,
    types: types::Cache,
    reach: reach::Cache,
    eval: eval::Cache,
    origin: origin::Cache,
    passes: passes::Cache,
    boundary: boundary::Cache,
    c_abi: c_abi::Cache,
    dataflow: dataflow::Cache,
    capture: capture::Cache,
    device: device::Cache,
    scripts: scripts::Cache,
    gpu_tests: gpu_tests::Cache,
}

impl<'p> Analysis<'p> {
    pub fn new(project: &'p Project, focus: &'p Focus, selected: Vec<&'static RuleInfo>) -> Self {
        Analysis {
            project,
            focus,
            index: Index::new(project),
            selected,
            apis: Apis::new(project),
            types: Default::default(),
            reach: Default::default(),
            eval: Default::default(),
            origin: Default::default(),
            passes: Default::default(),
            boundary: Default::default(),
            c_abi: Default::default(),
            dataflow: Default::default(),
            capture: Default::default(),
            device: Default::default(),
            scripts: Default::default(),
            gpu_tests: Default::default(),
        }
    }

    pub fn runs(&self, rule_name: &str) -> bool {
        self.selected.iter().any(|rule| rule.name == rule_name)
    }
}
