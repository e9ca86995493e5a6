# The feed-forward half of a transformer block.
sizes: {tokens: 8192, width: 1024}
tensors:
  x: bf16[tokens, width]
  gamma: bf16[width]
  w1: bf16[4*width, width]
  b1: bf16[4*width]
  w2: bf16[4*width, width]
  b2: bf16[width]
nodes:
  - normed = rms_norm(x, gamma)
  - w1t = transpose(w1)
  - up = normed @ w1t
  - biased = up + b1
  - hidden = gelu(biased)
  - down = hidden @ w2
  - shifted = down + b2
  - y = x + shifted
