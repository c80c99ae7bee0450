# A headless recorder:  palletwatch record --config configs/site-recorder.yaml
# docs/site-file.md describes every key.
storage:
  path: recordings                       # relative to this file
  keep_days: 30
  min_free_gb: 20
cameras:
  dock: &camera
    source: rtsp://dock.example/stream1
    username: admin
    password: "${CAMERA_PASSWORD}"
  aisle-1:
    <<: *camera                          # the same login
    source: rtsp://aisle-1.example/stream1
  aisle-2:
    <<: *camera
    source: rtsp://aisle-2.example/stream1
    transport: udp
