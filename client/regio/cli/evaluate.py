"""regio evaluate."""

import hashlib
import secrets
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext, ProfileOption
from regio.cli.output import open_progress_bar, print_failures, print_json, print_line, print_table
from regio.errors import InvalidError

if TYPE_CHECKING:
    from regio import Collection
    from regio.evaluation.retrieval import RetrievalMetrics


def evaluate(
    context: CommandContext,
    folder: Annotated[
        Path | None, typer.Argument(help="A directory with one subdirectory per category.")
    ] = None,
    coco: Annotated[
        Path | None, typer.Option(help="Score the collection against this COCO file instead.")
    ] = None,
    profile: ProfileOption = None,
    train: Annotated[
        Path | None, typer.Option(help="Train on this set first; its photos are not queried.")
    ] = None,
    k: Annotated[list[int] | None, typer.Option(min=1, help="Cutoffs for precision@k.")] = None,
    out: Annotated[Path, typer.Option(help="The plot's file.")] = Path("precision-recall.png"),
) -> None:
    """Evaluate search by example on a directory, or text search and boxes on a COCO file."""
    if coco and not (folder or profile or train or k):
        return _evaluate_coco(context, coco)
    if coco or not folder:
        raise InvalidError("give a folder of categories, or --coco FILE alone")
    return _evaluate_example_search(context, folder, profile, train, k or [30, 40, 50], out)


def _evaluate_coco(context: CommandContext, path: Path) -> None:
    from regio.evaluation import detection, ground_truth

    with context.open_collection() as photos, open_progress_bar() as bar:
        truth = ground_truth.read_ground_truth(path, photos.images())
        metrics_by_category = detection.evaluate_detection(photos, truth, bar)
    mean_metrics = detection.average_metrics(list(metrics_by_category.values()))
    if context.as_json:
        return print_json(
            {
                "photos": len(truth.image_ids),
                "mean": mean_metrics,
                "categories": metrics_by_category,
            }
        )
    rows = [
        (name, len(truth.boxes[name]), metrics) for name, metrics in metrics_by_category.items()
    ]
    return print_table(
        ("category", "photos", *vars(mean_metrics)),
        (
            (
                name,
                count,
                *("-" if value is None else f"{value:.3f}" for value in vars(metrics).values()),
            )
            for name, count, metrics in (*rows, ("(mean)", len(truth.image_ids), mean_metrics))
        ),
    )


def _evaluate_example_search(
    context: CommandContext,
    directory: Path,
    profile: ProfileOption,
    training_path: Path | None,
    ks: list[int],
    output_path: Path,
) -> None:
    """Report each search method's precision at `ks`, using a temporary collection."""
    from regio.cli.precision_recall_plot import plot_precision_recall
    from regio.collection import SEARCH_METHODS
    from regio.evaluation import retrieval
    from regio.training import list_photos_by_category, read_training_set

    if sum(len(paths) > 1 for paths in list_photos_by_category(directory).values()) < 2:
        raise InvalidError(f"{directory} needs two subfolders or more, each with several photos")
    training_hashes = (
        {_hash_file(path) for path, _ in read_training_set(training_path).examples}
        if training_path
        else set()
    )
    with context.open_client() as client, open_progress_bar() as bar, ExitStack() as stack:
        name = f"evaluation-{secrets.token_hex(4)}"
        photos = client.collection(name, create=True, profile=profile, progress=bar)
        stack.callback(client.delete_collection, name)
        if training_path:
            print_failures(photos.train(training_path, progress=bar).failed)
        print_failures(photos.index(directory, progress=bar).failed)
        categories, queries = _select_evaluation_queries(photos, training_hashes)
        results = {
            method: retrieval.evaluate_retrieval(photos, categories, queries, method, ks, bar)
            for method in SEARCH_METHODS
        }
    if context.as_json:
        print_json({"queries": len(queries), "methods": results})
    else:
        header = "method", *(f"P@{k}" for k in dict.fromkeys(ks)), "mAP"
        print_table(
            header, (_format_metrics_row(method, metrics) for method, metrics in results.items())
        )
    # Plot last, so that the metrics are printed even if `output_path` cannot be written.
    plot_precision_recall(
        retrieval.RECALL_LEVELS,
        {method: metrics.curve for method, metrics in results.items()},
        output_path,
    )
    if not context.as_json:
        print_line(f"{len(queries):,} queries. The precision-recall curves are in {output_path}.")


def _format_metrics_row(method: str, metrics: "RetrievalMetrics") -> list[str]:
    values = *metrics.precision.values(), metrics.mean_average_precision
    return [method, *(f"{value:.3f}" for value in values)]


def _select_evaluation_queries(
    photos: "Collection", training_hashes: set[bytes]
) -> tuple[dict[int, str], list[int]]:
    images = [image for image in photos.images() if image.key.count("/") > 1]
    categories = {image.id: image.key.split("/")[1] for image in images}
    category_sizes = Counter(categories.values())
    queries = [
        image.id
        for image in images
        if category_sizes[categories[image.id]] > 1
        and not (training_hashes and _hash_file(Path(image.path or "")) in training_hashes)
    ]
    if not queries:
        raise InvalidError("no photo is left to be a query; some must not be among --train's")
    return categories, queries


def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
