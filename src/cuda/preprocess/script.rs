//! A file as the preprocessor runs it: directives, and the stretches of code between them.

use super::branch::guard_of;
use super::macros::{Definitions, Macro};
use crate::cuda::lex::{Damage, Lexer};
use crate::cuda::symbol::{Symbol, SymbolSet};
use crate::cuda::token::{Token, Tokens};
use crate::model::{Comment, ConflictMarker, Flaw, FlawKind, Name, NamedNumber, SourceFile, Span};
use crate::source::comments::{Shape, Statements};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// Everything outside directives.
    pub code: Vec<Token>,
    pub includes: Vec<Include>,
    /// Each identifier in the file.
    pub words: FxHashSet<Symbol>,
    /// The name of the guard around all of it.
    pub guard: Option<Symbol>,
    /// Its long runs of `#define`, each with its steps, in order.
    pub tables: Vec<(Range<usize>, Definitions)>,
    pub comments: Vec<Comment>,
    pub flaws: Vec<Flaw>,
}

pub enum Step {
    Code(Range<usize>),
    Define(Arc<Macro>),
    Undefine(Symbol),
    /// An index into [`Script::includes`].
    Include(usize),
    If(Test),
    /// `#elif`, and `#else` as `#elif 1`.
    Else(Test),
    End(Span),
    Once,
    /// The operands of `#pragma pack`.
    Pack(Vec<Token>),
}

pub struct Test {
    pub line: Span,
    /// `#ifdef X` is `defined X`.
    pub condition: Vec<Token>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HeaderName {
    pub path: String,
    pub angled: bool,
}

impl HeaderName {
    /// From `"path"` or `<path>`.
    pub(super) fn parse(tokens: &[Token]) -> Option<HeaderName> {
        let angled = tokens.mark(0) == b'<';
        let path = if angled {
            tokens[1..].iter().take_while(|token| token.mark() != b'>').map(|token| token.text()).collect()
        } else {
            tokens.text(0).strip_prefix('"')?.trim_end_matches('"').replace('\\', "/")
        };
        Some(HeaderName { path, angled })
    }
}

pub enum Header {
    Named(HeaderName),
    /// Macros that expand to its name.
    Computed(Vec<Token>),
}

impl Header {
    pub fn name(&self) -> Option<&HeaderName> {
        if let Header::Named(name) = self { Some(name) } else { None }
    }
}

pub struct Include {
    pub header: Header,
    /// Inside a function, a class or a list, so that the file is no more than a part of that.
    pub fragment: bool,
    /// Inside `extern "C" { }`.
    pub c_linkage: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Brace {
    /// Holds declarations at file level.
    Namespace,
    ExternC,
    Item,
}

impl Script {
    /// Its macros that have a body and no parameters. One may be made of earlier ones that nothing can redefine.
    pub fn named_numbers(&self) -> Vec<NamedNumber> {
        /// In tokens, since each macro may double the one before it.
        const LONGEST: usize = 256;
        let (mut defined, mut unsure) = (FxHashSet::default(), FxHashSet::default());
        for step in &self.steps {
            match step {
                Step::Define(found) if !defined.insert(found.name) => _ = unsure.insert(found.name),
                Step::If(test) | Step::Else(test) => unsure.extend(test.condition.iter().map(|token| token.symbol)),
                _ => {}
            }
        }
        let mut bodies = FxHashMap::<Symbol, Vec<Token>>::default();
        let number = |step: &Step| {
            let Step::Define(found) = step else { return None };
            let span = found.span.filter(|_| found.params.is_none() && !found.body.is_empty())?;
            let parts = found
                .body
                .iter()
                .flat_map(|token| bodies.get(&token.symbol).map_or(std::slice::from_ref(token), Vec::as_slice));
            let body: Vec<_> = parts.copied().collect();
            let value = super::condition::constant(&body).or_else(|| value_without_casts(&body));
            if value.is_some() && body.len() <= LONGEST && !unsure.contains(&found.name) {
                bodies.insert(found.name, body);
            }
            Some(NamedNumber { name: Name::new_static(found.name.text()), span, value })
        };
        self.steps.iter().filter_map(number).collect()
    }

