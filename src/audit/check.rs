//! Runs the rules over one project.

use super::locate::Locator;
use super::panics::{contained, or_failure};
use super::suppress::Suppressions;
use super::{Scope, Workspace, idle, missing, trouble};
use crate::analysis::Run;
use crate::model::{Boundary, FileId, Finding, Gap, Project, Report, RuleInfo, Span, Violation};
use crate::rules::{Check, RULES, Rule};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BTreeSet;

pub struct Audit {
    /// Kept so that the caller decides whether it is worth freeing.
    _project: Project,
    /// Before any baseline.
    pub findings: Vec<Finding>,
}

/// Which findings an audit gives.
#[derive(Clone, Copy)]
pub(super) enum Extent<'e> {
    /// Those that touch the scope.
    Scope,
    /// All of the project's. The rest of the report is still about the scope.
    Project,
    /// At least those of the rules with these codes, in all of the project.
    Rules(&'e BTreeSet<&'static str>),
}

impl Audit {
    /// Of the workspace as it stands. The scope only filters, and everything that is not a finding goes into `report`.
    pub fn now(workspace: &mut Workspace, scope: &Scope, report: &mut Report) -> Audit {
        Audit::of(workspace, scope, Extent::Scope, report)
    }

    pub(super) fn of(workspace: &mut Workspace, scope: &Scope, extent: Extent, report: &mut Report) -> Audit {
        let project = workspace.project();
        if workspace.is_last_run {
            workspace.forget_front_ends();
        }
        let shown = scope.files(&project.sources);
        let reach = if let Extent::Scope = extent { scope.clone() } else { Scope::whole() };
        let reached = reach.files(&project.sources);
        // A finding that touches the scope may lie under any configuration file.
        let settings = workspace.settings_in(&Scope::whole());
        let is_selected = |rule: &&Rule| settings.iter().any(|some| some.selects(&rule.info));
        let mut rules: Vec<_> = RULES.iter().filter(is_selected).collect();
        // Whether a comment is unused depends on every other rule.
        if let Extent::Rules(codes) = extent
            && !rules.iter().any(|rule| matches!(rule.check, Check::Suppressions(_)) && codes.contains(rule.info.code))
        {
            rules.retain(|rule| codes.contains(rule.info.code));
        }
        let (found, boundary, gaps) = check_code(&project, &shown, &reached, &rules, workspace, report);

        trouble::parse_named(workspace, &project, scope);
        trouble::add(workspace, &project, scope, report);
        report.coverage.add(trouble::files_audited(&project, &shown).count(), &boundary);
        let in_scope = workspace.settings_in(&if scope.is_empty() { Scope::whole() } else { scope.clone() });
        report.rules.extend(in_scope.iter().flat_map(|settings| &settings.rules));

        let mut locator = Locator::new(workspace, &project);
        trouble::add_gaps(gaps, &project, &locator, report);
        report.unchecked_items.extend(locator.unchecked_items(&boundary.launches));
        let mut suppressions = Suppressions::new(&project);
        let mut findings = Vec::new();
        let mut admit =
            |rule: &'static RuleInfo, violations: Vec<_>, suppressions: &mut Suppressions, locator: &mut Locator| {
                locator.count_routes(&violations);
                for violation in merged(rule, violations) {
                    let is_wanted = spans(&violation).any(|span| shown.contains(&span.file));
                    report.violated.extend((is_wanted && locator.audits(violation.span.file)).then_some(rule.code));
                    if !locator.applies(rule, violation.span.file) {
                    } else if suppressions.silence(rule, violation.span, locator.severity(rule, &violation)) {
                        report.suppressed += usize::from(is_wanted);
                    } else {
                        let is_reached = spans(&violation).any(|span| reached.contains(&span.file));
                        findings.extend(locator.finding(rule, violation).filter(|_| is_reached));
                    }
                }
            };
        for (rule, violations) in found {
            admit(rule, violations, &mut suppressions, &mut locator);
        }
        for rule in rules {
            if let Check::Suppressions(check) = rule.check {
                let faults = suppressions.faults(&reached, |rule, file| locator.applies(rule, file));
                admit(&rule.info, check(&faults), &mut suppressions, &mut locator);
            }
        }
        findings.extend(idle::findings(workspace, &project, &reach, &mut locator));
        Audit { _project: project, findings }
    }
}

type Found = (&'static RuleInfo, Vec<Violation>);

fn check_code(
    project: &Project,
    shown: &FxHashSet<FileId>,
    reached: &FxHashSet<FileId>,
    rules: &[&'static Rule],
    workspace: &mut Workspace,
    report: &mut Report,
) -> (Vec<Found>, Boundary, Vec<Gap>) {
    let settings = workspace.settings_in(&Scope::whole());
    // A rule may leave a finding to another only if that one runs everywhere.
    let everywhere = RULES.iter().map(|rule| &rule.info).filter(|rule| settings.iter().all(|each| each.selects(rule)));
    let run = Run { rules: everywhere.collect(), removed_kernels: workspace.removed_kernels.clone() };

    let ((boundary, outcomes), gaps) = workspace.analyse(project, &run, reached, |analysis, workspace| {
        let check = |rule: &&'static Rule| {
            let check = || match rule.check {
                Check::Code(check) | Check::Threads(check) | Check::Callers(check) => check(analysis),
                Check::Sources(check) => check(&missing::sources(analysis, workspace)),
                Check::Suppressions(_) => Vec::new(),
            };
            workspace.progress.finish_rule(rules.len());
            (&rule.info, contained(check))
        };
        let sites = || analysis.linker.sites(&|file| shown.contains(&file));
        let inspects = rules.iter().any(|rule| matches!(rule.check, Check::Threads(_)));
        (
            contained(|| if inspects { analysis.linker.inspected(sites()) } else { sites() }),
            rules.iter().map(check).collect::<Vec<_>>(),
        )
    });
    let mut found = Vec::new();
    for (rule, outcome) in outcomes {
        found.push((rule, or_failure(outcome, &format!("the rule {}", rule.name), report)));
    }
    (found, or_failure(boundary, "the map of the boundary", report), gaps)
}

fn spans(violation: &Violation) -> impl Iterator<Item = Span> {
    std::iter::once(violation.span).chain(violation.related.iter().map(|related| related.span))
}

/// One violation for each span, in order: the most severe, with the symbols of all and an end in each of their files.
fn merged(rule: &RuleInfo, mut violations: Vec<Violation>) -> Vec<Violation> {
    violations.sort_by_cached_key(|violation| {
        let subject = violation.is_per_symbol.then(|| violation.symbols.clone());
        (violation.span, subject, Reverse(violation.severity.unwrap_or(rule.severity)))
    });
    violations.dedup_by(|later, kept| {
        let is_same = later.span == kept.span && (!kept.is_per_symbol || later.symbols == kept.symbols);
        if is_same {
            // The code stands for several instances, and one edit must suit them all.
            if kept.edits != later.edits {
                kept.edits.clear();
            }
            kept.symbols.append(&mut later.symbols);
            later.related.retain(|related| !spans(kept).any(|span| span.file == related.span.file));
            kept.related.append(&mut later.related);
        }
        is_same
    });
    for violation in &mut violations {
        let mut seen = rustc_hash::FxHashSet::default();
        violation.symbols.retain(|symbol| seen.insert(symbol.clone()));
    }
    violations
}
