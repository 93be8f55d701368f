# Five things that foxaudit also reports, as far as a pattern in one file can say them.
id: atomic
language: cpp
message: an atomic add
rule:
  kind: identifier
  regex: ^atomic(Add|Sub)
  inside: { kind: call_expression, field: function }
---
id: runtime-copy
language: cpp
message: a copy through the CUDA runtime
rule:
  kind: identifier
  regex: ^cudaMemcpy
  inside: { kind: call_expression, field: function }
---
id: upload
language: rust
message: a copy to the device
rule:
  kind: field_identifier
  regex: htod|_stod
---
id: compile
language: rust
message: CUDA compiled at run time
rule:
  kind: identifier
  regex: ^compile_ptx
---
id: variable
language: rust
message: a build script reads a variable
files: ["**/build.rs"]
rule:
  kind: scoped_identifier
  regex: env::var(_os)?$
