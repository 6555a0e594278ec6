"""MSFCA: a multi-scale ViT on faces, a ResNet on speech, and joint cross-attention."""
