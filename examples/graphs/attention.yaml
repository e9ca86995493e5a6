# Attention, written out. Its scores never need to reach memory.
sizes: {heads: 256, length: 512, depth: 64}
tensors:
  q: f16[heads, length, depth]
  k: f16[heads, length, depth]
  v: f16[heads, length, depth]
nodes:
  - kt = transpose(k)
  - scores = q @ kt
  - scaled = scores * 0.125
  - weights = softmax(scaled)
  - out = weights @ v
