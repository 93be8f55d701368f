//! The form of the API table: which call does what, and where its operands are.
//! The built-in table and the `api` key of `foxaudit.toml` share it.

use serde::Deserialize;

/// The crates that kernels in Rust are written with. Their functions stand for instructions.
pub const DEVICE_CRATES: [&str; 3] = ["cuda_std", "cuda_device", "cutile"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ApiTable {
    pub launch: Vec<LaunchApi>,
    pub builder: Vec<BuilderApi>,
    pub push: Vec<PushApi>,
    pub lookup: Vec<LookupApi>,
    pub load: Vec<LoadApi>,
    pub copy: Vec<CopyApi>,
    pub alloc: Vec<AllocApi>,
    pub capture: Vec<CaptureApi>,
    pub operation: Vec<OperationApi>,
    /// Types that a kernel receives as a pointer to their last type argument.
    pub buffer_types: Vec<String>,
    /// Types that hold page-locked host memory.
    pub pinned_types: Vec<String>,
    /// The tensor types of libraries outside the project, and those of their methods that give the device work.
    pub tensor_types: Vec<String>,
    pub tensor_work: Vec<String>,
}

/// One spelling, or several.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a name or a list of names")]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Names::One(name) => std::slice::from_ref(name),
            Names::Many(names) => names,
        }
    }
}

/// An argument's position from 0, not counting the receiver; or a part of the call.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(untagged, expecting = "expected an argument's position from 0, \"receiver\" or \"result\"")]
pub enum Operand {
    Argument(usize),
    Part(CallPart),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum CallPart {
    Receiver,
    Result,
}

/// Which calls an entry is about.
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    /// `name` is a function or a method, `.name` a method, and `Type::name` the end of a path.
    pub call: &'a [String],
    /// The number of arguments, if only one will do.
    pub arity: Option<usize>,
    /// The receiver's types. On these the entry holds even where the project defines the method.
    pub on: &'a [String],
    /// For a common name: the file must mention one of these words, unless `on` matches.
    pub library: &'a [String],
}

macro_rules! entries {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case")]
        pub struct $name {
            call: Names,
            arity: Option<usize>,
            #[serde(default)]
            on: Vec<String>,
            #[serde(default)]
            library: Vec<String>,
            $($(#[$attribute])* pub $field: $ty,)*
        }

        impl $name {
            pub fn selector(&self) -> Selector<'_> {
                Selector { call: self.call.as_slice(), arity: self.arity, on: &self.on, library: &self.library }
            }
        }
    )*};
}

