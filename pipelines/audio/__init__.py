"""The `audio` stage: 16 kHz mono sound, its log-mel spectrogram and its descriptors."""
