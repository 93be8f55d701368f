//! From a span back to the lowered code that is written there.

use crate::analysis::Analysis;
use crate::model::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// Makes edits for one rule. It indexes only the files and the functions that have a finding.
pub struct Editor<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) sources: &'a Sources,
    items: RefCell<FxHashMap<FileId, Extents<ItemId>>>,
    trees: RefCell<FxHashMap<ItemId, Rc<Tree<'a>>>>,
}

/// A body in which one can also go upwards.
pub(super) struct Tree<'a> {
    pub id: ItemId,
    pub body: &'a Body,
    by_span: FxHashMap<Span, &'a Expr>,
    parents: FxHashMap<*const Expr, &'a Expr>,
    variables: Vec<Variable<'a>>,
}

#[derive(Clone, Default)]
pub(super) struct Variable<'a> {
    pub uses: usize,
    pub is_assigned: bool,
    pub initial: Option<&'a Expr>,
}

impl<'a> Editor<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Editor { analysis, sources: analysis.project.sources, items: RefCell::default(), trees: RefCell::default() }
    }

    /// The innermost item that `span` is written in.
    pub(super) fn item_around(&self, span: Span) -> Option<ItemId> {
        let project = self.analysis.project;
        let mut by_file = self.items.borrow_mut();
        let items = by_file.entry(span.file).or_insert_with(|| {
            let units = project.unit_ids().filter(|&unit| project.unit(unit).file == span.file);
            let items = units.flat_map(|unit| project.items_of(unit)).filter(|(_, item)| item.span.file == span.file);
            items.map(|(id, item)| (item.span.start..item.span.end, id)).collect()
        });
        items.around(span.start).find(|&id| project.item(id).span.contains(span))
    }

    pub(super) fn tree(&self, id: ItemId) -> Option<Rc<Tree<'a>>> {
        let body = self.analysis.project.body(id)?;
        Some(self.trees.borrow_mut().entry(id).or_insert_with(|| Tree::new(id, body).into()).clone())
    }

    /// The text of `span` up to the start of its line, and from its end to that of its line.
    pub(super) fn line_around(&self, span: Span) -> (&'a str, &'a str) {
        let text = self.sources.get(span.file).map_or("", |file| &file.text);
        let (before, after) = (text.get(..span.start as usize), text.get(span.end as usize..));
        (
            before.and_then(|text| text.rsplit('\n').next()).unwrap_or_default(),
            after.and_then(|text| text.split('\n').next()).unwrap_or_default(),
        )
    }
}

impl<'a> Tree<'a> {
    fn new(id: ItemId, body: &'a Body) -> Self {
        let variables = vec![Variable::default(); body.locals.len()];
        let mut tree = Tree { id, body, by_span: FxHashMap::default(), parents: FxHashMap::default(), variables };
        body.value.walk(&mut |expr| {
            tree.by_span.insert(expr.span, expr);
            expr.each_child(&mut |child| _ = tree.parents.insert(child, expr));
            match &expr.kind {
                ExprKind::Local(id) => tree.variables[id.0 as usize].uses += 1,
                ExprKind::Assign { target, .. } if let ExprKind::Local(id) = target.kind => {
                    tree.variables[id.0 as usize].is_assigned = true;
                }
                ExprKind::Let(declaration) if let Pattern::Bind(id) = declaration.pattern => {
                    tree.variables[id.0 as usize].initial = declaration.value.as_ref();
                }
                _ => {}
            }
        });
        tree
    }

    pub fn at(&self, span: Span) -> Option<&'a Expr> {
        self.by_span.get(&span).copied()
    }

    /// The innermost expression that holds `span`, short of entering a macro.
    pub fn around(&self, span: Span) -> Option<&'a Expr> {
        let inner = |outer: &&'a Expr| {
            let mut found = None;
            outer.each_child(&mut |child| found = Some(child).filter(|child| child.span.contains(span)).or(found));
            found.filter(|_| !matches!(outer.kind, ExprKind::Expansion(_)))
        };
        std::iter::successors(Some(&self.body.value).filter(|all| all.span.contains(span)), inner).last()
    }

    pub fn parent(&self, expr: &Expr) -> Option<&'a Expr> {
        self.parents.get(&std::ptr::from_ref(expr)).copied()
    }

    /// `expr`, and then each expression around it.
    pub fn outwards(&self, expr: &'a Expr) -> impl Iterator<Item = &'a Expr> {
        std::iter::successors(Some(expr), |inner| self.parent(inner))
    }

    /// A macro may use what it is given twice, or take only a name there.
    pub fn is_in_macro(&self, expr: &'a Expr) -> bool {
        self.outwards(expr).skip(1).any(|outer| matches!(outer.kind, ExprKind::Expansion(_)))
    }

    pub fn variable(&self, id: LocalId) -> &Variable<'a> {
        &self.variables[id.0 as usize]
    }
}
