"""The calls of CogDL's OAG-BERT, with its names for them, and its way of laying out and cutting the input."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from oag.errors import InputError
from oag.training.data.batches import length_of, pack
from oag.training.data.spans import Span
from oag.training.inference.beams import search
from oag.training.inference.predictor import Blank, Reader
from oag.training.inference.ranking import decode
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.model.vocabulary import SPECIAL_TOKENS

SPAN_TYPES = ("TEXT", "AUTHOR", "VENUE", "AFF", "FOS")
GROUPS = {
    "text": EntityType.TEXT,
    "venue": EntityType.VENUE,
    "authors": EntityType.AUTHOR,
    "concepts": EntityType.FIELD,
    "affiliations": EntityType.AFFILIATION,
}
Names = Sequence[str]


class Bert(nn.Module):
    def __init__(self, model: OagBert) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: Tensor,
        token_type_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        output_all_encoded_layers: bool = False,
        checkpoint_activations: bool = False,
        position_ids: Tensor | None = None,
        position_ids_second: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The tokens' vectors, and the pooler's output or, in a model without one, their mean."""
        if output_all_encoded_layers or (attention_mask is not None and attention_mask.shape != input_ids.shape):
            raise InputError("only the last layer is offered, and only with one attention mask value for each token")
        states, real = self.model.padded_states(
            input_ids, attention_mask, token_type_ids, position_ids, position_ids_second
        )
        return states, self.model.pooled(states, real)


