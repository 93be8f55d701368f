//! Makes a unit of a file's preprocessed tokens.

use super::lower;
use super::mentions::Mentions;
use super::preprocess::condition;
use super::preprocess::{Outermost, Output, Script, digest};
use super::skim::{Declared, FunctionShape, Shape, Skimmed, skim};
use super::token::{Flag, Token, Tokens, nesting};
use crate::model::{
    Body, Deferred, EmbeddedCuda, Enum, Extents, FileId, Flaw, FlawKind, Function, Item, ItemKind, Language, Linkage,
    Marks, Name, NamedNumber, Owner, OwnerHeader, Path, Role, Signature, Span, Type, Unit,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// How many tokens an item of a refused file may have for each byte that is written.
const MOST_GROWTH: usize = 32;

/// A unit, and what the units of its includers need to know of it.
pub struct Built {
    pub unit: Arc<Unit>,
    /// The digest of each item's tokens.
    digests: FxHashSet<u64>,
    /// The functions that it declares `extern "C"`.
    exported: FxHashSet<Name>,
}

pub struct Builder<'b> {
    /// With its file, its includes and its place in a Rust file.
    pub unit: Unit,
    pub script: &'b Script,
    pub is_c: bool,
    /// Whether the file is included anywhere.
    pub is_header: bool,
    /// The finished units of the headers that it includes.
    pub headers: Vec<&'b Built>,
}

impl Built {
    /// Stands for a file on which foxaudit itself failed.
    pub fn failed(file: FileId, embedded: Option<Span>) -> Built {
        let flaw = Flaw { span: embedded.unwrap_or(Span::new(file, 0..0)), kind: FlawKind::Internal };
        let unit = Arc::new(Unit { embedded, flaws: vec![flaw], ..Unit::empty(file, Language::Cuda) });
        Built { unit, digests: FxHashSet::default(), exported: FxHashSet::default() }
    }
}

impl Builder<'_> {
    pub fn build(mut self, mut output: Output, text_length: usize) -> Built {
        let skimmed = skim(&output, self.is_c);
        self.take_notes(&mut output, &skimmed, text_length);
        let is_piece = self.unit.embedded.is_some() && is_piece(&output.tokens[..output.length]);
        self.unit.flaws.iter_mut().filter(|_| is_piece).for_each(excuse);
        let output = Arc::new(output);
        let Skimmed { mut declared, brackets, .. } = skimmed;
        let digest_of = |one: &Declared| digest(output.tokens[one.tokens.clone()].iter().map(|token| token.symbol));
        let is_instance = |one: &Declared| output.instances.iter().any(|range| range.contains(&one.tokens.start));
        let is_headers_own = |one: &Declared| {
            let digest = is_instance(one).then(|| digest_of(one));
            digest.is_some_and(|digest| self.headers.iter().any(|header| header.digests.contains(&digest)))
        };
        let outermost = Outermost::new(&output);
        // Parsing what did fit in the budget would keep the refusal waiting.
        let is_refused = output.flaws.iter().any(|flaw| matches!(flaw.kind, FlawKind::MacroBudget(_)));
        let is_overgrown =
            |one: &Declared| is_refused && one.tokens.len() > MOST_GROWTH * outermost.range(one.tokens.clone()).len();
        declared.retain(|one| !is_headers_own(one) && !brackets.is_too_deep(&one.tokens) && !is_overgrown(one));
        let digests = declared.iter().filter(|_| self.is_header).map(digest_of).collect();
        let elsewhere = choose_among_branches(&mut declared, &output);
        self.unit.macros.extend(elsewhere.iter().filter_map(|one| named_number(one, &output, &outermost)));
        let exported = self.export_prototyped(&mut declared);
        let is_free_on_host =
            |one: &&Declared| one.owner.is_none() && matches!(&one.shape, Shape::Function(it) if it.role == Role::Host);
        let functions = declared.iter().filter(is_free_on_host).filter_map(|one| output.tokens.get(one.name_at));
        let mentions = Mentions::new(functions.copied().filter(|name| name.is_word()));
        let mut items = Items { output: &output, outermost, is_piece, mentions, owners: FxHashMap::default() };
        let initializers: Vec<_> = declared.iter().filter_map(|one| items.initializer(one)).collect();
        self.unit.items = declared.into_iter().map(|one| items.item(one)).chain(initializers).collect();
        Built { unit: Arc::new(self.unit), digests, exported }
    }

    fn take_notes(&mut self, output: &mut Output, skimmed: &Skimmed, text_length: usize) {
        let (unit, outermost) = (&mut self.unit, Outermost::new(output));
        let first = |found: &[usize], kind| found.first().map(|&at| Flaw { span: outermost.token(at), kind });
        unit.macros = self.script.named_numbers();
        unit.flaws.extend(output.flaws.iter().cloned());
        unit.flaws.extend(first(&skimmed.brackets.too_deep, FlawKind::Nesting));
        unit.flaws.extend(self.script.flaws.iter().cloned());
        unit.flaws.extend(first(&skimmed.broken, FlawKind::Syntax));
        let dead = output.dead.drain(..).filter(|dead| dead.file == unit.file);
        let dead: Extents<()> = dead.map(|dead| (dead.start..dead.end, ())).collect();
        let live = self.script.comments.iter().filter(|comment| dead.around(comment.span.start).next().is_none());
        unit.comments = live.copied().collect();
        let end = unit.embedded.map_or(text_length as u32, |literal| literal.end);
        let file = unit.file;
        let own = |regions: &[Span]| {
            let own = regions.iter().filter(|region| region.file == file);
            own.map(|&region| Span { end: region.end.min(end), ..region }).collect()
        };
        (unit.debug_regions, unit.host_regions) = (own(&output.debug_regions), own(&output.host_regions));
    }

    /// A definition takes its linkage from an earlier prototype.
    fn export_prototyped(&self, declared: &mut [Declared]) -> FxHashSet<Name> {
        let mut exported = FxHashSet::default();
        for one in declared.iter_mut().filter(|one| one.owner.is_none() && one.generics.is_empty()) {
            let Shape::Function(shape) = &mut one.shape else { continue };
            let is_prototyped = || {
                exported.contains(&one.name) || self.headers.iter().any(|header| header.exported.contains(&one.name))
            };
            match shape.linkage {
                Linkage::Exported if shape.body.is_none() => drop(exported.insert(one.name.clone())),
                Linkage::Language if is_prototyped() => shape.linkage = Linkage::Exported,
                _ => {}
            }
        }
        exported
    }
}

