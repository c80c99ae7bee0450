# Fine-tunes the bundled model on your own pictures; docs/own-site.md has the steps.
# Copy this file into the folder that holds `sets` and `simulated`.
description: warehouse-edge, fine-tuned on one site's own pictures.
classes: [pallet, goods, worker, forklift]  # add your own here, and to `complete` below
start_from: warehouse-edge
minutes: 15
epochs: 12  # a few pictures are soon learnt by heart, so the run ends here if that comes first
batch: 8
crop_size: 416
finish_share: 0.3
# These three lines keep most of what the model knows.
frozen_statistics: true
average_with_start: true
optimiser: {learning_rate: 0.0004, backbone_factor: 0.1, warmup_steps: 30}
loss:
  per_class: {goods: 0.8, worker: 2.0, forklift: 3.0}
thresholds: {min_precision: 0.75, favour_recall: [worker]}

sets:
  - path: sets/train
    # Keep only the classes that you corrected in every picture. No other class is learnt as background.
    complete: &corrected [pallet, goods, worker, forklift]
  # These keep all four classes in sight, however seldom your own pictures show one.
  - {path: simulated, complete: [pallet, goods, worker, forklift], repeat: 0.6}
val:
  - {path: sets/val, complete: *corrected}
