"""Pre-training with DeepSpeed.

`run.pretrain` is the entry point. It writes a first checkpoint, and `launcher` starts one process, or *rank*, for each
GPU of each machine, or *node*. Every rank runs `loop`. A *step* is one update of the weights, and a rank computes its
share of a step in one or more *micro-batches*.
"""
