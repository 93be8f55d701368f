//! Compares the preprocessor's tokens with those of GNU `cpp`, on any folder of CUDA code.

use super::*;
use crate::cuda::files::{Files, Linker};
use crate::cuda::includes::Finder;
use crate::cuda::preprocess::{self, Goal, Headers, Prelude};
use crate::cuda::token::{Flag, Token};
use std::path::Path;
use std::process::Command;

/// What foxaudit assumes, told to both sides.
const PLATFORM: [(&str, &str); 9] = [
    ("__CUDA_ARCH__", "900"),
    ("CUDA_VERSION", "12080"),
    ("CUDART_VERSION", "12080"),
    ("__CUDACC_VER_MAJOR__", "12"),
    ("__CUDACC_VER_MINOR__", "8"),
    ("__NVCC__", "1"),
    ("__GNUC__", "12"),
    ("__linux__", "1"),
    ("__x86_64__", "1"),
];

#[test]
#[ignore = "needs `cpp`, and a folder named by FOXAUDIT_CORPUS"]
fn tokens_equal_those_of_cpp() {
    let mut fixture = read(Path::new(&std::env::var("FOXAUDIT_CORPUS").expect("FOXAUDIT_CORPUS names a folder")));
    let defines = PLATFORM.iter().map(|(name, value)| (Name::new(name), value.to_string())).collect();
    fixture.options.root = Arc::new(Options { defines, ..Options::default() });
    let Fixture { sources, options, .. } = &fixture;
    let roots: Vec<_> = sources.iter().filter(|file| file.kind == FileKind::Cuda).collect();
    let linker = Linker { finder: Finder::new(sources), sources, options };
    let mut linked = Default::default();
    Files::default().link(&mut linked, roots.iter().map(|file| file.id).collect(), &linker);
    let copies = tempfile::tempdir().expect("a temporary folder");
    copy_with_includes_resolved(sources, &linked, copies.path());

    let (prelude, instances) = (Prelude::new(&options.root, FileKind::Cuda), Vec::from_iter(0..2000));
    let (mut different, mut tokens) = (0, 0);
    for root in &roots {
        let (output, _) = preprocess::run(&linked[&root.id], &linked, &prelude, Goal::File { instances: &instances });
        let ours = texts(output.tokens.iter().filter(|token| !token.has(Flag::Alternative)));
        let theirs = cpp(&copies.path().join(root.id.0.to_string()));
        tokens += theirs.len();
        if ours != theirs {
            different += 1;
            let at = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count().saturating_sub(6);
            let [ours, theirs] = [ours, theirs].map(|all| all[at..all.len().min(at + 16)].join(" "));
            println!("{}\n  ours: {ours}\n  cpp:  {theirs}", root.display_path());
        }
    }
    println!("{} of {} files are equal; {tokens} tokens", roots.len() - different, roots.len());
    assert_eq!(different, 0);
}

fn read(folder: &Path) -> Fixture {
    let mut fixture = Fixture::default();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten() {
        let path = entry.path().strip_prefix(folder).expect("it is inside").to_string_lossy();
        if [".cu", ".cuh", ".h", ".hpp", ".inl"].iter().any(|ending| path.ends_with(ending))
            && let Ok(bytes) = std::fs::read(entry.path())
        {
            fixture.write(&path, &String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\u{feff}', ""));
        }
    }
    fixture
}

/// `cpp` stops at a missing header, so each `#include` names the file that foxaudit found, or is left out.
fn copy_with_includes_resolved(sources: &Sources, linked: &Headers, folder: &Path) {
    for file in sources.iter().filter(|file| linked.contains_key(&file.id)) {
        let includes = || linked[&file.id].script.includes.iter().zip(&linked[&file.id].targets);
        let rewrite = |line: &str| {
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            let Some(operand) = directive.and_then(|directive| directive.strip_prefix("include")) else {
                return format!("{line}\n");
            };
            let path = operand.split(['"', '<', '>']).nth(1);
            match includes().find(|(include, _)| include.header.name().is_some_and(|name| Some(&*name.path) == path)) {
                Some((_, Some(target))) => format!("#include \"{}\"\n", target.0),
                // It is in a string or a comment.
                None if path.is_some() => format!("{line}\n"),
                _ => "\n".to_owned(),
            }
        };
        // Two copies of one text would count as one file for `#pragma once`.
        let text = file.text.lines().map(rewrite).collect::<String>() + &format!("\n// {}\n", file.id.0);
        std::fs::write(folder.join(file.id.0.to_string()), text).expect("the copy is written");
    }
}

fn cpp(file: &Path) -> Vec<&'static str> {
    let mut command = Command::new("cpp");
    command.args("-P -w -undef -nostdinc -x c++ -std=gnu++17 -D__CUDACC__ -U__FILE__ -U__LINE__".split(' '));
    command.args(PLATFORM.map(|(name, value)| format!("-D{name}={value}"))).arg(file);
    let text = String::from_utf8_lossy(&command.output().expect("cpp runs").stdout).into_owned();
    texts(script_of(&text).code.iter())
}

fn texts<'t>(tokens: impl Iterator<Item = &'t Token>) -> Vec<&'static str> {
    tokens.map(|token| token.text()).collect()
}
