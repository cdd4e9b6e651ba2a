version: 1
inputs: [right, left]
matrices:
  - name: too narrow
    matrix: [[0.25, 0.25], [0, 0], [0.8, -0.8]]
  - name: as drawn
    matrix: [[0.25, 0.25], [0, 0], [0.625, -0.625]]
  - name: flying
    group: SE3
    matrix: [[0.25, 0.25], [0, 0], [0, 0], [3e-1, 0], [0, 0], [0.625, -0.625]]
  - name: one wheel larger
    matrix: [[0.25, 0.35], [0, 0], [0.625, -0.875]]
