use super::prelude::*;
use super::witness::Wording;
use crate::analysis::kernel::witness::{Fault, MaskFault, Witness};

pub const RULE: Rule = rule! {
    Threads,
    code: "FX404",
    name: "warp-mask",
    sets: [Defects],
    severity: High,
    memory: "pearl_warp_mask.md",
    summary: "A shuffle or vote whose mask is not the lanes that call it",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |witness: &Witness| {
        let Fault::Mask(MaskFault { span, name, mask, caller, absent }) = &witness.fault else { return None };
        let words = Wording::new(analysis, witness, *span);
        let call = format!("{} calls `{name}` with the mask {mask:#x}", words.thread(*caller));
        let Some((absent, work)) = *absent else {
            let what = format!("{call}, which omits its own lane {}", caller.rank % 32);
            return Some(words.violation(&what, format!("Give `{name}` a mask that names every lane that calls it.")));
        };
        let absent = words.thread(absent);
        let what = format!("{call}, which names {absent}, but that goes on to {} without calling it", words.line(work));
        let fix = format!(
            "Let every lane of the warp call `{name}` and guard only the use of its result, or pass a mask of just \
             the lanes that call it."
        );
        Some(words.violation(&what, fix).related(work, format!("{absent} goes on to this")))
    };
    analysis.linker.each_witness(violation)
}
