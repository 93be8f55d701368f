//! The access protocol of device code: its integer arithmetic, control flow, memory accesses and synchronisation.
//!
//! Both languages lower to it. Types, templates and names are resolved here, so that running it needs none of them.

mod calls;
mod control;
mod digest;
mod expressions;
mod hints;
mod instances;
mod library;
mod lowerer;
pub mod number;
mod places;
mod rust;
mod types;

pub use digest::Digest;
pub use hints::Hints;
use instances::Use;
pub use instances::{Instance, Launchers};
pub use number::Int;
pub use types::Ty;

use crate::analysis::memo::{Memo, Recursive};
use crate::model::{BinaryOp, ItemId, Name, Span};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Tables {
    routines: Memo<Instance, Option<Arc<Routine>>>,
    global_types: Recursive<ItemId, Ty>,
    global_values: Recursive<ItemId, Option<i64>>,
    /// By the launching function and the kernel's name.
    launched_instances: Memo<Instance, Arc<FxHashMap<Name, Vec<Use>>>>,
    called_instances: Recursive<ItemId, Arc<[Instance]>>,
}

/// One function, for one choice of its template's arguments.
pub struct Routine {
    pub params: Vec<Parameter>,
    pub result: Ty,
    pub slots: usize,
    pub body: Op,
    pub traits: Traits,
    pub hints: Hints,
    /// The most threads that `__launch_bounds__` allows in a block, and where.
    pub bound: Option<(u32, Span)>,
}

pub struct Parameter {
    pub name: Name,
    pub slot: Slot,
    /// A reference is a pointer.
    pub ty: Ty,
}

/// A variable of the routine in hand.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub usize);

