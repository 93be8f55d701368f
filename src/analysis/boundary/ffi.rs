//! Rust's `extern "C"` declarations against their C side.

use super::Linker;
use super::compare::{Mismatch, compare};
use super::sites::{Shown, Targets};
use super::structs::{Crossing, holds_struct};
use crate::analysis::memo::in_parallel;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::TypeScope;
use crate::model::*;

/// A declaration that fits none of the C functions that it may be linked to.
pub struct Disagreement<'p> {
    pub symbol: &'p Name,
    pub rust: Side<'p>,
    pub c: Side<'p>,
    pub faults: Vec<Fault>,
    /// The declaration stands for a kernel and is never called, so only its address is used.
    pub is_only_address: bool,
}

/// One side's view of a function.
#[derive(Clone)]
pub struct Side<'p> {
    pub id: ItemId,
    pub item: &'p Item,
    pub signature: &'p Signature,
    /// For each parameter.
    pub params: Vec<Abi>,
    pub result: Abi,
}

pub enum Fault {
    Count,
    /// These parameters, by position, have each other's names.
    Order(Vec<usize>),
    Type(usize, Mismatch),
    /// Rust expects a result that C does not give, or one of another type.
    Result,
    IgnoredResult,
}

/// A declaration with the C functions that it may be linked to.
struct Tie<'p> {
    declaration: ItemId,
    symbol: &'p Name,
    targets: Vec<ItemId>,
}

impl<'p> Linker<'p> {
    pub(super) fn ffi_sites(&self, shown: Shown, targets: Targets) -> Vec<Site> {
        let is_shown =
            |tie: &Tie| tie.targets.iter().chain([&tie.declaration]).any(|&id| shown(self.project.item(id).span.file));
        let site = |tie: &Tie| {
            let (item, pairs) = (self.project.item(tie.declaration), self.sides(tie));
            let params = pairs.as_ref().map_or(&[][..], |(rust, _)| &rust.params);
            Site {
                span: item.name_span,
                symbols: vec![tie.symbol.clone()],
                targets: tie.targets.iter().map(|&id| self.definition(id, targets)).collect(),
                arguments: params.len(),
                arguments_typed: params.iter().filter(|abi| abi.size().is_some()).count(),
                unchecked: pairs.err(),
            }
        };
        in_parallel(&self.ties(), |tie| is_shown(tie).then(|| site(tie)))
    }

