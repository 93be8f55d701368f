//! The ignore files that are in force at each point of a walk.

use super::{read, root};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::path::Path;

/// From the outermost folder to the innermost, which has the last word.
#[derive(Default)]
pub struct Ignores(Vec<Gitignore>);

impl Ignores {
    /// What the repository says from above `folder`.
    pub fn above(folder: &Path) -> Self {
        let mut ignores = Ignores::default();
        if let Some(top) = root::git_top_level(folder) {
            ignores.add(top, ".git/info/exclude");
            let outer: Vec<_> = folder.ancestors().skip(1).take_while(|outer| outer.starts_with(top)).collect();
            outer.into_iter().rev().for_each(|outer| ignores.enter(outer));
        }
        ignores
    }

    pub fn enter(&mut self, folder: &Path) {
        self.add(folder, ".gitignore");
    }

    /// Paths must come in the order of a depth-first walk.
    pub fn hide(&mut self, path: &Path, is_folder: bool) -> bool {
        while self.0.pop_if(|innermost| !path.starts_with(innermost.path())).is_some() {}
        let mut verdicts = self.0.iter().rev().map(|file| file.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// The file is read as a source is, so that no encoding defeats it and no FIFO blocks it.
    fn add(&mut self, folder: &Path, file: &str) {
        let Ok(text) = read::text(&folder.join(file)) else { return };
        let mut builder = GitignoreBuilder::new(folder);
        for line in text.lines() {
            // Git passes over a bad pattern too.
            let _ = builder.add_line(None, line);
        }
        self.0.extend(builder.build().ok().filter(|built| !built.is_empty()));
    }
}