/// Whether a string becomes source only at run time, once its holes are filled or its brackets closed.
fn is_piece(tokens: &[Token]) -> bool {
    tokens.iter().map(|&token| nesting(token)).sum::<i32>() != 0
        || tokens.iter().any(|token| token.is_word() && token.text().contains(EmbeddedCuda::HOLE))
}

fn excuse(flaw: &mut Flaw) {
    if flaw.kind == FlawKind::Syntax {
        flaw.kind = FlawKind::Unfinished;
    }
}

/// Functions of every branch exist, the assumed ones first. So do the types and constants that a build
/// chooses between; of those that the platform decides, only ours. Gives the others.
fn choose_among_branches(declared: &mut Vec<Declared>, output: &Output) -> Vec<Declared> {
    let has = |one: &Declared, flag| output.tokens[one.name_at].has(flag);
    if !declared.iter().any(|one| has(one, Flag::Alternative)) {
        return Vec::new();
    }
    declared.sort_by_key(|one| has(one, Flag::Alternative));
    let (mut seen, mut bodies) = (FxHashSet::default(), FxHashSet::default());
    let mut exists = |one: &Declared| {
        let is_new = seen.insert((one.name.clone(), one.owner.clone(), one.module.clone()));
        match &one.shape {
            // A variant that changes only the signature adds nothing to see.
            Shape::Function(shape) => {
                let body = output.tokens[shape.body.clone().unwrap_or_default()].iter().map(|token| token.span());
                bodies.insert((one.name.clone(), digest(body.skip(1)))) || one.name_at < output.length
            }
            _ if !has(one, Flag::OtherPlatform) || !has(one, Flag::Alternative) => true,
            // Such an alias stands in for a type that our platform's library has.
            Shape::Alias(_) => false,
            _ => is_new,
        }
    };
    declared.extract_if(.., |one| !exists(one)).collect()
}

fn named_number(constant: &Declared, output: &Output, outermost: &Outermost) -> Option<NamedNumber> {
    let Shape::Variable(variable) = &constant.shape else { return None };
    let mut written = output.tokens[variable.initializer.clone()].get(1..)?.to_vec();
    written.iter_mut().for_each(|token| token.set(Flag::OtherPlatform, false));
    let value = condition::constant(&written);
    Some(NamedNumber { name: constant.name.clone(), span: outermost.name(constant.name_at), value })
}

struct Items<'o> {
    output: &'o Arc<Output>,
    outermost: Outermost<'o>,
    is_piece: bool,
    mentions: Mentions,
    owners: FxHashMap<(Name, Vec<Name>), Arc<Owner>>,
}

