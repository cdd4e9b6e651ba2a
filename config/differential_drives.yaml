# Differential drives for bootstrap/classify to choose from: three tracks, each in three variants.
version: 1
group: SE2
matrices:
  - name: track 0.5
    matrix: [[0.25, 0.25], [0, 0], [-1, 1]]
  - name: track 0.5, left wheel reversed
    matrix: [[-0.25, 0.25], [0, 0], [1, 1]]
  - name: track 0.5, right wheel a fifth larger
    matrix: [[0.25, 0.3], [0, 0], [-1, 1.2]]
  - name: track 0.8
    matrix: [[0.25, 0.25], [0, 0], [-0.625, 0.625]]
  - name: track 0.8, left wheel reversed
    matrix: [[-0.25, 0.25], [0, 0], [0.625, 0.625]]
  - name: track 0.8, right wheel a fifth larger
    matrix: [[0.25, 0.3], [0, 0], [-0.625, 0.75]]
  - name: track 1.25
    matrix: [[0.25, 0.25], [0, 0], [-0.4, 0.4]]
  - name: track 1.25, left wheel reversed
    matrix: [[-0.25, 0.25], [0, 0], [0.4, 0.4]]
  - name: track 1.25, right wheel a fifth larger
    matrix: [[0.25, 0.3], [0, 0], [-0.4, 0.48]]
