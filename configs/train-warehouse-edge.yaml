# warehouse-edge. docs/model-card.md says where the pictures come from; put them in ../shared/data,
# beside this checkout, or change the paths. Make the simulated frames first:
#   palletwatch simulate frames simulated --count 1000
description: >-
  LOCO, COCO and public Roboflow sets, with model-labelled additions and simulated frames.
  The model card has the credits, figures and blind spots.
architecture: yolov4-edge
head: scores
classes: [pallet, goods, worker, forklift]
frozen: [backbone.to_stride8.0, backbone.to_stride8.1]  # the first layer: costly to train, and right already
crop_size: 608
batch: 12
finish_share: 0
minutes: 120
optimiser: {learning_rate: 0.0022, backbone_factor: 0.25}
loss:
  per_class: {pallet: 1.0, goods: 1.0, worker: 2.0, forklift: 3.0}
augmentation:
  mosaic: 0.4
  wide: 0.8
  tilt_degrees: 6
  grey: 0.1
  any_hue: 0.2
  dim: 0.08
  blank: 0.03
  paste: {worker: 0.6, forklift: 0.2}
thresholds: {min_precision: 0.7, favour_recall: [worker]}

sets:
  - &warehouses
    path: ../../shared/data/loco/train
    class_map: &loco {small_load_carrier: goods, stillage: goods, pallet_truck: null}
    complete: [pallet, forklift]
    background: {goods: 0.05}
    extra_labels:
      - {path: ../labels/loco-workers.json}
      - {path: ../labels/loco-goods.json, repeat: 2.5}
      - {path: ../labels/loco-near-loads.json, repeat: 6}
    exclude: [
      1574675774-0367694.jpg,  # its pallets are labelled as crates
      # Each of these has a forklift box round a mere panel, mast or sliver.
      1574674984-0505984.jpg, 1574674988-8533869.jpg, 1574675002-4716797.jpg, 1574675010-221434.jpg,
      1574675018251-07.jpg, 1574675031-9325275.jpg, 1574675156-020139.jpg, 1574675156-7667925.jpg,
      1574675568-4770262.jpg, 1574675583-9545987.jpg, 1574675587024-65.jpg, 1574675593-8838139.jpg,
      1574675594-9901083.jpg, 1574675625-5543883.jpg, 1574676030-8411345.jpg, 1574676336914-45.jpg,
      1574676338404-79.jpg, 1574676379-3632963.jpg, 1574676436429-91.jpg, 1576591750-4998326.jpg,
      1576592712-8648534.jpg, 1576592770-0453465.jpg, 1576592948-1714587.jpg, 1576593028-8559294.jpg,
      1576593209-3007674.jpg, 1576593350-3011096.jpg, 1576593353-608962.jpg, 1576593377202-6.jpg, 1576593403-979279.jpg,
      1576593947-7703981.jpg, 1576593961-838908.jpg, 1576593977-372702.jpg, 1576593979-5894158.jpg,
      1576593979879-74.jpg, 1576594020-6208184.jpg, 1576594021-7162247.jpg, 1576594681-470965.jpg, 1576594685980-34.jpg,
      1576594764-8957736.jpg, 1576594767-1119092.jpg, 1576594768-2248445.jpg, 1576595508-888185.jpg,
      1576595511567-69.jpg, 1576595700-5243104.jpg, 1576595868-4258242.jpg, 1576596002181-53.jpg,
    ]
    repeat: 0.8
    repeat_with: {worker: 2.5, forklift: 2.5, pallet_truck: 1.6}  # pallet trucks are what gets taken for forklifts
    scale: [0.7, 1.6]
  - {<<: *warehouses, repeat: 0.1, scale: [1.8, 5]}  # close-ups
  - path: ../../shared/data/cartons/train
    class_map: &cartons {box: goods}
    complete: [goods]
    background: {worker: 0.5, forklift: 0.5}
    extra_labels: [{path: ../labels/cartons-pallets.json, repeat: 2}]
    repeat: 0.9
    scale: [0.3, 1.1]
  - path: ../../shared/data/workers/train
    class_map: &people {person: worker}
    complete: [worker]
    background: {pallet: 0.5, goods: 0.5, forklift: 1}
    exclude: [ppe_0546.jpg]  # the same photo is in the val split
    repeat: 0.8
    scale: [0.3, 1.2]
  - path: ../../shared/data/forklifts/train
    class_map: *people
    complete: [forklift, worker]
    background: {pallet: 0.2, goods: 0.2}
    extra_labels: [{path: ../labels/forklifts-loads.json}]
    # Three pallet trucks and three close views of a part, all labelled as forklifts.
    exclude: [678D6SF75N64.jpg, UZBHPVVIXNC7.jpg, Y3VTQRM6PQOD.jpg, 4ZD5D5B6YEND.jpg, 62LXGO7FCDAQ.jpg, T4QKVO0XTP0Q.jpg]
    repeat: 2.5
    repeat_with: {pallet: 1.6}
    scale: [0.3, 1.1]
  - &yards
    path: ../../shared/data/trucks/train
    complete: []
    background: {forklift: 0.6, pallet: 0.05, goods: 0.05}
    extra_labels:
      - {path: ../labels/trucks-workers.json}
      - {path: ../labels/trucks-loads.json, repeat: 1.3}
    repeat: 0.95
    repeat_with: {pallet: 2.5}
    scale: [0.35, 1.2]
  - {<<: *yards, repeat: 0.01, repeat_with: {pallet: 70}, scale: [1.5, 4]}  # pallets close up, many from above
  - path: ../../shared/data/pallets/train
    complete: [pallet]
    background: {goods: 0.3, worker: 0.5, forklift: 0.5}
    repeat: 2.5
    scale: [0.25, 1.1]
  - path: ../../shared/data/stacks/train
    complete: []
    background: {pallet: 0.3, forklift: 0.3}
    repeat: 2.2
    scale: [0.5, 1.4]
  - path: ../../shared/data/machines/train
    complete: []
    background: {forklift: 0.8, pallet: 0.2, goods: 0.05}
    repeat: 0.9
    scale: [0.3, 1.0]
  - path: ../../shared/data/cctv/train
    complete: [worker, forklift]
    background: {pallet: 0.8, goods: 0.3}
    repeat: 1.5
    scale: [0.6, 1.6]
  - path: ../../shared/data/coco/train
    complete: [worker, forklift]
    background: {pallet: 0.8, goods: 0.3}
    repeat: 1.0
    scale: [0.25, 1.0]
  - path: ../../shared/data/fallen/train
    complete: [forklift]
    background: {worker: 0.3, pallet: 0.8, goods: 0.3}
    repeat: 0.45
    scale: [0.15, 0.7]
  - path: ../../shared/data/racks/train
    complete: []
    background: {goods: 0.4, worker: 0.1, forklift: 0.3}
    repeat: 1.1
    scale: [0.4, 1.2]
  - path: ../simulated
    complete: [pallet, goods, worker, forklift]
    repeat: 0.7
    scale: [0.7, 1.6]

val:
  - {path: ../../shared/data/loco/val, class_map: *loco, complete: [pallet, forklift]}
  - {path: ../../shared/data/cartons/val, class_map: *cartons, complete: [goods]}
  - {path: ../../shared/data/workers/val, class_map: *people, complete: [worker]}
  - {path: ../../shared/data/forklifts/val, class_map: *people, complete: [forklift, worker]}
  - {path: ../../shared/data/cctv/val, complete: [worker]}
  - {path: ../../shared/data/pallets/val, complete: [pallet]}
  - {path: ../labels/loco-val-goods.json, pictures: ../../shared/data/loco/val, complete: [goods]}
