//! The standard libraries' functions, and the constructors of launch geometry.

use super::places::settled;
use super::prelude::*;
use crate::model::api::Space;

impl Evaluator<'_> {
    pub(super) fn standard_function(&mut self, call: &Invocation, path: &[Name]) -> Option<Value> {
        let (span, qualifier) = (call.span, path.iter().nth_back(1).map_or("", Name::as_str));
        let asked = || call.type_args.first().cloned().unwrap_or_default();
        Some(match (qualifier, call.name.as_str(), call.arg(0)) {
            ("process" | "std" | "", "exit" | "abort" | "_Exit" | "quick_exit" | "terminate", _) => {
                self.leaving = Some(Leave::Panic);
                self.void(span)
            }
            (_, "malloc" | "calloc" | "realloc" | "aligned_alloc", _) => {
                self.fresh(Kind::Memory(Space::Pageable), Ty::Unknown.pointer(), span)
            }
            (_, name, Some(pointer)) if NAMES.raw_pointer_casts.has(name) => pointer.clone(),
            (_, "null" | "null_mut", None) => self.fresh(Kind::Null, asked().pointer(), span),
            ("MaybeUninit" | "mem", "uninit" | "zeroed", None) => self.fresh(Kind::Null, asked(), span),
            (_, "size_of", None) if asked().is_number() => self.size_of(self.resolver.rust_abi(&asked()).size(), span),
            (_, "size_of", None) => self.size_of(self.size_of_repr_c(&asked()), span),
            (_, "size_of_val", Some(of)) if let Some(size) = self.size_of_repr_c(&of.ty) => {
                self.size_of(Some(size), span)
            }
            (_, "size_of_val", Some(of)) => Value::derived(How::Size, vec![of.clone()], Ty::USIZE, span),
            (
                "Vec" | "VecDeque" | "SmallVec" | "HashMap" | "BTreeMap" | "HashSet" | "BTreeSet",
                "new" | "with_capacity" | "default",
                _,
            ) => {
                call.args.iter().for_each(|arg| self.infer(&arg.value, &Ty::USIZE));
                self.list(
                    Vec::new(),
                    if qualifier.contains("Vec") { asked().sequence() } else { call.owner.unwrap_or_default() },
                    span,
                )
            }
            // A sequence under another name.
            (_, name, first)
                if let Some(ty @ Ty::Sequence(_, None)) = &call.owner
                    && qualifier != "Vec" =>
            {
                match (name, first) {
                    ("new" | "with_capacity", _) => self.list(Vec::new(), *ty, span),
                    ("from" | "from_vec" | "from_slice", Some(elements)) => {
                        let entries = self.entries_of(&elements.clone().at(span));
                        self.list_from(Some(elements), entries, elements.ty.element().sequence(), span)
                    }
                    ("from_elem", Some(element)) => self.repeated(element.clone(), call.arg(1)?, span),
                    _ => return None,
                }
            }
            ("Vec", "from", Some(elements)) => {
                self.read_whole(elements, span);
                elements.clone().lent(false)
            }
            ("String", "new" | "with_capacity", _) => self.fresh(Kind::Text(Name::default(), span), Ty::Text, span),
            ("Lazy" | "LazyLock" | "LazyCell", "new", Some(make)) => self.apply(make, &[]),
            // A store goes by the key, and must not reach the variable that the number came from.
            ("Box" | "Mutex" | "RwLock" | "RefCell" | "Cell", "new", Some(number))
                if number.int().is_some() && number.ty.is_concrete() =>
            {
                number.rekeyed(self.fresh_key())
            }
            (
                "Box" | "Arc" | "Rc" | "Mutex" | "RwLock" | "RefCell" | "Cell" | "ManuallyDrop" | "NonNull"
                | "MaybeUninit" | "Vec",
                "new" | "pin" | "clone" | "leak" | "from" | "new_unchecked",
                Some(inner),
            )
            | (_, "black_box" | "move" | "forward", Some(inner)) => inner.clone().lent(call.name == "leak"),
            (
                "CString" | "CStr" | "String" | "Path" | "PathBuf" | "OsStr" | "OsString" | "str" | "Cow",
                _,
                Some(text),
            )
            | ("std", "string", Some(text)) => text.clone().typed(Ty::Text).lent(false),
            ("std" | "", "make_pair" | "make_tuple", Some(_)) => self.tuple(call.args.clone(), span),
            ("fs", "read" | "read_to_string", Some(path)) => self.fresh(Kind::File(path.clone()), Ty::Text, span),
            ("fs" | "path" | "dunce", "canonicalize" | "absolute", Some(path)) => path.clone(),
            ("fs", "read_dir", Some(folder)) => self.listing(folder, "/*", span),
            ("WalkDir", "new", Some(folder)) => self.listing(folder, "/**", span),
            ("glob", "glob", Some(pattern)) => self.listing(pattern, "", span),
            ("env", "current_dir", None) if self.is_script => self.package_folder(span).wrapped(),
            ("env", "var" | "var_os", Some(name)) if self.names_package_folder(name) => {
                self.package_folder(span).wrapped()
            }
            ("Box", "into_raw", Some(target))
            | ("ptr", "from_ref" | "from_mut", Some(target))
            | ("std", "addressof", Some(target)) => Value::address_of(target.clone().lent(false), span),
            (_, "from_raw_parts" | "from_raw_parts_mut", Some(pointer))
                if call.args.len() == 2 && call.owner.is_none() =>
            {
                Value::view(pointer, None, settled(pointer.ty.element()).sequence(), span)
            }
            ("slice", "from_ref" | "from_mut", Some(one)) => {
                Value::view(&Value::address_of(one.clone(), span), None, settled(one.ty).sequence(), span)
            }
            (_, "cast_slice" | "cast_slice_mut" | "bytes_of" | "bytes_of_mut", Some(bytes)) => {
                Value::view(bytes, None, Ty::Unknown.sequence(), span)
            }
            (_, "transmute", Some(bits)) => {
                bits.clone().typed(call.type_args.get(1).cloned().unwrap_or(if bits.ty.is_number() {
                    Ty::Unknown
                } else {
                    bits.ty
                }))
            }
            ("ptr", "read" | "read_volatile" | "read_unaligned", Some(pointer)) => self.deref(pointer.clone(), span),
            ("ptr", "write" | "write_volatile" | "write_unaligned", Some(pointer)) => {
                self.assign_through(pointer, call.arg(1)?.clone(), span);
                self.void(span)
            }
            (_, name @ ("memcpy" | "memmove" | "copy_nonoverlapping"), Some(first)) => {
                let (to, from) = if name.starts_with("mem") { (first, call.arg(1)?) } else { (call.arg(1)?, first) };
                let element = self.deref(from.clone(), span);
                self.assign_element(to, None, element, span);
                self.forget(to);
                self.void(span)
            }
            (_, "swap", Some(first)) if call.args.len() == 2 => {
                let second = call.arg(1)?;
                if self.counts.open_loops > 0 && !first.ty.is_number() {
                    self.call_noted(call, path);
                }
                let either = self.made_from(How::Varying, vec![first.clone(), second.clone()], settled(first.ty), span);
                let other = either.rekeyed(self.fresh_key());
                self.overwrite(first, either, span);
                self.overwrite(second, other, span);
                self.void(span)
            }
            ("mem", "replace", Some(old)) if matches!(old.kind(), Kind::Handle { .. } | Kind::Text(..)) => {
                let given = old.rekeyed(self.fresh_key()).lent(false);
                self.overwrite(old, call.arg(1)?.clone(), span);
                given
            }
            ("mem", "take" | "replace", Some(whole)) => {
                if whole.place().is_some() && self.resolver.is_buffer_like(&whole.ty) {
                    let value = call.arg(1).cloned().unwrap_or_else(|| self.opaque(whole.ty, span));
                    self.emit(span, EventKind::Store { place: whole.clone(), value });
                }
                self.forget_fields(whole);
                return None;
            }
            ("" | "mem", "drop", Some(guard)) if !guard.borrowed => {
                self.destroy(guard, span);
                self.void(span)
            }
            ("" | "mem", "drop" | "forget", Some(_)) => self.void(span),
            ("array", "from_fn", Some(make)) | ("iter", "repeat_with", Some(make)) => {
                let index = self.opaque(Ty::USIZE, span);
                let element = self.apply(make, &[index]);
                let ty = settled(element.ty);
                self.list(
                    vec![Entry::Many(element)],
                    if qualifier == "array" { ty.sequence() } else { ty.iterator() },
                    span,
                )
            }
            ("iter", "once", Some(only)) => {
                self.list(vec![Entry::One(only.clone(), call.args[0].span)], only.ty.iterator(), span)
            }
            (_, "min" | "max", Some(first)) if call.args.len() == 2 && first.ty.is_number() && call.owner.is_none() => {
                let ty = self.common_type([first, call.arg(1)?].into_iter());
                self.own_number(Value::derived(call.how(None), call.values(), ty, span), first)
            }
            ("GridSize" | "BlockSize", "x" | "xy" | "xyz", _) => self.dim3(call.values(), span),
            ("GridSize" | "BlockSize", "from", Some(size)) => size.clone(),
            ("LaunchConfig", "for_num_elems", Some(count)) => self.one_thread_each(count, span),
            (_, name, arg) => match &call.owner {
                Some(ty @ Ty::Scalar(_)) => match (name, arg) {
                    ("from" | "try_from" | "from_f32" | "from_f64" | "new", Some(number)) => {
                        self.infer(number, &Ty::Unknown);
                        self.cast(number.clone(), *ty, span)
                    }
                    _ if name.starts_with("is_") || name.starts_with("to_") => return None,
                    _ => self.unknown_result(call, None, *ty),
                },
                Some(ty @ Ty::Generic(_)) if matches!(name, "zero" | "one" | "default") || name.starts_with("from") => {
                    self.unknown_result(call, None, *ty)
                }
                _ => return None,
            },
        })
    }

    pub(super) fn names_package_folder(&self, variable: &Value) -> bool {
        self.is_script && matches!(variable.kind(), Kind::Text(name, _) if name == "CARGO_MANIFEST_DIR")
    }

    /// A build script runs in its package's folder.
    pub(super) fn package_folder(&mut self, span: Span) -> Value {
        self.fresh(Kind::Text(".".into(), span), Ty::Text, span)
    }

    /// The paths that fit `start` followed by `rest`: each `*` in them is an unknown part.
    fn listing(&mut self, start: &Value, rest: &str, span: Span) -> Value {
        let rest = self.fresh(Kind::Text(rest.into(), start.span), Ty::Text, span);
        let parts = [start, &rest].map(|part| self.with_holes(part, &mut Limit::Texts.most()));
        let path = self.join(parts.into(), span);
        self.list(vec![Entry::Many(path)], Ty::Text.iterator(), span)
    }

    /// `steps` is how many more parts may be looked into.
    fn with_holes(&mut self, pattern: &Value, steps: &mut usize) -> Value {
        let span = pattern.span;
        *steps = steps.saturating_sub(1);
        let parts = match pattern.kind() {
            Kind::Text(text, literal) if text.contains('*') => {
                let piece = |piece: &str| {
                    [self.opaque(Ty::Text, span), self.fresh(Kind::Text(piece.into(), *literal), Ty::Text, span)]
                };
                text.split('*').flat_map(piece).skip(1).collect()
            }
            Kind::Join(parts) if *steps > 0 => parts.iter().map(|part| self.with_holes(part, steps)).collect(),
            Kind::Choice(all) if *steps > 0 => {
                let each = all.iter().map(|(guard, one)| (guard.clone(), self.with_holes(one, steps))).collect();
                return self.choice(each, span);
            }
            _ => return pattern.clone(),
        };
        self.join(parts, span)
    }

    /// cudarc always chooses 1,024 threads a block, and no shared memory.
    fn one_thread_each(&mut self, count: &Value, span: Span) -> Value {
        let u32 = Ty::Scalar(Scalar::U32);
        self.infer(count, &u32);
        // cuda-oxide's blocks are smaller than cudarc's.
        let size = if self.project.names(self.function().unit, "cuda_core") { 256 } else { 1024 };
        let (threads, shared) = (self.fresh(Kind::Int(size), u32, span), self.fresh(Kind::Int(0), u32, span));
        let blocks = Value::derived(
            How::Call { name: "div_ceil".into(), callee: None },
            vec![count.clone(), threads.clone()],
            u32,
            span,
        );
        let [grid, block] = [blocks, threads].map(|x| {
            let [y, z] = [(); 2].map(|()| self.fresh(Kind::Int(1), u32, span));
            self.tuple([x, y, z].map(Argument::of).into(), span)
        });
        let fields = vec![("grid_dim".into(), grid), ("block_dim".into(), block), ("shared_mem_bytes".into(), shared)];
        self.fresh(
            Kind::Record { name: "LaunchConfig".into(), definition: None, fields },
            Ty::library("LaunchConfig", Vec::new()),
            span,
        )
    }
}
