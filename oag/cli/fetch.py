"""`oag fetch`: download the newest dumps into a landing folder."""

import argparse
from dataclasses import replace

from oag.cli.options import Commands, add_command, add_settings_flags
from oag.errors import InputError
from oag.fetch.settings import FETCHABLE, HOW_TO_OBTAIN
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import locate


def register(commands: Commands) -> None:
    parser = add_command(commands, "fetch", run, "download the newest dumps, and print the folder of each new delivery")
    parser.epilog = " ".join(f"{source} cannot be fetched. {advice}." for source, advice in HOW_TO_OBTAIN.items())
    text = f"any of {', '.join(FETCHABLE)} (default: those in fetch.sources)"
    parser.add_argument("sources", nargs="*", type=str.lower, metavar="SOURCE", help=text)
    parser.add_argument("--landing", metavar="DIR", help="the local folder that receives SOURCE/DELIVERY")
    text = "fetch only the works of OpenAlex that match, such as institutions.id:I27837315; may repeat"
    parser.add_argument("--filter", action="append", default=[], metavar="KEY:VALUE", help=text)
    text = "delete the old fetched deliveries that this lake does not need (default: delete none)"
    parser.add_argument("--lake", metavar="DIR", help=text)
    add_settings_flags(parser)


def run(args: argparse.Namespace) -> None:
    """Fetch the sources, and print the folder of each new delivery."""
    from oag.pipeline.fetching import fetch_sources
    from oag.pipeline.settings import load_settings

    # An empty filter, as from a shell variable that is not set, must not start a download of the whole snapshot.
    if not all(":" in text for text in args.filter):
        raise InputError("write --filter as KEY:VALUE, such as institutions.id:I27837315")
    overrides = [f"fetch.openalex_filter={','.join(args.filter)}"] if args.filter else []
    settings = load_settings(locate(args.config) if args.config else None, [*args.set, *overrides])
    if args.landing:
        settings = replace(settings, landing=locate(args.landing).absolute())
    if not (sources := list(dict.fromkeys(args.sources or settings.fetch.sources))):
        raise InputError(f"name a source to fetch: {', '.join(FETCHABLE)}")
    if args.filter and "openalex" not in sources:
        raise InputError("--filter applies only to openalex")
    for delivery in fetch_sources(sources, settings, Lake.at(args.lake) if args.lake else None):
        print(delivery, flush=True)
