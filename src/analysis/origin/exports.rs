//! The paths that build scripts hand to their crates in environment variables.

use super::{Origin, Text};
use crate::analysis::host::summary::Event;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{How, Kind, Value};
use crate::model::Language;
use std::sync::Arc;

/// A variable's name, and its value.
pub type Export = (Text, Text);

impl Origin<'_> {
    /// As [`Self::texts`], with what `cargo:rustc-env` gives a variable in the place of reading it.
    pub fn paths(&self, path: &Value) -> Vec<Text> {
        let exported: Option<Vec<_>> = self.sources(path).iter().map(|(_, source)| self.exported(source)).collect();
        exported.filter(|each| !each.is_empty()).map_or_else(|| self.texts(path), |each| each.concat())
    }

    /// `None` unless the value is the read of a variable that some script sets.
    pub fn exported(&self, read: &Value) -> Option<Vec<Text>> {
        let Kind::Derived { how: How::CompileTime(reader) | How::Call { name: reader, callee: None }, operands } =
            read.kind()
        else {
            return None;
        };
        let name = operands.first().filter(|_| matches!(reader.as_str(), "env" | "option_env" | "var" | "var_os"))?;
        let (exports, mut found) = (self.exports(), Vec::new());
        for name in self.texts(name) {
            let (name, count) = (name.whole()?, found.len());
            found.extend(exports.iter().filter(|(its, _)| its.matches(name)).map(|(_, value)| value.clone()));
            (found.len() > count).then_some(())?;
        }
        Some(found)
    }

    fn exports(&self) -> Arc<Vec<Export>> {
        self.tables.exports.get(|| {
            let scripts =
                self.project.units_in(Language::Rust).filter(|&unit| self.resolver.index.crates.is_script(unit));
            let may_export = scripts.filter(|&unit| self.project.names(unit, "rustc-env"));
            let functions = may_export.flat_map(|unit| self.project.declarations_of(unit));
            let mut found = Vec::new();
            // A helper that is given text is inlined in its callers, where each name is beside its own value.
            let is_given_text = |function| self.host.parameters(function).iter().any(|param| param.ty == Ty::Text);
            for (function, _) in functions.filter(|&(id, item)| item.function().is_some() && !is_given_text(id)) {
                let summary = self.host.summary(function);
                let lines = summary.all_events().into_iter().filter_map(Event::printed);
                let lines = lines.filter(|(_, is_stderr)| !is_stderr);
                let texts = lines.flat_map(|(line, _)| self.texts(line));
                found.extend(texts.filter_map(|line| line.split_once(":rustc-env=")?.1.split_once("=")));
            }
            found
        })
    }
}
