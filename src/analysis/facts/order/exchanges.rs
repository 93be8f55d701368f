//! Double buffers that a loop swaps: what one variable holds in a round, the other holds in the next.

use super::families::family_of;
use super::schedule::Schedule;
use super::touches::Touch;
use super::waits::Wait;
use crate::analysis::facts::passes::{Pass, varies};
use crate::analysis::facts::prelude::*;

/// A call of `swap` in a loop.
pub struct Exchange {
    step: usize,
    operands: [Value; 2],
}

impl Exchange {
    pub fn all_in(pass: &Pass) -> Vec<Exchange> {
        let exchange = |step: usize| {
            let call = pass.steps[step].event.call().filter(|call| call.library_name() == Some("swap"))?;
            let operands = <&[Value; 2]>::try_from(&call.args[..]).ok()?.clone();
            pass.steps[step].loops().next().map(|_| Exchange { step, operands })
        };
        (0..pass.steps.len()).filter_map(exchange).collect()
    }

    fn has(&self, value: &Value) -> bool {
        self.operands.iter().any(|operand| operand.key() == value.key())
    }
}

impl<'t> Schedule<'t> {
    /// Equal for the touches that may be of one buffer.
    pub fn family(&self, touch: &Touch) -> Key {
        let exchange = self.exchanges.iter().find(|exchange| exchange.has(&touch.holder));
        family_of(exchange.map_or(&touch.holder, |exchange| &exchange.operands[0]))
    }

    fn exchanges_in(&self, repeat: &Loop) -> impl Iterator<Item = &Exchange> + Clone {
        self.exchanges.iter().filter(move |exchange| self.pass.steps[exchange.step].is_in(repeat))
    }

    pub fn is_exchanged_in(&self, repeat: &Loop, touch: &Touch) -> bool {
        self.exchanges_in(repeat).any(|exchange| touch.pointer.involves(|part| exchange.has(part)))
    }

    pub fn swaps_streams(&self, repeat: &Loop) -> bool {
        self.exchanges_in(repeat).any(|exchange| exchange.operands.iter().any(|it| it.ty.is_stream()))
    }

    /// The loop in whose next round `later` has the buffer of `earlier`, which it knows by the other variable.
    pub fn loop_exchanging(&self, earlier: &Touch, later: &Touch) -> Option<&'t Loop> {
        let exchange = self.exchanges.iter().find(|it| it.has(&earlier.buffer) && it.has(&later.buffer))?;
        let swap = &self.pass.steps[exchange.step];
        let (_, repeat) = swap.loops().next_back()?;
        let leads_to_swap = |touch: &Touch| {
            let step = &self.pass.steps[touch.step];
            step.is_in(repeat)
                && self.can_follow(touch.step, exchange.step)
                && swap.arms().all(|arm| step.arms().any(|its| std::ptr::eq(arm, its)))
                && !varies(touch.start())
                && self.is_assigned_at_most_once(&touch.buffer)
                && self.keeps_its_stream(touch.step)
        };
        let waits_for_event = || {
            let mut body = self.pass.body_of(repeat, exchange.step);
            body.any(|step| matches!(self.wait(step), Some(Wait::Await { .. } | Wait::ForEvent(_))))
        };
        // Streams or events may go round with the buffers, and three buffers may rotate.
        let is_plain = |other: &Exchange| {
            let is_buffer =
                |it: &Value| matches!(it.kind(), Kind::Memory(_)) || self.order.resolver.is_buffer_like(&it.ty);
            let is_inert = |it: &Value| !it.ty.is_stream() && !varies(it) && (is_buffer(it) || !waits_for_event());
            other.operands.iter().all(is_inert)
                && (other.step == exchange.step || !other.operands.iter().any(|it| exchange.has(it)))
        };
        let are_partners =
            earlier.buffer.key() != later.buffer.key() && [earlier, later].into_iter().all(leads_to_swap);
        (are_partners && self.exchanges_in(repeat).all(is_plain)).then_some(repeat)
    }
}
