# A large model for train-warehouse-distilled.yaml to learn from. It is meant for a GPU.
description: The data of warehouse-edge; see its model card.
architecture: yolov4-dinov2
classes: [pallet, goods, worker, forklift]
sets_from: train-warehouse-edge.yaml
start_from: warehouse-edge
frozen: [backbone.mobile.to_stride8.0, backbone.mobile.to_stride8.1, backbone.embed]
batch: 40
finish_share: 0
epochs: 30
seed: 5
optimiser: {learning_rate: 0.0015, backbone_factor: 0.04, weight_decay: 0.05}
loss:
  per_class: {pallet: 1.0, goods: 1.0, worker: 2.0, forklift: 3.0}
augmentation:
  mosaic: 0.4
  wide: 0.8
  tilt_degrees: 6
  grey: 0.1
  any_hue: 0.2
  blank: 0.03
  paste: {worker: 0.6, forklift: 0.2}
thresholds: {min_precision: 0.7, favour_recall: [worker]}
