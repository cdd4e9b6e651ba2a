# The published world. One tick is one second, and a step takes one tick.
/**:
  ros__parameters:
    robot: differential
    rate: 1.0
    sensors: [world/light, world/temperature, world/proximity, world/range]
    feedback: [world/joint_states]
    command_topic: world/commands

    # The robot has no inertia and no lag, and an obstacle only cuts its step short.
    max_command: 100.0
    ramp_time: 0.0
    settle: 0.0
    guard_distance: 0.0
    stall_is_obstacle: true

    # In lock-step these count ticks. The world does not move while a node is late.
    data_timeout: 50.0
    source_timeout: 500.0

    pattern: SA
    step: 1.5
    steps: 1000
    time_limit: 1.0e+7
    shortest_step: 0.0
    longest_pause: 0.0
    period: 0.0
