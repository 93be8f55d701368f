//! What a value looks like in memory, in terms that hold on both sides of the boundary.

use super::{Name, Span};
use std::sync::Arc;

/// A machine scalar under LP64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    /// Rust's `isize`, kept apart from `I64` so that messages can spell it.
    Isize,
    Usize,
    I128,
    U128,
    /// Any 8-bit float.
    F8,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub fn size(self) -> u64 {
        use Scalar::*;
        match self {
            Bool | I8 | U8 | F8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | Isize | Usize | F64 => 8,
            I128 | U128 => 16,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F8 | Scalar::F16 | Scalar::BF16 | Scalar::F32 | Scalar::F64)
    }

    /// The largest value of an integer type, as far as an `i128` holds it.
    pub fn most(self) -> i128 {
        use Scalar::*;
        match self {
            Bool => 1,
            I8 | I16 | I32 | I64 | Isize => (1 << (8 * self.size() - 1)) - 1,
            U8 | U16 | U32 | U64 | Usize => (1 << (8 * self.size())) - 1,
            I128 | U128 | F8 | F16 | BF16 | F32 | F64 => i128::MAX,
        }
    }

    /// What a cast to this type makes of the number.
    pub fn wrap(self, number: i128) -> i128 {
        use Scalar::*;
        let unused = 128 - 8 * self.size();
        match self {
            Bool => (number != 0).into(),
            I8 | I16 | I32 | I64 | Isize => number << unused >> unused,
            U8 | U16 | U32 | U64 | Usize => number & self.most(),
            I128 | U128 | F8 | F16 | BF16 | F32 | F64 => number,
        }
    }

    pub fn rust_name(self) -> &'static str {
        use Scalar::*;
        match self {
            Bool => "bool",
            I8 => "i8",
            U8 => "u8",
            I16 => "i16",
            U16 => "u16",
            I32 => "i32",
            U32 => "u32",
            I64 => "i64",
            U64 => "u64",
            Isize => "isize",
            Usize => "usize",
            I128 => "i128",
            U128 => "u128",
            F8 => "f8",
            F16 => "f16",
            BF16 => "bf16",
            F32 => "f32",
            F64 => "f64",
        }
    }

    pub fn from_rust_name(name: &str) -> Option<Scalar> {
        use Scalar::*;
        [F32, Usize, I32, U32, F64, U64, I64, U8, Bool, I8, I16, U16, Isize, I128, U128, F16, BF16]
            .into_iter()
            .find(|scalar| scalar.rust_name() == name)
    }
}

#[derive(Clone, Debug, Default)]
pub enum Abi {
    #[default]
    Unknown,
    Void,
    Scalar(Scalar),
    /// Handles such as `cudaStream_t` point to `Unknown`.
    Pointer(Box<Abi>),
    Array(Box<Abi>, u64),
    Record(Arc<Layout>),
}

impl Abi {
    pub fn pointer_to(target: Abi) -> Abi {
        Abi::Pointer(Box::new(target))
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Abi::Unknown | Abi::Void => None,
            Abi::Scalar(scalar) => Some(scalar.size()),
            Abi::Pointer(_) => Some(8),
            Abi::Array(element, length) => element.size()?.checked_mul(*length),
            Abi::Record(layout) => Some(layout.size),
        }
    }

    pub fn align(&self) -> Option<u64> {
        match self {
            Abi::Array(element, _) => element.align(),
            Abi::Record(layout) => Some(layout.align),
            other => other.size(),
        }
    }
}

/// A struct whose every field is known.
#[derive(Debug)]
pub struct Layout {
    pub name: Name,
    /// The name in the definition. A library's type, such as `float4`, has none.
    pub span: Option<Span>,
    pub fields: Vec<LaidField>,
    pub size: u64,
    pub align: u64,
    /// False for a Rust struct without `repr(C)`, whose fields the compiler may reorder.
    pub ordered: bool,
}

#[derive(Clone, Debug)]
pub struct LaidField {
    pub name: Name,
    pub span: Option<Span>,
    pub abi: Abi,
    pub offset: u64,
}

/// What `alignas`, `repr(align)` and packing ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub at_least: Option<u64>,
    pub packed_to: Option<u64>,
}

impl Layout {
    /// Lays `fields` out as C does, ignoring the offsets that they come with.
    /// Each has the alignment that it asks for beyond its type's own.
    pub fn of(
        name: Name,
        span: Option<Span>,
        fields: Vec<(LaidField, Option<u64>)>,
        alignment: Alignment,
    ) -> Option<Layout> {
        let (mut end, mut align) = (0u64, alignment.at_least.unwrap_or(1).max(1));
        let mut laid = Vec::with_capacity(fields.len());
        for (mut field, asked) in fields {
            let natural = field.abi.align()?.min(alignment.packed_to.unwrap_or(u64::MAX));
            let field_align = natural.max(asked.unwrap_or(1)).max(1);
            field.offset = end.checked_next_multiple_of(field_align)?;
            end = field.offset.checked_add(field.abi.size()?)?;
            align = align.max(field_align);
            laid.push(field);
        }
        Some(Layout { name, span, fields: laid, size: end.checked_next_multiple_of(align)?, align, ordered: true })
    }
}
