//! Whether a script needs nvcc when no feature is on.

use super::builds::Build;
use super::directives::says;
use super::steps::variable_read;
use super::variables::is_set_by_cargo;
use super::{Script, Scripts};
use crate::analysis::facts::prelude::*;
use crate::analysis::facts::suppose::{Known, Stop, Supposition, caught};

impl Scripts<'_> {
    /// The compiler call that a crate with a `cuda` feature makes without it, and cannot do without.
    pub fn ungated_build(&self, script: &Script) -> Option<Span> {
        let package = self.resolver.index.crates.package(script.unit)?;
        package.features.iter().find(|(name, _)| name == "cuda").filter(|_| !script.builds.is_empty())?;
        script.mains.iter().find_map(|main| {
            let run = |lacks_nvcc| {
                let (supposition, reached) = (Supposition::default(), Vec::new());
                let mut build = PlainBuild {
                    scripts: self,
                    script,
                    main: main.function,
                    lacks_nvcc,
                    supposition,
                    reached,
                    cc_is_cuda: false,
                };
                (build.run(&main.events), build.reached)
            };
            let (end, tried) = run(true);
            let last = tried.last().filter(|_| matches!(end, Break(Stop::Failure | Stop::Error)))?;
            // A check for nvcc may be what fails, but the compiling is what needs it.
            let reached = run(false).1;
            Some(reached.iter().find(|build| build.compiles).unwrap_or(last).span)
        })
    }
}

/// A walk through a script with no feature on and none of the user's variables set.
struct PlainBuild<'a> {
    scripts: &'a Scripts<'a>,
    script: &'a Script,
    main: ItemId,
    lacks_nvcc: bool,
    supposition: Supposition,
    reached: Vec<&'a Build>,
    /// `cc` has been told to use nvcc.
    cc_is_cuda: bool,
}

