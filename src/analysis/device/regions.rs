//! Stretches of source that the preprocessor has set apart.

use crate::model::{FileId, Span};
use rustc_hash::FxHashMap;

pub struct Regions(FxHashMap<FileId, Vec<Span>>);

impl Regions {
    pub fn new<'a>(spans: impl Iterator<Item = &'a Span>) -> Self {
        let mut by_file: FxHashMap<_, Vec<Span>> = FxHashMap::default();
        spans.for_each(|&span| by_file.entry(span.file).or_default().push(span));
        for regions in by_file.values_mut() {
            regions.sort_unstable_by_key(|region| (region.start, !region.end));
            regions.dedup_by(|inner, outer| outer.contains(*inner));
        }
        Regions(by_file)
    }

    pub fn hold_start_of(&self, span: Span) -> bool {
        self.0.get(&span.file).is_some_and(|regions| {
            let before = &regions[..regions.partition_point(|region| region.start <= span.start)];
            before.last().is_some_and(|region| span.start < region.end)
        })
    }
}
