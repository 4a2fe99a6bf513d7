"""An OAG-BERT with CogDL's interface, so that scripts written for CogDL run unchanged.

The names of the methods and arguments are CogDL's, including the misspelt `mask_propmt_text`. So are the layout and the
truncation of the input.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from oag.errors import InputError
from oag.training.data.batches import pack, token_count
from oag.training.data.spans import Span
from oag.training.inference.entities import MAX_BEAM_WIDTH
from oag.training.inference.generation import generate_names
from oag.training.inference.options import check_range
from oag.training.inference.predictor import Blank, Predictor
from oag.training.inference.ranking import decode
from oag.training.inference.titles import TitleSearch, generate_titles
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.model.vocabulary import UNKNOWN, special_tokens

SPAN_TYPES = ("TEXT", "AUTHOR", "VENUE", "AFF", "FOS")
"""CogDL's names for the entity types, in the order of `EntityType`."""
GROUPS = {
    "text": EntityType.TEXT,
    "venue": EntityType.VENUE,
    "authors": EntityType.AUTHOR,
    "concepts": EntityType.FIELD,
    "affiliations": EntityType.AFFILIATION,
}
"""The keys of `encode_paper`'s result, with their entity types."""
Names = Sequence[str]


class Bert(nn.Module):
    """The encoder with CogDL's signature, which scripts call as `model.bert`."""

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
        """Return the tokens' vectors and the pooled output, which is the paper's vector if there is no pooler."""
        if output_all_encoded_layers or (attention_mask is not None and attention_mask.shape != input_ids.shape):
            raise InputError("oag returns only the last layer, and needs one attention mask value for each token")
        positions = (position_ids, position_ids_second)  # The entity positions and the token positions.
        return self.model.encode_padded(input_ids, attention_mask, token_type_ids, *positions)


