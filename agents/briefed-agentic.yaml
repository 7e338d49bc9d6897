format: 1
description: A model with the brief of briefed, which looks up traits and past results with tools.
strategy: llm
prompt: briefed-agentic
tools: [inspect_traits, look_up_mean_scores, nearest_tables]
settings:
  tool_turns: 4