    pub fn ffi_disagreements(&self) -> Vec<Disagreement<'p>> {
        let judge = |tie: &Tie<'p>| {
            let (rust, targets) = self.sides(tie).ok()?;
            let (c, faults) = closest(&rust, targets, self.returns_value(tie.declaration))?;
            let is_kernel = c.item.function().is_some_and(|function| function.role == Role::Kernel);
            let is_only_address = is_kernel && !rust.item.function()?.marks.types_launches;
            (!faults.is_empty()).then_some(Disagreement { symbol: tie.symbol, rust, c, faults, is_only_address })
        };
        in_parallel(&self.ties(), judge)
    }

    /// The parameters and results that are structs, or point to them.
    pub(super) fn ffi_crossings(&self) -> Vec<Crossing> {
        let has_struct = |tie: &Tie| {
            self.rust_side(tie.declaration)
                .is_some_and(|rust| rust.params.iter().chain([&rust.result]).any(holds_struct))
        };
        let crossings = |tie: &Tie<'p>| {
            let (rust, targets) = self.sides(tie).ok()?;
            let (c, faults) = closest(&rust, targets, self.returns_value(tie.declaration))?;
            // Parameters that are out of step would pair structs that have nothing to do with each other.
            let in_step = !faults.iter().any(|fault| matches!(fault, Fault::Count | Fault::Order(_)));
            let pairs = rust.values().zip(c.values()).filter(|((abi, _), _)| in_step && holds_struct(abi));
            let crossing = |((rust, at), (c, param)): ((&Abi, Span), (&Abi, Span))| Crossing {
                rust: rust.clone(),
                c: c.clone(),
                at,
                param,
                symbol: tie.symbol.clone(),
            };
            Some(pairs.map(crossing).collect::<Vec<_>>())
        };
        in_parallel(&self.ties(), |tie| Some(tie).filter(|tie| has_struct(tie)).and_then(crossings).unwrap_or_default())
    }

    fn ties(&self) -> Vec<Tie<'p>> {
        let units = self.project.unit_ids().filter(|&unit| self.project.unit(unit).language == Language::Rust);
        let tie = |(declaration, item): (ItemId, &'p Item)| {
            let Linkage::Imported(symbol) = &item.function()?.linkage else { return None };
            // Each program has a `main` of its own, which C lets leave out its parameters.
            let targets = if symbol == "main" { Vec::new() } else { self.c_functions(symbol, declaration.unit) };
            (!targets.is_empty()).then_some(Tie { declaration, symbol, targets })
        };
        units.flat_map(|unit| self.project.items_of(unit)).filter_map(tie).collect()
    }

    /// The C functions that `symbol` may be linked to from `unit`.
    fn c_functions(&self, symbol: &str, from: UnitId) -> Vec<ItemId> {
        let function = |id: ItemId| self.project.item(id).function();
        let is_candidate = |&id: &ItemId| {
            let unit = self.project.unit(id.unit);
            unit.language == Language::Cuda && unit.embedded.is_none() && self.is_exported(self.project.item(id))
        };
        let all: Vec<_> = self.resolver.index.named(symbol).iter().copied().filter(is_candidate).collect();
        let mut near = self.resolver.index.nearest(from, all.clone());
        let has_body = |id: ItemId| function(id).is_some_and(|function| function.body.is_some());
        let implements = |id: ItemId| {
            let includes = &self.project.unit(id.unit).includes;
            has_body(id) && near.iter().any(|header| includes.contains(&self.project.unit(header.unit).file))
        };
        if !near.iter().any(|&id| has_body(id)) {
            let definitions = self.resolver.index.nearest(from, all.into_iter().filter(|&id| implements(id)).collect());
            near.extend(definitions);
        }
        // A definition outranks a prototype, and one that does something outranks a stand-in for other builds.
        let rank = |id: ItemId| (has_body(id), function(id).is_some_and(does_work));
        let best = near.iter().map(|&id| rank(id)).max();
        near.retain(|&id| Some(rank(id)) == best);
        near
    }

    /// A macro from a missing header, in front of a plain function, is taken to hold the `extern "C"`.
    fn is_exported(&self, item: &Item) -> bool {
        match item.function().map(|function| &function.linkage) {
            Some(Linkage::Exported) => true,
            Some(Linkage::Language) if item.owner.is_none() && item.module.is_empty() => {
                item.function().is_some_and(|function| function.marks.export_macro)
            }
            _ => false,
        }
    }

    fn sides(&self, tie: &Tie) -> Result<(Side<'p>, Vec<Side<'p>>), Unchecked> {
        let rust = self.rust_side(tie.declaration).ok_or_else(|| Unchecked {
            reason: "a `cfg` or a syntax error hides the declaration's parameters".into(),
            remedy: "Put the `cfg` on whole declarations.",
        })?;
        let targets: Option<Vec<_>> = tie.targets.iter().map(|&id| self.c_side(id)).collect();
        let targets = targets.ok_or_else(|| Unchecked {
            reason: format!("an unknown macro or an undecided `#if` hides the parameters of `{}`", tie.symbol),
            remedy: "Set `include-dirs` or `defines` in foxaudit.toml.",
        })?;
        Ok((rust, targets))
    }

    fn rust_side(&self, id: ItemId) -> Option<Side<'p>> {
        self.side(id, |ty| self.resolver.rust_abi(&self.resolver.resolve_type(ty, TypeScope::new(id, &[]).exact())))
    }

    fn c_side(&self, id: ItemId) -> Option<Side<'p>> {
        self.side(id, |ty| self.resolver.c_abi(ty, id))
    }

    fn side(&self, id: ItemId, abi: impl Fn(&Type) -> Abi) -> Option<Side<'p>> {
        let item = self.project.item(id);
        let signature = Some(item.function()?.signature.get()).filter(|signature| signature.reliable)?;
        let params = signature.params.iter().map(|param| abi(&param.ty)).collect();
        Some(Side { id, item, signature, params, result: abi(&signature.result) })
    }

    /// True also of a library's type whose layout is not known.
    fn returns_value(&self, id: ItemId) -> bool {
        let result = self.project.item(id).function().map(|function| &function.signature.get().result);
        result.is_some_and(|ty| {
            !matches!(self.resolver.resolve_type(ty, TypeScope::new(id, &[]).exact()), Ty::Void | Ty::Unknown)
        })
    }
}

