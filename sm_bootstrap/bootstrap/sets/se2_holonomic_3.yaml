# From Rachuy's thesis on sensorimotor maps, appendix C.
version: 1
group: SE2
controls: 3
matrices:
  - [[1, 0, 0], [0, 0.924, -0.383], [0, 0.383, 0.924]]
  - [[1, 0, 0], [0, 0.707, -0.707], [0, 0.707, 0.707]]
  - [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
