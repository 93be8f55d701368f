//! Follows each tool from where it is made to where it is run.

use super::Scripts;
use super::directives::says;
use super::paths::Pattern;
use super::steps::{Rounds, Step};
use super::tools::{Tool, ToolKind, Word};
use crate::analysis::facts::prelude::*;

/// Defining it does what `--default-stream per-thread` does.
pub const PER_THREAD_MACRO: &str = "CUDA_API_PER_THREAD_DEFAULT_STREAM";

/// One run of nvcc.
pub struct Build {
    pub kind: ToolKind,
    /// Where its tool is made.
    pub span: Span,
    /// What the call that runs it gives.
    pub outcome: Key,
    /// False for a question such as `--version`, and for linking.
    pub compiles: bool,
    /// The paths that may be `.cu` files.
    pub sources: Vec<Word>,
    /// Parts of the paths of files that are left out.
    pub excluded: Vec<Pattern>,
    pub flags: Vec<Word>,
    /// Its tool tells Cargo to watch the sources, though not their headers.
    pub watches_sources: bool,
    /// An omitted stream is `cudaStreamPerThread`.
    pub has_per_thread_stream: bool,
}

impl Scripts<'_> {
    pub(super) fn tools_and_builds(&self, steps: &[Step]) -> (Vec<Tool>, Vec<Build>) {
        let (mut tools, mut builds) = (Vec::<Tool>::new(), Vec::new());
        // Each call in a chain gives a new value that is still the same tool.
        let mut handles = FxHashMap::default();
        for (step, call) in steps.iter().filter_map(|step| Some((step, step.call()?))) {
            let (meant, method, args) = match (&call.target, &call.args[..]) {
                (Target::Library(path), args) if let (Some(kind), Some(name)) = (ToolKind::of(path), path.last()) => {
                    let is_cuda = kind.helper().is_some_and(|helper| helper.runs_nvcc);
                    let span = self.in_script(step.event.span, step);
                    tools.push(Tool {
                        kind,
                        span,
                        made: call.result.clone(),
                        words: Vec::new(),
                        is_cuda,
                        calls: Vec::new(),
                    });
                    (vec![tools.len() - 1], name, args)
                }
                (Target::Method(name), [receiver, args @ ..]) => (tools_behind(receiver, &handles), name, args),
                _ => continue,
            };
            for &index in &meant {
                let tool = &mut tools[index];
                tool.words.extend(args.iter().flat_map(|arg| self.words(method, arg, step)));
                tool.is_cuda |= asks_for_nvcc(tool.kind, method, args);
                tool.calls.extend(tool.kind.call(method, args));
                if tool.kind.is_run_by(method) {
                    builds.extend(build(tool, call));
                }
            }
            if !meant.is_empty() && !meant.iter().any(|&index| tools[index].kind.is_run_by(method)) {
                handles.entry(call.result.key()).or_insert(meant);
            }
        }
        (tools, builds)
    }

    /// The strings that a value may be, or if it is a list may hold.
    pub(super) fn element_texts(&self, value: &Value) -> Vec<Text> {
        elements(value).into_iter().flat_map(|one| self.origin.texts(one)).collect()
    }

    pub(super) fn words(&self, method: &Name, arg: &Value, step: &Step) -> Vec<Word> {
        let is_list = matches!(arg.kind(), Kind::List(_));
        let rounds = is_list.then(|| Arc::new(Rounds { over: arg.key(), tests: Vec::new() })).or(step.rounds.clone());
        let word = |value: &Value, text: Pattern, literals: &[Span]| {
            let own = literals.iter().copied().filter(|literal| self.script_files().contains(&literal.file));
            let mut literals: Vec<_> = own.collect();
            if literals.is_empty() {
                literals.push(self.in_script(step.event.span, step));
            }
            Word { method: method.clone(), text, value: value.clone(), literals, rounds: rounds.clone() }
        };
        let spellings = |value: &Value| match value.kind() {
            Kind::Bool(truth) => vec![word(value, Pattern(truth.to_string()), &[])],
            _ => self.origin.texts(value).iter().map(|text| word(value, Pattern::of(text), &text.literals)).collect(),
        };
        elements(arg).into_iter().flat_map(spellings).collect()
    }
}

fn elements(value: &Value) -> Vec<&Value> {
    let mut all = Vec::new();
    value.walk(&mut |part| {
        let is_list = |value: &Value| matches!(value.buffer().kind(), Kind::List(_));
        let holds_more = match part.kind() {
            Kind::Choice(each) => each.iter().any(|(_, one)| is_list(one)),
            Kind::Derived { how: How::Range, .. } | Kind::Absent => return false,
            _ => is_list(part) && part.ty != Ty::Text,
        };
        all.extend((!holds_more).then_some(part));
        holds_more
    });
    all
}

/// The tools that a receiver may be. A branch or a loop may have made it a choice.
fn tools_behind(receiver: &Value, handles: &FxHashMap<Key, Vec<usize>>) -> Vec<usize> {
    let mut found = Vec::new();
    receiver.walk(&mut |part| {
        let known = handles.get(&part.key());
        found.extend(known.into_iter().flatten());
        known.is_none() && matches!(part.kind(), Kind::Choice(_) | Kind::Derived { how: How::Varying, .. })
    });
    found.sort_unstable();
    found.dedup();
    found
}