    /// `text` is the whole of `file`, unless `offsets` place it there.
    pub fn new(file: &SourceFile, text: &str, offsets: Option<&[u32]>) -> Script {
        let mut lexer = Lexer::new(text, file.id, offsets);
        let mut reader = Reader::default();
        reader.script.code.reserve(text.len() / 3);
        loop {
            let start = reader.script.code.len();
            if let Some((marker, line)) = lexer.conflict_marker() {
                reader.conflict(marker, line);
            }
            if !lexer.line(&mut reader.script.code) {
                break;
            }
            if reader.script.code.mark(start) == b'#' {
                let line = reader.script.code.split_off(start);
                reader.directive(line);
            }
        }
        reader.end_code();
        let Reader { mut script, directives, .. } = reader;
        if let Some((damage, line)) = unpaired_conditional(&script.steps) {
            lexer.note(damage, line);
        }
        script.guard = guard_of(&script.steps);
        script.tables = tables(&script.steps);
        script.code.shrink_to_fit();
        let mut seen = SymbolSet::default();
        let all = script.code.iter().chain(directives.iter().flatten());
        script.words = all.filter(|token| token.is_word() && seen.insert(token.symbol)).map(|t| t.symbol).collect();
        script.comments = covered(&lexer.comments, file, &script.code, &directives);
        script.flaws = lexer.damage.iter().map(|&(_, span)| Flaw { span, kind: FlawKind::Syntax }).collect();
        script
    }
}

#[derive(Default)]
struct Reader {
    script: Script,
    directives: Vec<Vec<Token>>,
    /// How much of the code is in a step already.
    stepped: usize,
    /// How much of the code `braces` has followed.
    followed: usize,
    braces: Vec<Brace>,
    open_conflicts: usize,
}

impl Reader {
    /// The sides of a merge conflict are read as the branches of an undecided `#if`, with the first assumed.
    fn conflict(&mut self, marker: ConflictMarker, line: Span) {
        let undecided = || {
            let condition = [Symbol::character(b'!'), Symbol::CONFLICT].map(|symbol| Token::new(symbol, line));
            Test { line, condition: condition.into() }
        };
        let step = match marker {
            ConflictMarker::Start => {
                self.open_conflicts += 1;
                Step::If(undecided())
            }
            _ if self.open_conflicts == 0 => return,
            ConflictMarker::Divider => Step::Else(undecided()),
            ConflictMarker::End => {
                self.open_conflicts -= 1;
                Step::End(line)
            }
        };
        self.end_code();
        self.script.steps.push(step);
    }

    fn directive(&mut self, line: Vec<Token>) {
        let span = line[0].span().to(line[line.len() - 1].span());
        let operands = line.get(2..).unwrap_or_default();
        let test = |prefix: &[Symbol], operands: &[Token]| {
            let prefix = prefix.iter().map(|&symbol| line[0].respelled(symbol));
            Test { line: span, condition: prefix.chain(operands.iter().copied()).collect() }
        };
        let name = &operands[..operands.len().min(1)];
        let undefined = [Symbol::character(b'!'), Symbol::DEFINED];
        let step = match line.text(1) {
            "define" => Macro::parse(operands, self.directives.len()).map(|found| Step::Define(Arc::new(found))),
            "undef" => operands.first().map(|name| Step::Undefine(name.symbol)),
            "include" | "include_next" => self.include(operands),
            "if" => Some(Step::If(test(&[], operands))),
            "ifdef" => Some(Step::If(test(&[Symbol::DEFINED], name))),
            "ifndef" => Some(Step::If(test(&undefined, name))),
            "elif" => Some(Step::Else(test(&[], operands))),
            "elifdef" => Some(Step::Else(test(&[Symbol::DEFINED], name))),
            "elifndef" => Some(Step::Else(test(&undefined, name))),
            "else" => Some(Step::Else(test(&[Symbol::character(b'1')], &[]))),
            "endif" => Some(Step::End(span)),
            "pragma" if operands.text(0) == "once" => Some(Step::Once),
            "pragma" if operands.text(0) == "pack" => Some(Step::Pack(operands.to_vec())),
            _ => None,
        };
        if let Some(step) = step {
            self.end_code();
            self.script.steps.push(step);
            self.directives.push(line);
        }
    }

    fn end_code(&mut self) {
        let range = self.stepped..self.script.code.len();
        self.stepped = range.end;
        self.script.steps.extend((!range.is_empty()).then_some(Step::Code(range)));
    }

    fn include(&mut self, operands: &[Token]) -> Option<Step> {
        let computed = || operands.word_at(0).then(|| Header::Computed(operands.to_vec()));
        let header = HeaderName::parse(operands).map(Header::Named).or_else(computed)?;
        self.follow_braces();
        let [fragment, c_linkage] = [Brace::Item, Brace::ExternC].map(|brace| self.braces.last() == Some(&brace));
        self.script.includes.push(Include { header, fragment, c_linkage });
        Some(Step::Include(self.script.includes.len() - 1))
    }

