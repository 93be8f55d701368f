//! What the GPU libraries' own variables, functions and instructions do.

use super::value::{Space, Term, Value};
use super::{EventKind, Interpreter, Store, Update};
use crate::analysis::kernel::atomics::is_adding_name;
use crate::analysis::kernel::code::{called, called_path, plain};
use crate::analysis::resolve::vocabulary::{is_overloaded_math, is_single_math};
use crate::model::*;

/// Calls that every thread of a block must make together.
pub const BARRIERS: [&str; 8] = [
    "__syncthreads",
    "__syncthreads_and",
    "__syncthreads_or",
    "__syncthreads_count",
    "sync_threads",
    "sync_threads_and",
    "sync_threads_or",
    "sync_threads_count",
];

/// With a thread count, these would be for a part of the block.
const PTX_BARRIERS: [&str; 2] = ["bar.sync 0", "barrier.sync 0"];

impl<'p> Interpreter<'p> {
    /// `threadIdx.x` and its kind.
    pub fn builtin(&mut self, base: &Expr, axis: &str) -> Option<Value> {
        let name = match &plain(base).kind {
            ExprKind::Path(path) => path.name(),
            _ => called(base).filter(|(_, args)| args.is_empty())?.0,
        };
        match name {
            "threadIdx" | "thread_index" | "thread_idx" => {
                Some(self.thread(if axis == "x" { Term::Thread } else { Term::Group }))
            }
            "blockIdx" | "blockDim" | "gridDim" => Some(Value::default()),
            _ => None,
        }
    }

    fn thread(&mut self, term: Term) -> Value {
        self.flow.uses_threads = true;
        Value::thread(term)
    }

    fn barrier(&mut self, span: Span) -> Value {
        self.flow.has_barrier = true;
        self.record(span, EventKind::Barrier);
        Value::default()
    }

    pub fn intrinsic(
        &mut self,
        call: &'p Expr,
        name: &str,
        receiver: Option<&'p Expr>,
        args: &'p [Expr],
    ) -> Option<Value> {
        let is_rust = self.code.language == Language::Rust;
        let operand = receiver.or(args.first());
        Some(match name {
            _ if BARRIERS.contains(&name) || self.calls_synchronising_lambda(call) => {
                args.iter().for_each(|arg| _ = self.eval(arg));
                self.barrier(call.span)
            }
            "sync" if operand.is_some_and(|group| self.is_block(group)) => self.barrier(call.span),
            "thread_rank" | "lane_id" | "threadIdx_x" | "thread_idx_x" | "index_1d" if args.is_empty() => {
                self.thread(Term::Thread)
            }
            "threadIdx_y" | "threadIdx_z" | "thread_idx_y" | "thread_idx_z" => self.thread(Term::Group),
            "index" if is_rust && called_path(call).is_some() && args.is_empty() => self.thread(Term::Thread),
            _ if args.is_empty() && called_path(call).is_some_and(names_dynamic_shared) => {
                Value::pointer(Space::DynamicShared(call.span))
            }
            "meta_group_rank" | "warp_id" if args.is_empty() => self.thread(Term::Warp),
            _ if is_rust && ["block", "grid"].iter().any(|it| name.starts_with(it)) && args.is_empty() => {
                Value::default()
            }
            "__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldcv" | "__ldlu" => {
                let address = self.eval(operand?);
                let place =
                    if let ExprKind::Unary(UnaryOp::Address, place) = &operand?.kind { place } else { operand? };
                self.load(place, address)
            }
            "__stcg" | "__stcs" | "__stwb" | "__stwt" => {
                self.store_through(call, operand?, args.last()?, Update::Overwrite)
            }
            _ if name.starts_with("atomicExch") => self.store_through(call, operand?, args.last()?, Update::Overwrite),
            _ if is_atomic(name) => {
                let value = if receiver.is_some() { args.first() } else { args.get(1) };
                self.store_through(call, operand?, value?, Update::Atomic)
            }
            _ if name.starts_with("__shfl") => self.across_threads(
                args,
                usize::from(name.ends_with("_sync")),
                name.contains("down") || name.contains("xor"),
            ),
            _ if name.starts_with("__reduce_") => self.across_threads(args, 1, true),
            _ if is_rust && (name.starts_with("shuffle") || name.starts_with("warp_shuffle")) => {
                let value = usize::from(name.starts_with("warp") || name.contains("sync"));
                self.across_threads(args, value, name.contains("down") || name.contains("xor"))
            }
            "shfl_down" | "shfl_xor" | "Sum" | "Reduce" if receiver.is_some() => self.across_threads(args, 0, true),
            "reduce" if args.len() == 3 && receiver.is_none() => self.across_threads(args, 1, true),
            _ if is_rust => self.slice_method(call, name, receiver?, args)?,
            _ => return None,
        })
    }

    fn calls_synchronising_lambda(&self, call: &Expr) -> bool {
        let ExprKind::Call { callee, .. } = &call.kind else { return false };
        matches!(callee.kind, ExprKind::Local(id) if self.variable(id).synchronises)
    }

