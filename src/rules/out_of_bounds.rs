use super::prelude::*;
use super::witness::{Wording, verb};
use crate::analysis::kernel::witness::{Fault, Memory, Witness};

pub const RULE: Rule = rule! {
    Threads,
    code: "FX405",
    name: "out-of-bounds",
    sets: [Defects],
    severity: High,
    memory: "pearl_out_of_bounds.md",
    summary: "A thread indexes past an array or a buffer of known length",
};

fn check(analysis: &Analysis) -> Vec<Violation> {
    let violation = |witness: &Witness| {
        let Fault::OutOfBounds { touch, array, declaration, element, length, memory } = &witness.fault else {
            return None;
        };
        let (words, access) =
            (Wording::new(analysis, witness, touch.span), analysis.project.sources.excerpt(touch.span));
        let (has, enlarge) = match memory {
            Memory::Array => {
                (format!("which has {length}"), format!("enlarge `{array}` at {}", words.line(*declaration)))
            }
            Memory::DynamicShared => {
                (format!("but the launch's shared bytes hold {length}"), "give the launch more shared bytes".into())
            }
            Memory::Buffer => (format!("but the buffer holds {length}"), format!("allocate more for `{array}`")),
        };
        let what = format!("{} {} element {element} of `{array}`, {has}", words.thread(touch.thread), verb(touch));
        let fix = match *element < 0 {
            true => format!("Guard `{access}` so that it runs only where its index is not negative."),
            false => {
                format!("Guard `{access}` so that it runs only where its index is less than the length, or {enlarge}.")
            }
        };
        let violation = words.violation(&what, fix);
        Some(if *memory == Memory::Array {
            violation.related(*declaration, format!("this has {length} elements"))
        } else {
            violation
        })
    };
    analysis.linker.each_witness(violation)
}