    fn follow_braces(&mut self) {
        let code = &self.script.code;
        for at in std::mem::replace(&mut self.followed, code.len())..code.len() {
            match code.mark(at) {
                b'{' => {
                    let mut head = code[..at].iter().rev().take_while(|t| t.is_word() || t.symbol == Symbol::SCOPE);
                    self.braces.push(match code.text(at.wrapping_sub(1)) {
                        "\"C\"" => Brace::ExternC,
                        "\"C++\"" => Brace::Namespace,
                        _ if head.any(|token| token.symbol == Symbol::NAMESPACE) => Brace::Namespace,
                        _ => Brace::Item,
                    });
                }
                b'}' => drop(self.braces.pop()),
                _ => {}
            }
        }
    }
}

fn unpaired_conditional(steps: &[Step]) -> Option<(Damage, Span)> {
    let mut open = Vec::new();
    for step in steps {
        match step {
            Step::If(test) => open.push(test.line),
            Step::Else(Test { line, .. }) | Step::End(line) if open.is_empty() => {
                return Some((Damage::StrayConditional, *line));
            }
            Step::End(_) => drop(open.pop()),
            _ => {}
        }
    }
    open.pop().map(|line| (Damage::UnclosedConditional, line))
}

/// The stretches that hold many definitions and no other directive.
fn tables(steps: &[Step]) -> Vec<(Range<usize>, Definitions)> {
    const FEWEST: usize = 64;
    let is_plain = |step: &Step| matches!(step, Step::Define(_) | Step::Code(_));
    let mut end = 0;
    let table = |run: &[Step]| {
        end += run.len();
        let definitions = run.iter().filter_map(|step| match step {
            Step::Define(definition) => Some(definition),
            _ => None,
        });
        (definitions.clone().count() >= FEWEST).then(|| (end - run.len()..end, Definitions::of(definitions)))
    };
    steps.chunk_by(|first, second| is_plain(first) && is_plain(second)).filter_map(table).collect()
}

/// What each comment speaks for: code, or a part of a `#define` that it lies in, trails or stands above.
fn covered(comments: &[Span], file: &SourceFile, code: &[Token], directives: &[Vec<Token>]) -> Vec<Comment> {
    if comments.is_empty() {
        return Vec::new();
    }
    let statements = |tokens: &[Token]| Statements::new(tokens.iter().map(|t| (Shape::of(t.text()), t.span())));
    let in_code = statements(code);
    let defines: Vec<_> = directives.iter().filter(|line| line.text(1) == "define").collect();
    let in_defines: Vec<_> = defines.iter().map(|_| OnceCell::new()).collect();
    let extent = |line: &[Token]| line[0].span().to(line[line.len() - 1].span());
    let one = |&comment: &Span| {
        let reaches_its_line = |code: Span| file.start_of_line(comment.start) <= code.end;
        let next = defines.partition_point(|line| line[0].span().start < comment.start);
        if let Some(before) = next.checked_sub(1).filter(|&before| reaches_its_line(extent(defines[before]))) {
            return in_defines[before].get_or_init(|| statements(defines[before])).cover(comment, file);
        }
        let following = code.partition_point(|token| token.span().start < comment.start);
        let found = in_code.cover(comment, file);
        let trails = code[..following].last().is_some_and(|token| reaches_its_line(token.span()));
        let below = defines.get(next).map(|line| extent(line));
        let below = below.filter(|line| !trails && code.get(following).is_none_or(|t| line.start < t.span().start));
        below.map_or(found, |covers| Comment { span: comment, covers })
    };
    comments.iter().map(one).collect()
}

/// For arithmetic that casts to 32 bits or more leave as it is: nothing in it is negative or large.
fn value_without_casts(body: &[Token]) -> Option<i128> {
    let is_wide = |token: &&Token| {
        matches!(token.text(), "int" | "unsigned" | "long" | "size_t" | "int32_t" | "uint32_t" | "int64_t" | "uint64_t")
    };
    let (mut kept, mut at) = (Vec::new(), 0);
    while let Some(&token) = body.get(at) {
        let words = body[at + 1..].iter().take_while(is_wide).count();
        let is_cast = token.mark() == b'(' && words > 0 && body.mark(at + 1 + words) == b')';
        kept.extend((!is_cast).then_some(token));
        at += if is_cast { words + 2 } else { 1 };
    }
    let is_plain = |token: &Token| !matches!(token.text(), "-" | "~" | ">>" | "/" | "%");
    super::condition::constant(&kept).filter(|&number| kept.iter().all(is_plain) && i32::try_from(number).is_ok())
}
