# The mean squared error of each row.
sizes: {M: 8192, N: 8192}
tensors:
  x: f32[M, N]
  y: f32[M, N]
nodes:
  - error = x - y
  - squared = square(error)
  - out = mean(squared)
