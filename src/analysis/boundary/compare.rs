//! Whether a value of one type may be passed where the other side expects another.

use crate::analysis::limits::Limit;
use crate::model::{Abi, Scalar, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// `f64` for `float`, or any other two floating formats.
    FloatType,
    IntegerForFloat,
    FloatForInteger,
    NarrowerInteger,
    /// Right until the value outgrows the parameter.
    WiderInteger,
    PointerForScalar,
    ScalarForPointer,
    /// A struct or an array, by value, against something of another size or shape.
    Aggregate,
    /// A buffer of one floating format for another.
    BufferFloatType,
    /// A buffer whose elements have another size or class.
    BufferElement,
}

impl Mismatch {
    pub fn severity(self) -> Severity {
        match self {
            Mismatch::WiderInteger => Severity::Low,
            Mismatch::BufferElement => Severity::High,
            _ => Severity::Blocker,
        }
    }

    /// What happens at run time, as a clause that can follow "so".
    pub fn consequence(self) -> &'static str {
        match self {
            Mismatch::FloatType => "its bits are read in another format",
            Mismatch::IntegerForFloat => "the float that arrives is garbage",
            Mismatch::FloatForInteger => "the integer that arrives is garbage",
            Mismatch::NarrowerInteger => "its upper bytes are garbage",
            Mismatch::WiderInteger => "a large value is cut short",
            Mismatch::PointerForScalar => "an address is read as the value",
            Mismatch::ScalarForPointer => "the value is used as an address",
            Mismatch::Aggregate => "its bytes are misread",
            Mismatch::BufferFloatType => "every element is read in another format",
            Mismatch::BufferElement => "every element is misread",
        }
    }
}

/// The Rust type that has this layout: `f32`, `*mut u32`, `[f32; 4]`. A struct keeps its name.
pub fn rust_spelling(abi: &Abi) -> String {
    match abi {
        Abi::Unknown | Abi::Void => "c_void".into(),
        Abi::Scalar(Scalar::F8) => "u8".into(),
        Abi::Scalar(scalar) => scalar.rust_name().into(),
        Abi::Pointer(target) => format!("*mut {}", rust_spelling(target)),
        Abi::Array(element, length) => format!("[{}; {length}]", rust_spelling(element)),
        Abi::Record(layout) => match (layout.span, &layout.fields[..]) {
            (None, [only]) => rust_spelling(&only.abi),
            (None, [first, ..]) => format!("[{}; {}]", rust_spelling(&first.abi), layout.fields.len()),
            _ => layout.name.to_string(),
        },
    }
}

/// `None` when they agree, when either is unknown, and for two structs, whose layouts are a question of their own.
pub fn compare(given: &Abi, wanted: &Abi) -> Option<Mismatch> {
    match (given, wanted) {
        (Abi::Record(_), Abi::Record(_)) => None,
        // Without `repr(C)`, it is probably a wrapper that passes something other than its own bytes.
        (Abi::Record(layout), _) if !layout.ordered => None,
        _ if given.size().is_none() || wanted.size().is_none() => None,
        _ => match (unwrapped(given), unwrapped(wanted)) {
            (Abi::Scalar(given), Abi::Scalar(wanted)) => scalars(*given, *wanted),
            (Abi::Pointer(given), Abi::Pointer(wanted)) => buffers(given, wanted),
            (Abi::Scalar(given), Abi::Pointer(_)) => (!holds_address(*given)).then_some(Mismatch::ScalarForPointer),
            (Abi::Pointer(target), Abi::Scalar(wanted)) => {
                // `CUdeviceptr` takes any buffer, and a handle crosses as any 64-bit integer.
                let is_address = *wanted == Scalar::U64 || holds_address(*wanted) && target.size().is_none();
                (!is_address).then_some(Mismatch::PointerForScalar)
            }
            (given, wanted) => aggregates(given, wanted),
        },
    }
}

fn scalars(given: Scalar, wanted: Scalar) -> Option<Mismatch> {
    match (given.is_float(), wanted.is_float()) {
        (true, true) => (given != wanted).then_some(Mismatch::FloatType),
        // C and Rust both keep the small formats in integers.
        _ if given.size() == wanted.size() && given.size() <= 2 => None,
        (false, true) => Some(Mismatch::IntegerForFloat),
        (true, false) => Some(Mismatch::FloatForInteger),
        _ if given.size() < wanted.size() => Some(Mismatch::NarrowerInteger),
        _ => (given.size() > wanted.size()).then_some(Mismatch::WiderInteger),
    }
}

