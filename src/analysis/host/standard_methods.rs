//! The standard library's methods on numbers, text and pointers, and the buffer methods that only make views.

use super::iterators::count_of;
use super::places::settled;
use super::prelude::*;
use crate::analysis::resolve::vocabulary::without_overflow_mode;
use crate::analysis::term::Respelling;

impl<'a> Evaluator<'a> {
    /// `written` is the receiver's expression.
    pub(super) fn standard_method(
        &mut self,
        call: &Invocation,
        receiver: &Value,
        written: &'a Expr,
        span: Span,
    ) -> Option<Value> {
        self.note_slice_method(call, receiver);
        self.smart_method(call, receiver, written)
            .or_else(|| self.iterator_method(call, receiver, span))
            .or_else(|| self.option_method(call, receiver, span))
            .or_else(|| self.memory_method(call, receiver, span))
            .or_else(|| self.text_method(call, receiver, written, span))
            .or_else(|| self.wrapper_method(call, receiver, span))
            .or_else(|| self.number_method(call, receiver, span))
    }

    /// Methods that only take a value into or out of a wrapper.
    fn wrapper_method(&mut self, call: &Invocation, receiver: &Value, span: Span) -> Option<Value> {
        Some(match (call.name.as_str(), call.arg(0)) {
            ("clone" | "to_vec" | "to_owned", None) if matches!(receiver.kind(), Kind::File(_) | Kind::Text(..)) => {
                receiver.clone().lent(false)
            }
            ("clone" | "to_vec" | "to_owned", None)
                if matches!(receiver.ty, Ty::Sequence(..)) || call.name == "to_vec" && receiver.ty != Ty::Text =>
            {
                let entries = self.entries_of(&receiver.clone().at(span));
                self.list_from(Some(receiver), entries, settled(receiver.ty.element()).sequence(), span)
                    .growing_with(count_of(receiver))
            }
            (
                "clone" | "cloned" | "copied" | "to_owned" | "to_vec" | "into_owned" | "into_inner" | "assume_init"
                | "get" | "into_boxed_slice" | "value",
                None,
            ) => receiver.clone().lent(false),
            (
                "as_ref" | "as_mut" | "as_deref" | "as_deref_mut" | "borrow" | "borrow_mut" | "deref" | "deref_mut"
                | "get_mut" | "leak",
                None,
            ) => receiver.clone().lent(true),
            (
                "lock" | "try_lock" | "read" | "write" | "transpose" | "by_ref" | "peekable" | "result" | "to_result"
                | "w",
                None,
            ) => receiver.clone(),
            ("into" | "try_into", None) if receiver.ty.is_number() || receiver.ty.definition().is_some() => {
                self.infer(receiver, &Ty::Unknown);
                receiver.clone().typed(Ty::Unknown)
            }
            ("into" | "try_into", None) => receiver.clone(),
            ("downcast" | "downcast_ref" | "downcast_mut", None) => {
                Value::derived(call.how(None), call.values(), *call.type_args.first()?, span)
                    .lent(call.name != "downcast")
            }
            // What a thread's own variable holds now is not known, but its type is.
            ("with" | "with_borrow" | "with_borrow_mut", Some(user))
                if matches!((receiver.kind(), user.kind()), (Kind::Item(_), Kind::Closure(_)))
                    && receiver.ty.definition().is_some() =>
            {
                let contents = self.opaque(receiver.ty, span).lent(true);
                self.apply(user, &[contents])
            }
            ("swap", Some(_)) if self.is_c() && call.args.len() == 1 => {
                let both = Invocation::function(call.name.clone(), call.operands().cloned().collect(), call.span);
                self.standard_function(&both, std::slice::from_ref(&call.name))?
            }
            ("take", None) => {
                let nothing = self.fresh(Kind::Absent, Ty::Unknown, span);
                self.overwrite(receiver, nothing, span);
                receiver.rekeyed(self.fresh_key())
            }
            ("set" | "replace" | "insert" | "store" | "clone_from", Some(new))
                if call.args.len() == 1 || call.name == "store" =>
            {
                self.infer(new, &Ty::Unknown);
                self.overwrite(receiver, new.clone(), call.span);
                new.clone()
            }
            _ => return None,
        })
    }

