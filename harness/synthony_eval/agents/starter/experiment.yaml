# Run it with: synthony-eval run experiment.yaml
format: 1
agents: [my-agent, my-rules, briefed, random, best-fixed]
suite: standard
split: train  # Keep the test split for when the prompt is settled.
sample: 42
repeats: 1
# With no models, the embedded one is used.
# models:
#   - openai/gpt-6-luna
#   - name: openai/my-model
#     api_base: http://localhost:8000/v1
# max_cost: 1.00
