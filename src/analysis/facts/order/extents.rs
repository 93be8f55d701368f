//! Which elements the host means by an index, and whether a copy gets that far.

use crate::analysis::facts::prelude::*;
use crate::analysis::term::Measure;

/// Whether loops take the index through the buffer from its start, as `row * width + column` and `order[i]` do.
pub fn sweeps(index: &Value) -> bool {
    matches!(index.kind(), Kind::Opaque) || is_swept(index)
}

fn is_swept(summand: &Value) -> bool {
    match summand.kind() {
        Kind::Derived { how: How::Round | How::Varying, .. } => !starts_further_on(summand),
        Kind::Derived { how: How::Binary(BinaryOp::Add), operands } => operands.iter().all(is_swept),
        Kind::Derived { how: How::Binary(BinaryOp::Mul), operands } => operands.iter().any(is_swept),
        Kind::Element { index: Some(index), .. } => is_swept(index),
        _ => false,
    }
}

/// Whether the counter starts at a place that is given at run time, where another's part may end.
fn starts_further_on(counter: &Value) -> bool {
    match counter.kind() {
        Kind::Derived { how: How::Round | How::Varying | How::Range, operands } => match operands.first() {
            Some(start) if start.ty.is_number() => start.is_param() || starts_further_on(start),
            Some(over) => matches!(over.kind(), Kind::Derived { how: How::Range, .. }) && starts_further_on(over),
            None => false,
        },
        _ => false,
    }
}

/// The count of which the index is the last, as in `n - 1`.
pub fn count_ended_by(index: &Value) -> Option<&Value> {
    match index.kind() {
        Kind::Derived { how: How::Binary(BinaryOp::Sub), operands } if operands.get(1)?.int() == Some(1) => {
            operands.first()
        }
        _ => None,
    }
}

/// Whether a copy to or from `pointer`, which is the start of its buffer, gets to the element at `index`.
pub fn copy_reaches(copy: &Copy, pointer: &Value, index: &Value, element_size: Option<u64>) -> bool {
    let Some(bytes) = &copy.bytes else {
        // A typed copy fills all that it is given.
        return !matches!(pointer.ty, Ty::Pointer(_) | Ty::Scalar(_) | Ty::Unknown)
            && !pointer.involves(|part| matches!(part.kind(), Kind::View { offset: Some(_), .. }));
    };
    match (bytes.int(), index.int()) {
        (Some(bytes), Some(index)) => element_size.is_some_and(|size| index < bytes / i128::from(size.max(1))),
        (None, Some(_)) => !bytes.is_closed(),
        (_, None) => count_ended_by(index).is_some_and(|count| bytes.involves(|part| part.key() == count.key())),
    }
}

/// Whether the copy's size is another term than that of the allocation.
pub fn is_partial(copy: &Copy, buffer: &Value) -> bool {
    matches!((&copy.bytes, buffer.length()), (Some(bytes), Some((whole, Measure::Bytes))) if bytes.label_or_key() != whole.label_or_key())
}
