format: 1
description: A model with my own prompt.
strategy: llm
prompt: my-prompt
# registry: calibrated
# tools: [inspect_traits, look_up_synthesizer]
# settings: {votes: 5}
