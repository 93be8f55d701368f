//! Generated kernels, judged by the search and by a plain interpreter that runs every thread to its end.

use super::tests::{faults_in, launch};
use super::{Fault, Launch};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestRng, TestRunner};
use std::collections::HashMap;
use std::fmt::Write;

const CELLS: u32 = 96;

/// `(t * scale + round * stride + offset) % modulus`
#[derive(Clone, Copy, Debug)]
struct Index {
    scale: u32,
    stride: u32,
    offset: u32,
    modulus: u32,
}

#[derive(Clone, Copy, Debug)]
enum Condition {
    Below(u32),
    Is(u32),
    EveryNth(u32),
}

#[derive(Clone, Debug)]
enum Statement {
    Load(Index),
    Store(Index),
    Barrier,
    If(Condition, Vec<Statement>),
    Loop(u32, Vec<Statement>),
}

impl Index {
    fn at(self, thread: u32, round: u32) -> u32 {
        (thread * self.scale + round * self.stride + self.offset) % self.modulus
    }

    fn spelled(self) -> String {
        let Index { scale, stride, offset, modulus } = self;
        format!("(t * {scale} + round * {stride} + {offset}) % {modulus}")
    }
}

impl Condition {
    fn holds(self, thread: u32) -> bool {
        match self {
            Condition::Below(bound) => thread < bound,
            Condition::Is(one) => thread == one,
            Condition::EveryNth(nth) => thread.is_multiple_of(nth),
        }
    }
}

/// No two threads store the same value, and every load reaches the output.
fn spell(statements: &[Statement], text: &mut String) -> std::fmt::Result {
    for statement in statements {
        match statement {
            Statement::Load(index) => writeln!(text, "sum += cells[{}];", index.spelled())?,
            Statement::Store(index) => writeln!(text, "cells[{}] = t;", index.spelled())?,
            Statement::Barrier => writeln!(text, "__syncthreads();")?,
            Statement::If(Condition::Below(bound), _) => writeln!(text, "if (t < {bound}) {{")?,
            Statement::If(Condition::Is(one), _) => writeln!(text, "if (t == {one}) {{")?,
            Statement::If(Condition::EveryNth(nth), _) => writeln!(text, "if (t % {nth} == 0) {{")?,
            Statement::Loop(rounds, _) => writeln!(text, "for (int round = 0; round < {rounds}; round++) {{")?,
        }
        if let Statement::If(_, body) | Statement::Loop(_, body) = statement {
            spell(body, text)?;
            writeln!(text, "}}")?;
        }
    }
    Ok(())
}

#[derive(Debug, Default, PartialEq)]
struct Finding {
    has_race: bool,
    is_out_of_bounds: bool,
}

/// The threads that touch each cell between each two barriers, with whether they write.
type Touches = HashMap<(u32, u32), Vec<(u32, bool)>>;

fn interpret(statements: &[Statement], thread: u32, round: u32, barriers: &mut u32, touches: &mut Touches) {
    for statement in statements {
        match statement {
            Statement::Load(index) | Statement::Store(index) => {
                let writes = matches!(statement, Statement::Store(_));
                touches.entry((*barriers, index.at(thread, round))).or_default().push((thread, writes));
            }
            Statement::Barrier => *barriers += 1,
            Statement::If(condition, body) if condition.holds(thread) => {
                interpret(body, thread, round, barriers, touches)
            }
            Statement::If(..) => {}
            Statement::Loop(rounds, body) => {
                (0..*rounds).for_each(|round| interpret(body, thread, round, barriers, touches))
            }
        }
    }
}

fn truth(kernel: &[Statement], threads: u32) -> Finding {
    let mut touches = Touches::new();
    (0..threads).for_each(|thread| interpret(kernel, thread, 0, &mut 0, &mut touches));
    let races = |all: &Vec<(u32, bool)>| {
        all.iter().any(|(_, writes)| *writes) && all.iter().any(|(thread, _)| *thread != all[0].0)
    };
    Finding { has_race: touches.values().any(races), is_out_of_bounds: touches.keys().any(|(_, cell)| *cell >= CELLS) }
}

fn verdict(kernel: &[Statement], launch: Launch) -> Finding {
    let mut text = format!(
        "__global__ void k(int* out) {{ __shared__ int cells[{CELLS}]; int t = threadIdx.x, round = 0, sum = 0;\n"
    );
    spell(kernel, &mut text).unwrap();
    let faults = faults_in(&(text + "out[t] = sum; }"), &[launch]);
    Finding {
        has_race: faults.iter().any(|fault| matches!(fault, Fault::SharedRace(_))),
        is_out_of_bounds: faults.iter().any(|fault| matches!(fault, Fault::OutOfBounds { .. })),
    }
}

fn kernels(most_rounds: u32) -> impl Strategy<Value = Vec<Statement>> {
    use prop::{collection::vec, sample::select};
    let index = (
        select(&[1, 1, 1, 1, 2, 0][..]),
        select(&[0, 0, 1, 48][..]),
        select(&[0, 0, 0, 1, 32][..]),
        select(&[CELLS, 1024][..]),
    )
        .prop_map(|(scale, stride, offset, modulus)| Index { scale, stride, offset, modulus });
    let access = prop_oneof![index.clone().prop_map(Statement::Load), index.prop_map(Statement::Store)];
    let condition = prop_oneof![
        (1..40u32).prop_map(Condition::Below),
        (0..4u32).prop_map(Condition::Is),
        (2..33u32).prop_map(Condition::EveryNth)
    ];
    let guarded = (condition, vec(access.clone(), 1..3)).prop_map(|(condition, body)| Statement::If(condition, body));
    let step = prop_oneof![2 => access, 2 => guarded, 3 => Just(Statement::Barrier)].boxed();
    let repeated = (1..=most_rounds, vec(step.clone(), 1..5)).prop_map(|(rounds, body)| Statement::Loop(rounds, body));
    vec(prop_oneof![3 => step, 1 => repeated], 1..6)
}

/// Also checks that the kernels are neither nearly all faulty nor nearly all sound.
fn compare(most_rounds: u32, sizes: &'static [u32], agree: impl Fn(&Finding, &Finding) -> bool) {
    const CASES: u32 = 300;
    let config = Config { cases: CASES, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let races = std::cell::Cell::new(0);
    let outcome = runner.run(&(kernels(most_rounds), prop::sample::select(sizes)), |(kernel, threads)| {
        let (found, real) = (verdict(&kernel, launch(threads, 1)), truth(&kernel, threads));
        races.set(races.get() + u32::from(found.has_race));
        if agree(&found, &real) { Ok(()) } else { Err(TestCaseError::fail(format!("found {found:?}, but {real:?}"))) }
    });
    outcome.unwrap();
    assert!((CASES / 8..CASES * 7 / 8).contains(&races.get()), "{} kernels race", races.get());
}

#[test]
fn small_blocks_and_short_loops_get_the_interpreters_verdict() {
    compare(4, &[2, 7, 32, 48, 64], |found, real| found == real);
}

#[test]
fn a_sample_of_threads_and_rounds_finds_nothing_that_the_interpreter_does_not() {
    compare(9, &[65, 96, 256], |found, real| {
        found.has_race <= real.has_race && found.is_out_of_bounds <= real.is_out_of_bounds
    });
}
