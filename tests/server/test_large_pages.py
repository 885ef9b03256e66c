from regio_api.limits import MAX_MESSAGE_BYTES
from regio_api.v1.images_pb2 import ListImagesRequest
from tests.synthetic_photos import generate_photo


def test_large_metadata_ends_a_page_early_and_loses_no_photo(photos, sql):
    photos.upload({f"{seed}": generate_photo("odd", seed) for seed in range(5)})
    ids = [image.id for image in photos.images()]
    update = "UPDATE regio_store.images SET metadata = jsonb_build_object('a', repeat('x', %s))"
    # The total exceeds MAX_MESSAGE_BYTES, as the metadata of 200 photos can.
    sql.execute(f"{update} WHERE id = ANY(%s)", [MAX_MESSAGE_BYTES // 5 + 1, ids])

    assert [image.id for image in photos.images()] == ids
    assert sorted(hit.id for hit in photos.search(like=ids[0])) == ids
    request, newest = ListImagesRequest(collection=photos.name, newest_first=True), []
    while request.page_token or not newest:
        page = photos._connection.images.ListImages(request)
        newest += [image.id for image in page.images]
        request.page_token = page.next_page_token
    assert newest == ids[::-1]
    photos.remove(*ids)
