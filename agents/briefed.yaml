format: 1
description: A model that is told the scores, how each synthesizer works, and the table's traits.
strategy: llm
prompt: briefed
