//! The paths that an expression may spell, followed through variables, constants, lists and helpers.

use crate::model::{Body, Expr, ExprKind, Literal, LocalId, LoopKind, MAX_NESTING, MethodCall, Pattern, Span, UnaryOp};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Stands for a part that is not known. In a glob it means the same.
pub const HOLE: char = '*';
/// Stands for the package's folder, at the start of a path.
pub const PACKAGE: char = '\0';

/// No system takes a longer path.
const MOST_BYTES: usize = 4096;

/// The calls whose result spells what their operand does.
const CONVERSIONS: [&str; 29] = [
    "new",
    "from",
    "into",
    "Some",
    "Ok",
    "unwrap",
    "expect",
    "clone",
    "cloned",
    "copied",
    "to_owned",
    "to_string",
    "to_str",
    "to_string_lossy",
    "to_path_buf",
    "to_vec",
    "as_ref",
    "as_str",
    "as_path",
    "as_os_str",
    "as_slice",
    "display",
    "canonicalize",
    "iter",
    "into_iter",
    "par_iter",
    "into_par_iter",
    "collect",
    "filter",
];

#[derive(Clone, Default)]
pub struct Spelling {
    pub text: String,
    /// The strings that it is put together from.
    pub literals: Vec<Span>,
}

/// An expression, with the index of its body.
#[derive(Clone, Copy)]
pub struct Placed<'p>(pub usize, pub &'p Expr);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder<'p> {
    Variable(usize, LocalId),
    /// A constant, or the result of a function.
    Item(&'p str),
}

/// Which member of a tuple is meant, if not the value itself.
type Member = Option<usize>;

/// A list spells each of its elements, and a variable all that it is ever given.
pub struct Speller<'p> {
    given: FxHashMap<Holder<'p>, Vec<(Placed<'p>, Member)>>,
    known: FxHashMap<(Holder<'p>, Member), Rc<[Spelling]>>,
    depth: usize,
}

impl<'p> Speller<'p> {
    /// Each body comes with the name of its function or constant.
    pub fn new(bodies: &[(&'p str, &'p Body)]) -> Self {
        let mut speller = Speller { given: FxHashMap::default(), known: FxHashMap::default(), depth: 0 };
        let by_name: FxHashMap<_, _> =
            bodies.iter().enumerate().map(|(at, (name, body))| (*name, (at, body))).collect();
        for (at, (name, body)) in bodies.iter().enumerate() {
            speller.give(Holder::Item(name), Placed(at, &body.value), None);
            body.value.walk(&mut |expr| {
                speller.note(at, body, expr);
                if let Some((path, args)) = expr.as_call()
                    && let Some((callee, body)) = by_name.get(path.name()).filter(|_| path.qualifier().is_none())
                {
                    body.params.iter().zip(args).for_each(|(it, arg)| speller.bind(*callee, it, Placed(at, arg), None));
                }
            });
        }
        speller
    }

    pub fn spell(&mut self, expr: Placed<'p>) -> Vec<Spelling> {
        self.member(expr, None)
    }