impl PlainBuild<'_> {
    fn run(&mut self, events: &[Event]) -> ControlFlow<Stop> {
        events.iter().try_for_each(|event| match &event.kind {
            EventKind::Call(call) => self.call(call, event),
            EventKind::Branch(branch) => self.branch(branch),
            EventKind::Loop(repeat) if repeat.over.as_ref().is_some_and(|over| self.may_be_empty(over)) => Continue(()),
            EventKind::Loop(repeat) => caught(self.run(&repeat.events), Stop::Round),
            EventKind::Exit(Exit::Try(value)) if is_variable(value) && event.home == self.main => Continue(()),
            other => self.supposition.passes(other),
        })
    }

    fn call(&mut self, call: &Call, event: &Event) -> ControlFlow<Stop> {
        match (&call.target, &call.args[..]) {
            (Target::Function(callee), _) if self.has_stand_in(*callee, event.home) => return Continue(()),
            (Target::Function(_) | Target::Closure, _) => {
                return match self.run(&call.events) {
                    Break(Stop::Error) => {
                        self.supposition.assume(&call.result, Known::Nothing);
                        Continue(())
                    }
                    end => caught(end, Stop::Return),
                };
            }
            (Target::Method(name), [_, is_on]) if name == "cuda" => {
                self.cc_is_cuda = self.supposition.of(is_on) == Some(Known::Bool(true));
            }
            (Target::Method(name), [_, program]) if name == "compiler" => {
                self.cc_is_cuda |= program.involves(|it| says(it, "nvcc"))
            }
            _ if variable_read(call).is_some_and(|name| self.is_unset(name)) => {
                self.supposition.assume(&call.result, Known::Nothing);
            }
            _ => {}
        }
        let runs = |build: &&Build| call.library_name().is_some_and(|name| build.kind.is_run_by(name));
        let build = self.script.builds.iter().filter(runs).find(|build| build.outcome == call.result.key());
        if let Some(build) = build.filter(|build| build.kind.helper().is_none_or(|it| it.runs_nvcc) || self.cc_is_cuda)
        {
            self.reached.push(build);
            if self.lacks_nvcc && call.library_name() == Some("compile") {
                return Break(Stop::Failure);
            } else if self.lacks_nvcc {
                self.supposition.assume(&call.result, Known::Nothing);
            }
        }
        if call.args.first().is_some_and(is_variable) { Continue(()) } else { self.supposition.passes(&event.kind) }
    }

    fn is_unset(&self, variable: &Value) -> bool {
        self.scripts.origin.texts(variable).iter().all(|text| {
            let start = text.pieces().next().unwrap_or_default();
            start.starts_with("CARGO_FEATURE_") || text.whole().is_some_and(|it| !is_set_by_cargo(it) && it != "PATH")
        })
    }

    /// Whether the call is into another module, and the script has one under `cfg(not(..))` to take its place.
    fn has_stand_in(&self, callee: ItemId, caller: ItemId) -> bool {
        let module = |id: ItemId| (id.unit, &self.scripts.project.item(id).module);
        let is_stand_in = |gate: &Cfg| gate.without_features() == Some(true);
        module(callee) != module(caller) && self.scripts.project.whole_unit(caller.unit).gates.iter().any(is_stand_in)
    }

    fn branch(&mut self, branch: &Branch) -> ControlFlow<Stop> {
        branch.condition.walk(&mut |part| {
            if let Kind::Derived { how: How::CompileTime(name), operands } = part.kind() {
                let known = match (name.as_str(), operands.first().map(Value::kind)) {
                    ("cfg", Some(Kind::Text(predicate, _))) => {
                        Cfg::parse(predicate).without_features().map(Known::Bool)
                    }
                    ("option_env", _) => Some(Known::Nothing),
                    _ => None,
                };
                known.into_iter().for_each(|known| self.supposition.assume(part, known));
            }
            true
        });
        let mut arms = self.supposition.arms(branch);
        if let [only] = arms[..] {
            return self.arm(only);
        }
        // A script that fails for another reason says nothing, so it is taken to pass its checks.
        arms.retain(|arm| !matches!(arm.leaves, Some(Leave::Fail | Leave::Panic)) || exits_well(arm));
        match arms[..] {
            [only] => self.arm(only),
            _ if is_about_target_or_file(&branch.condition) => {
                let ends: Vec<_> = arms.iter().map(|arm| self.arm(arm)).collect();
                let worst = ends
                    .iter()
                    .find(|end| matches!(end, Break(Stop::Failure | Stop::Error)))
                    .filter(|_| self.lacks_nvcc);
                *worst.or(ends.iter().find(|end| end.is_continue())).or(ends.first()).unwrap_or(&Break(Stop::End))
            }
            _ if arms.iter().any(|arm| exits_well(arm)) => Break(Stop::End),
            _ => arms.iter().try_for_each(|arm| Stop::after(arm)),
        }
    }

    fn arm(&mut self, arm: &Arm) -> ControlFlow<Stop> {
        self.run(&arm.events)?;
        Stop::after(arm)
    }

    /// Whether features may be all that fills the list.
    fn may_be_empty(&self, list: &Value) -> bool {
        match self.supposition.narrowed(list).buffer().kind() {
            Kind::List(list) => list.entries.iter().all(|entry| matches!(entry, Entry::Fork(_))),
            kind => matches!(kind, Kind::Choice(_)),
        }
    }
}

/// Whoever builds sets the variables that the script cannot do without, so their absence stops nothing.
fn is_variable(value: &Value) -> bool {
    value.call_name().is_some_and(|name| name == "var" || name == "var_os")
}

fn exits_well(arm: &Arm) -> bool {
    let last = arm.events.last().map(|event| &event.kind);
    arm.leaves == Some(Leave::Panic)
        && matches!(last, Some(EventKind::Call(exit)) if exit.args.first().and_then(Value::int) == Some(0))
}

/// Whether some ordinary build goes either way: it tests the platform or the profile, or sorts a folder's files.
fn is_about_target_or_file(condition: &Value) -> bool {
    let calls = |names: &[&str]| {
        condition.involves(|part| match part.kind() {
            Kind::Derived { how: How::Call { name, .. } | How::CompileTime(name), .. } => {
                names.contains(&name.as_str())
            }
            _ => false,
        })
    };
    let reads_target = condition.involves(|part| says(part, "target") || says(part, "profile"));
    (reads_target || calls(&["cfg", "extension", "ends_with"])) && !calls(&["exists", "status", "output", "which"])
}
