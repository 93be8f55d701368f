//! What a function does at any distance: on some path, or on every path.

use super::Graph;
use crate::analysis::host::summary::{Event, EventKind, has};
use crate::analysis::memo::Input;
use crate::analysis::resolve::Reach;
use crate::analysis::resolve::Resolver;
use crate::model::ItemId;
use crate::model::api::Operation;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// On some path, it launches a kernel or a graph, or calls a library that does.
    Work,
    /// On some path, it makes any call of a GPU library.
    Gpu,
    /// On some path, it begins or ends a capture.
    Capture,
    /// On some path, it launches or updates a graph.
    Replay,
    /// On every path that goes on, it uses the GPU.
    AlwaysGpu,
    /// On every path that goes on, it calls a function that opens or counts devices, or it is one.
    AlwaysProbe,
}

impl Goal {
    fn reach(self) -> Reach {
        match self {
            Goal::Work | Goal::Gpu | Goal::AlwaysGpu => Reach::Gpu,
            Goal::Capture => Reach::Capture,
            Goal::Replay => Reach::Replay,
            Goal::AlwaysProbe => Reach::Probe,
        }
    }

    fn is_met_by(self, event: &Event) -> bool {
        match (self, &event.kind) {
            (
                Goal::Work | Goal::AlwaysGpu,
                EventKind::Launch(_) | EventKind::Operation { kind: Operation::Work | Operation::Replay, .. },
            )
            | (Goal::AlwaysGpu, EventKind::Copy(_))
            | (Goal::AlwaysGpu | Goal::AlwaysProbe, EventKind::Operation { kind: Operation::Probe, .. })
            | (Goal::Capture | Goal::Gpu, EventKind::Capture { .. })
            | (Goal::Gpu, EventKind::Load { .. } | EventKind::Lookup(_))
            | (Goal::Replay, EventKind::Operation { kind: Operation::Replay | Operation::Update, .. }) => true,
            (Goal::Work, EventKind::Call(call)) => call.seems_gpu_work,
            (Goal::Gpu, _) => event.stream().is_some(),
            _ => false,
        }
    }
}

impl Graph<'_> {
    pub fn reaches(self, function: ItemId, goal: Goal) -> bool {
        let resolver = self.resolver;
        let transfer = |&(function, goal): &(ItemId, Goal), of: &mut dyn FnMut((ItemId, Goal)) -> bool| {
            let summary = self.host.summary(function);
            let mut callee_does = |callee| self.resolver.may_reach(callee, goal.reach()) && of((callee, goal));
            let has_own = || has(&summary.events, &mut |event| goal.is_met_by(event));
            match goal {
                Goal::AlwaysGpu => always(resolver, &summary.events, goal, &mut callee_does),
                // One that is told nothing but numbers cannot be told to stay on the CPU.
                Goal::AlwaysProbe => {
                    has_own() && self.host.parameters(function).iter().all(|param| param.ty.is_number())
                        || always(resolver, &summary.events, goal, &mut callee_does)
                }
                _ => {
                    has_own()
                        || has(&summary.events, &mut |event| {
                            event.unfollowed_callees().iter().any(|&callee| callee_does(callee))
                        })
                }
            }
        };
        self.resolver.may_reach(function, goal.reach()) && self.tables.reached.solve((function, goal), &transfer)
    }

    pub fn changed_goals(self) -> Vec<Input<'static>> {
        self.tables.reached.changed(|&(function, goal)| self.reaches(function, goal))
    }

    /// Whether the event, one inside it, or a callee of theirs meets a goal for some path.
    pub fn leads_to(self, event: &Event, goal: Goal) -> bool {
        has(std::slice::from_ref(event), &mut |event| {
            goal.is_met_by(event) || event.unfollowed_callees().iter().any(|&callee| self.reaches(callee, goal))
        })
    }
}

fn always(resolver: &Resolver, events: &[Event], goal: Goal, callee_does: &mut dyn FnMut(ItemId) -> bool) -> bool {
    events.iter().any(|event| match (&event.kind, event.unfollowed_callees()) {
        (EventKind::Branch(branch), _) => {
            let mut going_on = branch.arms.iter().filter(|arm| arm.leaves.is_none()).peekable();
            going_on.peek().is_some() && going_on.all(|arm| always(resolver, &arm.events, goal, callee_does))
        }
        (_, []) => goal.is_met_by(event) || event.children().any(|inner| always(resolver, inner, goal, callee_does)),
        (_, callees) => {
            callees.iter().all(|&callee| resolver.may_reach(callee, goal.reach()))
                && callees.iter().all(|&callee| callee_does(callee))
        }
    })
}
