"""A run's curves, as events for TensorBoard."""

from importlib.util import find_spec
from pathlib import Path

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import remove_tree


class Board:
    """Writes the curves anew, so that nothing remains of the steps that a resumed run takes again.

    On a GPU node without tensorboardX it writes nothing. The curves are in the checkpoint all the same.
    """

    def __init__(self, folder: Path, curves: list[Json]) -> None:
        self._writer = None
        if find_spec("tensorboardX"):
            from tensorboardX.event_file_writer import EventsWriter

            remove_tree(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self._writer = EventsWriter(str(folder / "events"))
        for point in curves:
            self.add(point)

    def add(self, point: Json) -> None:
        if self._writer:
            from tensorboardX.proto.event_pb2 import Event

            values = [{"tag": tag, "simple_value": value} for tag, value in point["figures"].items()]
            self._writer.write_event(Event(wall_time=point["time"], step=point["step"], summary={"value": values}))
            self._writer.flush()
