# A step of Adam, which updates its tensors in place.
sizes: {N: 25000000}
tensors:
  p: f32[N]
  g: f32[N]
  m: f32[N]
  v: f32[N]
nodes:
  - decay_m: m = m * 0.9
  - g1 = g * 0.1
  - update_m: m = m + g1
  - decay_v: v = v * 0.999
  - g2 = square(g)
  - g3 = g2 * 0.001
  - update_v: v = v + g3
  - root = sqrt(v)
  - safe = root + 1e-8
  - ratio = m / safe
  - step = ratio * 0.001
  - update_p: p = p - step
