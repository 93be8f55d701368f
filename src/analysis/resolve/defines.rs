//! The macros that a build sets.

use super::Resolver;
use crate::model::Language;

impl Resolver<'_> {
    /// Whether the settings or a build script may define it, whatever default the source has.
    pub fn is_set_by_build(&self, name: &str) -> bool {
        self.tables.is_set_by_build.get(name.into(), || {
            let flag = format!("D{name}");
            self.project.options.root.defines.iter().any(|(defined, _)| defined == name)
                || self.project.units_in(Language::Rust).any(|unit| {
                    self.project.has_word(unit, &flag)
                        || self.index.crates.is_script(unit) && self.project.has_word(unit, name)
                })
        })
    }
}
