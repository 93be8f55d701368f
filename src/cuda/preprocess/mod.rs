//! A tolerant preprocessor: it runs a file's directives and those of its headers, and expands the file's own code.

mod branch;
pub mod condition;
mod expand;
mod macros;
mod output;
mod script;
mod substitute;
mod variant;

pub use output::{Branch, Outermost, Output};
pub use script::{Header, HeaderName, Script};

use super::lex::Lexer;
use super::symbol::{Symbol, SymbolSet};
use super::token::{Flag, Token};
use crate::model::{FileId, FileKind, Options};
use branch::Group;
use condition::Doubt;
use expand::Expander;
use macros::{Binding, Definitions, Macro, Macros};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use script::Step;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

const MAX_INCLUDE_DEPTH: usize = 200;
/// Headers that include each other twice without guards would be read for ever; past this, none is read again.
const MAX_INCLUSIONS: usize = 2000;

/// A script with its includes resolved.
pub struct Linked {
    pub file: FileId,
    pub script: Arc<Script>,
    /// One for each of the script's includes.
    pub targets: Vec<Option<FileId>>,
    /// The names that its `#include MACRO` lines have come to, under any includer.
    pub computed: BTreeMap<HeaderName, Option<FileId>>,
    /// What it can include at any depth, sorted.
    pub reach: Vec<FileId>,
}

impl Linked {
    /// What it includes itself.
    pub fn included(&self) -> impl Iterator<Item = FileId> {
        self.targets.iter().chain(self.computed.values()).flatten().copied()
    }
}

pub type Headers = FxHashMap<FileId, Linked>;

/// The macros that hold before the first line.
pub struct Prelude {
    defined: Vec<Arc<Macro>>,
    undefined: Vec<Symbol>,
    /// The macro whose value the build chooses with `-std`, unless the configuration gives it.
    standard: Option<Symbol>,
    debug_macros: Vec<Symbol>,
}

impl Prelude {
    pub fn new(options: &Options, kind: FileKind) -> Prelude {
        const STANDARD: &str = "__cplusplus";
        let compiler = [(STANDARD, "201703L"), ("__CUDACC__", "1")];
        let (defined, undefined) = compiler.split_at(match kind {
            FileKind::C => 0,
            FileKind::Cpp => 1,
            _ => 2,
        });
        let configured = options.defines.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let defined = defined.iter().copied().chain(configured).filter_map(|(name, text)| {
            let definition = Macro::parse(&Lexer::detached(&format!("{name} {text}")), 0)?;
            Some(Arc::new(Macro { span: None, ..definition }))
        });
        let undefined = undefined
            .iter()
            .map(|(name, _)| *name)
            .chain(["__OBJC__"])
            .chain(options.undefines.iter().map(|name| name.as_str()));
        Prelude {
            defined: defined.collect(),
            undefined: undefined.map(Symbol::new).collect(),
            standard: (!options.defines.iter().any(|(name, _)| name == STANDARD)).then(|| Symbol::new(STANDARD)),
            debug_macros: options.debug_macros.iter().map(|name| Symbol::new(name)).collect(),
        }
    }
}

/// The macros that a header uses and gets from its includer. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub meaning: u64,
    /// Where they are defined, which spans depend on.
    pub positions: u64,
}

#[derive(Clone, Copy)]
pub struct Inclusion {
    pub header: FileId,
    /// `None` for a fragment.
    pub context: Option<Context>,
    /// Inside `extern "C" { }`, at any remove.
    pub c_linkage: bool,
}

/// Whose code a run expands.
#[derive(Clone, Copy)]
pub enum Goal<'g> {
    /// Nobody's: it only lists the inclusions.
    Survey,
    /// The file's own, with its fragments and the inclusions of these numbers.
    File { instances: &'g [usize] },
    /// Only that of the inclusion of this number.
    Inclusion(usize),
}

pub fn run(root: &Linked, headers: &Headers, prelude: &Prelude, goal: Goal) -> (Output, Vec<Inclusion>) {
    let run = finished(root, headers, prelude, goal);
    let mut output = run.expander.output;
    output.append_variants();
    output.tokens.shrink_to_fit();
    output.branches.sort_by_key(|branch| (branch.tokens.start, std::cmp::Reverse(branch.tokens.end)));
    (output, run.inclusions)
}

/// The computed names that a run of `root` comes to and that are not linked yet, each with the file that asks for it.
pub fn unlinked(root: &Linked, headers: &Headers, prelude: &Prelude) -> Vec<(FileId, HeaderName)> {
    finished(root, headers, prelude, Goal::Survey).unlinked
}

