# `always_run`, since pre-commit passes no deleted file. `files`, since it does not tag headers as CUDA.
- id: foxaudit
  name: foxaudit
  description: Audits CUDA kernels and Rust host code. Builds foxaudit from source on first use.
  entry: foxaudit --pre-commit
  language: rust
  files: \.(rs|cu|CU|cuh|CUH|h|hpp|hh|hxx|inl|cpp|cc|cxx|c)$
  always_run: true
  require_serial: true

- id: foxaudit-system
  name: foxaudit
  description: Audits CUDA kernels and Rust host code with the foxaudit that is on PATH.
  entry: foxaudit --pre-commit
  language: system
  files: \.(rs|cu|CU|cuh|CUH|h|hpp|hh|hxx|inl|cpp|cc|cxx|c)$
  always_run: true
  require_serial: true