class CogdlModel(nn.Module):
    def __init__(self, model: OagBert, tokenizer: Tokenizer) -> None:
        from transformers import PreTrainedTokenizerFast

        super().__init__()
        special: Any = SPECIAL_TOKENS
        self.tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(tokenizer.to_str()), **special)
        self._reader, self.bert = Reader(model, tokenizer), Bert(model)
        self.cpu().eval()  # Scripts make their tensors on the CPU, and move the model themselves.

    def forward(self, *arguments: Any, masked_lm_labels: Tensor | None = None, **options: Any) -> Any:
        """Called as version 1 is, what `bert` gives. With second positions or labels, the logits or their loss."""
        states, pooled = self.bert(*arguments, **options)
        if masked_lm_labels is None and options.get("position_ids_second") is None:
            return states, pooled
        model = self.bert.model
        if masked_lm_labels is None:
            return model.head(states, model.embeddings.tokens.weight)
        return model.token_losses(states[masked_lm_labels >= 0], masked_lm_labels[masked_lm_labels >= 0]).mean()

    def _spans(self, texts: Sequence[Any], room: int, prompt: str) -> list[tuple[str, str, Span]]:
        """Each with its group and its text. `room` is spent in order, so a long abstract evicts all the rest."""
        title, abstract, venue, authors, concepts, affiliations = texts
        given = {"venue": [venue], "authors": authors, "concepts": concepts, "affiliations": affiliations}
        spans = []
        for group, text, pieces in [
            ("text", title + abstract, [title, abstract, prompt]),
            *((group, name, [name]) for group, names in given.items() for name in names),
        ]:
            spelt = [token for piece in pieces for token in self.tokenizer.encode(piece, add_special_tokens=False)]
            if tokens := spelt[:room]:
                spans.append((group, text, Span(GROUPS[group], tokens)))
                room -= len(tokens)
        return spans

    def _blank(self, texts: Sequence[Any], span_type: str, length: int, max_length: int, prompt: str) -> Blank:
        if span_type not in SPAN_TYPES:
            raise InputError(f"decode_span_type must be one of {', '.join(SPAN_TYPES)}, not {span_type!r}")
        spans = self._spans(texts, self._room(max_length, length), prompt)
        return Blank([span for _, _, span in spans], EntityType(SPAN_TYPES.index(span_type)))

    def _room(self, max_length: int, masks: int) -> int:
        if (room := min(max_length, self.bert.model.config.max_position_embeddings) - masks) < 0:
            raise InputError(f"a span of {masks} tokens is longer than the whole input may be")
        return room

    def build_inputs(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span_length: int = 0,
        max_seq_length: int = 512, mask_propmt_text: str = "",
    ) -> tuple[list[int], list[int], list[int], list[int], list[int], list[int], list[int], int]:  # fmt: skip
        """Token ids, the attention mask, types, labels, both positions, where the masks are, and the count of spans."""
        texts, masks = (title, abstract, venue, authors, concepts, affiliations), decode_span_length
        blank = self._blank(texts, decode_span_type, masks, max_seq_length, mask_propmt_text)
        if not (spans := blank.filled([self._reader.speller.mask] * masks) if masks else blank.before):
            return [], [], [], [], [], [], [], 0
        inputs, size = pack([spans]), length_of(spans)
        labels = [-1] * blank.start + [self.tokenizer.cls_token_id] * masks
        return (
            inputs.tokens.tolist(), [1] * size, inputs.types.tolist(), labels, inputs.entity_positions.tolist(),
            inputs.token_positions.tolist(), list(range(blank.start, size)), len(spans),
        )  # fmt: skip

    def encode_paper(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span_length: int = 0,
        max_seq_length: int = 512, mask_propmt_text: str = "", reduction: str = "first",
    ) -> dict[str, list[dict[str, Any]]]:  # fmt: skip
        """The vectors of the text and of each entity, read together. One that is empty or cut away has no item."""
        texts, masks = (title, abstract, venue, authors, concepts, affiliations), decode_span_length
        built = self.build_inputs(*texts, decode_span_type, masks, max_seq_length, mask_propmt_text)
        items: dict[str, list[dict[str, Any]]] = {group: [] for group in GROUPS}
        if not built[0]:
            return items
        ids, types, spans, places = (torch.tensor([built[at]], device=self._reader.device) for at in (0, 2, 4, 5))
        (states,), pooled = self.bert(ids, types, position_ids=spans, position_ids_second=places)
        for group, text, span in self._spans(texts, self._room(max_seq_length, masks), mask_propmt_text):
            own, states = states[: len(span.tokens)], states[len(span.tokens) :]
            items[group].append(
                {
                    "originalText": text,
                    "inputText": self._text(span.tokens),
                    "type": group.upper(),
                    "tokens": self.tokenizer.convert_ids_to_tokens(span.tokens),
                    "token_ids": span.tokens,
                    "sequence_output": own,
                    "pooled_output": {"mean": own.mean(0), "max": own.amax(0)}.get(reduction, pooled),
                }
            )
        return items

    def calculate_span_prob(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span: str = "", force_forward: bool = False,
        max_seq_length: int = 512, mask_propmt_text: str = "", device: object = None, debug: bool = False,
    ) -> tuple[float, list[float]]:  # fmt: skip
        """The span's probability, and its tokens' log-probabilities in the order of decoding."""
        texts = (title, abstract, venue, authors, concepts, affiliations)
        tokens = tuple(self.tokenizer.encode(decode_span, add_special_tokens=False))
        blank = self._blank(texts, decode_span_type, len(tokens), max_seq_length, mask_propmt_text)
        ((found,),) = decode(self._reader, [blank], [tokens], left_to_right=force_forward)
        return math.exp(found.score), found.steps

    def decode_beamsearch(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span_length: int = 0, beam_width: int = 16,
        force_forward: bool = False, max_seq_length: int = 512, mask_propmt_text: str = "", device: object = None,
        debug: bool = False,
    ) -> list[tuple[str, float]]:  # fmt: skip
        """Spans of that length with their probabilities, the likeliest first."""
        texts = (title, abstract, venue, authors, concepts, affiliations)
        blank = self._blank(texts, decode_span_type, decode_span_length, max_seq_length, mask_propmt_text)
        (found,) = search(self._reader, [(blank, decode_span_length)], beam_width, force_forward)
        return [(self._text(tokens), math.exp(score)) for tokens, score in found.items()]

    def _text(self, tokens: Sequence[int]) -> str:
        pieces = (self._reader.tokenizer.id_to_token(token) or SPECIAL_TOKENS["unk_token"] for token in tokens)
        return " ".join(pieces).replace(" ##", "")
