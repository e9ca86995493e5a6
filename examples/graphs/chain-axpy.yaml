# A chain over three tensors.
sizes: {M: 8192, N: 8192}
tensors:
  x: f32[M, N]
  y: f32[M, N]
  z: f32[M, N]
nodes:
  - twice = x * 2
  - sum = twice + y
  - active = relu(sum)
  - out = active * z
