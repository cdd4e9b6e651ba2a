version: 1
drive: differential
wheel_radius: 0.3
track: 0.6
