# The gate of a SwiGLU layer.
sizes: {M: 8192, N: 8192}
tensors:
  gate: bf16[M, N]
  up: bf16[M, N]
nodes:
  - opened = silu(gate)
  - out = opened * up
