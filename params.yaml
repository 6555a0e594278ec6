# Every key is described in emoshard's docs/params.md.
# A corpus may override any key of the sections below, as `demo-rated` does.
corpora:
  demo:
    reader: ravdess
    source: data/raw/demo
    synthetic: clips
  demo-rated:
    reader: sewa
    source: data/raw/demo-rated
    synthetic: rated
    folds:
      by: official

faces:
  frames: 16 # crops a clip, or `all`
  size: 240

audio:
  n_mels: 128

bags:
  enabled: true

folds:
  by: speaker
  count: 5
  seed: 0

shards:
  max_rejected: 0.2 # the share of recordings that may be rejected before the run fails

train:
  models: []
