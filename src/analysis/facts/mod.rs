//! What the rules ask about host code: small facts, each folded over the summaries and the call graph.

pub mod calls;
pub mod capture;
pub mod mirrors;
pub mod order;
pub mod passes;
pub mod scripts;
pub mod sizes;
mod suppose;
mod syntax;
pub mod taint;
pub mod tests;
mod work;

/// The words of the layers below.
mod prelude {
    pub use std::collections::BTreeSet;
    pub use std::ops::ControlFlow::{self, Break, Continue};
    pub use std::ops::Range;
    pub use std::sync::Arc;

    pub use rustc_hash::{FxHashMap, FxHashSet};

    pub use super::syntax::*;
    pub use super::work::*;
    pub use crate::analysis::boundary::Linker;
    pub use crate::analysis::graph::{Goal, Graph};
    pub use crate::analysis::host::summary::{
        Arm, Branch, BranchForm, BranchKind, Call, Copy, Event, EventKind, Exit, Launch, Leave, Loop, Passing, Stream,
        Summary, Target, Variable, choosable, has, walk,
    };
    pub use crate::analysis::host::{Host, View};
    pub use crate::analysis::limits::Limit;
    pub use crate::analysis::memo::{Input, Memo, Once, Rechecked, Solver, Upheaval, in_parallel, with_stack};
    pub use crate::analysis::origin::{Origin, Text};
    pub use crate::analysis::resolve::api::{Api, NAMES};
    pub use crate::analysis::resolve::{Program, Reach, Resolver, Ty};
    pub use crate::analysis::term::{Aspect, Entry, Guard, How, Key, Kind, PatternTest, Place, Test, Value};
    pub use crate::model::api::{CapturePhase, Direction, Operation, Space};
    pub use crate::model::*;
}
