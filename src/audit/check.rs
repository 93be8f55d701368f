//! Runs the rules over one project.

use super::locate::Locator;
use super::panics::{contained, or_failure};
use super::suppress::Suppressions;
use super::{Scope, Workspace, idle, missing, trouble};
use crate::analysis::Analysis;
use crate::model::{Boundary, Effort, Finding, Focus, Project, Report, RuleInfo, Span, Violation};
use crate::rules::{Check, RULES, Rule};
use rayon::prelude::*;
use std::cmp::Reverse;

pub struct Audit {
    /// Kept so that the caller decides whether it is worth freeing.
    _project: Project,
    /// Before any baseline.
    pub findings: Vec<Finding>,
}

impl Audit {
    /// Of the workspace as it stands.
    pub fn now(workspace: &mut Workspace, scope: &Scope, report: &mut Report) -> Audit {
        let project = workspace.project();
        Audit::of(workspace, project, scope, Effort::Full, report)
    }

    /// Everything that is not a finding goes into `report`.
    pub fn of(
        workspace: &mut Workspace,
        project: Project,
        scope: &Scope,
        effort: Effort,
        report: &mut Report,
    ) -> Audit {
        if workspace.overrides.is_last_run {
            workspace.forget_front_ends();
        }
        let focus = scope.focus(&project.sources, effort, workspace);
        // A finding that touches the scope may lie under any configuration file.
        let settings = workspace.settings_in(&Scope::whole());
        let is_selected = |rule: &&Rule| settings.iter().any(|some| some.selects(&rule.info));
        let rules: Vec<_> = RULES.iter().filter(|rule| rule.runs_with(&focus.effort)).filter(is_selected).collect();
        let (found, boundary) = check_code(&project, &focus, &rules, workspace, report);
        if matches!(focus.effort, Effort::Full) {
            trouble::parse_named(workspace, &project, scope);
        }
        trouble::add(workspace, &project, scope, report);
        report.coverage.add(trouble::files_audited(&project, &focus), &boundary);
        let in_scope = workspace.settings_in(&if scope.is_empty() { Scope::whole() } else { scope.clone() });
        report.rules.extend(in_scope.iter().flat_map(|settings| &settings.rules));

        let mut locator = Locator::new(workspace, &project);
        report.unchecked_items.extend(locator.unchecked_items(&boundary.launches));
        let mut suppressions = Suppressions::new(&project);
        let mut findings = Vec::new();
        let mut admit =
            |rule: &'static RuleInfo, violations: Vec<_>, suppressions: &mut Suppressions, locator: &mut Locator| {
                locator.count_routes(&violations);
                for violation in merged(rule, violations) {
                    let is_wanted =
                        spans(&violation).any(|span| focus.includes(span.file) && focus.effort.covers(span));
                    report.violated.extend((is_wanted && locator.audits(violation.span.file)).then_some(rule.code));
                    if !locator.applies(rule, violation.span.file) {
                    } else if suppressions.silence(rule, violation.span, locator.severity(rule, &violation)) {
                        report.suppressed += usize::from(is_wanted);
                    } else {
                        findings.extend(locator.finding(rule, violation).filter(|_| is_wanted));
                    }
                }
            };
        for (rule, violations) in found {
            admit(rule, violations, &mut suppressions, &mut locator);
        }
        for rule in rules {
            if let Check::Suppressions(check) = rule.check {
                let faults = suppressions.faults(&focus, |rule, file| locator.applies(rule, file));
                admit(&rule.info, check(&faults), &mut suppressions, &mut locator);
            }
        }
        findings.extend(idle::findings(workspace, &project, scope, &mut locator));
        Audit { _project: project, findings }
    }

    /// Whether such an audit finds `finding` again, if it is still there.
    pub fn renews(finding: &Finding, scope: &Scope, effort: &Effort) -> bool {
        RULES.iter().any(|rule| rule.info.code == finding.rule.code && rule.runs_with(effort))
            && finding.locations().any(|place| scope.contains(&place.file.path) && effort.covers(place.span))
    }
}

fn check_code(
    project: &Project,
    focus: &Focus,
    rules: &[&'static Rule],
    workspace: &mut Workspace,
    report: &mut Report,
) -> (Vec<(&'static RuleInfo, Vec<Violation>)>, Boundary) {
    let settings = workspace.settings_in(&Scope::whole());
    // A rule may leave a finding to another only if that one runs everywhere.
    let everywhere = rules.iter().map(|rule| &rule.info).filter(|rule| settings.iter().all(|each| each.selects(rule)));
    let mut analysis = Analysis::new(project, focus, everywhere.collect());
    if focus.effort.is_draft() {
        analysis.resume(std::mem::take(&mut workspace.kept));
    }
    let run = |rule: &&'static Rule| {
        let (Check::Code(check) | Check::Program(check)) = rule.check else { return None };
        let outcome = (!focus.effort.is_interrupted()).then(|| contained(|| check(&analysis)))?;
        workspace.progress.finish_rule(rules.len());
        Some((&rule.info, outcome))
    };
    // First and alone, since several rules start from what it finds.
    let boundary = contained(|| analysis.sites());
    let (long, short): (Vec<_>, Vec<_>) = rules.iter().partition(|rule| matches!(rule.check, Check::Program(_)));
    let (mut outcomes, more): (Vec<_>, Vec<_>) = rayon::join(
        || long.iter().filter_map(run).collect(),
        || short.par_iter().with_max_len(1).filter_map(run).collect(),
    );
    outcomes.extend(more);
    for rule in rules {
        if let Check::Sources(check) = rule.check {
            outcomes.push((&rule.info, contained(|| check(&missing::sources(&analysis, workspace)))));
        }
    }
    if workspace.overrides.is_last_run {
        std::mem::forget(analysis);
    } else if !focus.effort.is_interrupted() {
        workspace.kept = analysis.keep();
    }
    let mut found = Vec::new();
    for (rule, outcome) in outcomes {
        found.push((rule, or_failure(outcome, &format!("the rule {}", rule.name), report)));
    }
    (found, or_failure(boundary, "the map of the boundary", report))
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
