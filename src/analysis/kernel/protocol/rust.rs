//! What the types, functions and macros of Rust and of its GPU libraries do.

use super::calls::Call;
use super::instances::Argument;
use super::lowerer::{Lowerer, Typed};
use super::places::Located;
use super::*;
use crate::analysis::kernel::code::called_path;
use crate::analysis::resolve::vocabulary::{is_arithmetic, without_overflow_mode};
use crate::model::{Expr, Path, Scalar};

impl Lowerer<'_> {
    pub fn rust_type(&mut self, path: &Path) -> Ty {
        let mut arguments = path.args.iter().map(|argument| self.argument(argument)).collect::<Vec<_>>().into_iter();
        match (path.name(), arguments.next(), arguments.next()) {
            ("MaybeUninit", Some(Argument::Type(inner)), _) => inner,
            ("SharedArray", Some(Argument::Type(element)), length) => {
                Ty::Array(element.into(), if let Some(Argument::Number(length)) = length { Some(length) } else { None })
            }
            (name, Some(Argument::Type(element)), _) if name.ends_with("Slice") => {
                Ty::Array(element.into(), None).pointer()
            }
            (name, ..) => Scalar::from_rust_name(name).map_or_else(|| Ty::Opaque(self.symbol_for(path)), Ty::of_scalar),
        }
    }

    pub fn rust_macro(&mut self, expr: &Expr, name: &str, args: &[Expr]) -> Typed {
        let mut steps: Vec<_> = args.iter().map(|arg| self.value(arg).op.escaped()).collect();
        match name.trim_start_matches("debug_").trim_start_matches("gpu_") {
            "assert" if !steps.is_empty() => return Op::Require(Box::new(steps.swap_remove(0))).untyped(),
            "panic" | "unreachable" | "todo" => return Op::Require(Box::new(Op::Number(0))).untyped(),
            "addr_of" | "addr_of_mut" if let [place] = args => {
                let located = self.place(place);
                let ty = located.ty.clone().pointer();
                return self.lend(located).typed(ty);
            }
            "assert_eq" | "assert_ne" | "print" | "println" | "printf" => {}
            _ => steps.push(self.sync(Sync::Possible, expr.span)),
        }
        steps.push(self.impure());
        Op::Sequence(steps).untyped()
    }

    pub fn rust_library<'e>(&mut self, mut call: Call<'e>) -> Result<Typed, Box<Call<'e>>> {
        if let Some(receiver) = call.receiver.take() {
            return self.rust_method(receiver, call);
        }
        let (name, path) = (call.name, called_path(call.expr));
        let unsigned = |op: Op| op.typed(Ty::Int(Int::UNSIGNED));
        let is_of = |owner: &str| path.and_then(Path::qualifier).is_some_and(|its| its == owner);
        Ok(match name {
            _ if let Some(op) = name.rsplit_once('_').and_then(|(name, axis)| self.named_builtin(name, axis)) => {
                unsigned(op)
            }
            "index_1d" | "index_1d_u32" => {
                let start = self.index(Builtin::BlockIndex, 0).times(Op::Builtin(Builtin::BlockSize, 0));
                start.plus(self.index(Builtin::ThreadIndex, 0)).typed(Ty::of_scalar(Scalar::Usize))
            }
            "lane_id" => unsigned(self.lane()),
            "warp_id" => {
                self.hints.counts_warps = true;
                unsigned(Op::binary(BinaryOp::Shr, Int::UNSIGNED, self.rank(), Op::Number(5)))
            }
            "sync_mask" | "sync_warp" => self.warp_call(call, true),
            _ if name.starts_with("warp_shuffle") => self.warp_call(call, true),
            _ if name.starts_with("shuffle") || is_of("warp") && !call.args.is_empty() => {
                self.warp_call(call, name.contains("sync"))
            }
            "get" | "offset" if is_of("DynamicSharedArray") => {
                let element = path.and_then(|path| path.args.first()).map(|it| self.ty(it)).unwrap_or_default();
                let ty = Ty::Array(element.clone().into(), None);
                let array = Array {
                    name: "DynamicSharedArray".into(),
                    declaration: call.expr.span,
                    space: Space::DynamicShared,
                    ty,
                };
                let bytes = self.values(call).pop().map_or(Op::Number(0), |bytes| bytes.op);
                Op::Address(Arc::new(array)).plus(bytes).typed(element.pointer())
            }
            "Some" | "Ok" | "uninit" => self.uninterpreted(call).untyped(),
            "min" | "max" if call.args.len() == 2 => self.extreme(call),
            _ if path.and_then(Path::qualifier).is_some_and(|it| Scalar::from_rust_name(it).is_some()) => {
                self.uninterpreted(call).untyped()
            }
            _ => return Err(call.into()),
        })
    }

    fn rust_method<'e>(&mut self, receiver: Located, mut call: Call<'e>) -> Result<Typed, Box<Call<'e>>> {
        let span = call.expr.span;
        let (target, is_pointer) = match &receiver.ty {
            Ty::Pointer(target) => ((**target).clone(), true),
            own => (own.clone(), false),
        };
        let place =
            |this: &mut Self, receiver| Located { span, ..if is_pointer { this.pointee(receiver) } else { receiver } };
        let argument = |this: &mut Self, call: &mut Call| this.read(call.args.remove(0));
        Ok(match (without_overflow_mode(call.name), call.args.len(), &target) {
            ("get" | "get_mut" | "get_unchecked" | "get_unchecked_mut", 1, Ty::Array(element, _)) => {
                let (whole, index) = (place(self, receiver), argument(self, &mut call));
                self.lend(whole).plus(index.op.times(Op::Number(element.size()))).typed(Ty::Pointer(element.clone()))
            }
            ("as_ptr" | "as_mut_ptr", 0, Ty::Array(element, _)) => {
                let whole = place(self, receiver);
                self.lend(whole).typed(Ty::Pointer(element.clone()))
            }
            ("len", 0, Ty::Array(_, length)) => {
                let whole = place(self, receiver);
                length
                    .map_or_else(|| Op::Length(Box::new(self.address(whole))), Op::Number)
                    .typed(Ty::of_scalar(Scalar::Usize))
            }
            ("get", 0, Ty::Int(_)) | ("unwrap" | "clone" | "assume_init", 0, _) => self.read(receiver),
            ("read" | "read_volatile", 0, _) => {
                let located = place(self, receiver);
                self.read(located)
            }
            ("write" | "write_volatile", 1, _) => {
                let (located, value) = (place(self, receiver), argument(self, &mut call));
                self.write(located, value, Mode::Write)
            }
            (name @ ("add" | "offset" | "sub" | "mul"), 1, _)
                if call.name == name || call.name.starts_with("wrapping_") =>
            {
                let op = [("sub", BinaryOp::Sub), ("mul", BinaryOp::Mul)].into_iter().find(|(its, _)| *its == name);
                let (left, right) = (self.read(receiver), argument(self, &mut call));
                self.operate(op.map_or(BinaryOp::Add, |(_, op)| op), left, right)
            }
            ("min" | "max", 1, _) => self.extreme(Call { receiver: Some(receiver), ..call }),
            (name, ..) if is_arithmetic(name) || matches!(target, Ty::Int(_) | Ty::Float(_)) && !is_pointer => {
                let ty = if matches!(target, Ty::Float(_)) && !name.starts_with("is_") && !name.starts_with("to_") {
                    target
                } else {
                    Ty::Unknown
                };
                self.uninterpreted(Call { receiver: Some(receiver), ..call }).typed(ty)
            }
            _ => return Err(Call { receiver: Some(receiver), ..call }.into()),
        })
    }
}
