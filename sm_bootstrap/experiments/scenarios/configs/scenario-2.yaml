# Patterns and step sizes on SE(2).
version: 1
seeds: 10
experiments:
  nw:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
  rbfn:
    conflict: rbfn
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
quick:
  seeds: 2
  experiments:
    patterns:
      set: [se2_holonomic_2, se2_nonholonomic_1]
      conflict: [nw, rbfn]
      pattern: [S, SA]
