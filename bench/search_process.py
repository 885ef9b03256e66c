"""python search_process.py DATA PHOTOS: run each JSON query on stdin and print its latency in ms.

It uses only the client's documented API, so any version of Regio can run it. Photos are identified
by file name.
"""

import json
import sys
import time
from pathlib import Path

import regio


def main(data_directory: str, photo_directory: str) -> None:
    with regio.open(data_directory) as client:
        photos = client.collection("coco", create=True)
        photos.index(photo_directory)
        ids = {Path(image.key).name: image.id for image in photos.images()}
        for line in sys.stdin:
            query = json.loads(line)
            if "like" in query:
                query["like"] = ids[query["like"]]
            for field in query.keys() & {"relevant", "irrelevant"}:
                query[field] = [ids[name] for name in query[field]]
            start = time.perf_counter()
            photos.search(**query)
            print(1000 * (time.perf_counter() - start), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
