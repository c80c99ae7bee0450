# A monitor on a desk:  palletwatch view --config configs/site-desktop.yaml
# docs/site-file.md describes every key.
storage: {path: ~/Videos/Palletwatch}    # where the window's Record button writes
cameras:
  dock:
    source: rtsp://dock.example/stream1
    username: admin
    password: "${DOCK_PASSWORD}"         # from the environment; any characters
  bench:
    source: 0                            # the first USB camera
