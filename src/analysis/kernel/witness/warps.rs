//! Shuffles, votes and `__syncwarp`: whether their masks name the lanes that call them.

use super::machine::Machine;
use super::sample::{Mask, has, lanes};
use super::value::{Marks, Numbers, Value};
use super::{Fault, MaskFault};
use crate::analysis::kernel::protocol::number::{self, mix};
use crate::analysis::kernel::protocol::{Sync, WarpCall, WarpKind};
use crate::model::Span;

/// Threads that a mask names, and that have not made the call. Those that just end are no fault.
pub struct Absence<'r> {
    call: &'r WarpCall,
    mask: u32,
    caller: usize,
    threads: Mask,
}

impl Absence<'_> {
    pub fn excuse(&mut self, threads: Mask) {
        self.threads &= !threads;
    }
}

impl<'r> Machine<'r> {
    pub fn warp_call(&mut self, call: &'r WarpCall) -> Value {
        let (masks, operand) = (self.eval(&call.mask), self.eval(&call.operand));
        // A call of the same kind elsewhere is one that the others may be waiting in.
        for absence in
            self.absences.iter_mut().filter(|absence| absence.call.name == call.name && absence.call.span != call.span)
        {
            absence.excuse(self.active);
        }
        self.check_masks(call, &masks);
        self.synchronise(if call.kind == WarpKind::Barrier { Sync::Warp } else { Sync::Lanes });
        // One symbol for each warp, made of what all its lanes offer.
        let mut offered = (0, 0);
        let numbers = Numbers::of(self.count(), |lane| {
            let warp = self.sample.warp_of[lane];
            if offered.0 != warp {
                offered = (warp, lanes(warp & self.active).fold(3, |all, lane| mix(all, operand.at(lane))));
            }
            offered.1
        });
        let may_agree = Marks::LANES_MAY_AGREE.when(call.kind == WarpKind::Exchange);
        Value::new(numbers, operand.marks).marked(Marks::DATA | Marks::MAY_DIFFER | may_agree)
    }

    fn check_masks(&mut self, call: &'r WarpCall, masks: &Value) {
        let is_reported = |fault: &Fault| matches!(fault, Fault::Mask(fault) if fault.span == call.span);
        if masks.marks.has(Marks::ASSUMED | Marks::MAY_DIFFER) || self.faults.iter().any(is_reported) {
            return;
        }
        let is_named = |mask: u32, lane: usize| has(mask.into(), self.sample.threads[lane].rank as usize % 32);
        for caller in lanes(self.active & !self.all_caveats().unsure()) {
            let Some(mask) = number::exact(masks.at(caller)).map(|mask| mask as u32) else { continue };
            if !is_named(mask, caller) {
                let fault = self.mask_fault(&Absence { call, mask, caller, threads: 0 });
                return self.faults.push(Fault::Mask(fault));
            }
            let missing = lanes(self.sample.warp_of[caller] & !self.active).filter(|&lane| is_named(mask, lane));
            let threads = missing.fold(0, |all, lane| all | 1 << lane);
            let is_known = |absence: &Absence| absence.call.span == call.span && absence.threads & threads == threads;
            if threads != 0 && !self.absences.iter().any(is_known) {
                self.absences.push(Absence { call, mask, caller, threads });
            }
        }
    }

    /// The active threads do something that others can see.
    pub fn note_work(&mut self, span: Span) {
        if self.absences.is_empty() {
            return;
        }
        self.steps += self.absences.len();
        let working = self.active & !self.all_caveats().unsure();
        while let Some(absence) = self.absences.iter().find(|absence| absence.threads & working != 0) {
            let absent = self.sample.threads[(absence.threads & working).trailing_zeros() as usize];
            let fault = MaskFault { absent: Some((absent, span)), ..self.mask_fault(absence) };
            self.absences.retain(|absence| absence.call.span != fault.span);
            self.faults.push(Fault::Mask(fault));
        }
    }

    fn mask_fault(&self, &Absence { call, mask, caller, .. }: &Absence) -> MaskFault {
        MaskFault { span: call.span, name: call.name.clone(), mask, caller: self.sample.threads[caller], absent: None }
    }
}
