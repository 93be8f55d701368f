//! Rust code with a number that calls CUDA code with its namesake, where a long name or a status ties the two.

use super::users::Spelt;
use super::{Evidence, Mirrors, Number, Pair};
use crate::analysis::facts::prelude::*;

/// `TILE_SIZE` is anybody's, and `TRIVIUM_KEY_BITS` is not.
const WORDS: usize = 3;

impl Mirrors<'_> {
    /// A function that uses the Rust number, or calls a check that does, and goes on to CUDA code which uses the other.
    pub(super) fn by_name(&self, pair: &Pair) -> Option<(Number, Evidence)> {
        if words_in(&pair.rust.name).count() < WORDS {
            return None;
        }
        let is_helper = |function| !self.resolver.may_reach(function, Reach::Gpu);
        let users = self.graph.climb(self.usage(pair, Spelt::Anywhere).functions, is_helper);
        users.into_iter().filter(|&user| !is_helper(user)).find_map(|user| {
            let reached = |cuda: &Number| {
                let summary = self.host.summary(user);
                let (event, code) = summary.all_events().into_iter().find_map(|event| {
                    let called = || self.callees_near_gpu(event).find_map(|callee| self.user_below(callee, cuda));
                    Some((event, self.launched_user(event, user, cuda).or_else(called)?))
                })?;
                Some((cuda.clone(), Evidence::Call { span: event.span, user: code }))
            };
            pair.first_if_all_differ(pair.cuda.iter().filter_map(reached).collect())
        })
    }

    /// A function that holds the result of a C function, which uses the other, against the Rust number.
    pub(super) fn as_status(&self, pair: &Pair) -> Option<(Number, Evidence)> {
        let gives_status = |function: &ItemId| {
            self.project.signature(*function).is_some_and(|it| !matches!(it.result, Type::Void))
                && self.resolver.imports_of(*function).next().is_some()
        };
        let has_giver = |cuda: &Number| {
            let mut units =
                self.project.units_in(Language::Cuda).filter(|&unit| self.project.has_word(unit, &cuda.name));
            units.any(|unit| self.project.functions_naming(unit, &cuda.name).iter().any(gives_status))
        };
        let usage = pair.cuda.iter().any(has_giver).then(|| self.usage(pair, Spelt::Anywhere))?;
        let label = Key::of(pair.rust.value?);
        usage.functions.iter().find_map(|&user| {
            let summary = self.host.summary(user);
            let branches = summary.own_events().filter_map(Event::branch);
            let tests = branches.flat_map(|branch| &branch.arms).flat_map(|arm| arm.guard.iter());
            let tests = tests.map(|test| (&test.term, test.labels.contains(&label))).chain([(&summary.result, false)]);
            let compared = tests.flat_map(|(term, has_label)| match term.kind() {
                Kind::Derived { how: How::Binary(BinaryOp::Eq | BinaryOp::Ne), operands }
                    if operands.iter().any(|side| usage.is_number(side)) =>
                {
                    &operands[..]
                }
                _ if has_label => std::slice::from_ref(term),
                _ => &[],
            });
            let compared = FxHashSet::from_iter(compared.map(Value::key));
            let giver = |cuda: &Number| {
                let may_give = |callee| {
                    self.host.summary(callee).result.alternatives().iter().any(|(_, one)| one.int() == cuda.value)
                };
                summary.own_events().find_map(|event| {
                    let call = event.call().filter(|call| compared.contains(&call.result.key()))?;
                    let is_c = |callee: &ItemId| self.project.language(callee.unit) == Language::Cuda;
                    let user = self
                        .callees_near_gpu(event)
                        .filter(is_c)
                        .find(|&callee| self.uses(callee, cuda) && may_give(callee))?;
                    Some((cuda.clone(), Evidence::Status { span: call.result.span, user }))
                })
            };
            pair.first_if_all_differ(pair.cuda.iter().filter_map(giver).collect())
        })
    }

    /// The first kernel or C++ function that uses the number, of those that the function runs at any distance.
    fn user_below(&self, function: ItemId, number: &Number) -> Option<ItemId> {
        let users = self.tables.users_below.solve((function, number.clone()), &|(function, number), of| {
            if self.project.language(function.unit) == Language::Cuda && self.uses(*function, number) {
                return BTreeSet::from([*function]);
            }
            let (summary, mut users) = (self.host.summary(*function), BTreeSet::new());
            walk(&summary.events, &mut |event| {
                users.extend(self.launched_user(event, *function, number));
                users.extend(self.callees_near_gpu(event).flat_map(|callee| of((callee, number.clone()))));
            });
            users
        });
        users.first().copied()
    }

    fn launched_user(&self, event: &Event, within: ItemId, number: &Number) -> Option<ItemId> {
        let reached = self.linker.kernels_launched(event.launch()?, within);
        reached.kernels.iter().map(|&(_, kernel)| kernel).find(|&kernel| self.kernel_uses(kernel, number))
    }

    /// The functions that the event calls and that may lead to CUDA code.
    fn callees_near_gpu(&self, event: &Event) -> impl Iterator<Item = ItemId> {
        event.call().into_iter().flat_map(|call| call.callees().iter().copied()).filter(|&callee| {
            self.resolver.is_defined(callee)
                && (self.project.language(callee.unit) == Language::Cuda || self.resolver.may_reach(callee, Reach::Gpu))
        })
    }
}