impl Side<'_> {
    /// Each parameter and then the result, with where it is written.
    fn values(&self) -> impl Iterator<Item = (&Abi, Span)> {
        let params = self.params.iter().zip(self.signature.params.iter().map(|param| param.span));
        params.chain([(&self.result, self.result_span())])
    }

    pub fn result_span(&self) -> Span {
        self.signature.result_span.unwrap_or(self.item.name_span)
    }

    /// A parameter's name, so that `_numRows` and `num_rows` are one.
    pub fn plain_name(&self, index: usize) -> String {
        self.signature.params.get(index).map(|param| super::layout::plain(&param.name)).unwrap_or_default()
    }
}

fn does_work(function: &Function) -> bool {
    let excuses = ["printf", "fprintf", "abort", "exit", "assert"].map(Mention::call);
    function.mentions.iter().any(|mention| !excuses.contains(mention))
}

/// The target that the declaration fits best, with what is wrong even so.
fn closest<'p>(rust: &Side, targets: Vec<Side<'p>>, returns_value: bool) -> Option<(Side<'p>, Vec<Fault>)> {
    let judged = targets.into_iter().map(|c| {
        let faults = parameter_faults(rust, &c).into_iter().chain(result_fault(rust, &c, returns_value)).collect();
        (c, faults)
    });
    judged.min_by_key(|(c, faults): &(Side, Vec<_>)| (c.params.len().abs_diff(rust.params.len()), faults.len()))
}

fn parameter_faults(rust: &Side, c: &Side) -> Vec<Fault> {
    let (given, wanted) = (rust.params.len(), c.params.len());
    // A kernel may be declared only so that its address can be taken.
    if given == 0 && c.item.function().is_some_and(|function| function.role == Role::Kernel) {
        return Vec::new();
    }
    if given < wanted && !rust.signature.variadic || given > wanted && !c.signature.variadic {
        return vec![Fault::Count];
    }
    let cycles = name_cycles(rust, c);
    let in_place = (0..given.min(wanted)).filter(|index| !cycles.iter().flatten().any(|moved| moved == index));
    let types = in_place.filter_map(|index| Some(Fault::Type(index, compare(&rust.params[index], &c.params[index])?)));
    let mut faults: Vec<_> = types.collect();
    faults.extend(cycles.into_iter().map(Fault::Order));
    faults
}

/// The sets of positions that hold the same names on both sides, in another order.
fn name_cycles(rust: &Side, c: &Side) -> Vec<Vec<usize>> {
    let count = rust.params.len().min(c.params.len());
    let c_names: rustc_hash::FxHashMap<_, _> = (0..count).map(|index| (c.plain_name(index), index)).collect();
    let place =
        |index| Some(rust.plain_name(index)).filter(|name| !name.is_empty()).and_then(|name| c_names.get(&name));
    let mut places: Vec<_> = (0..count).map(|index| place(index).copied()).collect();
    let mut cycles = Vec::new();
    for start in 0..count {
        let (mut cycle, mut at) = (Vec::new(), start);
        while let Some(next) = places[at].take() {
            cycle.push(at);
            at = next;
        }
        if at == start && cycle.len() > 1 {
            cycle.sort_unstable();
            cycles.push(cycle);
        }
    }
    cycles
}

fn result_fault(rust: &Side, c: &Side, returns_value: bool) -> Option<Fault> {
    /// A larger result is written through a hidden first argument, so it cannot be ignored.
    const IN_REGISTERS: u64 = 16;
    match (&rust.result, &c.result) {
        (_, Abi::Void) => returns_value.then_some(Fault::Result),
        (Abi::Void, given) => {
            given.size().map(|size| if size > IN_REGISTERS { Fault::Result } else { Fault::IgnoredResult })
        }
        (expected, given) => compare(expected, given).map(|_| Fault::Result),
    }
}
