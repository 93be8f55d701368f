//! The environment variables that a script reads and Cargo does not watch.

use super::Scripts;
use super::directives::{Directive, Watched, says};
use super::steps::{Step, variable_read};
use super::tools::{Tool, ToolKind};
use crate::analysis::facts::prelude::*;

pub struct Read {
    pub variable: Name,
    /// The read, or the call of a helper that names the variable.
    pub span: Span,
    /// The helper's own read.
    pub through: Option<Span>,
    pub only_logs: bool,
}

impl Scripts<'_> {
    pub(super) fn unwatched_reads(&self, steps: &[Step], directives: &[Directive], tools: &[Tool]) -> Vec<Read> {
        let declared: FxHashSet<_> = directives.iter().filter_map(|it| it.watches(Watched::Variable)).collect();
        let tools: Vec<_> = tools.iter().filter(|tool| !tool.kind.is_command()).collect();
        let is_watched = |name: &str| {
            is_set_by_cargo(name)
                || declared.iter().any(|pattern| pattern.matches(name))
                || tools.iter().any(|tool| tool.may_declare(name))
        };
        let mut reads: Vec<(Read, FxHashSet<Key>, usize)> = Vec::new();
        // For each variable met so far, its place in `reads` if it has one.
        let mut met = FxHashMap::<Name, Option<usize>>::default();
        for (at, step, call) in steps.iter().enumerate().filter_map(|(at, step)| Some((at, step, step.call()?))) {
            for text in variable_read(call).map(|name| self.origin.texts(name)).unwrap_or_default() {
                let (Some(name), span) = (text.whole(), self.naming_site(step, &text)) else { continue };
                if !self.script_files().contains(&span.file) {
                    continue;
                }
                let place = *met.entry(name.into()).or_insert_with(|| {
                    let through = Some(step.event.span).filter(|&read| read != span);
                    let read = Read { variable: name.into(), span, through, only_logs: false };
                    (!is_watched(name)).then(|| {
                        reads.push((read, FxHashSet::default(), at));
                        reads.len() - 1
                    })
                });
                place.into_iter().for_each(|place| reads[place].1.extend([call.result.key()]));
            }
        }
        reads
            .into_iter()
            .map(|(read, results, first)| Read { only_logs: only_logs(&results, &steps[first..]), ..read })
            .collect()
    }

    /// The outermost call that hands the name down to the read, or else the read.
    fn naming_site(&self, step: &Step, name: &Text) -> Span {
        let carries = |value: &Value| {
            let mut found = false;
            value.walk(&mut |part| {
                found |= matches!(part.kind(), Kind::Text(_, literal) if name.literals.contains(literal));
                !matches!(part.kind(), Kind::Derived { how: How::Call { .. }, .. })
            });
            found
        };
        let hands_down = |caller: &&&Event| matches!(&caller.kind, EventKind::Call(it) if it.args.iter().any(carries));
        let callers = step.callers.iter().rev().take_while(hands_down);
        // An iterator's call of a closure is the closure itself.
        let site = callers.fold(step.event, |site, caller| if caller.span.contains(site.span) { site } else { caller });
        // A macro is a helper too.
        let function = self.project.item(site.home).span;
        let given_to_macro = name.literals.iter().find(|&&literal| function.contains(literal));
        given_to_macro.filter(|_| !function.contains(site.span)).copied().unwrap_or(site.span)
    }
}

pub fn is_set_by_cargo(name: &str) -> bool {
    const PREFIXES: [&str; 5] = ["CARGO_MANIFEST_", "CARGO_FEATURE_", "CARGO_CFG_", "CARGO_PKG_", "DEP_"];
    const NAMES: &str = "CARGO CARGO_MAKEFLAGS CARGO_ENCODED_RUSTFLAGS OUT_DIR TARGET HOST NUM_JOBS DEBUG OPT_LEVEL \
        PROFILE RUSTC RUSTDOC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER RUSTC_LINKER";
    PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || NAMES.split_whitespace().any(|own| own == name)
}

/// Whether the `results` of a variable's reads reach a message and nothing that is built.
fn only_logs(results: &FxHashSet<Key>, steps: &[Step]) -> bool {
    // What the branches on the variable test: a value that is chosen by one depends on it.
    let mut tested = FxHashSet::default();
    let mut is_logged = false;
    for step in steps {
        let depends = |value: &Value| {
            value.involves(|part| match part.kind() {
                Kind::Choice(all) => {
                    all.iter().flat_map(|(guard, _)| guard.iter()).any(|it| tested.contains(&it.subject))
                }
                _ => results.contains(&part.key()),
            })
        };
        let mut uses = Vec::new();
        match &step.event.kind {
            EventKind::Branch(branch) if depends(&branch.condition) => {
                // Leaving a helper early only chooses its result.
                if step.callers.is_empty() && branch.arms.iter().any(|arm| arm.leaves.is_some()) {
                    return false;
                }
                step.event.children().for_each(|arm| walk(arm, &mut |event| uses.extend(usage(event))));
                tested.extend(branch.arms.iter().flat_map(|arm| arm.guard.iter()).map(|test| test.subject));
            }
            _ => uses.extend(usage(step.event).filter(|(_, values)| values.iter().any(depends))),
        }
        if uses.iter().any(|(usage, _)| *usage == Use::Effect) {
            return false;
        }
        is_logged |= !uses.is_empty();
    }
    is_logged
}

#[derive(PartialEq, Eq)]
enum Use {
    Log,
    Effect,
}

/// What an event does with which values, unless it only computes.
fn usage(event: &Event) -> Option<(Use, &[Value])> {
    const COMPUTING: &str = "and_then as_deref as_ref as_str clone contains display eq eq_ignore_ascii_case into \
        into_string is_empty is_err is_none is_ok is_ok_and is_some is_some_and map map_or map_or_else ok or or_else \
        parse starts_with to_lowercase to_owned to_str to_string to_string_lossy trim unwrap expect unwrap_or \
        unwrap_or_default unwrap_or_else var var_os from new";
    if let Some((text, is_stderr)) = event.printed() {
        let instructs = text.involves(|part| says(part, "cargo:") && !says(part, ":warning="));
        return Some((if instructs && !is_stderr { Use::Effect } else { Use::Log }, std::slice::from_ref(text)));
    }
    match &event.kind {
        EventKind::Macro { name, args } => match name.as_str() {
            "cfg" | "env" | "option_env" => None,
            "summary" | "debug" | "info" | "warn" | "warning" | "error" => Some((Use::Log, args)),
            _ => Some((Use::Effect, args)),
        },
        EventKind::Call(call) => {
            let name = match &call.target {
                Target::Library(path) if ToolKind::of(path).is_some() => return Some((Use::Effect, &call.args)),
                Target::Library(path) => path.last()?,
                Target::Method(name) => name,
                _ => return None,
            };
            (!COMPUTING.split_whitespace().any(|pure| pure == name)).then_some((Use::Effect, &call.args))
        }
        _ => None,
    }
}
