"""`oag model`: the commands that use a trained model."""

from oag.cli.model import classifiers, entities, evaluate, importing, vectors
from oag.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "model", None, "use a model: embed, rank, generate, fine-tune, evaluate and more")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for module in (vectors, entities, classifiers, evaluate, importing):
        module.register(actions)
