"""Write a model card: the README.md of a model's folder, in the form that the Hugging Face Hub shows."""

from pathlib import Path

from oag.graph.lake.layout import Json
from oag.training.model.layers import ModelConfig

INTRODUCTION = """---
library_name: transformers
pipeline_tag: {task}
tags: [oag-bert, sentence-transformers, scientific-papers]
---

# OAG-BERT

An encoder of papers with their authors, venues, affiliations and fields, after Liu et al., *OAG-BERT: Towards a Unified
Backbone Language Model for Academic Knowledge Services* (KDD 2022). It has {config.num_hidden_layers} {order} layers of
width {config.hidden_size}, knows {config.vocab_size:,} tokens, and reads {config.max_position_embeddings} at most.
"""
WHOLE_NETWORK = "`pooler_output` is the mean of the tokens' vectors."
ADAPTER = """The pretrained encoder was frozen, and reads only the text. An adapter on top of it learnt the graph.
`pooler_output` is a unit vector: the encoder's vector of the text, followed by the adapter's vector of the paper. The
token head predicts the tokens of entities, and not those of text. The encoder's licence applies to this model too."""
USAGE = """
## Use

The model needs torch and transformers. `trust_remote_code` runs the Python files in this folder.

```python
import torch
from transformers import AutoModel, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER, trust_remote_code=True)
model = AutoModel.from_pretrained(FOLDER, trust_remote_code=True)
text_vector = model(**tokenizer(["Query caching in graphs"], return_tensors="pt")).pooler_output

# Each entity is a separate span. The types are text 0, author 1, venue 2, affiliation 3 and field 4.
spans = [(0, "Query caching in graphs"), (2, "Graph Letters"), (1, "Wei Wang")]
rows = [
    (token, kind, index, position)
    for index, (kind, text) in enumerate(spans)
    for position, token in enumerate(tokenizer.encode(text, add_special_tokens=kind == 0))
]
tokens, kinds, indices, positions = torch.tensor([rows]).unbind(2)
paper_vector = model(tokens, token_type_ids=kinds, entity_position_ids=indices, position_ids=positions).pooler_output
```

`AutoModelForMaskedLM` takes the same input and scores the vocabulary. For text alone,
`SentenceTransformer(FOLDER, trust_remote_code=True)` gives the same vectors.

## Limits

The model has learnt real people's names and where they worked, and it will also pair them wrongly. Do not treat its
predictions about a person as facts. The licences of its training data apply to it.
"""


def write_card(folder: Path, config: ModelConfig, result: Json) -> None:
    """Write the card of a trained model. `result` is what `pretrain` returns."""
    schedule, start = result["schedule"], result["started_from"] or "random weights"
    phases = ", ".join(f"{count:,} on {phase}" for phase, count in schedule["steps"].items() if count)
    passages = f" and {result['passages']:,} passages of full texts" if result["passages"] else ""
    history = (
        f"oag trained it from {start} on shards of {result['train_papers']:,} papers{passages}, with up to "
        f"{schedule['length']} tokens each and {result['tokens']:,} in all. Training steps, of "
        f"{schedule['batch_size']:,} papers each: {phases}. `curves.json` has the losses during training, and "
        f"`manifest.json` names the data and settings.\n\n{ADAPTER if config.adapter_size else WHOLE_NETWORK}"
    )
    if "by_type" in result:
        history += "\n\n| Masked tokens of validation papers | Count | Loss, nats | Unigram of that type |"
        history += "\n|---|---|---|---|"
        for kind, scores in (result["by_type"] | {"all": result}).items():
            losses = f"{scores['validation_loss']:.2f} | {scores['typed_unigram_loss']:.2f}"
            history += f"\n| {kind} | {scores['masked_tokens']:,} | {losses} |"
    _write(folder, config, history)


def write_imported_card(folder: Path, config: ModelConfig, name: str, version: int) -> None:
    """Write the card of a model that was converted from the CogDL checkpoint `name`."""
    history = (
        f"oag converted it from `{name}`, a checkpoint of version {version} in CogDL's layout, and did not train or "
        "score it. `pooler_output` is that of its own pooler, on the first token. CogDL's `position_ids` and "
        "`position_ids_second` are `entity_position_ids` and `position_ids` here."
    )
    _write(folder, config, history)


def _write(folder: Path, config: ModelConfig, history: str) -> None:
    """Write the model card, `README.md`, with `history` between the standard introduction and the usage notes."""
    task = "feature-extraction" if config.adapter_size else "fill-mask"
    opening = INTRODUCTION.format(config=config, task=task, order="Pre-LN" if config.pre_norm else "Post-LN")
    (folder / "README.md").write_text(f"{opening}\n{history}\n{USAGE}", encoding="utf-8")
