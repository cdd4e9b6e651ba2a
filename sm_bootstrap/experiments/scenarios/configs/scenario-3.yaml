# Patterns and step sizes on SE(3).
version: 1
seeds: 10
experiments:
  nw:
    set: [se3_holonomic, se3_nonholonomic]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
  rbfn:
    conflict: rbfn
    set: [se3_holonomic, se3_nonholonomic]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
quick:
  seeds: 2
  experiments:
    patterns:
      set: [se3_holonomic, se3_nonholonomic]
      pattern: S
      step: [0.5, 1.5]
