use super::*;

fn outline(ty: &Type) -> String {
    Outline(&[]).ty(ty)
}

#[test]
fn items_are_found_at_every_depth() {
    let fixture = Fixture::of(
        r#"#![allow(unused)]
        mod m { pub(crate) const A: [u8; 2] = [1, 2]; static mut B: u8 = 0; }
        impl<T: Into<U>, const N: usize> Op<T> for Wrap<T> where T: Fn() -> u8 { type Out = T; const fn g() -> A<{ N }> { h() } }
        unsafe impl DeviceRepr for Wrap {}
        lazy_static! { static ref C: u8 = 1; }
        fn f() { if x { #[derive(Clone)] struct Inner; } /* and */ const D: u8 = 1; unsafe { k() } }"#,
    );
    assert_eq!(fixture.names(), ["A", "B", "Out", "g", "DeviceRepr", "C", "f", "Inner", "D"]);
    assert_eq!(fixture.item("A").module, "m");
    let owner = fixture.item("g").owner.as_ref().expect("it is a member");
    assert_eq!((owner.name.as_str(), owner.of_trait.as_deref()), ("Wrap", Some("Op")));
    assert_eq!(outline(&owner.header.get().self_type), "Wrap<T>");
    assert_eq!((fixture.calls("g"), fixture.flaws()), (vec!["h()"], Vec::new()));
}

#[test]
fn extern_blocks_import_c_symbols() {
    let fixture = Fixture::of(
        r#"unsafe extern "C" {
            #[link_name = "real"] pub safe fn alias(cfg: *mut f32, n: c_int, ...) -> i32;
            #[cfg(not(feature = "cuda"))] fn stub();
        }
        extern { fn bare(#[cfg(a)] n: u8); }
        extern "Rust" { fn not_c(); }
        extern "C" fn callback() {}"#,
    );
    assert_eq!(fixture.names(), ["alias", "bare", "callback"]);
    assert_eq!(fixture.lowered.imported, ["real", "bare"].map(Name::new).into_iter().collect());
    let signature = fixture.function("alias").signature.get();
    let params: Vec<_> = signature.params.iter().map(|it| (fixture.sources.text(it.span), outline(&it.ty))).collect();
    assert_eq!(params, [("cfg: *mut f32", "*F32".to_owned()), ("n: c_int", "c_int".to_owned())]);
    assert!(signature.variadic && signature.reliable && !fixture.function("bare").signature.get().reliable);
    assert_eq!(signature.result_span.map(|span| fixture.sources.text(span)), Some("i32"));
}

#[test]
fn records_keep_their_representation_and_the_place_of_each_field() {
    let fixture = Fixture::of(
        r#"#[cfg_attr(feature = "cuda", repr(C, align(16)))] struct A { pub a: Map<K, V>, b: f32 }
        #[repr(transparent)] struct B(pub u32, PhantomData<(A, B)>);
        struct C;
        #[repr(C)] union D { a: u8 }"#,
    );
    let record = |name| match &fixture.item(name).kind {
        ItemKind::Record(record) => record.get(),
        _ => panic!("it is a record"),
    };
    let fields = |name| record(name).fields.iter().map(|field| fixture.sources.text(field.span)).collect::<Vec<_>>();
    assert_eq!(
        ["A", "B", "C", "D"].map(|name| record(name).repr),
        [Repr::C, Repr::Transparent, Repr::Rust, Repr::Opaque]
    );
    assert_eq!(record("A").alignment.at_least, Some(16));
    assert_eq!([fields("A"), fields("B")], [["a: Map<K, V>", "b: f32"], ["pub u32", "PhantomData<(A, B)>"]]);
}

#[test]
fn attributes_give_roles_and_marks() {
    let fixture = Fixture::of(
        r#"#[cuda_std::kernel] pub unsafe fn a() { fn inner() {} }
        extern "ptx-kernel" fn b() {}
        #[cutile::module] mod m { #[cutile::entry()] fn c() {} fn d() {} }
        #[tokio::test] #[cold] async fn e() {}"#,
    );
    let roles = ["a", "inner", "b", "c", "d", "e"].map(|name| fixture.function(name).role);
    assert_eq!(roles, [Role::Kernel, Role::Device, Role::Kernel, Role::Kernel, Role::Device, Role::Host]);
    assert!(fixture.function("e").marks.test && fixture.function("e").marks.cold);
}

#[test]
fn imports_and_modules() {
    let fixture = Fixture::of(
        r#"use a::{self, b::{c as d, *}}; fn f() { use e::g; }
        mod x; #[path = "../y.rs"] mod y; mod outer { mod z; } include!("w.rs");"#,
    );
    let unit = &fixture.lowered.units[0];
    let imports: Vec<_> = unit.imports.get().iter().map(|it| format!("{}={}", it.name, it.path.join("::"))).collect();
    assert_eq!(imports, ["a=a", "d=a::b::c", "*=a::b", "g=e::g"]);
    assert_eq!(unit.modules, ["x.rs", "x/mod.rs", "../y.rs", "outer/z.rs", "outer/z/mod.rs", "w.rs"]);
}

#[test]
fn a_comment_covers_its_statement_but_documentation_does_not() {
    let fixture = Fixture::of("/// cuda-ok: shown\nfn f() {\n    // cuda-ok: meant\n    g(\n1);\n    h();\n}");
    let covered: Vec<_> = fixture.lowered.units[0].comments.iter().map(|it| fixture.sources.text(it.covers)).collect();
    assert_eq!(covered, ["g(\n1);"]);
}

#[test]
fn only_packages_tied_to_a_gpu_are_lowered() {
    let mut fixture = Fixture::default();
    for (name, uses, text) in
        [("gpu", "base", "use cudarc;"), ("base", "", ""), ("app", "gpu", ""), ("cli", "base", "")]
    {
        let (dir, dependencies) = (name.into(), vec![uses.into()]);
        fixture.packages.push(Package { dir, name: name.into(), dependencies, ..Package::default() });
        fixture.write(&format!("{name}/src/lib.rs"), &format!("{text} fn {name}() {{}}"));
    }
    fixture.run();
    assert_eq!(fixture.names(), ["app", "base", "gpu"]);
}

#[test]
fn an_initializer_that_runs_is_a_function_and_may_hold_items() {
    let fixture = Fixture::of(
        "static A: Lazy<u8> = Lazy::new(|| a());
        thread_local! { static B: u8 = b(); }
        const C: u8 = bits(1) | bits(2);
        const _: () = { fn inner() { d() } };",
    );
    assert_eq!(fixture.names(), ["A", "static A", "B", "static B", "C", "_", "inner"]);
    assert_eq!([fixture.calls("static B"), fixture.calls("inner")], [["b()"], ["d()"]]);
    assert!(fixture.function("static A").mentions(Mention::call("a")));
}
