format: 1
description: briefed, with each candidate's mean scores on the training tables.
strategy: llm
prompt: briefed-scores
