//! What an omitted stream means in a file, which nvcc's flags decide.

use super::builds::{Build, PER_THREAD_MACRO};
use super::flags::may_be_any_flag;
use super::{Script, Scripts};
use crate::analysis::facts::prelude::*;

#[derive(Clone, std::marker::Copy, PartialEq, Eq)]
pub enum DefaultStream {
    Legacy,
    PerThread,
    /// No build script is seen to compile the file with known flags.
    Unknown,
}

impl Scripts<'_> {
    pub fn default_stream_in(&self, unit: UnitId) -> DefaultStream {
        if self.project.language(unit) == Language::Rust {
            return DefaultStream::Legacy;
        }
        self.tables.default_streams.get(unit, || {
            let (scripts, file) = (self.all(), self.project.unit(unit).file);
            let includers = self.project.units_in(Language::Cuda);
            let units: Vec<_> =
                includers.filter(|&it| it == unit || self.project.unit(it).includes.contains(&file)).collect();
            let paths: Vec<_> = units.iter().filter_map(|&it| Some(self.project.file(it)?.display_path())).collect();
            let compiles = |&(script, build): &(&Script, &Build)| {
                let is_near = || self.resolver.index.crates.same_package(script.unit, unit);
                build
                    .sources
                    .iter()
                    .map(|source| source.text.inside(&script.dir))
                    .any(|source| paths.iter().any(|path| source.lists(path) || source.matches(path) && is_near()))
            };
            let all = scripts.iter().flat_map(|script| script.builds.iter().map(move |build| (&**script, build)));
            let builds: Vec<_> = all.filter(compiles).map(|(_, build)| build).collect();
            if builds.iter().any(|build| build.has_per_thread_stream)
                || units.iter().any(|&it| self.project.names(it, PER_THREAD_MACRO))
            {
                DefaultStream::PerThread
            } else if builds.is_empty() || builds.iter().flat_map(|build| &build.flags).any(may_be_any_flag) {
                DefaultStream::Unknown
            } else {
                DefaultStream::Legacy
            }
        })
    }
}
