"""The model as one case sees it. A call's worst cost is logged first, and then its reply."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from synthony_eval.agents.protocol import ReportedCall
from synthony_eval.benchmark.cases import Case
from synthony_eval.errors import StorageError, SynthonyError
from synthony_eval.llm.chat import Model, Reply, Request, Usage
from synthony_eval.llm.client import ClientEvent
from synthony_eval.llm.secrets import HIDDEN
from synthony_eval.llm.settings import KEY_LIKE
from synthony_eval.runs.records import Call, Charge, Reservation, Slot, Spend
from synthony_eval.runs.run_log import RunLog


@dataclass
class Samples:
    """Numbers the identical requests of one case, so that each is a sample of its own."""

    _asked: list[Request] = field(default_factory=list)

    def number(self, request: Request) -> Request:
        earlier = self._asked.count(request)
        self._asked.append(request)
        return request.model_copy(update={"sample": earlier}) if earlier else request


@dataclass
class Recorder:
    """Logs each call of one case before the agent sees its reply, and replays those logged."""

    model: Model
    log: RunLog
    slot: Slot
    spend: Spend = field(default_factory=Spend)
    fault: Exception | None = None
    """Kept here, so that an agent which swallows the error is still not scored on an outage."""
    abandoned: bool = False
    """The agent cancelled a call."""
    _samples: Samples = field(default_factory=Samples)

    async def complete(self, request: Request) -> Reply:
        request = self._samples.number(request)
        reply = self.log.replay(self.slot, request)
        if reply is None:
            case, repeat = self.slot
            try:
                reply = await self.model.complete(request)
                self.log.append(Call(case=case, repeat=repeat, request=request, reply=reply))
            except Exception as error:
                is_ours = isinstance(error, SynthonyError)
                self.fault = error if is_ours else SynthonyError(f"The call failed: {error!r}")
                raise
            except asyncio.CancelledError:
                self.abandoned = True
                raise
            finally:
                self.log.retrying.discard(self.slot)
        self.spend = self.spend.plus(reply)
        return reply

    def add_event(self, event: ClientEvent) -> None:
        """Log a client's retry, reservation or charge under this case.

        Raises:
            StorageError: A reservation could not be written. The client then sends nothing.
        """
        case, repeat = self.slot
        if event.kind == "retry":
            self.log.retrying.add(self.slot)
        elif event.kind == "reserve":
            self.log.append(Reservation(case=case, repeat=repeat, at_most=event.at_most or 0.0))
        elif event.kind == "charge":
            cost, at_most = event.cost, event.at_most
            line = Charge(case=case, repeat=repeat, cause=event.message, cost=cost, at_most=at_most)
            self.spend = self.spend.plus_charge(line)
            # The case's own line meets the same full disk, and stops the run.
            with suppress(StorageError):
                self.log.append(line)

    def add_reported(self, calls: Sequence[ReportedCall], shown: Case, seconds: float) -> None:
        """Log the calls that the agent made with its own client, which share the case's time."""
        case, repeat = self.slot
        for reported in calls:
            call = ReportedCall.model_validate(_without_keys(reported.model_dump()))
            inputs, outputs = call.input_tokens, call.output_tokens
            is_counted = inputs is not None and outputs is not None
            request = Request(messages=call.messages, candidates=shown.candidates, seed=shown.seed)
            reply = Reply(
                message={"role": "assistant", "content": call.reply},
                text=call.reply,
                usage=Usage(input_tokens=inputs, output_tokens=outputs) if is_counted else None,
                cost=call.cost,
                seconds=seconds / len(calls),
            )
            self.log.append(
                Call(case=case, repeat=repeat, request=request, reply=reply, reported=True)
            )
            self.spend = self.spend.plus(reply)


def _without_keys(value: object) -> object:
    """Return JSON data with nothing like a provider's key in its texts."""
    if isinstance(value, dict):
        return {name: _without_keys(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_keys(item) for item in value]
    return KEY_LIKE.sub(HIDDEN, value) if isinstance(value, str) else value
