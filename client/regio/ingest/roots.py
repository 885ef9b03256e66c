"""A collection's roots, which give files their keys and store the exclusions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from regio.errors import NotFoundError
from regio.ingest.exclusions import ExclusionMatcher, compile_patterns, resolve_exclusion
from regio.ingest.sources.base import is_subpath
from regio.ingest.targets import ScanTarget
from regio.ingest.upload_stream import RemoteCollection
from regio_api.paths import escape_path, unescape_path
from regio_api.v1.ingest_pb2 import CreateRootRequest, ListRootsRequest, UpdateExclusionsRequest


class CollectionRoots:
    """A file belongs to its innermost root, so indexing a parent directory adds no duplicates."""

    def __init__(self, remote: RemoteCollection) -> None:
        self._remote = remote
        request = ListRootsRequest(collection=remote.collection)
        roots = remote.connection.call_unary(remote.connection.ingest.ListRoots, request).roots
        self._names_by_location = {root.location: root.name for root in roots}
        self._patterns = {root.name: list(map(unescape_path, root.exclusions)) for root in roots}
        self.exclusions = self._compile_exclusions()

    @property
    def directories(self) -> list[str]:
        return [unescape_path(location) for location in self._names_by_location]

    @property
    def locations(self) -> dict[str, str]:
        """Each root's location, by name."""
        return {name: unescape_path(location) for location, name in self._names_by_location.items()}

    @property
    def patterns(self) -> dict[str, list[str]]:
        """The exclusion patterns of each root that has any, by name."""
        return {name: patterns for name, patterns in self._patterns.items() if patterns}

    def add_targets(self, targets: Iterable[ScanTarget]) -> None:
        """Create a root for each of `targets` that is not under an existing root."""
        connection = self._remote.connection
        for location in sorted({escape_path(target.directory) for target in targets}):
            if not any(is_subpath(location, existing) for existing in self._names_by_location):
                request = CreateRootRequest(collection=self._remote.collection, location=location)
                root = connection.call_unary(connection.ingest.CreateRoot, request).root
                self._names_by_location[root.location] = root.name

    def build_key(self, path: str) -> str:
        location = escaped_path = escape_path(path)
        while location and location not in self._names_by_location:
            location = location.rpartition("/")[0]
        return self._names_by_location[location] + escaped_path[len(location) :]

    def list_key_prefixes(self, target: ScanTarget) -> list[str]:
        """Return the key prefixes of the files at or under `target`."""
        path, separator = escape_path(target.path), "/" if target.path == target.directory else ""
        return [
            f"{name}/" if is_subpath(location, path) else name + path[len(location) :] + separator
            for location, name in self._names_by_location.items()
            if is_subpath(location, path) or is_subpath(path, location)
        ]

    def add_exclusions(self, texts: Sequence[str], directories: Sequence[str]) -> None:
        """Store `texts`, as given to `--exclude` for `directories`, which must be under roots."""
        additions = defaultdict(list)
        for text in texts:
            for location, pattern in resolve_exclusion(text, directories, self.directories):
                additions[self._names_by_location[escape_path(location)]].append(pattern)
        for name, patterns in additions.items():
            self.append_patterns(name, patterns)

    def append_patterns(self, name: str, patterns: list[str]) -> None:
        compile_patterns(patterns)  # A stored pattern that is invalid would fail every scan.
        if self._patterns.get(name, [])[-len(patterns) :] != patterns:
            self._update_patterns(name, add=patterns)

    def remove_exclusion(self, text: str, root: str | None) -> None:
        """Remove the pattern `text`, and the pattern that the path `text` was stored as."""
        resolved = set(resolve_exclusion(text, self.directories, self.directories))
        removals = {
            name: [
                pattern
                for pattern in patterns
                if pattern == text or (self.locations[name], pattern) in resolved
            ]
            for name, patterns in self.patterns.items()
            if root in (None, name)
        }
        if not any(removals.values()):
            owner = "no root has the" if root is None else f"root {root!r} has no"
            raise NotFoundError(f"{owner} exclusion {text!r}; `regio exclusions list` shows them")
        for name, patterns in removals.items():
            if patterns:
                self._update_patterns(name, remove=patterns)

    def _update_patterns(
        self, name: str, add: Sequence[str] = (), remove: Sequence[str] = ()
    ) -> None:
        connection = self._remote.connection
        request = UpdateExclusionsRequest(
            collection=self._remote.collection,
            root=name,
            add=map(escape_path, add),
            remove=map(escape_path, remove),
        )
        response = connection.call_unary(connection.ingest.UpdateExclusions, request)
        self._patterns[name] = list(map(unescape_path, response.exclusions))
        self.exclusions = self._compile_exclusions()

    def _compile_exclusions(self) -> ExclusionMatcher:
        locations = self.locations
        return ExclusionMatcher(
            {locations[name]: patterns for name, patterns in self.patterns.items()}
        )
