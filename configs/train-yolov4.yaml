# The full YOLOv4, with the settings of the published workshop detector: 608 pixels, Mosaic, Adam at 0.001,
# batches of 4, 100 epochs, and equal weights for the three losses. It is meant for a GPU.
# The paths are as in train-warehouse-edge.yaml.
description: LOCO and three public Roboflow sets, with model-labelled additions.
architecture: yolov4
head: darknet
# start_from: yolov4.conv.137  # Darknet's pretrained layers, or a whole .weights file
classes: [pallet, goods, worker, forklift]
input_size: 608
crop_size: 608
batch: 4
epochs: 100
optimiser: {learning_rate: 0.001, backbone_factor: 1.0, weight_decay: 0.0005}
loss: {box: 1.0, objectness: 1.0, classes: 1.0, ignore_iou: 0.7}
augmentation: {mosaic: 0.75}

# Darknet's head has one objectness value for all classes, so it learns background only as far as a set's
# least completely labelled class allows. Sets that leave a common class unlabelled suit `head: scores` better.
sets:
  - path: ../../shared/data/loco/train
    class_map: &loco {small_load_carrier: goods, stillage: goods, pallet_truck: null}
    complete: [pallet, forklift]
    background: {goods: 0.2}
    extra_labels:
      - {path: ../labels/loco-workers.json}
      - {path: ../labels/loco-goods.json, repeat: 3}
    exclude: [1574675774-0367694.jpg]  # its pallets are labelled as crates
    scale: [0.75, 2.0]
  - path: ../../shared/data/workers/train
    class_map: &people {person: worker}
    complete: [worker]
    background: {pallet: 0.5, goods: 0.5, forklift: 1}
    exclude: [ppe_0546.jpg]  # the same photo is in the val split
    scale: [0.3, 1.2]
  - path: ../../shared/data/forklifts/train
    class_map: *people
    complete: [forklift, worker]
    background: {pallet: 0.2, goods: 0.2}
    repeat: 2
    scale: [0.3, 1.1]
  - path: ../../shared/data/cartons/train
    class_map: &cartons {box: goods}
    complete: [goods]
    background: {worker: 0.5, forklift: 0.5, pallet: 0.2}
    extra_labels: [{path: ../labels/cartons-pallets.json, repeat: 2}]
    scale: [0.3, 1.1]

val:
  - {path: ../../shared/data/loco/val, class_map: *loco, complete: [pallet, forklift]}
  - {path: ../../shared/data/cartons/val, class_map: *cartons, complete: [goods]}
  - {path: ../../shared/data/workers/val, class_map: *people, complete: [worker]}
  - {path: ../../shared/data/forklifts/val, class_map: *people, complete: [forklift, worker]}
