//! Build scripts: what they read, what they tell Cargo to watch, and what they compile.

mod builds;
mod directives;
mod flags;
mod gating;
mod inputs;
mod paths;
mod roots;
mod steps;
mod streams;
mod tools;
mod variables;
mod watching;

use crate::analysis::facts::prelude::*;
use builds::Build;
use std::path::PathBuf;
use tools::Tool;

pub use directives::{Directive, Fault, Watched};
pub use flags::Inexact;
pub use inputs::{Demand, Input, Supplies};
pub use streams::DefaultStream;
pub use variables::Read;
pub use watching::Unwatched;

#[derive(Clone, std::marker::Copy)]
pub struct Scripts<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub origin: Origin<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    scripts: Memo<UnitId, Arc<Script>>,
    default_streams: Memo<UnitId, DefaultStream>,
    files: Once<FxHashSet<FileId>>,
    cuda_files: Once<(watching::Files, FxHashMap<FileId, UnitId>)>,
}

pub struct Script {
    /// Its path from the project's root.
    pub name: String,
    pub unit: UnitId,
    /// The package's folder, which is where the script runs.
    dir: PathBuf,
    mains: Vec<Arc<Summary>>,

    /// The first read of each variable that Cargo neither sets nor watches.
    pub unwatched_reads: Vec<Read>,
    directives: Vec<Directive>,
    /// Every use of a library or a program that may compile or print directives.
    tools: Vec<Tool>,
    builds: Vec<Build>,
    pub supplies: Supplies,
}

impl Script {
    /// Whether any directive is printed, which ends Cargo's scan of the whole package.
    pub fn prints_directives(&self) -> bool {
        self.directives.iter().any(Directive::reaches_cargo) || self.tools.iter().any(Tool::prints_directives)
    }
}

impl Scripts<'_> {
    pub fn all(&self) -> Vec<Arc<Script>> {
        in_parallel(&self.resolver.index.crates.scripts, |&(unit, package)| {
            [self.tables.scripts.get(unit, || self.script(unit, package).into())]
        })
    }

    /// Those of all scripts and their modules.
    fn script_files(&self) -> Arc<FxHashSet<FileId>> {
        self.tables.files.get(|| {
            let units = self.project.unit_ids().filter(|&unit| self.resolver.index.crates.is_script(unit));
            units.map(|unit| self.project.unit(unit).file).collect()
        })
    }

    fn script(&self, unit: UnitId, package: &Package) -> Script {
        let mains = self
            .resolver
            .index
            .named_in("main", unit)
            .iter()
            .map(|&main| self.host.unfolded(main, &|_, _| true))
            .collect::<Vec<_>>();
        let roots = self.roots(unit, &mains);
        let steps = steps::of(&roots);
        let directives = self.directives(&steps);
        let (tools, builds) = self.tools_and_builds(&steps);
        Script {
            name: self.project.file(unit).map(SourceFile::display_path).unwrap_or_default(),
            unit,
            dir: package.dir.clone(),
            unwatched_reads: self.unwatched_reads(&steps, &directives, &tools),
            supplies: self.supplies(package, &steps, &tools, &directives),
            mains,

            directives,
            tools,
            builds,
        }
    }
}