fn finished<'s>(root: &'s Linked, headers: &'s Headers, prelude: &'s Prelude, goal: Goal<'s>) -> Run<'s> {
    let mut run = Run {
        headers,
        prelude,
        goal,
        macros: Macros::default(),
        expander: Expander::new(),
        groups: Vec::new(),
        undo: Vec::new(),
        open_files: Vec::new(),
        closed_files: FxHashMap::default(),
        read: FxHashSet::default(),
        inclusions: Vec::new(),
        unlinked: Vec::new(),
        held: Vec::new(),
        held_depth: 0,
        doubt_next: false,
        c_linkage: false,
        finished: false,
    };
    for definition in &prelude.defined {
        let is_default = Some(definition.name) == prelude.standard;
        run.macros.bind(definition.name, Binding { definition: Some(definition), is_default, ..Binding::default() });
    }
    for &name in &prelude.undefined {
        run.macros.bind(name, Binding::default());
    }
    run.file(root, matches!(goal, Goal::File { .. }));
    run
}

struct Run<'s> {
    headers: &'s Headers,
    prelude: &'s Prelude,
    goal: Goal<'s>,
    macros: Macros<'s>,
    expander: Expander<'s>,
    /// The open conditionals.
    groups: Vec<Group>,
    /// What the directives of the open alternative branches have replaced.
    undo: Vec<(Symbol, Option<Binding<'s>>)>,
    open_files: Vec<FileId>,
    /// Those with `#pragma once`, and whether that was met only in an alternative branch.
    closed_files: FxHashMap<FileId, bool>,
    read: FxHashSet<FileId>,
    inclusions: Vec<Inclusion>,
    unlinked: Vec<(FileId, HeaderName)>,
    /// An invocation whose arguments have directives in them, as far as it has been read.
    held: Vec<Token>,
    /// How many of its parentheses are open.
    held_depth: isize,
    /// An undecided directive has just been passed.
    doubt_next: bool,
    c_linkage: bool,
    finished: bool,
}

impl<'s> Run<'s> {
    fn file(&mut self, linked: &'s Linked, wanted: bool) {
        let script = &*linked.script;
        let outer_groups = self.groups.len();
        self.open_files.push(linked.file);
        let (mut steps, mut tables) = (script.steps.iter().enumerate(), script.tables.iter().peekable());
        while let Some((index, step)) = steps.next() {
            if let Some((range, table)) = tables.next_if(|(range, _)| range.start == index)
                && !wanted
                && (self.is_dead() || self.define_all(table))
            {
                steps.nth(range.len() - 2);
                continue;
            }
            let own_group = self.groups.len() > outer_groups;
            match step {
                _ if self.finished => return,
                Step::If(test) => self.begin_group(test, &script.steps[index + 1..], wanted),
                Step::Else(test) if own_group => self.next_branch(test),
                Step::End(line) if own_group => self.end_group(Some(*line)),
                _ if self.is_dead() => {}
                Step::Code(range) if wanted => self.code(&script.code[range.clone()]),
                Step::Define(definition) => self.bind(definition.name, Some(definition)),
                Step::Undefine(name) => self.bind(*name, None),
                Step::Include(include) => self.include(linked, *include, wanted),
                Step::Once => drop(self.closed_files.insert(linked.file, self.expander.in_alternative)),
                Step::Pack(operands) => {
                    let output = &mut self.expander.output;
                    output.pack(operands, output.tokens.len());
                }
                Step::Code(_) | Step::Else(_) | Step::End(_) => {}
            }
        }
        while self.groups.len() > outer_groups {
            self.end_group(None);
        }
        if wanted {
            let held = std::mem::take(&mut self.held);
            self.expander.expand(&held, &self.macros, true);
        }
        self.open_files.pop();
    }

    fn code(&mut self, tokens: &[Token]) {
        let start = self.expander.output.tokens.len();
        if self.held.is_empty() {
            self.expand_or_hold(tokens);
        } else {
            self.held.extend_from_slice(tokens);
            let lowest = self.follow_held(tokens);
            if lowest <= 0 && !self.groups.last().is_some_and(Group::is_held_alternative) {
                let held = std::mem::take(&mut self.held);
                self.expand_or_hold(&held);
            }
        }
        if let Some(first) = self.expander.output.tokens.get_mut(start).filter(|_| self.doubt_next) {
            first.set(Flag::Doubtful, true);
        }
        self.doubt_next = false;
    }

    fn expand_or_hold(&mut self, tokens: &[Token]) {
        if let Some(unclosed) = self.expander.expand(tokens, &self.macros, false) {
            self.held = tokens[unclosed..].to_vec();
            self.held_depth = 0;
            self.follow_held(&tokens[unclosed..]);
        }
    }

    /// Counts parentheses, and returns the lowest depth on the way.
    fn follow_held(&mut self, tokens: &[Token]) -> isize {
        let depths = tokens.iter().map(|token| {
            self.held_depth += isize::from(token.mark() == b'(') - isize::from(token.mark() == b')');
            self.held_depth
        });
        depths.min().unwrap_or(isize::MAX)
    }

