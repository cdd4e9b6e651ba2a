# Changes to simulation.yaml for the sphere with three sliding masses.
/**:
  ros__parameters:
    rate: 100.0
    sensors: [world/axes]
    max_command: 1.0
    stall_is_obstacle: false
    data_timeout: 0.5
    source_timeout: 5.0
    pattern: sox
    step: 0.01732
    steps: 6000
