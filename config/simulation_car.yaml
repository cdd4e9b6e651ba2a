# What differs for the robots ackermann and tricycle.
/**:
  ros__parameters:
    motors: [drive]
    steering: [steering]
    max_steering: 0.55
    pattern: S
