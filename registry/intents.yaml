# An intent weights the four scores of the oracle. A score under its floor costs the shortfall.
# The description goes into prompts.
format: 1
intents:
  fidelity:
    description: Each column's distribution should match the real one.
    weights: {shapes: 1}
  privacy:
    description: Synthetic rows should be no closer to the training rows than to unseen real rows.
    weights: {privacy: 1}
  utility:
    description: Models trained on the synthetic rows should predict well on real rows.
    weights: {utility: 1}
  relationships:
    description: The joint distribution of each pair of columns should match the real one.
    weights: {pairs: 1}
  balanced:
    description: Column distributions, pairwise relationships, predictive utility and privacy count equally.
    weights: {shapes: 1, pairs: 1, utility: 1, privacy: 1}
  private-utility:
    description: Models trained on the synthetic rows should predict well on real rows, and the privacy score should reach 0.8.
    weights: {utility: 1}
    floors: {privacy: 0.8}
  private-relationships:
    description: The joint distribution of each pair of columns should match the real one, and the privacy score should reach 0.8.
    weights: {pairs: 1}
    floors: {privacy: 0.8}
