# A stage's params, code and library versions reach it through its file in data/fingerprints,
# so it reruns only when something that shapes its own output has changed.
params:
  - params.yaml

stages:
  fingerprint:
    cmd: emoshard stage fingerprint
    always_changed: true
    outs:
      - data/fingerprints

  catalog:
    foreach: ${corpora}
    do:
      cmd: emoshard stage catalog ${key}
      always_changed: true
      deps:
        - data/fingerprints/${key}/catalog.json
      outs:
        # Kept between runs, for the teammate who pulled it and has no raw corpus.
        - data/${key}/catalog:
            persist: true

  folds:
    foreach: ${corpora}
    do:
      cmd: emoshard stage folds ${key}
      deps:
        - data/fingerprints/${key}/folds.json
        - data/${key}/catalog/people.parquet
      outs:
        - folds/${key}.csv:
            cache: false

  faces:
    foreach: ${corpora}
    do:
      cmd: emoshard stage faces ${key}
      deps:
        - data/fingerprints/${key}/faces.json
        - data/${key}/catalog/video.parquet
      outs:
        - data/${key}/faces.parquet

  audio:
    foreach: ${corpora}
    do:
      cmd: emoshard stage audio ${key}
      deps:
        - data/fingerprints/${key}/audio.json
        - data/${key}/catalog/audio.parquet
      outs:
        - data/${key}/audio.parquet

  codebooks:
    foreach: ${corpora}
    do:
      cmd: emoshard stage codebooks ${key}
      deps:
        - data/fingerprints/${key}/codebooks.json
        - data/${key}/catalog/recordings.parquet
        - data/${key}/faces.parquet
        - data/${key}/audio.parquet
        - folds/${key}.csv
      outs:
        - data/${key}/codebooks

  shards:
    foreach: ${corpora}
    do:
      cmd: emoshard stage shards ${key}
      deps:
        - data/fingerprints/${key}/shards.json
        - data/${key}/catalog
        - data/${key}/faces.parquet
        - data/${key}/audio.parquet
        - data/${key}/codebooks
        - folds/${key}.csv
      outs:
        - data/${key}/shards
        - data/${key}/rejects.csv
