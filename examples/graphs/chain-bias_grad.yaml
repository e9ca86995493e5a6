# A sum over the rows, as for the gradient of a bias.
sizes: {M: 8192, N: 8192}
tensors:
  grad: bf16[M, N]
  x: bf16[M, N]
nodes:
  - gate = sigmoid(x)
  - gated = grad * gate
  - out = sum(gated, axes=0)
