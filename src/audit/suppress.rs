//! The comments and debug macros that silence findings.

use crate::config::Selector;
use crate::model::{Comment, Extents, FileId, Item, Project, RuleInfo, RuleSet, Severity, SourceFile, Span, Unit};
use crate::rules::{FaultySuppression, SuppressionFault};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// The rule that only configuration or a baseline can silence.
const NO_EXCEPTIONS: &str = "atomic-add";
/// Whether a comment that allows this rule is used is not known until the rule has run.
const ABOUT_COMMENTS: &str = "bad-suppression";

const WHOLE_FILE: Range<u32> = 0..u32::MAX;

/// Whether a comment is a way to deal with a finding of `rule`.
pub fn can_be_suppressed(rule: &RuleInfo) -> bool {
    ![NO_EXCEPTIONS, ABOUT_COMMENTS].contains(&rule.name)
}

pub struct Suppressions<'p> {
    files: FxHashMap<FileId, InFile<'p>>,
}

struct InFile<'p> {
    source: &'p SourceFile,
    allows: Vec<Allow>,
    /// For each rule that has been asked about, by its code, the indices of the `allows` that name it.
    covered: FxHashMap<&'static str, Extents<usize>>,
    /// The lines with a `cuda-ok:` or `debug-only:` comment.
    guard_lines: FxHashSet<u32>,
    debug_regions: Extents<()>,
    /// Code that did not parse, where nothing can be said to be unused.
    flaws: Vec<Span>,
}

/// A `foxaudit:` comment.
struct Allow {
    span: Span,
    /// The offsets at which a finding may start.
    covers: Range<u32>,
    directive: String,
    rules: Vec<Allowed>,
    /// What is wrong with it as written.
    fault: Option<SuppressionFault>,
}

struct Allowed {
    spelling: String,
    selector: Selector,
    used: bool,
    /// A rule whose BLOCKER it would have silenced, had it named that rule.
    withstood_by: Option<&'static str>,
}

impl<'p> Suppressions<'p> {
    pub fn new(project: &'p Project) -> Self {
        let has_directives =
            |units: &&[Arc<Unit>]| units.iter().any(|unit| !unit.comments.is_empty() || !unit.debug_regions.is_empty());
        let by_file = project.units.chunk_by(|a, b| a.file == b.file).filter(has_directives);
        let files = by_file.filter_map(|units| Some(InFile::new(project.sources.get(units[0].file)?, units)));
        Suppressions { files: files.map(|file| (file.source.id, file)).collect() }
    }

    /// Whether a violation of `rule` at `span` is silenced. Each comment that silences it counts as used.
    pub fn silence(&mut self, rule: &RuleInfo, span: Span, severity: Severity) -> bool {
        let Some(file) = self.files.get_mut(&span.file).filter(|_| rule.name != NO_EXCEPTIONS) else { return false };
        let mut is_allowed = false;
        let covered = file.covered.entry(rule.code).or_insert_with(|| {
            let names_rule = |allow: &Allow| allow.rules.iter().any(|allowed| allowed.selector.covers(rule));
            let naming = file.allows.iter().enumerate().filter(|(_, allow)| names_rule(allow));
            naming.map(|(index, allow)| (allow.covers.clone(), index)).collect()
        });
        for index in covered.around(span.start) {
            let Allow { span: own, covers, rules, .. } = &mut file.allows[index];
            let must_be_named = severity == Severity::Blocker && *covers == WHOLE_FILE;
            for allowed in rules.iter_mut().filter(|allowed| allowed.selector.covers(rule)) {
                let is_named = allowed.selector == Selector::Rule(rule.name);
                if must_be_named && !is_named {
                    allowed.withstood_by = Some(rule.name);
                } else if is_named || *own != span {
                    // `all` does not hide what is wrong with its own comment.
                    (allowed.used, is_allowed) = (true, true);
                }
            }
        }
        is_allowed || rule.sets.contains(&RuleSet::Guard) && file.is_debug_code(span)
    }

    /// The faulty comments in the `shown` files, once every other rule's violations have been offered.
    pub fn faults(
        &mut self,
        shown: &FxHashSet<FileId>,
        ran: impl Fn(&RuleInfo, FileId) -> bool,
    ) -> Vec<FaultySuppression> {
        let mut faults = Vec::new();
        for (&id, file) in self.files.iter_mut().filter(|(id, _)| shown.contains(id)) {
            for allow in &mut file.allows {
                let is_flawed = |flaw: &Span| flaw.start < allow.covers.end && allow.covers.start <= flaw.end;
                let is_understood = !file.flaws.iter().any(is_flawed);
                let fault = allow.fault.take().or_else(|| allow.disuse(|rule| is_understood && ran(rule, id)));
                let directive = allow.directive.clone();
                faults.extend(fault.map(|fault| FaultySuppression { span: allow.span, directive, fault }));
            }
        }
        faults
    }
}

