# Changes to simulation.yaml for the quadruped, driven by its left and right amplitudes.
/**:
  ros__parameters:
    rate: 0.5
    sensors: [world/compass, world/tumbled]
    max_command: 1.0
    stall_is_obstacle: false
    data_timeout: 100.0
    source_timeout: 1000.0
    pattern: heading
    step: 2.8284
    steps: 800
