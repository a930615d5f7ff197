"""Times in records are RFC 3339 with an offset, so compare them as instants and never as strings."""

from datetime import date, datetime, time

from memctl.base.errors import UsageError

NIGHTLY_TIME = "03:17"

Day = date | str | None  # A day as a caller gives it.


def now() -> datetime:
    """Read the clock, in the local zone."""
    return datetime.now().astimezone()


def stamp(moment: datetime) -> str:
    """Write a time as records hold it. One without a zone is local."""
    return (moment if moment.tzinfo else moment.astimezone()).isoformat(timespec="seconds")


def instant(at: str) -> float:
    """Read a record's time as seconds since the epoch."""
    return datetime.fromisoformat(at).timestamp()


def day_of(at: str) -> date:
    """Find the user's local day at a record's time, whatever zone that is written in."""
    return datetime.fromisoformat(at).astimezone().date()


def local_minute(at: str) -> str:
    """Write a record's time on the user's own clock, as YYYY-MM-DD HH:MM."""
    return f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M}"


def parse_day(given: Day, flag: str) -> date | None:
    """Read a day that was given for a flag."""
    if given is None or isinstance(given, date):
        return given.date() if isinstance(given, datetime) else given
    try:
        return datetime.fromisoformat(given.strip()).date()
    except ValueError:
        raise UsageError(f"{flag} cannot be {given!r}.", fix="Write the date as YYYY-MM-DD.") from None


def parse_time_of_day(text: str) -> time:
    """Read the value of `--at`."""
    try:
        return datetime.strptime(text, "%H:%M").time()
    except ValueError as error:
        raise UsageError(f"--at cannot be {text!r}.", fix="Give a time on the 24-hour clock, such as 03:17.") from error
