# The sample mapped by `auto`, and tested on its independent points.
scenes:
  - {name: raleigh_auto, path: ../sample_scenes/raleigh.tif}
training: {path: ../sample_scenes/raleigh_train.gpkg, field: label, ignore: [agriculture]}
test: {path: ../sample_scenes/raleigh_points.gpkg, field: label}
classifier: auto
output: {directory: ../out, confidence: true}
