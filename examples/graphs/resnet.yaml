# Half of a residual block at inference, and a kernel of the user's that a rule lets join in.
sizes: {N: 64, C: 64, side: 56}
tensors:
  x: f16[N, C, side, side]
  filters: f16[C, C, 3, 3]
  scale: f16[C]
  bias: f16[C]
  mean: f16[C]
  variance: f16[C]
  packed: i8[N, C, side, side]
nodes:
  - conv = convolution(x, filters, padding=1)
  - normed = batch_norm(conv, scale, bias, mean, variance)
  - sum = normed + x
  - active = relu(sum)
  - name: quantize
    op: custom
    inputs: [active]
    outputs: [packed]
    memory: {registers: 40}
outputs: [sum]
rules:
  - {producer: relu, consumer: quantize, fuse: true}
