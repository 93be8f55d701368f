//! One file to its unit.

use super::macros::{Budget, MacroTable};
use super::outline::{Outline, Outliner, Scope};
use super::token::{Context, Kind, Token, Tokens};
use super::{imports, lexer, nesting, strings};
use crate::model::*;
use crate::source::extent::{Shape, cover};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub fn lower(file: &Arc<SourceFile>, macros: &Arc<MacroTable>, has_gpu: bool) -> (Unit, Vec<EmbeddedCuda>) {
    catch_unwind(AssertUnwindSafe(|| outline(file, macros, has_gpu))).unwrap_or_else(|_| {
        let flaw = Flaw { span: Span::new(file.id, 0..0), kind: FlawKind::Internal };
        (Unit { flaws: vec![flaw], ..Unit::empty(file.id, Language::Rust) }, Vec::new())
    })
}

fn outline(file: &Arc<SourceFile>, macros: &Arc<MacroTable>, has_gpu: bool) -> (Unit, Vec<EmbeddedCuda>) {
    let mut lexed = lexer::lex(file, 0..file.text.len());
    let has_shebang = file.text.starts_with("#!/");
    if has_shebang {
        lexed = lexer::lex(file, file.text.find('\n').unwrap_or(file.text.len())..file.text.len());
    }
    let context = Context {
        file: file.clone(),
        macros: macros.clone(),
        macro_aliases: macro_aliases(file, &lexed.tokens, macros),
    };
    let tokens = Arc::new(Tokens { context: Arc::new(context), list: lexed.tokens, pasted: Vec::new() });
    let all = 0..tokens.list.len();
    let mut outline = Outline::default();
    outline.flaws.extend(lexed.broken.map(|span| Flaw { span, kind: FlawKind::Syntax }));
    outline.flaws.extend(has_gpu.then(|| nesting::too_deep(&tokens, all.clone())).flatten());
    let is_written = lexed.broken.is_none();
    Outliner { tokens: &tokens, is_written, has_gpu, budget: &mut Budget::new(), outline: &mut outline }
        .items(all, &Scope::default());
    let Outline { items, modules, uses, flaws } = outline;
    let has_cuda = has_gpu && (file.text.contains("__global__") || file.text.contains("__device__"));
    let embedded = if has_cuda { strings::embedded_cuda(&tokens) } else { Vec::new() };
    let imports = Deferred::new(move || imports::parse(&uses));
    let comments = addressed_comments(&tokens, &lexed.comments);
    (Unit { items, modules, imports, comments, flaws, ..Unit::empty(file.id, Language::Rust) }, embedded)
}

fn macro_aliases(file: &SourceFile, tokens: &[Token], macros: &MacroTable) -> Vec<(Name, Name)> {
    let renames = tokens.windows(4).filter(|run| {
        let is_words = run[1].span.len() == 2 && run[..3].iter().all(|token| token.kind == Kind::Ident);
        is_words
            && file.slice(run[1].span) == "as"
            && matches!(run[3].kind, Kind::Punct(b',' | b';') | Kind::Close(b'{'))
    });
    let renames = renames.map(|run| (file.slice(run[2].span), file.slice(run[0].span)));
    renames
        .filter(|(_, original)| macros.defines(original))
        .map(|(alias, original)| (alias.into(), original.into()))
        .collect()
}

fn addressed_comments(tokens: &Tokens, comments: &[Span]) -> Vec<Comment> {
    let file = &tokens.context.file;
    let addressed: Vec<_> = comments
        .iter()
        .filter(|&&span| file.slice(span).contains(':') && Comment::is_addressed(file.slice(span)))
        .collect();
    if addressed.is_empty() {
        return Vec::new();
    }
    let shape = |at| if tokens.starts(at, "=>") { Shape::Arrow } else { Shape::of(tokens.text(at)) };
    let shapes: Vec<_> = (0..tokens.list.len()).map(|at| (shape(at), tokens.span(at))).collect();
    addressed.into_iter().map(|&span| cover(&file.text, &shapes, span)).collect()
}