class CogdlModel(nn.Module):
    """The model that `oag.oagbert` returns."""

    def __init__(self, model: OagBert, tokenizer: Tokenizer) -> None:
        from transformers import PreTrainedTokenizerFast

        super().__init__()
        special: Any = special_tokens(tokenizer)
        self.tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(tokenizer.to_str()), **special)
        self._predictor, self.bert = Predictor(model, tokenizer), Bert(model)
        self.cpu().eval()  # Scripts make their tensors on the CPU, and move the model themselves.

    def forward(self, *arguments: Any, masked_lm_labels: Tensor | None = None, **options: Any) -> Any:
        """Return the masked loss if given labels, the logits if given second positions, and else `bert`'s output."""
        states, pooled = self.bert(*arguments, **options)
        if masked_lm_labels is None and options.get("position_ids_second") is None:
            return states, pooled
        model = self.bert.model
        if masked_lm_labels is None:
            return model.logits(states)
        return model.token_losses(states[masked_lm_labels >= 0], masked_lm_labels[masked_lm_labels >= 0]).mean()

    def _spans(self, parts: Sequence[Any], budget: int, prompt: str) -> list[tuple[str, str, Span]]:
        """Tokenize (title, abstract, venue, authors, concepts, affiliations) into (group, text, span) triples.

        A group is a key of `GROUPS`, such as `authors`. The token budget is spent in order, as in CogDL, so a long
        abstract leaves nothing for the entities.
        """
        title, abstract, venue, authors, concepts, affiliations = parts
        entities = {"venue": [venue], "authors": authors, "concepts": concepts, "affiliations": affiliations}
        items, spans = [("text", title + abstract, [title, abstract, prompt])], []
        items += [(group, name, [name]) for group, names in entities.items() for name in names]
        for group, text, pieces in items:
            encoded = [token for piece in pieces for token in self.tokenizer.encode(piece, add_special_tokens=False)]
            if tokens := encoded[:budget]:
                spans.append((group, text, Span(GROUPS[group], tokens)))
                budget -= len(tokens)
        return spans

    def _blank(self, parts: Sequence[Any], span_type: str, length: int, max_length: int, prompt: str) -> Blank:
        """Tokenize a paper's parts, leaving space at the end for an entity of `length` tokens to be predicted."""
        if span_type not in SPAN_TYPES:
            raise InputError(f"decode_span_type must be one of {', '.join(SPAN_TYPES)}, not {span_type!r}")
        spans = self._spans(parts, self._budget(max_length, length), prompt)
        return Blank([span for _, _, span in spans], EntityType(SPAN_TYPES.index(span_type)))

    def _budget(self, max_length: int, masks: int) -> int:
        """Return the number of tokens that are left for the paper beside `masks` masked tokens."""
        if (budget := min(max_length, self.bert.model.config.max_position_embeddings) - masks) < 0:
            raise InputError(f"a span of {masks} tokens exceeds the maximum length of the input")
        return budget

    def build_inputs(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span_length: int = 0,
        max_seq_length: int = 512, mask_propmt_text: str = "",
    ) -> tuple[list[int], list[int], list[int], list[int], list[int], list[int], list[int], int]:  # fmt: skip
        """Return the model's input for a paper followed by `decode_span_length` masks.

        The items are the token ids, the attention mask, the types, the labels, the entity positions, the token
        positions, the indices of the masks, and the number of spans.
        """
        parts, masks = (title, abstract, venue, authors, concepts, affiliations), decode_span_length
        blank = self._blank(parts, decode_span_type, masks, max_seq_length, mask_propmt_text)
        if not (spans := blank.fill([self._predictor.paper_tokenizer.mask] * masks) if masks else blank.context):
            return [], [], [], [], [], [], [], 0
        inputs, size = pack([spans]), token_count(spans)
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
        """Encode a paper, and return the tokens and vectors of its text and of each entity, as dictionaries.

        They are listed under `text`, `venue`, `authors`, `concepts` and `affiliations`. An entity that is empty or does
        not fit the input is left out.
        """
        parts, masks = (title, abstract, venue, authors, concepts, affiliations), decode_span_length
        inputs = self.build_inputs(*parts, decode_span_type, masks, max_seq_length, mask_propmt_text)
        items: dict[str, list[dict[str, Any]]] = {group: [] for group in GROUPS}
        if not inputs[0]:
            return items
        # The token ids, the types and the two positions, each as a batch of one.
        ids, types, spans, offsets = (torch.tensor([inputs[i]], device=self._predictor.device) for i in (0, 2, 4, 5))
        (states,), pooled = self.bert(ids, types, position_ids=spans, position_ids_second=offsets)
        for group, text, span in self._spans(parts, self._budget(max_seq_length, masks), mask_propmt_text):
            vectors, states = states[: len(span.tokens)], states[len(span.tokens) :]
            item = {
                "originalText": text,
                "inputText": self._detokenize(span.tokens),
                "type": group.upper(),
                "tokens": self.tokenizer.convert_ids_to_tokens(span.tokens),
                "token_ids": span.tokens,
                "sequence_output": vectors,
                "pooled_output": {"mean": vectors.mean(0), "max": vectors.amax(0)}.get(reduction, pooled),
            }
            items[group].append(item)
        return items

    def calculate_span_prob(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span: str = "", force_forward: bool = False,
        max_seq_length: int = 512, mask_propmt_text: str = "", device: object = None, debug: bool = False,
    ) -> tuple[float, list[float]]:  # fmt: skip
        """Return the probability of `decode_span`, and its tokens' log-probabilities in the order of decoding."""
        parts = (title, abstract, venue, authors, concepts, affiliations)
        tokens = tuple(self.tokenizer.encode(decode_span, add_special_tokens=False))
        blank = self._blank(parts, decode_span_type, len(tokens), max_seq_length, mask_propmt_text)
        ((decoding,),) = decode(self._predictor, [blank], [tokens], left_to_right=force_forward)
        return math.exp(sum(decoding.steps)), decoding.steps

    def decode_beamsearch(
        self, title: str = "", abstract: str = "", venue: str = "", authors: Names = (), concepts: Names = (),
        affiliations: Names = (), decode_span_type: str = "FOS", decode_span_length: int = 0, beam_width: int = 16,
        force_forward: bool = False, max_seq_length: int = 512, mask_propmt_text: str = "", device: object = None,
        debug: bool = False,
    ) -> list[tuple[str, float]]:  # fmt: skip
        """Generate spans of `decode_span_length` tokens, with their probabilities, the likeliest first."""
        parts = (title, abstract, venue, authors, concepts, affiliations)
        blank = self._blank(parts, decode_span_type, decode_span_length, max_seq_length, mask_propmt_text)
        (beams,) = generate_names(self._predictor, [(blank, decode_span_length)], beam_width, force_forward, None)
        return [(self._detokenize(tokens), math.exp(score)) for tokens, score in beams.items()]

    def generate_title(
        self, abstract: str = "", authors: Names = (), venue: str = "", affiliations: Names = (), concepts: Names = (),
        num_beams: int = 1, no_repeat_ngram_size: int = 3, num_return_sequences: int = 1, min_length: int = 10,
        max_length: int = 30, device: object = None, early_stopping: bool = False, debug: bool = False,
    ) -> list[tuple[str, float]]:  # fmt: skip
        """Generate titles with their log-probabilities, the likeliest first. This needs `oagbert-v2-lm`."""
        if not self.bert.model.config.has_pooler:
            raise InputError("generate_title needs an imported checkpoint that was trained for it: oagbert-v2-lm")
        check_range("num_beams", num_beams, 1, MAX_BEAM_WIDTH)
        check_range("num_return_sequences", num_return_sequences, 1)
        opening = [self.tokenizer.cls_token_id, self.tokenizer.mask_token_id, self.tokenizer.sep_token_id]
        budget = self._budget(self.bert.model.config.max_position_embeddings, len(opening))
        spans = [span for _, _, span in self._spans(("", abstract, venue, authors, concepts, affiliations), budget, "")]
        text = spans.pop(0).tokens if spans and spans[0].type == EntityType.TEXT else []
        search = TitleSearch(
            num_beams, no_repeat_ngram_size, num_return_sequences, min_length, max_length, early_stopping
        )
        titles = generate_titles(self.bert.model, [Span(EntityType.TEXT, opening + text), *spans], search)
        return [(self._detokenize(tokens), score) for tokens, score in titles]

    def _detokenize(self, tokens: Sequence[int]) -> str:
        """Convert token ids back to text, joining the pieces of each word."""
        pieces = (self._predictor.tokenizer.id_to_token(token) or UNKNOWN for token in tokens)
        if type(self._predictor.tokenizer.model).__name__ != "WordPiece":
            return str(self._predictor.tokenizer.decode(list(tokens), skip_special_tokens=False))
        return " ".join(pieces).replace(" ##", "")
