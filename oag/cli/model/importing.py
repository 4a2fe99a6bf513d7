"""`oag model import`: convert a checkpoint from CogDL's format to ours."""

import argparse

from oag.cli.options import Commands, add_command
from oag.graph.lake.locations import local_path, parse_out_folder
from oag.graph.lake.transfers import staging_folder


def register(actions: Commands) -> None:
    parser = add_command(actions, "import", run_import, "convert an OAG-BERT checkpoint released through CogDL")
    parser.add_argument("source", metavar="PATH", help="its zip file, or the folder that holds bert_config.json")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    text = "how a paper's vector is computed (default: pooler for a -sim checkpoint, and otherwise mean)"
    parser.add_argument("--pooling", choices=("mean", "pooler"), type=str.lower, help=text)


def run_import(args: argparse.Namespace) -> None:
    """Convert a CogDL checkpoint of OAG-BERT to oag's model format, and save it in `--out`."""
    from oag.training.model.cogdl_import import convert, save_imported

    out = parse_out_folder(args.out)
    imported = convert(local_path(args.source, "PATH"), args.pooling)
    with staging_folder(out) as local:
        save_imported(imported, local)
    config = imported.model.config
    print(f"Imported {config.num_hidden_layers} layers of width {config.hidden_size} to {out}")
