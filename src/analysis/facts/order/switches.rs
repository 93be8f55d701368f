//! The arms that run only while a program is debugged or timed. A wait in one does not protect the other runs.

use super::Order;
use crate::analysis::facts::prelude::*;

impl Order<'_> {
    pub(super) fn is_diagnostic(&self, arm: &Arm) -> bool {
        arm.guard.iter().any(|test| {
            let is_on = match test.aspect {
                Aspect::Label if !test.is_of_truth() => !test.holds && test.labels == [Key::of(0i128)],
                _ => test.holds,
            };
            is_on && self.needs_switch(&test.term, &mut FxHashMap::default())
        })
    }

    /// Whether the condition is false while every switch for debugging is off.
    fn needs_switch(&self, condition: &Value, known: &mut FxHashMap<usize, bool>) -> bool {
        use BinaryOp::*;
        let mut needs = |operand: &Value| {
            known.get(&operand.address()).copied().unwrap_or_else(|| {
                let answer = with_stack(|| self.needs_switch(operand, known));
                *known.entry(operand.address()).or_insert(answer)
            })
        };
        match condition.kind() {
            &Kind::Param { function, index } => {
                self.resolver.parameter(function, index).is_some_and(|param| names_switch(&param.name))
            }
            Kind::Item(id) => names_switch(&self.project.declaration(*id).name),
            Kind::Field { name, .. } | Kind::Constant(name) | Kind::Text(name, _) => names_switch(name),
            Kind::Derived { how, operands } => match (how, &operands[..]) {
                (How::Binary(Or), _) => operands.iter().all(needs),
                (How::Binary(And), _) => operands.iter().any(needs),
                (How::Binary(Ne), [switch, off]) => (off.int() == Some(0) || is_null(off)) && needs(switch),
                (How::Binary(Gt), [level, least]) => least.int().is_some() && needs(level),
                (How::Matches(Some(PatternTest::Present(true) | PatternTest::Success(true))), [switch]) => {
                    needs(switch)
                }
                (How::Call { name, .. }, [variable]) if NAMES.environment_reads.has(name.as_str()) => needs(variable),
                // What an `#if` or a `cfg` names.
                (How::Other | How::CompileTime(_), [name]) if let Kind::Text(name, _) = name.kind() => {
                    names_switch(name)
                        || is_on_by(name, &NAMES.waiting_switches) && !self.resolver.is_set_by_build(name)
                }
                (How::Call { name, .. } | How::CompileTime(name), _) => names_switch(name),
                _ => false,
            },
            _ => false,
        }
    }
}

fn names_switch(name: &str) -> bool {
    is_on_by(name, &NAMES.diagnostic_words)
}

fn is_on_by(name: &str, words: &str) -> bool {
    has_any_of(name, words) && !has_any_of(name, "no not non disable disabled skip off")
}
