# Tensors that fit in the L2 cache.
sizes: {M: 1024, N: 1024}
tensors:
  x: f32[M, N]
  y: f32[M, N]
nodes:
  - half = x * 0.5
  - sum = half + y
  - active = tanh(sum)
  - out = active - 1
