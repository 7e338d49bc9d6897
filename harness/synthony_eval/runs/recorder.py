"""Numbers identical requests. `SampledModel` replaces this."""

from dataclasses import dataclass, field

from synthony_eval.llm.chat import Request


@dataclass
class Samples:
    """Numbers the identical requests of one case, so that each is a sample of its own."""

    _asked: list[Request] = field(default_factory=list)

    def number(self, request: Request) -> Request:
        earlier = self._asked.count(request)
        self._asked.append(request)
        return request.model_copy(update={"sample": earlier}) if earlier else request
