//! Two launches that both change a buffer. Each may keep to its own part, unless their threads are shown to meet.

use super::schedule::Schedule;
use super::touches::{Mode, Touch};
use crate::analysis::facts::passes::Variant;
use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::witness::{self, Argument, Extent};
use std::collections::BTreeMap;

impl Schedule<'_> {
    /// Whether both launches store to one element, counted from their pointers. One value that both store does no
    /// harm, unless it `depends_on_old`.
    pub fn store_to_one_element(&self, touches: [&Touch; 2], depends_on_old: bool) -> bool {
        let [ours, theirs] = touches.map(|touch| self.footprint(touch));
        ours.iter().any(|(offset, one)| theirs.get(offset).is_some_and(|other| depends_on_old || one != other))
    }

    /// Whether the caller or a step may read it. A kernel may store to a sink only to keep its loads from being optimised away.
    pub fn may_be_read(&self, buffer: &Value) -> bool {
        let reads = |touch: &Touch| {
            let accesses = self.order.accesses(self.holders, &self.pass, touch, None);
            accesses.iter().flatten().any(|(mode, _)| matches!(mode, Mode::Read | Mode::Update))
        };
        buffer.is_param() || self.touches.iter().any(|touch| touch.buffer.key() == buffer.key() && reads(touch))
    }

    pub(super) fn footprint(&self, touch: &Touch) -> BTreeMap<i64, i64> {
        let ([variant], Some(launch)) = (self.pass.variants(touch.step), self.pass.steps[touch.step].launch()) else {
            return BTreeMap::new();
        };
        let param = variant.operands.iter().position(|it| it.span == touch.span && it.region.is_some());
        let footprint = |param| self.order.passes.kernels.footprint(variant.kernel, param, &described(launch, variant));
        param.map(footprint).unwrap_or_default()
    }
}

/// With those of its sizes and integers that are constants.
fn described(launch: &Launch, variant: &Variant) -> witness::Launch {
    let block = std::array::from_fn(|axis| {
        let size = launch.block.get(axis).map_or((axis > 0).then_some(1), Value::int);
        size.and_then(|size| size.try_into().ok()).map_or(Extent::Variable, Extent::Exactly)
    });
    let integer = |value: &Value| Some(Argument::Integer(value.int()?.try_into().ok()?));
    let arguments = variant.operands.iter().map(|operand| integer(&operand.value).unwrap_or_default()).collect();
    witness::Launch { block, arguments, ..witness::Launch::default() }
}
