//! A scratch project, and what foxaudit says of it.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

/// Only there to turn a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// One `device-printf` finding, on line 2.
pub const NOISY: &str = "__global__ void noisy(int n) {\n    printf(\"%d\", n);\n}\n";
/// One `atomic-add` finding, on line 2.
pub const RACY: &str = "__global__ void racy(int* sum) {\n    atomicAdd(sum, 1);\n}\n";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every file under `folder` with its text, by its path from there.
pub fn files_in(folder: &Path) -> Vec<(String, String)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(folder).unwrap().to_str().unwrap().replace('\\', "/");
        (path, String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(read).collect()
}

/// The fenced blocks of a page that are in `language`.
pub fn snippets(page: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join(page)).unwrap();
    let fence = format!("```{language}\n");
    let blocks = page.split(&fence).skip(1).filter_map(|rest| rest.split("```").next());
    let blocks: Vec<_> = blocks.map(str::to_owned).collect();
    assert!(!blocks.is_empty());
    blocks
}

/// Runs `check` on every item, on all cores, and fails with all the faults at once.
pub fn check_all<T: Sync>(items: &[T], check: impl Fn(&T) -> Vec<String> + Sync + Send) {
    use rayon::prelude::*;
    let faults: Vec<_> = items.par_iter().flat_map(check).collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

pub struct Project(TempDir);

impl Project {
    pub fn of(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Self {
        let project = Project(TempDir::new().unwrap());
        files.iter().for_each(|(path, content)| project.write(path, content));
        project
    }

    /// A copy of `fixtures/sample`.
    pub fn sample() -> Self {
        Project::of(&files_in(&repository().join("fixtures/sample")))
    }

    /// The sample with its launch mended, so that only `cuda/probe.cu` has findings.
    pub fn mended_sample() -> Self {
        let project = Project::sample();
        project.edit("src/lib.rs", "rate: f64", "rate: f32");
        project
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no `{from}`");
        self.write(path, text.replacen(from, to, 1));
    }

    /// `program`, in the project and out of reach of the settings that the tests were started with.
    pub fn process(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let prefixes = ["GIT_", "PRE_COMMIT", "FOXAUDIT_", "NO_COLOR", "CLICOLOR"];
        for (name, _) in std::env::vars_os() {
            if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.0.path()).env("GIT_CONFIG_GLOBAL", self.path("none")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn foxaudit(&self, args: &[&str]) -> assert_cmd::Command {
        let mut command = assert_cmd::Command::from_std(self.process(env!("CARGO_BIN_EXE_foxaudit")));
        command.args(args).timeout(PATIENCE);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.foxaudit(args))
    }

    pub fn json(&self, args: &[&str]) -> Run {
        self.run(&[args, &["--format", "json"]].concat())
    }

    /// Each finding as `rule path:line`, from an audit that must be complete.
    pub fn found(&self, args: &[&str]) -> Vec<String> {
        let run = self.json(args);
        assert!(run.status < 2, "{}", run.stderr);
        run.places()
    }
}

/// Runs git in the project, with the words of `line`.
#[track_caller]
pub fn git(project: &Project, line: &str) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
    let output = project.process("git").args(identity).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Commits everything in `folder`, which becomes a repository if it is none.
pub fn commit_all(project: &Project, folder: &str) {
    for line in ["init -q -b main", "add -A", "commit -qm change"] {
        git(project, &format!("-C {folder} {line}"));
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut assert_cmd::Command) -> Run {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap_or_else(|| panic!("killed: {stderr}")), stdout, stderr }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn findings(&self) -> Vec<Value> {
        self.value()["findings"].as_array().unwrap().clone()
    }

    pub fn places(&self) -> Vec<String> {
        self.findings().iter().map(place).collect()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Run {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Run {
        assert!(self.stdout.contains(text), "no `{text}` on stdout: {self:#?}");
        self
    }

    #[track_caller]
    pub fn remarks(self, text: &str) -> Run {
        assert!(self.stderr.contains(text), "no `{text}` on stderr: {self:#?}");
        self
    }
}

pub fn place(finding: &Value) -> String {
    format!("{} {}:{}", finding["rule"].as_str().unwrap(), finding["path"].as_str().unwrap(), finding["line"])
}

pub const NOTHING: [&str; 0] = [];
