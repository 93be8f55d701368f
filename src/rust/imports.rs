//! `use` declarations.

use super::token::{Snippet, Tokens};
use crate::model::{Import, MAX_NESTING, Name};
use std::ops::Range;

/// Each snippet is what follows `use`, up to the semicolon.
pub fn parse(declarations: &[Snippet]) -> Vec<Import> {
    let mut imports = Vec::new();
    for declaration in declarations {
        let (tokens, _) = declaration.tokens();
        tree(&tokens, 0..tokens.list.len(), Vec::new(), 0, &mut imports);
    }
    imports
}

fn tree(tokens: &Tokens, range: Range<usize>, mut path: Vec<Name>, depth: usize, imports: &mut Vec<Import>) {
    for at in tokens.level(range) {
        match tokens.word(at) {
            "as" => return imports.push(Import { name: tokens.name(at + 1), path }),
            "self" if !path.is_empty() => {}
            "" if tokens.is(at, b'*') => return imports.push(Import { name: "*".into(), path }),
            "" if tokens.is_group(at) && depth < MAX_NESTING => {
                return tokens
                    .split(tokens.inside(at))
                    .into_iter()
                    .for_each(|part| tree(tokens, part, path.clone(), depth + 1, imports));
            }
            "" => {}
            _ => path.push(tokens.name(at)),
        }
    }
    imports.extend(path.last().cloned().map(|name| Import { name, path }));
}
