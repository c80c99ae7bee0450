# Every layer of the published YOLOv4 at half its width, distilled from warehouse-large. It is meant for a GPU.
# To run it on your own footage, with no labelling by hand:
#   palletwatch frames videos --out site/images
#   palletwatch label site/images --out site/labels
# Then replace `sets_from` with the line below, or add its entry to the sets of train-warehouse-edge.yaml.
#   sets: [{path: ../site/labels, pictures: ../site/images, complete: []}]
description: Distilled from warehouse-large; see the model card.
architecture: yolov4
width: 0.5
head: scores
classes: [pallet, goods, worker, forklift]
sets_from: train-warehouse-edge.yaml
teacher: warehouse-large
batch: 16
finish_share: 0
epochs: 100
optimiser: {learning_rate: 0.002, backbone_factor: 1.0, weight_decay: 0.05, warmup_steps: 500}
loss:
  per_class: {pallet: 1.0, goods: 1.0, worker: 2.0, forklift: 3.0}
augmentation: {wide: 0.7, tilt_degrees: 8, any_hue: 0.2, dim: 0.08, blank: 0.03, paste: {worker: 0.4, forklift: 0.15}}
thresholds: {min_precision: 0.7, favour_recall: [worker]}
