//! tree-sitter's trees, copied into a flat form and remembered by their text.
//!
//! Names and numbers are written alike, so most statements have a text that has been parsed before.

use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use tree_sitter::{Language, ParseOptions, Parser, Tree};

/// How many nodes are remembered, after which all are forgotten.
const REMEMBERED_NODES: usize = 400_000;

static LANGUAGE: LazyLock<Language> = LazyLock::new(|| tree_sitter_cuda::LANGUAGE.into());
static KINDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    (0..LANGUAGE.node_kind_count() as u16).map(|id| LANGUAGE.node_kind_for_id(id).unwrap_or_default()).collect()
});
static FIELDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    (0..=LANGUAGE.field_count() as u16).map(|id| LANGUAGE.field_name_for_id(id).unwrap_or_default()).collect()
});
static REMEMBERED: LazyLock<RwLock<Remembered>> = LazyLock::new(RwLock::default);

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

#[derive(Default)]
struct Remembered {
    trees: FxHashMap<Box<str>, Arc<Syntax>>,
    nodes: usize,
}

pub struct Syntax {
    /// The named nodes, parents first.
    nodes: Box<[Entry]>,
    /// The byte at which the text first goes wrong.
    pub error: Option<usize>,
}

struct Entry {
    kind: u16,
    field: u16,
    /// How many entries it has, with its descendants.
    size: u32,
    bytes: Range<u32>,
}

/// An entry and its descendants.
#[derive(Clone, Copy)]
pub struct Node<'t>(&'t [Entry]);

impl Syntax {
    pub fn of(text: &str) -> Arc<Syntax> {
        if let Some(known) = REMEMBERED.read().unwrap_or_else(PoisonError::into_inner).trees.get(text) {
            return known.clone();
        }
        let syntax =
            Arc::new(parse(text).map_or(Syntax { nodes: Box::default(), error: Some(0) }, |tree| flatten(&tree)));
        let mut remembered = REMEMBERED.write().unwrap_or_else(PoisonError::into_inner);
        if remembered.nodes > REMEMBERED_NODES {
            *remembered = Remembered::default();
        }
        remembered.nodes += syntax.nodes.len() + 1;
        remembered.trees.insert(text.into(), syntax.clone());
        syntax
    }

    pub fn root(&self) -> Option<Node<'_>> {
        (!self.nodes.is_empty()).then_some(Node(&self.nodes))
    }
}

impl<'t> Node<'t> {
    pub fn kind(self) -> &'static str {
        KINDS.get(usize::from(self.0[0].kind)).copied().unwrap_or("ERROR")
    }

    pub fn bytes(self) -> Range<usize> {
        self.0[0].bytes.start as usize..self.0[0].bytes.end as usize
    }

    pub fn children(self) -> impl Iterator<Item = Node<'t>> {
        let mut rest = &self.0[1..];
        std::iter::from_fn(move || rest.split_off(..rest.first()?.size as usize).map(Node))
    }

    pub fn first_child(self) -> Option<Node<'t>> {
        self.children().next()
    }

    pub fn child_of_kind(self, kind: &str) -> Option<Node<'t>> {
        self.children().find(|child| child.kind() == kind)
    }

    pub fn fields(self, name: &str) -> impl Iterator<Item = Node<'t>> {
        self.children().filter(move |child| FIELDS.get(usize::from(child.0[0].field)) == Some(&name))
    }

    pub fn field(self, name: &str) -> Option<Node<'t>> {
        self.fields(name).next()
    }
}

/// `None` when the parser's work outgrows the text, as its error recovery can.
fn parse(text: &str) -> Option<Tree> {
    PARSER.with_borrow_mut(|parser| {
        if parser.language().is_none() {
            parser.set_language(&LANGUAGE).ok()?;
        }
        // The parser reports once in a hundred operations, and takes a few operations a token.
        let mut reports_left = 100 + text.len() / 4;
        let mut progress = |_: &_| {
            reports_left = reports_left.saturating_sub(1);
            if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree =
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)));
        parser.reset();
        tree
    })
}

fn flatten(tree: &Tree) -> Syntax {
    let (mut nodes, mut open, mut cursor) = (Vec::<Entry>::new(), Vec::new(), tree.walk());
    'walk: loop {
        let node = cursor.node();
        open.push(node.is_named().then_some(nodes.len()));
        if node.is_named() {
            let (field, bytes) =
                (cursor.field_id().map_or(0, u16::from), node.start_byte() as u32..node.end_byte() as u32);
            nodes.push(Entry { kind: node.kind_id(), field, size: 1, bytes });
        }
        if cursor.goto_first_child() {
            continue;
        }
        loop {
            if let Some(finished) = open.pop().flatten() {
                nodes[finished].size = (nodes.len() - finished) as u32;
            }
            if cursor.goto_next_sibling() {
                break;
            } else if !cursor.goto_parent() {
                break 'walk;
            }
        }
    }
    let mut faulty = Some(tree.root_node()).filter(|root| root.has_error());
    while let Some(child) = faulty.and_then(|node| node.children(&mut cursor).find(|child| child.has_error())) {
        faulty = Some(child);
    }
    Syntax { nodes: nodes.into(), error: faulty.map(|node| node.start_byte()) }
}
