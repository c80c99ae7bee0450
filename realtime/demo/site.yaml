# The demo. To try rules of your own, draw them in the window and save them to a new file.
cameras:
  Simulated warehouse:
    source: warehouse.mp4
    floor:
      - {image: [0.077, 0.864], metres: [-3, 4]}
      - {image: [0.819, 0.940], metres: [3, 4]}
      - {image: [0.827, 0.481], metres: [5, 11]}
      - {image: [0.213, 0.451], metres: [-5, 11]}
      - {image: [0.479, 0.638], metres: [0, 7]}
    zones:
      loading bay: {polygon: [[0.77, 0.80], [0.99, 0.82], [0.99, 0.99], [0.86, 0.99]], forbid: [worker]}
    lines:
      door: {from: [0.42, 0.49], to: [0.33, 0.75], count: [pallet]}
    near_miss: {distance_m: 2.0}
    speed_limit_mps: 2.5
