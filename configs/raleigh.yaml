# Land use around Raleigh, North Carolina, from Landsat 7. Paths are relative to this file.
scenes:
  - name: raleigh
    path: ../sample_scenes/raleigh.tif

training:
  path: ../sample_scenes/raleigh_train.gpkg
  field: label
  ignore: [agriculture]   # its only polygon lies where swir2 has no data

test:
  path: ../sample_scenes/raleigh_test.gpkg
  field: label

classes:                  # the codes of the source data; colours follow the names
  developed: {code: 1}
  herbaceous: {code: 3}
  shrubland: {code: 4}
  forest: {code: 5}
  water: {code: 6}
  sediment: {code: 7}

classifier:
  method: maximum_likelihood

output:
  directory: ../out
