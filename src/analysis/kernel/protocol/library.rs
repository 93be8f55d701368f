//! What CUDA's own variables, functions and instructions do.

use super::calls::Call;
use super::lowerer::{Lowerer, Typed};
use super::places::{Located, Place};
use super::types::Group;
use super::*;
use crate::analysis::kernel::code::{called, called_path, plain};
use crate::analysis::kernel::flow::{BARRIERS, is_atomic};
use crate::analysis::resolve::api::NAMES;
use crate::analysis::resolve::vocabulary::{converts_to_float, is_overloaded_math, is_single_math};
use crate::model::{Assembly, Expr, ExprKind, Path, Scalar, Type, has_any_of};

impl Lowerer<'_> {
    /// `threadIdx.x` and its kind.
    pub fn builtin(&mut self, base: &Expr, axis: &str) -> Option<Op> {
        let name = match &plain(base).kind {
            ExprKind::Path(path) => path.name(),
            _ => called(base).filter(|(_, args)| args.is_empty())?.0,
        };
        self.named_builtin(name, axis)
    }

    pub fn named_builtin(&mut self, name: &str, axis: &str) -> Option<Op> {
        let builtin = match name {
            "threadIdx" | "thread_index" | "thread_idx" => Builtin::ThreadIndex,
            "blockIdx" | "group_index" | "block_idx" => Builtin::BlockIndex,
            "blockDim" | "group_dim" | "dim_threads" | "block_dim" => Builtin::BlockSize,
            "gridDim" | "grid_dim" => Builtin::GridSize,
            _ => return None,
        };
        Some(self.index(builtin, ["x", "y", "z"].iter().position(|known| *known == axis)?))
    }

    pub fn index(&mut self, builtin: Builtin, axis: usize) -> Op {
        match builtin {
            Builtin::ThreadIndex => self.note(Traits::thread_index(axis)),
            Builtin::BlockIndex => self.note(Traits::block_index(axis)),
            Builtin::BlockSize | Builtin::GridSize => {}
        }
        Op::Builtin(builtin, axis)
    }

    /// A thread's number in its block.
    pub fn rank(&mut self) -> Op {
        let row = Op::Builtin(Builtin::ThreadIndex, 2).times(Op::Builtin(Builtin::BlockSize, 1));
        let row = row.plus(Op::Builtin(Builtin::ThreadIndex, 1));
        row.times(Op::Builtin(Builtin::BlockSize, 0)).plus(self.index(Builtin::ThreadIndex, 0))
    }

    pub fn lane(&mut self) -> Op {
        Op::binary(BinaryOp::BitAnd, Int::UNSIGNED, self.rank(), Op::Number(31))
    }

    /// Gives the call back if it is not the library's. `is_own` says that the project defines the name.
    pub fn library<'e>(&mut self, mut call: Call<'e>, is_own: bool) -> Result<Typed, Box<Call<'e>>> {
        let (name, span) = (call.name, call.expr.span);
        let group = call.receiver.iter().chain(&call.args).next().map(|operand| operand.ty.clone());
        Ok(match (name, group) {
            _ if BARRIERS.contains(&name) => self.opaque(call, Some(Sync::Barrier)),
            ("sync", Some(Ty::Group(Group::Block))) => self.sync(Sync::Barrier, span).untyped(),
            _ if is_atomic(name) || name.starts_with("atomicExch") => self.atomic(call),
            _ if is_own => return Err(call.into()),
            _ if self.is_rust() => return self.rust_library(call),
            ("this_thread_block", _) => Op::NOTHING.typed(Ty::Group(Group::Block)),
            ("coalesced_threads", _) => Op::NOTHING.typed(Ty::Group(Group::Tile(None))),
            ("tiled_partition", _) if let Some(path) = called_path(call.expr) => Op::Unknown.typed(self.tile(path)),
            ("thread_rank" | "meta_group_rank", Some(Ty::Group(Group::Tile(Some(size))))) => {
                let op = if name == "thread_rank" { BinaryOp::Rem } else { BinaryOp::Div };
                Op::binary(op, Int::UNSIGNED, self.rank(), Op::Number(size)).typed(Ty::Int(Int::UNSIGNED))
            }
            ("size" | "num_threads", Some(Ty::Group(Group::Tile(Some(size))))) => {
                Op::Number(size).typed(Ty::Int(Int::UNSIGNED))
            }
            (_, Some(Ty::Group(Group::Storage)))
                if is_collective(name) && call.receiver.is_none() && call.args.len() == 1 =>
            {
                self.lend(call.args.remove(0)).typed(Ty::Group(Group::Collective))
            }
            (_, Some(Ty::Group(Group::Collective))) if let Some(primitive) = call.receiver.take() => {
                self.collective(primitive, call)
            }
            ("thread_rank", Some(Ty::Group(Group::Block))) => self.rank().typed(Ty::Int(Int::UNSIGNED)),
            ("size" | "num_threads", Some(Ty::Group(Group::Block))) => {
                let [x, y, z] = [0, 1, 2].map(|axis| Op::Builtin(Builtin::BlockSize, axis));
                x.times(y).times(z).typed(Ty::Int(Int::UNSIGNED))
            }
            (_, Some(Ty::Group(Group::Tile(_)))) => self.opaque(call, Some(Sync::Warp)),
            _ if call.receiver.is_some() => return Err(call.into()),
            ("__syncwarp", _) => self.warp_call(call, true),
            _ if NAMES.warp_calls.iter().any(|start| name.starts_with(start)) => {
                self.warp_call(call, name.ends_with("_sync"))
            }
            ("load_matrix_sync" | "store_matrix_sync", _) if call.args.len() > 2 => self.matrix_access(call),
            ("mma_sync", _) => self.opaque(call, Some(Sync::Lanes)),
            ("__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldcv" | "__ldlu", _) if call.args.len() == 1 => {
                let pointee = self.pointee(call.args.remove(0));
                self.read(pointee)
            }
            ("min" | "max" | "umin" | "umax" | "llmin" | "llmax", _) if call.args.len() == 2 => self.extreme(call),
            ("assert" | "__builtin_assume", _) if call.args.len() == 1 => {
                Op::Require(Box::new(self.read(call.args.remove(0)).op)).untyped()
            }
            ("__trap" | "abort", _) => Op::Require(Box::new(Op::Number(0))).untyped(),
            ("memcpy" | "__builtin_memcpy" | "memset" | "__builtin_memset", _) if call.args.len() == 3 => {
                self.bulk_write(call)
            }
            _ if NAMES.unsynchronised_calls.has(name) => self.opaque(call, None),
            _ if name.starts_with("curand") => self.draw(call),
            _ if let Some(ty) = self.pure_result(&call) => self.uninterpreted(call).typed(ty),
            _ => return Err(call.into()),
        })
    }

    /// The type of a library call that neither synchronises nor asks which thread it is in.
    fn pure_result(&mut self, call: &Call) -> Option<Ty> {
        let (name, path) = (call.name, called_path(call.expr)?);
        let synchronises = NAMES.synchronising_intrinsics.iter().any(|it| name.contains(it));
        match name {
            _ if is_single_math(name) || converts_to_float(name) => Some(Ty::Float(Scalar::F32)),
            _ if is_overloaded_math(name) => Some(call.args.first().map(|arg| arg.ty.clone()).unwrap_or_default()),
            "isnan" | "isinf" | "isfinite" | "signbit" => Some(Ty::BOOL),
            _ if name.starts_with("__") && !synchronises || name.starts_with("tex") && !path.args.is_empty() => {
                Some(Ty::Unknown)
            }
            _ if path.qualifier().is_some_and(|owner| owner == "numeric_limits") => Some(Ty::Unknown),
            _ if NAMES.pure_functions.has(name) || NAMES.pure_functions.has(name.strip_suffix('f')) => {
                Some(Ty::Unknown)
            }
            _ => {
                let constructed = path_of(name.trim_start_matches("make_"));
                let is_class = !self.kernels.resolver.c_type_definitions(&constructed, self.within).is_empty();
                match self.ty(&Type::Named(constructed)) {
                    Ty::Opaque(_) | Ty::Atomic => None,
                    Ty::Record(_) if is_class && self.kernels.resolver.index.named(name).len() > 1 => None,
                    ty => Some(ty),
                }
            }
        }
    }

    /// What the pointer `operand` points to.
    pub fn pointee(&mut self, operand: Located) -> Located {
        let (span, Typed { op, ty }) = (operand.span, self.read(operand));
        Located {
            place: Place::At(op),
            ty: if let Ty::Pointer(target) = ty { (*target).clone() } else { Ty::Unknown },
            span,
        }
    }

    fn atomic(&mut self, call: Call) -> Typed {
        let span = call.expr.span;
        let mut operands = call.receiver.into_iter().chain(call.args);
        let Some(target) = operands.next().map(|pointer| self.pointee(pointer)) else { return self.impure().untyped() };
        let mut steps: Vec<_> = operands.map(|operand| self.read(operand).op.escaped()).collect();
        let ty = target.ty.clone();
        steps.push(self.write(Located { span, ..target }, Op::Unknown.untyped(), Mode::Atomic).op);
        steps.push(self.impure());
        Op::Sequence(steps).typed(ty)
    }

    /// `memcpy` and `memset`.
    fn bulk_write(&mut self, call: Call) -> Typed {
        let (span, copies) = (call.expr.span, call.name.ends_with("cpy"));
        let Ok([to, from, bytes]) = <[Typed; 3]>::try_from(self.values(call)) else { return self.impure().untyped() };
        let width = self.temporary();
        let mut access = |address, mode| {
            Box::new(Access { width: Op::Get(width), ..*self.access(span, address, &Ty::Unknown, mode) })
        };
        let value = if copies { Op::Load(access(from.op, Mode::Read)) } else { from.op };
        let value = Op::Apply(number::symbol("bytes"), vec![value]);
        Op::Sequence(vec![
            Op::Let(width, Box::new(bytes.op)),
            Op::Store(access(to.op, Mode::Write), Box::new(value)),
            Op::Unknown,
        ])
        .untyped()
    }

    /// A generator advances the state that it is given. The Mersenne Twister's is made for a whole block to share.
    fn draw(&mut self, mut call: Call) -> Typed {
        let shared = ["curandStateMtgp32", "curandStateMtgp32_t"]
            .map(|name| Ty::Opaque(self.symbol_for(&path_of(name))).pointer());
        if call.name == "curand_init"
            || call.args.first().is_none_or(|state| !matches!(state.ty, Ty::Pointer(_)) || shared.contains(&state.ty))
        {
            return self.opaque(call, None);
        }
        let (pointer, state) = (self.temporary(), self.read(call.args.remove(0)).op);
        let advance = self.access(call.expr.span, Op::Get(pointer), &Ty::Unknown, Mode::Update);
        let (advance, lent) = (Op::Store(advance, Box::new(Op::Unknown)), Op::Get(pointer).escaped());
        Op::Sequence(vec![Op::Let(pointer, Box::new(state)), lent, advance, self.opaque(call, None).op]).untyped()
    }

    pub fn extreme(&mut self, call: Call) -> Typed {
        let (name, test) = (call.name, if call.name.ends_with("min") { BinaryOp::Le } else { BinaryOp::Ge });
        let Ok([left, right]) = <[Typed; 2]>::try_from(self.values(call)) else { return self.impure().untyped() };
        if let (ty @ Ty::Float(_), _) | (_, ty @ Ty::Float(_)) = (left.ty.clone(), right.ty.clone()) {
            return Op::Apply(number::symbol(name), vec![left.op, right.op]).typed(ty);
        }
        let (int, ty) = self.common(&left.ty, &right.ty);
        match left.op.exact().zip(right.op.exact()).and_then(|(a, b)| number::apply(test, int, a, b)) {
            Some(0) => right.op,
            Some(_) => left.op,
            None => Op::Pick(test, int, Box::new([left.op, right.op])),
        }
        .typed(ty)
    }

    /// Without a mask of its own, it is for whichever lanes are there.
    pub fn warp_call(&mut self, call: Call, has_mask: bool) -> Typed {
        let (name, span) = (Name::new(call.name), call.expr.span);
        let mut values = self.values(call).into_iter();
        let mask =
            if has_mask { values.next().map_or(Op::Number(u32::MAX.into()), |mask| mask.op) } else { Op::Unknown };
        let Typed { op: operand, ty } = values.next().unwrap_or(Op::NOTHING.untyped());
        let is_shuffle = name.contains("shfl") || name.contains("shuffle");
        let mut steps: Vec<_> = values.map(|value| value.op.escaped()).collect();
        self.note(Traits::WARP);
        let kind = match () {
            () if has_any_of(&name, "syncwarp") || name.starts_with("sync") => WarpKind::Barrier,
            () if has_any_of(&name, "up down") => WarpKind::Shift,
            () => WarpKind::Exchange,
        };
        steps.push(Op::Warp(Box::new(WarpCall { span, name, mask, operand, kind })));
        Op::Sequence(steps).typed(if is_shuffle { ty } else { Ty::Int(Int::UNSIGNED) })
    }

    /// Each warp leaves its part in the storage, and after a barrier the first thread reads the second warp's.
    fn collective(&mut self, primitive: Located, call: Call) -> Typed {
        let (span, storage, byte) = (call.expr.span, self.temporary(), Ty::Int(Int { bits: 8, is_signed: false }));
        let part = |warp| Located { place: Place::At(Op::Get(storage).plus(warp)), ty: byte.clone(), span };
        let (is_zero, nothing) =
            (|op| Op::binary(BinaryOp::Eq, Int::UNSIGNED, op, Op::Number(0)), |_: &mut Self| Op::NOTHING.untyped());
        let (is_first_lane, is_first) = (is_zero(self.lane()), is_zero(self.rank()));
        let warp = Op::binary(BinaryOp::Shr, Int::UNSIGNED, self.rank(), Op::Number(5));
        self.hints.counts_warps = true;
        Op::Sequence(vec![
            Op::Let(storage, Box::new(self.read(primitive).op)),
            self.choose(is_first_lane, |this| this.write(part(warp), Op::Unknown.untyped(), Mode::Write), nothing).op,
            self.sync(Sync::Barrier, span),
            self.choose(is_first, |this| this.read(part(Op::Number(1))).op.escaped().untyped(), nothing).op,
            self.opaque(call, Some(Sync::Lanes)).op,
        ])
        .untyped()
    }

    /// A warp moves a whole tile, of which the first element is certain. Its first lane stands for it.
    fn matrix_access(&mut self, mut call: Call) -> Typed {
        let (span, loads) = (call.expr.span, call.name.starts_with("load"));
        let first = Located { span, ..self.pointee(call.args.remove(usize::from(loads))) };
        let is_first_lane = Op::binary(BinaryOp::Eq, Int::UNSIGNED, self.lane(), Op::Number(0));
        let access = |this: &mut Self| {
            if loads {
                this.read(first).op.escaped().untyped()
            } else {
                this.write(first, Op::Unknown.untyped(), Mode::Write)
            }
        };
        let access = self.choose(is_first_lane, access, |_| Op::NOTHING.untyped()).op;
        Op::Sequence(vec![self.sync(Sync::Lanes, span), access, self.opaque(call, Some(Sync::Lanes)).op]).untyped()
    }

    pub fn assembly(&mut self, span: Span, Assembly { template, outputs, inputs }: &Assembly) -> Op {
        let has = |pieces: &[&str]| pieces.iter().any(|piece| template.contains(piece));
        let mut steps: Vec<_> = inputs.iter().map(|input| self.value(input).op.escaped()).collect();
        if NAMES.synchronising_instructions.iter().any(|piece| template.contains(piece)) {
            steps.push(self.sync(Sync::Possible, span));
        } else if has(&[".sync"]) {
            steps.push(self.sync(Sync::Lanes, span));
        }
        for output in outputs {
            let is_lane = template.trim_start().starts_with("mov") && has(&["%laneid"]);
            let (value, output) = (if is_lane { self.lane() } else { self.impure() }, self.place(output));
            steps.push(self.write(output, value.untyped(), Mode::Write).op);
        }
        Op::Sequence(steps)
    }
}

/// `BlockReduce`, `BlockScan`, and aliases that are named for them.
pub fn is_collective(name: &str) -> bool {
    has_any_of(name, "block") && has_any_of(name, "reduce scan")
}

fn path_of(name: &str) -> Path {
    Path { segments: vec![name.into()], args: Vec::new() }
}
