//! Random programs on several streams, in each host style of `fixtures/streams.toml`, against an exact happens-before.

use crate::support::{Project, check_all, repository};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

const PROGRAMS: usize = 80;

#[derive(Deserialize)]
struct Catalogue {
    kernels: String,
    dialects: BTreeMap<String, Dialect>,
    styles: BTreeMap<String, Style>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Dialect {
    file: String,
    #[serde(default)]
    preamble: String,
    function: String,
    end: String,
    r#loop: String,
    r#if: String,
    call: String,
    default_stream: Option<String>,
    create: Option<Names>,
    steps: BTreeMap<Action, String>,
}

#[derive(Deserialize)]
struct Style {
    dialect: String,
    /// How many it makes, if not three. The default stream stands in for the others.
    streams: Option<usize>,
    #[serde(default)]
    state: String,
    #[serde(default)]
    passed: String,
    names: Names,
    setup: String,
}

#[derive(Deserialize)]
struct Names {
    stream: String,
    event: String,
    buffer: String,
    host: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Fill,
    Scan,
    Download,
    Upload,
    Read,
    Write,
    Record,
    Await,
    Drain,
    Reach,
}

#[derive(Clone, Debug)]
enum Statement {
    /// With the number of a stream, and that of a buffer or an event.
    Step(Action, usize, usize),
    Loop(Vec<Statement>),
    If(Vec<Statement>),
    Call(Vec<Statement>),
}

fn program() -> impl Strategy<Value = Vec<Statement>> {
    use Action::*;
    let actions = vec![Fill, Fill, Scan, Scan, Download, Upload, Read, Write, Record, Await, Drain, Reach];
    let step = (prop::sample::select(actions), prop::sample::select(vec![0, 0, 1, 1, 2]), 0..2usize);
    let step = step.prop_map(|(action, stream, object)| Statement::Step(action, stream, object));
    let statement = step.prop_recursive(2, 8, 2, |inner| {
        let body = || prop::collection::vec(inner.clone(), 1..3);
        prop_oneof![body().prop_map(Statement::Loop), body().prop_map(Statement::If), body().prop_map(Statement::Call)]
    });
    prop::collection::vec(statement, 2..6)
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Device(usize),
    Pinned,
}

struct Access {
    number: usize,
    action: Action,
    memory: Memory,
    writes: bool,
}

/// One run. Each stream, each event and the host has the numbers of the steps that are over before it goes on.
#[derive(Default)]
struct Run {
    streams: [BTreeSet<usize>; 3],
    events: [BTreeSet<usize>; 2],
    host: BTreeSet<usize>,
    accesses: Vec<Access>,
    steps: usize,
    /// The later step of each race, and whether it must be reported: two launches may each write a part of their own.
    races: Vec<(*const Statement, bool)>,
}

impl Run {
    /// Streams from number `made` on are one.
    fn of(program: &[Statement], flag: bool, made: usize) -> Run {
        let mut run = Run::default();
        run.run(program, flag, made);
        run
    }

    fn run(&mut self, statements: &[Statement], flag: bool, made: usize) {
        for statement in statements {
            match statement {
                &Statement::Step(action, stream, object) => self.step(statement, action, stream.min(made), object),
                Statement::Loop(body) => (0..3).for_each(|_| self.run(body, flag, made)),
                Statement::If(_) if !flag => {}
                Statement::If(body) | Statement::Call(body) => self.run(body, flag, made),
            }
        }
    }

    fn step(&mut self, statement: &Statement, action: Action, stream: usize, object: usize) {
        let (queue, device) = (&mut self.streams[stream], Memory::Device(object));
        queue.extend(&self.host);
        let (over, touched) = match action {
            Action::Fill | Action::Scan => (queue, vec![(device, action == Action::Fill)]),
            Action::Download => (queue, vec![(device, false), (Memory::Pinned, true)]),
            Action::Upload => (queue, vec![(device, true), (Memory::Pinned, false)]),
            Action::Read | Action::Write => (&mut self.host, vec![(Memory::Pinned, action == Action::Write)]),
            Action::Record => return self.events[object].clone_from(queue),
            Action::Await => return queue.extend(&self.events[object]),
            Action::Drain => return self.host.extend(&*queue),
            Action::Reach => return self.host.extend(&self.events[object]),
        };
        self.steps += 1;
        over.insert(self.steps);
        for (memory, writes) in touched {
            let clashes = |old: &&Access| old.memory == memory && (old.writes || writes) && !over.contains(&old.number);
            let is_certain = |old: &Access| (old.action, action) != (Action::Fill, Action::Fill);
            self.races.extend(self.accesses.iter().filter(clashes).map(|old| (statement as *const _, is_certain(old))));
            self.accesses.push(Access { number: self.steps, action, memory, writes });
        }
    }
}

/// A line, with the statement that it is.
type Line = (String, Option<*const Statement>);

struct Writer<'w> {
    dialect: &'w Dialect,
    style: &'w Style,
    lines: Vec<Line>,
}

