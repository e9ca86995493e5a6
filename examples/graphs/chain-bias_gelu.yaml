# A bias for each column, a scale for each row, and a residual.
sizes: {M: 8192, N: 8192}
tensors:
  x: bf16[M, N]
  bias: bf16[N]
  scale: bf16[M, 1]
  skip: bf16[M, N]
nodes:
  - biased = x + bias
  - active = gelu(biased)
  - scaled = active * scale
  - out = scaled + skip
