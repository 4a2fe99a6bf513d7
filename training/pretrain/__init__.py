"""Pre-training with DeepSpeed.

`run.pretrain` is the entry point. It writes a first checkpoint, from `adapter_start` for the `auto` recipe or from
`preset_start` for the others. `launcher` then starts one process, or *rank*, for each GPU of each machine, or *node*.
Every rank runs `loop`. A *step* is one update of the weights, and a rank computes its share of a step in one or more
*micro-batches*.

A paper reaches the loss through these modules:

1. `schedule` gives each step its *phase*, and its positions in the stream of rows that `data.shards` reads.
2. `loader` divides those positions among the ranks and their micro-batches.
3. `objectives` tokenizes each row (`data.spans`), masks it (`data.masking`), and packs the batch (`data.batches`).
   `adapter_objective` does the same for an adapter.
4. `loop` passes the batch to `engine`, which computes the batch's `losses` and updates the weights.
"""
