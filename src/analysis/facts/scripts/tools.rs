//! The programs and libraries that a script sets to work, and what each tells Cargo by itself.

use super::paths::Pattern;
use super::steps::Rounds;
use crate::analysis::facts::prelude::*;

/// A `Command` or a library's builder, with all that it has been told.
pub struct Tool {
    pub kind: ToolKind,
    /// Where it is made.
    pub span: Span,
    pub words: Vec<Word>,
    /// It runs nvcc.
    pub is_cuda: bool,
    pub has_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Command,
    Cc,
    BindgenCuda,
    Cudaforge,
    Bindgen,
    PkgConfig,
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
        Some(match names[..] {
            [.., "Command", "new"] => ToolKind::Command,
            ["cc", ..] => ToolKind::Cc,
            ["bindgen_cuda", ..] => ToolKind::BindgenCuda,
            ["cudaforge", ..] => ToolKind::Cudaforge,
            ["bindgen", ..] => ToolKind::Bindgen,
            ["pkg_config", ..] => ToolKind::PkgConfig,
            [library, _, ..] => {
                let is_own = library.starts_with(char::is_uppercase)
                    || matches!(library, "crate" | "self" | "super" | "str" | "char" | "env" | "fs" | "io")
                    || crate::model::Scalar::from_rust_name(library).is_some();
                return (!is_own && !NAMES.inert_crates.has(library)).then_some(ToolKind::Unknown);
            }
            _ => return None,
        })
    }

    /// Whether this method sets it to work.
    pub fn is_run_by(self, method: &str) -> bool {
        match self {
            ToolKind::Command => matches!(method, "status" | "output" | "spawn"),
            ToolKind::Cc => {
                method.strip_prefix("try_").unwrap_or(method).starts_with("compile") && method != "compiler"
            }
            ToolKind::BindgenCuda | ToolKind::Cudaforge => method.starts_with("build_"),
            ToolKind::Bindgen | ToolKind::PkgConfig | ToolKind::Unknown => false,
        }
    }
}

impl Tool {
    pub fn given<'w>(&'w self, methods: &'w [&str]) -> impl Iterator<Item = &'w Word> {
        self.words.iter().filter(|word| methods.contains(&word.method.as_str()))
    }

    fn is_muted(&self) -> bool {
        self.given(&["cargo_metadata", "emit_rerun_if_env_changed", "env_metadata"]).any(|word| word.text.0 == "false")
    }

    pub fn prints_directives(&self) -> bool {
        let prints = match self.kind {
            ToolKind::Cc | ToolKind::BindgenCuda | ToolKind::Cudaforge => self.has_run,
            ToolKind::PkgConfig => true,
            ToolKind::Command | ToolKind::Bindgen | ToolKind::Unknown => false,
        };
        prints && !self.is_muted()
    }

    pub fn may_declare(&self, variable: &str) -> bool {
        let declared: &[&str] = match self.kind {
            ToolKind::Cc if self.is_cuda && variable == "NVCC" => &["NVCC"],
            ToolKind::Cc => &["CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "ARFLAGS", "CXXSTDLIB", "CRATE_CC_NO_DEFAULTS"],
            ToolKind::BindgenCuda | ToolKind::Cudaforge => &["CUDA_COMPUTE_CAP", "NVCC_CCBIN"],
            ToolKind::Bindgen => &["BINDGEN_EXTRA_CLANG_ARGS"],
            ToolKind::PkgConfig => &["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"],
            ToolKind::Unknown => return self.words.iter().any(|word| word.text.0 == variable),
            ToolKind::Command => &[],
        };
        !self.is_muted() && declared.contains(&variable)
    }
}