entries! {
    /// Launches a kernel.
    LaunchApi {
        /// A handle or a name. Left out when `arguments` is a builder, which has its own.
        function: Option<Operand>,
        /// A tuple, an array of addresses, a builder, or whatever the arguments were pushed to.
        arguments: Option<Operand>,
        /// The kernel's arguments are the call's own, from this position on.
        arguments_from: Option<usize>,
        /// The driver's `extra` list, whose buffer holds the arguments side by side.
        packed: Option<Operand>,
        /// A graph node's parameters, which hold the kernel and its arguments.
        node: Option<Operand>,
        /// A `LaunchConfig`.
        config: Option<Operand>,
        /// A `CUlaunchConfig` or a `cudaLaunchConfig_t`, which holds the stream too.
        descriptor: Option<Operand>,
        /// One operand, or three for x, y and z.
        #[serde(default)]
        grid: Vec<Operand>,
        #[serde(default)]
        block: Vec<Operand>,
        shared: Option<Operand>,
        stream: Option<Operand>,
    }
    /// Starts an argument list for a kernel.
    BuilderApi {
        function: Operand,
        stream: Option<Operand>,
    }
    /// Adds one argument to its receiver.
    PushApi {
        /// The Rust type that is pushed, or `ptr`. Left out, it is the argument's own.
        #[serde(rename = "type")]
        pushes: Option<String>,
    }
    /// Finds a kernel by name.
    LookupApi {
        name: Operand,
        module: Option<Operand>,
        /// The pointer that receives the handle, when it is not the result.
        out: Option<Operand>,
        /// Set when `module` is an image, which the call loads as this.
        loads: Option<ImageFormat>,
    }
    /// Makes or loads an image of device code.
    LoadApi {
        step: LoadStep,
        image: Operand,
        format: Option<ImageFormat>,
        /// A constant that names the format, such as `CU_JIT_INPUT_PTX`.
        kind: Option<Operand>,
        out: Option<Operand>,
        /// The name that look-ups will know the module by.
        module: Option<Operand>,
        /// A list of kernels that the module must have.
        names: Option<Operand>,
    }
    /// Copies memory.
    CopyApi {
        /// Left out when `kind` or the operands tell.
        direction: Option<Direction>,
        from: Option<Operand>,
        to: Option<Operand>,
        #[serde(default)]
        ends: Ends,
        /// A struct that holds the ends and the direction, such as `CUDA_MEMCPY2D`.
        descriptor: Option<Operand>,
        /// Its length, unless it copies all of a typed buffer.
        bytes: Option<Operand>,
        /// A `cudaMemcpyKind`.
        kind: Option<Operand>,
        /// Where an asynchronous copy has its stream.
        stream: Option<Operand>,
    }
    /// Allocates or registers memory.
    AllocApi {
        space: Space,
        out: Option<Operand>,
        /// Its size, in one unit or the other.
        elements: Option<Operand>,
        bytes: Option<Operand>,
        /// Flags that may ask for mapping.
        flags: Option<Operand>,
        /// Where a stream-ordered allocation has its stream.
        stream: Option<Operand>,
    }
    /// Begins or ends graph capture, or captures a closure.
    CaptureApi {
        phase: CapturePhase,
        stream: Option<Operand>,
        mode: Option<Operand>,
        /// The pointer that receives the graph, when it is not the result.
        out: Option<Operand>,
    }
    /// Any other call that rules know.
    OperationApi {
        kind: Operation,
        /// What it acts on: the buffer that it fills, the graph that it replays.
        target: Option<Operand>,
        stream: Option<Operand>,
        /// thrust's execution policy, which holds the stream.
        policy: Option<Operand>,
        /// cub's temporary storage. With a null one the call only asks for a size; its stream is last, or left out.
        scratch: Option<Operand>,
        /// The pointer that receives what it makes, when that is not the result.
        out: Option<Operand>,
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum LoadStep {
    /// Only says what kind of image this is.
    Wrap,
    /// Compiles CUDA source.
    Compile,
    /// Hands the image to the driver.
    Load,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ImageFormat {
    Ptx,
    Binary,
}

/// What a copy's `from` and `to` are.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Ends {
    #[default]
    Buffers,
    /// Arrays of addresses, one for each copy of a batch.
    Arrays,
    /// C++ iterators. The call is a copy only if one of them is the device's.
    Iterators,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    HostToHost,
    DeviceToDevice,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub enum Space {
    Pageable,
    Pinned,
    /// Pinned, with the flag that maps it into the device's address space.
    Mapped,
    Managed,
    Device,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum CapturePhase {
    Begin,
    End,
    /// Captures the closures that it is given.
    Around,
    /// Asks whether a stream is being captured.
    Query,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// Waits for a stream, an event or the device.
    Synchronize,
    Free,
    /// Sets a buffer's bytes.
    Fill,
    /// Other work for the device, such as a cuBLAS call.
    Work,
    /// Turns a captured graph into one that can be launched.
    Instantiate,
    Replay,
    /// Gives an instantiated graph new kernel arguments.
    Update,
    /// Swaps the thread's capture mode with the one that `target` points to.
    ExchangeMode,
    /// Creates a stream.
    NewStream,
    /// Opens or counts devices, so it fails when there is no GPU.
    Probe,
    DefaultStream,
    /// Gives the device's address of mapped memory.
    DevicePointer,
    /// Gives another kind of handle for the same kernel.
    Handle,
    /// Lets a kernel use more than the default shared memory.
    SetAttribute,
}
