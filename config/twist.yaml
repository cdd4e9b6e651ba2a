# A base that takes geometry_msgs/Twist.
/**:
  ros__parameters:
    command_topic: /cmd_vel
    command_type: twist
    motors: [vx, wz]          # add vy for a base that can move sideways
    max_command: [0.15, 0.8]  # m/s and rad/s
    feedback: [/odom]
    sensors: [/scan]
