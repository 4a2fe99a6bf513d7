"""Write a run's training curves as TensorBoard events."""

from importlib.util import find_spec
from pathlib import Path

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import remove_tree


class CurveWriter:
    """Writes TensorBoard events, starting with the `curves` so far.

    It replaces any earlier events, so that the steps that a resumed run repeats appear only once. If tensorboardX is
    not installed it writes nothing, but the checkpoint still has the curves.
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
        """Write one training step's metrics, `point["figures"]`, as a TensorBoard event."""
        if self._writer:
            from tensorboardX.proto.event_pb2 import Event

            values = [{"tag": tag, "simple_value": value} for tag, value in point["figures"].items()]
            self._writer.write_event(Event(wall_time=point["time"], step=point["step"], summary={"value": values}))
            self._writer.flush()
