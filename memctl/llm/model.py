"""One model, whatever its back end: the room in its window, redaction, retries, and the reading of its replies."""

from dataclasses import replace
from time import sleep
from typing import Any

from memctl.base.text import clean
from memctl.base.tokens import count_tokens
from memctl.llm.backend import Backend, BadReply, Busy, CapReached, Reply, Request, TooLong
from memctl.llm.replies import Shape, read_json, read_text
from memctl.llm.spending import Charge, Meter, Spent

REPLY_TOKENS = 4096
MARGIN_TOKENS = 1024
# A reasoning model's thoughts count against the limit on its reply.
REASONING_TOKENS = 16_384
CHECK_TOKENS = 32
RETRY_WAITS = (1.0, 3.0)
LONGEST_WAIT = 60.0


class Model:
    """Safe to share between threads. One instance is one run, as far as the caps go."""

    def __init__(self, backend: Backend, meter: Meter) -> None:
        self.name = backend.name
        self._backend = backend
        self._meter = meter

    @property
    def window(self) -> int:
        return self._backend.info.window

    @property
    def room(self) -> int:
        """The tokens of input, instructions included, that fit beside the reply and a margin."""
        return self.window - self._reply_room - self._margin

    @property
    def spent(self) -> Spent:
        return self._meter.spent

    def price(self, tokens_in: int, tokens_out: int) -> float | None:
        """Work out a cost in US dollars. None if the model's price is unknown."""
        prices = self._backend.info.prices
        return prices and tokens_in * prices[0] + tokens_out * prices[1]

    def ask_text(self, system: str, user: str) -> str:
        return read_text(self._ask(system, user, None))

    def ask_json(self, system: str, user: str, shape: type[Shape]) -> Shape:
        """Ask for an object of this shape. A reply that cannot be read or mended is asked for once more."""
        schema = shape.model_json_schema()
        reply = self._ask(system, user, schema)
        try:
            return read_json(reply, shape)
        except BadReply as fault:
            again = f"{system}\n\nThis is a second try. {fault} Reply with only the JSON object, whole and valid."
            try:
                return read_json(self._ask(again, user, schema), shape)
            except TooLong:
                raise fault from None

    def check(self) -> None:
        """Make one tiny call, and raise a ModelError unless it is answered."""
        request = self._request("This is a connection test.", "Reply with the single word OK.", None)
        if not self._backend.info.reasons:
            request = replace(request, reply_limit=CHECK_TOKENS)
        # A small model rambles. Being cut off still shows that it answers.
        if (reply := self._with_retries(request)).ending != "cut":
            read_text(self._whole(reply))

    @property
    def _reply_room(self) -> int:
        return min(REPLY_TOKENS, self.window // 4)

    @property
    def _margin(self) -> int:
        return min(MARGIN_TOKENS, self.window // 8)

    def _ask(self, system: str, user: str, schema: dict[str, Any] | None) -> str:
        return self._whole(self._with_retries(self._request(system, user, schema)))

    def _whole(self, reply: Reply) -> str:
        if reply.ending == "cut":
            raise TooLong(f"The reply of {self.name} was cut off.")
        if reply.ending != "whole":
            raise BadReply(f"{self.name} {'refused' if reply.ending == 'refused' else 'broke off its reply'}.")
        return reply.text

    def _request(self, system: str, user: str, schema: dict[str, Any] | None) -> Request:
        from memctl.base.redaction import redact

        system, user = redact(clean(system)), redact(clean(user))
        tokens = count_tokens(system) + count_tokens(user)
        if tokens > self.window - self._reply_room:
            raise TooLong(f"A prompt of {tokens:,} tokens does not fit the {self.window:,} of {self.name}.")
        info, limit = self._backend.info, self._reply_room
        if info.reasons is not False:  # A model that we know nothing of may reason too.
            limit = max(limit, min(REASONING_TOKENS, self.window - tokens - self._margin))
        return Request(system, user, schema, tokens, min(limit, info.longest_reply or limit))

    def _with_retries(self, request: Request) -> Reply:
        waits = list(RETRY_WAITS)
        busy = None
        while True:
            try:
                return self._attempt(request)
            except CapReached as cap:
                # A cap that stops a retry must not hide the outage.
                raise busy or cap from None
            except Busy as error:
                busy = error
                if not waits or (busy.retry_after or 0) > LONGEST_WAIT:
                    raise
                usual = waits.pop(0)
                sleep(usual if busy.retry_after is None else busy.retry_after)

    def _attempt(self, request: Request) -> Reply:
        # A failed attempt keeps this estimate, because a provider may bill a prompt that it never answered.
        sent = request.tokens + self._backend.added_tokens(request)
        call = Charge(sent, 0, self.price(sent, 0))
        with self._meter.charge(call):
            reply = self._backend.complete(request)
            call.tokens_in = reply.tokens_in or sent
            call.tokens_out = reply.tokens_out or count_tokens(reply.text)
            call.cost = reply.cost or self.price(call.tokens_in, call.tokens_out)
        return reply
