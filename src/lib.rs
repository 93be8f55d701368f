//! foxaudit audits CUDA kernels and Rust host code against a GPU contract, without compiling them.

mod analysis;
mod audit;
mod cli;
mod config;
mod cuda;
mod edits;
mod model;
mod report;
mod rules;
mod rust;
mod server;
mod source;

pub use cli::run;
