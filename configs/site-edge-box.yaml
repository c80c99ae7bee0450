# A small computer in a cabinet:  palletwatch serve --config configs/site-edge-box.yaml
# It records the full streams without decoding them, and detects in the cameras' small ones.
# docs/site-file.md describes every key.
name: north-dock                         # this box, in events, topics and metrics
storage:
  path: /var/lib/palletwatch
  segment_s: 120
  max_gb: 100
events: {blur_people: true, keep_days: 365}
web: {host: 0.0.0.0, password: "${WEB_PASSWORD}"}
mqtt: {host: broker.example, username: palletwatch, password: "${MQTT_PASSWORD}"}
cameras:
  gate:
    source: rtsp://gate.example/stream1
    detect_source: rtsp://gate.example/stream2
    username: viewer
    password: "${GATE_PASSWORD}"
    floor:                               # measured with a tape; the fifth point shows the error
      - {image: [0.10, 0.95], metres: [0, 0]}
      - {image: [0.90, 0.95], metres: [8, 0]}
      - {image: [0.70, 0.40], metres: [8, 12]}
      - {image: [0.30, 0.40], metres: [0, 12]}
      - {image: [0.50, 0.58], metres: [4, 6]}
    zones:
      lane: {polygon: [[0.4, 0.4], [0.6, 0.4], [0.7, 0.95], [0.3, 0.95]], forbid: [worker]}
      walkway: {polygon: [[0.3, 0.4], [0.38, 0.4], [0.26, 0.95], [0.1, 0.95]], blocked_after_s: 300}
    lines:
      door: {from: [0.2, 0.7], to: [0.8, 0.7], count: [pallet]}
    masks:
      poster: {polygon: [[0.8, 0.1], [0.95, 0.1], [0.95, 0.35], [0.8, 0.35]], classes: [worker]}
    near_miss: {distance_m: 2.0}
    speed_limit_mps: 2.5
