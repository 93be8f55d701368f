//! The findings' edits as a unified diff.

use super::text::is_active;
use crate::model::{Finding, Location};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

/// The edits that can be made together.
#[derive(Default)]
pub struct Plan<'f> {
    /// By absolute path.
    pub files: BTreeMap<PathBuf, FilePlan<'f>>,
    /// How many findings they mend.
    pub mended: usize,
}

pub struct FilePlan<'f> {
    /// That of any of its edits.
    pub location: &'f Location,
    /// The texts for each range. Several findings may each insert a statement at one place.
    by_range: BTreeMap<(u32, u32), Vec<&'f str>>,
}

impl<'f> Plan<'f> {
    /// A finding whose edits collide with those of an earlier one is left for the next run.
    pub fn of(findings: &'f [Finding]) -> Self {
        let mut plan = Plan::default();
        for Finding { edits, .. } in findings.iter().filter(|finding| !finding.edits.is_empty()) {
            let collides = |(at, text): &(Location, String)| {
                plan.files.get(&at.absolute()).is_some_and(|it| it.collides(at, text))
            };
            if edits.iter().any(collides) {
                continue;
            }
            plan.mended += 1;
            for (location, text) in edits {
                let file =
                    plan.files.entry(location.absolute()).or_insert(FilePlan { location, by_range: BTreeMap::new() });
                let texts = file.by_range.entry((location.span.start, location.span.end)).or_default();
                if !texts.contains(&text.as_str()) {
                    texts.push(text);
                }
            }
        }
        plan
    }
}

impl<'f> FilePlan<'f> {
    /// In order, and apart.
    pub fn edits(&self) -> Vec<(Range<usize>, &'f str)> {
        let each = self.by_range.iter().flat_map(|(range, texts)| texts.iter().map(move |text| (range, *text)));
        each.map(|(&(start, end), text)| (start as usize..end as usize, text)).collect()
    }

    fn collides(&self, Location { span, .. }: &Location, text: &str) -> bool {
        match self.by_range.get(&(span.start, span.end)) {
            Some(texts) => span.start < span.end && *texts != [text],
            None => self.by_range.range(..(span.end, 0)).next_back().is_some_and(|((_, end), _)| *end > span.start),
        }
    }
}

/// The part of a patch that is about the file at `path`.
pub fn of_file(path: &str, before: &[u8], after: &[u8]) -> Vec<u8> {
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(format!("a/{path}")).set_modified_filename(format!("b/{path}"));
    let (patch, mut bytes) = (options.create_patch_bytes(before, after), Vec::new());
    // Writing to memory cannot fail.
    let _ = diffy::PatchFormatter::new().suppress_blank_empty(false).write_patch_into(&patch, &mut bytes);
    bytes
}

/// A patch holds source as it is, which a terminal must only display.
pub fn for_terminal(patch: &[u8]) -> String {
    String::from_utf8_lossy(patch)
        .replace("\r\n", "\n")
        .replace(|c| is_active(c) && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