/// Every operation has a value, which is a [`number`] for each thread.
#[derive(Clone)]
pub enum Op {
    /// Fixed at compile time. A symbol stands for a size that the source does not give.
    Number(i64),
    /// Nothing is known of it, not even whether threads agree on it.
    Unknown,
    /// A variable that has not been given a value.
    Undefined,
    Builtin(Builtin, usize),
    Get(Slot),
    Let(Slot, Box<Op>),
    Set(Slot, Box<Op>),
    /// Integer arithmetic and comparisons. A pointer moves by bytes.
    Binary(BinaryOp, Int, Box<[Op; 2]>),
    /// The first operand if the comparison holds of the two, else the second: `min` and `max`.
    Pick(BinaryOp, Int, Box<[Op; 2]>),
    Convert(Int, Box<Op>),
    /// A function that is not interpreted, named by a symbol: equal operands give equal results.
    Apply(i64, Vec<Op>),
    Address(Arc<Array>),
    /// The length of the slice that this points to, which is a count.
    Length(Box<Op>),
    Load(Box<Access>),
    Store(Box<Access>, Box<Op>),
    /// Code that is not followed uses this, and may change the variable that it points to.
    Escape(Box<Op>),
    Sequence(Vec<Op>),
    Branch(Box<Branch>),
    Loop(Box<Loop>),
    /// Where the threads that take this kind of exit inside it resume.
    Catch(Exit, Box<Op>),
    Leave(Exit, Box<Op>),
    /// Threads for which this is false end the kernel.
    Require(Box<Op>),
    /// The code goes on only if the variable is at most this.
    Cap(Slot, i64),
    Call(Arc<Routine>, Vec<Op>),
    /// A lambda's body, which runs in the frame of its caller.
    Inline(Arc<Op>),
    Sync(Sync, Span),
    Warp(Box<WarpCall>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Builtin {
    ThreadIndex,
    BlockIndex,
    BlockSize,
    GridSize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    Continue,
    Break,
    Return,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sync {
    /// The lanes of a warp exchange values, and so keep in step.
    Lanes,
    Warp,
    Barrier,
    /// A fence, a grid's barrier, or code that is not followed: it may order any accesses.
    Possible,
}

/// An array or a variable whose address is taken.
pub struct Array {
    pub name: Name,
    pub declaration: Span,
    pub space: Space,
    pub ty: Ty,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Private(Slot),
    Shared,
    /// All `extern __shared__` arrays start at one address.
    DynamicShared,
    Global,
    Constant,
}

#[derive(Clone)]
pub struct Access {
    pub span: Span,
    pub address: Op,
    /// In bytes.
    pub width: Op,
    pub mode: Mode,
    pub content: Content,
}

/// What kind of value an access moves.
#[derive(Clone)]
pub enum Content {
    Integer,
    Pointer(Arc<Ty>, Name),
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Write,
    /// A write of what was computed from the old value.
    Update,
    /// An update that adds a constant.
    Count,
    Atomic,
}

#[derive(Clone)]
pub struct Branch {
    pub condition: Op,
    pub arms: [Op; 2],
    pub traits: [Traits; 2],
}

#[derive(Clone)]
pub struct Loop {
    pub span: Span,
    pub condition: Op,
    /// `do .. while`
    pub tests_last: bool,
    pub body: Op,
    pub step: Op,
    pub counter: Option<Counter>,
    /// The variables that it may change, as far as it names them.
    pub assigned: Vec<Slot>,
    pub traits: Traits,
}

/// A variable that alone ends its loop, by moving in equal strides to `last` or beyond.
#[derive(Clone)]
pub struct Counter {
    pub slot: Slot,
    pub stride: Op,
    pub last: Op,
}

/// A shuffle, a vote or `__syncwarp`.
#[derive(Clone)]
pub struct WarpCall {
    pub span: Span,
    pub name: Name,
    pub mask: Op,
    pub operand: Op,
    pub kind: WarpKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum WarpKind {
    /// `__syncwarp`
    Barrier,
    /// Each lane gets the operand of one above or below it.
    Shift,
    /// The lanes may come to agree: a broadcast, a butterfly, a vote.
    Exchange,
}

/// What some code contains, its callees included.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Traits(u16);

impl Traits {
    pub const SYNC: Traits = Traits(1 << 3);
    pub const WARP: Traits = Traits(1 << 4);
    pub const MEMORY: Traits = Traits(1 << 5);
    pub const GOTO: Traits = Traits(1 << 6);
    /// Part of the body did not parse.
    pub const FLAW: Traits = Traits(1 << 7);
    /// An operation whose result may differ between threads with equal operands.
    pub const IMPURE: Traits = Traits(1 << 8);

    /// What says nothing of effects: the use of any index.
    pub const PURE: Traits = Traits(0b111111 << 9);

    pub const fn exit(kind: Exit) -> Traits {
        Traits(1 << kind as u16)
    }

    pub const fn thread_index(axis: usize) -> Traits {
        Traits(1 << (9 + axis))
    }

    pub const fn block_index(axis: usize) -> Traits {
        Traits(1 << (12 + axis))
    }

    pub fn has(self, any: Traits) -> bool {
        self.0 & any.0 != 0
    }

    pub fn with(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }

    pub fn without(self, other: Traits) -> Traits {
        Traits(self.0 & !other.0)
    }
}

impl Op {
    const NOTHING: Op = Op::Number(0);

    /// Folds what is known at compile time.
    fn binary(op: BinaryOp, int: Int, left: Op, right: Op) -> Op {
        match (op, &left, &right) {
            (_, &Op::Number(a), &Op::Number(b)) if let Some(folded) = number::fold(op, int, a, b) => Op::Number(folded),
            (BinaryOp::Add, _, Op::Number(0)) | (BinaryOp::Mul, _, Op::Number(1)) => left,
            _ => Op::Binary(op, int, Box::new([left, right])),
        }
    }

    /// The value goes to code that is not modelled.
    fn escaped(self) -> Op {
        Op::Escape(Box::new(self))
    }

    fn plus(self, other: Op) -> Op {
        Op::binary(BinaryOp::Add, Int::WIDE, self, other)
    }

    fn times(self, other: Op) -> Op {
        Op::binary(BinaryOp::Mul, Int::WIDE, self, other)
    }

    fn exact(&self) -> Option<i64> {
        if let Op::Number(value) = *self { number::exact(value) } else { None }
    }
}
