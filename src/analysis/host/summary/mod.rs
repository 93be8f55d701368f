//! What one host function does, in terms of its parameters. Its calls stay references to their callees.

mod queries;

pub use queries::{choosable, has, walk};

use crate::analysis::resolve::{Bindings, Ty};
use crate::analysis::term::{Entry, Guard, Key, Renaming, Value};
use crate::model::api::{CapturePhase, Direction, Operation, Space};
use crate::model::{ItemId, Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub struct Summary {
    pub function: ItemId,
    pub events: Vec<Event>,
    pub result: Value,
    /// How many terms the result is made of.
    pub result_size: usize,
    /// What it writes through each parameter that is a pointer or a reference to one value.
    pub outputs: Vec<(usize, Value)>,
    /// One of its launches takes its arguments from the caller.
    pub forwards: bool,
    /// It never returns.
    pub diverges: bool,
    /// The project's structs and variants that the summarised function itself builds, as it leaves them.
    pub constructed: Vec<Value>,
    /// The unsuffixed numbers that some use gives a type, which may be unknown.
    pub inferred: FxHashMap<Key, Ty>,
    /// Each name that a module is loaded under, with the module.
    pub modules: Vec<(Value, Value)>,
    /// The look-ups and the calls that are allowed to fail.
    pub probed: FxHashSet<Key>,
    /// By the span of each argument of a launch.
    pub written: FxHashMap<Span, Written>,
}

/// The variable or the field that an argument is written as.
pub struct Written {
    pub name: Name,
    pub lending: Option<Lending>,
}

/// `&x` and `const T*`, or `&mut x` and `T*`.
#[derive(Clone, Copy, PartialEq)]
pub enum Lending {
    Shared,
    Exclusive,
}

#[derive(Debug)]
pub struct Event {
    /// Where a finding about it belongs.
    pub span: Span,
    /// The function that it is written in; a closure's is the one around it.
    /// A launch through a generic wrapper belongs to the wrapper's caller.
    pub home: ItemId,
    pub kind: EventKind,
}

/// The parts of rare kinds are boxed, since every event is as large as the largest.
#[derive(Debug)]
pub enum EventKind {
    Launch(Box<Launch>),
    Lookup(Box<Lookup>),
    /// Device code handed to the driver, or with `compiles` to NVRTC.
    Load {
        call: Name,
        image: Value,
        compiles: bool,
    },
    Copy(Box<Copy>),
    Alloc {
        call: Name,
        memory: Value,
        space: Space,
        stream: Stream,
    },
    /// `Begin` or `End`. `graph` is what an end call gives.
    Capture {
        phase: CapturePhase,
        stream: Option<Box<Value>>,
        mode: Option<Box<Value>>,
        graph: Value,
        /// At a begin, the variables that the running functions assign further on.
        variables: Vec<Variable>,
    },
    /// `Work` also stands for a call through FFI of CUDA code that shows nothing of its own.
    Operation {
        call: Name,
        kind: Operation,
        target: Option<Box<Value>>,
        operands: Vec<Value>,
        stream: Stream,
        result: Box<Value>,
    },
    Branch(Box<Branch>),
    Loop(Box<Loop>),
    Call(Arc<Call>),

    Exit(Exit),
    /// An assignment to anything but a variable, or a push. `place` is a `Field`, an `Element` or a global.
    Store {
        place: Value,
        value: Value,
    },
    /// A read of an `Element`, or of a `Field` of one, in memory that may be pinned, mapped or managed.
    Read {
        place: Value,
    },
    /// A Rust macro such as `println!` or `assert_eq!`.
    Macro {
        name: Name,
        args: Vec<Value>,
    },
}

/// A scalar variable whose value will change.
#[derive(Clone, Debug)]
pub struct Variable {
    pub function: ItemId,
    /// What it holds now. A constant is hidden behind a `Varying`, so that it decides no branch.
    pub value: Value,
    pub assignments: Vec<Span>,
    /// Every place that names it.
    pub uses: Arc<[Span]>,
}

/// The stream that a call is ordered on.
#[derive(Clone, Debug)]
pub enum Stream {
    /// The call blocks, or its stream is hidden from us.
    None,
    /// It takes one, and was given none.
    Omitted,
    Given(Box<Value>),
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub function: Value,
    /// Tells the instances of a kernel template apart.
    pub instance: Option<Key>,
    /// A bit for each template argument that is `false` or 0.
    pub zero_arguments: u64,
    /// `None` when the list was not found.
    pub arguments: Option<Vec<Entry>>,
    pub passing: Passing,
    /// The stated size of the buffer that the arguments are packed in.
    pub packed_bytes: Option<u64>,
    /// A wrapper's launch: its callers supply the arguments.
    pub forwards: bool,
    /// In a branch that a constant turns off.
    pub is_disabled: bool,
    /// The call that starts the launch.
    pub start: Span,
    /// The macro invocation that it came from.
    pub invocation: Option<Span>,
    /// One value for x, or up to three. Empty when unknown.
    pub grid: Vec<Value>,
    pub block: Vec<Value>,
    pub shared: Option<Value>,
    /// The `LaunchConfig`, if the three above came from one.
    pub config: Option<Value>,
    pub stream: Stream,
    pub guard: Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// Each entry is an argument.
    Values,
    /// Each entry points to an argument.
    Addresses,
    /// `<<<>>>` in C++, which the compiler checks.
    Compiled,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub handle: Value,
    /// The look-up whose failure leads to this one.
    pub fallback_for: Option<Value>,
    pub guard: Guard,
}

#[derive(Debug)]
pub struct Copy {
    pub call: Name,
    /// `None` when only the operands can tell.
    pub direction: Option<Direction>,
    pub from: Option<Value>,
    pub to: Option<Value>,
    pub bytes: Option<Value>,
    /// Where the two are written; a result has the call's span.
    pub from_span: Span,
    pub to_span: Span,
    pub stream: Stream,
}

#[derive(Debug)]
pub struct Branch {
    /// The condition, or the subject of a `match`. A branch on a known value leaves no event.
    pub condition: Value,
    pub condition_span: Span,
    pub kind: BranchKind,
    pub form: BranchForm,
    pub arms: Vec<Arm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchForm {
    If,
    Match,
    LetElse,
    /// C++'s `catch`, which is its first arm.
    Handler,
    /// It stands for a library call such as `unwrap_or`, or for the choice among the implementations of a trait.
    Implied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
    /// A constant turns its first arm off.
    Disabled,
    Ordinary,
    /// On `Ok` and `Err`.
    ErrorHandling,
    /// `if constexpr`, `#[cfg]`, and the choice among the implementations of a trait.
    CompileTime,
}

#[derive(Debug)]
pub struct Arm {
    pub span: Span,
    pub guard: Guard,
    pub events: Vec<Event>,
    /// How it leaves, if it does not go on to the code after the branch.
    pub leaves: Option<Leave>,
    /// Its value is an `Err`.
    pub gives_error: bool,
    /// The values that it gives, assigns or pushes.
    pub yields: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Return,
    /// Returns an error.
    Fail,
    /// Panics, aborts or throws.
    Panic,
    Break,
    Continue,
}

#[derive(Debug)]
pub struct Loop {
    /// The values that differ from round to round: the element, and the variables that the loop assigns.
    pub varying: Vec<Value>,
    /// What a `for` iterates over.
    pub over: Option<Value>,
    /// The condition of a `while`, or of C's `for`.
    pub condition: Option<Value>,
    /// It is a `for`, of either language.
    pub is_counted: bool,
    /// The events of one round.
    pub events: Vec<Event>,
}

#[derive(Debug)]
pub struct Call {
    pub target: Target,
    /// A receiver is the first.
    pub args: Vec<Value>,
    pub arg_spans: Vec<Span>,
    pub result: Value,
    /// The callee's events, if it has been inlined or unfolded.
    pub events: Vec<Event>,
    pub is_followed: bool,
    /// It is unknown, and is handed a stream or a buffer or computes with a library's tensor.
    pub seems_gpu_work: bool,
    /// `None` unless it calls the project's functions.
    pub site: Option<Box<Site>>,
}

/// What it takes to restate a callee's summary in the terms of one call.
#[derive(Clone, Debug)]
pub struct Site {
    pub renaming: Renaming,
    pub bindings: Bindings,
    /// Those of the bindings that the callee was summarised with.
    pub specialisation: Bindings,
    /// What holds here, if an argument has alternatives that it could rule out.
    pub guard: Guard,
    /// The value whose failure leads to this call.
    pub fallback_for: Option<Value>,
    /// If the callee may begin a capture, the variables that the running functions assign further on.
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub enum Target {
    Function(ItemId),
    /// The implementations of a trait's method, or namesakes under different `cfg`s.
    OneOf(Arc<[ItemId]>),
    Closure,
    /// A library's function, by its path with imports resolved.
    Library(Vec<Name>),
    /// A library's method, or one that could not be resolved.
    Method(Name),
}

#[derive(Debug)]
pub enum Exit {
    /// `?` on this value.
    Try(Value),
    Return(Option<Value>),
    Throw,
}