/// Compares what two pointers point to.
fn buffers(given: &Abi, wanted: &Abi) -> Option<Mismatch> {
    let (given, wanted) = (element(given), element(wanted));
    let is_about_layout = matches!(given, Abi::Record(layout) if !layout.ordered || matches!(wanted, Abi::Record(_)));
    if is_about_layout || packs(given, wanted) || packs(wanted, given) {
        return None;
    }
    // A struct of several types can be carried in a buffer of any one of them.
    let (ours, theirs) = (lanes(given), lanes(wanted));
    let pairs = ours.iter().flat_map(|given| theirs.iter().map(move |wanted| elements(given, wanted)));
    pairs.min_by_key(|mismatch| mismatch.map(Mismatch::severity))?
}

fn elements(given: &Abi, wanted: &Abi) -> Option<Mismatch> {
    match (given, wanted) {
        _ if is_untyped(given) || is_untyped(wanted) => None,
        (Abi::Pointer(given), Abi::Pointer(wanted)) => buffers(given, wanted),
        (Abi::Scalar(given), Abi::Scalar(wanted)) => scalars(*given, *wanted).map(|mismatch| match mismatch {
            Mismatch::FloatType => Mismatch::BufferFloatType,
            _ => Mismatch::BufferElement,
        }),
        (Abi::Scalar(scalar), _) | (_, Abi::Scalar(scalar)) if holds_address(*scalar) => None,
        _ => Some(Mismatch::BufferElement),
    }
}

/// At least one side is a struct or an array with several values in it.
fn aggregates(given: &Abi, wanted: &Abi) -> Option<Mismatch> {
    let fits = given.size() == wanted.size()
        && match (given, wanted) {
            (Abi::Pointer(_), _) | (_, Abi::Pointer(_)) => false,
            (Abi::Scalar(scalar), _) | (_, Abi::Scalar(scalar)) => !scalar.is_float(),
            _ => buffers(given, wanted).is_none(),
        };
    (!fits).then_some(Mismatch::Aggregate)
}

/// Whether `word` is an integer that holds all of `aggregate`, as `u32` does a `half2`.
fn packs(word: &Abi, aggregate: &Abi) -> bool {
    matches!(word, Abi::Scalar(scalar) if !scalar.is_float())
        && matches!(unwrapped(aggregate), Abi::Record(_))
        && word.size() == aggregate.size()
}

fn holds_address(scalar: Scalar) -> bool {
    !scalar.is_float() && scalar.size() == 8
}

pub fn is_untyped(element: &Abi) -> bool {
    matches!(element, Abi::Unknown | Abi::Void | Abi::Scalar(Scalar::U8 | Scalar::I8))
}

/// What is inside a struct of one field, or an array of one element.
fn unwrapped(abi: &Abi) -> &Abi {
    match abi {
        Abi::Record(layout) => match &layout.fields[..] {
            [only] if only.abi.size() == Some(layout.size) => unwrapped(&only.abi),
            _ => abi,
        },
        Abi::Array(element, 1) => unwrapped(element),
        _ => abi,
    }
}

/// What an array, of any rank, is made of.
pub fn element(abi: &Abi) -> &Abi {
    match abi {
        Abi::Array(inner, _) => element(inner),
        _ => abi,
    }
}