fn asks_for_nvcc(kind: ToolKind, method: &str, args: &[Value]) -> bool {
    match (kind, method, args) {
        (ToolKind::Command, "new", [program]) | (ToolKind::Helper(_), "compiler", [program]) => {
            program.involves(|part| says(part, "nvcc"))
        }
        (ToolKind::Helper(_), "cuda", [is_on]) => !matches!(is_on.kind(), Kind::Bool(false)),
        _ => false,
    }
}

/// What `tool` does when `run` sets it to work, if that is to run nvcc.
fn build(tool: &Tool, run: &Call) -> Option<Build> {
    let is_kernel = |word: &Word| word.text.0.ends_with(".cu") && !word.text.0.starts_with('-');
    let (sources, flags) = tool.sources_and_flags();
    let has_kernel = sources.iter().any(is_kernel);
    let compiles = match tool.kind {
        ToolKind::Command => has_kernel || !sources.is_empty() && flags.iter().any(|flag| is_phase(&flag.text.0)),
        _ => true,
    };
    // A program that is not named is nvcc if it is given a kernel and one of nvcc's phases.
    let is_unnamed = tool.given(&["new"]).any(|program| program.text.is_unknown());
    let is_cuda = tool.is_cuda || is_unnamed && has_kernel && flags.iter().any(|flag| is_phase(&flag.text.0));
    let excluded = tool.kind.helper().into_iter().flat_map(|helper| tool.given_to(&helper.excludes));
    let asks_per_thread = |word: &Word| word.text.0.ends_with("per-thread") || word.text.0.contains(PER_THREAD_MACRO);
    is_cuda.then(|| Build {
        kind: tool.kind,
        span: tool.span,
        outcome: run.result.key(),
        compiles,
        sources,
        excluded: excluded.map(|word| Pattern(format!("*{}*", word.text.0))).collect(),
        flags,
        watches_sources: tool.calls.last().is_some_and(|call| call.watches_sources),
        has_per_thread_stream: tool.kind.helper().is_some_and(|helper| helper.per_thread_stream)
            || tool.words.iter().any(asks_per_thread),
    })
}

impl Tool {
    /// The paths that may be `.cu` files, and the compiler's flags.
    pub fn sources_and_flags(&self) -> (Vec<Word>, Vec<Word>) {
        let Some(helper) = self.kind.helper() else { return command_line(self) };
        let below = |folder: &Word| Word { text: Pattern(format!("{}/**.cu", folder.text.0)), ..folder.clone() };
        let mut sources: Vec<_> =
            self.given_to(&helper.folders).map(below).chain(self.given_to(&helper.files).cloned()).collect();
        if sources.is_empty() {
            sources.extend(helper.default_files.as_ref().map(|glob| self.implied(glob)));
        }
        (sources, self.given_to(&helper.flags).cloned().collect())
    }
}

/// Whether the flag says what to compile the input to.
fn is_phase(flag: &str) -> bool {
    let phases = ["c", "compile", "dc", "device-c", "ptx", "cubin", "fatbin", "lib", "shared", "optix-ir"];
    flag.starts_with('-') && phases.contains(&flag.trim_start_matches('-'))
}

/// The inputs and the flags of a command. The operand of a flag is joined to it with `=`.
fn command_line(tool: &Tool) -> (Vec<Word>, Vec<Word>) {
    const WITH_OPERAND: &str = "o output-file odir output-directory I include-path isystem L l D U x arch \
        gpu-architecture code gpu-code gencode generate-code ccbin compiler-bindir Xcompiler compiler-options Xptxas \
        ptxas-options Xlinker MF std fmad ftz prec-div prec-sqrt maxrregcount default-stream t threads";
    let takes_operand = |flag: &Word| {
        flag.text.0.starts_with('-')
            && WITH_OPERAND.split_whitespace().any(|it| it == flag.text.0.trim_start_matches('-'))
    };
    let folder = tool.given(&["current_dir"]).last();
    let (mut inputs, mut flags) = (Vec::new(), Vec::new());
    // The flag that waits for its operand, and then the value that is that operand in each of its spellings.
    let mut open: Option<(&Word, Option<Key>)> = None;
    for word in tool.given(&["arg", "args"]) {
        open = open.filter(|(_, operand)| operand.is_none_or(|operand| operand == word.value.key()));
        if let Some((flag, operand)) = &mut open {
            *operand = Some(word.value.key());
            flags.push(Word { text: Pattern(format!("{}={}", flag.text.0, word.text.0)), ..(*flag).clone() });
        } else if takes_operand(word) {
            open = Some((word, None));
        } else if word.text.0.starts_with('-') {
            flags.push(word.clone());
        } else if word.text.0.ends_with(".cu") || word.text.0.ends_with('*') {
            let path = folder.map(|folder| Pattern(format!("{}/{}", folder.text.0, word.text.0)));
            inputs.push(Word { text: path.unwrap_or_else(|| word.text.clone()), ..word.clone() });
        }
    }
    // `NVCC_APPEND_FLAGS` and its kin.
    flags.extend(tool.given(&["env"]).filter(|word| word.text.0.starts_with('-')).cloned());
    (inputs, flags)
}
