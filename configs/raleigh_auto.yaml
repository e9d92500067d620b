# The sample mapped by `auto`, and tested on its independent points.
scenes:
  - {name: raleigh_auto, path: ../sample_scenes/raleigh.tif}
training: {path: ../sample_scenes/raleigh_train.gpkg, field: label, ignore: [agriculture]}
test: {path: ../sample_scenes/raleigh_points.gpkg, field: label}
classes: {developed: 1, herbaceous: 3, shrubland: 4, forest: 5, water: 6, sediment: 7}
classifier: auto
output: {directory: ../out, confidence: true}
