"""Paceline beside its peers, live, on real ResNet50 training."""
