# warehouse-large: the edge model with a frozen DINOv2's tokens added. It trains on a CPU, because each crop's tokens are
# computed once. They take 1.3 MB a crop in the run's directory. To train on, set `start_from: warehouse-large` and a
# new `seed`, which gives new crops.
description: The data of warehouse-edge, and DINOv2-small's features; see the model card.
architecture: yolov4-dinov2
token_adapter: true
classes: [pallet, goods, worker, forklift]
sets_from: train-warehouse-edge.yaml
start_from: warehouse-edge
frozen: [backbone]
cached_crops: 4200
batch: 8
finish_share: 0
epochs: 1.1  # of 13,775 images, so 3.6 passes over the cached crops
seed: 5
optimiser: {learning_rate: 0.002, backbone_factor: 0.25, weight_decay: 0.05, warmup_steps: 30}
loss:
  per_class: {pallet: 1.0, goods: 1.0, worker: 2.0, forklift: 3.0}
augmentation: {wide: 1, tilt_degrees: 6, grey: 0.1, any_hue: 0.1, dim: 0.06, blank: 0.02, paste: {worker: 0.6, forklift: 0.3}}
thresholds: {min_precision: 0.7, favour_recall: [worker]}
