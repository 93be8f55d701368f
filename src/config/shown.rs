//! Settings written back out, in the form of `foxaudit.toml`.

use super::Settings;
use crate::model::Name;
use crate::source::paths;
use std::path::Path;
use toml::{Table, Value};

/// The keys to which each file only adds. They are shown as written, the innermost file's first.
const GATHERED: [&str; 6] = ["exclude", "per-path-ignores", "include-dirs", "api", "ban", "kernel"];

impl Settings {
    /// Every key with the value that holds, after `extend` and the flags. `root` is the project's.
    pub fn to_toml(&self, root: &Path, flagged_excludes: &[super::PathGlob]) -> String {
        let names = |names: &[Name]| Value::from(Vec::from_iter(names.iter().map(Name::as_str)));
        let options = &self.options;
        let severities = self
            .rules
            .iter()
            .filter_map(|rule| Some((rule.name.to_owned(), Value::try_from(self.severity(rule)?).ok()?)));
        let defines = options.defines.iter().map(|(name, value)| format!("{name}={value}"));
        let resolved = [
            ("select", Value::from(Vec::from_iter(self.rules.iter().map(|rule| rule.name)))),
            (
                "fail-on",
                self.fail_on.threshold().and_then(|level| Value::try_from(level).ok()).unwrap_or("never".into()),
            ),
            ("severity", Value::Table(severities.collect())),
            ("exclude", Value::from(Vec::from_iter(flagged_excludes.iter().map(|glob| glob.as_str())))),
            ("defines", Value::from(Vec::from_iter(defines))),
            ("undefines", names(&options.undefines)),
            ("debug-macros", names(&options.debug_macros)),
            ("mapped-types", names(&options.mapped_types)),
            ("canary-kernels", names(&options.canary_kernels)),
        ];
        let places = [("baseline", &self.baseline), ("memory-dir", &self.memory_dir)].into_iter();
        let places = places.filter_map(|(key, path)| Some((key, Value::from(paths::shown(path.as_ref()?, root)))));
        let mut table: Table = resolved.into_iter().chain(places).map(|(key, value)| (key.to_owned(), value)).collect();
        for mut file in self.origins.iter().rev().filter_map(|origin| origin.text.parse::<Table>().ok()) {
            file.retain(|key, _| GATHERED.contains(&key));
            join(&mut table, file);
        }
        toml::to_string_pretty(&table).unwrap_or_default()
    }
}

/// Appends the lists of `more` to those of `table`, at any depth.
pub(super) fn join(table: &mut Table, more: Table) {
    for (key, value) in more {
        match (table.get_mut(&key), value) {
            (Some(Value::Array(all)), Value::Array(list)) => all.extend(list),
            (Some(Value::Table(inner)), Value::Table(more)) => join(inner, more),
            (_, value) => drop(table.insert(key, value)),
        }
    }
}