impl Writer<'_> {
    fn made(&self) -> usize {
        self.style.streams.unwrap_or(3)
    }

    fn spelled(&self, template: &str, stream: usize, object: usize) -> String {
        let (names, numbered) = (&self.style.names, |name: &str, number: usize| name.replace('#', &number.to_string()));
        let default = self.dialect.default_stream.clone().filter(|_| stream >= self.made());
        template
            .replace("$s", &default.unwrap_or_else(|| numbered(&names.stream, stream)))
            .replace("$e", &numbered(&names.event, object))
            .replace("$b", &numbered(&names.buffer, object))
            .replace("$h", &names.host)
    }

    fn set_up(&mut self) {
        let mut all = String::new();
        if let Some(Names { stream, event, buffer, host }) = &self.dialect.create {
            for (template, count) in [(stream, self.made()), (event, 2), (buffer, 2), (host, 1)] {
                all.extend((0..count).map(|number| self.spelled(template, number, number)));
            }
        }
        let text = self.dialect.preamble.clone() + &self.style.setup.replace("$create", &all);
        self.lines.extend(text.lines().map(|line| (line.to_owned(), None)));
    }

    /// Writes it after its helpers, and gives its name.
    fn function(&mut self, body: &[Statement]) -> String {
        let mut lines = self.block(body);
        let name = format!("f{}", self.lines.len());
        self.lines.push((self.dialect.function.replace("$name", &name).replace("$state", &self.style.state), None));
        self.lines.append(&mut lines);
        self.lines.push((self.dialect.end.clone(), None));
        name
    }

    fn block(&mut self, statements: &[Statement]) -> Vec<Line> {
        let (dialect, mut lines) = (self.dialect, Vec::new());
        for statement in statements {
            match statement {
                Statement::Step(action, stream, object) => {
                    lines.push((self.spelled(&dialect.steps[action], *stream, *object), Some(statement as *const _)))
                }
                Statement::Loop(body) | Statement::If(body) => {
                    let head = if let Statement::Loop(_) = statement { &dialect.r#loop } else { &dialect.r#if };
                    lines
                        .extend([(head.clone(), None)].into_iter().chain(self.block(body)).chain([("}".into(), None)]));
                }
                Statement::Call(body) => {
                    let call = dialect.call.replace("$name", &self.function(body));
                    lines.push((call.replace("$passed", &self.style.passed), None));
                }
            }
        }
        lines
    }
}

#[test]
fn a_program_has_findings_if_it_races_and_each_is_a_race() {
    let text = std::fs::read_to_string(repository().join("fixtures/streams.toml")).unwrap();
    let (catalogue, mut runner): (Catalogue, _) = (toml::from_str(&text).unwrap(), TestRunner::deterministic());
    let programs: Vec<_> = (0..PROGRAMS).map(|_| program().new_tree(&mut runner).unwrap().current()).collect();
    check_all(&Vec::from_iter(&catalogue.styles), |&(name, style)| {
        let mut writer = Writer { dialect: &catalogue.dialects[&style.dialect], style, lines: Vec::new() };
        writer.set_up();
        let extent = |program: &Vec<_>| {
            let first = writer.lines.len();
            writer.function(program);
            first..writer.lines.len()
        };
        let extents: Vec<_> = programs.iter().map(extent).collect();
        let source: String = writer.lines.iter().map(|(line, _)| format!("{line}\n")).collect();
        let project = Project::of(&[
            ("Cargo.toml", "[package]\nname = \"rig\"\n[dependencies]\ncudarc = \"0.17\"\n"),
            ("kernels.cu", &catalogue.kernels),
            (&writer.dialect.file, &source),
        ]);
        let findings = project.json(&["--select", "stream-race,unsynchronised-read"]).findings();
        let reported: Vec<_> = findings.iter().map(|finding| finding["line"].as_u64().unwrap() as usize - 1).collect();
        let (mut faults, mut racing) = (Vec::new(), 0);
        for (program, extent) in programs.iter().zip(extents) {
            let [taken, passed] = [true, false].map(|flag| Run::of(program, flag, writer.made()).races);
            let own = Vec::from_iter(reported.iter().filter(|line| extent.contains(line)));
            let is_race =
                |line: usize| taken.iter().chain(&passed).any(|&(later, _)| writer.lines[line].1 == Some(later));
            let must_report = taken.iter().any(|&(_, is_certain)| is_certain);
            racing += usize::from(must_report);
            if own.is_empty() && must_report || !own.iter().all(|&&line| is_race(line)) {
                faults.push(format!("{name}: {} findings in {program:?}", own.len()));
            }
        }
        assert!((PROGRAMS / 4..PROGRAMS).contains(&racing), "{name}: {racing} programs race");
        faults
    });
}
