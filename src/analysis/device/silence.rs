//! Where `cuda-ok`, `debug-only` and the debug macros silence the `guard` set.

use super::code::{Code, descend};
use super::regions::Regions;
use crate::analysis::Analysis;
use crate::model::*;
use rustc_hash::FxHashSet;

pub struct Silences {
    lines: FxHashSet<(FileId, u32)>,
    regions: Regions,
}

impl Silences {
    fn of(project: &Project) -> Self {
        let regions = Regions::new(project.units.iter().flat_map(|unit| &unit.debug_regions));
        let mut silences = Silences { lines: FxHashSet::default(), regions };
        for unit in &project.units {
            for comment in &unit.comments {
                let Some(file) = project.sources.get(comment.span.file) else { continue };
                if ["cuda-ok:", "debug-only:"].iter().any(|prefix| file.slice(comment.span).contains(prefix)) {
                    silences.lines.insert((file.id, file.line(comment.span.start)));
                }
            }
        }
        silences
    }
}

impl<'p> Analysis<'p> {
    pub fn is_guard_silenced(&self, span: Span) -> bool {
        let silences = self.device.silences.get_or_init(|| Silences::of(self.project));
        let in_region = silences.regions.hold_start_of(span);
        let line = || self.project.sources.get(span.file).map(|file| (file.id, file.line(span.start)));
        in_region || !silences.lines.is_empty() && line().is_some_and(|line| silences.lines.contains(&line))
    }

    /// Whether the function itself comes from a macro whose invocation is silenced.
    pub(super) fn is_silenced_product(&self, code: Code) -> bool {
        code.is_macro_made() && self.is_guard_silenced(code.item.span)
    }

    /// Like [`descend`], but stays out of each macro whose invocation is silenced.
    pub(super) fn descend_unsilenced(&self, code: Code<'p>, visit: &mut impl FnMut(&'p Expr) -> bool) {
        if !self.is_silenced_product(code) {
            descend(code.root, &mut |expr| visit(expr) && !self.is_silenced_expansion(expr));
        }
    }

    pub(super) fn is_silenced_expansion(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Expansion(_)) && self.is_guard_silenced(expr.span)
    }
}
