# Changes to simulation.yaml for the wheeled base with real physics.
/**:
  ros__parameters:
    rate: 4.0
    max_command: 3.0
    ramp_time: 0.25
    settle: 0.25
    stall_is_obstacle: false
    data_timeout: 12.0
    source_timeout: 120.0
    pattern: loops
    step: 4.0
    steps: 400
