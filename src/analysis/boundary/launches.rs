//! Every launch whose arguments no compiler checks, tied to its kernels and judged.

use super::Linker;
use super::fit::{Misfit, misfits, packed_misfit};
use super::kernels::Candidates;
use super::shapes::{Passed, Shape, Wanted};
use super::structs::{Crossing, holds_struct};
use crate::analysis::graph::CallSite;
use crate::analysis::host::summary::{Event, Launch, Passing, Summary, has};
use crate::analysis::limits::Limit;
use crate::analysis::memo::in_parallel;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{Guard, Kind};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

pub struct JudgedLaunch {
    /// The launch, or the invocation of the macro that its arguments are written in.
    pub span: Span,
    /// The call that starts the kernel.
    pub call: Span,
    pub home: ItemId,
    pub(super) candidates: Arc<super::kernels::Candidates>,
    pub kernels: Arc<[ItemId]>,
    pub unchecked: Option<Unchecked>,
    pub standing: Standing,
    pub faults: Vec<Fault>,
    /// The arguments of its longest list.
    pub arguments: Vec<Passed>,
    /// The arguments of unknown type for a `float` parameter, each with a kernel and its position there.
    pub unproven: Vec<(Passed, ItemId, usize)>,
    pub crossings: Vec<Crossing>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Own,
    /// A wrapper's: its callers supply the arguments.
    Forwarded,
    /// In a branch that a constant turns off.
    Disabled,
}

/// One list of arguments that fits none of the kernels that it can reach.
pub struct Fault {
    pub arguments: Vec<Passed>,
    /// The kernel that comes closest.
    pub kernel: ItemId,
    pub wanted: Arc<[Wanted]>,
    pub misfits: Vec<Misfit>,
    /// Every kernel that it can reach.
    pub reached: Vec<ItemId>,
}