    /// The methods of Rust's slices and pointers.
    fn slice_method(&mut self, call: &'p Expr, name: &str, receiver: &'p Expr, args: &'p [Expr]) -> Option<Value> {
        Some(match (name, args) {
            ("len" | "is_empty", []) => Value::default(),
            ("get" | "as_ptr" | "as_mut_ptr" | "cast" | "unwrap" | "step_by", [] | [_])
                if name != "get" || args.is_empty() =>
            {
                self.eval(receiver)
            }
            ("get" | "get_mut" | "get_unchecked" | "get_unchecked_mut" | "add" | "offset", [index]) => {
                let base = self.eval(receiver);
                base.offset_by(self.eval(index))
            }
            ("read" | "read_volatile", []) => {
                let address = self.eval(receiver);
                self.load(call, address)
            }
            ("write" | "write_volatile", [value]) => self.store_through(call, receiver, value, Update::Overwrite),
            _ => return None,
        })
    }

    fn store_through(&mut self, call: &Expr, pointer: &'p Expr, value: &'p Expr, update: Update) -> Value {
        let (address, mut value) = (self.eval(pointer), self.eval(value));
        if update == Update::Atomic && !address.loaded && (address.term < Term::Thread || self.is_single()) {
            value = Value { data: value.data.reduce(true), fresh: 0, ..value };
        }
        self.store(call.span, pointer, Store { target: pointer.span, address, value, update, rereads: false });
        // Each thread gets a ticket of its own.
        Value { loaded: true, ..Value::thread(Term::Thread) }
    }

    /// An exchange between threads, after which they may well agree.
    fn across_threads(&mut self, args: &'p [Expr], value: usize, reduces: bool) -> Value {
        let values: Vec<_> = args.iter().map(|arg| self.eval(arg)).collect();
        let value = values.get(value).copied().unwrap_or_default().derived();
        let data = if reduces { value.data.reduce(true) } else { value.data };
        Value { varies: false, fixed: false, fresh: if reduces { 0 } else { value.fresh }, data, ..value }
    }

    /// Whether `group` is a cooperative group of a whole block or more.
    fn is_block(&self, group: &Expr) -> bool {
        match &plain(group).kind {
            ExprKind::Local(id) => match &self.code.body.local(*id).ty {
                Type::Reference { to, .. } if let Type::Named(path) = &**to => is_block_type(path.name()),
                Type::Named(path) => is_block_type(path.name()),
                _ => self.variable(*id).is_block,
            },
            _ => is_block_handle(group),
        }
    }

    pub fn assembly(&mut self, expr: &Expr, Assembly { template, outputs, inputs }: &'p Assembly) {
        let mut all = Value::default();
        for input in inputs {
            let value = self.eval(input);
            self.escape(expr.span, value);
            all = all.join(value.derived());
        }
        all.data.product |= has_any_of(template, "mma wmma wgmma");
        if template.split(';').any(|instruction| PTX_BARRIERS.contains(&instruction.trim())) {
            self.barrier(expr.span);
        }
        let value = if template.contains("%laneid") || template.contains("%tid.x") {
            self.thread(Term::Thread)
        } else {
            Value { varies: false, term: Term::Thread, ..all }
        };
        for output in outputs {
            self.put(expr.span, output, None, value, Update::Overwrite);
        }
    }
}

/// The usual C++ wrapper around `extern __shared__`, and cuda-oxide's and rust-cuda's handles to it.
fn names_dynamic_shared(path: &Path) -> bool {
    path.segments
        .iter()
        .any(|name| matches!(name.as_str(), "SharedMemory" | "DynamicSharedArray" | "dynamic_shared_mem"))
}

fn is_block_type(name: &str) -> bool {
    matches!(name, "thread_block" | "grid_group" | "cluster_group")
}

pub fn is_block_handle(expr: &Expr) -> bool {
    called(plain(expr)).is_some_and(|(name, _)| matches!(name, "this_thread_block" | "this_grid" | "this_cluster"))
}

pub fn is_atomic(name: &str) -> bool {
    let operation = name.strip_prefix("atomic").unwrap_or_default();
    is_adding_name(name)
        || ["Max", "Min", "And", "Or", "Xor", "Inc", "Dec", "CAS"].iter().any(|it| operation.starts_with(it))
        || matches!(name, "fetch_max" | "fetch_min" | "fetch_and" | "fetch_or" | "fetch_xor")
}

/// Whether the result of a library function depends on its operands alone.
pub fn is_pure(name: &str) -> bool {
    is_overloaded_math(name)
        || is_single_math(name)
        || name.starts_with("__") && (name.contains('2') || name.contains("_as_"))
        || name.ends_with("_t")
        || matches!(
            name,
            "isnan" | "isinf" | "isfinite" | "__popc" | "__clz" | "__ffs" | "__mul24" | "__umul24" | "clamp"
        )
}
