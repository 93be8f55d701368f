//! The types of the C library and the CUDA toolkit.

use crate::model::Scalar::{self, *};
use crate::model::{Abi, Alignment, LaidField, Layout};
use std::sync::Arc;

pub fn named(name: &str) -> Option<Abi> {
    let handle = || is_handle(name).then(|| Abi::pointer_to(Abi::Unknown));
    scalar(name).map(Abi::Scalar).or_else(handle).or_else(|| vector(name))
}

fn scalar(name: &str) -> Option<Scalar> {
    Some(match name {
        "_Bool" => Bool,
        "int8_t" | "int_least8_t" | "int_fast8_t" => I8,
        "uint8_t" | "uint_least8_t" | "uint_fast8_t" | "u_int8_t" | "u_char" | "uchar" | "char8_t" | "byte" => U8,
        "__nv_fp8_storage_t" | "__nv_fp4_storage_t" | "__nv_fp4x2_storage_t" | "__nv_fp4x2_e2m1" => U8,
        "int16_t" | "int_least16_t" => I16,
        "uint16_t" | "uint_least16_t" | "u_int16_t" | "ushort" | "char16_t" | "__nv_fp8x2_storage_t" => U16,
        "int32_t" | "int_least32_t" | "wchar_t" => I32,
        "uint32_t" | "uint_least32_t" | "u_int32_t" | "uint" | "char32_t" | "cuuint32_t" | "__nv_fp8x4_storage_t" => {
            U32
        }
        "int64_t" | "int_least64_t" | "int_fast16_t" | "int_fast32_t" | "int_fast64_t" | "intmax_t" => I64,
        "off_t" | "clock_t" | "time_t" => I64,
        "uint64_t" | "uint_least64_t" | "uint_fast16_t" | "uint_fast32_t" | "uint_fast64_t" | "uintmax_t" => U64,
        "u_int64_t" | "ulong" | "cuuint64_t" => U64,
        "CUdeviceptr" | "cudaTextureObject_t" | "cudaSurfaceObject_t" | "CUtexObject" | "CUsurfObject" => U64,
        "cudaGraphConditionalHandle" | "CUgraphConditionalHandle" | "CUmemGenericAllocationHandle" => U64,
        "size_t" | "uintptr_t" => Usize,
        "ssize_t" | "ptrdiff_t" | "intptr_t" => Isize,
        "__int128" | "__int128_t" => I128,
        "__uint128_t" => U128,
        "__nv_fp8_e4m3" | "__nv_fp8_e5m2" | "__nv_fp8_e8m0" | "float_e4m3_t" | "float_e5m2_t" => F8,
        "half" | "__half" | "__half_raw" | "nv_half" | "__nv_half" | "_Float16" | "__fp16" | "half_t" => F16,
        "nv_bfloat16" | "__nv_bfloat16" | "__nv_bfloat16_raw" | "__bf16" | "bfloat16_t" => BF16,
        "float_t" | "cufftReal" => F32,
        "double_t" | "cufftDoubleReal" => F64,
        "cudaError_t"
        | "cudaError"
        | "CUresult"
        | "CUdevice"
        | "cudaMemcpyKind"
        | "cudaDataType"
        | "cudaDataType_t"
        | "cudaStreamCaptureMode"
        | "cudaStreamCaptureStatus"
        | "cublasStatus_t"
        | "cublasOperation_t"
        | "cublasComputeType_t"
        | "cublasGemmAlgo_t"
        | "cublasFillMode_t"
        | "cublasSideMode_t"
        | "cudnnStatus_t"
        | "cudnnDataType_t"
        | "cudnnRNNDataLayout_t"
        | "curandStatus_t"
        | "cusparseStatus_t"
        | "cusolverStatus_t"
        | "cufftResult"
        | "cufftResult_t"
        | "cufftHandle"
        | "nvrtcResult"
        | "ncclResult_t"
        | "ncclDataType_t"
        | "ncclRedOp_t"
        | "__nv_fp8_interpretation_t"
        | "__nv_saturation_t" => I32,
        _ => return None,
    })
}

