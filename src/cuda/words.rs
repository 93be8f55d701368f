//! The words that C++ and CUDA reserve, by what they do.

use super::token::{Token, Tokens, nesting};
use crate::model::{EmbeddedCuda, Scalar, Type};

/// Says something about a declaration, but not about its type.
pub fn is_specifier(word: &str) -> bool {
    matches!(
        word,
        "static"
            | "extern"
            | "inline"
            | "virtual"
            | "explicit"
            | "friend"
            | "register"
            | "thread_local"
            | "typedef"
            | "volatile"
            | "mutable"
            | "consteval"
            | "constinit"
            | "_Noreturn"
            | "__inline"
            | "__inline__"
            | "__forceinline"
            | "__forceinline__"
            | "__noinline__"
            | "__host__"
            | "__device__"
            | "__global__"
            | "__tile__"
            | "__tile_global__"
            | "__shared__"
            | "__constant__"
            | "__managed__"
            | "__grid_constant__"
            | "__restrict"
            | "__restrict__"
            | "__volatile__"
            | "__extension__"
            | "__cdecl"
            | "__stdcall"
            | "__thread"
    )
}

/// Is followed by parentheses that are no parameter list.
fn is_attribute(word: &str) -> bool {
    matches!(
        word,
        "__attribute__"
            | "__attribute"
            | "__declspec"
            | "alignas"
            | "_Alignas"
            | "__align__"
            | "__builtin_align__"
            | "__launch_bounds__"
            | "__cluster_dims__"
            | "__block_size__"
            | "__maxnreg__"
            | "__pragma"
    )
}

/// The last token of the attribute at `at`, if there is one.
pub fn attribute_end(tokens: &[Token], at: usize) -> Option<usize> {
    match tokens.mark(at + 1) {
        b'[' if tokens.mark(at) == b'[' && tokens.word_at(at + 2) => {
            tokens.closer(at).filter(|&close| tokens.closer(at + 1) == Some(close - 1))
        }
        b'(' if is_attribute(tokens.text(at)) => tokens.closer(at + 1),
        _ => None,
    }
}

/// The tokens of `range` that are outside brackets and attributes.
pub fn outer_tokens(tokens: &[Token], range: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
    let mut next = range.start;
    std::iter::from_fn(move || {
        while let Some(end) = attribute_end(tokens, next) {
            next = end + 1;
        }
        let at = Some(next).filter(|&at| at < range.end)?;
        let end = match tokens[at] {
            token if nesting(token) > 0 => tokens[..range.end].closer(at).or(Some(range.end)),
            token if token.mark() == b'<' => tokens[..range.end].angle_closer(at),
            _ => None,
        };
        next = end.unwrap_or(at) + 1;
        Some(at)
    })
}

/// The last token of the expression `requires (parameters) { .. }` that starts at `at`, if it is one.
pub fn requirements_end(tokens: &[Token], at: usize) -> Option<usize> {
    let brace = if tokens.mark(at + 1) == b'(' { tokens.closer(at + 1)? + 1 } else { at + 1 };
    (tokens.mark(brace) == b'{').then(|| tokens.closer(brace))?
}

/// The last token of the `requires` clause that starts at `at`.
pub fn constraint_end(tokens: &[Token], mut at: usize) -> usize {
    loop {
        at += 1;
        at = match tokens.text(at) {
            "requires" => requirements_end(tokens, at).unwrap_or(at),
            "(" => tokens.closer(at).unwrap_or(at),
            "::" | "template" => continue,
            _ if tokens.mark(at + 1) == b'<' => tokens.angle_closer(at + 1).unwrap_or(at),
            _ => at,
        };
        if !matches!(tokens.text(at + 1), "&&" | "||" | "and" | "or" | "::") {
            return at.min(tokens.len().saturating_sub(1));
        }
        at += 1;
    }
}

pub fn is_type_keyword(word: &str) -> bool {
    matches!(
        word,
        "void"
            | "bool"
            | "_Bool"
            | "char"
            | "short"
            | "int"
            | "long"
            | "float"
            | "double"
            | "signed"
            | "unsigned"
            | "__int128"
            | "auto"
    )
}

pub fn is_class_key(word: &str) -> bool {
    matches!(word, "struct" | "class" | "union" | "enum")
}

/// Cannot be the name that a declaration declares.
pub fn is_reserved(word: &str) -> bool {
    is_specifier(word)
        || is_type_keyword(word)
        || is_class_key(word)
        || matches!(
            word,
            "const"
                | "constexpr"
                | "typename"
                | "decltype"
                | "typeof"
                | "__typeof__"
                | "noexcept"
                | "throw"
                | "requires"
                | "sizeof"
                | "final"
                | "override"
                | "asm"
                | "__asm__"
        )
}

pub fn begins_statement(word: &str) -> bool {
    matches!(word, "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "return" | "break" | "continue")
}

pub fn is_asm(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

/// A macro from a missing header, or a hole in a Rust format string: it could stand for anything.
pub fn is_placeholder(token: Token) -> bool {
    token.is_shouted() || token.text().starts_with(EmbeddedCuda::HOLE)
}

/// An unknown macro where a declaration has no room for a type or a name, as in `ALIGNED float* RESTRICT p`.
pub fn is_decoration(tokens: &[Token], at: usize) -> bool {
    let (next, follows_star) = (tokens.text(at + 1), at > 0 && tokens.mark(at - 1) == b'*');
    let is_typed =
        || is_type_keyword(next) || is_class_key(next) || matches!(next, "typename" | "static" | "constexpr");
    let is_operator = matches!(next, "and" | "or" | "const");
    tokens.word_at(at + 1) && is_placeholder(tokens[at]) && (is_typed() || (follows_star && !is_operator))
}

/// The type that C's keywords spell, in any order.
pub fn built_in_type(words: &[&str]) -> Type {
    let says = |word| words.contains(&word);
    let (signed, unsigned) = match () {
        _ if says("void") => return Type::Void,
        _ if says("auto") || (says("long") && says("double")) => return Type::Unknown,
        _ if says("bool") || says("_Bool") => (Scalar::Bool, Scalar::Bool),
        _ if says("float") => (Scalar::F32, Scalar::F32),
        _ if says("double") => (Scalar::F64, Scalar::F64),
        _ if says("char") => (Scalar::I8, Scalar::U8),
        _ if says("short") => (Scalar::I16, Scalar::U16),
        _ if says("long") => (Scalar::I64, Scalar::U64),
        _ if says("__int128") => (Scalar::I128, Scalar::U128),
        _ => (Scalar::I32, Scalar::U32),
    };
    Type::Scalar(if says("unsigned") { unsigned } else { signed })
}
