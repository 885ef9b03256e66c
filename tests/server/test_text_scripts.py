"""Text search in scripts without spaces, or with combining vowels."""

from regio_server.context.request_context import RequestContext
from regio_server.images.filters import ImageFilter, build_filter_parameters
from regio_server.search.full_text_search import find_text_matches
from regio_sql.migrate import MIGRATIONS
from tests.synthetic_photos import build_xmp, build_xmp_bag, encode_image, render_scene

CAPTIONS = {
    "shanghai": "我们在上海的婚礼",
    "seaside": "早上在海边散步",
    "comma": "晚上，海很安静",  # noqa: RUF001
    "tokyo": "東京タワーでiPhoneを買った",
    "kyoto": "京都の東にあるｶﾞｰﾃﾞﾝ",
    "seoul": "서울에서 찍은 Canon사진",
    "ulsan": "울산 서쪽",
    "phuket": "ไปเที่ยวทะเลภูเก็ต",
    "forest": "เดินป่า",
    "ram": "राम की शादी",
    "rome": "रोम में आराम, रामू के साथ",
    "chennai": "சென்னையில் மழை",
    "arabic": "مُحَمَّد في البيت",
}
FILE_NAMES = ["कमल.jpg", "कोमल.jpg", "부산여행.jpg"]
EXPECTED_KEYS = {
    "上海": ["shanghai"],
    "海": ["comma", "seaside", "shanghai"],
    "婚礼 上海": ["shanghai"],
    "海上": [],
    "東京": ["tokyo"],
    "iphone タワー": ["tokyo"],
    "ガーデン": ["kyoto"],
    "서울": ["seoul"],
    "canon 사진": ["seoul"],
    "ทะเล": ["phuket"],
    "ป่า": ["forest"],
    "ปา": [],
    "राम": ["ram"],
    "रोम": ["rome"],
    "சென்னை": ["chennai"],
    "محمد": ["arabic"],
    "कमल": ["कमल.jpg"],
    "여행": ["부산여행.jpg"],
}


def encode_with_xmp(properties):
    return encode_image(render_scene("odd", 0)[0][::4, ::4], "JPEG", xmp=build_xmp(properties))


def upload_captions(photos):
    files = {
        key: encode_with_xmp(build_xmp_bag("dc:description", CAPTIONS[key])) for key in CAPTIONS
    }
    photos.upload(files | dict.fromkeys(FILE_NAMES, encode_with_xmp("")))


def find_text(app, photos, query):
    with RequestContext(app, "test").open_read_transaction(photos.name) as (session, collection):
        values = build_filter_parameters(session, collection.vocabulary, ImageFilter())
        return find_text_matches(session, query, values, set(), 20)


def assert_expected_keys(app, photos):
    assert {
        query: sorted(photos.image(match.image_id).key for match in find_text(app, photos, query))
        for query in EXPECTED_KEYS
    } == EXPECTED_KEYS
    assert [match.is_whole for match in find_text(app, photos, "부산여행")] == [True]


def test_a_term_finds_only_the_texts_that_contain_it(app, photos):
    upload_captions(photos)
    assert_expected_keys(app, photos)


def test_a_hit_names_only_the_fields_that_contain_a_term(photos):
    properties = build_xmp_bag("dc:title", "海上") + build_xmp_bag("dc:description", "在上海")
    photos.upload({"上.jpg": encode_with_xmp(properties)})
    assert [hit.mentioned_in for hit in photos.search("上海")] == [["caption"]]


def test_the_migration_tokenizes_stored_text(app, photos, sql):
    upload_captions(photos)
    for image in photos.images():
        old_name = {"कमल.jpg": "कमल", "कोमल.jpg": "क मल"}.get(image.key, image.key.split(".")[0])
        sql.execute(
            "UPDATE regio_store.images SET words = '', folded_name = %s WHERE id = %s",
            [old_name, image.id],
        )
    (migration,) = (file for file in MIGRATIONS if file.name.endswith("_text_tokens.sql"))
    sql.execute(migration.read_bytes())
    assert_expected_keys(app, photos)
