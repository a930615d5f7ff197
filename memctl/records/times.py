"""Times in records are RFC 3339 with an offset, so compare them as instants and never as strings."""

from datetime import date, datetime


def now() -> datetime:
    return datetime.now().astimezone()


def stamp(moment: datetime) -> str:
    """A time without a zone is local."""
    return (moment if moment.tzinfo else moment.astimezone()).isoformat(timespec="seconds")


def instant(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def day_of(at: str) -> date:
    """The day where it was said."""
    return date.fromisoformat(at[:10])
