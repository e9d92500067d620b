# A turned copy of the sample with no georeferencing. Control points put its map on the ground.
scenes:
  - name: raleigh-rotated
    path: ../sample_scenes/raleigh_rotated.tif
    gcps: {path: ../sample_scenes/raleigh_rotated.points, order: 1}

training: {path: ../sample_scenes/raleigh_train.gpkg, field: label, ignore: [agriculture]}
test: {path: ../sample_scenes/raleigh_test.gpkg, field: label}
output: {directory: ../out}
classes: {developed: 1, herbaceous: 3, shrubland: 4, forest: 5, water: 6, sediment: 7}