/// The driver's and the libraries' opaque pointers.
pub fn is_handle(name: &str) -> bool {
    const DRIVER: [&str; 13] = [
        "stream",
        "event",
        "context",
        "module",
        "function",
        "kernel",
        "library",
        "graph",
        "graphExec",
        "graphNode",
        "array",
        "mipmappedArray",
        "memoryPool",
    ];
    const RUNTIME: [&str; 11] = [
        "Stream",
        "Event",
        "Graph",
        "GraphExec",
        "GraphNode",
        "Array",
        "MipmappedArray",
        "MemPool",
        "Function",
        "Kernel",
        "GraphicsResource",
    ];
    const LIBRARIES: [&str; 6] = ["cublas", "cudnn", "cusparse", "cusolver", "cutensor", "curand"];
    const OPAQUE: [&str; 6] = ["Handle_t", "Descriptor_t", "Desc_t", "Descr_t", "MatrixLayout_t", "Generator_t"];
    name.strip_prefix("CU").is_some_and(|rest| DRIVER.contains(&rest))
        || name
            .strip_prefix("cuda")
            .and_then(|rest| rest.strip_suffix("_t"))
            .is_some_and(|rest| RUNTIME.contains(&rest))
        || LIBRARIES.iter().any(|start| name.starts_with(start)) && OPAQUE.iter().any(|end| name.ends_with(end))
        || matches!(name, "ncclComm_t" | "nvrtcProgram" | "nullptr_t")
}

fn vector(name: &str) -> Option<Abi> {
    let (lane, lanes) = match name {
        "dim3" => (U32, 3),
        "half2" | "__half2" | "__half2_raw" | "nv_half2" => (F16, 2),
        "nv_bfloat162" | "__nv_bfloat162" | "__nv_bfloat162_raw" => (BF16, 2),
        "__nv_fp8x2_e4m3" | "__nv_fp8x2_e5m2" => (F8, 2),
        "__nv_fp8x4_e4m3" | "__nv_fp8x4_e5m2" => (F8, 4),
        "cuComplex" | "cuFloatComplex" | "cufftComplex" => (F32, 2),
        "cuDoubleComplex" | "cufftDoubleComplex" => (F64, 2),
        _ => numbered_vector(name.trim_end_matches("_16a").trim_end_matches("_32a"))?,
    };
    let align = match lanes {
        3 => lane.size(),
        _ if name.ends_with("_32a") => 32,
        _ => (lane.size() * lanes as u64).min(16),
    };
    record(name, &["x", "y", "z", "w"][..lanes], Abi::Scalar(lane), Some(align))
}

/// `float4`, `uchar2` and their kind.
fn numbered_vector(name: &str) -> Option<(Scalar, usize)> {
    let stem = name.strip_suffix(['1', '2', '3', '4'])?;
    let lane = match stem {
        "char" => I8,
        "uchar" => U8,
        "short" => I16,
        "ushort" => U16,
        "int" => I32,
        "uint" => U32,
        "long" | "longlong" => I64,
        "ulong" | "ulonglong" => U64,
        "float" => F32,
        "double" => F64,
        _ => return None,
    };
    Some((lane, name[stem.len()..].parse().ok()?))
}

/// A library struct whose fields all have one type.
pub fn record(name: &str, fields: &[&str], abi: Abi, align: Option<u64>) -> Option<Abi> {
    let field = |&name: &&str| (LaidField { name: name.into(), span: None, abi: abi.clone(), offset: 0 }, None);
    let alignment = Alignment { at_least: align, packed_to: None };
    Layout::of(name.into(), None, fields.iter().map(field).collect(), alignment).map(Arc::new).map(Abi::Record)
}

#[cfg(test)]
mod tests {
    use super::named;

    #[test]
    fn sizes_and_alignments_are_the_toolkits() {
        let expected = [
            ("float3", 12, 4),
            ("float4", 16, 16),
            ("char2", 2, 2),
            ("short4", 8, 8),
            ("double4", 32, 16),
            ("double4_32a", 32, 32),
            ("dim3", 12, 4),
            ("__half2", 4, 4),
            ("cuComplex", 8, 8),
            ("cudaStream_t", 8, 8),
            ("cublasLtHandle_t", 8, 8),
            ("cufftHandle", 4, 4),
        ];
        for (name, size, align) in expected {
            let abi = named(name).unwrap();
            assert_eq!((abi.size(), abi.align()), (Some(size), Some(align)), "{name}");
        }
        assert!(named("float8").is_none());
    }
}
