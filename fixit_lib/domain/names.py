"""The names of the storage connections and of Fix It's own containers. Each job names its queue."""

from typing import Final, Literal

from fixit_lib.queueing.message import AccountName

Channel = Literal["email", "sms"]
Receiver = Literal["webhook", "teams"]
Language = Literal["en", "pt-BR"]

CHANNELS: Final[tuple[Channel, ...]] = ("email", "sms")

CONNECTIONS: Final[dict[AccountName, str]] = {
    "primary": "FixitStorage",
    "secondary": "FixitStorageSecondary",
}

PHOTOS: Final = "photos"
RECEIPTS: Final = "receipts"
JOURNAL: Final = "journal"
ERASURES: Final = "erasures"
