use super::*;

#[test]
fn cuda_is_found_in_every_kind_of_string() {
    let fixture = Fixture::of(
        r##"const RAW: &str = r#"extern "C" __global__ void a() {}"#;
        const PROSE: &str = "expected a __global__ function (or a kernel)";
        fn f() {
            g("__device__ int b() {\n\
               return '\"'; }");
            format!("__global__ void c_{name}({} x) {{ }}", ty);
            concat!("__global__ ", "void d()", "{}");
        }"##,
    );
    let texts: Vec<_> = fixture.lowered.embedded.iter().map(|cuda| cuda.text.as_str()).collect();
    assert_eq!(
        texts,
        [
            r#"extern "C" __global__ void a() {}"#,
            "__device__ int b() {\nreturn '\"'; }",
            "__global__ void c___holename(__hole x) { }",
            "__global__ void d(){}",
        ]
    );
}

#[test]
fn offsets_lead_back_to_the_rust_file() {
    let text = r#"const K: &str = "\t/* é */\n__global__ void k() { here(); }";"#;
    let fixture = Fixture::of(text);
    let cuda = &fixture.lowered.embedded[0];
    assert_eq!(cuda.text.find("here").map(|at| cuda.offsets[at] as usize), text.find("here"));
    assert_eq!(cuda.offsets.len(), cuda.text.len() + 1);
}
