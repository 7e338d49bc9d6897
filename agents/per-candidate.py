"""Asks about each candidate in turn: `synthony-eval run --agent per-candidate --model NAME`."""

from pydantic import BaseModel, ValidationError

from synthony_eval import Answer, Case, Model, Request, render_prompt


class Forecast(BaseModel):
    value: float


async def rank(case: Case, model: Model) -> Answer:
    briefing, _ = render_prompt("briefed", case)
    [table] = render_prompt("parts/case", case)
    values = {}
    for name in case.candidates:
        question = f'What value will {name} reach, from 0 to 1? Reply with only {{"value": ...}}.'
        messages = briefing, {"role": "user", "content": f"{table['content']}\n\n{question}"}
        request = Request(messages=messages, seed=case.seed, response_schema=Forecast)
        reply = await model.complete(request)
        try:
            values[name] = Forecast.model_validate_json(reply.text).value
        except ValidationError:
            return Answer(None, error=f"The model gave no value for {name}.")
    return Answer(case.rank_by(values))
