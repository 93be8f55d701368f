//! The programs and libraries that a script sets to work, and what each tells Cargo by itself.

use super::paths::Pattern;
use super::steps::Rounds;
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::NameList;
use crate::analysis::resolve::api::build_helpers::{BUILD_HELPERS, Helper, HelperCall};

/// A `Command` or a library's builder, with all that it has been told.
pub struct Tool {
    pub kind: ToolKind,
    /// Where it is made, and the value that this gives.
    pub span: Span,
    pub made: Value,
    pub words: Vec<Word>,
    /// It runs nvcc.
    pub is_cuda: bool,
    /// Those of a helper's calls that have been made.
    pub calls: Vec<&'static HelperCall>,
}

#[derive(Clone, std::marker::Copy)]
pub enum ToolKind {
    Command,
    Helper(&'static Helper),
    /// Any other crate, which may watch anything.
    Unknown,
}

/// One string that a tool is given, or one of several that it may be.
#[derive(Clone)]
pub struct Word {
    /// The method that takes it.
    pub method: Name,
    pub text: Pattern,
    pub value: Value,
    /// Where it is spelled, or failing that where it is passed.
    pub literals: Vec<Span>,
    pub rounds: Option<Arc<Rounds>>,
}

impl ToolKind {
    /// What a call of a library's function starts.
    pub fn of(path: &[Name]) -> Option<ToolKind> {
        let names: Vec<_> = path.iter().map(Name::as_str).collect();
        match names[..] {
            [.., "Command", "new"] => Some(ToolKind::Command),
            [library, ..] if let Some(helper) = BUILD_HELPERS.of_crate(library) => Some(ToolKind::Helper(helper)),
            [library, _, ..] => {
                let is_own = library.starts_with(char::is_uppercase)
                    || matches!(library, "crate" | "self" | "super" | "str" | "char" | "env" | "fs" | "io")
                    || crate::model::Scalar::from_rust_name(library).is_some();
                (!is_own && !NAMES.inert_crates.has(library)).then_some(ToolKind::Unknown)
            }
            _ => None,
        }
    }

    pub fn helper(self) -> Option<&'static Helper> {
        if let ToolKind::Helper(helper) = self { Some(helper) } else { None }
    }

    pub fn is_command(self) -> bool {
        matches!(self, ToolKind::Command)
    }

    /// The helper's entry for a call with these arguments.
    pub fn call(self, method: &str, args: &[Value]) -> Option<&'static HelperCall> {
        let is_of = |part: &Value, ty: &str| {
            part.ty.name() == Some(ty) || matches!(part.kind(), Kind::Constant(name) if name == ty)
        };
        let is_given = |ty: &String| args.iter().any(|arg| arg.involves(|part| is_of(part, ty)));
        self.helper()?.calls.iter().find(|call| call.name.has(method) && call.given.as_ref().is_none_or(is_given))
    }

    /// Whether this method sets it to work.
    pub fn is_run_by(self, method: &str) -> bool {
        match self {
            ToolKind::Command => matches!(method, "status" | "output" | "spawn"),
            _ => self.call(method, &[]).is_some_and(|call| call.compiles),
        }
    }
}

impl Tool {
    pub fn given<'w>(&'w self, methods: &'w [&str]) -> impl Iterator<Item = &'w Word> {
        self.words.iter().filter(|word| methods.contains(&word.method.as_str()))
    }

    pub fn given_to<'w>(&'w self, methods: &'w NameList) -> impl Iterator<Item = &'w Word> {
        self.words.iter().filter(|word| methods.has(word.method.as_str()))
    }

    /// A path that the tool takes by default, as if it were given where the tool is made.
    pub fn implied(&self, path: &str) -> Word {
        let (text, value) = (Pattern(path.into()), self.made.clone());
        Word { method: Name::default(), text, value, literals: vec![self.span], rounds: None }
    }

    fn is_muted(&self) -> bool {
        self.kind.helper().is_some_and(|helper| self.given_to(&helper.mutes).any(|word| word.text.0 == "false"))
    }

    pub fn prints_directives(&self) -> bool {
        !self.calls.is_empty() && !self.is_muted()
    }

    pub fn may_declare(&self, variable: &str) -> bool {
        let helper = match self.kind {
            ToolKind::Helper(helper) => helper,
            ToolKind::Unknown => return self.words.iter().any(|word| word.text.0 == variable),
            ToolKind::Command => return false,
        };
        // A builder is made to be run, even where the call that runs it is out of sight.
        let has_run = self.calls.iter().any(|call| call.compiles);
        let unseen = helper.calls.iter().filter(|call| call.compiles && !has_run);
        let declares = |call: &HelperCall| {
            let mut declared = call.variables.iter().chain(call.cuda_variables.iter().filter(|_| self.is_cuda));
            declared.any(|pattern| fits_pieces(variable, pattern.split('*')))
        };
        !self.is_muted() && self.calls.iter().copied().chain(unseen).any(declares)
    }
}
