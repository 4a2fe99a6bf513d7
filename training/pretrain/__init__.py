"""The DeepSpeed pre-training loop and its launcher."""
