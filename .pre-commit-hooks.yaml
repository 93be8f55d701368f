# foxaudit asks git what is staged, since pre-commit passes no deleted file and splits a long list over several runs.
- id: foxaudit
  name: foxaudit
  description: Audits CUDA kernels and Rust host code. Builds foxaudit from source on first use.
  entry: foxaudit --staged
  language: rust
  pass_filenames: false
  always_run: true
  require_serial: true

- id: foxaudit-system
  name: foxaudit
  description: Audits CUDA kernels and Rust host code with the foxaudit that is on PATH.
  entry: foxaudit --staged
  language: system
  pass_filenames: false
  always_run: true
  require_serial: true