impl Items<'_> {
    fn item(&mut self, declared: Declared) -> Item {
        let Declared { name, name_at, tokens, module, owner, owner_generics, generics, shape } = declared;
        let name_span = self.outermost.name(name_at);
        let kind = match shape {
            Shape::Function(shape) => ItemKind::Function(self.function(
                shape,
                generics,
                &owner_generics,
                name_span,
                is_export_macro(self.output.tokens[tokens.start].text()),
            )),
            Shape::Record(shape) => {
                ItemKind::Record(self.later(move |output| lower::record(output, &shape, &generics)))
            }
            Shape::Alias(shape) => ItemKind::Alias(self.later(move |output| lower::alias(output, &shape, &generics))),
            Shape::Variable(shape) => {
                ItemKind::Constant(self.later(move |output| lower::constant(output, &shape, &generics)))
            }
            Shape::Enumerator { base, value } => {
                ItemKind::Constant(self.later(move |output| lower::enumerator(output, base, &value, name_span)))
            }
            Shape::Enum { base, variants, opaque } => ItemKind::Enum(self.later(move |output| Enum {
                repr: if opaque { Type::Unknown } else { lower::enum_base(output, base) },
                variants: variants.into_iter().map(|name| (name, Vec::new())).collect(),
                discriminants: Vec::new(),
            })),
        };
        let owner = owner.map(|name| self.owner(name, owner_generics));
        Item { name, name_span, span: self.outermost.range(tokens), module, owner, is_conditional: false, kind }
    }

    fn function(
        &mut self,
        shape: FunctionShape,
        generics: Vec<Name>,
        outer: &[Name],
        name_span: Span,
        export_macro: bool,
    ) -> Function {
        let code = shape.body.as_ref().map_or(0..0, |body| shape.initializers.start.min(body.start)..body.end);
        let variants = self.output.variants_from(code.clone()).iter().map(|variant| variant.tokens.clone());
        let body = shape.body.is_some().then(|| {
            let (output, shape, generics) = (self.output.clone(), shape.clone(), [outer, &generics].concat());
            let is_piece = self.is_piece;
            Deferred::new(move || {
                let failed = Body { flaw: Some(Flaw { span: name_span, kind: FlawKind::Internal }), ..Body::default() };
                let mut body = guarded(|| lower::body(&output, &shape, &generics)).unwrap_or(failed);
                body.flaw.iter_mut().filter(|_| is_piece).for_each(excuse);
                body
            })
        });
        let is_virtual = shape.head.clone().any(|at| self.output.tokens[at].text() == "virtual");
        Function {
            role: shape.role,
            linkage: shape.linkage.clone(),
            marks: Marks { test: shape.is_test, export_macro, is_virtual, ..Marks::default() },
            mentions: self.mentions.of(variants.chain([code]).map(|range| &self.output.tokens[range])),
            signature: self.later(move |output| lower::signature(output, &shape, &generics)),
            body,
            braces: None,
        }
    }

    /// The value of a variable as a function, if it holds a lambda or may call something as the program starts.
    fn initializer(&mut self, declared: &Declared) -> Option<Item> {
        let Shape::Variable(variable) = &declared.shape else { return None };
        let (tokens, value) = (&self.output.tokens, variable.initializer.clone());
        let says = |word: &str| tokens[variable.specifiers.clone()].iter().any(|token| token.text() == word);
        let is_constant = ["constexpr", "constinit", "__device__", "__constant__", "__managed__"].into_iter().any(says);
        let opens_lambda =
            |at: usize| tokens.mark(at) == b'[' && matches!(tokens.mark(at - 1), b'=' | b'(' | b'{' | b',');
        let opens_call = |at: usize| tokens.mark(at) == b'(' && (tokens.word_at(at - 1) || tokens.mark(at - 1) == b'>');
        value.clone().skip(1).find(|&at| opens_lambda(at) || !is_constant && opens_call(at))?;
        let (variable, generics) = (variable.clone(), declared.generics.clone());
        let function = Function {
            braces: None,
            role: Role::Host,
            linkage: Linkage::Internal,
            marks: Marks::default(),
            mentions: self.mentions.of(std::iter::once(&tokens[value])),
            signature: Deferred::ready(Signature { result: Type::Void, ..Signature::default() }),
            body: Some(
                self.later(move |output| lower::constant(output, &variable, &generics).value.unwrap_or_default()),
            ),
        };
        Some(Item {
            is_conditional: false,
            name: Item::initializer_name(&declared.name),
            name_span: self.outermost.name(declared.name_at),
            span: self.outermost.range(declared.tokens.clone()),
            module: declared.module.clone(),
            owner: None,
            kind: ItemKind::Function(function),
        })
    }

    fn owner(&mut self, name: Name, generics: Vec<Name>) -> Arc<Owner> {
        let owner = self.owners.entry((name, generics)).or_insert_with_key(|(name, generics)| {
            let self_type = Type::Named(Path { segments: vec![name.clone()], args: Vec::new() });
            let header = OwnerHeader { self_type, generics: lower::plain_generics(generics) };
            Arc::new(Owner { name: name.clone(), of_trait: None, header: Deferred::ready(header) })
        });
        owner.clone()
    }

    fn later<T: Default + Send + 'static>(&self, lower: impl FnOnce(&Output) -> T + Send + 'static) -> Deferred<T> {
        let output = self.output.clone();
        Deferred::new(move || guarded(|| lower(&output)).unwrap_or_default())
    }
}

/// `None` if `work` panics: a fault in one file must not end the run.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn is_export_macro(word: &str) -> bool {
    !word.contains(char::is_lowercase) && word.split('_').any(|part| matches!(part, "API" | "EXPORT" | "EXTERN"))
}
