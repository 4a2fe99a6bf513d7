"""`oag model`: the commands that use a trained model."""

from oag.cli.model import classifiers, entities, evaluate, importing, vectors
from oag.cli.options import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("model", help="use a model: embed, rank, generate, fine-tune, evaluate and more")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for module in (vectors, entities, classifiers, evaluate, importing):
        module.register(actions)
