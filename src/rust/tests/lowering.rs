use super::*;

#[test]
fn literals_keep_their_suffix_or_the_lack_of_one() {
    check(
        "",
        &[
            ("g(1, 1u8, 0xffusize, 1_000i64, 0b11);", "(Call g Int(1, None) 1:U8 255:Usize 1000:I64 Int(3, None))"),
            (
                "g(0.5, 1f32, 1e-3f64, 2., 0x1f32);",
                "(Call g Float(0.5, None) 1:F32 0.001:F64 Float(2.0, None) Int(7986, None))",
            ),
            (
                r##"g("a\n", r#"""#, c"k", b"k\0", true);"##,
                r#"(Call g Text("a\n") Text("\"") Text("k") Text("k\0") Bool(true))"#,
            ),
            ("g(n.0.1, 1.max(n), 0..n);", "(Call g (.1 (.0 n#0)) (.max() Int(1, None) n#0) (Range Int(0, None) n#0))"),
        ],
    );
}

#[test]
fn variables_are_resolved_through_shadowing_and_patterns() {
    check(
        "",
        &[
            ("let n = n as f32; { let n: u8 = n; } n", "(let n#1:Unknown (as F32 n#0)) (Block (let n#2:U8 n#1)) n#1"),
            ("let g = |n: i32| n; g(n)", "(let g#2:Unknown (Closure n#1)) (Call g#2 n#0)"),
            ("if let Some(n) = n { n } else { n }", "(If (Matches n#0) (Block n#1) (Block n#0))"),
            ("if let None = n { None }", "(If (Matches n#0) (Block None))"),
            (
                "match n { (x, 0) | (0, x) => x, A => n }",
                "(Match n#0 (x#1:Unknown|Int(0, None)|Int(0, None)|x#1:Unknown x#1)(A n#0))",
            ),
            ("for n in n { n; }", "(Loop n#0 (Block n#1))"),
            ("let r#type = n; r#type", "(let type#1:Unknown n#0) type#1"),
        ],
    );
}

#[test]
fn casts_and_paths_keep_their_types() {
    check(
        "",
        &[
            ("&mut n as *mut _ as *const c_void", "(as *const c_void (as *Unknown (BorrowMut n#0)))"),
            ("<T as Op>::NAME", "T::NAME"),
            ("size_of::<[half::f16; 4]>()", "(Call size_of<[F16;Int(4, None)]>)"),
            ("(unsafe { b.arg(&n).launch(c) })?", "(Try (Block (.launch() (.arg() b (Borrow n#0)) c)))"),
        ],
    );
}

#[test]
fn cfg_is_a_branch_at_compile_time() {
    check(
        "",
        &[
            ("#[cfg(a)] n = 1;", r#"(#If (Macro Text("a")) (= n#0 Int(1, None)))"#),
            (
                "#[cfg(a)] { g() } #[cfg(not(a))] { n }",
                r#"(#If (Macro Text("a")) (Block (Call g)) (#If (Not (Macro Text("a"))) (Block n#0)))"#,
            ),
            (
                r#"#[cfg(not(feature = "cuda"))] let n = (); n"#,
                r#"(#If (Not (Macro Text("feature=\"cuda\""))) (let _ (Tuple))) n#0"#,
            ),
        ],
    );
}

#[test]
fn well_known_macros_are_modelled() {
    check(
        "",
        &[
            (r#"format!("k_{n}_{}{{", g())"#, r#"(Format Text("k_") n#0 Text("_") (Call g) Text("{"))"#),
            (r#"println!("{a}{0:02}", n, a = g())"#, "(Macro (Format (Call g) (Other n#0)))"),
            (r#"format!(concat!("a", "{}"), n)"#, r#"(Macro (Format Text("a") Text("{}")) n#0)"#),
            (
                "g(vec![n; 2], vec![n as Pair<A, B>, n])",
                "(Call g (Repeat n#0 Int(2, None)) (Array (as Pair<A,B> n#0) n#0))",
            ),
            ("matches!(n, 1 | 2)", "(Matches n#0)"),
            (
                "cfg_if! { if #[cfg(a)] { g(); } else { h(); } }",
                r#"(#If (Macro Text("a")) (Block (Call g)) (Block (Call h)))"#,
            ),
            ("addr_of_mut!(n)", "(Address n#0)"),
        ],
    );
}

#[test]
fn code_in_an_unknown_macro_is_still_seen() {
    check(
        "",
        &[
            ("check!(g(n), level: h())", "(Macro (Call g n#0) (Call h))"),
            ("either! { when a { g(); } else { h(); } }", "(Macro (Other (Block (Call g)) (Block (Call h))))"),
        ],
    );
}

#[test]
fn a_chevron_launch_is_a_launch() {
    check(
        "",
        &[
            (
                "launch!(k<<<(n, 1), b, 0, s>>>(p, n as f32))",
                "(Launch k (Tuple n#0 Int(1, None)) b Int(0, None) s p (as F32 n#0))",
            ),
            (
                "cust::launch!(m.scale<<<n, b, z, s>>>(n,))",
                r#"(Launch (.get_function() m Text("scale")) n#0 b z s n#0)"#,
            ),
            ("launch!(f32, n)", "(Macro f32 n#0)"),
        ],
    );
}

#[test]
fn spans_are_whole_expressions() {
    let fixture =
        Fixture::of("fn f() { /* é */ a::g::<T>(&mut x.y[1] as *mut c::V, (1 + 2) * -z?, S { a }, |v| v.h()); }");
    let mut arguments = Vec::new();
    fixture.body("f").value.walk(&mut |expr| arguments.extend(expr.as_call().into_iter().flat_map(|(_, args)| args)));
    let texts: Vec<_> = arguments.iter().map(|argument| fixture.sources.text(argument.span)).collect();
    assert_eq!(texts, ["&mut x.y[1] as *mut c::V", "(1 + 2) * -z?", "S { a }", "|v| v.h()"]);
}
