"""Encodings of a message in an HTTP body: protobuf JSON, which the page uses, or binary."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from regio_api.limits import MAX_MESSAGE_BYTES
from regio_server.errors import InvalidArgumentError


@dataclass(frozen=True)
class MessageEncoding:
    media_type: str
    max_bytes: int
    parse: Callable[[bytes, Message], object]
    serialise: Callable[[Message], bytes | str]

    def parse_message(self, body: bytes, message_type: type[Message]) -> Message:
        message = message_type()
        try:
            self.parse(body, message)
        except (DecodeError, json_format.ParseError, UnicodeError) as error:
            expected = f"{message_type.DESCRIPTOR.name} as {self.media_type}"
            raise InvalidArgumentError(f"the body is not a {expected}: {error}") from None
        return message


JSON_ENCODING = MessageEncoding(
    "application/json",
    MAX_MESSAGE_BYTES * 4 // 3,  # photo bytes are base64-encoded
    json_format.Parse,
    partial(
        json_format.MessageToJson,
        indent=None,
        always_print_fields_with_no_presence=True,
        unquote_int64_if_possible=True,
    ),
)
BINARY_ENCODING = MessageEncoding(
    "application/x-protobuf",
    MAX_MESSAGE_BYTES,
    lambda body, message: message.ParseFromString(body),
    lambda message: message.SerializeToString(),
)


def select_encoding(content_type: str) -> MessageEncoding:
    return (
        JSON_ENCODING
        if content_type.partition(";")[0].strip().lower() == JSON_ENCODING.media_type
        else BINARY_ENCODING
    )