impl Linker<'_> {
    /// The functions that launches belong to: those that launch, and the callers of wrappers.
    pub fn launch_homes(&self) -> Arc<Vec<ItemId>> {
        self.tables.homes.get(|| {
            let forwards = |function| {
                has(&self.host.summary(function).events, &mut |event| {
                    event.launch().is_some_and(|launch| launch.forwards)
                })
            };
            self.graph.climb(self.resolver.launching_functions(), forwards)
        })
    }

    /// Those of each function in turn.
    pub fn launches(&self) -> Vec<Arc<[JudgedLaunch]>> {
        in_parallel(&self.launch_homes(), |&home| {
            [self.tables.launches.get(home, || {
                self.graph.in_events(home, |summary, event| {
                    let launch = event.launch().filter(|launch| {
                        launch.passing != Passing::Compiled && !self.is_seen_by_callers(launch, home)
                    })?;
                    Some(self.judge(launch, event, summary))
                })
            })]
        })
    }

    /// A wrapper's launch is counted where it is called, and a GPU library's own is its API.
    pub fn is_seen_by_callers(&self, launch: &Launch, home: ItemId) -> bool {
        let is_seen =
            |site: &CallSite| has(&site.call.events, &mut |event| event.launch().is_some() && event.span == site.span);
        launch.forwards && (self.resolver.is_gpu_library(home.unit) || self.graph.call_sites(home).iter().any(is_seen))
    }

    fn judge(&self, launch: &Launch, event: &Event, summary: &Summary) -> JudgedLaunch {
        let mut candidates = self.kernels_launched(launch, summary.function);
        // So many unlike kernels mean that the trail was lost in a holder of all of them.
        let is_table = self.table_behind(&launch.function, summary.function).is_some();
        let counts: FxHashSet<_> = candidates
            .kernels
            .iter()
            .take_while(|_| !is_table)
            .filter_map(|&(_, kernel)| Some(self.wanted(kernel)?.len()))
            .collect();
        if !matches!(launch.function.kind(), Kind::Handle { .. } | Kind::Choice(_))
            && !self.resolver.gaps.allow(Limit::Signatures, counts.len(), launch.start)
        {
            candidates = Default::default();
        }
        let shapes =
            launch.arguments.as_ref().and_then(|entries| self.shapes(launch, entries, summary)).unwrap_or_default();
        let kernels =
            candidates.distinct.get_or_init(|| distinct(candidates.kernels.iter().map(|(_, id)| *id)).into()).clone();
        let compared =
            if is_table { candidates.samples.get_or_init(|| self.samples(&kernels)) } else { &candidates.kernels };
        let arguments =
            shapes.iter().map(|shape| &shape.arguments).max_by_key(|all| all.len()).cloned().unwrap_or_default();
        let invocation = launch.invocation.filter(|call| {
            arguments.iter().any(|argument| call.contains(argument.span))
                || !self.project.item(event.home).span.contains(launch.start)
        });
        let mut judged = JudgedLaunch {
            span: invocation.unwrap_or(launch.start),
            call: event.span,
            home: event.home,
            candidates: candidates.clone(),
            kernels,
            unchecked: None,
            standing: match (launch.forwards, launch.is_disabled) {
                (_, true) => Standing::Disabled,
                (true, _) => Standing::Forwarded,
                _ => Standing::Own,
            },
            faults: Vec::new(),
            arguments,
            unproven: Vec::new(),
            crossings: Vec::new(),
        };
        judged.unchecked =
            self.why_unchecked(launch, &distinct(compared.iter().map(|(_, id)| *id)), &candidates.missing, &shapes);
        if !launch.is_disabled {
            let verdicts: Vec<_> = shapes
                .iter()
                .map(|shape| self.judge_shape(launch, shape, compared, &candidates, &mut judged))
                .collect();
            // Two branches that each add or leave out an argument may well depend on each other.
            let any_fits = verdicts.iter().any(|verdict| {
                verdict.as_ref().is_none_or(|fault| !matches!(fault.misfits[..], [Misfit::Count { .. }]))
            });
            let faults = shapes.iter().zip(verdicts).filter(|(shape, _)| shape.decisions < 2 || !any_fits);
            judged.faults = faults.filter_map(|(_, fault)| fault).collect();
        }
        judged
    }

    /// The first of each group of kernels that take the same arguments.
    fn samples(&self, kernels: &[ItemId]) -> Vec<(Guard, ItemId)> {
        let mut seen = FxHashSet::default();
        let signature = |kernel| {
            self.wanted(kernel).map(|all| all.iter().map(|wanted| format!("{:?}", wanted.abi)).collect::<Vec<_>>())
        };
        kernels
            .iter()
            .filter(|&&kernel| seen.insert(signature(kernel)))
            .map(|&kernel| (Guard::default(), kernel))
            .collect()
    }

    fn judge_shape(
        &self,
        launch: &Launch,
        shape: &Shape,
        compared: &[(Guard, ItemId)],
        candidates: &Candidates,
        judged: &mut JudgedLaunch,
    ) -> Option<Fault> {
        let reached = distinct(compared.iter().filter(|(guard, _)| guard.allows(&shape.guard)).map(|(_, id)| *id));
        let mut each = Vec::new();
        for &kernel in &reached {
            let declared = self.wanted(kernel)?;
            let instances =
                candidates.instances.iter().filter(|(guard, id, _)| *id == kernel && guard.allows(&shape.guard));
            let mut lists: Vec<_> = instances.map(|(.., types)| self.instantiated(kernel, &declared, types)).collect();
            lists.extend(lists.is_empty().then_some(declared));
            for wanted in lists {
                let mut found = misfits(&shape.arguments, &wanted);
                // A wrong argument makes the size wrong too.
                found.extend(
                    launch.packed_bytes.filter(|_| found.is_empty()).and_then(|bytes| packed_misfit(bytes, &wanted)),
                );
                each.push((kernel, found, wanted));
            }
        }
        let lined_up: Vec<_> =
            each.iter().filter(|(.., wanted)| shape.is_exact() && wanted.len() == shape.arguments.len()).collect();
        for (position, argument) in shape.arguments.iter().enumerate() {
            let Some((kernel, _, wanted)) = lined_up.first() else { break };
            let is_float = lined_up.iter().all(|(.., wanted)| matches!(wanted[position].abi, Abi::Scalar(Scalar::F32)));
            if is_float && matches!(argument.ty, Ty::Unknown | Ty::Generic(_)) {
                judged.unproven.push((argument.clone(), *kernel, wanted[position].param));
            }
            // With several kernels, which struct is meant is as unsure as which kernel.
            if holds_struct(&argument.abi)
                && lined_up.iter().all(|(.., other)| other[position].abi.size() == wanted[position].abi.size())
                && (lined_up.len() == 1 || matches!(argument.abi, Abi::Record(_)))
            {
                let crossing = |param: &Param| Crossing {
                    rust: argument.abi.clone(),
                    c: wanted[position].abi.clone(),
                    at: argument.span,
                    param: param.span,
                    symbol: self.project.item(*kernel).name.clone(),
                };
                judged.crossings.extend(self.parameter(*kernel, &wanted[position]).map(crossing));
            }
        }
        let distance = |misfits: &[Misfit]| {
            let worst = misfits.iter().map(Misfit::severity).max();
            let miscount = misfits.iter().find_map(|misfit| {
                if let Misfit::Count { passed, wanted } = misfit { Some(passed.abs_diff(*wanted)) } else { None }
            });
            (worst > Some(Severity::Low), miscount, misfits.len(), worst)
        };
        let (kernel, misfits, wanted) = each.into_iter().min_by_key(|(_, misfits, _)| distance(misfits))?;
        (!misfits.is_empty()).then(|| Fault { arguments: shape.arguments.clone(), kernel, wanted, misfits, reached })
    }

    fn why_unchecked(
        &self,
        launch: &Launch,
        kernels: &[ItemId],
        missing: &[crate::analysis::origin::Text],
        shapes: &[Shape],
    ) -> Option<Unchecked> {
        let quote = |span| self.project.sources.excerpt(span);
        let open = shapes.iter().flat_map(|shape| &shape.arguments).find(|argument| argument.is_many);
        let (reason, remedy) =
            match (kernels.iter().find(|&&kernel| self.wanted(kernel).is_none()), missing.first(), open) {
                _ if launch.is_disabled => {
                    ("a constant turns its branch off".into(), "It is checked once the branch can be taken.")
                }
                _ if launch.forwards => return Some(without_callers()),
                (_, Some(name), _) if kernels.is_empty() => (
                    format!("the project has no kernel named `{name}`"),
                    "Keep the kernel's source under the project root.",
                ),
                _ if kernels.is_empty() => (
                    format!("`{}` could not be followed to a kernel's name", quote(launch.function.span)),
                    "Look it up by a literal or a constant, or declare the loader under `api.lookup` in foxaudit.toml.",
                ),
                (Some(&kernel), ..) => (
                    format!("the parameters of `{}` are not certain", self.project.item(kernel).name),
                    "Give the macros that they depend on in `defines` or `include-dirs`.",
                ),
                (_, _, Some(open)) => (
                    format!("the number of arguments that `{}` adds is unknown", quote(open.span)),
                    "Push each argument itself, or loop over an array of fixed length.",
                ),
                _ if shapes.is_empty() => (
                    "its arguments could not be followed".into(),
                    "Build the list in the launching function, with fewer branches.",
                ),
                _ => return None,
            };
        Some(Unchecked { reason, remedy })
    }
}

/// Why the launch of a wrapper that nobody is seen to call is not checked.
pub(super) fn without_callers() -> Unchecked {
    Unchecked {
        reason: "its arguments come from callers that were not found".into(),
        remedy: "Declare the wrapper under `api.launch` in foxaudit.toml.",
    }
}

fn distinct(kernels: impl Iterator<Item = ItemId>) -> Vec<ItemId> {
    let mut seen = FxHashSet::default();
    kernels.filter(|&kernel| seen.insert(kernel)).collect()
}
