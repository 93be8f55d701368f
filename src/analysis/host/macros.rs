//! The Rust macros that are not the project's own.

use super::prelude::*;

impl<'a> Evaluator<'a> {
    pub(super) fn library_macro(&mut self, name: &Name, args: &'a [Expr], span: Span) -> Value {
        let args = self.arguments(args);
        let values: Vec<_> = args.iter().map(|arg| self.settle(&arg.value)).collect();
        self.emit(span, EventKind::Macro { name: name.clone(), args: values.clone() });
        match (name.as_str(), &values[..]) {
            ("include_str" | "include_bytes", [path]) => return self.fresh(Kind::File(path.clone()), Ty::Text, span),
            ("cfg", _) => return Value::derived(How::CompileTime(name.clone()), values, Ty::BOOL, span),
            ("env", [name]) if self.names_package_folder(name) => return self.package_folder(span),
            ("env" | "option_env", _) => return Value::derived(How::CompileTime(name.clone()), values, Ty::Text, span),
            ("panic" | "unreachable" | "todo" | "unimplemented", _) => self.leaving = Some(Leave::Panic),
            ("bail", _) => {
                let failure = self.fresh(Kind::Failure, Ty::Unknown, span);
                self.leave_with(Some(failure), span);
            }
            ("assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne", [left, right, ..]) => {
                [left, right].into_iter().for_each(|side| self.read_whole(side, span));
                self.unify(left, right)
            }
            ("izip", [_, _, ..]) => {
                let parts = values.iter().map(|over| Argument::of(self.rounds(over, span).element)).collect();
                let each = self.tuple(parts, span);
                return self.list(vec![Entry::Many(each.clone())], each.ty.iterator(), span);
            }
            ("write", [text, more]) if text.ty == Ty::Text => {
                let longer = self.join(vec![text.clone(), more.clone()], span);
                self.overwrite(text, longer, span);
            }
            // A library's macro that pushes each of its operands to a builder.
            (_, [list, ..])
                if matches!(list.kind(), Kind::Builder { .. }) && self.imported_name(name).ends_with("_arg") =>
            {
                args[1..].iter().for_each(|arg| self.push_argument(list, arg, None));
            }
            _ => {
                for arg in &args {
                    self.infer(&arg.value, &Ty::Unknown);
                    self.hand_over(arg);
                }
            }
        }
        self.made_from(How::Call { name: name.clone(), callee: None }, values, Ty::Unknown, span)
    }

    fn imported_name(&self, name: &Name) -> Name {
        self.resolver.index.full_path(std::slice::from_ref(name), self.function().unit).pop().unwrap_or_default()
    }
}
