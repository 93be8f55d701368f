//! Facts about the project, computed on demand and remembered. Rules read them; none has its own resolver.

pub mod c_abi;
pub mod device;
pub mod index;
mod memo;

use crate::model::{Boundary, Focus, Project, RuleInfo};
use index::Index;

pub struct Analysis<'p> {
    pub project: &'p Project,
    pub focus: &'p Focus,
    pub index: Index<'p>,
    /// The rules that run, for one that leaves a finding to another.
    selected: Vec<&'static RuleInfo>,
    c_abi: c_abi::Cache,
    device: device::Cache,
}

impl<'p> Analysis<'p> {
    pub fn new(project: &'p Project, focus: &'p Focus, selected: Vec<&'static RuleInfo>) -> Self {
        Analysis {
            project,
            focus,
            index: Index::new(project),
            selected,
            c_abi: Default::default(),
            device: Default::default(),
        }
    }

    pub fn runs(&self, rule_name: &str) -> bool {
        self.selected.iter().any(|rule| rule.name == rule_name)
    }

    pub fn boundary(&self) -> Boundary {
        Boundary { kernels: self.kernel_definitions(), ..Boundary::default() }
    }

    fn kernel_definitions(&self) -> Vec<crate::model::Definition> {
        use crate::model::*;
        let kernels = self.project.items().filter(|(_, item)| self.focus.includes(item.span.file));
        kernels
            .filter_map(|(id, item)| {
                let function = item.function().filter(|f| f.role == Role::Kernel && f.body.is_some())?;
                let params = function.signature.get().params.iter();
                let params = params.map(|p| DefinedParam {
                    name: p.name.clone(),
                    spelling: p.spelling.clone(),
                    size: self.c_abi(&p.ty, id).size(),
                });
                Some(Definition { name: item.name.clone(), span: item.name_span, params: params.collect() })
            })
            .collect()
    }
}
