"""A model's README.md, in the form that the Hugging Face Hub shows."""

from pathlib import Path

from oag.graph.lake.layout import Json
from oag.training.model.model import ModelConfig

OPENING = """---
library_name: transformers
pipeline_tag: fill-mask
tags: [oag-bert, scientific-papers]
---

# OAG-BERT

An encoder of papers with their authors, venues, affiliations and fields, after Liu et al., *OAG-BERT: Towards a Unified
Backbone Language Model for Academic Knowledge Services* (KDD 2022). It has {config.num_hidden_layers} {order} layers of
width {config.hidden_size}, {config.vocab_size:,} tokens, and reads up to {config.max_position_embeddings} at once.
"""
USE = """
## Use

It needs torch and transformers. The code that `trust_remote_code` runs is the two Python files in this folder.

```python
import torch
from transformers import AutoModel, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER, trust_remote_code=True)
model = AutoModel.from_pretrained(FOLDER, trust_remote_code=True)
of_text = model(**tokenizer(["Query caching in graphs"], return_tensors="pt")).pooler_output

# With entities, each is a span of its own. The types are text 0, author 1, venue 2, affiliation 3 and field 4.
spans = [(0, "Query caching in graphs"), (2, "Graph Letters"), (1, "Wei Wang")]
rows = [
    (token, kind, index, place)
    for index, (kind, text) in enumerate(spans)
    for place, token in enumerate(tokenizer.encode(text, add_special_tokens=kind == 0))
]
tokens, kinds, indices, places = torch.tensor([rows]).unbind(2)
of_paper = model(tokens, token_type_ids=kinds, entity_position_ids=indices, position_ids=places).pooler_output
```

`AutoModelForMaskedLM` takes the same input and scores the vocabulary.

## Limits

It has learnt real people's names and where they worked, and will also pair them wrongly: what it predicts about a
person is no fact. The licences of its training data apply to it.
"""


def write_card(folder: Path, config: ModelConfig, result: Json, began: str | None) -> None:
    schedule = result["schedule"]
    phases = ", ".join(f"{count:,} on {phase}" for phase, count in schedule["steps"].items() if count)
    texts = f" and {result['passages']:,} passages of full texts" * bool(result["passages"])
    lines = [
        f"oag trained it from {began or 'random weights'} on {result['train_papers']:,} papers{texts}, at up to "
        f"{schedule['length']} tokens each and {result['tokens']:,} in all. Its steps, of {schedule['batch_size']:,} "
        f"papers each: {phases}. `curves.json` has its losses along the way, and `manifest.json` names its data and "
        "settings. `pooler_output` is the mean of the tokens' vectors."
    ]
    if "by_type" in result:
        lines += [
            "",
            "| Masked tokens of validation papers | Count | Loss, nats | Unigram of that type |",
            "|---" * 4 + "|",
        ]
        lines += [
            f"| {kind} | {one['masked_tokens']:,} | {one['validation_loss']:.2f} | {one['typed_unigram_loss']:.2f} |"
            for kind, one in (result["by_type"] | {"all": result}).items()
        ]
    _write(folder, config, "\n".join(lines))


def write_imported_card(folder: Path, config: ModelConfig, name: str, version: int) -> None:
    story = (
        f"oag converted it from `{name}`, a checkpoint of version {version} in CogDL's layout, and did not train or "
        "score it. `pooler_output` is that of its own pooler, on the first token. CogDL's `position_ids` and "
        "`position_ids_second` are `entity_position_ids` and `position_ids` here."
    )
    _write(folder, config, story)


def _write(folder: Path, config: ModelConfig, story: str) -> None:
    opening = OPENING.format(config=config, order="Pre-LN" if config.pre_norm else "Post-LN")
    (folder / "README.md").write_text(f"{opening}\n{story}\n{USE}", encoding="utf-8")
