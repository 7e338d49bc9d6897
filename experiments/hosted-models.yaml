# Three hosted models on the test split of `standard`. They need OPENAI_API_KEY, ANTHROPIC_API_KEY
# and GEMINI_API_KEY. To see the cost first, which needs no key:
#
#     synthony-eval run experiments/hosted-models.yaml --dry-run
format: 1
suite: standard
agents: [briefed, briefed-scores, best-fixed]
# Remove this line to ask every case. For three days, the sample's replies come from the cache.
sample: 210
max_cost: 10
# While they reason, these models take no temperature but their own.
models:
  - {name: openai/gpt-6-luna, reasoning_effort: low, temperature: null}
  - {name: anthropic/claude-haiku-5-5, reasoning_effort: low, temperature: null}
  - {name: gemini/gemini-3.8-flash, reasoning_effort: low, temperature: null}
