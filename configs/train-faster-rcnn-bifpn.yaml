# A two-stage detector, to compare with or to pre-label pictures. It is meant for a GPU.
# The paths are as in train-warehouse-edge.yaml.
description: A public Roboflow set of forklifts and people.
architecture: faster-rcnn-bifpn  # or faster-rcnn, or swin
# Each of the three additions can be switched off, or on in the other two architectures.
bifpn: true
roi_align: true
outer_product: true
classes: [worker, forklift]
batch: 8
epochs: 50
optimiser: {learning_rate: 0.0004, backbone_factor: 0.25}

sets:
  - {path: ../../shared/data/forklifts/train, class_map: &people {person: worker}, complete: [forklift, worker]}
val:
  - {path: ../../shared/data/forklifts/val, class_map: *people, complete: [forklift, worker]}