    fn memory_method(&mut self, call: &Invocation, receiver: &Value, span: Span) -> Option<Value> {
        let is_buffer = receiver.ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name));
        let is_pointer = matches!(receiver.ty, Ty::Pointer(_));
        let element = || settled(receiver.ty.element());
        let asked = || call.type_args.first().cloned().unwrap_or_default();
        let as_type = |ty: Ty| Value::view(receiver, None, ty, span);
        Some(match (call.name.as_str(), call.arg(0)) {
            ("as_kernel_param", None) => Value::address_of(receiver.clone().lent(false), span),
            ("as_ptr" | "as_mut_ptr" | "c_str" | "data", None) if receiver.ty == Ty::Text => receiver.clone(),
            // `MaybeUninit`.
            ("as_mut_ptr", None) if matches!(receiver.kind(), Kind::Null) => Value::address_of(receiver.clone(), span),
            ("as_ptr" | "as_mut_ptr" | "as_raw_ptr", None) if is_pointer => receiver.clone(),
            ("as_ptr" | "as_mut_ptr" | "as_raw_ptr" | "as_raw_mut", None) => as_type(element().pointer()),
            ("data", None) if self.is_c() => as_type(element().pointer()),
            ("cast_mut" | "cast_const", None) => receiver.clone(),
            ("as_ref" | "as_mut", None) if is_pointer && !receiver.borrowed => {
                self.deref(receiver.clone(), span).lent(true)
            }
            ("cast", None) if is_pointer || matches!(receiver.ty, Ty::Unknown | Ty::Text) => {
                receiver.clone().typed(asked().pointer()).lent(false)
            }
            ("cast" | "transmute" | "transmute_mut", _) if is_buffer => as_type(Ty::library("CudaView", vec![asked()])),
            ("as_cuda_slice" | "as_cuda_slice_mut", None) => as_type(Ty::library("CudaSlice", vec![asked()])),
            ("as_slice" | "as_mut_slice" | "as_view" | "as_view_mut", None)
                if is_buffer || call.name.contains("view") =>
            {
                as_type(receiver.ty)
            }
            ("as_slice" | "as_mut_slice", None) => as_type(element().sequence()),
            ("as_device_ptr" | "as_unified_ptr", None) => as_type(Ty::library("DevicePointer", vec![element()])),
            ("as_raw", None) if is_buffer => as_type(Ty::Scalar(Scalar::U64)),
            ("device_ptr" | "device_ptr_mut", None) if is_buffer || matches!(receiver.ty, Ty::Generic(_)) => {
                as_type(Ty::Scalar(Scalar::U64)).lent(true)
            }
            ("device_ptr" | "device_ptr_mut", Some(_)) => {
                let parts = [as_type(Ty::Scalar(Scalar::U64)), self.opaque(Ty::Unknown, span)];
                self.tuple(parts.map(Argument::of).into(), span)
            }
            ("slice" | "slice_mut" | "try_slice" | "try_slice_mut" | "index", Some(range))
                if matches!(range.ty, Ty::Iterator(_)) =>
            {
                self.index(receiver, range.clone(), span).lent(false)
            }
            ("add" | "offset" | "wrapping_add" | "wrapping_offset" | "byte_add", Some(offset))
                if is_pointer || is_buffer =>
            {
                self.infer(offset, &Ty::USIZE);
                Value::view(receiver, Some(offset.clone()), receiver.ty, span)
            }
            ("split_at" | "split_at_mut", Some(middle))
                if matches!(receiver.ty, Ty::Sequence(..)) && self.may_be_locked(receiver) =>
            {
                let start = self.fresh(Kind::Int(0), Ty::USIZE, span);
                let parts = [vec![start, middle.clone()], vec![middle.clone()]].map(|ends| {
                    Argument::of(self.index(
                        receiver,
                        Value::derived(How::Range, ends, Ty::USIZE.iterator(), span),
                        span,
                    ))
                });
                self.tuple(parts.into(), span)
            }
            ("upgrade_device_ptr", Some(address)) if call.args.len() == 2 => {
                Value::view(address, None, Ty::library("CudaSlice", vec![asked()]), span)
            }
            ("read" | "read_volatile" | "read_unaligned", None) if is_pointer => {
                self.deref(receiver.clone().lent(false), span)
            }
            ("write" | "write_volatile" | "write_unaligned", Some(new)) if is_pointer => {
                self.assign_through(&receiver.clone().lent(false), new.clone(), call.span);
                self.void(span)
            }
            _ => return None,
        })
    }

    fn text_method(&mut self, call: &Invocation, receiver: &Value, written: &'a Expr, span: Span) -> Option<Value> {
        let text = || receiver.clone().typed(Ty::Text);
        Some(match (call.name.as_str(), call.arg(0)) {
            ("to_string", None) if receiver.ty != Ty::Text && receiver.ty.is_known() => {
                self.join(vec![receiver.clone()], span)
            }
            (
                "to_string" | "as_str" | "as_c_str" | "to_str" | "to_string_lossy" | "display" | "as_path"
                | "to_path_buf" | "as_os_str" | "into_os_string" | "into_string" | "into_boxed_str",
                None,
            ) => {
                if receiver.ty.name().is_some() {
                    self.join(vec![receiver.clone()], span)
                } else {
                    text()
                }
            }
            (
                "as_bytes" | "as_bytes_with_nul" | "into_bytes" | "to_bytes" | "trim" | "canonicalize" | "path"
                | "into_path",
                None,
            ) if receiver.ty == Ty::Text => text(),
            ("to_lowercase" | "to_ascii_lowercase", None) => self.respelled(receiver, Respelling::Lowercase, span),
            ("to_uppercase" | "to_ascii_uppercase", None) => self.respelled(receiver, Respelling::Uppercase, span),
            ("replace", Some(old))
                if let (Kind::Text(old, _), Some(new)) = (old.kind(), call.arg(1))
                    && !old.is_empty()
                    && new.ty == Ty::Text =>
            {
                let mut replaced = |(guard, new): (Guard, Value)| {
                    let Kind::Text(new, _) = new.kind() else { return None };
                    Some((
                        guard,
                        self.respelled(receiver, Respelling::Replace(old.clone().into(), new.clone().into()), span),
                    ))
                };
                let each = new.alternatives().into_iter().map(&mut replaced).collect::<Option<_>>()?;
                self.choice(each, span)
            }
            ("join", Some(part)) if receiver.ty == Ty::Text || !receiver.ty.is_known() && part.ty == Ty::Text => {
                self.joined_with(receiver, "/", Some(part), span)
            }
            ("join" | "concat", separator) if let Some(parts) = self.settle(receiver).elements() => {
                let parts = parts
                    .into_iter()
                    .flat_map(|part| separator.into_iter().chain([part]))
                    .skip(usize::from(separator.is_some()));
                self.join(parts.cloned().collect(), span)
            }
            ("parent", None) if receiver.ty == Ty::Text => self.joined_with(receiver, "/..", None, span).wrapped(),
            ("with_extension", Some(extension)) => self.with_extension(receiver, extension, span),
            (name @ ("push_str" | "push" | "pop" | "set_extension"), more) if receiver.ty == Ty::Text => {
                let longer = match (name, more) {
                    ("set_extension", Some(extension)) => self.with_extension(receiver, extension, span),
                    // A `String` is pushed characters, and a path is pushed text.
                    ("push", Some(part)) if part.ty == Ty::Text => self.joined_with(receiver, "/", more, span),
                    (_, Some(more)) => self.join(vec![receiver.clone(), more.clone()], span),
                    (_, None) => self.made_from(call.how(None), call.values(), Ty::Text, span),
                };
                if let ExprKind::Local(_) = written.kind {
                    self.assign(written, longer, span)
                } else {
                    self.overwrite(receiver, longer, span)
                }
                self.void(span)
            }
            ("contains" | "starts_with" | "ends_with" | "contains_key" | "exists" | "eq" | "ne", _) => {
                Value::derived(call.how(None), call.values(), Ty::BOOL, span)
            }
            ("parse", None) => {
                Value::derived(call.how(None), call.values(), call.type_args.first().cloned().unwrap_or_default(), span)
            }
            _ => return None,
        })
    }

    fn respelled(&mut self, text: &Value, how: Respelling, span: Span) -> Value {
        self.computed(How::Respelled(how), vec![text.clone()], Ty::Text, span)
    }

    fn joined_with(&mut self, start: &Value, separator: &str, end: Option<&Value>, span: Span) -> Value {
        let separator = self.fresh(Kind::Text(separator.into(), span), Ty::Text, span);
        self.join([start, &separator].into_iter().chain(end).cloned().collect(), span)
    }

    fn with_extension(&mut self, path: &Value, extension: &Value, span: Span) -> Value {
        let (start, name) = match path.kind() {
            Kind::Join(parts) if let Some((name, start)) = parts.split_last() => (start, name),
            _ => (&[][..], path),
        };
        let parts = start.iter().cloned().chain([self.respelled(name, Respelling::Stem, span)]).collect();
        let bare = self.join(parts, span);
        self.joined_with(&bare, ".", Some(extension), span)
    }

    fn number_method(&mut self, call: &Invocation, receiver: &Value, span: Span) -> Option<Value> {
        let name = call.name.as_str();
        let bare = without_overflow_mode(name);
        let ty = match bare {
            "min" | "max" | "clamp" | "div_ceil" | "next_multiple_of" | "rem_euclid" | "div_euclid" | "mul_add"
            | "powf" | "hypot" | "atan2" | "copysign" | "abs_diff" | "add" | "sub" | "mul" | "div" | "rem"
                if !call.args.is_empty() && (receiver.ty.is_number() || !receiver.ty.is_known()) =>
            {
                self.common_type(call.operands().map(|arg| &arg.value).collect::<Vec<_>>().into_iter())
            }
            "abs" | "sqrt" | "cbrt" | "recip" | "ln" | "ln_1p" | "log2" | "log10" | "exp" | "exp2" | "sin" | "cos"
            | "tan" | "tanh" | "floor" | "ceil" | "round" | "trunc" | "signum" | "pow" | "powi" | "neg"
            | "next_power_of_two" | "to_radians" | "shl" | "shr" | "isqrt"
                if receiver.ty.is_number() =>
            {
                call.args.iter().for_each(|arg| self.infer(&arg.value, &Ty::Unknown));
                receiver.ty
            }
            "count_ones" | "leading_zeros" | "trailing_zeros" | "ilog2" => Ty::Scalar(Scalar::U32),
            "to_bits" => match receiver.ty {
                Ty::Scalar(scalar) => [Scalar::U16, Scalar::U32, Scalar::U64]
                    .into_iter()
                    .find(|bits| bits.size() == scalar.size())
                    .map(Ty::Scalar)?,
                _ => return None,
            },
            "gen" | "random" | "to_scalar" | "to_vec0" | "item" => *call.type_args.first()?,
            _ if name.starts_with("to_") || name.starts_with("as_") => {
                Ty::Scalar(Scalar::from_rust_name(name.rsplit('_').next()?)?)
            }
            _ => return None,
        };
        let result = self.computed(call.how(None), call.values(), ty, span);
        Some(self.own_number(result, receiver))
    }
}