/// The scalars and pointers that a type starts with, an array counting once.
pub fn lanes(abi: &Abi) -> Vec<&Abi> {
    let (mut found, mut pending) = (Vec::new(), vec![abi]);
    for _ in 0..Limit::Scalars.most() {
        match pending.pop().map(element) {
            Some(Abi::Record(layout)) => pending.extend(layout.fields.iter().rev().map(|field| &field.abi)),
            Some(lane) => found.push(lane),
            None => break,
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::Mismatch::*;
    use super::*;
    use crate::model::Scalar::*;
    use crate::model::{Alignment, LaidField, Layout};
    use std::sync::Arc;

    fn one(scalar: Scalar) -> Abi {
        Abi::Scalar(scalar)
    }

    fn buffer(scalar: Scalar) -> Abi {
        Abi::pointer_to(one(scalar))
    }

    fn array(scalar: Scalar, length: u64) -> Abi {
        Abi::Array(one(scalar).into(), length)
    }

    fn record(fields: &[Scalar]) -> Abi {
        let field = |&scalar: &Scalar| (LaidField { name: "x".into(), span: None, abi: one(scalar), offset: 0 }, None);
        let layout = Layout::of("Record".into(), None, fields.iter().map(field).collect(), Alignment::default());
        Abi::Record(Arc::new(layout.unwrap()))
    }

    fn check(table: &[(Abi, Abi, Option<Mismatch>)]) {
        for (given, wanted, expected) in table {
            assert_eq!(compare(given, wanted), *expected, "{given:?} for {wanted:?}");
        }
    }

    #[test]
    fn scalars_differ_by_class_and_width_but_not_by_sign() {
        check(&[
            (one(F64), one(F32), Some(FloatType)),
            (one(F16), one(BF16), Some(FloatType)),
            (one(I32), one(F32), Some(IntegerForFloat)),
            (one(F64), one(Usize), Some(FloatForInteger)),
            (one(U32), one(Usize), Some(NarrowerInteger)),
            (one(Bool), one(I32), Some(NarrowerInteger)),
            (one(I32), one(Bool), Some(WiderInteger)),
            (one(U32), one(I32), None),
            (one(U8), one(Bool), None),
            (one(U16), one(F16), None),
            (one(F8), one(U8), None),
            (Abi::Unknown, one(F32), None),
        ]);
    }

    #[test]
    fn only_a_64_bit_integer_is_an_address() {
        check(&[
            (one(Usize), buffer(F32), None),
            (one(U32), buffer(F32), Some(ScalarForPointer)),
            (one(F64), buffer(F64), Some(ScalarForPointer)),
            (buffer(F32), one(U64), None),
            (buffer(F32), one(Usize), Some(PointerForScalar)),
            (Abi::pointer_to(Abi::Void), one(I64), None),
            (Abi::pointer_to(Abi::Void), one(I32), Some(PointerForScalar)),
        ]);
    }

    #[test]
    fn buffers_are_compared_by_element() {
        let to = Abi::pointer_to;
        check(&[
            (buffer(F64), buffer(F32), Some(BufferFloatType)),
            (buffer(I32), buffer(F32), Some(BufferElement)),
            (buffer(U32), buffer(I64), Some(BufferElement)),
            (buffer(U8), buffer(F32), None),
            (buffer(F32), to(Abi::Void), None),
            (buffer(U16), buffer(BF16), None),
            (buffer(F32), to(record(&[F32; 4])), None),
            (to(array(F32, 4)), buffer(F32), None),
            (buffer(F32), to(record(&[F64; 2])), Some(BufferFloatType)),
            (buffer(U32), to(record(&[F16; 2])), None),
            (buffer(U32), to(record(&[F32, U32, F32])), None),
            (buffer(U64), to(buffer(F32)), None),
            (buffer(F32), to(buffer(F32)), Some(BufferElement)),
            (to(buffer(F64)), to(buffer(F32)), Some(BufferFloatType)),
            (to(record(&[F64])), to(record(&[F32])), None),
        ]);
    }

    #[test]
    fn aggregates_by_value_need_the_same_size_and_kind() {
        check(&[
            (record(&[F32]), one(F32), None),
            (record(&[F64]), one(F32), Some(FloatType)),
            (record(&[U64]), buffer(F32), None),
            (array(U32, 3), record(&[U32; 3]), None),
            (array(U8, 16), record(&[F32; 4]), None),
            (one(U32), record(&[F16; 2]), None),
            (array(F32, 3), record(&[F32; 4]), Some(Aggregate)),
            (array(I32, 4), record(&[F32; 4]), Some(Aggregate)),
            (one(U32), record(&[U32; 3]), Some(Aggregate)),
            (record(&[F32; 2]), buffer(F32), Some(Aggregate)),
            (buffer(F32), record(&[F32; 2]), Some(Aggregate)),
            (record(&[F32; 2]), record(&[F64; 2]), None),
        ]);
    }
}