    fn bind(&mut self, name: Symbol, definition: Option<&'s Arc<Macro>>) {
        let (doubt, alternative) = self.groups.last().map_or((Doubt::None, false), |group| (group.doubt, group.aside));
        let earlier = self.macros.get(name).filter(|old| old.dormant && differ(old.definition, definition));
        let binding = Binding {
            definition,
            doubt: earlier.map_or(doubt, |earlier| earlier.doubt.max(doubt)),
            dormant: false,
            rival: earlier.and_then(|earlier| earlier.definition).filter(|_| !alternative),
            is_default: self.groups.last().is_some_and(|group| group.supplies == Some(name)),
        };
        let replaced = self.macros.bind(name, binding);
        if alternative {
            self.undo.push((name, replaced));
        }
    }

    /// False if the table's steps have to be run instead.
    fn define_all(&mut self, table: &'s Definitions) -> bool {
        let group = self.groups.last();
        if group.is_some_and(|group| group.aside) {
            return false;
        }
        let supplied = group.and_then(|group| table.get(group.supplies?));
        let Some(mut bound) = self.macros.share(table, group.map_or(Doubt::None, |group| group.doubt)) else {
            return false;
        };
        bound.extend(supplied.filter(|supplied| !bound.iter().any(|other| other.name == supplied.name)));
        bound.into_iter().for_each(|definition| self.bind(definition.name, Some(definition)));
        true
    }

    fn target(&mut self, from: &Linked, index: usize) -> Option<FileId> {
        let Header::Computed(operand) = &from.script.includes[index].header else { return from.targets[index] };
        let name = HeaderName::parse(&Expander::condition(operand, &self.macros, &[]))?;
        let target = from.computed.get(&name);
        self.unlinked.extend(target.is_none().then_some((from.file, name)));
        *target?
    }

    fn include(&mut self, from: &'s Linked, index: usize, wanted: bool) {
        let Some(header) = self.target(from, index).and_then(|file| self.headers.get(&file)) else { return };
        let again = !self.read.insert(header.file);
        let closed = self.closed_files.get(&header.file).is_some_and(|&aside| !aside || self.expander.in_alternative);
        let spent = || self.inclusions.len() > MAX_INCLUSIONS || self.is_guarded(&header.script);
        let cyclic = self.open_files.contains(&header.file);
        if closed || cyclic || (again && spent()) || self.open_files.len() >= MAX_INCLUDE_DEPTH {
            return;
        }
        let (number, fragment) = (self.inclusions.len(), from.script.includes[index].fragment);
        let surveying = matches!(self.goal, Goal::Survey);
        let context = (surveying && !fragment).then(|| self.context(header));
        let outer_linkage = self.c_linkage;
        self.c_linkage |= from.script.includes[index].c_linkage;
        self.inclusions.push(Inclusion { header: header.file, context, c_linkage: self.c_linkage });
        let start = self.expander.output.tokens.len();
        match self.goal {
            _ if fragment => self.file(header, wanted),
            Goal::File { instances } if instances.contains(&number) => {
                self.file(header, true);
                self.expander.output.instances.push(start..self.expander.output.tokens.len());
            }
            Goal::Inclusion(target) if target == number => {
                self.file(header, true);
                self.finished = true;
            }
            _ => self.file(header, false),
        }
        self.c_linkage = outer_linkage;
    }

    /// Whether the whole script lies under a guard that is defined.
    fn is_guarded(&self, script: &Script) -> bool {
        let guard = script.guard.and_then(|name| self.macros.get(name));
        guard.is_some_and(|binding| binding.definition.is_some() && (!binding.dormant || self.expander.in_alternative))
    }

    fn context(&self, header: &Linked) -> Context {
        let mut context = Context::default();
        let mut seen = SymbolSet::default();
        let mut pending = self.macros.among(&header.script.words);
        while let Some(name) = pending.pop() {
            let binding = self.macros.get(name).filter(|binding| !binding.dormant && seen.insert(name));
            let Some(definition) = binding.and_then(|binding| binding.definition) else { continue };
            pending.extend(definition.spelling().filter(|&word| self.macros.may_define(word)));
            let is_own = |file| file == header.file || header.reach.binary_search(&file).is_ok();
            if let Some(span) = definition.span.filter(|span| !is_own(span.file)) {
                context.meaning ^= digest(definition.spelling().chain([name]));
                context.positions ^= digest(definition.body.iter().map(|token| token.span()).chain([span]));
            }
        }
        context
    }
}

fn differ(first: Option<&Arc<Macro>>, second: Option<&Arc<Macro>>) -> bool {
    first.zip(second).is_some_and(|(first, second)| !first.spelling().eq(second.spelling()))
}

pub fn digest(parts: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = FxHasher::default();
    parts.into_iter().for_each(|part| part.hash(&mut hasher));
    hasher.finish()
}
