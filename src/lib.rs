//! foxaudit audits CUDA kernels and Rust host code against a GPU contract, without compiling them.
#![allow(dead_code, unused_imports)]

mod analysis;
mod cuda;
mod model;
mod rules;
mod rust;
mod source;
