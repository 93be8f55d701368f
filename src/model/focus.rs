//! Which findings are wanted, and how soon.

use super::{FileId, Name, Span};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The files whose findings are wanted. The analysis may skip work that cannot touch them.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// `None` is the whole project.
    pub files: Option<FxHashSet<FileId>>,
    pub effort: Effort,
    /// Take no shortcut: parse and evaluate everything. The findings must be the same.
    pub exhaustive: bool,
    /// In the audit of a change, the kernels that it removed. A look-up of one meant the project's own.
    pub removed_kernels: FxHashSet<Name>,
}

impl Focus {
    pub fn includes(&self, file: FileId) -> bool {
        self.files.as_ref().is_none_or(|files| files.contains(&file))
    }

    /// Whether work that can only give findings in `file` has to be done.
    pub fn needs(&self, file: FileId) -> bool {
        self.exhaustive || self.includes(file)
    }
}

#[derive(Clone, Debug, Default)]
pub enum Effort {
    #[default]
    Full,
    /// The same, but once interrupted it ends soon, with findings that mean nothing.
    Until(Interrupt),
    /// An answer to a keystroke, which an exact audit will follow. It may reuse earlier work and leave rules out.
    Draft {
        /// The only code to look at, if not all of the focus.
        within: Option<Span>,
    },
}

impl Effort {
    pub fn is_draft(&self) -> bool {
        matches!(self, Effort::Draft { .. })
    }

    pub fn is_interrupted(&self) -> bool {
        matches!(self, Effort::Until(interrupt) if interrupt.is_raised())
    }

    pub fn within(&self) -> Option<Span> {
        if let Effort::Draft { within } = self { *within } else { None }
    }

    /// Whether the code at `span` is to be looked at, given that its file is.
    pub fn covers(&self, span: Span) -> bool {
        self.within().is_none_or(|within| within.contains(span))
    }
}

/// A signal from one thread to the others. Its clones are the same signal.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn lower(&self) {
        self.0.store(false, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}
