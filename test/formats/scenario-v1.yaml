version: 1
seeds: 2
experiments:
  short:
    set: se2_holonomic_2
    steps: [50, 500]
  baseline:
    set: se2_nonholonomic_1
    conflict: truth
    steps: 100
  swarm:
    set: se2_holonomic_3
    algebra: so
    steps: 50
    particles: 3
    iterations: 2
