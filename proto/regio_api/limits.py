"""API limits that both the client and the server need."""

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_FILE_BYTES = 256 * 2**20
MAX_SIDECAR_BYTES = 8 * 2**20
MAX_PAGE_SIZE = 1000
MAX_HITS = 10000  # of a search, over all its pages
MAX_PAGE_BYTES = MAX_MESSAGE_BYTES // 4  # photos with large metadata end a page early

FILE_TOO_LARGE_MESSAGE = f"the file is past the limit of {MAX_FILE_BYTES // 2**20} MiB"

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    # Keepalive pings during a call detect a connection that was dropped without a reset.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # the minimum that a server accepts
)
