"""Projects that grow in one direction."""

KERNELS = 20
PRELUDE = "use cudarc::driver::*;\nuse std::sync::Arc;\n"
PARAMETERS = "module: &Arc<CudaModule>, stream: &CudaStream, data: &mut CudaSlice<f32>, n: u32"
RESULT = "Result<(), DriverError>"


def write(folder, host):
    kernel = 'extern "C" __global__ void step{}(float* data, unsigned n, float rate) {{ data[threadIdx.x] *= rate; }}\n'
    (folder / "kernels.cu").write_text("".join(map(kernel.format, range(KERNELS))))
    (folder / "lib.rs").write_text(PRELUDE + host)


def launch(name, rate):
    return f"""    let kernel = module.load_function({name})?;
    let rate: f32 = {rate};
    unsafe {{ stream.launch_builder(&kernel).arg(&mut *data).arg(&n).arg(&rate).launch(LaunchConfig::for_num_elems(n))? }};
"""


def launches(folder, count):
    body = "".join(launch(f'"step{index % KERNELS}"', f"{index}.5") for index in range(count))
    write(folder, f"pub fn run({PARAMETERS}) -> {RESULT} {{\n{body}    Ok(())\n}}\n")


def callers(folder, count):
    helper = f"fn helper({PARAMETERS}, name: &str, by: f32) -> {RESULT} {{\n{launch('name', 'by')}    Ok(())\n}}\n"
    calls = (f'helper(module, stream, data, n, "step{index % KERNELS}", {index}.5)' for index in range(count))
    functions = (
        f"pub fn caller{index}({PARAMETERS}) -> {RESULT} {{\n    {call}\n}}\n" for index, call in enumerate(calls)
    )
    write(folder, helper + "".join(functions))
