//! The GPU events of one host function, in order, with those of the callees that were followed.

use super::value::{Entry, Guard, Key, Kind, Ty, Value};
use crate::model::api::{CapturePhase, Direction, Operation, Space};
use crate::model::{ItemId, Name, Span, UnitId};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Trace {
    pub function: ItemId,
    pub events: Vec<Event>,
    pub result: Value,
    /// The project's structs and variants that the traced function itself builds, as it leaves them.
    pub constructed: Vec<Value>,
    /// The unsuffixed numbers that some use gives a type, which may be unknown.
    pub inferred: FxHashMap<Key, Ty>,
    /// Each name that a module is loaded under, with the module.
    pub modules: Vec<(Value, Value)>,
    /// The handles whose look-up is allowed to fail.
    pub probed: FxHashSet<Key>,
    /// The units of the functions and constants that it used, its own included.
    pub visited: Box<[UnitId]>,
}

#[derive(Debug)]
pub struct Event {
    /// Where a finding about it belongs.
    pub span: Span,
    /// The function that it is written in; a closure's is the one around it.
    /// A launch or look-up through a generic wrapper belongs to the wrapper's caller.
    pub home: ItemId,
    pub kind: EventKind,
}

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
        stream: Option<Value>,
        mode: Option<Value>,
        graph: Value,
        /// At a begin, the variables that the running functions assign further on.
        variables: Vec<Variable>,
    },
    /// `Work` also stands for a call of the project's CUDA code through FFI, and for a call
    /// in a capture that is handed a stream or a buffer and cannot be followed.
    Operation {
        call: Name,
        kind: Operation,
        target: Option<Value>,
        operands: Vec<Value>,
        stream: Stream,
        result: Value,
    },
    Branch(Box<Branch>),
    Loop(Box<Loop>),
    Call(Box<Call>),
    /// `?` and `return`. A `?` is recorded only in tests and build scripts, and once capture has begun.
    Exit(Exit),
    /// An assignment to anything but a variable, or a push. `place` is a `Field`, an `Element` or a global.
    Store {
        place: Value,
        value: Value,
    },
    /// A Rust macro such as `println!` or `assert_eq!`. Recorded only in tests and build scripts.
    Macro {
        name: Name,
        args: Vec<Value>,
    },
}

/// A scalar variable whose value will change.
#[derive(Debug)]
pub struct Variable {
    pub name: Name,
    pub function: ItemId,
    /// What it holds now. A constant is hidden behind a `Varying`, so that it decides no branch.
    pub value: Value,
    pub assignments: Vec<Span>,
}

/// The stream that a call is ordered on.
#[derive(Clone, Debug)]
pub enum Stream {
    /// The call blocks, or its stream is hidden from us.
    None,
    /// It takes one, and was given none.
    Omitted,
    Given(Value),
}

pub fn is_stream(ty: &Ty) -> bool {
    let pointee = if let Ty::Pointer(target) = ty { target.name() } else { None };
    matches!(ty.name(), Some("CudaStream" | "Stream" | "CUstream" | "cudaStream_t")) || pointee == Some("CUstream_st")
}

#[derive(Debug)]
pub struct Launch {
    pub function: Value,
    /// `None` when the list was not found.
    pub arguments: Option<Vec<Entry>>,
    pub passing: Passing,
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

#[derive(Debug)]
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
    /// Stands for a library call, such as `unwrap_or`, or for `let ... else`.
    pub is_implied: bool,
    pub arms: Vec<Arm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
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
    /// During a capture, the values that it gives, assigns or pushes.
    pub yields: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Return,
    /// Returns an error.
    Fail,
    /// Panics, aborts or throws.
    Panic,
    /// `break` or `continue`.
    Round,
}

#[derive(Debug)]
pub struct Loop {
    /// The values that differ from round to round: the element, and the variables that the loop assigns.
    pub varying: Vec<Value>,
    /// What a `for` iterates over.
    pub over: Option<Value>,
    /// The condition of a `while`, or of C's `for`.
    pub condition: Option<Value>,
    /// The events of one round.
    pub events: Vec<Event>,
}

/// Kept when it is made by the traced function to one of the project's, when something happens in it,
/// and in tests and build scripts always.
#[derive(Debug)]
pub struct Call {
    pub target: Target,
    /// A receiver is the first.
    pub args: Vec<Value>,
    pub arg_spans: Vec<Span>,
    pub result: Value,
    /// Empty if it was not followed.
    pub events: Vec<Event>,
}

#[derive(Debug)]
pub enum Target {
    Function(ItemId),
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
}

impl Event {
    /// The lists of events inside this one.
    pub fn children(&self) -> impl Iterator<Item = &[Event]> {
        let (arms, one): (&[Arm], _) = match &self.kind {
            EventKind::Branch(branch) => (&branch.arms, None),
            EventKind::Loop(repeat) => (&[], Some(&repeat.events[..])),
            EventKind::Call(call) => (&[], Some(&call.events[..])),
            _ => (&[], None),
        };
        arms.iter().map(|arm| &arm.events[..]).chain(one)
    }
}

/// What may turn up as an alternative of a choice once `value` is one: it, its own alternatives, or its fields.
pub fn choosable(value: &Value) -> Vec<Key> {
    let mut keys = Vec::new();
    value.walk(&mut |part| {
        keys.push(part.key());
        matches!(part.kind(), Kind::Choice(_) | Kind::List(_) | Kind::Record { .. })
    });
    keys
}

/// Visits every event at any depth, in order.
pub fn walk<'e>(events: &'e [Event], visit: &mut impl FnMut(&'e Event)) {
    for event in events {
        visit(event);
        event.children().for_each(|inner| walk(inner, visit));
    }
}

impl Trace {
    /// The value's type, with an unsuffixed number's settled.
    pub fn type_of(&self, value: &Value) -> Ty {
        match value.ty {
            Ty::Number(default) => self.inferred.get(&value.key()).cloned().unwrap_or(Ty::Scalar(default)),
            _ => value.ty.clone(),
        }
    }

    pub fn all_events(&self) -> Vec<&Event> {
        let mut all = Vec::new();
        walk(&self.events, &mut |event| all.push(event));
        all
    }

    /// The events that belong to the traced function and not to a callee.
    pub fn own_events(&self) -> impl Iterator<Item = &Event> {
        self.all_events().into_iter().filter(|event| event.home == self.function)
    }
}
