//! Build scripts: what they read, what they tell Cargo to watch, and what they compile.

mod builds;
mod directives;
mod flags;
mod gating;
mod paths;
mod roots;
mod steps;
mod tools;
mod variables;
mod watching;

pub use directives::{Directive, Fault, Watched};
pub use flags::Inexact;
pub use variables::Read;
pub use watching::Unwatched;

use super::Analysis;
use super::memo::Memo;
use super::trace::Trace;
use crate::model::*;
use builds::Build;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use tools::Tool;

#[derive(Default)]
pub struct Cache {
    scripts: Memo<UnitId, Arc<Script>>,
    files: OnceLock<FxHashSet<FileId>>,
    cuda_files: OnceLock<(watching::Files, FxHashMap<FileId, UnitId>)>,
}

pub struct Script {
    /// Its path from the project's root.
    pub name: String,
    unit: UnitId,
    /// The package's folder, which is where the script runs.
    dir: PathBuf,
    mains: Vec<Arc<Trace>>,
    /// Some of its calls were left out, and those may watch any path.
    is_partial: bool,
    /// The first read of each variable that Cargo neither sets nor watches.
    pub unwatched_reads: Vec<Read>,
    directives: Vec<Directive>,
    /// Every use of a library or a program that may compile or print directives.
    tools: Vec<Tool>,
    builds: Vec<Build>,
}

impl Script {
    /// Whether any directive is printed, which ends Cargo's scan of the whole package.
    pub fn prints_directives(&self) -> bool {
        self.directives.iter().any(Directive::reaches_cargo) || self.tools.iter().any(Tool::prints_directives)
    }
}

impl Analysis<'_> {
    /// A finding about a script lies in the script or its modules, so with none in the focus there is no work.
    pub fn scripts(&self) -> Vec<Arc<Script>> {
        if !self.script_files().iter().any(|&file| self.focus.needs(file)) {
            return Vec::new();
        }
        let (all, known) = (&self.index.crates.scripts, &self.scripts.scripts);
        all.par_iter().map(|&(unit, package)| known.get(unit, || self.script(unit, package).into())).collect()
    }

    /// Those of all scripts and their modules.
    fn script_files(&self) -> &FxHashSet<FileId> {
        self.scripts.files.get_or_init(|| {
            let units = self.project.unit_ids().filter(|&unit| self.index.crates.is_script(unit));
            units.map(|unit| self.project.unit(unit).file).collect()
        })
    }

    fn script(&self, unit: UnitId, package: &Package) -> Script {
        let mains = self.index.named_in("main", unit).iter().map(|&main| self.own_trace(main)).collect::<Vec<_>>();
        let roots = self.roots(unit, &mains);
        let steps = steps::of(&roots.traces);
        let directives = self.directives(&steps);
        let (tools, builds) = self.tools_and_builds(&steps);
        Script {
            name: self.index.file(unit).map(SourceFile::display_path).unwrap_or_default(),
            unit,
            dir: package.dir.clone(),
            unwatched_reads: self.unwatched_reads(&steps, &directives, &tools),
            mains,
            is_partial: roots.is_partial,
            directives,
            tools,
            builds,
        }
    }
}
