# A correction of your own, indices and a ratio. With no test data, accuracy is cross-validated.
scenes:
  - name: raleigh-hook
    path: ../sample_scenes/raleigh.tif

training: {path: ../sample_scenes/raleigh_train.gpkg, field: label, ignore: [agriculture]}

corrections:
  - {hook: "haze.py:subtract", fit: "haze.py:measure", percentile: 1}

features: [blue, green, red, nir, swir1, swir2, ndvi, {name: swir_ratio, expression: swir1 / swir2}]
classifier: {method: maximum_likelihood, reject: 0.001}
output: {directory: ../out, confidence: true}
