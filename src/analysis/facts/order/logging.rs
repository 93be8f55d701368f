//! Whether a value that the host reads is only shown to someone.

use super::Order;
use crate::analysis::facts::passes::Pass;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;
use crate::analysis::resolve::vocabulary::is_arithmetic;

/// What one function does with a value.
#[derive(Default)]
struct Fate {
    is_logged: bool,
    is_returned: bool,
    is_used: bool,
}

impl Order<'_> {
    /// `step` is a read. A value that is returned has the fate of the call that gives it.
    pub(super) fn is_only_logged(&self, pass: &Pass, step: usize) -> bool {
        let step = &pass.steps[step];
        let calls = step.calls().rev().filter(|(_, call)| !call.callees().is_empty()).map(|(event, _)| event);
        for event in std::iter::once(step.event).chain(calls) {
            let fate = self.fate(event.home, event.span, &mut Vec::new());
            if fate.is_used || !fate.is_returned {
                return fate.is_logged && !fate.is_used;
            }
        }
        false
    }

    /// Whether the callee does nothing with its parameter but log it.
    fn only_logs(&self, callee: ItemId, param: &Value, entered: &mut Vec<Span>) -> bool {
        !entered.contains(&param.made_at()) && self.resolver.is_defined(callee) && {
            entered.push(param.made_at());
            let fate = with_stack(|| self.fate(callee, param.made_at(), entered));
            fate.is_logged && !fate.is_used && !fate.is_returned
        }
    }

    /// Of the value that the expression at `span` gives. `entered` are the parameters that it has been followed into.
    fn fate(&self, function: ItemId, span: Span, entered: &mut Vec<Span>) -> Fate {
        let (summary, mut fate) = (self.host.summary(function), Fate::default());
        let stems = |value: &Value| value.involves(|part| part.made_at() == span || part.span == span);
        for event in summary.all_events().into_iter().filter(|event| event.span != span) {
            let (name, operands): (_, Vec<&Value>) = match &event.kind {
                EventKind::Macro { name, args } => (Some(name.as_str()), args.iter().collect()),
                // What a library computes from it is followed in its turn.
                EventKind::Call(call)
                    if call.library_name().is_some_and(|name| {
                        !ORDER.logging_calls.has(name) && (is_arithmetic(name) || name == "to_string")
                    }) =>
                {
                    continue;
                }
                EventKind::Call(call) if let &[callee] = call.callees() => {
                    let params = self.host.parameters(callee);
                    let mut given = call.args.iter().zip(&*params).filter(|(arg, _)| stems(arg));
                    let is_logged = given.all(|(_, param)| self.only_logs(callee, param, entered));
                    (is_logged.then_some("log"), call.args.iter().collect())
                }
                EventKind::Call(call) => (call.library_name(), call.args.iter().collect()),
                EventKind::Branch(branch) if branch.arms.iter().all(only_words_it) => {
                    (Some("log"), vec![&branch.condition])
                }
                EventKind::Branch(branch) => (None, vec![&branch.condition]),
                EventKind::Loop(repeat) => (None, repeat.condition.iter().collect()),
                EventKind::Store { value, .. } => (None, vec![value]),
                EventKind::Launch(launch) => (
                    None,
                    Entry::values(launch.arguments.as_deref().unwrap_or_default())
                        .into_iter()
                        .chain(&launch.grid)
                        .collect(),
                ),
                EventKind::Copy(copy) => (None, copy.from.iter().collect()),
                _ => continue,
            };
            if operands.into_iter().any(stems) {
                *if ORDER.logging_calls.has(name) { &mut fate.is_logged } else { &mut fate.is_used } = true;
            }
        }
        fate.is_returned = summary.result.ty != Ty::Void && stems(&summary.result);
        fate
    }
}

/// Whether the arm does nothing but give a text.
fn only_words_it(arm: &Arm) -> bool {
    arm.events.is_empty() && arm.leaves.is_none() && matches!(&arm.yields[..], [text] if text.ty == Ty::Text)
}
