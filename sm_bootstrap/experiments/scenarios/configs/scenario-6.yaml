# The particle swarm.
version: 1
seeds: 5
experiments:
  so:
    algebra: so
    set: [se2_holonomic_3, se2_nonholonomic_3]
    particles: [10, 20]
  gl:
    algebra: gl
    set: [se2_holonomic_3, se2_nonholonomic_3]
    particles: [10, 20]
  noise:
    algebra: so
    set: [se2_holonomic_3, se2_nonholonomic_3]
    noise: [0.05, 0.1, 0.25, 0.5]
    particles: [10, 20]
quick:
  seeds: 2
  experiments:
    swarm:
      set: se2_holonomic_3
      algebra: [so, gl]
      particles: 10