/// Those outside bodies, and those of the bodies that the `allows` touch, which no rule need have parsed.
fn flaws_under(allows: &[Allow], units: &[Arc<Unit>]) -> Vec<Span> {
    let starts: BTreeSet<_> = allows.iter().map(|allow| allow.covers.start).collect();
    let covered: Extents<()> = allows.iter().map(|allow| (allow.covers.clone(), ())).collect();
    let is_touched = |Item { span, .. }: &&Item| {
        starts.range(span.start..).next().is_some_and(|&start| start < span.end)
            || covered.around(span.start).next().is_some()
    };
    let touched = units.iter().flat_map(|unit| &unit.items).filter(is_touched);
    let in_bodies = touched.filter_map(|item| item.function()?.body.as_ref()?.get().flaw.as_ref());
    units.iter().flat_map(|unit| &unit.flaws).chain(in_bodies).map(|flaw| flaw.span).collect()
}

impl<'p> InFile<'p> {
    fn new(source: &'p SourceFile, units: &[Arc<Unit>]) -> Self {
        let (mut allows, mut guard_lines) = (Vec::new(), FxHashSet::default());
        let mut seen = FxHashSet::default();
        for comment in units.iter().flat_map(|unit| &unit.comments).filter(|comment| seen.insert(comment.span)) {
            let text = source.slice(comment.span);
            let [allow, guards @ ..] = Comment::PREFIXES;
            if guards.iter().filter_map(|prefix| after(text, prefix)).any(|reason| !reason.is_empty()) {
                guard_lines.insert(source.line(comment.span.start));
            }
            allows.extend(after(text, allow).map(|directive| Allow::parse(directive, comment)));
        }
        let debug_regions = units.iter().flat_map(|unit| &unit.debug_regions).filter(|span| span.file == source.id);
        let flaws = flaws_under(&allows, units);
        InFile {
            source,
            covered: FxHashMap::default(),
            allows,
            guard_lines,
            debug_regions: debug_regions.map(|span| (span.start..span.end, ())).collect(),
            flaws,
        }
    }

    fn is_debug_code(&self, span: Span) -> bool {
        (self.source.line(span.start)..=self.source.line(span.end)).any(|line| self.guard_lines.contains(&line))
            || self.debug_regions.around(span.start).next().is_some()
    }
}

/// What follows `prefix` where it opens the comment or one of its lines. Prose that only mentions it is no directive.
fn after<'t>(comment: &'t str, prefix: &str) -> Option<&'t str> {
    let opens = |at: &usize| {
        let before = comment[..*at].rsplit('\n').next().unwrap_or_default().trim_end();
        before.chars().all(|c| "/*! \t".contains(c)) || before.ends_with(" //")
    };
    let at = comment.match_indices(prefix).map(|(at, _)| at).find(opens)?;
    Some(comment[at + prefix.len()..].trim().trim_end_matches("*/").trim_end())
}

impl Allow {
    fn parse(text: &str, comment: &Comment) -> Allow {
        let (directive, reason) = text.split_at(text.find(')').map_or(text.len(), |at| at + 1));
        let mut allow = Allow {
            span: comment.span,
            covers: comment.covers.start.min(comment.span.start)..comment.covers.end,
            directive: directive.split_whitespace().take(20).collect::<Vec<_>>().join(" "),
            rules: Vec::new(),
            fault: None,
        };
        let (verb, list) = directive.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or_default();
        let names: Vec<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        match verb.trim() {
            "allow" if !names.is_empty() => {}
            "allow-file" if !names.is_empty() => allow.covers = WHOLE_FILE,
            _ => return Allow { fault: Some(SuppressionFault::Malformed), ..allow },
        }
        for name in names {
            match name.parse::<Selector>() {
                Ok(selector) => {
                    allow.rules.push(Allowed { spelling: name.to_owned(), selector, used: false, withstood_by: None })
                }
                Err(unknown) => {
                    let fault = SuppressionFault::UnknownRule { name: unknown.name, near_miss: unknown.near_miss };
                    allow.fault.get_or_insert(fault);
                }
            }
        }
        if !reason.trim_start().strip_prefix(':').is_some_and(|reason| reason.contains(char::is_alphanumeric)) {
            allow.rules.clear();
            allow.fault.get_or_insert(SuppressionFault::NoReason);
        }
        allow
    }

    fn disuse(&self, ran: impl Fn(&RuleInfo) -> bool) -> Option<SuppressionFault> {
        if let Some(rule) = self.rules.iter().filter(|allowed| !allowed.used).find_map(|allowed| allowed.withstood_by) {
            return Some(SuppressionFault::Unnamed(rule));
        }
        let unused = self.rules.iter().filter(|allowed| {
            !allowed.used && allowed.selector != Selector::Rule(ABOUT_COMMENTS) && allowed.selector.rules().all(&ran)
        });
        if let Some(futile) = unused.clone().find(|allowed| allowed.selector == Selector::Rule(NO_EXCEPTIONS)) {
            return Some(SuppressionFault::NoExceptions(futile.spelling.clone()));
        }
        let names: Vec<_> = unused.map(|allowed| allowed.spelling.clone()).collect();
        (!names.is_empty()).then_some(SuppressionFault::Unused(names))
    }
}