    fn note(&mut self, at: usize, body: &Body, expr: &'p Expr) {
        match &expr.kind {
            ExprKind::Let(declaration) if let Some(value) = &declaration.value => {
                // Of what may be changed in place, only a list keeps what it began with.
                let is_mutable = matches!(declaration.pattern, Pattern::Bind(local) if body.local(local).mutable);
                if !is_mutable || is_list(value) {
                    self.bind(at, &declaration.pattern, Placed(at, value), None);
                }
            }
            ExprKind::Matches { pattern, value } => self.bind(at, pattern, Placed(at, value), None),
            ExprKind::Loop(repeat) if let LoopKind::Each { pattern, over } = &repeat.kind => {
                self.bind(at, pattern, Placed(at, over), None);
            }
            ExprKind::Method(call) => match (&call.receiver.kind, call.name.as_str(), &call.args[..]) {
                (&ExprKind::Local(list), "push" | "extend", [element]) => {
                    let list = self.given.get_mut(&Holder::Variable(at, list));
                    list.into_iter().for_each(|list| list.push((Placed(at, element), None)));
                }
                (_, _, [Expr { kind: ExprKind::Closure(closure), .. }]) if let [param] = &closure.params[..] => {
                    self.bind(at, param, Placed(at, &call.receiver), None);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn bind(&mut self, at: usize, pattern: &Pattern, value: Placed<'p>, member: Member) {
        match pattern {
            Pattern::Bind(local) => self.give(Holder::Variable(at, *local), value, member),
            Pattern::Sequence(parts) if member.is_none() => {
                let before_rest = parts.iter().take_while(|part| !matches!(part, Pattern::Rest));
                before_rest.enumerate().for_each(|(index, part)| self.bind(at, part, value, Some(index)));
            }
            Pattern::Record { path, fields } if matches!(path.name(), "Some" | "Ok") => {
                fields.iter().for_each(|(_, inner)| self.bind(at, inner, value, member));
            }
            _ => {}
        }
    }

    fn give(&mut self, holder: Holder<'p>, value: Placed<'p>, member: Member) {
        self.given.entry(holder).or_default().push((value, member));
    }

    fn held(&mut self, holder: Holder<'p>, member: Member) -> Vec<Spelling> {
        if let Some(known) = self.known.get(&(holder, member)) {
            return known.to_vec();
        }
        // What is made from itself is unknown.
        self.known.insert((holder, member), unknown().into());
        let Some(given) = self.given.get(&holder).cloned() else { return unknown() };
        let mut all: Vec<_> = given.into_iter().flat_map(|(value, own)| self.member(value, own.or(member))).collect();
        all.sort_by(|one, other| one.text.cmp(&other.text));
        all.dedup_by(|one, other| one.text == other.text);
        self.known.insert((holder, member), all[..].into());
        all
    }

    fn member(&mut self, expr: Placed<'p>, member: Member) -> Vec<Spelling> {
        self.depth += 1;
        let all = if self.depth > MAX_NESTING { unknown() } else { self.of(expr, member) };
        self.depth -= 1;
        all
    }

    fn of(&mut self, Placed(at, expr): Placed<'p>, member: Member) -> Vec<Spelling> {
        let mut inner = |expr| self.member(Placed(at, expr), member);
        match &expr.kind {
            ExprKind::Tuple(all) => {
                member.and_then(|it| all.get(it)).map_or(unknown(), |it| self.spell(Placed(at, it)))
            }
            ExprKind::Literal(Literal::Text(text)) if !text.is_empty() && member.is_none() => {
                vec![Spelling { text: text.replace('\\', "/"), literals: vec![expr.span] }]
            }
            ExprKind::Format(parts) => {
                parts.iter().fold(vec![Spelling::default()], |start, part| joined(start, "", inner(part)))
            }
            ExprKind::Local(local) => self.held(Holder::Variable(at, *local), member),
            ExprKind::Path(path) => self.held(Holder::Item(path.name()), member),
            ExprKind::Array(all) => all.iter().flat_map(inner).collect(),
            ExprKind::Unary(UnaryOp::Borrow | UnaryOp::Deref, one) | ExprKind::Try(one) | ExprKind::Expansion(one) => {
                inner(one)
            }
            ExprKind::Block { tail: Some(tail), .. } => inner(tail),
            ExprKind::If { then, otherwise, .. } => {
                [then].into_iter().chain(otherwise).flat_map(|it| inner(it)).collect()
            }
            ExprKind::Macro { name, args } if name == "env" => variable(args),
            ExprKind::Method(call) => self.method(at, call, member),
            _ => match expr.as_call().map(|(path, args)| (path.name(), path.qualifier(), args)) {
                Some(("var" | "var_os", _, args)) => variable(args),
                Some(("current_dir", _, [])) => written(PACKAGE),
                Some((name, _, [operand])) if CONVERSIONS.contains(&name) => inner(operand),
                Some((name, None, _)) => self.held(Holder::Item(name), member),
                _ => unknown(),
            },
        }
    }

    fn method(&mut self, at: usize, call: &'p MethodCall, member: Member) -> Vec<Spelling> {
        let receiver = Placed(at, &call.receiver);
        match (call.name.as_str(), &call.args[..]) {
            (name, _) if CONVERSIONS.contains(&name) => self.member(receiver, member),
            ("join", [rest]) => joined(self.spell(receiver), "/", self.spell(Placed(at, rest))),
            ("parent", []) => joined(self.spell(receiver), "/", written("..")),
            ("map", [Expr { kind: ExprKind::Closure(closure), .. }]) => self.member(Placed(at, &closure.body), member),
            ("map", [Expr { kind: ExprKind::Path(path), .. }]) if CONVERSIONS.contains(&path.name()) => {
                self.member(receiver, member)
            }
            _ => unknown(),
        }
    }
}

fn is_list(value: &Expr) -> bool {
    let is_new_vector = value.as_call().is_some_and(|(path, _)| path.qualifier().is_some_and(|it| it == "Vec"));
    is_new_vector || matches!(value.kind, ExprKind::Array(_))
}

fn variable(args: &[Expr]) -> Vec<Spelling> {
    match args.first().map(|name| &name.kind) {
        Some(ExprKind::Literal(Literal::Text(name))) if name == "CARGO_MANIFEST_DIR" => written(PACKAGE),
        _ => unknown(),
    }
}

/// Where both sides vary, they may vary together, so the end becomes a hole.
fn joined(starts: Vec<Spelling>, separator: &str, ends: Vec<Spelling>) -> Vec<Spelling> {
    let ends = if starts.len() > 1 && ends.len() > 1 { unknown() } else { ends };
    let join = |start: &Spelling, end: &Spelling| match start.text.len() + end.text.len() {
        _ if !separator.is_empty() && end.text.starts_with(['/', PACKAGE]) => end.clone(),
        0..MOST_BYTES => Spelling {
            text: [&*start.text, &end.text].join(separator),
            literals: [&*start.literals, &end.literals].concat(),
        },
        _ => Spelling { text: HOLE.into(), literals: Vec::new() },
    };
    starts.iter().flat_map(|start| ends.iter().map(move |end| join(start, end))).collect()
}

fn written(text: impl Into<String>) -> Vec<Spelling> {
    vec![Spelling { text: text.into(), literals: Vec::new() }]
}

fn unknown() -> Vec<Spelling> {
    written(HOLE)
}
